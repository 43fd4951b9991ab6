//! One normal distribution in each state.

use std::ops::Range;

use super::normals::Normals;
use crate::error::Result;
use crate::family::Family;
use crate::kind::Kind;
use crate::parameters::Reader;
use crate::sequence::Sequence;

#[derive(Debug)]
pub(crate) struct Gaussian(Normals);

impl Family for Gaussian {
    fn name() -> &'static str {
        "gaussian"
    }

    fn keys() -> &'static [&'static str] {
        &["means", "variances", "covariances"]
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        Normals::read(reader, None).map(Self)
    }

    fn width(&self) -> usize {
        self.0.width
    }

    fn kind(&self, column: usize) -> Kind<'_> {
        Kind::Numbers(self.0.domains[column])
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], scratch: &mut Vec<f64>) {
        self.0.log_densities(sequence.slice(steps), logs, crate::bound::grown(scratch, self.0.scratch_length()));
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn mean(&self, state: usize, column: usize) -> Option<f64> {
        Some(self.0.mean(state)[column])
    }
}
