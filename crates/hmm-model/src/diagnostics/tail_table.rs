//! The tails of one column in every state, for a long sequence in which nothing but the value decides them.
//!
//! Counts repeat, so each is worked out once. For other numbers, the log-odds L(x) = log P(X < x) − log P(X > x) is
//! smooth, and an absolute error in it is a relative one in both tails. So the values are cut into panels, and on each
//! L is replaced by its Chebyshev series (Trefethen 2013, chapters 3 and 8). A series that has not converged is not used.

use std::f64::consts::PI;

use rustc_hash::FxHashMap;

use crate::data::Strided;
use crate::model::Part;
use crate::numerics::math;

/// The most tails of counts that are remembered.
const MOST_REMEMBERED: usize = 1 << 20;
/// A shorter sequence would not repay the series.
const FEWEST_STEPS: usize = 2048;
/// The values from which the edges of the panels are chosen.
const SAMPLE: usize = 1024;
const PANELS: usize = 40;
const DEGREE: usize = 15;
/// The last coefficients of a series must be this small, or as small a share of a larger L.
const TOLERANCE: f64 = 2e-12;
/// The states whose series are summed together.
const LANES: usize = 4;

/// The steps whose series are summed side by side, since each sum is a long chain of operations.
const IN_STEP: usize = 4;

/// A coefficient of each order, for each of [`LANES`] states.
type Series = [[f64; LANES]; DEGREE + 1];

pub(super) struct TailTable<'a> {
    source: TailSource<'a>,
    form: Form,
    /// The probabilities below and above each step's value, as `[step * stride + state]`. Each has half of the
    /// probability at the value. They are NaN where the table cannot say.
    below: Vec<f64>,
    above: Vec<f64>,
    stride: usize,
}

/// One column of a part.
struct TailSource<'a> {
    part: &'a Part,
    column: usize,
    states: usize,
    row: Vec<f64>,
}

enum Form {
    /// Where the tails of each count that has occurred begin.
    Counts { places: FxHashMap<u64, usize>, tails: Vec<[f64; 2]> },
    /// The edges of the panels, and the series of each panel for one group of states after another.
    Curves { edges: Vec<f64>, series: Vec<Series> },
}

impl TailSource<'_> {
    fn halved_tails(&mut self, state: usize, count: f64) -> [f64; 2] {
        self.row[self.column] = count;
        let tails = self.part.family.plain_tails(state, self.column, &[], &self.row);
        tails.map_or([f64::NAN; 2], |[below, at, above]| [below + at / 2.0, above + at / 2.0])
    }

    /// L at a value, or NaN at a point mass.
    fn log_odds(&mut self, state: usize, value: f64) -> f64 {
        self.row[self.column] = value;
        let tails = self.part.family.tails(state, self.column, &[], &self.row);
        tails.filter(|tails| tails.at == f64::NEG_INFINITY).map_or(f64::NAN, |tails| tails.below - tails.above)
    }

    /// The coefficients of L between two values, unless they do not converge. `cosines[k]` is cos(kπ / [`DEGREE`]).
    fn series(&mut self, state: usize, [low, high]: [f64; 2], cosines: &[f64]) -> Option<[f64; DEGREE + 1]> {
        // The nodes include both ends, so no step of a rising function can hide from them.
        let node = |cosine: f64| (low * (1.0 - cosine) + high * (1.0 + cosine)) / 2.0;
        let odds: [f64; DEGREE + 1] = std::array::from_fn(|at| self.log_odds(state, node(cosines[at])));
        let half_at_ends = |at: usize| if at.is_multiple_of(DEGREE) { 0.5 } else { 1.0 };
        let coefficients = std::array::from_fn(|order| {
            let term = |at: usize| half_at_ends(at) * odds[at] * cosines[order * at % (2 * DEGREE)];
            (0..=DEGREE).map(term).sum::<f64>() * half_at_ends(order) * 2.0 / DEGREE as f64
        });
        let size = odds.iter().fold(f64::INFINITY, |least, odds| least.min(odds.abs())).max(1.0);
        let is_small = |coefficient: &f64| coefficient.is_finite() && coefficient.abs() <= TOLERANCE * size;
        coefficients[DEGREE - 2..].iter().all(is_small).then_some(coefficients)
    }

    fn curves(&mut self, values: Strided<'_>) -> Option<Form> {
        let sampled = (0..values.steps()).step_by(values.steps() / SAMPLE).map(|step| values.get(step));
        let mut sample: Vec<f64> = sampled.filter(|value| !value.is_nan()).collect();
        sample.sort_unstable_by(f64::total_cmp);
        // Values are sparse near the ends, so a panel there has fewer of them.
        let last = sample.len().checked_sub(1)? as f64;
        let edge = |at: usize| sample[(last * math::versine(PI * at as f64 / PANELS as f64) / 2.0).round() as usize];
        let mut edges: Vec<f64> = (0..=PANELS).map(edge).collect();
        edges.dedup();

        let cosines: Vec<f64> = (0..2 * DEGREE).map(|k| libm::cos(PI * k as f64 / DEGREE as f64)).collect();
        let groups = self.states.div_ceil(LANES);
        let mut series = vec![[[f64::NAN; LANES]; DEGREE + 1]; (edges.len() - 1) * groups];
        for (ends, of_panel) in edges.windows(2).zip(series.chunks_exact_mut(groups)) {
            for state in 0..self.states {
                let coefficients = self.series(state, [ends[0], ends[1]], &cosines).into_iter().flatten();
                for (slots, coefficient) in of_panel[state / LANES].iter_mut().zip(coefficients) {
                    slots[state % LANES] = coefficient;
                }
            }
        }
        Some(Form::Curves { edges, series })
    }
}

