//! The kinds of chain. Each is a [`TransitionModel`], and nothing outside this folder depends on which one a model has.
//!
//! | File | Holds |
//! |---|---|
//! | `transition_model` | The trait |
//! | `steps`, `parameters` | What its methods are given |
//! | `state_map`, `histories` | Chains that run on more states than the model has |
//! | `matrix`, `logit`, `rates`, `semi_markov`, `jump`, `flanks` | The kinds |
//! | `effects`, `effect_rules`, `edge_regression` | Covariates on the moves, for `logit` and `rates` |
//! | `start_effects` | Covariates on the start, for any kind |
//! | `durations` | The distribution of a stay |
//! | `passages`, `rates_at` | Continuous time: the edges of a step, and any one step |
//! | `rate_series`, `rate_lanes` | Many steps in continuous time: at the same rates, and each at its own |
//! | `rows`, `stationary` | A chain's probabilities as one list, and its long run |

mod durations;
mod edge_regression;
mod effect_rules;
mod effects;
mod flanks;
pub(crate) mod histories;
mod jump;
mod logit;
mod matrix;
mod parameters;
mod passages;
mod rate_lanes;
mod rate_series;
mod rates;
mod rates_at;
pub(crate) mod rows;
mod semi_markov;
mod start_effects;
mod state_map;
pub(crate) mod stationary;
mod steps;
mod transition_model;

use std::any::TypeId;

pub use durations::{DurationFamily, Durations};
pub(crate) use effect_rules::{EffectRules, check_ties};
pub(crate) use effects::TransitionEffects;
pub(crate) use flanks::Flanks;
pub use jump::Jump;
pub(crate) use jump::{Jumping, LANDINGS};
pub(crate) use logit::Logit;
pub(crate) use matrix::Matrix;
pub use parameters::{ChainCounts, ChainGradient, ChainParameter, ChainUpdate, Layout, Slope};
pub(crate) use rates::{RATES, Rates};
pub(crate) use semi_markov::{Horizon, SemiMarkov};
pub(crate) use start_effects::{FirstSteps, StartEffects};
pub use state_map::{RunningChain, StateMap};
pub use steps::Steps;
pub use transition_model::TransitionModel;
pub(crate) use transition_model::draw_step;

/// The kinds of chain that have keys of their own in a model file.
pub(crate) const BUILT_IN: [TypeId; 6] = [
    TypeId::of::<Matrix>(),
    TypeId::of::<Logit>(),
    TypeId::of::<Rates>(),
    TypeId::of::<SemiMarkov>(),
    TypeId::of::<Jumping>(),
    TypeId::of::<Flanks>(),
];
