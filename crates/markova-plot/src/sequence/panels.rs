//! The picture of a sequence: its data coloured by decoded label, above a track for each posterior.

use std::collections::BTreeMap;
use std::ops::Range;

use plotters::prelude::{Circle, Color, Polygon, RGBColor};

use super::bins::{Bin, Bins, Data};
use crate::draw::axis::{Axis, extent, grouped, padded};
use crate::draw::canvas::{Canvas, FOOT, Panel, printable, render};
use crate::draw::palette::{GREY, Palette};

const MARGIN: i32 = 76;
/// The room above a panel for its heading.
const HEAD: i32 = 32;
const RIBBON: i32 = 22;
const POSTERIOR: i32 = 72;
/// Longer DNA is drawn as its share of G and C, in windows of up to this many bases.
const WINDOW: usize = 200;

/// The pixels that the positions are spread over.
pub fn track_pixels(width: i32) -> Range<i32> {
    14 + MARGIN..width - 40
}

struct Panels<'a, 'b> {
    canvas: &'a Canvas<'b>,
    binned: &'a Bins,
    palette: &'a Palette,
    across: Range<i32>,
    x: Axis,
    top: i32,
    bottom: i32,
    /// Whether some pixel has several steps.
    is_binned: bool,
}

fn is_composition(binned: &Bins, data: &Data) -> bool {
    matches!(data, Data::Symbols { is_dna: true, .. }) && binned.region.len() > WINDOW && !binned.has_coordinates
}

fn depth(binned: &Bins, data: &Data) -> i32 {
    match data {
        Data::Symbols { symbols, .. } if !is_composition(binned, data) => (15 * symbols.len() as i32).max(50),
        _ => 130,
    }
}

pub fn draw(
    binned: &Bins,
    labels: &[String],
    palette: &Palette,
    [title, name]: [&str; 2],
    time: Option<Axis>,
    width: i32,
) -> String {
    let (across, region) = (track_pixels(width), &binned.region);
    let legend = palette.legend(across.len() as i32);
    let depths = binned.data.iter().map(|data| depth(binned, &data.1)).chain([RIBBON]);
    let depths = depths.chain(binned.shown.iter().map(|_| POSTERIOR));
    let top = 38 + legend.height;
    let bottom = top + depths.map(|depth| depth + HEAD).sum::<i32>();
    let positions = region.start as f64 + 0.5..region.end as f64 + 0.5;
    let x = match time {
        Some(time) => Axis { range: positions, ..time },
        None => Axis::whole(format!("position in {}", printable(name, 50)), positions, across.len() / 100),
    };
    render(width, bottom + FOOT + 12, |canvas| {
        canvas.heading(title, (across.start, 22), 16);
        palette.draw(canvas, &legend, (across.start, 38));
        let is_binned = binned.bins.iter().any(|bin| bin.positions() > 1);
        let mut panels = Panels { canvas, binned, palette, across, x, top, bottom, is_binned };
        for (name, data) in &binned.data {
            panels.data(name.as_deref().map(|name| printable(name, 40)), data);
        }
        panels.ribbon();
        binned.shown.iter().enumerate().for_each(|(track, &label)| panels.posterior(track, label, &labels[label]));
    })
}

impl Panels<'_, '_> {
    /// Opens the next panel down.
    fn panel(&mut self, heading: &str, depth: i32, y: Axis) -> Panel {
        let down = self.top + HEAD..self.top + HEAD + depth;
        self.top = down.end;
        self.canvas.heading(heading, (self.across.start, down.start - 11), 12);
        let x = if down.end == self.bottom { self.x.clone() } else { self.x.mute() };
        self.canvas.panel(self.across.clone(), down, MARGIN, x, y)
    }

    fn pixels(&self, bins: Range<usize>) -> Range<i32> {
        let edge = |bin: usize| self.across.start + (bin * self.across.len() / self.binned.bins.len()) as i32;
        edge(bins.start)..edge(bins.end)
    }

    fn middle(&self, bin: usize) -> i32 {
        let pixels = self.pixels(bin..bin + 1);
        (pixels.start + pixels.end) / 2
    }

    /// Fills the steps below `height`, as one shape for each run of bins that share a colour.
    fn area<C: Color>(&self, panel: &Panel, bar: impl Fn(usize, &Bin) -> Option<(C, f64)>) {
        let bars = self.binned.bins.iter().enumerate().filter_map(|(at, bin)| Some((at, bar(at, bin)?)));
        let (bars, floor): (Vec<_>, _) = (bars.collect(), panel.y(f64::NEG_INFINITY));
        for run in bars.chunk_by(|a, b| a.0 + 1 == b.0 && a.1.0.rgb() == b.1.0.rgb()) {
            let across = self.pixels(run[0].0..run[run.len() - 1].0 + 1);
            let mut outline = vec![(across.start, floor)];
            for level in run.chunk_by(|a, b| panel.y(a.1.1) == panel.y(b.1.1)) {
                let (x, y) = (self.pixels(level[0].0..level[level.len() - 1].0 + 1), panel.y(level[0].1.1));
                outline.extend([(x.start, y), (x.end, y)]);
            }
            outline.push((across.end, floor));
            self.canvas.put(&Polygon::new(outline, run[0].1.0.filled()));
        }
    }

    fn colour(&self, bin: &Bin) -> Option<RGBColor> {
        bin.commonest().map(|label| self.palette.colour(label))
    }

    fn data(&mut self, name: Option<String>, data: &Data) {
        let (heading, depth) = (name.unwrap_or("Observations".into()), depth(self.binned, data));
        match data {
            Data::Numbers(bins) => self.numbers(&heading, depth, bins),
            Data::Symbols { symbols, counts, .. } if is_composition(self.binned, data) => {
                self.composition(depth, symbols, counts);
            }
            Data::Symbols { symbols, counts, .. } => self.symbols(&heading, depth, symbols, counts),
        }
    }

