//! What a plan says about a batch, and whether two such accounts agree.

use hmm_core::{Chain, Error, Path, Plan, Source};

use crate::Enumeration;

/// Log-likelihoods agree to this, times their size if that is more than 1.
pub const LOG_TOLERANCE: f64 = 1e-11;
/// Posteriors agree to this, and counts to this times their size if that is more than 1.
pub const POSTERIOR_TOLERANCE: f64 = 1e-10;

/// Fails unless each number is within `tolerance × max(1, |expected|)`. Infinities must be equal.
pub fn close(what: &str, got: &[f64], expected: &[f64], tolerance: f64) -> Result<(), String> {
    if got.len() != expected.len() {
        return Err(format!("{what}: {} numbers, not {}", got.len(), expected.len()));
    }
    let is_close =
        |got: f64, want: f64| got == want || want.is_finite() && (got - want).abs() <= tolerance * want.abs().max(1.0);
    match got.iter().zip(expected).position(|(&got, &want)| !is_close(got, want)) {
        Some(at) => Err(format!("{what} [{at}] is {:e}, not {:e}", got[at], expected[at])),
        None => Ok(()),
    }
}

/// Everything that is known about a batch of possible sequences.
pub(super) struct Answers {
    pub scores: Vec<f64>,
    pub posteriors: Vec<f64>,
    /// Start, edge and end counts.
    pub counts: Vec<f64>,
    pub paths: Vec<Path>,
}

impl Answers {
    pub fn by_enumeration(chain: &Chain, oracles: &[&Enumeration]) -> Self {
        let states = chain.states();
        let (mut start, mut moves, mut end) = (vec![0.0; states], vec![0.0; states * states], vec![0.0; states]);
        let add =
            |totals: &mut [f64], terms: &[f64]| totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
        let mut posteriors = Vec::new();
        for oracle in oracles {
            let own = oracle.posteriors();
            add(&mut start, &own);
            add(&mut moves, &oracle.moves());
            add(&mut end, &own[own.len().saturating_sub(states)..]);
            posteriors.extend(own);
        }
        let edges = chain.transitions().edges().map(|(from, to, _)| moves[from * states + to]).collect();
        let best = oracles.iter().filter_map(|oracle| oracle.ranked().next());
        Self {
            scores: oracles.iter().map(|oracle| oracle.log_likelihood()).collect(),
            posteriors,
            counts: [start, edges, end].concat(),
            paths: best.map(|(states, log_probability)| Path { states: states.to_vec(), log_probability }).collect(),
        }
    }

    pub fn by_plan(plan: &Plan, sources: &[&dyn Source]) -> Result<Self, Error> {
        let mut posteriors = vec![f64::NAN; sources.iter().map(|source| source.steps() * source.states()).sum()];
        let scores = plan.posteriors_into(sources, &mut posteriors)?;
        let counts = plan.expect(sources, || (), |(), _, _| {}, |()| {})?;
        Ok(Self {
            scores,
            posteriors,
            counts: [counts.start, counts.edges, counts.end].concat(),
            paths: plan.viterbi(sources)?,
        })
    }

    /// Compares what the sums say.
    pub fn agree(&self, expected: &Answers) -> Result<(), String> {
        close("log-likelihood beside the posteriors", &self.scores, &expected.scores, LOG_TOLERANCE)?;
        close("posterior", &self.posteriors, &expected.posteriors, POSTERIOR_TOLERANCE)?;
        close("count", &self.counts, &expected.counts, POSTERIOR_TOLERANCE)?;
        let scores = |answers: &Answers| answers.paths.iter().map(|path| path.log_probability).collect::<Vec<_>>();
        close("best path's score", &scores(self), &scores(expected), LOG_TOLERANCE)
    }
}
