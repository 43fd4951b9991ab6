//! The recursions. Every algorithm, backend and layout in markova runs through this file.
//!
//! Forward, backward and Viterbi are one loop: condition on an observation, then predict the next.
//!
//! ```text
//!              carried row           weighed row        propagate
//! forward      P(zₜ, x₁…xₜ₋₁)        αₜ                 Σᵢ αₜ(i) aᵢⱼ
//! backward     βₜ                    βₜ · bₜ            Σⱼ aᵢⱼ bₜ(j) βₜ(j)
//! Viterbi      best way into zₜ      δₜ                 maxᵢ δₜ(i) + log aᵢⱼ
//! ```
//!
//! The carried row holds nothing of the observations still to come, so the first block of a
//! sequence, a checkpoint, a chunk and a resumed stream are all the same call.

use std::ops::Range;

use crate::{Direction, Ledger, MaxKernel, Step, SumKernel};

const MOST_PATH_LANES: usize = 32;

/// Where a recursion stands.
#[derive(Clone, Debug)]
pub struct Front<Row> {
    /// The row that the next observation will be weighed into.
    pub carried: Row,
    /// The row just after the last observation.
    pub weighed: Row,
}

/// Where a recursion gets the emission weights of each step. A list of rows will do.
pub trait Weights<K: Step> {
    /// Calls [`Step::weigh`] with the weights of `step`.
    fn weigh(&mut self, kernel: &K, step: usize, carried: &K::Row, weighed: &mut K::Row, ledger: &mut Ledger);
}

impl<K: Step> Weights<K> for Vec<K::Row> {
    #[inline(always)]
    fn weigh(&mut self, kernel: &K, step: usize, carried: &K::Row, weighed: &mut K::Row, ledger: &mut Ledger) {
        kernel.weigh(carried, &self[step], weighed, ledger);
    }
}

/// Watches a recursion. `step` indexes the weights.
pub trait Visitor<Row> {
    /// Before a step. `carried` still has the scale of the previous weighed row.
    #[inline(always)]
    fn arrive(&mut self, _step: usize, _carried: &Row, _ledger: &mut Ledger) {}

    /// After weighing.
    #[inline(always)]
    fn leave(&mut self, _step: usize, _weighed: &Row) {}

    /// After moving on to the next step.
    #[inline(always)]
    fn depart(&mut self, _step: usize, _carried: &Row) {}
}

impl<Row> Visitor<Row> for () {}

/// Runs `steps` of `weights` in `direction`.
#[inline(always)]
pub fn recur<K: Step>(
    kernel: &K,
    direction: Direction,
    weights: &mut impl Weights<K>,
    steps: Range<usize>,
    mut front: Front<K::Row>,
    ledger: &mut Ledger,
    visitor: &mut impl Visitor<K::Row>,
) -> Front<K::Row> {
    let (interval, origin) = (ledger.interval, ledger.step);
    let mut since = ledger.since;
    let (mut step, stride) = match direction {
        Direction::Forward => (steps.start, 1),
        Direction::Backward => (steps.end.wrapping_sub(1), usize::MAX),
    };
    for _ in steps {
        visitor.arrive(step, &front.carried, ledger);
        if since >= interval {
            (ledger.since, ledger.step) = (since, origin + step);
            kernel.rescale(&mut front.carried, ledger);
            since = 0;
        }
        weights.weigh(kernel, step, &front.carried, &mut front.weighed, ledger);
        visitor.leave(step, &front.weighed);
        kernel.propagate(direction, &front.weighed, &mut front.carried);
        visitor.depart(step, &front.carried);
        since += 1;
        step = step.wrapping_add(stride);
    }
    (ledger.since, ledger.step) = (since, origin);
    front
}

/// Keeps every weighed row: α going forward, δ in Viterbi.
pub struct Lattice<'a, Row>(pub &'a mut [Row]);

impl<Row: Clone> Visitor<Row> for Lattice<'_, Row> {
    #[inline(always)]
    fn leave(&mut self, step: usize, weighed: &Row) {
        self.0[step].clone_from(weighed);
    }
}

/// Going backward over a forward lattice, makes the posterior marginals γₜ ∝ αₜ βₜ.
pub(crate) struct Smoothing<'a, K: SumKernel> {
    pub kernel: &'a K,
    pub forward: &'a mut [K::Row],
    pub posteriors: &'a mut [K::Row],
    /// Where to keep βₜ · bₜ, for the pair marginals of the E-step. Empty if they are not wanted.
    pub ahead: &'a mut [K::Row],
}

impl<K: SumKernel> Visitor<K::Row> for Smoothing<'_, K> {
    #[inline(always)]
    fn arrive(&mut self, step: usize, backward: &K::Row, ledger: &mut Ledger) {
        self.kernel.marginal(&mut self.forward[step], backward, &mut self.posteriors[step], ledger);
    }

    #[inline(always)]
    fn leave(&mut self, step: usize, weighed: &K::Row) {
        if let Some(row) = self.ahead.get_mut(step) {
            row.clone_from(weighed);
        }
    }
}

/// Follows the backpointers through `steps` of a Viterbi lattice, from the states in the row of
/// `path` after them. `path` has a state for each lane at each step.
///
/// Most kernels store no backpointers: finding the one that is needed costs N operations, where finding
/// all of them in the forward pass would cost N² more. `step_back` replaces states by their
/// predecessors. With `rejoin`, the trace stops where it meets the path that was there before.
#[inline(always)]
pub(crate) fn trace_back<K: MaxKernel>(
    lattice: &[K::Row],
    steps: Range<usize>,
    lanes: Range<usize>,
    path: &mut [u32],
    rejoin: bool,
    step_back: impl Fn(&K::Row, &mut [u32]),
) {
    const { assert!(K::LANES <= MOST_PATH_LANES) };
    let mut states = [0; MOST_PATH_LANES];
    let states = &mut states[..lanes.len()];
    states.copy_from_slice(&path[steps.end * K::LANES..][lanes.clone()]);
    let rows = path[steps.start * K::LANES..steps.end * K::LANES].chunks_exact_mut(K::LANES);
    for (weighed, row) in lattice[steps].iter().zip(rows).rev() {
        step_back(weighed, states);
        let row = &mut row[lanes.clone()];
        if rejoin && row.iter().zip(&*states).fold(0, |bits, (old, new)| bits | old ^ new) == 0 {
            return;
        }
        row.copy_from_slice(states);
    }
}