/// Sums each of the `series` at its point from −1 to 1 (Clenshaw 1955).
#[inline(always)]
fn sum_series(series: [&Series; IN_STEP], points: [f64; IN_STEP]) -> [[f64; LANES]; IN_STEP] {
    let (mut next, mut later) = ([[0.0; LANES]; IN_STEP], [[0.0; LANES]; IN_STEP]);
    for order in (0..=DEGREE).rev() {
        for at in 0..IN_STEP {
            let factor = if order > 0 { 2.0 * points[at] } else { points[at] };
            let sum = std::array::from_fn(|lane| (series[at][order][lane] - later[at][lane]) + factor * next[at][lane]);
            later[at] = std::mem::replace(&mut next[at], sum);
        }
    }
    next
}

impl<'a> TailTable<'a> {
    /// A table for the `values` of one of a part's columns, if one pays.
    pub fn new(part: &'a Part, column: usize, states: usize, values: Strided<'_>, is_count: bool) -> Option<Self> {
        let mut source = TailSource { part, column, states, row: vec![f64::NAN; part.row_length()] };
        let form = match is_count {
            true => Form::Counts { places: FxHashMap::default(), tails: Vec::new() },
            false if values.steps() >= FEWEST_STEPS => source.curves(values)?,
            false => return None,
        };
        Some(Self { source, form, below: Vec::new(), above: Vec::new(), stride: states.next_multiple_of(LANES) })
    }

    /// Works out the tails of some steps, in place of those before.
    pub fn load(&mut self, values: &[f64]) {
        let Self { source, below, above, stride, .. } = self;
        for side in [&mut *below, &mut *above] {
            side.clear();
            side.resize(values.len() * *stride, f64::NAN);
        }
        match &mut self.form {
            Form::Counts { places, tails } => {
                for (step, &count) in values.iter().enumerate().filter(|(_, count)| !count.is_nan()) {
                    let place = match places.get(&(count as u64)) {
                        Some(&place) => place,
                        None if tails.len() >= MOST_REMEMBERED => continue,
                        None => {
                            let place = tails.len();
                            places.insert(count as u64, place);
                            tails.extend((0..source.states).map(|state| source.halved_tails(state, count)));
                            place
                        }
                    };
                    for (at, &known) in (step * *stride..).zip(&tails[place..][..source.states]) {
                        [below[at], above[at]] = known;
                    }
                }
            }
            Form::Curves { edges, series } => hmm_vector::fastest(
                #[inline(always)]
                || {
                    write_log_odds(edges, series, values, below);
                    for (below, above) in below.iter_mut().zip(above) {
                        let ratio = math::exp(-below.abs());
                        let larger = 1.0 / (1.0 + ratio);
                        (*below, *above) =
                            if *below < 0.0 { (ratio * larger, larger) } else { (larger, ratio * larger) };
                    }
                },
            ),
        }
    }

    /// The probabilities below and above the value of a loaded step in each state, or NaN.
    #[inline]
    pub fn row(&self, step: usize) -> [&[f64]; 2] {
        [&self.below[step * self.stride..][..self.stride], &self.above[step * self.stride..][..self.stride]]
    }
}

/// Writes a row of L for each of the `values` that lies within the `edges`.
#[inline(always)]
fn write_log_odds(edges: &[f64], series: &[Series], values: &[f64], rows: &mut [f64]) {
    let groups = rows.len() / (values.len() * LANES);
    if series.is_empty() {
        return;
    }
    for (values, rows) in values.chunks(IN_STEP).zip(rows.as_chunks_mut::<LANES>().0.chunks_mut(IN_STEP * groups)) {
        // A value outside the edges keeps the point NaN.
        let (mut panels, mut points) = ([0; IN_STEP], [f64::NAN; IN_STEP]);
        for (at, &value) in values.iter().enumerate() {
            // Counting has no branch, unlike searching.
            let mut edges_below = 0;
            for &edge in edges {
                edges_below += usize::from(edge < value);
            }
            let Some(&[low, high]) = edges.get(edges_below.wrapping_sub(1)..edges_below + 1) else { continue };
            panels[at] = edges_below - 1;
            points[at] = ((value - low) - (high - value)) / (high - low);
        }
        for group in 0..groups {
            let sums = sum_series(std::array::from_fn(|at| &series[panels[at] * groups + group]), points);
            rows.chunks_exact_mut(groups).zip(sums).for_each(|(row, odds)| row[group] = odds);
        }
    }
}
