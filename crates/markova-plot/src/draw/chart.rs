//! A page of small charts, each made of a few kinds of layers.

use std::ops::Range;

use plotters::prelude::{Circle, Color, Polygon, RGBColor};

use super::axis::Axis;
use super::canvas::{Canvas, FOOT, HPos, INK, Legend, Panel, Point, printable, render, text_width};
use super::lines::{Mark, Pen};
use super::palette::{BLUE, GREY, Palette};

const DEPTH: i32 = 220;
/// The room above a chart for its heading.
const HEAD: i32 = 36;

pub enum Layer {
    /// Bars from 0, each as its left and right edge and its height.
    Bars(Vec<[f64; 3]>),
    /// A pale area, as x with the lower and the upper end. It has the colour of a label, or grey.
    Band(Option<usize>, Vec<[f64; 3]>),
    /// A line in the colour of a label. Without one it is dashed.
    Line(Option<usize>, Vec<(f64, f64)>),
    Dots(Vec<(f64, f64)>),
    /// Large dots, each in the colour of a label.
    Nodes(Vec<(usize, (f64, f64))>),
    /// Thin grey lines, each from one point to another.
    Branches(Vec<[(f64, f64); 2]>),
    /// Upright lines from 0.
    Spikes(Vec<(f64, f64)>),
}

pub struct Chart {
    pub heading: String,
    pub x: Axis,
    pub y: Axis,
    /// The first is drawn first, and so lies lowest.
    pub layers: Vec<Layer>,
}

pub struct Page {
    pub charts: Vec<Chart>,
    /// How many charts stand side by side.
    pub columns: usize,
    /// Whether the labels' colours need a legend.
    pub has_legend: bool,
    /// What the dashed lines or the bands mean.
    pub caption: String,
}

impl Layer {
    fn draw(&self, canvas: &Canvas<'_>, panel: &Panel, palette: &Palette) {
        let colour =
            |label: &Option<usize>, otherwise: RGBColor| label.map_or(otherwise, |label| palette.colour(label));
        let pixels = |points: &[(f64, f64)]| -> Vec<Point> { points.iter().map(|&(x, y)| panel.at(x, y)).collect() };
        match self {
            Self::Bars(bars) => {
                for &[left, right, height] in bars {
                    let (corner, opposite) = (panel.at(left, height), panel.at(right, 0.0));
                    canvas.fill(corner.0..(opposite.0 - 1).max(corner.0 + 1), corner.1..opposite.1, GREY.mix(0.6));
                }
            }
            Self::Band(label, ends) => {
                let lower = ends.iter().map(|&[x, low, _]| panel.at(x, low));
                let upper = ends.iter().rev().map(|&[x, _, high]| panel.at(x, high));
                canvas
                    .put(&Polygon::new(lower.chain(upper).collect::<Vec<_>>(), colour(label, GREY).mix(0.25).filled()));
            }
            Self::Line(label, points) => {
                let mut points = pixels(points);
                // Points are rounded to pixels, so close ones would make a staircase.
                points.dedup_by(|next, last| (next.0 - last.0).abs() < 4 && (next.1 - last.1).abs() < 4);
                Pen(colour(label, INK), if label.is_some() { Mark::Dot } else { Mark::Ring }).line(canvas, &points);
            }
            Self::Dots(points) => {
                let mut points = pixels(points);
                points.dedup();
                points.into_iter().for_each(|point| canvas.put(&Circle::new(point, 2, BLUE.filled())));
            }
            Self::Nodes(nodes) => {
                let radius = if nodes.len() > 200 { 2 } else { 4 };
                for &(label, (x, y)) in nodes {
                    canvas.put(&Circle::new(panel.at(x, y), radius, palette.colour(label).filled()));
                }
            }
            Self::Branches(branches) => branches.iter().for_each(|ends| canvas.line(pixels(ends), GREY, 1)),
            Self::Spikes(points) => {
                points.iter().for_each(|&(x, y)| canvas.line(vec![panel.at(x, 0.0), panel.at(x, y)], BLUE, 3));
            }
        }
    }
}

impl Chart {
    pub const HEIGHT: i32 = HEAD + DEPTH + FOOT;

    /// `margin` is the room for the y axis, to the left of `across`.
    pub fn draw(self, canvas: &Canvas<'_>, top: i32, across: Range<i32>, margin: i32, palette: &Palette) {
        let upper = top + HEAD;
        canvas.heading(&printable(&self.heading, across.len() / 7), (across.start, upper - 14), 13);
        let panel = canvas.panel(across, upper..upper + DEPTH, margin, self.x, self.y);
        self.layers.iter().for_each(|layer| layer.draw(canvas, &panel, palette));
    }
}

impl Page {
    pub fn draw(self, title: &str, palette: &Palette, width: i32) -> String {
        let legend: Option<Legend> = self.has_legend.then(|| palette.legend(width - 40));
        let top = 56 + legend.as_ref().map_or(0, |legend| legend.height);
        let rows = self.charts.len().div_ceil(self.columns) as i32;
        let cell_width = (width - 14) / self.columns as i32;
        let tick_widths = self.charts.iter().flat_map(|chart| &chart.y.ticks).map(|tick| text_width(&tick.1));
        let margin = 34 + tick_widths.max().unwrap_or(0);
        render(width, top + rows * Chart::HEIGHT + 12, |canvas| {
            canvas.heading(title, (20, 22), 16);
            canvas.text(&self.caption, (20, 45), HPos::Left, INK);
            legend.iter().for_each(|legend| palette.draw(canvas, legend, (20, 58)));
            for (at, chart) in self.charts.into_iter().enumerate() {
                let left = 14 + (at % self.columns) as i32 * cell_width;
                let top = top + (at / self.columns) as i32 * Chart::HEIGHT;
                chart.draw(canvas, top, left + margin..left + cell_width - 24, margin, palette);
            }
        })
    }
}
