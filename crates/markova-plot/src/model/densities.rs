//! The density of one numeric column in each state, for any family: the other columns are given as missing.

use std::ops::Range;

use markova::model::{Domain, Family, Kind};
use markova::{Alphabet, Model, Values};

use crate::draw::axis::{Axis, extent, padded};
use crate::draw::canvas::{Canvas, FOOT};
use crate::draw::lines::{Mark, Pen};
use crate::draw::palette::Palette;

const POINTS: usize = 400;
const MOST_CURVES: usize = 64;
const DEPTH: i32 = 170;

pub struct Densities<'a> {
    pub heading: String,
    pub name: String,
    pub model: &'a Model,
    pub family: &'a dyn Family,
    pub column: usize,
    pub domain: Domain,
}

impl Densities<'_> {
    pub const HEIGHT: i32 = DEPTH + FOOT + 46;

    /// The states that are drawn: all, or an even choice of very many.
    fn states(&self) -> impl Iterator<Item = usize> {
        let count = self.model.states().len();
        (0..count).step_by(count.div_ceil(MOST_CURVES))
    }

    /// The values that the family admits, with their densities in one state.
    fn curve(&self, state: usize, values: impl Iterator<Item = f64>) -> Vec<(f64, f64)> {
        let values = values.map(|value| if self.domain.is_whole() { value.round() } else { value });
        let mut values: Vec<f64> = values.filter(|&value| value.is_finite() && self.domain.admits(value)).collect();
        values.dedup();
        let (count, states) = (values.len(), self.model.states().len());
        if count == 0 {
            return Vec::new();
        }
        let column = |column| match self.family.kind(column) {
            _ if column == self.column => Values::Numbers(values.clone()),
            Kind::Numbers(_) => Values::Numbers(vec![f64::NAN; count]),
            Kind::Symbols(_) => Values::Codes(vec![Alphabet::MISSING; count]),
        };
        let (columns, mut logs) = ((0..self.family.width()).map(column).collect::<Vec<_>>(), vec![0.0; count * states]);
        self.family.log_densities((&columns).into(), 0..count, &mut logs, &mut Vec::new());
        values.into_iter().zip(logs[state * count..].iter().map(|log| log.exp())).collect()
    }

    /// Where a state has nearly all its mass, found by stepping away from its mean ever further.
    fn bulk(&self, state: usize) -> Range<f64> {
        let mean = self.family.mean(state, self.column).filter(|mean| mean.is_finite());
        mean.map_or_else(|| self.without_mean(state), |mean| self.around(state, mean))
    }

    fn around(&self, state: usize, centre: f64) -> Range<f64> {
        let reach = |sign: f64| (-400..400).map(move |power| centre + sign * (f64::from(power) / 4.0).exp2());
        let curve = self.curve(state, reach(-1.0).chain(reach(1.0)));
        let holds_mass = |(value, density): &(f64, f64)| (value - centre).abs() * density > 0.004;
        extent(curve.into_iter().filter(holds_mass).map(|point| point.0).chain([centre]))
    }

    /// A density that repeats after a full turn is that of an angle. Any other is drawn around 0.
    fn without_mean(&self, state: usize) -> Range<f64> {
        use std::f64::consts::{PI, TAU};
        match self.curve(state, [-2.0, TAU - 2.0].into_iter())[..] {
            [(_, here), (_, there)] if (here - there).abs() > 1e-9 * here => self.around(state, 0.0),
            _ => -PI..PI,
        }
    }

    pub fn draw(&self, canvas: &Canvas<'_>, top: i32, margin: i32, width: i32, palette: &Palette) {
        let bulks: Vec<Range<f64>> = self.states().map(|state| self.bulk(state)).collect();
        let range = padded(extent(bulks.iter().flat_map(|bulk| [bulk.start, bulk.end])));
        let grid = |range: &Range<f64>| {
            let (start, span) = (range.start, range.end - range.start);
            (0..=POINTS).map(move |at| start + span * at as f64 / POINTS as f64)
        };
        // A narrow state would fall between the points of the common grid.
        let curve = |(state, bulk): (usize, &Range<f64>)| {
            let mut values: Vec<f64> = grid(&range).chain(grid(bulk)).collect();
            values.sort_by(f64::total_cmp);
            (state, self.curve(state, values.into_iter()))
        };
        let curves: Vec<_> = self.states().zip(&bulks).map(curve).collect();
        let peak = extent(curves.iter().flat_map(|curve| &curve.1).map(|point| point.1)).end.max(1e-300);
        let (x, title) = match self.domain.is_whole() {
            true => (Axis::whole(&self.name, range, 10), "probability"),
            false => (Axis::linear(&self.name, range, 10), "density"),
        };
        canvas.heading(&self.heading, (14 + margin, top + 16), 13);
        let y = Axis::linear(title, 0.0..peak * 1.08, 4);
        let panel = canvas.panel(14 + margin..width - 30, top + 34..top + 34 + DEPTH, margin, x, y);
        for (state, curve) in curves {
            let pen = Pen(palette.colour(self.model.state_labels()[state] as usize), Mark::Dot);
            let mut points: Vec<_> = curve.iter().map(|&(x, y)| panel.at(x, y)).collect();
            // Points are rounded to pixels, so close ones would make a staircase.
            points.dedup_by(|next, last| (next.0 - last.0).abs() < 5 && (next.1 - last.1).abs() < 5);
            pen.line(canvas, &points);
            if self.domain.is_whole() && points.len() <= 80 {
                points.iter().for_each(|&point| pen.mark(canvas, point, 3));
            }
        }
    }
}
