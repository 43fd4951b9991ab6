//! What a strategy costs in time.

use std::hint::black_box;
use std::time::Instant;

use cpu_time::ProcessTime;
use hmm_core::{Error, Plan, Result, Source};

/// Quicker calls are repeated to fill this many seconds, which the clock can then resolve.
const SHORTEST_SAMPLE: f64 = 2e-3;

/// A job to be timed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operation {
    /// The log-likelihood.
    #[default]
    Score,
    /// The most probable path.
    Viterbi,
    /// The posteriors.
    Posterior,
    /// The E-step: the posteriors and the expected use of each edge.
    Expect,
}

impl std::str::FromStr for Operation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = || format!("there is no operation {name:?}; use one of {}", Self::ALL.map(Self::name).join(", "));
        Self::ALL.into_iter().find(|operation| operation.name() == name).ok_or_else(|| Error::Invalid(unknown()))
    }
}

impl Operation {
    /// Every operation.
    pub const ALL: [Operation; 4] = [Self::Score, Self::Viterbi, Self::Posterior, Self::Expect];

    /// Its name in tables.
    pub fn name(self) -> &'static str {
        ["score", "viterbi", "posterior", "e-step"][self as usize]
    }

    /// Does the job, streaming its results to nowhere.
    pub(crate) fn run(self, plan: &Plan, sources: &[&dyn Source]) -> Result<()> {
        fn discard<T>((): &mut (), _: hmm_core::Span, results: &[T]) {
            black_box(results);
        }
        let commit = |(): &mut ()| Ok::<(), Error>(());
        black_box(match self {
            Self::Score => plan.score(sources)?,
            Self::Viterbi => plan.stream_paths(sources, || (), discard, commit)?,
            Self::Posterior => plan.stream_posteriors(sources, || (), discard, commit)?,
            Self::Expect => plan.expect(sources, || (), discard, |()| {})?.edges,
        });
        Ok(())
    }

    /// The seconds that one call takes: on the clock, and on the processor in all threads.
    pub(super) fn sample(self, plan: &Plan, sources: &[&dyn Source]) -> Result<(f64, f64)> {
        let (processor, start, mut calls) = (ProcessTime::now(), Instant::now(), 0u32);
        while calls == 0 || start.elapsed().as_secs_f64() < SHORTEST_SAMPLE {
            let more = calls.max(1);
            (0..more).try_for_each(|_| self.run(plan, sources))?;
            calls += more;
        }
        Ok((start.elapsed().as_secs_f64() / f64::from(calls), processor.elapsed().as_secs_f64() / f64::from(calls)))
    }
}

/// The lower quartile, the median and the upper quartile; NaN without samples.
pub(super) fn quartiles(samples: &mut [f64]) -> [f64; 3] {
    let Some(last) = samples.len().checked_sub(1) else { return [f64::NAN; 3] };
    samples.sort_by(f64::total_cmp);
    let quantile = |share: f64| {
        let at = share * last as f64;
        samples[at as usize] + at.fract() * (samples[at.ceil() as usize] - samples[at as usize])
    };
    [0.25, 0.5, 0.75].map(quantile)
}

#[cfg(test)]
mod tests {
    #[test]
    fn one_slow_sample_moves_neither_median_nor_spread() {
        assert_eq!(super::quartiles(&mut [4.0, 900.0, 1.0, 3.0, 2.0]), [2.0, 3.0, 4.0]);
        assert_eq!(super::quartiles(&mut [1.0, 2.0]), [1.25, 1.5, 1.75]);
    }
}
