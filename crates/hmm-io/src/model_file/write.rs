//! From a model to JSON, laid out with a row of numbers to a line.

use hmm_model::{Array, Model, Parameter, Part, limits};

use super::FORMAT;

/// The text of a model's file.
pub fn model_to_json(model: &Model) -> String {
    let (states, chain) = (model.states(), model.state_chain());
    let mut entries = vec![entry("format", FORMAT.to_string()), entry("states", words(states))];
    let labels: Vec<&str> = (0..states.len()).map(|state| model.label(state)).collect();
    if labels != states {
        entries.push(entry("labels", words(&labels)));
    }
    entries.push(entry("start", if model.is_stationary() { word("stationary") } else { row(chain.start()) }));
    entries.push(entry("transitions", transitions(model)));
    let matrix = |(name, effects)| entry(name, nested(&[states.len(); 2], effects, 2));
    entries.extend(object("effects", 1, model.transition_effects().map(matrix)));
    entries.extend(chain.end().map(|end| entry("end", row(end))));
    let centred = model.covariates().filter(|covariate| covariate.centre != 0.0);
    entries.extend(object("centres", 1, centred.map(|covariate| entry(covariate.name, number(covariate.centre)))));
    entries.extend(object("levels", 1, model.levels().iter().map(|(column, levels)| entry(column, words(levels)))));
    entries.push(entry("emissions", lines("[]", 1, model.parts().iter().map(part))));
    lines("{}", 0, entries) + "\n"
}

fn transitions(model: &Model) -> String {
    let (states, transitions) = (model.states(), model.state_chain().transitions());
    let edges = |from: usize| {
        let edges = transitions.outgoing(from);
        edges.states.iter().zip(edges.weights).map(|(&to, &probability)| (to as usize, probability))
    };
    if transitions.is_sparse() || states.len() > limits::DENSE_STATES {
        let named = |from| join(edges(from).map(|(to, probability)| entry(&states[to], number(probability))));
        return lines("{}", 1, (0..states.len()).map(|from| entry(&states[from], format!("{{{}}}", named(from)))));
    }
    let dense = |from| {
        let mut probabilities = vec![0.0; states.len()];
        edges(from).for_each(|(to, probability)| probabilities[to] = probability);
        row(&probabilities)
    };
    lines("[]", 1, (0..states.len()).map(dense))
}

fn part(part: &Part) -> String {
    let mut entries = vec![entry("family", word(part.name()))];
    entries.extend(part.columns().map(|columns| entry("columns", words(columns))));
    let own = part.parameters().iter().filter(|(key, _)| !key.starts_with("effects."));
    entries.extend(own.map(|(key, value)| match value {
        Parameter::Numbers(array) if matches!(key, "zeros" | "lags") => entry(key, without_columns(array, 3)),
        Parameter::Numbers(array) => entry(key, nested(array.shape(), array.values(), 3)),
        Parameter::Word(text) => entry(key, word(text)),
        Parameter::Words(texts) => entry(key, words(texts)),
        Parameter::Flag(flag) => entry(key, flag.to_string()),
    }));
    let effects = part.effects().map(|(name, array)| entry(name, without_columns(array, 4)));
    entries.extend(object("effects", 3, effects));
    lines("{}", 2, entries)
}

/// A key whose value is an object, unless that would be empty.
fn object(key: &str, depth: usize, entries: impl Iterator<Item = String>) -> Option<String> {
    let entries: Vec<String> = entries.collect();
    (!entries.is_empty()).then(|| entry(key, lines("{}", depth, entries)))
}

/// Numbers whose last indices are columns, which are left out if there is only one.
fn without_columns(array: &Array, depth: usize) -> String {
    let shape = match array.shape() {
        [_, 1] => &array.shape()[..1],
        [_, _, 1, 1] => &array.shape()[..2],
        shape => shape,
    };
    nested(shape, array.values(), depth)
}

fn nested(shape: &[usize], values: &[f64], depth: usize) -> String {
    let [length, inner @ ..] = shape else { return join(values.iter().copied().map(number)) };
    let items = values.chunks((values.len() / length.max(&1)).max(1)).map(|item| nested(inner, item, depth + 1));
    if inner.iter().all(|&length| length == 1) { format!("[{}]", join(items)) } else { lines("[]", depth, items) }
}

/// Items between two brackets, one to a line.
fn lines(brackets: &str, depth: usize, items: impl IntoIterator<Item = String>) -> String {
    let (open, close) = brackets.split_at(1);
    let (mut text, mut separator, indent) = (open.to_owned(), "\n", "  ".repeat(depth));
    for item in items {
        text.extend([separator, &indent, "  ", &item]);
        separator = ",\n";
    }
    text + "\n" + &indent + close
}

fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn entry(key: &str, value: String) -> String {
    format!("{}: {value}", word(key))
}

fn row(values: &[f64]) -> String {
    nested(&[values.len()], values, 0)
}

/// The shortest digits that read back as the same bits.
fn number(value: f64) -> String {
    let text = format!("{value:?}");
    text.strip_suffix(".0").filter(|whole| *whole != "-0").unwrap_or(&text).to_owned()
}

fn word(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn words(texts: &[impl AsRef<str>]) -> String {
    format!("[{}]", join(texts.iter().map(|text| word(text.as_ref()))))
}
