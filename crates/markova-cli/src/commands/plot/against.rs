//! `plot --against`: the transition probabilities and long-run shares as one covariate varies.

use anyhow::{Context, Result, ensure};
use markova::Model;
use markova::io::Batch;
use markova::model::{Uncertainty, suggestion};

use crate::draw::chart::{Chart, Layer, Page};
use crate::draw::{Axis, extent, printable};
use crate::messages::note;
use crate::run::{Run, locate_in};

const POINTS: usize = 61;
const MOST_STATES: usize = 8;
/// Half the width of a level's mark.
const HALF_LEVEL: f64 = 0.3;

/// The covariates' values at places along the axis, in runs that are drawn as one line each.
type Runs = Vec<Vec<(f64, Vec<f64>)>>;

pub fn page(run: &Run<'_>, batch: &Batch, name: &str) -> Result<Page> {
    let model = run.model();
    let states = model.states().len();
    ensure!(states <= MOST_STATES, "--against draws up to {MOST_STATES} states, and the model has {states}");
    let (x, runs) = places(model, batch, name)?;
    let estimates = run.hmm.estimates(batch.sequences()).map_err(|error| locate_in(error, batch))?;
    estimates.note().iter().for_each(note);
    let judge = |(place, covariates): &(f64, Vec<f64>)| {
        (*place, estimates.probabilities(|near| probabilities(near, covariates)))
    };
    let runs: Vec<Vec<(f64, Vec<Uncertainty>)>> = runs.iter().map(|run| run.iter().map(judge).collect()).collect();

    let chart = |row: usize| {
        let mut layers = Vec::new();
        for (state, run) in (0..states).flat_map(|state| runs.iter().map(move |run| (state, run))) {
            let label = Some(model.state_labels()[state] as usize);
            let values = || run.iter().map(|(place, all)| (*place, all[row * states + state]));
            let ends = |(place, value): (f64, Uncertainty)| {
                let [low, high] = value.interval.unwrap_or([value.estimate; 2]);
                [place, low, high]
            };
            if values().all(|(_, value)| value.estimate.is_finite()) {
                layers.insert(0, Layer::Band(label, values().map(ends).collect()));
                layers.push(Layer::Line(label, values().map(|(place, value)| (place, value.estimate)).collect()));
            }
        }
        let (heading, title) = match model.states().get(row) {
            Some(from) if model.along().is_some() => (format!("From {from}, after a distance of 1"), "probability"),
            Some(from) => (format!("Moves from {from}"), "probability"),
            None => ("Long-run shares".to_owned(), "share"),
        };
        Chart { heading, x: x.clone(), y: Axis::linear(title, -0.02..1.02, 6), layers }
    };
    let others = if has_other_covariates(model, name) { " Other covariates are at their means." } else { "" };
    let caption = format!("Bands are pointwise 95% intervals.{others}");
    Ok(Page {
        charts: (0..=states).map(chart).collect(),
        columns: if states == 2 { 3 } else { 2 },
        has_legend: true,
        caption,
    })
}

/// The name of the table's column that each of the transitions' covariates comes from.
fn columns(model: &Model) -> Vec<&str> {
    let covariates = model.covariates().take(model.transition_effects().count());
    covariates.map(|covariate| covariate.indicator.map_or(covariate.name, |own| own.column)).collect()
}

fn has_other_covariates(model: &Model, name: &str) -> bool {
    columns(model).iter().any(|&column| column != name)
}

/// The transition matrix row by row, and then the long-run shares. NaN stands for what does not exist.
fn probabilities(model: &Model, covariates: &[f64]) -> Vec<f64> {
    let states = model.states().len();
    let mut all = vec![0.0; states * states];
    if let Ok(transitions) = model.transitions_at(covariates) {
        transitions.edges().for_each(|(from, to, probability)| all[from * states + to] = probability);
    }
    all.extend(model.stationary_distribution_at(covariates).unwrap_or_else(|_| vec![f64::NAN; states]));
    all
}

/// The axis and its places: the range of a column of numbers, or the levels of one of text.
fn places(model: &Model, batch: &Batch, name: &str) -> Result<(Axis, Runs)> {
    let columns = columns(model);
    ensure!(
        !columns.is_empty(),
        "--against needs a model with covariates on its transitions; fit with --transitions-on"
    );
    let index = columns.iter().position(|&column| column == name);
    let index = index.with_context(|| {
        format!("--against: the transitions have no covariate {name:?}; {}", suggestion(name, &columns))
    })?;
    let sequences = batch.sequences();
    let values = |at: usize| {
        sequences.iter().flat_map(move |own| own.values(model.width() + at)).filter(|value| !value.is_nan())
    };
    let means: Vec<f64> =
        (0..columns.len()).map(|at| values(at).sum::<f64>() / values(at).count().max(1) as f64).collect();
    let title = printable(name, 40);

    let Some((_, levels)) = model.levels().iter().find(|entry| entry.0 == name) else {
        let range = extent(values(index));
        ensure!(range.start < range.end, "--against: {name:?} has only one value in these data");
        let place = |at: usize| {
            let mut covariates = means.clone();
            covariates[index] = range.start + (range.end - range.start) * at as f64 / (POINTS - 1) as f64;
            (covariates[index], covariates)
        };
        return Ok((Axis::linear(title, range.clone(), 5), vec![(0..POINTS).map(place).collect()]));
    };
    let run = |level: usize| {
        let value = |(covariate, &mean): (markova::model::Covariate<'_>, &f64)| match covariate.indicator {
            Some(indicator) if indicator.column == name => f64::from(indicator.level == level),
            _ => mean,
        };
        let covariates: Vec<f64> = model.covariates().zip(&means).map(value).collect();
        [-HALF_LEVEL, HALF_LEVEL].map(|offset| (level as f64 + offset, covariates.clone())).to_vec()
    };
    Ok((
        Axis::named(title, levels.len(), 6, |level| printable(&levels[level], 10)),
        (0..levels.len()).map(run).collect(),
    ))
}
