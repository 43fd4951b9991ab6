//! A step of the recursion, for one kernel and one transition. This is the code that runs at every observation.

use std::ops::Range;

use super::choices::Choices;
use super::columns::{FEW_STATES, SharedColumns};
use super::deferred;
use super::interface::Keep;
use super::joint::JointView;
use super::weights::{RUN, Weights};
use crate::chain::Direction;
use crate::emissions::Table;
use crate::kernel::Kernel;
use crate::memory::Padded;
use crate::numerics::{Domain, Scaling};
use crate::recursion::{Step, recur};
use crate::traceback::{Pointers, trace_back};
use crate::transition::Transition;

/// The rows that an engine holds. A lattice has the rows of all steps, one after another.
pub(super) struct Rows<K: Kernel> {
    pub predicted: Padded<K::Cell>,
    pub updated: Padded<K::Cell>,
    /// α or δ. Making the posteriors divides each α by its Σαβ.
    pub lattice: Vec<K::Cell>,
    /// γ.
    pub posteriors: Vec<K::Cell>,
    /// βₜ · bₜ.
    pub backward: Vec<K::Cell>,
    /// Each step's Σαβ.
    pub normalisers: Vec<K::Cell>,
    pub pointers: Vec<u32>,
}

/// One call of the recursion, over `steps` of the loaded blocks.
pub(super) struct Call<'a, K: Kernel> {
    pub kernel: &'a K,
    pub weights: &'a Weights<K>,
    pub rows: &'a mut Rows<K>,
    pub scaling: &'a mut Scaling,
    pub direction: Direction,
    pub keep: Keep,
    pub steps: Range<usize>,
}

impl<'a, K: Kernel> Call<'a, K> {
    #[inline(always)]
    fn first_step(kernel: &'a K, weights: &'a Weights<K>, rows: &'a mut Rows<K>, scaling: &'a mut Scaling) -> Self {
        Self { kernel, weights, rows, scaling, direction: Direction::Forward, keep: Keep::Nothing, steps: 0..1 }
    }
}

/// The loops that depend on the transition.
pub(super) trait Loops<K: Kernel>: Send {
    fn stores_pointers(&self) -> bool;

    /// See [`Transition::headroom`].
    fn headroom(&self) -> f64;

    fn run_recursion(&mut self, call: &mut Call<'_, K>);

    /// [`Loops::run_recursion`] for the first step forward alone.
    fn step(&mut self, kernel: &K, weights: &Weights<K>, rows: &mut Rows<K>, scaling: &mut Scaling);

    /// See [`Transition::pairs`].
    fn pairs(&mut self, kernel: &K, weights: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell], counts: &mut [f64]);

    /// See [`Engine::trace`](super::Engine::trace).
    fn trace(&self, kernel: &K, weights: &Weights<K>, rows: &Rows<K>, at: (usize, usize), path: &mut [u32], next: u32);
}

/// The loops of a transition, compiled for `STATES` states, or for any number if that is 0.
pub(super) struct TransitionLoops<T, const STATES: usize>(pub T);

impl<K: Kernel, T: Transition<K>, const STATES: usize> Loops<K> for TransitionLoops<T, STATES> {
    fn stores_pointers(&self) -> bool {
        T::STORES_POINTERS
    }

    fn headroom(&self) -> f64 {
        self.0.headroom()
    }

    fn run_recursion(&mut self, call: &mut Call<'_, K>) {
        if const { STATES == 0 && K::LANES == 1 && K::DOMAIN.is_linear() && K::WEIGHS_ON_THE_WAY }
            && call.weights.choices.is_loaded
            && call.keep == Keep::Nothing
            && let Some(jumps) = self.0.even_jumps()
        {
            deferred::run(&jumps, call);
        } else if const { !matches!(K::DOMAIN, Domain::MaxPlus) } && matches!(call.keep, Keep::Posteriors | Keep::Pairs)
        {
            K::enter(
                #[inline(always)]
                || recur_over_rows::<K, T, STATES, true>(&mut self.0, call),
            );
        } else {
            K::enter(
                #[inline(always)]
                || recur_over_rows::<K, T, STATES, false>(&mut self.0, call),
            );
        }
    }

    fn step(&mut self, kernel: &K, weights: &Weights<K>, rows: &mut Rows<K>, scaling: &mut Scaling) {
        if const { STATES > 0 && K::LANES == 1 && K::DOMAIN.is_linear() } {
            // With few states, setting up a loop costs more than the step. Here the compiler sees that there is none.
            K::enter(
                #[inline(always)]
                || {
                    recur_over_rows::<K, T, STATES, false>(
                        &mut self.0,
                        &mut Call::first_step(kernel, weights, rows, scaling),
                    )
                },
            );
        } else {
            self.run_recursion(&mut Call::first_step(kernel, weights, rows, scaling));
        }
    }

