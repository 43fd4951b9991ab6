//! The numbers that are reported of a model, each with its place in the model file.

use super::estimates::{Scale, Uncertainty};
use crate::families::Phylogeny;
use crate::model::{Model, Part};
use crate::parameters::{EFFECTS, KeyLink, Link, Sharing};
use crate::transitions::Layout;

/// One parameter of a model, or one number that follows from them.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Quantity {
    /// The key in the model file, or `mean_stay` or `long_run_share`.
    pub parameter: String,
    /// None for a value that the states share.
    pub state: Option<String>,
    /// The state that a move leads to; or a symbol, a mixture's component, or a covariance's second column.
    pub to: Option<String>,
    /// The column that an emission's parameter describes.
    pub column: Option<String>,
    /// The covariate of an effect. That of a lag is `lagK`, or `COLUMN.lagK` among several columns.
    pub covariate: Option<String>,
    /// The value, with its error and interval.
    pub value: Uncertainty,
}

/// Hears of each number in turn: its value and scale, and a way to describe it.
pub(super) type Visitor<'a> = dyn FnMut(f64, Scale, &dyn Fn() -> Quantity) + 'a;

/// Visits the same numbers in the same order for all models of one form.
pub(super) fn visit(model: &Model, visitor: &mut Visitor<'_>) {
    let chain = model.state_chain();
    let states = &model.names.with_silent;
    let of_state = |parameter: &str, state: usize| Quantity {
        parameter: parameter.to_owned(),
        state: Some(states[state].clone()),
        ..Quantity::default()
    };
    let of_move = |parameter: &str, from: usize, to: usize| Quantity {
        to: Some(states[to].clone()),
        ..of_state(parameter, from)
    };
    for (state, &probability) in chain.start().iter().take(states.len()).enumerate().filter(|_| !model.is_stationary())
    {
        visitor(probability, Scale::Logit, &|| of_state("start", state));
    }
    let has_rows = (0..states.len()).any(|state| model.kind.estimates_row(state));
    if let Some(rates) = model.transition_rates() {
        for &(from, to, rate) in rates {
            visitor(rate, Scale::Log, &|| of_move("transition_rates", from, to));
        }
    } else if has_rows {
        for (from, to, probability) in chain.transitions().edges() {
            visitor(probability, Scale::Logit, &|| of_move("transitions", from, to));
        }
    }
    // The rates of leaving are reported as the rates that they are made of.
    for parameter in model.kind.parameters().iter().filter(|parameter| parameter.key != "transitions") {
        for (at, &value) in parameter.values.iter().enumerate().filter(|_| parameter.covariate().is_none()) {
            visitor(value, Scale::of(parameter.link), &|| match parameter.layout {
                Layout::Single => Quantity { parameter: parameter.key.to_owned(), ..Quantity::default() },
                Layout::PerState => of_state(parameter.key, at),
                Layout::PerMove => of_move(parameter.key, at / states.len(), at % states.len()),
            });
        }
    }
    for (state, &probability) in chain.end().unwrap_or_default().iter().enumerate() {
        visitor(probability, Scale::Logit, &|| of_state("end", state));
    }
    for (name, effects) in model.transition_effects() {
        for (from, to, _) in chain.transitions().edges().filter(|edge| edge.0 != edge.1) {
            let describe = || Quantity { covariate: Some(name.to_owned()), ..of_move("effects", from, to) };
            visitor(effects[from * states.len() + to], Scale::Identity, &describe);
        }
    }
    for part in model.parts() {
        part.links().iter().for_each(|link| visit_key(model, part, link, visitor));
    }
    // The stays and shares of a panel of haplotypes would say the same thing a thousand times.
    if !has_rows {
        return;
    }
    let stays = if model.along().is_some() { Scale::Log } else { Scale::AboveOne };
    for state in 0..model.states().len() {
        visitor(model.mean_stay(state), stays, &|| of_state("mean_stay", state));
    }
    for (state, share) in model.stationary_distribution().unwrap_or_default().into_iter().enumerate() {
        visitor(share, Scale::Logit, &|| of_state("long_run_share", state));
    }
}

fn visit_key(model: &Model, part: &Part, link: &KeyLink, visitor: &mut Visitor<'_>) {
    let Some(array) = part.parameters().numbers(&link.key) else { return };
    let width = part.span.len();
    let count = if let Sharing::Repeated(period) = link.sharing { period } else { array.values().len() };
    for (at, &value) in array.values()[..count].iter().enumerate() {
        let index = at % array.row_length();
        let scale = match link.link {
            Link::Cholesky if index % width > index / width % width => continue,
            Link::Cholesky if index % width == index / width % width => Scale::Log,
            link => Scale::of(link),
        };
        let describe = || {
            let state = (count == array.values().len() && array.is_per_state())
                .then(|| model.states()[at / array.row_length()].clone());
            Quantity { state, ..describe_entry(part, link, index, array.row_length()) }
        };
        visitor(value, scale, &describe);
    }
}

/// What the number at `index`, among a state's `length` under a key, is about.
fn describe_entry(part: &Part, link: &KeyLink, index: usize, length: usize) -> Quantity {
    let width = part.span.len();
    let name = |column: usize| match part.columns() {
        Some(names) => Some(names[column].clone()),
        None => (width > 1).then(|| (column + 1).to_string()),
    };
    let mut quantity = Quantity { parameter: link.key.to_string(), column: name(index % width), ..Quantity::default() };
    if let Some(covariate) = link.key.strip_prefix(EFFECTS) {
        quantity.parameter = "effects".to_owned();
        quantity.covariate = Some(covariate.to_owned());
    } else if link.key == "lags" {
        let earlier = name(index % width).filter(|_| width > 1).map(|name| name + ".").unwrap_or_default();
        quantity.column = name(index / width % width);
        quantity.covariate = Some(format!("{earlier}lag{}", index / (width * width) + 1));
    } else if part.is::<Phylogeny>() {
        quantity.column = None;
    } else if let Some(symbols) = part.symbols() {
        let symbol = |ago: u32| symbols[index / symbols.len().pow(ago) % symbols.len()].as_str();
        quantity.to = Some((0..=part.order() as u32).rev().map(symbol).collect::<Vec<_>>().join(" "));
    } else if link.key == "weights" {
        quantity.column = name(0).filter(|_| width == 1);
        quantity.to = Some((index + 1).to_string());
    } else {
        let size = if link.link == Link::Cholesky { width * width } else { width };
        let component = (length > size).then(|| (index / size + 1).to_string());
        let other = name(index / width % width).filter(|_| link.link == Link::Cholesky);
        quantity.to = component.into_iter().chain(other).reduce(|component, other| format!("{component} {other}"));
    }
    quantity
}
