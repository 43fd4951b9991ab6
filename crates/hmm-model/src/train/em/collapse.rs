//! Telling a state that repeats one value from one that has collapsed by chance.
//!
//! A density has no maximum on tied values: the likelihood grows as the state shrinks onto them. The
//! [floor](crate::Summary::floor) stops that, but still rewards a state for every tie it takes. So the likelihood cannot
//! judge such a state, and these rules do. A machine that is off is a regime. Zeros scattered through returns are not.

use crate::families::Narrow;
use crate::model::Model;
use crate::train::e_step::statistics::Occupancy;

/// A regime has at least three steps, less a margin for uncertain ones. Two equal values are often chance.
const FEWEST_TIES: f64 = 2.5;
/// Its stays are this many times as long as those of ties that are scattered at random.
const CLUSTERING: f64 = 1.5;
/// Or else its value lies this many standard deviations from every other state.
const ISOLATION: f64 = 4.0;

/// The states that have shrunk, each with the column in which it did.
#[derive(Clone, Debug, Default)]
pub(crate) struct NarrowStates {
    /// Regimes of tied values, whose variance the floor holds.
    pub held: Vec<Narrow>,
    /// The first state that makes the fit meaningless.
    pub collapsed: Option<Narrow>,
}

impl NarrowStates {
    /// Judges what an M-step reported. If labels give the path, a state is a regime by definition.
    pub fn judge(
        reports: &[Narrow],
        model: &Model,
        occupancy: impl FnOnce() -> Vec<Occupancy>,
        path_is_known: bool,
    ) -> Self {
        if reports.is_empty() {
            return Self::default();
        }
        let occupancy = occupancy();
        let is_held = |state: usize, column: usize| reports.contains(&Narrow { state, column, at_floor: true });
        let total: f64 = occupancy.iter().map(|state| state.steps).sum();
        let mut states = Self::default();
        for &report in reports {
            let Narrow { state, column, at_floor } = report;
            if !at_floor && is_held(state, column) {
                continue;
            }
            let others = (0..occupancy.len()).filter(|&other| occupancy[other].steps >= 1.0 && !is_held(other, column));
            let ties = among_nonzero(occupancy[state], model.share_off_zero_mass(state, column));
            let is_regime = || {
                ties.steps >= FEWEST_TIES && (comes_in_runs(ties, total) || is_isolated(model, state, column, others))
            };
            if at_floor && (path_is_known || is_regime()) {
                states.held.push(report);
            } else {
                states.collapsed.get_or_insert(report);
            }
        }
        states
    }
}

/// The steps of a state that have the value which it repeats, if only a `share` of them are off a point mass at 0.
fn among_nonzero(state: Occupancy, share: f64) -> Occupancy {
    // A run of them begins with a stay, or after a zero.
    Occupancy { steps: share * state.steps, stays: share * (state.stays + (state.steps - state.stays) * (1.0 - share)) }
}

/// Whether a state's stays are long, both in steps and for its share of the `total` steps.
fn comes_in_runs(state: Occupancy, total: f64) -> bool {
    let mean_stay = state.steps / state.stays;
    // Scattered at random with the share p, ties have a mean stay of 1 / (1 − p).
    mean_stay >= FEWEST_TIES && mean_stay * (1.0 - state.steps / total) >= CLUSTERING
}

/// Whether none of the `others` could have given a state's value.
fn is_isolated(model: &Model, state: usize, column: usize, mut others: impl Iterator<Item = usize>) -> bool {
    let Some((value, _)) = model.centre_and_spread(state, column) else { return false };
    others.all(|other| {
        model
            .centre_and_spread(other, column)
            .is_some_and(|(mean, spread)| (value - mean).abs() > ISOLATION * spread.sqrt())
    })
}
