//! When the likelihoods of two models may be compared.
//!
//! A density has the inverse of its column's unit. So a ratio of likelihoods is free of units only if both models give
//! a density to exactly the same values.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::definition::Model;
use super::emission::Part;
use crate::data::Kind;
use crate::error::{Error, Result};
use crate::families::GivenLogs;
use crate::parameters::Array;

impl Model {
    /// Returns this model in a form whose log-likelihoods can be compared with those of `other.comparable_with(self)`.
    ///
    /// An autoregression gives no density to its first rows, nor to those after a missing value. So a Gaussian of a
    /// lower order than its rival gets further lags of 0, and passes over the same rows. Models that still score
    /// different values are an error.
    pub fn comparable_with(&self, other: &Model) -> Result<Cow<'_, Model>> {
        let reads_log_likelihoods = |model: &Model| model.parts.iter().all(Part::is::<GivenLogs>);
        if !self.exact().collect::<BTreeSet<_>>().into_iter().eq(other.exact().collect::<BTreeSet<_>>()) {
            return Err(incomparable("the time of entry into an exact state has a density", "the same exact states"));
        }
        if reads_log_likelihoods(self) || reads_log_likelihoods(other) {
            return Ok(Cow::Borrowed(self));
        }
        let mut parts = self.parts.to_vec();
        for (input, rival) in self.inputs().zip(self.matching_parts(other)?) {
            let part = &parts[input.part];
            if has_point_mass(part) != has_point_mass(rival) && has_density_at_zero(part) | has_density_at_zero(rival) {
                return Err(incomparable(
                    "a 0 has a probability in one and a density in the other",
                    "zeros, or neither",
                ));
            }
            if lag_order(part).max(lag_order(rival)) == 0 {
                continue;
            }
            if part.name() != rival.name() || part.span.len() != rival.span.len() || !has_columns_of(part, rival) {
                let cause = "an autoregression gives its first rows no density";
                return Err(incomparable(cause, "a Gaussian part with the same columns"));
            }
            if lag_order(part) < lag_order(rival) {
                parts[input.part] = self.with_order(part, input.part, lag_order(rival))?;
            }
        }
        let is_unchanged = parts.iter().map(lag_order).eq(self.parts.iter().map(lag_order));
        // In Hamilton's form a higher order needs longer histories, so the model is built anew.
        Ok(if is_unchanged { Cow::Borrowed(self) } else { Cow::Owned(self.with_parts(parts).to_builder().build()?) })
    }

    /// For each input, the part of `other` that describes the same column.
    fn matching_parts<'a>(&self, other: &'a Model) -> Result<Vec<&'a Part>> {
        let is_aligned = |model: &Model| {
            model.inputs().any(|input| matches!(input.kind, Kind::Symbols(alphabet) if alphabet.is_aligned()))
        };
        let refusal = || match is_aligned(self) || is_aligned(other) {
            true => incomparable("they do not read the same rows of an alignment", "a phylogeny with the same leaves"),
            false => incomparable("they do not describe the same columns", "the same columns"),
        };
        if self.width() != other.width() || is_aligned(self) != is_aligned(other) {
            return Err(refusal());
        }
        // The letters of a FASTA file are one column, whatever a model calls it.
        let read_letters = self.alphabet().is_some() && other.alphabet().is_some() && !is_aligned(self);
        let by_name = !read_letters && self.inputs().chain(other.inputs()).all(|input| input.name.is_some());
        let part = |(column, input): (usize, super::Input<'_>)| {
            let rival = match by_name {
                true => other.inputs().find(|rival| rival.name == input.name),
                false => other.inputs().nth(column),
            };
            rival.map(|rival| &other.parts[rival.part]).ok_or_else(refusal)
        };
        self.inputs().enumerate().map(part).collect()
    }

    /// Returns a Gaussian part with lags of 0 up to `order`.
    fn with_order(&self, part: &Part, index: usize, order: usize) -> Result<Part> {
        let (states, width) = (self.states().len(), part.span.len());
        let mut lags = vec![0.0; states * order * width * width];
        for (state, row) in lags.chunks_exact_mut(order * width * width).enumerate() {
            let given = part.lags().map_or(&[][..], |lags| lags.row(state));
            row[..given.len()].copy_from_slice(given);
        }
        let emission = part.to_emission().lags(Array::from_shape(&[states, order, width, width], lags));
        emission.check(self.states(), index, part.span.start, &mut Vec::new())
    }
}

fn incomparable(cause: &str, remedy: &str) -> Error {
    Error::Invalid(format!("the two models' scores cannot be compared, as {cause}; give both {remedy}"))
}

/// The order of an autoregression. A categorical part of any order scores every symbol, so it has 0.
fn lag_order(part: &Part) -> usize {
    part.lags().map_or(0, |_| part.order())
}

fn has_columns_of(part: &Part, other: &Part) -> bool {
    part.columns().zip(other.columns()).is_none_or(|(names, others)| others.iter().all(|name| names.contains(name)))
}

fn has_point_mass(part: &Part) -> bool {
    part.zeros().is_some()
}

fn has_density_at_zero(part: &Part) -> bool {
    !has_point_mass(part)
        && matches!(part.family.kind(0), Kind::Numbers(domain) if !domain.is_whole() && domain.admits(0.0))
}
