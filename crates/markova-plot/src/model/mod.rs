//! The picture of a model: its transitions, and each part of its emissions.

mod densities;
mod stays;

use markova::model::{Domain, Kind, ModelBuilder, Part};
use markova::{Jump, Model};

use crate::draw::canvas::{printable, render, text_width};
use crate::draw::chart::Chart;
use crate::draw::heatmap::Heatmap;
use crate::draw::palette::Palette;
use crate::{Figure, Plot};
use densities::Densities;

const MOST_DENSITIES: usize = 40;
const AT_CENTRES: &str = ", with the covariates at their centres";

/// A chain that jumps has only two rows to show.
fn jumps(model: &Model, jump: Jump, landings: &[f64]) -> Heatmap {
    let states = model.states();
    let rows = [&model.state_chain().start()[..states.len()], landings].into_iter().enumerate();
    Heatmap {
        heading: match jump {
            Jump::Probability(probability) => format!("Jumps, with probability {probability:.3e} at each step"),
            Jump::Rate(rate) => format!("Jumps, at a rate of {rate:.3e}"),
        },
        rows: ("from", vec!["(start)".to_owned(), "(a jump)".to_owned()]),
        columns: ("to".into(), states.to_vec()),
        entries: rows
            .flat_map(|(row, probabilities)| probabilities.iter().enumerate().map(move |(state, &p)| (row, state, p)))
            .collect(),
    }
}

fn transitions(model: &Model) -> Heatmap {
    if let Some((jump, landings)) = model.jump() {
        return jumps(model, jump, landings);
    }
    let (chain, states) = (model.state_chain(), [model.states(), model.silent()].concat());
    let mut entries: Vec<_> = chain.transitions().edges().map(|(from, to, p)| (from + 1, to, p)).collect();
    entries.extend(chain.start().iter().enumerate().map(|(state, &p)| (0, state, p)));
    entries.extend((1..).zip(chain.end().unwrap_or_default()).map(|(row, &p)| (row, states.len(), p)));
    let rows = ["(start)".to_owned()].into_iter().chain(states.iter().cloned()).collect();
    let columns = states.into_iter().chain(chain.end().map(|_| "(end)".to_owned())).collect();
    let is_timed = model.durations().is_some() || model.transition_rates().is_some();
    let subject = if is_timed { "The state that follows a stay" } else { "Transition probabilities" };
    let condition = if model.transition_effects().next().is_some() { AT_CENTRES } else { "" };
    Heatmap { heading: format!("{subject}{condition}"), rows: ("from", rows), columns: ("to".into(), columns), entries }
}

/// The table of a part that has one: symbols in each context, or a probability for each column.
fn probabilities(model: &Model, part: &Part, heading: String) -> Option<Heatmap> {
    let array = part.parameters().numbers("probabilities")?;
    let width = array.row(0).len();
    let columns = match (part.family().kind(0), part.columns()) {
        (Kind::Symbols(alphabet), _) => {
            let symbols = alphabet.symbols();
            let joint = if symbols.iter().all(|symbol| symbol.len() == 1) { "" } else { " " };
            let name = |column: usize| {
                let places = (0..=part.family().look_back() as u32).rev().map(|power| symbols.len().pow(power));
                places.map(|place| symbols[column / place % symbols.len()].as_str()).collect::<Vec<_>>().join(joint)
            };
            let title = if width > symbols.len() { "context, then symbol" } else { "symbol" };
            (title.to_owned(), (0..width).map(name).collect())
        }
        (_, Some(names)) if names.len() == width => ("column".to_owned(), names.to_vec()),
        _ => ("column".to_owned(), (1..=width).map(|column| column.to_string()).collect()),
    };
    let entries = array.values().iter().enumerate().map(|(at, &p)| (at / width, at % width, p)).collect();
    Some(Heatmap { heading, rows: ("state", model.states().to_vec()), columns, entries })
}

/// The model's emissions without their effects, exposures and lags, so that each state has one density.
fn without_conditions(model: &Model) -> Option<Model> {
    let states = model.states().len();
    let builder = Model::builder(model.states()).start(vec![1.0 / states as f64; states]);
    let builder = builder.edges((0..states).map(|state| (state, state, 1.0)));
    model.parts().iter().map(Part::at_centres).fold(builder, ModelBuilder::emission).build().ok()
}

impl Plot {
    /// A model's transitions, and each part of its emissions.
    pub fn model(&self, model: &Model) -> Figure {
        let mut notes = Vec::new();
        Figure { svg: draw(model, &self.heading(), self.width, &mut notes), notes }
    }
}

fn draw(model: &Model, title: &str, width: i32, notes: &mut Vec<String>) -> String {
    let (mut heatmaps, mut densities) = (vec![transitions(model)], Vec::new());
    let is_conditional = model.covariates().len() > 0 || model.parts().iter().any(|part| part.lags().is_some());
    let plain = is_conditional.then(|| without_conditions(model)).flatten();
    for (part, whole) in plain.as_ref().unwrap_or(model).parts().iter().zip(model.parts()) {
        let condition = match (whole.lags(), whole.family().covariates()) {
            (Some(_), _) => ", before earlier values are added",
            (None, []) => "",
            (None, _) => AT_CENTRES,
        };
        let name = |column: usize| part.columns().map(|names| printable(&names[column], 40));
        let heading = |name: Option<String>| match name {
            Some(name) => format!("Emissions of {name}: {}{condition}", part.name()),
            None => format!("Emissions: {}{condition}", part.name()),
        };
        let family = part.family();
        if let Some(heatmap) = probabilities(model, part, heading(name(0).filter(|_| family.width() == 1))) {
            heatmaps.push(heatmap);
            continue;
        }
        for column in 0..family.width() {
            if let Kind::Numbers(domain) = family.kind(column)
                && domain != Domain::ALLELE
            {
                let (heading, name) = (heading(name(column)), name(column).unwrap_or("value".into()));
                densities.push(Densities { heading, name, model, family, column, domain });
            }
        }
    }
    if densities.len() > MOST_DENSITIES {
        notes.push(format!("drawing the first {MOST_DENSITIES} of {} columns", densities.len()));
        densities.truncate(MOST_DENSITIES);
    }
    let margin = 34 + model.states().iter().map(|name| text_width(&printable(name, 20))).fold(49, i32::max);
    let palette = Palette::new(model.labels(), 0..model.labels().len());
    let legend = palette.legend(width - margin - 40);
    let stays = stays::chart(model);
    let stays_height = if stays.is_some() { Chart::HEIGHT } else { 0 };
    let has_curves = stays.is_some() || !densities.is_empty();
    let curves = if has_curves { legend.height + stays_height + densities.len() as i32 * Densities::HEIGHT } else { 0 };
    render(width, 44 + heatmaps.iter().map(Heatmap::height).sum::<i32>() + curves, |canvas| {
        canvas.heading(title, (20, 22), 16);
        let mut top = 40;
        for heatmap in &heatmaps {
            heatmap.draw(canvas, top, margin, width);
            top += heatmap.height();
        }
        if has_curves {
            palette.draw(canvas, &legend, (14 + margin, top));
        }
        top += legend.height;
        if let Some(chart) = stays {
            chart.draw(canvas, top, 14 + margin..width - 30, margin, &palette);
        }
        for (top, densities) in (top + stays_height..).step_by(Densities::HEIGHT as usize).zip(&densities) {
            densities.draw(canvas, top, margin, width, &palette);
        }
    })
}
