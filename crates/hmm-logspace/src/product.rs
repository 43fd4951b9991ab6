//! A step in log space as a plain matrix product: N exponentials and N logarithms, and not one of each for every edge.

use std::sync::Arc;

use hmm_core::{Direction, Float, Kernel, LongLog, Transition, Transitions};

use crate::kernel::{LogCell, LogSpace, trusted};

/// Multiplies the shares of a row by the transition probabilities.
#[derive(Clone)]
pub(crate) struct Product<F> {
    transitions: Transitions,
    /// Unless the matrix is sparse: for each direction, a line for each state that the step starts from.
    dense: Option<Arc<[Vec<F>; 2]>>,
    /// Scratch memory for one row.
    sums: Vec<F>,
}

impl<F: Float> Product<F> {
    pub fn new(transitions: &Transitions) -> Self {
        let states = transitions.states();
        let dense = (!transitions.is_sparse()).then(|| {
            let mut forward = vec![F::of(0.0); states * states];
            let mut backward = forward.clone();
            for (from, to, probability) in transitions.edges() {
                forward[from * states + to] = F::of(probability);
                backward[to * states + from] = F::of(probability);
            }
            Arc::new([forward, backward])
        });
        Self { transitions: transitions.clone(), dense, sums: vec![F::of(0.0); states] }
    }

    #[inline(always)]
    fn multiply_shares(&mut self, direction: Direction, from: &[LogCell<F>]) {
        let Some(dense) = &self.dense else {
            for (state, sum) in self.sums.iter_mut().enumerate() {
                let edges = self.transitions.feeding(direction, state);
                let terms =
                    edges.states.iter().zip(edges.weights).map(|(&other, &p)| from[other as usize].share * F::of(p));
                *sum = terms.fold(F::of(0.0), |sum, term| sum + term);
            }
            return;
        };
        let mut lines = from.iter().zip(dense[direction as usize].chunks_exact(from.len()));
        if let Some((cell, line)) = lines.next() {
            self.sums.iter_mut().zip(line).for_each(|(sum, &p)| *sum = cell.share * p);
        }
        for (cell, line) in lines {
            self.sums.iter_mut().zip(line).for_each(|(sum, &p)| *sum += cell.share * p);
        }
    }
}

impl<F: Float> Transition<LogSpace<F>> for Product<F> {
    #[inline]
    fn propagate(
        &mut self,
        _: &LogSpace<F>,
        direction: Direction,
        _: &[LogCell<F>],
        from: &[LogCell<F>],
        to: &mut [LogCell<F>],
    ) {
        self.multiply_shares(direction, from);
        for (state, (cell, &share)) in to.iter_mut().zip(&self.sums).enumerate() {
            let log = if share >= trusted() {
                LongLog::of(share.ln())
            } else {
                // A sum that is too small to trust is done again around its own largest term.
                let edges = self.transitions.feeding(direction, state);
                let term = |(&other, &log): (&u32, &f64)| from[other as usize].log.plus(LongLog::of(F::of(log)));
                LongLog::sum_exp(edges.states.iter().zip(edges.logs).map(term))
            };
            *cell = LogCell { log, share };
        }
    }

    fn pairs(
        &mut self,
        kernel: &LogSpace<F>,
        _: &mut [LogCell<F>],
        from: &[LogCell<F>],
        to: &[LogCell<F>],
        counts: &mut [f64],
    ) {
        let states = self.transitions.states();
        for (from, to) in from.chunks_exact(states).zip(to.chunks_exact(states)) {
            let goes_by_shares = from.iter().any(|cell| cell.share > F::of(0.0));
            let mut counts = counts.iter_mut();
            for (state, &alpha) in from.iter().enumerate() {
                let edges = self.transitions.outgoing(state);
                for (((&next, &p), &log), count) in
                    edges.states.iter().zip(edges.weights).zip(edges.logs).zip(&mut counts)
                {
                    let ahead = to[next as usize];
                    *count += if goes_by_shares {
                        (alpha.share * F::of(p) * ahead.share).into()
                    } else {
                        kernel.probability(&kernel.multiply(kernel.multiply(alpha, ahead), kernel.number(log)))
                    };
                }
            }
        }
    }
}
