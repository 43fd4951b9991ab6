//! The plain chain: the same matrix of transitions at every step.

use std::sync::Arc;

use hmm_core::Chain;

use super::state_map::RunningChain;
use super::transition_model::TransitionModel;
use crate::error::Result;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Matrix {
    /// How many of the last states emit nothing.
    pub silent: usize,
}

impl TransitionModel for Matrix {
    fn name(&self) -> &'static str {
        "transitions"
    }

    fn with_parameters(&self, _: &mut Chain, _: &[Vec<f64>]) -> Result<Arc<dyn TransitionModel>> {
        Ok(Arc::new(*self))
    }

    fn running_chain(&self, chain: &Chain) -> Result<RunningChain> {
        Ok(RunningChain::new(chain.clone().with_silent(self.silent)?))
    }
}
