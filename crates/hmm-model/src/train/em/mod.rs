//! One run of EM. Begin with `baum_welch`, which is the loop itself.
//!
//! A `run` repeats the E-step and the `m_step` until it converges, and speeds slow EM up by `extrapolation` and by
//! a quasi-Newton `ascent`. The exact gradient then confirms the `maximum`.

pub(super) mod ascent;
pub(super) mod baum_welch;
pub(super) mod blend;
pub(super) mod collapse;
pub(super) mod extrapolation;
pub(super) mod m_step;
pub(super) mod maximum;
mod only_zeros;
pub(super) mod problem;
pub(super) mod run;
pub(super) mod stationary_start;
