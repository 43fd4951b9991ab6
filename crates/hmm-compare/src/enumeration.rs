//! The oracle that shares nothing with the recursions: a list of every path.

use hmm_core::{Buffer, Chain, Source, Sum};

/// Every possible path through a short sequence.
pub struct Enumeration {
    states: usize,
    steps: usize,
    /// Each path with its log probability, kept in two parts so that outliers swallow nothing.
    paths: Vec<(Vec<u32>, Sum)>,
    /// The position at which the last path dies, if the sequence is impossible.
    pub death: Option<usize>,
}

impl Enumeration {
    /// Lists up to `states` to the power of `steps` paths.
    pub fn new(chain: &Chain, source: &dyn Source) -> Self {
        let (states, steps) = (chain.states(), source.steps());
        let (mut paths, mut death, mut buffer) = (vec![(Vec::new(), Sum::default())], None, Buffer::default());
        for step in 0..steps {
            let block = source.fill(step..step + 1, &mut buffer);
            let moves = move_logs(chain, source, step);
            let extend = |(path, log): &(Vec<u32>, Sum), state: usize| {
                let mut log = *log;
                log += path.last().map_or(chain.start()[state].ln(), |&from| moves[from as usize * states + state]);
                log += block.log(0, state);
                log += chain.end().filter(|_| step + 1 == steps).map_or(0.0, |end| end[state].ln());
                log.value().is_finite().then(|| ([&path[..], &[state as u32]].concat(), log))
            };
            paths = paths.iter().flat_map(|path| (0..states).filter_map(move |state| extend(path, state))).collect();
            death = death.or(paths.is_empty().then_some(step + 1));
        }
        paths.sort_by(|a, b| difference(b.1, a.1).total_cmp(&0.0));
        Self { states, steps, paths, death }
    }

    /// The possible paths and their log probabilities, best first.
    pub fn ranked(&self) -> impl ExactSizeIterator<Item = (&[u32], f64)> {
        self.paths.iter().map(|(path, log)| (&path[..], log.value()))
    }

    /// The possible paths and their probabilities given the sequence.
    pub fn weighted(&self) -> impl Iterator<Item = (&[u32], f64)> {
        let total = self.relative().map(|(_, share)| share).collect::<Sum>().value();
        self.relative().map(move |(path, share)| (path, share / total))
    }

    fn relative(&self) -> impl Iterator<Item = (&[u32], f64)> {
        self.paths.iter().map(|(path, log)| (&path[..], difference(*log, self.paths[0].1).exp()))
    }

    /// log P(sequence).
    pub fn log_likelihood(&self) -> f64 {
        let total = self.relative().map(|(_, share)| share).collect::<Sum>().value();
        self.paths.first().map_or(f64::NEG_INFINITY, |best| best.1.value() + total.ln())
    }

    /// `P(zₜ = j | sequence)`, row by row.
    pub fn posteriors(&self) -> Vec<f64> {
        let mut posteriors = vec![0.0; self.steps * self.states];
        for (path, share) in self.weighted() {
            path.iter().enumerate().for_each(|(step, &state)| posteriors[step * self.states + state as usize] += share);
        }
        posteriors
    }

    /// The expected number of moves from each state to each, as a row-major matrix.
    pub fn moves(&self) -> Vec<f64> {
        let mut moves = vec![0.0; self.states * self.states];
        for (path, share) in self.weighted() {
            path.windows(2).for_each(|pair| moves[pair[0] as usize * self.states + pair[1] as usize] += share);
        }
        moves
    }
}

/// The row-major matrix of the logs of the moves into `step`.
fn move_logs(chain: &Chain, source: &dyn Source, step: usize) -> Vec<f64> {
    let (states, mut buffer) = (chain.states(), Buffer::default());
    let varying = if chain.varies() { source.fill_transitions(step..step + 1, &mut buffer) } else { &[] };
    let mut logs = vec![f64::NEG_INFINITY; states * states];
    for (edge, (from, to, _)) in chain.transitions().edges().enumerate() {
        logs[from * states + to] = varying.get(edge).copied().unwrap_or(chain.transitions().log(from, to));
    }
    logs
}

fn difference(mut log: Sum, other: Sum) -> f64 {
    log -= other;
    log.value()
}
