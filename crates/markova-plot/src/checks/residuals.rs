//! Each column's quantile plot and autocorrelation.

use markova::model::Tails;
use markova::{Hmm, Residuals, Result, Sequence};

use super::charted_columns;
use crate::draw::chart::{Chart, Layer, Page};
use crate::draw::{Axis, extent, padded};

const MOST_LAGS: usize = 30;
const Z_95: f64 = 1.96;

pub fn page(hmm: &Hmm, sequences: &[Sequence<'_>], kind: Residuals, notes: &mut Vec<String>) -> Result<Page> {
    let columns = charted_columns(hmm, "residuals", notes)?;
    let of_sequence = |(index, sequence)| hmm.residuals(sequence, kind).map_err(|error| error.relocated(index, 0));
    let residuals = sequences.iter().enumerate().map(of_sequence).collect::<Result<Vec<_>>>()?;
    let mut charts = Vec::new();
    for (column, name) in &columns {
        let sequences: Vec<&[f64]> = residuals.iter().filter_map(|columns| columns[*column].as_deref()).collect();
        let infinite = sequences.iter().copied().flatten().filter(|value| value.is_infinite()).count();
        if infinite > 0 {
            notes.push(format!("{infinite} value(s) of {name:?} are at the very end of its range, and are not drawn"));
        }
        charts.push(quantile_plot(name, &sequences));
        charts.push(autocorrelation(name, &sequences));
    }
    let kind = if kind == Residuals::Ordinary { "Ordinary" } else { "Forecast" };
    let caption = format!("{kind} pseudo-residuals. Grey bands hold 95% of independent normal ones.");
    Ok(Page { charts, columns: 2, has_legend: false, caption })
}

fn finite(sequences: &[&[f64]]) -> Vec<f64> {
    sequences.iter().copied().flatten().copied().filter(|value| value.is_finite()).collect()
}

fn quantile_plot(name: &str, sequences: &[&[f64]]) -> Chart {
    let mut values = finite(sequences);
    values.sort_by(f64::total_cmp);
    let count = values.len() as f64;
    let share = |rank: usize| (rank as f64 + 0.5) / count;
    let expected = |rank: usize| Tails::from_below(share(rank).ln()).normal_score();
    let points: Vec<(f64, f64)> = values.iter().enumerate().map(|(rank, &value)| (expected(rank), value)).collect();
    // The standard error of an order statistic is that of its share, over the density.
    let ends = |(rank, &(z, _)): (usize, &(f64, f64))| {
        let density = (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
        let error = (share(rank) * (1.0 - share(rank)) / count).sqrt() / density;
        [z, z - Z_95 * error, z + Z_95 * error]
    };
    let mut band: Vec<[f64; 3]> = points.iter().enumerate().map(ends).collect();
    band.dedup_by(|next, last| next[0] - last[0] < 0.05);
    let across = extent(points.iter().map(|point| point.0));
    let upward = extent(values.iter().copied().chain(band.iter().flatten().copied()));
    Chart {
        heading: format!("Quantiles of {name}"),
        x: Axis::linear("standard normal", padded(across.clone()), 6),
        y: Axis::linear("residual", padded(upward), 6),
        layers: vec![
            Layer::Band(None, band),
            Layer::Line(None, vec![(across.start, across.start), (across.end, across.end)]),
            Layer::Dots(points),
        ],
    }
}

/// Pairs lie within one sequence.
fn autocorrelation(name: &str, sequences: &[&[f64]]) -> Chart {
    let values = finite(sequences);
    let count = values.len().max(1) as f64;
    let mean = values.iter().sum::<f64>() / count;
    let covariance = |lag: usize| -> f64 {
        let pairs = sequences.iter().flat_map(|sequence| sequence.iter().zip(sequence.iter().skip(lag)));
        pairs.map(|(a, b)| (a - mean) * (b - mean)).filter(|product| product.is_finite()).sum()
    };
    let variance = covariance(0).max(f64::MIN_POSITIVE);
    let lags = (values.len() / 4).clamp(1, MOST_LAGS);
    let points: Vec<(f64, f64)> = (1..=lags).map(|lag| (lag as f64, covariance(lag) / variance)).collect();
    let limit = Z_95 / count.sqrt();
    let reach = 1.3 * points.iter().map(|point| point.1.abs()).fold(limit, f64::max);
    let end = lags as f64 + 1.0;
    Chart {
        heading: format!("Autocorrelation of {name}"),
        x: Axis::whole("lag", 0.0..end, 7),
        y: Axis::linear("correlation", -reach..reach, 6),
        layers: vec![Layer::Band(None, vec![[0.0, -limit, limit], [end, -limit, limit]]), Layer::Spikes(points)],
    }
}
