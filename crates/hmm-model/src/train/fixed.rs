//! The parameters that training leaves alone.

use std::collections::HashSet;

use crate::error::{Error, Result, suggestion};
use crate::model::Model;
use crate::parameters::Parameter;

/// A group of parameters by name, and a state unless all are meant.
pub(super) type Request = (String, Option<String>);

#[derive(Debug, Default)]
pub(super) struct Fixed {
    /// A part (none for the chain), one of its keys, and a state (none for all).
    entries: HashSet<(Option<usize>, String, Option<usize>)>,
}

impl Fixed {
    pub fn new(model: &Model, requests: &[Request]) -> Result<Self> {
        // Each name that may be asked for, with a part and a key that it covers.
        let mut groups = vec![("transitions".to_owned(), None, "transitions")];
        groups.extend((!model.stationary).then(|| ("start".to_owned(), None, "start")));
        // A row of transitions and its end sum to 1.
        groups.extend(
            model.chain.end().into_iter().flat_map(|_| ["end", "transitions"]).map(|name| (name.into(), None, "end")),
        );
        for (index, part) in model.parts.iter().enumerate() {
            let per_state = |value: &Parameter| matches!(value, Parameter::Numbers(array) if !array.shape().is_empty());
            for (key, _) in part.parameters().iter().filter(|entry| per_state(entry.1)) {
                let own = format!("emissions[{index}]");
                groups.extend(
                    ["emissions".to_owned(), key.to_owned(), format!("{own}.{key}"), own]
                        .map(|name| (name, Some(index), key)),
                );
            }
        }
        let mut entries = HashSet::new();
        for (name, state) in requests {
            let refuse = |what: String| Error::Invalid(format!("cannot fix {name:?}: {what}"));
            let index = |state: &String| {
                let unknown = || refuse(format!("there is no state {state:?}; {}", suggestion(state, model.states())));
                model.states().iter().position(|known| known == state).ok_or_else(unknown)
            };
            let state = state.as_ref().map(index).transpose()?;
            if name == "start" && model.stationary {
                return Err(refuse("a stationary start follows from the transitions; fix those".into()));
            }
            if !groups.iter().any(|group| group.0 == *name) {
                let mut names: Vec<&str> = groups.iter().map(|group| group.0.as_str()).collect();
                names.sort_unstable();
                names.dedup();
                return Err(refuse(format!("the model has no such parameters; {}", suggestion(name, &names))));
            }
            entries.extend(
                groups.iter().filter(|group| group.0 == *name).map(|group| (group.1, group.2.to_owned(), state)),
            );
        }
        Ok(Self { entries })
    }

    pub fn is_free(&self, part: Option<usize>, key: &str, state: usize) -> bool {
        self.entries.is_empty()
            || ![None, Some(state)].iter().any(|&state| self.entries.contains(&(part, key.to_owned(), state)))
    }

    /// The number of parameters that are estimated from this starting model.
    pub fn free_parameters(&self, model: &Model) -> usize {
        let (chain, states) = (&model.chain, 0..model.states().len());
        let starts = states.clone().filter(|&state| chain.start()[state] > 0.0 && self.is_free(None, "start", state));
        let rows = states.filter(|&state| self.is_free(None, "transitions", state)).map(|state| {
            let ends = chain.end().is_some_and(|end| end[state] > 0.0) && self.is_free(None, "end", state);
            (chain.transitions().outgoing(state).states.len() + usize::from(ends)).saturating_sub(1)
        });
        let parts = model.parts.iter().enumerate();
        let parts =
            parts.map(|(index, part)| part.family.free_parameters(&|key, state| self.is_free(Some(index), key, state)));
        rows.chain(parts).sum::<usize>() + if model.stationary { 0 } else { starts.count().saturating_sub(1) }
    }
}
