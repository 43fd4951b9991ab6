//! Lines with marks, and the picture of a fit's history.

use plotters::element::DashedPathElement;
use plotters::prelude::{Circle, Color, Cross, RGBColor, Rectangle, WHITE};

use super::axis::{Axis, extent, padded};
use super::canvas::{Canvas, FOOT, Legend, Point, printable, render, text_width};
use super::palette::COLOURS;

/// A name, and the points of its line.
pub type Series = (String, Vec<(f64, f64)>);

#[derive(Clone, Copy)]
pub enum Mark {
    Dot,
    Square,
    Cross,
    /// A ring, on a dashed line.
    Ring,
}

/// How a series looks. Marks and dashes tell series apart where colour alone would not.
#[derive(Clone, Copy)]
pub struct Pen(pub RGBColor, pub Mark);

impl Pen {
    pub fn mark(self, canvas: &Canvas<'_>, (x, y): Point, size: i32) {
        match self.1 {
            Mark::Dot => canvas.put(&Circle::new((x, y), size, self.0.filled())),
            Mark::Square => canvas.put(&Rectangle::new([(x - size, y - size), (x + size, y + size)], self.0.filled())),
            Mark::Cross => canvas.put(&Cross::new((x, y), size + 1, self.0.stroke_width(2))),
            Mark::Ring => {
                canvas.put(&Circle::new((x, y), size, WHITE.filled()));
                canvas.put(&Circle::new((x, y), size, self.0.stroke_width(2)));
            }
        }
    }

    pub fn line(self, canvas: &Canvas<'_>, points: &[Point]) {
        match self.1 {
            Mark::Ring => canvas.put(&DashedPathElement::new(points.to_vec(), 6, 4, self.0.stroke_width(2))),
            Mark::Cross => canvas.line(points.to_vec(), self.0, 1),
            _ => canvas.line(points.to_vec(), self.0, 2),
        }
    }

    pub fn sample(self, canvas: &Canvas<'_>, (x, y): Point) {
        self.line(canvas, &[(x - 12, y), (x + 12, y)]);
        self.mark(canvas, (x, y), 3);
    }
}

/// The log-likelihood at each iteration of each fit, and beside it the gain of each iteration.
pub fn history(fits: &[Series], title: &str, width: i32) -> String {
    let pen = |at: usize| Pen(COLOURS[at % 8], [Mark::Dot, Mark::Ring, Mark::Square, Mark::Cross][at / 8 % 4]);
    let legend = Legend::new(fits.iter().map(|fit| printable(&fit.0, 30)), width - 40);
    let gains = |values: &[(f64, f64)]| -> Vec<(f64, f64)> {
        let gains = values.windows(2).map(|pair| (pair[1].0, (pair[1].1 - pair[0].1).log10()));
        gains.filter(|gain| gain.1.is_finite()).collect()
    };
    let levels: Vec<_> = fits.iter().map(|fit| fit.1.clone()).collect();
    let gains: Vec<_> = fits.iter().map(|fit| gains(&fit.1)).collect();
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
