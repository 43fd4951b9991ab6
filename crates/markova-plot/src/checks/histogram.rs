//! Each column's values under the fitted densities.
//!
//! A label's curve is its distribution at each row, averaged over the rows by its posterior. So covariates and earlier
//! values are allowed for, and the curves add up to what the model expects of the histogram.

use std::f64::consts::{PI, TAU};

use markova::model::{Distribution, Domain, Kind};
use markova::{Hmm, Model, Observations, Result, Sequence};

use super::charted_columns;
use crate::draw::chart::{Chart, Layer, Page};
use crate::draw::{Axis, extent, padded, printable};

/// The rows over which distributions are averaged, evenly spread.
const MOST_ROWS: usize = 400;
/// The points of a curve within each bar, unless the values are counts.
const POINTS_PER_BAR: usize = 4;
/// The share of the values that may be left out at each end, so that outliers do not squeeze the rest.
const TAIL: f64 = 0.002;

/// A row, with the posteriors of the states of the model's chain.
struct SampledRow<'a> {
    sequence: Sequence<'a>,
    step: usize,
    posteriors: Vec<f64>,
}

pub fn page(hmm: &Hmm, sequences: &[Sequence<'_>], labels: &[usize], notes: &mut Vec<String>) -> Result<Page> {
    let columns = charted_columns(hmm, "histograms", notes)?;
    let hmm = hmm.exact_for(&sequences.iter().map(Observations::from).collect::<Vec<_>>())?;
    let model = hmm.model();
    let rows = some_rows(&hmm, sequences)?;
    let mut charts = Vec::new();
    for (column, name) in columns {
        let Some(Kind::Numbers(domain)) = model.inputs().nth(column).map(|input| input.kind) else { continue };
        let values = sequences.iter().flat_map(|sequence| sequence.values(column)).filter(|value| !value.is_nan());
        let values = values.map(|value| if domain.is_angle() { value - TAU * (value / TAU).round() } else { value });
        charts.extend(chart(model, &rows, labels, (column, &name, domain), values.collect()));
    }
    let caption = "Each label's density, weighted by its share of the rows. The dashed line is their sum.".to_owned();
    Ok(Page { columns: charts.len().clamp(1, 2), charts, has_legend: true, caption })
}

/// Hamilton's form and durations need the posteriors of the histories, which only the plan has.
fn some_rows<'a>(hmm: &Hmm, sequences: &[Sequence<'a>]) -> Result<Vec<SampledRow<'a>>> {
    let stride = sequences.iter().map(Sequence::steps).sum::<usize>().div_ceil(MOST_ROWS);
    let all = sequences.iter().enumerate().flat_map(|(at, sequence)| (0..sequence.steps()).map(move |step| (at, step)));
    let mut rows = Vec::new();
    // Steps by the golden ratio, so that no period in the data falls between the rows.
    let is_chosen = |index: usize| (index as f64 * 0.618_033_988_749_895).fract() * (stride as f64) < 1.0;
    hmm.with_sources(sequences, |plan, sources| {
        let reader = plan.posterior_reader(sources)?;
        for (_, (at, step)) in all.enumerate().filter(|(index, _)| is_chosen(*index)) {
            let keep = |row: &[f64]| rows.push(SampledRow { sequence: sequences[at], step, posteriors: row.to_vec() });
            reader.read(at, step..step + 1, keep)?;
        }
        Ok(rows)
    })
}

/// The edges of the bars, for sorted values.
fn edges(values: &[f64], domain: Domain) -> Vec<f64> {
    let spare = (TAIL * values.len() as f64) as usize;
    let range = extent([values[spare], values[values.len() - 1 - spare]]);
    let bars = (1.5 * (values.len() as f64).sqrt()).clamp(8.0, 50.0).round();
    let (first, width, bars) = if domain.is_whole() {
        let width = ((range.end - range.start + 1.0) / bars).ceil();
        (range.start - 0.5, width, ((range.end - range.start + 1.0) / width).ceil())
    } else if domain.is_angle() {
        (-PI, TAU / bars, bars)
    } else {
        let range = if range.start < range.end { range } else { padded(range) };
        (range.start, (range.end - range.start) / bars, bars)
    };
    (0..=bars as usize).map(|bar| first + width * bar as f64).collect()
}

