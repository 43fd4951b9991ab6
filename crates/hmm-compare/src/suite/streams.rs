//! A stream, pushed in random cuts and now and then saved and resumed, against the batch results.

use hmm_core::{Error, Excerpt, Plan, Source, StreamOptions};
use rand::{RngExt, SeedableRng};

use super::{Failure, Tolerance, close, ensure, plain};

const LONGEST: usize = 700;

pub(super) fn check(tolerance: Tolerance, plan: &Plan, source: &dyn Source) -> Result<(), Failure> {
    let (chain, states) = (plan.chain(), source.states());
    let endless = plain(&chain.without_end());
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(source.steps() as u64 + states as u64);
    let options = StreamOptions {
        lag: random.random_bool(0.5).then(|| [0, 1, 2, 4, 9, 23, 70][random.random_range(0..7)]),
        undecided: random.random_bool(0.6).then_some(LONGEST),
    };
    let (mut stream, mut smoothed, mut decided) = (plan.stream(options)?, Vec::new(), Vec::new());
    let (mut posteriors, mut filtered) = (Vec::new(), vec![0.0; states]);
    let mut steps = source.steps().min(LONGEST);
    while stream.steps() < steps {
        let next = steps.min(stream.steps() + [1, 1, 2, 9, 300][random.random_range(0..5)]);
        match stream.push(&Excerpt(source, stream.steps()..next)) {
            Err(Error::Impossible { position, .. }) => {
                let is_dead = endless.score(&[&Excerpt(source, 0..position)])?[0] == f64::NEG_INFINITY;
                ensure(is_dead && position == stream.steps() + 1, || format!("position {position} was rejected"))?;
                steps = stream.steps();
            }
            pushed => pushed?,
        }
        smoothed.extend(stream.smoothed());
        decided.extend(stream.decided());
        let seen = stream.steps();
        posteriors.resize(seen * states, 0.0);
        let score = endless.posteriors_into(&[&Excerpt(source, 0..seen)], &mut posteriors)?;
        close("log-likelihood so far", &[stream.log_likelihood()], &score, tolerance.log)?;
        if seen > 0 {
            let before = endless.score(&[&Excerpt(source, 0..seen - 1)])?[0];
            close("predictive density", &[before + stream.log_predictive()], &score, tolerance.log)?;
            stream.forecast(0, &mut filtered)?;
            close("filtered", &filtered, &posteriors[(seen - 1) * states..], tolerance.posterior)?;
        }
        if let Some(lag) = options.lag {
            let due = seen.saturating_sub(lag) * states;
            ensure(smoothed.len() == due, || format!("{} smoothed numbers were released, not {due}", smoothed.len()))?;
            let newest = due.saturating_sub(states)..due;
            close("smoothed", &smoothed[newest.clone()], &posteriors[newest], tolerance.posterior)?;
        }
        if random.random_bool(0.3) {
            stream = plan.resume(stream.save())?;
        }
    }
    match (stream.ending(), plain(chain).viterbi(&[&Excerpt(source, 0..steps)])) {
        (Ok(ending), path) => {
            let waiting = if options.lag.is_some() { &posteriors[smoothed.len()..] } else { &[] };
            close("smoothed at the end", &ending.smoothed, waiting, tolerance.posterior)?;
            decided.extend(ending.decided);
            ensure(options.undecided.is_none() || steps == 0 || decided == path?[0].states, || {
                "the online path differs".into()
            })
        }
        (Err(error), Err(expected)) if error == expected => Ok(()),
        (Err(error), _) => Err(error.into()),
    }
}
