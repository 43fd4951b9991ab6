//! The columns that a model is conditional on.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::definition::Model;
use super::emission::Part;
use super::names::repeated;
use crate::data::{Domain, Sequence};
use crate::error::{Error, Result, shown, suggestion};
use crate::families::Copying;
use crate::limits;
use crate::parameters::Centres;

/// A column of numbers that a model reads but does not describe: one with effects, an exposure, trials, a
/// position, or a haplotype that is copied.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Covariate<'a> {
    /// Its name in the model. That of an indicator is `COLUMN=LEVEL`.
    pub name: &'a str,
    /// The value at which its effects vanish.
    pub centre: f64,
    /// What it may hold.
    pub domain: Domain,
    /// What it indicates, if it stands for one level of a column of text.
    pub indicator: Option<Indicator<'a>>,
}

/// A covariate that is 1 where a column of text has one of its levels, and 0 where it has another.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Indicator<'a> {
    /// The name of the column.
    pub column: &'a str,
    /// All that the column may hold.
    pub levels: &'a [String],
    /// An index into the levels.
    pub level: usize,
}

/// What a model's file says about its covariates, wherever they act.
#[derive(Clone, Debug, Default)]
pub(crate) struct CovariateKeys {
    pub centres: Arc<Centres>,
    /// Columns of text, with their levels.
    pub levels: Vec<(String, Vec<String>)>,
}

/// The names without repeats, in order of first use.
pub(crate) fn distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut seen = HashSet::new();
    names.into_iter().filter(|name| seen.insert(*name)).map(str::to_owned).collect()
}

/// The covariates of a model, and what each may hold. The parts learn here where theirs lie among the columns.
pub(super) fn assign_columns(
    on_moves: &[String],
    along: Option<&str>,
    parts: &mut [Part],
) -> (Vec<String>, Vec<Domain>) {
    let of_moves = on_moves.iter().map(String::as_str).chain(along);
    let names = distinct(of_moves.chain(parts.iter().flat_map(|part| part.family.covariates()).map(String::as_str)));
    let places: HashMap<&String, usize> = names.iter().zip(0..).collect();
    let mut domains = vec![Domain::COVARIATE; names.len()];
    let width = parts.last().map_or(0, |part| part.span.end);
    for part in parts {
        part.covariate_columns = part.family.covariates().iter().map(|name| width + places[name]).collect();
        if part.is::<Copying>() {
            part.covariate_columns.iter().for_each(|column| domains[column - width] = Domain::ALLELE);
        }
    }
    (names, domains)
}

impl CovariateKeys {
    /// Checks the keys against the covariates that the model has.
    pub fn check(&self, covariates: &[String]) -> Result<()> {
        for (name, centre) in &self.centres.0 {
            let place = format!("centres.{name}");
            if !covariates.contains(name) {
                let hint = if covariates.is_empty() { "leave it out".to_owned() } else { suggestion(name, covariates) };
                return Err(Error::parameter(place, format!("the model has no such covariate; {hint}")));
            }
            if !centre.is_finite() {
                return Err(Error::parameter(place, format!("{} is not a finite number", shown(*centre))));
            }
        }
        for (column, levels) in &self.levels {
            let place = format!("levels.{column}");
            if levels.len() > limits::COVARIATES || repeated(levels).is_some() {
                let cause = format!("list each level once, and at most {}", limits::COVARIATES);
                return Err(Error::parameter(place, cause));
            }
            if !covariates.iter().any(|name| self.indicator(name).is_some_and(|indicator| indicator.column == column)) {
                let cause = format!("no covariate is called {column}=LEVEL with one of these; correct or remove them");
                return Err(Error::parameter(place, cause));
            }
        }
        Ok(())
    }

    fn indicator(&self, name: &str) -> Option<Indicator<'_>> {
        self.levels.iter().find_map(|(column, levels)| {
            let level = name.strip_prefix(column.as_str())?.strip_prefix('=')?;
            Some(Indicator { column, levels, level: levels.iter().position(|known| known == level)? })
        })
    }
}

impl Model {
    /// The columns that a [`Sequence`] must have after the [`inputs`](Self::inputs): those that act on the
    /// transitions, that of [`along`](Self::along), and then those of each part in turn. A name comes only once.
    pub fn covariates(&self) -> impl ExactSizeIterator<Item = Covariate<'_>> {
        let keys = &self.covariate_keys;
        self.covariates.iter().zip(self.covariate_domains.iter()).map(|(name, &domain)| Covariate {
            name,
            domain,
            centre: keys.centres.of(name),
            indicator: keys.indicator(name),
        })
    }

    /// The columns of text that indicators stand for, with their levels.
    pub fn levels(&self) -> &[(String, Vec<String>)] {
        &self.covariate_keys.levels
    }

    /// Whether the start depends on a sequence's first row.
    pub(crate) fn start_varies(&self) -> bool {
        self.stationary && !self.kind.covariates().is_empty()
    }

    /// The covariates among the columns of a sequence.
    pub(crate) fn covariates_in<'a>(&self, sequence: Sequence<'a>) -> Sequence<'a> {
        sequence.select(self.width()..sequence.width())
    }

    /// The values of the covariates at one step.
    pub(crate) fn covariates_at(&self, sequence: Sequence<'_>, step: usize) -> Vec<f64> {
        let row = sequence.slice(step..step + 1);
        (self.width()..row.width()).flat_map(|column| row.values(column)).collect()
    }

    /// The name of an input or a covariate.
    pub(crate) fn column_name(&self, column: usize) -> Option<&str> {
        match column.checked_sub(self.width()) {
            Some(covariate) => Some(&self.covariates[covariate]),
            None => self.inputs().nth(column)?.name,
        }
    }
}
