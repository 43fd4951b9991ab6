//! What a chain may have beyond a matrix of transitions: time, durations, jumps or a profile's flanks.
//!
//! Rates and durations both say how long a stay lasts. The model's own transitions then say only which state comes
//! next, and have no diagonal.

pub(crate) mod durations;
pub(crate) mod flanks;
pub(crate) mod jump;
pub(crate) mod rates;
pub(crate) mod stays;

pub use durations::{DurationFamily, Durations};
use flanks::Flanks;
pub use jump::Jump;
use jump::Jumping;
use rates::Rates;

use crate::parameters::Link;

#[derive(Clone, Debug, Default)]
pub(crate) enum Dynamics {
    #[default]
    Plain,
    Rates(Rates),
    Durations(Durations),
    Jumps(Jumping),
    Flanks(Flanks),
}

impl Dynamics {
    /// The key in the model file.
    pub fn key(&self) -> Option<&'static str> {
        match self {
            Self::Plain => None,
            Self::Rates(_) => Some("transition_rates"),
            Self::Durations(_) => Some("durations"),
            Self::Jumps(_) => Some("jump"),
            Self::Flanks(_) => Some("flanks"),
        }
    }

    /// Whether the model's transitions have no diagonal, because this says how long a stay lasts.
    pub fn times_stays(&self) -> bool {
        matches!(self, Self::Rates(_) | Self::Durations(_))
    }

    /// The *timing*: the numbers that say how soon the chain moves, and that training estimates beside its rows. They
    /// are each state's rate of leaving; or each state's mean stay less 1, and then any sizes; or that of a jump.
    pub fn timing(&self) -> Vec<f64> {
        match self {
            Self::Plain | Self::Flanks(_) => Vec::new(),
            Self::Rates(rates) => rates.exits.clone(),
            Self::Durations(durations) => durations.timing(),
            Self::Jumps(jumping) => vec![jumping.jump.value()],
        }
    }

    /// The key by which a number of the timing is held fixed, its state, and its constraint.
    pub fn describe_timing(&self, at: usize, states: usize) -> (&'static str, usize, Link) {
        match self {
            Self::Durations(_) => (["durations.means", "durations.sizes"][at / states], at % states, Link::Log),
            Self::Jumps(Jumping { jump: Jump::Probability(_), .. }) => ("jump", 0, Link::Logit),
            Self::Jumps(_) => ("jump", 0, Link::Log),
            _ => ("transitions", at, Link::Log),
        }
    }
}
