//! Log space as textbooks give it: one float for each log, log-sum-exp over each state's edges, and rows that
//! sink with the likelihood.

use hmm_core::{Chain, Direction, Domain, Extent, Kernel, Likelihoods, Plan, Sparse, Transition, Transitions};

pub(super) fn plan(chain: &Chain) -> Plan {
    Plan::new("logspace-textbook", chain, TextbookLogs).with_transition::<0, _, _>(TextbookLogs, LogSumExp::new)
}

#[derive(Clone, Copy)]
struct TextbookLogs;

impl Kernel for TextbookLogs {
    type Number = f64;
    type Cell = f64;

    const DOMAIN: Domain = Domain::Log;
    const LONGEST_INTERVAL: usize = 1024;

    fn number(&self, log: f64) -> f64 {
        log
    }

    fn value(&self, log: &f64, _lane: usize) -> f64 {
        *log
    }

    fn add(&self, a: f64, b: f64) -> f64 {
        let (high, low) = if a > b { (a, b) } else { (b, a) };
        if low == f64::NEG_INFINITY { high } else { high + libm::log1p(libm::exp(low - high)) }
    }

    fn multiply(&self, a: f64, b: f64) -> f64 {
        a + b
    }

    fn reciprocal(&self, log: f64) -> f64 {
        if log.is_finite() { -log } else { 0.0 }
    }

    /// Says that the largest entry is already log 1, so that the row is never re-centred.
    fn extents(&self, row: &[f64], mut report: impl FnMut(usize, Extent)) {
        report(0, Extent { largest: 0.0, ..Extent::of(row.iter().copied()) });
    }

    /// Log-densities are added as they are, without taking out the largest.
    fn load(&self, lanes: &[Likelihoods<'_>], width: usize, rows: &mut [f64], shifts: &mut [f64], _: &mut [f64]) {
        shifts.fill(0.0);
        for (at, log) in rows.iter_mut().enumerate() {
            *log = if at / width < lanes[0].steps() { lanes[0].log(at / width, at % width) } else { 0.0 };
        }
    }
}

/// Takes one logarithm for each state, where adding pairwise would take one for each edge.
#[derive(Clone)]
struct LogSumExp {
    transitions: Transitions,
    for_pairs: Sparse<TextbookLogs>,
}

impl LogSumExp {
    fn new(kernel: &TextbookLogs, transitions: &Transitions) -> Self {
        Self { transitions: transitions.clone(), for_pairs: Sparse::new(kernel, transitions) }
    }
}

impl Transition<TextbookLogs> for LogSumExp {
    fn propagate(&mut self, _: &TextbookLogs, direction: Direction, _: &[f64], from: &[f64], to: &mut [f64]) {
        for (state, log) in to.iter_mut().enumerate() {
            let edges = self.transitions.feeding(direction, state);
            let terms = edges.states.iter().zip(edges.logs).map(|(&other, edge)| from[other as usize] + edge);
            *log = terms.clone().fold(f64::NEG_INFINITY, f64::max);
            if log.is_finite() {
                let sum: f64 = terms.map(|term| libm::exp(term - *log)).sum();
                *log += libm::log(sum);
            }
        }
    }

    fn pairs(&mut self, kernel: &TextbookLogs, weights: &mut [f64], from: &[f64], to: &[f64], counts: &mut [f64]) {
        self.for_pairs.pairs(kernel, weights, from, to, counts);
    }
}
