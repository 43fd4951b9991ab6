//! A model in words and tables, as `markova show` prints it.

use std::fmt;

use super::definition::Model;
use super::emission::Part;
use crate::parameters::{Array, Parameter};

/// Wider tables are cut short, and chains with more states are shown as lists.
const MOST_COLUMNS: usize = 20;

impl fmt::Display for Model {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}\n{}", states(self), transitions(self))?;
        for (name, effects) in self.transition_effects() {
            write!(out, "\n{}", transition_effects(self, name, effects))?;
        }
        self.parts().iter().try_for_each(|part| write!(out, "\n{}", emissions(self, part)))?;
        if self.covariates().len() > 0 {
            write!(out, "\n{}", covariates(self))?;
        }
        Ok(())
    }
}

fn states(model: &Model) -> String {
    let (names, chain) = (model.states(), model.state_chain());
    let mut columns = vec![column("state", names.iter().cloned())];
    if model.labels() != names {
        columns.push(column("label", (0..names.len()).map(|state| model.label(state).to_owned())));
    }
    columns.push(column("start", chain.start().iter().copied().map(number)));
    columns.extend(chain.end().map(|end| column("end", end.iter().copied().map(number))));
    let stay = |state| number(1.0 / (1.0 - chain.transitions().log(state, state).exp()));
    columns.push(column("mean stay", (0..names.len()).map(stay)));
    // A chain with several closed classes has no one long run, and a huge one would keep the user waiting.
    let shares = (names.len() <= 1000).then(|| model.stationary_distribution().ok()).flatten();
    columns.extend(shares.map(|shares| column("long-run share", shares.into_iter().map(number))));
    let start = if model.is_stationary() { ", with a stationary start" } else { "" };
    format!("{} state{}{start}\n{}", names.len(), if names.len() == 1 { "" } else { "s" }, aligned(&columns))
}

fn transitions(model: &Model) -> String {
    let (names, transitions) = (model.states(), model.state_chain().transitions());
    let mut columns = vec![column("from", names.iter().cloned())];
    if names.len() <= MOST_COLUMNS {
        let into = |to: usize| (0..names.len()).map(move |from| number(transitions.log(from, to).exp()));
        columns.extend(names.iter().enumerate().map(|(to, name)| column(&format!("to {name}"), into(to))));
    } else {
        let targets = |from| {
            let edges = transitions.outgoing(from);
            let edge = |(&to, &weight): (&u32, &f64)| format!("{} {}", names[to as usize], number(weight));
            shortened(edges.states.iter().zip(edges.weights).map(edge))
        };
        columns.push(column("to", (0..names.len()).map(targets)));
    }
    let at_centres = if model.effects.is_some() { ", with the covariates at their centres" } else { "" };
    format!("Transitions{at_centres}\n{}", aligned(&columns))
}

fn transition_effects(model: &Model, covariate: &str, effects: &[f64]) -> String {
    let names = model.states();
    let mut columns = vec![column("from", names.iter().cloned())];
    for (to, name) in names.iter().enumerate().take(MOST_COLUMNS) {
        columns.push(column(&format!("to {name}"), effects.chunks(names.len()).map(|row| number(row[to]))));
    }
    format!("Effect of {} on the log-odds of each move against staying\n{}", printable(covariate), aligned(&columns))
}

fn covariates(model: &Model) -> String {
    let names = column("covariate", model.covariates().map(|covariate| covariate.name.to_owned()));
    let centres = column("centre", model.covariates().map(|covariate| number(covariate.centre)));
    format!("Covariates\n{}", aligned(&[names, centres]))
}

fn emissions(model: &Model, part: &Part) -> String {
    let mut text = format!("Emissions: {}", part.name());
    if let Some(names) = part.columns() {
        text += &format!(" of {}", printable(&shortened(names.iter().cloned())));
    }
    let symbols = part.symbols();
    let mut tables = String::new();
    for (key, parameter) in part.parameters().iter() {
        match parameter {
            Parameter::Word(word) => text += &format!(", {key} {}", printable(word)),
            Parameter::Numbers(array) if array.shape().is_empty() => text += &format!(", {key} {}", array.values()[0]),
            Parameter::Numbers(array) => tables += &per_state(model, key, array, symbols, part.columns()),
            Parameter::Words(keys) if key == "shared" => {
                text += &format!(", shared {}", printable(&keys.join(" and ")))
            }
            Parameter::Flag(true) => text += &format!(", {key}"),
            Parameter::Words(_) | Parameter::Flag(false) => {}
        }
    }
    format!("{text}\n{tables}")
}

/// A parameter with its last index across, and the others down.
fn per_state(model: &Model, key: &str, array: &Array, symbols: Option<&[String]>, names: Option<&[String]>) -> String {
    let (states, values) = (model.states(), array.values());
    let width = array.shape()[1..].last().copied().unwrap_or(1);
    let rows_each = values.len() / width / states.len();
    let rows = (0..states.len()).flat_map(|state| (0..rows_each.min(MOST_COLUMNS)).map(move |row| (state, row)));
    let row_name = |(state, row): (usize, usize)| match symbols {
        _ if rows_each == 1 => states[state].clone(),
        Some(symbols) => {
            let places = std::iter::successors(Some(rows_each / width), |place| Some(place / width));
            let context = places.take_while(|&place| place > 0).map(|place| symbols[row / place % width].as_str());
            format!("{} after {}", states[state], context.collect::<Vec<_>>().join(" "))
        }
        None if key == "lags" => {
            let column = names.filter(|_| width > 1).map(|names| format!(" of {}", names[row % width]));
            format!("{} lag {}{}", states[state], row / width + 1, column.unwrap_or_default())
        }
        None => format!("{} {}", states[state], row + 1),
    };
    let heads = symbols.or(names).filter(|heads| heads.len() == width && array.shape().len() > 1 && key != "weights");
    let mut columns = vec![column(key, rows.clone().map(row_name))];
    for at in 0..width.min(MOST_COLUMNS) {
        let head =
            heads.map_or_else(|| if width > 1 { (at + 1).to_string() } else { String::new() }, |h| h[at].clone());
        columns.push(column(&head, rows.clone().map(|(state, row)| number(array.row(state)[row * width + at]))));
    }
    let is_cut = width.max(rows_each) > MOST_COLUMNS;
    aligned(&columns) + if is_cut { "  ... and more in the file\n" } else { "" }
}

/// Four significant digits.
fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

fn shortened(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = if items.len() > MOST_COLUMNS { ", ..." } else { "" };
    items.take(MOST_COLUMNS).collect::<Vec<_>>().join(", ") + more
}

fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

fn column(head: &str, cells: impl Iterator<Item = String>) -> Vec<String> {
    std::iter::once(printable(head)).chain(cells.map(|cell| printable(&cell))).collect()
}

fn aligned(columns: &[Vec<String>]) -> String {
    let width = |column: &Vec<String>| column.iter().map(|cell| cell.chars().count()).max().unwrap_or(0).min(40);
    let widths: Vec<usize> = columns.iter().map(width).collect();
    let line = |row: usize| {
        let cells = columns.iter().zip(&widths).map(|(column, width)| format!("  {:width$}", column[row]));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    (0..columns[0].len()).map(line).collect()
}
