//! The parameters that training leaves alone.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::error::{Error, Result, suggestion};
use crate::model::Model;
use crate::parameters::{EFFECTS, Parameter};

/// The parameters of a model that are held fixed. By default none are.
#[derive(Clone, Debug, Default)]
pub struct Fixed {
    /// A part (none for the chain), one of its keys, and a state (none for all).
    entries: HashSet<(Option<usize>, String, Option<usize>)>,
}

/// A name by which parameters can be fixed, and one key that it covers.
struct Group<'a> {
    name: String,
    part: Option<usize>,
    key: Cow<'a, str>,
}

fn groups(model: &Model) -> Vec<Group<'_>> {
    let of_chain = |name: &str, key: &str| Group { name: name.to_owned(), part: None, key: key.to_owned().into() };
    let mut groups = vec![of_chain("transitions", "transitions")];
    let has_rows = (0..model.states().len()).any(|state| model.kind.estimates_row(state));
    for parameter in model.kind.parameters() {
        let is_effect = parameter.covariate().is_some();
        let heading = if is_effect { "effects" } else { model.kind.name() };
        groups.extend([parameter.key, heading].map(|name| of_chain(name, parameter.key)));
        if is_effect || !has_rows {
            groups.push(of_chain("transitions", parameter.key));
        }
    }
    if !model.stationary {
        groups.push(of_chain("start", "start"));
    }
    if model.chain.end().is_some() {
        // A row of transitions and its end sum to 1, so fixing the row fixes the end.
        groups.extend([of_chain("end", "end"), of_chain("transitions", "end")]);
    }
    for (index, part) in model.parts.iter().enumerate() {
        let links = part.family.links();
        let is_parameter = |(key, value): &(&str, &Parameter)| {
            matches!(value, Parameter::Numbers(array) if array.is_per_state())
                || links.iter().any(|link| link.key == *key)
        };
        for (key, _) in part.parameters().iter().filter(is_parameter) {
            let of_part = format!("emissions[{index}]");
            let mut names = vec!["emissions".to_owned(), key.to_owned(), format!("{of_part}.{key}")];
            if key.starts_with(EFFECTS) {
                names.extend(["effects".to_owned(), format!("{of_part}.effects")]);
            }
            names.push(of_part);
            groups.extend(names.into_iter().map(|name| Group { name, part: Some(index), key: key.into() }));
        }
    }
    groups
}

impl Fixed {
    /// Holds a group of parameters, by the names of [`Trainer::fix`](crate::Trainer::fix), in one state or in all.
    pub fn add(&mut self, model: &Model, group: &str, state: Option<&str>) -> Result<()> {
        let refuse = |what: String| Error::Invalid(format!("cannot fix {group:?}: {what}"));
        let index = |state: &str| {
            let unknown = || refuse(format!("there is no state {state:?}; {}", suggestion(state, model.states())));
            model.names.with_silent.iter().position(|known| known == state).ok_or_else(unknown)
        };
        let state = state.map(index).transpose()?;
        if group == "start" && model.stationary {
            return Err(refuse("a stationary start follows from the transitions; fix those".into()));
        }
        let groups = groups(model);
        if !groups.iter().any(|known| known.name == group) {
            let mut names: Vec<&str> = groups.iter().map(|known| known.name.as_str()).collect();
            names.sort_unstable();
            names.dedup();
            return Err(refuse(format!("the model has no such parameters; {}", suggestion(group, &names))));
        }
        for known in groups.iter().filter(|known| known.name == group) {
            self.entries.insert((known.part, known.key.to_string(), state));
        }
        Ok(())
    }

    /// Also holds everything but the parameters of some states, each in a part or with none in the chain.
    pub(crate) fn all_but(&self, model: &Model, kept: &[(Option<usize>, usize)]) -> Self {
        let mut entries = self.entries.clone();
        for Group { part, key, .. } in groups(model) {
            let held = (0..model.chain.states()).filter(|&state| !kept.contains(&(part, state)));
            entries.extend(held.map(|state| (part, key.to_string(), Some(state))));
        }
        Self { entries }
    }

    /// Whether a state's values under a key are estimated. `part` is none for `start`, `transitions` and `end`.
    pub fn is_free(&self, part: Option<usize>, key: &str, state: usize) -> bool {
        let is_listed = |state: Option<usize>| self.entries.contains(&(part, key.to_owned(), state));
        self.entries.is_empty() || !(is_listed(None) || is_listed(Some(state)))
    }
}