    fn pairs(&mut self, kernel: &K, weights: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell], counts: &mut [f64]) {
        if const { !matches!(K::DOMAIN, Domain::MaxPlus) } {
            K::enter(
                #[inline(always)]
                || self.0.pairs(kernel, weights, from, to, counts),
            );
        }
    }

    fn trace(&self, kernel: &K, weights: &Weights<K>, rows: &Rows<K>, at: (usize, usize), path: &mut [u32], next: u32) {
        if const { matches!(K::DOMAIN, Domain::MaxPlus) && !T::STORES_POINTERS } {
            let (lane, first) = at;
            let states = if STATES == 0 { rows.predicted.len() } else { STATES };
            K::enter(
                #[inline(always)]
                || {
                    trace_back(
                        path,
                        next,
                        #[inline(always)]
                        |step, state| {
                            let row = &rows.lattice[(first + step) * states..][..states];
                            let weights = &weights.transitions[(first + step) * weights.edges..][..weights.edges];
                            self.0.predecessor(kernel, weights, row, lane, state)
                        },
                    );
                },
            );
        }
    }
}

/// Gathers what a step needs into a [`KernelStep`], and runs [`recur`] with it.
#[inline(always)]
fn recur_over_rows<K: Kernel, T: Transition<K>, const STATES: usize, const SMOOTHS: bool>(
    transition: &mut T,
    call: &mut Call<'_, K>,
) {
    let (kernel, weights, direction, keep) = (call.kernel, call.weights, call.direction, call.keep);
    let (rows, scaling, steps) = (&mut *call.rows, &mut *call.scaling, call.steps.clone());
    let (alphas, kept): (&mut [K::Cell], &mut [K::Cell]) = match keep {
        Keep::Nothing => (&mut [], &mut []),
        Keep::Lattice | Keep::Predictions => (&mut [], &mut rows.lattice),
        Keep::Posteriors => (&mut rows.lattice, &mut []),
        Keep::Pairs => (&mut rows.lattice, &mut rows.backward),
    };
    let states = if STATES == 0 { rows.predicted.len() } else { STATES };
    let mut stepper = KernelStep::<K, T, SMOOTHS> {
        kernel,
        transition,
        direction,
        table: weights.table.as_ref().or(weights.inner_table.as_ref()),
        is_outer: &weights.is_outer,
        symbols: &weights.symbols,
        joint: if weights.table.is_some() { weights.joint.view(states) } else { None },
        emissions: &weights.emissions,
        columns: (states > FEW_STATES && weights.shares_columns).then_some(&weights.columns),
        choices: (K::LANES == 1 && states > FEW_STATES && weights.choices.is_loaded).then_some(&weights.choices),
        transitions: &weights.transitions,
        edges: weights.edges,
        reuses_forward_weights: direction != weights.direction,
        since: scaling.since,
        interval: scaling.interval,
        next_centred: steps.start,
        last_step: steps.end - 1,
        scaling,
        kept,
        keeps_predictions: keep == Keep::Predictions,
        alphas,
        posteriors: &mut rows.posteriors,
        normalisers: &mut rows.normalisers,
        pointers: &mut rows.pointers,
    };
    if const { STATES == 0 } {
        recur(&mut stepper, direction, steps, &mut rows.predicted[..states], &mut rows.updated[..states]);
    } else {
        // Local arrays of a known length stay in registers.
        let mut predicted: [K::Cell; STATES] = rows.predicted.as_chunks().0[0];
        let mut updated = predicted;
        recur(&mut stepper, direction, steps, &mut predicted, &mut updated);
        rows.predicted.as_chunks_mut().0[0] = predicted;
        rows.updated.as_chunks_mut().0[0] = updated;
    }
    stepper.scaling.since = stepper.since;
}

/// A [`Step`] in the arithmetic of `K`. With `SMOOTHS`, it goes backward and also makes the posteriors.
struct KernelStep<'a, K: Kernel, T, const SMOOTHS: bool> {
    kernel: &'a K,
    transition: &'a mut T,
    direction: Direction,
    table: Option<&'a Table>,
    is_outer: &'a [bool],
    symbols: &'a [[u32; RUN]],
    joint: Option<JointView<'a, K>>,
    emissions: &'a [K::Cell],
    columns: Option<&'a SharedColumns>,
    choices: Option<&'a Choices<K>>,
    transitions: &'a [K::Cell],
    edges: usize,
    /// Whether this is the backward pass over weights that were loaded for the forward one.
    reuses_forward_weights: bool,
    /// Copies of two fields of `scaling`, which stay in registers.
    since: usize,
    interval: usize,
    /// Viterbi re-centres its first row, its last, and those an interval apart.
    next_centred: usize,
    last_step: usize,
    scaling: &'a mut Scaling,
    /// Where the updated rows go, or else the predicted ones, unless it is empty.
    kept: &'a mut [K::Cell],
    keeps_predictions: bool,
    alphas: &'a mut [K::Cell],
    posteriors: &'a mut [K::Cell],
    normalisers: &'a mut [K::Cell],
    pointers: &'a mut [u32],
}

