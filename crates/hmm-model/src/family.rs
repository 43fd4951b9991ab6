//! The trait that every family of emissions implements.

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use crate::error::Result;
use crate::families;
use crate::kind::Kind;
use crate::parameters::Reader;
use crate::sequence::Sequence;

/// A distribution over one or more columns, with parameters for each state.
///
/// For columns that are independent given the state, [`Univariate`](crate::Univariate) is less work.
pub trait Family: Any + Debug + Send + Sync {
    /// The value of `family` in a model file.
    fn name() -> &'static str
    where
        Self: Sized;

    /// The keys that a part of this family may have, in the order in which they are saved.
    fn keys() -> &'static [&'static str]
    where
        Self: Sized;

    /// Checks the parameters and prepares what the densities need.
    fn read(reader: &mut Reader<'_>) -> Result<Self>
    where
        Self: Sized;

    /// The number of columns.
    fn width(&self) -> usize;

    /// What a column may hold. No other method meets a value that is not of this kind.
    fn kind(&self, column: usize) -> Kind<'_>;

    /// How many earlier observations a density depends on.
    fn look_back(&self) -> usize {
        0
    }

    /// Writes `logs[state * steps.len() + step]`, with missing values marginalised out.
    ///
    /// A step must get the same bits whichever steps are asked for with it. `scratch` is kept between calls.
    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], scratch: &mut Vec<f64>);

    /// A promise that values of the right [`kind`](Self::kind) have log-densities of −∞ or within ±1e280.
    /// Without it, binding a sequence computes them all once to check.
    fn is_bounded(&self) -> bool {
        false
    }

    /// The mean of a numeric column in a state, if it has one.
    fn mean(&self, _state: usize, _column: usize) -> Option<f64> {
        None
    }
}

/// A [`Family`] as a value, to be found by name.
#[derive(Clone, Copy, Debug)]
pub struct FamilyType {
    pub(crate) name: &'static str,
    pub(crate) keys: &'static [&'static str],
    pub(crate) read: fn(&mut Reader<'_>) -> Result<Arc<dyn Family>>,
}

impl FamilyType {
    /// The value for a type.
    pub fn of<F: Family>() -> Self {
        Self { name: F::name(), keys: F::keys(), read: |reader| Ok(Arc::new(F::read(reader)?)) }
    }

    /// The families that come with this crate.
    pub fn built_in() -> Vec<Self> {
        families::all()
    }

    /// The value of `family` in a model file.
    pub fn name(&self) -> &'static str {
        self.name
    }
}
