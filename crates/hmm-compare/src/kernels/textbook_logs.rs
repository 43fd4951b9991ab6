//! Log space as textbooks give it: an exponential for each edge, and rows that sink with the likelihood.

use hmm_core::{Direction, Domain, Kernel, Ledger, Step, SumKernel, Transitions};

pub(super) struct TextbookLogs(Transitions);

type Row = Vec<f64>;

impl TextbookLogs {
    pub fn new(transitions: &Transitions) -> Self {
        Self(transitions.clone())
    }
}

#[inline]
fn log_sum_exp(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    if top == f64::NEG_INFINITY { top } else { top + libm::log(logs.map(|log| libm::exp(log - top)).sum()) }
}

impl Step for TextbookLogs {
    type Row = Row;

    #[inline]
    fn weigh(&self, carried: &Row, weights: &Row, weighed: &mut Row, _: &mut Ledger) {
        weighed.iter_mut().zip(carried.iter().zip(weights)).for_each(|(sum, (log, weight))| *sum = log + weight);
    }

    #[inline]
    fn propagate(&self, direction: Direction, weighed: &Row, carried: &mut Row) {
        for (state, sum) in carried.iter_mut().enumerate() {
            let edges = self.0.feeding(direction, state);
            *sum = log_sum_exp(edges.states.iter().zip(edges.logs).map(|(&other, log)| weighed[other as usize] + log));
        }
    }
}

impl Kernel for TextbookLogs {
    const DOMAIN: Domain = Domain::Log;

    fn row(&self) -> Row {
        vec![f64::NEG_INFINITY; self.0.states()]
    }

    fn set(&self, row: &mut Row, _: usize, values: &[f64]) {
        row.copy_from_slice(values);
    }

    fn get(&self, row: &Row, _: usize, values: &mut [f64]) {
        values.copy_from_slice(row);
    }
}

impl SumKernel for TextbookLogs {
    fn marginal(&self, forward: &mut Row, backward: &Row, posterior: &mut Row, ledger: &mut Ledger) {
        let total = log_sum_exp(forward.iter().zip(backward).map(|(alpha, beta)| alpha + beta));
        ledger.lower_overlap(0, total);
        for ((share, alpha), beta) in posterior.iter_mut().zip(forward).zip(backward) {
            *share = libm::exp(*alpha + beta - total);
            *alpha -= total;
        }
    }

    fn count(&self, from: &[Row], to: &[Row], counts: &mut [f64], _: &mut Vec<f64>) {
        for ((state, next, _), count) in self.0.edges().zip(counts) {
            let log = self.0.log(state, next);
            *count += from.iter().zip(to).map(|(from, to)| libm::exp(from[state] + to[next] + log)).sum::<f64>();
        }
    }
}
