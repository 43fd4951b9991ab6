//! The names of states, labels and columns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::limits;

/// The names of the states and of their labels.
#[derive(Debug)]
pub(crate) struct Names {
    pub(crate) states: Arc<[String]>,
    /// The states, and then the silent ones.
    pub(crate) with_silent: Arc<[String]>,
    pub(crate) labels: Vec<String>,
    pub(crate) label_of: Vec<u32>,
}

pub(crate) fn owned<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Arc<[String]> {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect()
}

pub(crate) fn repeated(names: &[String]) -> Option<&String> {
    let mut seen = HashSet::new();
    names.iter().find(|name| !seen.insert(*name))
}

impl Names {
    pub(crate) fn new(states: Arc<[String]>, silent: &[String], labels: Option<&[String]>) -> Result<Self> {
        if !(1..=limits::STATES).contains(&states.len()) {
            let cause = format!("give from 1 to the limit of {} states, not {}", limits::STATES, states.len());
            return Err(Error::parameter("states", cause));
        }
        if let Some(name) = repeated(&states) {
            return Err(Error::parameter("states", format!("{name:?} is listed twice; use labels to merge states")));
        }
        let with_silent: Arc<[String]> =
            if silent.is_empty() { states.clone() } else { [&states, silent].concat().into() };
        if with_silent.len() > limits::STATES {
            return Err(Error::parameter(
                "silent",
                format!("with them the states pass the limit of {}", limits::STATES),
            ));
        }
        if let Some(name) = repeated(&with_silent).filter(|_| !silent.is_empty()) {
            return Err(Error::parameter(
                "silent",
                format!("{name:?} is listed twice; list it under states or here, once"),
            ));
        }
        let given = labels.unwrap_or(&states);
        if given.len() != states.len() {
            let cause = format!("give one for each of the {} states, not {}", states.len(), given.len());
            return Err(Error::parameter("labels", cause));
        }
        for (key, names) in [("states", &*states), ("silent", silent), ("labels", given)] {
            if let Some(name) = names.iter().find(|name| name.trim().is_empty() || name.contains(char::is_control)) {
                let cause =
                    format!("{name:?} cannot stand in a table; use a name without tabs or line breaks, not blank");
                return Err(Error::parameter(key, cause));
            }
        }
        let mut labels = Vec::new();
        let mut indices = HashMap::new();
        let index = |label| {
            *indices.entry(label).or_insert_with(|| {
                labels.push(String::clone(label));
                labels.len() as u32 - 1
            })
        };
        let label_of = given.iter().map(index).collect();
        Ok(Self { states, with_silent, labels, label_of })
    }
}
