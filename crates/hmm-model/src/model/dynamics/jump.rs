//! Jump transitions: stay, or else jump to any state. `hmm_core::Jumps` has the chain.

use hmm_core::{Chain, Jumps};

use crate::error::{Result, shown};
use crate::parameters::Reader;

pub(crate) const LANDINGS: &str = "jump.to";

/// How often a chain jumps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Jump {
    /// With this probability at every step.
    Probability(f64),
    /// With the probability 1 − exp(−rate × distance).
    Rate(f64),
}

impl Jump {
    /// Its key inside `jump` in a model file.
    pub fn key(self) -> &'static str {
        match self {
            Self::Probability(_) => "probability",
            Self::Rate(_) => "rate",
        }
    }

    /// The probability, or the rate.
    pub fn value(self) -> f64 {
        let (Self::Probability(value) | Self::Rate(value)) = self;
        value
    }

    pub(crate) fn with_value(self, value: f64) -> Self {
        match self {
            Self::Probability(_) => Self::Probability(value),
            Self::Rate(_) => Self::Rate(value),
        }
    }

    /// The probability of a jump over a distance.
    pub(crate) fn probability(self, distance: f64) -> f64 {
        match self {
            Self::Probability(probability) => probability,
            Self::Rate(rate) => -libm::expm1(-rate * distance),
        }
    }

    pub(crate) fn check(self, reader: &Reader<'_>) -> Result<()> {
        let most = if matches!(self, Self::Probability(_)) { 1.0 } else { 1e100 };
        if (0.0..=most).contains(&self.value()) {
            return Ok(());
        }
        let cause = format!("{} is not from 0 to {}", shown(self.value()), shown(most));
        Err(reader.error(&format!("jump.{}", self.key()), None, cause))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Jumping {
    pub jump: Jump,
    pub jumps: Jumps,
}

impl Jumping {
    pub fn read(reader: &mut Reader<'_>, jump: Jump) -> Result<Self> {
        jump.check(reader)?;
        let mut weights =
            if reader.has(LANDINGS) { reader.numbers(LANDINGS, &[])? } else { vec![1.0; reader.states()] };
        let total = weights.iter().copied().collect::<hmm_core::Sum>().value();
        if weights.iter().any(|&weight| weight < 0.0) || !total.is_normal() {
            return Err(reader.error(LANDINGS, None, "give weights of 0 or more, and at least one above 0"));
        }
        // A saved model must load back bit for bit.
        if (total - 1.0).abs() > 1e-12 {
            weights.iter_mut().for_each(|weight| *weight /= total);
        }
        Ok(Self { jump, jumps: Jumps::new(&weights)? })
    }

    /// The chain over a distance of 1, with the silent state through which it jumps as a last ordinary one.
    pub fn own_chain(&self, start: &[f64]) -> Result<Chain> {
        let chain = self.jumps.chain(&start[..self.jumps.landings().len()], self.jump.probability(1.0))?;
        Ok(Chain::new(chain.given_start(), chain.transitions().clone(), None)?)
    }

    /// The chain that the algorithms run.
    pub fn running_chain(&self, start: &[f64]) -> hmm_core::Result<Chain> {
        let start = &start[..self.jumps.landings().len()];
        match self.jump {
            Jump::Probability(probability) => self.jumps.chain(start, probability),
            Jump::Rate(_) => self.jumps.varying_chain(start),
        }
    }
}
