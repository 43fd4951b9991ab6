//! The one loop through time. Every algorithm, backend and layout in markova runs through it.
//!
//! Forward, backward and Viterbi all condition on an observation, and then predict the next:
//!
//! ```text
//!              predicted row         updated row        next predicted row
//! forward      P(zₜ, x₁…xₜ₋₁)        αₜ                 Σᵢ αₜ(i) aᵢⱼ
//! backward     βₜ                    βₜ · bₜ            Σⱼ aᵢⱼ bₜ(j) βₜ(j)
//! Viterbi      best way into zₜ      δₜ                 maxᵢ δₜ(i) aᵢⱼ
//! ```
//!
//! The predicted row holds nothing of the observations still to come. So it is all that a checkpoint or a saved
//! stream needs, and a block in the middle of a sequence runs just as the first one does.

use std::ops::Range;

use crate::chain::Direction;

/// A step of the recursion: condition on an observation, and then predict the next state.
pub trait Step {
    /// A probability for each state.
    type Row: ?Sized;

    /// Conditions on the observation at `step`: `updated[j] = predicted[j] · bⱼ`. It may rescale `predicted` first.
    fn update(&mut self, step: usize, predicted: &mut Self::Row, updated: &mut Self::Row);

    /// Moves on from `step`: multiplies `updated` by the transition matrix.
    fn predict(&mut self, step: usize, updated: &Self::Row, predicted: &mut Self::Row);
}

/// Takes `predicted` through `steps` in `direction`, and leaves the last step's row in `updated`.
#[inline(always)]
pub fn recur<S: Step>(
    stepper: &mut S,
    direction: Direction,
    steps: Range<usize>,
    predicted: &mut S::Row,
    updated: &mut S::Row,
) {
    let (mut step, stride) = match direction {
        Direction::Forward => (steps.start, 1),
        Direction::Backward => (steps.end.wrapping_sub(1), -1),
    };
    for _ in steps {
        stepper.update(step, predicted, updated);
        stepper.predict(step, updated, predicted);
        step = step.wrapping_add_signed(stride);
    }
}
