//! The fields of formats 1 and 2, in the order of their bytes. Those that begin with `_` are only read past.

use hmm_core::LongLog;
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Format2 {
    _format: u32,
    pub fingerprint: u64,
    pub steps: usize,
    pub newest: Outcome,
    pub earlier: Outcome,
    pub scale: [f64; 2],
    /// If the chain varies: the newest step.
    pub latest: Option<DumpedWindow>,
    pub lag: Option<Lag>,
    pub viterbi: Option<Viterbi>,
    /// The newest values of each input, and then of each covariate.
    pub context: Vec<Vec<f64>>,
}

#[derive(Clone, Deserialize)]
pub(super) struct DumpedRow {
    pub is_log: bool,
    pub values: Vec<f64>,
    pub residues: Vec<f64>,
}

/// Format 1 has no total.
#[derive(Clone, Deserialize)]
pub(super) struct Outcome<Total = [f64; 2]> {
    pub updated: DumpedRow,
    pub updated_scale: [f64; 2],
    pub predicted: DumpedRow,
    pub predicted_scale: [f64; 2],
    _total: Total,
    _lost_at: Option<usize>,
}

/// A ring of steps, with a ring of logs for each state and for each value of a move. Format 1 has no moves.
#[derive(Deserialize)]
pub(super) struct DumpedWindow<Moves = Vec<f64>> {
    pub entries: Vec<DumpedRow>,
    pub emissions: Vec<f64>,
    pub transitions: Moves,
    pub oldest: usize,
    pub held: usize,
}

#[derive(Deserialize)]
pub(super) struct Lag {
    pub waiting: DumpedWindow,
    _product: Option<(usize, [Vec<f64>; 4])>,
}

#[derive(Deserialize)]
pub(super) struct Viterbi {
    pub limit: usize,
    pub entry: DumpedRow,
    pub delta: DumpedRow,
    pub predicted: DumpedRow,
    /// For each undecided step but the first, the predecessor of each state.
    pub pointers: Vec<u32>,
    /// A number for each undecided step.
    pub counts: Vec<u32>,
}

#[derive(Deserialize)]
pub(super) struct Format1 {
    _format: u32,
    fingerprint: u64,
    steps: usize,
    /// A ring of the newest outcome, a spare, and the outcome before the newest.
    outcomes: [Outcome<()>; 3],
    newest: usize,
    scale: [f64; 2],
    window: Option<DumpedWindow<()>>,
    survivors: Option<Survivors>,
    /// The newest codes of each input. A column of numbers has none.
    context: Vec<Vec<u32>>,
}

#[derive(Deserialize)]
struct Survivors {
    limit: usize,
    predicted: DumpedRow,
    delta: DumpedRow,
    /// For each state of each undecided step, its predecessor and its number of successors.
    nodes: Vec<(u32, u32)>,
    counts: Vec<u32>,
}

impl DumpedRow {
    /// The log of the sum of the probabilities.
    pub fn log_mass(&self) -> LongLog {
        if !self.is_log {
            return LongLog::of(libm::log(self.values.iter().sum()));
        }
        let residues = self.residues.iter().copied().chain(std::iter::repeat(0.0));
        LongLog::sum_exp(self.values.iter().zip(residues).map(|(&head, tail)| LongLog { head, tail }))
    }
}

impl Format1 {
    pub fn into_format_2(self) -> Option<Format2> {
        let outcome = |at: usize| {
            let Outcome { updated, updated_scale, predicted, predicted_scale, .. } = self.outcomes.get(at)?.clone();
            Some(Outcome { updated, updated_scale, predicted, predicted_scale, _total: [0.0; 2], _lost_at: None })
        };
        let lag = |DumpedWindow { entries, emissions, oldest, held, .. }| Lag {
            waiting: DumpedWindow { entries, emissions, transitions: Vec::new(), oldest, held },
            _product: None,
        };
        let viterbi = |Survivors { limit, predicted, delta, nodes, counts }| {
            let pointers = nodes.iter().skip(delta.values.len()).map(|node| node.0).collect();
            Viterbi { limit, entry: predicted.clone(), delta, predicted, pointers, counts }
        };
        let rows = self.context.iter().map(Vec::len).max().unwrap_or(0);
        let column =
            |codes: &Vec<u32>| (0..rows).map(|row| codes.get(row).map_or(f64::NAN, |&code| code.into())).collect();
        Some(Format2 {
            _format: 2,
            fingerprint: self.fingerprint,
            steps: self.steps,
            newest: outcome(self.newest)?,
            earlier: outcome((self.newest + 2) % 3)?,
            scale: self.scale,
            latest: None,
            lag: self.window.map(lag),
            viterbi: self.survivors.map(viterbi),
            context: self.context.iter().map(column).collect(),
        })
    }
}
