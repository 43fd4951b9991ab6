//! The charts of a comparison of numerical strategies.

use hmm_compare::{Comparison, Row, Study};

use crate::draw::axis::{Axis, extent, grouped};
use crate::draw::canvas::{FOOT, Legend, render};
use crate::draw::lines::{Mark, Pen};
use crate::draw::palette::{BLACK, BLUE, GREEN, ORANGE, PURPLE, SKY, VERMILION};
use crate::{Figure, Plot};

const CELL: (i32, i32) = (500, 370);

/// Both axes are logarithmic, and each strategy has a series of logarithms.
struct Chart {
    heading: String,
    x: Axis,
    y: Axis,
    series: Vec<Vec<(f64, f64)>>,
}

impl Chart {
    fn new(
        heading: String,
        [x, y]: [&str; 2],
        comparisons: &[Comparison],
        point: impl Fn(&Comparison, &Row) -> (f64, f64),
    ) -> Self {
        let logs = |strategy: usize| {
            let points = comparisons.iter().map(|comparison| point(comparison, &comparison.rows[strategy]));
            points.map(|(x, y)| (x.log10(), y.log10())).filter(|point| point.0.is_finite()).collect()
        };
        let series: Vec<Vec<(f64, f64)>> = (0..comparisons[0].rows.len()).map(logs).collect();
        let x = Axis::logarithmic(x, extent(series.iter().flatten().map(|point| point.0)));
        let y = Axis::logarithmic(y, extent(series.iter().flatten().map(|point| point.1)));
        Self { heading, x, y, series }.with_extremes()
    }

    /// A failure, and an error of zero, each get a line of their own beyond the end of the axis.
    fn with_extremes(mut self) -> Self {
        let (range, room) = (self.y.range.clone(), (self.y.range.end - self.y.range.start) * 0.1);
        for (_, y) in self.series.iter_mut().flatten().filter(|point| !point.1.is_finite()) {
            let is_zero = *y < 0.0;
            *y = if is_zero { range.start - room } else { range.end + room };
            self.y.range = self.y.range.start.min(*y - room / 3.0)..self.y.range.end.max(*y + room / 3.0);
            if self.y.ticks.iter().all(|tick| tick.0 != *y) {
                self.y.ticks.push((*y, if is_zero { "0" } else { "failed" }.to_owned()));
            }
        }
        self
    }
}

fn pen(strategy: &str) -> Pen {
    match strategy {
        "logspace" => Pen(BLUE, Mark::Dot),
        "logspace-textbook" => Pen(SKY, Mark::Square),
        "logspace-f32" => Pen(BLUE, Mark::Ring),
        "scaled" => Pen(ORANGE, Mark::Square),
        "scaled-unguarded" => Pen(VERMILION, Mark::Cross),
        "scaled-f32" => Pen(ORANGE, Mark::Ring),
        "simd" => Pen(GREEN, Mark::Dot),
        "simd-portable" => Pen(PURPLE, Mark::Cross),
        "simd-f32" => Pen(GREEN, Mark::Ring),
        _ => Pen(BLACK, Mark::Cross),
    }
}

fn charts(Study { lengths, states, .. }: &Study) -> Vec<Chart> {
    const ERROR: &str = "error of the log-likelihood";
    let (whole, mut charts) = (&lengths[lengths.len() - 1..], Vec::new());
    let time = format!("{}: ns per observation", whole[0].operation.name());
    let nanoseconds = |all: &Comparison, row: &Row| row.seconds * 1e9 / all.length as f64;
    if lengths.len() > 1 {
        let chart = |heading: &str, title, error: fn(&Row) -> f64| {
            Chart::new(heading.into(), ["observations", title], lengths, |all, row| (all.length as f64, error(row)))
        };
        charts.push(chart("Error against length", ERROR, |row| row.error));
        charts.push(chart("Posterior error against length", "largest error of a posterior", |row| row.posterior_error));
    }
    if !states.is_empty() {
        let point = |all: &Comparison, row: &Row| (all.states as f64, nanoseconds(all, row));
        let chart = Chart::new("Time against states".into(), ["states", &time], states, point);
        let ticks: Vec<_> = states.iter().map(|all| ((all.states as f64).log10(), grouped(all.states))).collect();
        let range = ticks[0].0 - 0.05..ticks[ticks.len() - 1].0 + 0.05;
        charts.push(Chart { x: Axis { title: "states".into(), range, ticks }, ..chart });
    }
    let heading = format!("Error against time: {} states, length {}", whole[0].states, grouped(whole[0].length));
    charts.push(Chart::new(heading, [&time, ERROR], whole, |all, row| (nanoseconds(all, row), row.error)));
    charts
}

impl Plot {
    /// Each strategy's error against its time, and what the sweeps found. The charts have a fixed size.
    pub fn study(&self, study: &Study) -> Figure {
        Figure { svg: draw(study), notes: Vec::new() }
    }
}

fn draw(study: &Study) -> String {
    let (charts, strategies) = (charts(study), &study.lengths[0].rows);
    let pens: Vec<Pen> = strategies.iter().map(|row| pen(&row.strategy)).collect();
    let (columns, rows) = (charts.len().min(2) as i32, charts.len().div_ceil(2) as i32);
    let cell = if columns == 1 { 720 } else { CELL.0 };
    let legend = Legend::new(strategies.iter().map(|row| row.strategy.clone()), columns * cell - 40);
    render(columns * cell, legend.height + 16 + rows * CELL.1, |canvas| {
        legend.draw(canvas, (20, 12), |at, point| pens[at].sample(canvas, point));
        for (at, Chart { heading, x, y, series }) in (0..).zip(charts) {
            let (left, top) = (at % columns * cell + 84, at / columns * CELL.1 + legend.height + 56);
            canvas.heading(&heading, (left, top - 16), 13);
            let panel = canvas.panel(left..left + cell - 108, top..top + CELL.1 - FOOT - 50, 70, x, y);
            // Crosses go on top, because those strategies often coincide with another.
            let mut series: Vec<_> = pens.iter().zip(series).collect();
            series.sort_by_key(|(pen, _)| matches!(pen.1, Mark::Cross));
            for (pen, values) in series {
                let points: Vec<_> = values.iter().map(|&(x, y)| panel.at(x, y)).collect();
                pen.line(canvas, &points);
                points.iter().for_each(|&point| pen.mark(canvas, point, if points.len() > 1 { 3 } else { 5 }));
            }
        }
    })
}
