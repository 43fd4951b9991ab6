//! The trait that every family of emissions implements.

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use super::mean_link::Intercept;
use super::update::Update;
use crate::data::{Kind, Sequence, Summary};
use crate::error::Result;
use crate::numerics::{Tails, has_missing};
use crate::parameters::{KeyLink, Parameters, Reader};
use crate::random::Random;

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

    /// The keys that make the distribution depend on the rest of its row or on earlier rows, such as `effects`.
    fn conditional_keys() -> Vec<&'static str>
    where
        Self: Sized,
    {
        Vec::new()
    }

    /// What takes this family's place if the part uses its [`conditional_keys`](Self::conditional_keys).
    fn read_conditional(_reader: &mut Reader<'_>) -> Result<Option<Arc<dyn Family>>>
    where
        Self: Sized,
    {
        Ok(None)
    }

    /// Whether a part of several columns is the same model as one part for each column.
    fn is_separable() -> bool
    where
        Self: Sized,
    {
        false
    }

    /// The number of columns.
    fn width(&self) -> usize;

    /// What a column may hold. No other method meets a value that is not of this kind.
    fn kind(&self, column: usize) -> Kind<'_>;

    /// The names of the columns, if the parameters give them. A part's key `columns` overrules these.
    fn column_names(&self) -> &[String] {
        &[]
    }

    /// How many earlier observations a density depends on.
    fn look_back(&self) -> usize {
        0
    }

    /// How many earlier *states* a density depends on.
    ///
    /// With any, the `state` of the methods about densities, posteriors and single rows is a history: this state and
    /// those before it, read as the digits of a number.
    fn memory(&self) -> usize {
        0
    }

    /// The names of further columns of numbers that the densities depend on. Every sequence and row that the family
    /// is given has them after the columns that it describes.
    fn covariates(&self) -> &[String] {
        &[]
    }

    /// The keys that covariates move, and how.
    fn intercepts(&self) -> Vec<Intercept> {
        Vec::new()
    }

    /// A fault that shows only in a sequence as a whole, whose columns may be [strided](Sequence::values). It is asked
    /// whenever [`first_fault`](Self::first_fault) is.
    fn fault_in_whole(&self, _sequence: Sequence<'_>) -> Option<Fault> {
        None
    }

    /// The first value that does not suit its covariates, or covariate that is missing where it is needed. It is
    /// asked only of a family that has covariates, or is not [bounded](Self::is_bounded).
    fn first_fault(&self, _sequence: Sequence<'_>) -> Option<Fault> {
        None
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

    /// The promise of [`is_bounded`](Self::is_bounded) for one sequence, whose columns may be [strided](Sequence::values).
    fn is_bounded_on(&self, _sequence: Sequence<'_>) -> bool {
        self.is_bounded()
    }

    /// The mean of a numeric column in a state, if it has one.
    fn mean(&self, _state: usize, _column: usize) -> Option<f64> {
        None
    }

    /// The variance of a numeric column in a state, if it is finite.
    fn variance(&self, _state: usize, _column: usize) -> Option<f64> {
        None
    }

    /// The variance of a numeric column in a state, or a measure like it, if the family can shrink onto one value.
    fn spread(&self, _state: usize, _column: usize) -> Option<f64> {
        None
    }

    /// The mean of a column in one row, given its covariates and the rows before. They are as in
    /// [`sample`](Self::sample).
    fn conditional_mean(&self, state: usize, column: usize, _earlier: &[f64], _row: &[f64]) -> Option<f64> {
        self.mean(state, column)
    }

    /// Where `row[column]`, which may be any number, lies in that column's distribution. Without this, the column
    /// has no residuals or quantiles.
    fn tails(&self, _state: usize, _column: usize, _earlier: &[f64], _row: &[f64]) -> Option<Tails> {
        None
    }

    /// The [`tails`](Self::tails) as plain probabilities below, at and above the value, for a family that has a quicker
    /// way to them. They may underflow.
    fn plain_tails(&self, state: usize, column: usize, earlier: &[f64], row: &[f64]) -> Option<[f64; 3]> {
        self.tails(state, column, earlier, row).map(Tails::probabilities)
    }

    /// Draws one observation into `row`, with symbols as their codes. `earlier` holds the
    /// [`look_back`](Self::look_back) rows before it, oldest first and NaN where the sequence had not begun.
    fn sample(&self, state: usize, earlier: &[f64], random: &mut Random, row: &mut [f64]);

    /// What draws as [`Family::sample`] does, for a part that looks back on nothing. A family replaces it to work out once
    /// what all its draws need.
    fn sampler(&self) -> RowSampler<'_> {
        Arc::new(|state, random, row| self.sample(state, &[], random, row))
    }

    /// Completes the keys of a [`Template`](crate::Template) with rough parameters, the same in every state,
    /// under which all the data are possible.
    fn guess(reader: &mut Reader<'_>, _columns: &[Summary]) -> Result<Parameters>
    where
        Self: Sized,
    {
        let cause =
            format!("a {} part cannot be made from data alone; write a model file, and fit from that", Self::name());
        Err(reader.error("family", None, cause))
    }

    /// The number of sufficient statistics. They start at zero, and those of separate data add up.
    fn statistics(&self) -> usize;

    /// Adds `steps` to the statistics, weighted by `posteriors[step * states + state]`.
    fn accumulate(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        posteriors: &[f64],
        statistics: &mut [f64],
        scratch: &mut Vec<f64>,
    );

    /// The M-step: sets parameters under which the weighted data are at least as likely as under these.
    fn maximise(&self, statistics: &[f64], update: &mut Update<'_>);

    /// Whether the M-step only points uphill, as a step of Newton's method does. Training then shortens any that
    /// lowers the likelihood.
    fn may_overshoot(&self) -> bool {
        false
    }

    /// The keys that training estimates, with the constraint on each. They make the part's share of the
    /// [`ParameterVector`](crate::ParameterVector), and so of the count for AIC and BIC.
    fn links(&self) -> Vec<KeyLink>;

    /// The least and the greatest value that training may give the numbers under a key. A number at either end is at
    /// a maximum if its derivative points outwards.
    fn range(&self, _key: &str) -> [f64; 2] {
        [f64::MIN, f64::MAX]
    }

    /// The derivatives of the weighted data's log-likelihood at these parameters: for each of the
    /// [`links`](Self::links), an array in the shape of its key. Without them a model is fitted by EM alone.
    ///
    /// Treat every number as if it were free to move alone. A number that its link holds still is never read.
    fn gradient(&self, _statistics: &[f64]) -> Option<Vec<Vec<f64>>> {
        None
    }

    /// For a key with the identity link: a change of a state's number at `index` that matters to one observation.
    /// `columns` describes the family's columns and covariates.
    fn unit(&self, _key: &str, _state: usize, _index: usize, _columns: &[Summary]) -> Option<f64> {
        None
    }

    /// Sets apart, at the start of training, what would otherwise stay alike, such as a mixture's components.
    fn perturb(&self, _random: &mut Random, _update: &mut Update<'_>) {}
}

/// A [`Family`] as a value, to be found by name.
#[derive(Clone, Copy, Debug)]
pub struct FamilyType {
    pub(crate) name: &'static str,
    pub(crate) keys: &'static [&'static str],
    pub(crate) conditional_keys: fn() -> Vec<&'static str>,
    is_separable: bool,
    pub(crate) read: fn(&mut Reader<'_>) -> Result<Arc<dyn Family>>,
    pub(crate) guess: fn(&mut Reader<'_>, &[Summary]) -> Result<Parameters>,
}

impl FamilyType {
    /// The value for a type.
    pub fn of<F: Family>() -> Self {
        let read = |reader: &mut Reader<'_>| -> Result<Arc<dyn Family>> {
            match F::read_conditional(reader)? {
                Some(family) => Ok(family),
                None => Ok(Arc::new(F::read(reader)?)),
            }
        };
        Self {
            name: F::name(),
            keys: F::keys(),
            conditional_keys: F::conditional_keys,
            is_separable: F::is_separable(),
            read,
            guess: F::guess,
        }
    }

    /// The value of `family` in a model file.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether a part of this family may have a key, such as `exposure` or `order`.
    pub fn has_key(&self, key: &str) -> bool {
        self.all_keys().contains(&key)
    }

    /// Whether a part of several columns is the same model as one part for each column.
    pub fn is_separable(&self) -> bool {
        self.is_separable
    }

    /// Every key that a part may have, in the order in which they are saved.
    pub(crate) fn all_keys(&self) -> Vec<&'static str> {
        [self.keys, &(self.conditional_keys)(), &["zeros", "shared"]].concat()
    }
}

/// A value that a family cannot read, given the rest of its row.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The step, counted from 0.
    pub step: usize,
    /// The index among the family's columns and then its covariates.
    pub column: usize,
    /// What is wrong, and what would be right.
    pub cause: String,
}

impl Fault {
    pub(crate) fn missing(step: usize, column: usize) -> Self {
        let cause = "this value is missing where the model needs it; fill it in, or leave the row out".to_owned();
        Self { step, column, cause }
    }

    /// The first step that is `needed` at which one of these columns is missing.
    pub(crate) fn first_missing(
        sequence: Sequence<'_>,
        columns: Range<usize>,
        needed: &dyn Fn(usize) -> bool,
    ) -> Option<Self> {
        let has_gaps = |&column: &usize| {
            let mut found = false;
            sequence.for_blocks_of_numbers(column, &mut |_, values| found |= has_missing(values));
            found
        };
        let in_column = |column: usize| {
            let mut missing = sequence.values(column).enumerate().filter(|(_, value)| value.is_nan());
            missing.find(|(step, _)| needed(*step)).map(|(step, _)| Self::missing(step, column))
        };
        columns.filter(has_gaps).filter_map(in_column).min_by_key(|fault| fault.step)
    }
}

/// Draws one observation in a state into a row; see [`Family::sampler`].
pub type RowSampler<'a> = Arc<dyn Fn(usize, &mut Random, &mut [f64]) + Send + Sync + 'a>;
