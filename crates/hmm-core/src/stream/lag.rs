//! Fixed-lag smoothing: the posterior of a step, given the L observations after it.
//!
//! Forward-backward over the waiting steps costs 2L steps for each row that is released. With a long lag and few
//! states, it is cheaper to take the filtered distribution back through the matrices that sampling draws from:
//!
//! ```text
//! Bₜ(j, i) = P(zₜ = i | zₜ₊₁ = j, x₁…xₜ) ∝ αₜ(i) aᵢⱼ
//! P(zₜ | x₁…xₜ₊L) = P(zₜ₊L | x₁…xₜ₊L) · Bₜ₊L₋₁ ⋯ Bₜ
//! ```
//!
//! That product slides along at a cost that does not depend on L.

use serde::{Deserialize, Serialize};

use super::matrices::{SlidingProduct, reweigh};
use super::window::Window;
use crate::algorithms::{Targets, smooth};
use crate::chain::Chain;
use crate::emissions::Source;
use crate::engine::Block;
use crate::error::{Error, Result};
use crate::moves::Moves;
use crate::numerics::{Form, RowView};
use crate::plan::Plan;
use crate::schedule::Engines;

/// A product of two matrices costs about as much as this many steps for each state.
const STEPS_PER_STATE: usize = 4;
/// The most numbers that the matrices of a lag may have.
const MOST_MATRIX_CELLS: usize = 1 << 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Lag {
    /// The steps whose posteriors have not been released.
    pub waiting: Window,
    /// If it pays: B for each of them but the newest.
    product: Option<SlidingProduct>,
    #[serde(skip)]
    shares: Vec<(u32, f64)>,
    /// With such a product and a plain chain: aᵢⱼ, a row for each j.
    #[serde(skip)]
    incoming: Vec<f64>,
}

impl Lag {
    pub fn new(plan: &Plan, lag: usize) -> Self {
        let states = plan.chain().states();
        let pays = lag >= STEPS_PER_STATE * states && lag.saturating_mul(states * states) <= MOST_MATRIX_CELLS;
        let waiting = Window::new(plan.chain(), lag + 1, &plan.sums.start);
        Self { waiting, product: pays.then(|| SlidingProduct::new(states)), shares: Vec::new(), incoming: Vec::new() }
    }

    pub fn lag(&self) -> usize {
        self.waiting.capacity() - 1
    }

    /// Whether one from outside is of this chain.
    pub fn fits(&self, chain: &Chain) -> bool {
        let fits = |product: &SlidingProduct| {
            self.lag() > 0 && product.fits(chain.states(), self.waiting.steps().saturating_sub(1))
        };
        self.waiting.fits(chain) && self.product.as_ref().is_none_or(fits)
    }

    /// Takes all the memory that it will need.
    pub fn prepare(&mut self, chain: &Chain) {
        let (lag, states) = (self.lag(), chain.states());
        let Some(product) = &mut self.product else { return };
        product.reserve(lag);
        if chain.is_plain() {
            self.incoming = vec![0.0; states * states];
            chain.transitions().edges().for_each(|(from, to, p)| self.incoming[to * states + from] = p);
        }
    }

    pub fn clear(&mut self) {
        self.waiting.truncate(0);
        self.product.iter_mut().for_each(SlidingProduct::clear);
    }

    /// After a step has joined `waiting`: appends the oldest step's posterior to `out`, if that has waited enough.
    ///
    /// `alphas` are those of the step before it and of the step itself, and `moves` lead from one to the other.
    pub fn release(
        &mut self,
        plan: &Plan,
        engines: &mut Engines,
        [before, newest]: [RowView<'_>; 2],
        moves: Moves<'_>,
        out: &mut Vec<f64>,
    ) -> Result<()> {
        let states = newest.values.len();
        if let Some(product) = self.product.as_mut().filter(|_| self.waiting.steps() > 1) {
            product.push(|matrix| {
                if before.form == Form::Linear && !self.incoming.is_empty() {
                    return reweigh(before.values, &self.incoming, matrix);
                }
                for (state, row) in (0..).zip(matrix.chunks_exact_mut(states)) {
                    moves.predecessors(before, 0, state, &mut self.shares);
                    let total: f64 = self.shares.iter().map(|(_, share)| share).sum();
                    if total > 0.0 {
                        self.shares.iter().for_each(|&(from, share)| row[from as usize] = share / total);
                    }
                }
            });
        }
        if self.waiting.steps() <= self.lag() {
            return Ok(());
        }
        if let Some(product) = &mut self.product {
            let first = out.len();
            out.resize(first + states, 0.0);
            newest.normalise(&mut out[first..]);
            product.apply_and_pop(&mut out[first..]);
        } else if let Err(error) = self.smooth(plan, engines, 1, out) {
            self.waiting.truncate(self.lag());
            return Err(error);
        }
        self.waiting.drop_oldest();
        Ok(())
    }

    /// Forward-backward over the waiting steps. Appends the posteriors of the oldest `rows` to `out`.
    pub fn smooth(&self, plan: &Plan, engines: &mut Engines, rows: usize, out: &mut Vec<f64>) -> Result<()> {
        let block = Block::from_row(&self.waiting, 0..self.waiting.steps(), self.waiting.entry());
        let range = out.len()..out.len() + rows * self.waiting.states();
        out.resize(range.end, 0.0);
        let ranges = std::slice::from_ref(&range);
        let targets = Targets { ranges, posteriors: out, counts: None, pair_ranges: &[], pairs: &mut [] };
        smooth(engines, &[Block { exit: plan.sums.ones.view(), is_last: true, ..block }], targets);
        let Some(step) = engines.outcomes[0].lost_at else { return Ok(()) };
        out.truncate(range.start);
        Err(Error::LostState { sequence: 0, position: step + 1 })
    }
}