/// A label's distribution at each row that has a value, with its posterior there.
fn mixture<'a>(model: &'a Model, rows: &[SampledRow<'_>], column: usize, label: usize) -> Vec<(f64, Distribution<'a>)> {
    let at_row = |row: &SampledRow<'_>| {
        row.sequence.slice(row.step..row.step + 1).values(column).find(|value| !value.is_nan())?;
        let has_label = |history: usize| model.state_labels()[model.state_map().state(history)] as usize == label;
        let weights: Vec<f64> =
            row.posteriors.iter().enumerate().map(|(at, &p)| if has_label(at) { p } else { 0.0 }).collect();
        let distribution = model.distribution(row.sequence, row.step, column, &weights)?;
        distribution.cdf(0.0).map(|_| (weights.iter().sum(), distribution))
    };
    rows.iter().filter_map(at_row).collect()
}

fn chart(
    model: &Model,
    rows: &[SampledRow<'_>],
    labels: &[usize],
    (column, name, domain): (usize, &str, Domain),
    mut values: Vec<f64>,
) -> Option<Chart> {
    values.sort_by(f64::total_cmp);
    let edges = (!values.is_empty()).then(|| edges(&values, domain))?;
    let up_to =
        |edge: f64| values.partition_point(|&value| if edge == edges[0] { value < edge } else { value <= edge });
    let height = |pair: &[f64]| (up_to(pair[1]) - up_to(pair[0])) as f64 / values.len() as f64 / (pair[1] - pair[0]);
    let bars: Vec<[f64; 3]> = edges.windows(2).map(|pair| [pair[0], pair[1], height(pair)]).collect();

    let parts = if domain.is_whole() { 1 } else { POINTS_PER_BAR };
    let width = (edges[1] - edges[0]) / parts as f64;
    let mut grid: Vec<f64> = (0..=bars.len() * parts).map(|at| edges[0] + width * at as f64).collect();
    // The first bar includes its left edge, where there may be a point mass.
    grid[0] = grid[0].next_down();
    let mixtures: Vec<_> = (0..model.labels().len()).map(|label| mixture(model, rows, column, label)).collect();
    let total_weight: f64 = mixtures.iter().flatten().map(|entry| entry.0).sum();
    let mut sum: Vec<(f64, f64)> = grid[1..].iter().map(|edge| (edge - width / 2.0, 0.0)).collect();
    let mut layers = vec![Layer::Bars(bars.clone())];
    for (label, mixture) in mixtures.iter().enumerate().filter(|_| total_weight > 0.0) {
        let cdf = |&edge: &f64| -> f64 {
            mixture.iter().filter_map(|(weight, distribution)| Some(weight * distribution.cdf(edge)?)).sum()
        };
        let below: Vec<f64> = grid.iter().map(cdf).collect();
        let densities = below.windows(2).map(|pair| (pair[1] - pair[0]) / total_weight / width);
        let curve: Vec<(f64, f64)> = sum.iter().zip(densities).map(|(point, density)| (point.0, density)).collect();
        sum.iter_mut().zip(&curve).for_each(|(total, point)| total.1 += point.1);
        layers.extend(labels.contains(&label).then_some(Layer::Line(Some(label), curve)));
    }
    let peak = extent(bars.iter().map(|bar| bar[2]).chain(sum.iter().map(|point| point.1))).end.max(1e-300);
    layers.push(Layer::Line(None, sum));
    let range = padded(edges[0]..edges[edges.len() - 1]);
    let title = printable(name, 40);
    let x = if domain.is_whole() { Axis::whole(title, range, 8) } else { Axis::linear(title, range, 8) };
    let y = Axis::linear(if domain.is_whole() { "probability" } else { "density" }, 0.0..1.08 * peak, 5);
    Some(Chart { heading: name.to_owned(), x, y, layers })
}