impl<K: Kernel, T, const SMOOTHS: bool> KernelStep<'_, K, T, SMOOTHS> {
    /// Sets `row` to the emission weights of `step`. Returns true if it has multiplied them by `predicted` on the way.
    #[inline(always)]
    fn read_emissions(&self, step: usize, predicted: &[K::Cell], row: &mut [K::Cell]) -> bool {
        let (kernel, states) = (self.kernel, predicted.len());
        let weighs = const { K::DOMAIN.is_linear() && K::WEIGHS_ON_THE_WAY };
        if let Some(choices) = self.choices {
            choices.combine(
                step,
                predicted,
                row,
                #[inline(always)]
                |before, weight| if weighs { kernel.multiply(before, weight) } else { weight },
            );
            return weighs;
        }
        if let Some(joint) = &self.joint {
            joint.look_up(kernel, step, row);
            return false;
        }
        if let Some(table) = self.table
            && !(states > FEW_STATES && self.is_outer.get(step) == Some(&true))
        {
            let symbols = &self.symbols[step / RUN * K::LANES..][..K::LANES];
            if weighs && K::LANES == 1 {
                let weights = &table.probabilities()[symbols[0][step % RUN] as usize * states..][..states];
                for ((cell, &before), &weight) in row.iter_mut().zip(predicted).zip(weights) {
                    *cell = kernel.multiply(before, kernel.cell(weight));
                }
                return true;
            }
            kernel.look_up(
                table,
                #[inline(always)]
                |lane| symbols[lane][step % RUN] as usize,
                row,
            );
            return false;
        }
        if let Some(columns) = self.columns {
            columns.spread(self.emissions, step, row);
            return false;
        }
        let weights = &self.emissions[step * states..][..states];
        for ((cell, &before), &weight) in row.iter_mut().zip(predicted).zip(weights) {
            *cell = if weighs { kernel.multiply(before, weight) } else { weight };
        }
        weighs
    }
}

impl<K: Kernel, T: Transition<K>, const SMOOTHS: bool> Step for KernelStep<'_, K, T, SMOOTHS> {
    type Row = [K::Cell];

    #[inline(always)]
    fn update(&mut self, step: usize, predicted: &mut [K::Cell], updated: &mut [K::Cell]) {
        let (kernel, states) = (self.kernel, predicted.len());
        if const { K::RENORMALISING_INTERVAL > 0 } && step.is_multiple_of(K::RENORMALISING_INTERVAL) {
            for cell in &mut *predicted {
                *cell = kernel.renormalise(*cell);
            }
        }
        if SMOOTHS {
            let alpha = &mut self.alphas[step * states..][..states];
            let gamma = &mut self.posteriors[step * states..][..states];
            self.normalisers[step] = kernel.marginal(alpha, predicted, gamma);
        }
        if const { !matches!(K::DOMAIN, Domain::MaxPlus) } {
            if self.since >= self.interval {
                self.scaling.since = self.since;
                rescale(kernel, predicted, step, self.scaling);
                self.since = 0;
            }
            self.since += 1;
        }
        let is_weighed = self.read_emissions(step, predicted, updated);
        if const { T::STORES_POINTERS } && step != self.next_centred {
            for (cell, &before) in updated.iter_mut().zip(&*predicted) {
                *cell = kernel.multiply(before, *cell);
            }
        } else if !is_weighed {
            self.next_centred = self.last_step.min(step.saturating_add(self.interval));
            if let Some(shift) = kernel.weigh(predicted, updated) {
                self.scaling.lanes[0].logs += shift;
            }
        }
        if !self.kept.is_empty() {
            let kept = &mut self.kept[step * states..][..states];
            kept.copy_from_slice(updated);
            if const { K::LANES == 1 && !SMOOTHS && !matches!(K::DOMAIN, Domain::MaxPlus) } && self.keeps_predictions {
                kept.copy_from_slice(predicted);
            }
        }
    }

    #[inline(always)]
    fn predict(&mut self, step: usize, updated: &[K::Cell], predicted: &mut [K::Cell]) {
        // The move back from a step is the move forward from the one before. The first step's is never used.
        let first_weight = step.saturating_sub(usize::from(self.reuses_forward_weights)) * self.edges;
        let weights = self.transitions.get(first_weight..first_weight + self.edges).unwrap_or_default();
        if const { T::STORES_POINTERS } {
            let words = Pointers::words(updated.len()) * K::LANES;
            let words = &mut self.pointers[step * words..][..words];
            return self.transition.propagate_with_pointers(self.kernel, weights, updated, predicted, words);
        }
        self.transition.propagate(self.kernel, self.direction, weights, updated, predicted);
    }
}

/// Multiplies each lane of a row by the factor that `scaling` takes out of it.
#[inline(always)]
pub(super) fn rescale<K: Kernel>(kernel: &K, row: &mut [K::Cell], step: usize, scaling: &mut Scaling) {
    let mut factors = row[0];
    kernel.extents(
        row,
        #[inline(always)]
        |lane, extent| kernel.set(&mut factors, lane, scaling.rescale(K::DOMAIN, lane, extent, step)),
    );
    for cell in row {
        *cell = kernel.multiply(*cell, factors);
    }
}
