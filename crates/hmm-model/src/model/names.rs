//! The names of states, labels and columns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::limits;

/// The names of the states and of their labels.
#[derive(Debug)]
pub(crate) struct Names {
    pub(crate) states: Arc<[String]>,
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
    pub(crate) fn new(states: Arc<[String]>, labels: Option<&[String]>) -> Result<Self> {
        if !(1..=limits::STATES).contains(&states.len()) {
            let cause = format!("give from 1 to the limit of {} states, not {}", limits::STATES, states.len());
            return Err(Error::parameter("states", cause));
        }
        if let Some(name) = repeated(&states) {
            return Err(Error::parameter("states", format!("{name:?} is listed twice; use labels to merge states")));
        }
        let given = labels.unwrap_or(&states);
        if given.len() != states.len() {
            let cause = format!("give one for each of the {} states, not {}", states.len(), given.len());
            return Err(Error::parameter("labels", cause));
        }
        for (key, names) in [("states", &*states), ("labels", given)] {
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
        Ok(Self { states, labels, label_of })
    }
}
