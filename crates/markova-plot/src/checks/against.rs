//! The transition probabilities and long-run shares as one covariate varies.

use markova::model::Uncertainty;
use markova::{CurvePoint, Curves, Hmm, Result, Sequence};

use crate::draw::chart::{Chart, Layer, Page};
use crate::draw::{Axis, extent, printable};
use crate::invalid;

const MOST_STATES: usize = 8;
/// Half the width of a level's mark.
const HALF_LEVEL: f64 = 0.3;

pub fn page(hmm: &Hmm, sequences: &[Sequence<'_>], name: &str, notes: &mut Vec<String>) -> Result<Page> {
    let model = hmm.model();
    let states = model.states().len();
    if states > MOST_STATES {
        let problem = format!("curves are drawn for up to {MOST_STATES} states, and the model has {states}");
        return Err(invalid(problem));
    }
    let curves = hmm.curves(sequences, name)?;
    notes.extend_from_slice(&curves.notes);
    let (x, runs) = (axis(&curves, name), runs(&curves));
    let chart = |from: usize| {
        let mut layers = Vec::new();
        for (state, run) in (0..states).flat_map(|state| runs.iter().map(move |run| (state, run))) {
            let value = |point: &CurvePoint| match from < states {
                true => point.transitions[from * states + state],
                false => point.shares[state],
            };
            let values: Vec<(f64, Uncertainty)> = run.iter().map(|(place, point)| (*place, value(point))).collect();
            if let Some([band, line]) = band_and_line(model.state_labels()[state] as usize, &values) {
                layers.insert(0, band);
                layers.push(line);
            }
        }
        let (heading, title) = match model.states().get(from) {
            Some(from) if model.along().is_some() => (format!("From {from}, after a distance of 1"), "probability"),
            Some(from) => (format!("Moves from {from}"), "probability"),
            None => ("Long-run shares".to_owned(), "share"),
        };
        Chart { heading, x: x.clone(), y: Axis::linear(title, -0.02..1.02, 6), layers }
    };
    let columns = if states == 2 { 3 } else { 2 };
    Ok(Page { charts: (0..=states).map(chart).collect(), columns, has_legend: true, caption: caption(&curves) })
}

fn axis(Curves { levels, points, .. }: &Curves, name: &str) -> Axis {
    let title = printable(name, 40);
    match levels.len() {
        0 => Axis::linear(title, extent(points.iter().map(|point| point.value)), 5),
        count => Axis::named(title, count, 6, |level| printable(&levels[level], 10)),
    }
}

/// The points at their places on the axis, in runs that are drawn as one line each.
fn runs(curves: &Curves) -> Vec<Vec<(f64, &CurvePoint)>> {
    let points = curves.points.iter();
    if curves.levels.is_empty() {
        return vec![points.map(|point| (point.value, point)).collect()];
    }
    points.map(|point| vec![(point.value - HALF_LEVEL, point), (point.value + HALF_LEVEL, point)]).collect()
}

/// None if the quantity does not exist at some place.
fn band_and_line(label: usize, values: &[(f64, Uncertainty)]) -> Option<[Layer; 2]> {
    let ends = |&(place, value): &(f64, Uncertainty)| {
        let [low, high] = value.interval.unwrap_or([value.estimate; 2]);
        [place, low, high]
    };
    let band = Layer::Band(Some(label), values.iter().map(ends).collect());
    let line = Layer::Line(Some(label), values.iter().map(|(place, value)| (*place, value.estimate)).collect());
    values.iter().all(|(_, value)| value.estimate.is_finite()).then_some([band, line])
}

fn caption(curves: &Curves) -> String {
    let mut caption = "Bands are pointwise 95% intervals.".to_owned();
    if !curves.following.is_empty() {
        caption += &format!(" Moving with the axis: {}.", printable(&curves.following.join(", "), 40));
    }
    if !curves.held.is_empty() {
        caption += " Other covariates are at their means.";
    }
    caption
}
