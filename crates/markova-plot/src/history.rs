//! The picture of a fit's history.

use crate::draw::canvas::{FOOT, Legend, Point, render, text_width};
use crate::draw::lines::{Mark, Pen};
use crate::draw::palette::COLOURS;
use crate::draw::{Axis, extent, padded};
use crate::{Figure, Plot};

/// The log-likelihood at each iteration of one fit.
#[derive(Clone, Debug)]
pub struct History {
    states: usize,
    points: Vec<(f64, f64)>,
}

impl History {
    /// For a fit of so many states. Each point is the number of an iteration and its log-likelihood.
    pub fn new(states: usize, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let is_finite = |(iteration, value): &(f64, f64)| iteration.is_finite() && value.is_finite();
        Self { states, points: points.into_iter().filter(is_finite).collect() }
    }
}

impl From<&markova::Fit> for History {
    fn from(fit: &markova::Fit) -> Self {
        Self::new(fit.model.states().len(), (0..).map(f64::from).zip(fit.history.iter().copied()))
    }
}

impl Plot {
    /// The log-likelihood at each iteration of each fit, and beside it the gain of each iteration.
    pub fn history(&self, fits: impl IntoIterator<Item: Into<History>>) -> Figure {
        let fits: Vec<History> = fits.into_iter().map(Into::into).collect();
        Figure { svg: draw(&fits, &self.heading(), self.width), notes: Vec::new() }
    }
}

fn draw(fits: &[History], title: &str, width: i32) -> String {
    let name = |fit: &History| format!("{} state{}", fit.states, if fit.states == 1 { "" } else { "s" });
    let pen = |at: usize| Pen(COLOURS[at % 8], [Mark::Dot, Mark::Ring, Mark::Square, Mark::Cross][at / 8 % 4]);
    let legend = Legend::new(fits.iter().map(name), width - 40);
    let gains = |values: &[(f64, f64)]| -> Vec<(f64, f64)> {
        let gains = values.windows(2).map(|pair| (pair[1].0, (pair[1].1 - pair[0].1).log10()));
        gains.filter(|gain| gain.1.is_finite()).collect()
    };
    let levels: Vec<_> = fits.iter().map(|fit| fit.points.clone()).collect();
    let gains: Vec<_> = fits.iter().map(|fit| gains(&fit.points)).collect();
    let values = |series: &[Vec<(f64, f64)>]| extent(series.iter().flatten().map(|point| point.1));
    let x = Axis::whole("iteration", padded(extent(levels.iter().flatten().map(|point| point.0))), 6);
    let panels = [
        (Axis::linear("log-likelihood", padded(values(&levels)), 6), levels),
        (Axis::logarithmic("gain in log-likelihood", values(&gains)), gains),
    ];
    let top = 54 + legend.height;
    render(width, top + 300 + FOOT + 12, |canvas| {
        canvas.heading(title, (20, 22), 16);
        legend.draw(canvas, (20, 40), |at, point| pen(at).sample(canvas, point));
        for (left, (y, series)) in [14, width / 2 + 4].into_iter().zip(panels) {
            let margin = 34 + y.ticks.iter().map(|tick| text_width(&tick.1)).max().unwrap_or(0);
            let panel = canvas.panel(left + margin..left + width / 2 - 28, top..top + 300, margin, x.clone(), y);
            for (at, values) in series.iter().enumerate() {
                let points: Vec<Point> = values.iter().map(|&(x, y)| panel.at(x, y)).collect();
                pen(at).line(canvas, &points);
                points.iter().rev().step_by(points.len() / 30 + 1).for_each(|&point| pen(at).mark(canvas, point, 3));
            }
        }
    })
}
