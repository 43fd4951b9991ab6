//! The charts of a comparison of numerical strategies.

use hmm_compare::{Comparison, Measurement, Operation, Status, Study};

use crate::draw::axis::{Axis, extent, grouped};
use crate::draw::canvas::{Canvas, FOOT, HPos, INK, Legend, Panel, printable, render};
use crate::draw::lines::{Mark, Pen};
use crate::draw::palette::{BLACK, BLUE, COLOURS, GREEN, ORANGE, PURPLE, SKY, VERMILION};
use crate::{Figure, Plot};

const CELL: (i32, i32) = (500, 370);
const CAPTION: &str = "Bars span the quartiles of processor time. * marks results that came partly from a fallback.";

/// A number with the ends of its bar.
type Spread = [f64; 3];

/// One measurement, in logarithms.
struct Point {
    x: Spread,
    y: Spread,
    fell_back: bool,
}

/// A chart with logarithmic axes, and a series for each strategy.
struct Chart {
    heading: String,
    x: Axis,
    y: Axis,
    series: Vec<Vec<Point>>,
}

impl Chart {
    fn new(
        heading: String,
        [x, y]: [&str; 2],
        comparisons: &[Comparison],
        place: impl Fn(&Comparison, &Measurement) -> (Spread, Spread),
    ) -> Self {
        let point = |comparison: &Comparison, row: &Measurement| {
            let (x, y) = place(comparison, row);
            Point { x: x.map(f64::log10), y: y.map(f64::log10), fell_back: row.fallback_share > 0.0 }
        };
        let series = |strategy: usize| {
            let points = comparisons.iter().map(|comparison| point(comparison, &comparison.rows[strategy]));
            points.filter(|point| point.x[1].is_finite()).collect()
        };
        let series: Vec<Vec<Point>> = (0..comparisons[0].rows.len()).map(series).collect();
        let x = Axis::logarithmic(x, extent(series.iter().flatten().flat_map(|point| point.x)));
        let y = Axis::logarithmic(y, extent(series.iter().flatten().flat_map(|point| point.y)));
        Self { heading, x, y, series }.with_extremes()
    }

    /// A failure, and an error of zero, each get a line beyond the end of the axis.
    fn with_extremes(mut self) -> Self {
        let (range, room) = (self.y.range.clone(), (self.y.range.end - self.y.range.start) * 0.1);
        for point in self.series.iter_mut().flatten().filter(|point| !point.y[1].is_finite()) {
            let is_zero = point.y[1] < 0.0;
            let y = if is_zero { range.start - room } else { range.end + room };
            point.y = [y; 3];
            self.y.range = self.y.range.start.min(y - room / 3.0)..self.y.range.end.max(y + room / 3.0);
            if self.y.ticks.iter().all(|tick| tick.0 != y) {
                self.y.ticks.push((y, if is_zero { "0" } else { "failed" }.to_owned()));
            }
        }
        self
    }
}

/// The pen of the strategy in this row. One that is not built in gets a cross in the next colour.
fn pen(row: usize, strategy: &str) -> Pen {
    match strategy {
        "naive" => Pen(BLACK, Mark::Cross),
        "logspace" => Pen(BLUE, Mark::Dot),
        "logspace-textbook" => Pen(SKY, Mark::Square),
        "logspace-f32" => Pen(BLUE, Mark::Ring),
        "scaled" => Pen(ORANGE, Mark::Square),
        "scaled-unguarded" => Pen(VERMILION, Mark::Cross),
        "scaled-f32" => Pen(ORANGE, Mark::Ring),
        "simd" => Pen(GREEN, Mark::Dot),
        "simd-portable" => Pen(GREEN, Mark::Square),
        "simd-f32" => Pen(GREEN, Mark::Ring),
        "extended" => Pen(PURPLE, Mark::Square),
        "simd-extended" => Pen(PURPLE, Mark::Dot),
        _ => Pen(COLOURS[row % 5], Mark::Cross),
    }
}