    fn numbers(&mut self, heading: &str, depth: i32, bins: &[BTreeMap<usize, (f64, f64)>]) {
        let range = padded(extent(bins.iter().flat_map(BTreeMap::values).flat_map(|&(low, high)| [low, high])));
        let panel = self.panel(heading, depth, Axis::linear("value", range, 5));
        let spans = || (0..).zip(bins).flat_map(|(at, bin)| bin.iter().map(move |(&label, &span)| (at, label, span)));
        if self.is_binned {
            for (at, label, (low, high)) in spans() {
                self.canvas.fill(
                    self.pixels(at..at + 1),
                    panel.y(high) - 1..panel.y(low) + 1,
                    self.palette.colour(label),
                );
            }
            return;
        }
        let points: Vec<_> = spans().map(|(at, label, span)| (at, label, (self.middle(at), panel.y(span.0)))).collect();
        for run in points.chunk_by(|a, b| a.0 + 1 == b.0) {
            self.canvas.line(run.iter().map(|point| point.2).collect(), GREY, 1);
        }
        let size = if bins.len() * 4 > self.across.len() { 2 } else { 3 };
        for (_, label, point) in points {
            self.canvas.put(&Circle::new(point, size, self.palette.colour(label).filled()));
        }
    }

    /// A row for each symbol, with a bar as tall as its share of the bin.
    fn symbols(&mut self, heading: &str, depth: i32, symbols: &[String], counts: &[Vec<usize>]) {
        let panel =
            self.panel(heading, depth, Axis::named("symbol", symbols.len(), 99, |at| printable(&symbols[at], 8)));
        for (at, (bin, counts)) in self.binned.bins.iter().zip(counts).enumerate() {
            let (Some(colour), x) = (self.colour(bin), self.pixels(at..at + 1)) else { continue };
            for (symbol, &count) in counts.iter().enumerate().filter(|entry| *entry.1 > 0) {
                let (floor, share) = (symbol as f64 - 0.4, count as f64 / bin.positions() as f64);
                let down = panel.y(floor + 0.8 * share).min(panel.y(floor) - 1)..panel.y(floor);
                self.canvas.fill(x.start..x.end - i32::from(x.len() > 3), down, colour);
            }
        }
    }

    fn composition(&mut self, depth: i32, symbols: &[String], counts: &[Vec<usize>]) {
        let length = self.binned.region.len();
        let reach = WINDOW.min(length / 20) * counts.len() / length / 2;
        let share = |at: usize| {
            let window = counts[at.saturating_sub(reach)..counts.len().min(at + reach + 1)].iter();
            let (mut strong, mut all) = (0, 0);
            for (symbol, count) in window.flat_map(|counts| symbols.iter().zip(counts)) {
                (strong, all) = (strong + if "GCgc".contains(symbol) { *count } else { 0 }, all + count);
            }
            100.0 * strong as f64 / all as f64
        };
        let shares: Vec<f64> = (0..counts.len()).map(share).collect();
        let bases = ((2 * reach + 1) * length + counts.len() / 2) / counts.len();
        let heading = format!("G+C content in windows of {} bases", grouped(bases));
        let panel = self.panel(&heading, depth, Axis::linear("G+C (%)", 0.0..100.0, 5));
        self.area(&panel, |at, bin| self.colour(bin).zip(Some(shares[at]).filter(|share| share.is_finite())));
    }

    /// Labels that share a pixel are stacked, and even the rarest gets enough of its height to be seen.
    fn ribbon(&mut self) {
        self.panel("Most probable path", RIBBON, Axis::named("", 1, 1, |_| "label".to_owned()));
        let stack = |bin: &Bin| {
            if let Some(label) = bin.segment.filter(|_| bin.decoded.is_empty()) {
                return vec![(self.palette.colour(label).rgb(), RIBBON)];
            }
            let mut colours = BTreeMap::new();
            for (&label, &count) in &bin.decoded {
                *colours.entry(self.palette.colour(label).rgb()).or_insert(0) += count;
            }
            let (spare, mut seen) = (RIBBON as usize - 2 * colours.len(), 0);
            let layer = |(index, (colour, count)): (usize, (_, usize))| {
                seen += count;
                (colour, (2 * (index + 1) + seen * spare / bin.positions()) as i32)
            };
            colours.into_iter().enumerate().map(layer).collect::<Vec<_>>()
        };
        let stacks: Vec<_> = self.binned.bins.iter().map(stack).enumerate().collect();
        for run in stacks.chunk_by(|a, b| a.1 == b.1) {
            let mut floor = self.top;
            for &((red, green, blue), height) in &run[0].1 {
                let across = self.pixels(run[0].0..run[0].0 + run.len());
                self.canvas.fill(across, self.top - height..floor, RGBColor(red, green, blue));
                floor = self.top - height;
            }
        }
    }

    fn posterior(&mut self, track: usize, label: usize, name: &str) {
        let legend = if self.is_binned { ": mean of each pixel, and its maximum in a paler shade" } else { "" };
        let heading = format!("Posterior of {}{}", printable(name, 30), if track == 0 { legend } else { "" });
        let panel = self.panel(&heading, POSTERIOR, Axis::linear("probability", 0.0..1.0, 2));
        let colour = |bin: &Bin| (bin.positions() > 0).then(|| self.palette.colour(label));
        if self.is_binned {
            self.area(&panel, |_, bin| Some((colour(bin)?.mix(0.3), bin.posteriors[track].1)));
        }
        self.area(&panel, |_, bin| Some((colour(bin)?, bin.posteriors[track].0 / bin.positions() as f64)));
    }
}