fn charts(Study { lengths, states, .. }: &Study) -> Vec<Chart> {
    const ERROR: &str = "error of the log-likelihood";
    let (whole, mut charts) = (&lengths[lengths.len() - 1..], Vec::new());
    let time = format!("{}: processor ns per observation", whole[0].operation.name());
    let nanoseconds = |all: &Comparison, row: &Measurement| {
        [row.cpu_quartiles[0], row.cpu_seconds, row.cpu_quartiles[1]].map(|seconds| seconds * 1e9 / all.length as f64)
    };
    if lengths.len() > 1 {
        let chart = |heading: &str, title, error: fn(&Measurement) -> f64| {
            let place = |all: &Comparison, row: &Measurement| ([all.length as f64; 3], [error(row); 3]);
            Chart::new(heading.into(), ["observations", title], lengths, place)
        };
        charts.push(chart("Error against length", ERROR, |row| row.error));
        charts.push(chart("Posterior error against length", "largest error of a posterior", |row| row.posterior_error));
    }
    if !states.is_empty() {
        let place = |all: &Comparison, row: &Measurement| ([all.states as f64; 3], nanoseconds(all, row));
        let chart = Chart::new("Time against states".into(), ["states", &time], states, place);
        let ticks: Vec<_> = states.iter().map(|all| ((all.states as f64).log10(), grouped(all.states))).collect();
        let range = ticks[0].0 - 0.05..ticks[ticks.len() - 1].0 + 0.05;
        charts.push(Chart { x: Axis { title: "states".into(), range, ticks }, ..chart });
    }
    let heading = format!("Error against time: {} states, length {}", whole[0].states, grouped(whole[0].length));
    charts.push(Chart::new(heading, [&time, ERROR], whole, |all, row| (nanoseconds(all, row), [row.error; 3])));
    charts
}

impl Plot {
    /// Each strategy's error against its time, and what the sweeps found. The charts have a fixed size.
    pub fn study(&self, study: &Study) -> Figure {
        Figure { svg: draw(study), notes: Vec::new() }
    }
}

/// A strategy's name, with what its points would not show.
fn legend_entry(comparison: &Comparison, row: &Measurement) -> String {
    let name = printable(&row.strategy, 30);
    match row.status {
        Status::Ok | Status::Fallback if comparison.operation == Operation::Viterbi && row.shares_viterbi => {
            format!("{name} (shared Viterbi)")
        }
        Status::Ok | Status::Fallback => name,
        status => format!("{name} ({status})"),
    }
}

fn draw(study: &Study) -> String {
    let (charts, whole) = (charts(study), &study.lengths[study.lengths.len() - 1]);
    let pens: Vec<Pen> = whole.rows.iter().enumerate().map(|(at, row)| pen(at, &row.strategy)).collect();
    let (columns, rows) = (charts.len().min(2) as i32, charts.len().div_ceil(2) as i32);
    let cell = if columns == 1 { 720 } else { CELL.0 };
    let legend = Legend::new(whole.rows.iter().map(|row| legend_entry(whole, row)), columns * cell - 40);
    render(columns * cell, legend.height + 36 + rows * CELL.1, |canvas| {
        legend.draw(canvas, (20, 12), |at, point| pens[at].sample(canvas, point));
        canvas.text(CAPTION, (20, legend.height + 24), HPos::Left, INK);
        for (at, Chart { heading, x, y, series }) in (0..).zip(charts) {
            let (left, top) = (at % columns * cell + 84, at / columns * CELL.1 + legend.height + 76);
            canvas.heading(&heading, (left, top - 16), 13);
            let panel = canvas.panel(left..left + cell - 108, top..top + CELL.1 - FOOT - 50, 70, x, y);
            // Crosses go on top, because those strategies often coincide with another.
            let mut series: Vec<_> = pens.iter().zip(series).collect();
            series.sort_by_key(|(pen, _)| matches!(pen.1, Mark::Cross));
            series.iter().for_each(|(pen, points)| draw_series(canvas, &panel, **pen, points));
        }
    })
}

fn draw_series(canvas: &Canvas<'_>, panel: &Panel, pen: Pen, points: &[Point]) {
    let pixels: Vec<_> = points.iter().map(|point| panel.at(point.x[1], point.y[1])).collect();
    pen.line(canvas, &pixels);
    let size = if points.len() > 1 { 3 } else { 5 };
    for (point, (x, y)) in points.iter().zip(pixels) {
        canvas.line(vec![panel.at(point.x[0], point.y[0]), panel.at(point.x[2], point.y[2])], pen.0, 1);
        pen.mark(canvas, (x, y), size);
        if point.fell_back {
            canvas.text("*", (x + size + 1, y - size), HPos::Left, pen.0);
        }
    }
}
