//! The densities of a set of normal distributions: one per state, or one per component of a mixture.
//!
//! A log-density is a constant minus |W(x − mean)|², where W inverts the Cholesky factor of twice the
//! covariance. Tiles of steps go through that together; a step with a missing value is then done again alone.

use nalgebra::DMatrix;
use rand::RngExt;

use super::covariance::{Constraint, key};
use crate::buffer::{LINE, aligned, grown};
use crate::data::kind::Domain;
use crate::data::sequence::Sequence;
use crate::data::summary::Summary;
use crate::error::{Result, shown};
use crate::limits;
use crate::parameters::{Parameters, Reader};
use crate::random::Random;
use crate::special::LOG_TWO_PI;
use crate::tails::Tails;

/// The steps of the widest tile.
const TILE: usize = 32;
/// The steps of a tile along a path, where each distribution has only a few.
const PATH_TILE: usize = 16;
/// With fewer whitening factors in all full covariances, sorting a path's steps costs more than it saves.
const FEWEST_FOR_PATHS: usize = 32;
/// A density with more whitening factors than this is worth keeping between the passes of a call.
const MOST_CHEAP_FACTORS: usize = 20;
/// Values up to this many standard deviations from a mean cannot overflow a log-density.
const REACH: f64 = 1e135;
/// A column that the others explain up to this share of its variance makes a covariance singular.
const SINGULAR: f64 = 1e-14;

#[derive(Debug)]
pub(crate) struct Normals {
    pub(super) width: usize,
    pub(super) full: bool,
    /// The distributions in each state.
    pub(super) components: usize,
    pub(super) constraint: Constraint,
    /// How many covariates and lags the means follow. As many more values can be fitted exactly.
    pub(super) regressors: usize,
    pub(super) domains: Vec<Domain>,
    means: Vec<f64>,
    /// Each distribution's variances, or its covariance matrix.
    spreads: Vec<f64>,
    /// Each distribution's W: the diagonal, or the rows of the lower triangle.
    whiteners: Vec<f64>,
    /// `constants[normal * width + column]`: what the column adds to the log-density at the mean.
    constants: Vec<f64>,
    /// Each distribution's log-density at its mean.
    peaks: Vec<f64>,
}

/// The lower Cholesky factor, or why there is none.
fn factor(covariance: &[f64], width: usize) -> std::result::Result<DMatrix<f64>, String> {
    let matrix = DMatrix::from_row_slice(width, width, covariance);
    let deviation = |column: usize| matrix[(column, column)].abs().sqrt();
    for (row, column) in (0..width).flat_map(|row| (0..row).map(move |column| (row, column))) {
        let (lower, upper) = (matrix[(row, column)], matrix[(column, row)]);
        if (lower - upper).abs() > 1e-9 * deviation(row) * deviation(column) {
            return Err(format!("the matrix must be symmetric, but has {} opposite {}", shown(lower), shown(upper)));
        }
    }
    let is_regular = |factor: &DMatrix<f64>| (0..width).all(|at| factor[(at, at)] > SINGULAR.sqrt() * deviation(at));
    matrix.clone().cholesky().map(|cholesky| cholesky.unpack()).filter(is_regular).ok_or_else(|| {
        "the matrix is not positive definite; variances must be above 0 and no column may follow from the others".into()
    })
}

impl Normals {
    /// Reads `means` and either `variances` or `covariances`, with an index for `components` if there are any.
    pub(super) fn read(reader: &mut Reader<'_>, components: Option<usize>) -> Result<Self> {
        let full = reader.has("covariances");
        if full == reader.has("variances") {
            return Err(reader.error("variances", None, "give either variances or covariances"));
        }
        let key = key(full);
        let mut shape: Vec<_> = components.map(|count| (count, "components")).into_iter().collect();
        let width = reader.length("means", shape.len() + 1)?;
        shape.push((width, "columns"));
        let means = reader.numbers("means", &shape)?;
        if full && width > limits::COVARIANCE_COLUMNS {
            let cause = format!("a matrix is limited to {} columns; use variances", limits::COVARIANCE_COLUMNS);
            return Err(reader.error(key, None, cause));
        }
        shape.extend(full.then_some((width, "columns")));
        let spreads = reader.numbers(key, &shape)?;
        let (domains, whiteners, constants, peaks) = (vec![Domain::REAL; width], vec![], vec![], vec![]);
        let mut constraint = Constraint::read(reader, full, &spreads, if full { width * width } else { width })?;
        let components = components.unwrap_or(1);
        if components == 1 && constraint == Constraint::None && reader.parameters.is_shared(key) {
            constraint = Constraint::Tied;
        }
        let mut normals = Self {
            width,
            full,
            components,
            constraint,
            regressors: 0,
            domains,
            means,
            spreads,
            whiteners,
            constants,
            peaks,
        };
        for normal in 0..normals.means.len() / width {
            normals.prepare(normal).map_err(|cause| reader.error(key, Some(normal / components), cause))?;
        }
        Ok(normals)
    }

    fn prepare(&mut self, normal: usize) -> std::result::Result<(), String> {
        let width = self.width;
        // For each column, its deviation given the earlier ones, and the largest factor that W applies to it.
        let columns: Vec<(f64, f64)> = if self.full {
            let factor = factor(self.spread(normal), width)?;
            let mut inverse = DMatrix::identity(width, width);
            factor.solve_lower_triangular_mut(&mut inverse);
            inverse *= std::f64::consts::FRAC_1_SQRT_2;
            (0..width).for_each(|row| self.whiteners.extend(inverse.row(row).iter().take(row + 1)));
            (0..width).map(|column| (factor[(column, column)], inverse.column(column).amax())).collect()
        } else {
            if let Some(&variance) = self.spread(normal).iter().find(|variance| **variance <= 0.0) {
                return Err(format!("each must be above 0, not {}", shown(variance)));
            }
            let deviations = self.spread(normal).iter().map(|variance| variance.sqrt());
            let columns: Vec<_> = deviations.map(|sd| (sd, std::f64::consts::FRAC_1_SQRT_2 / sd)).collect();
            self.whiteners.extend(columns.iter().map(|column| column.1));
            columns
        };
        for (column, (deviation, gain)) in columns.into_iter().enumerate() {
            let (mean, reach) = (self.means[normal * width + column], REACH / gain);
            self.domains[column] = self.domains[column].within(mean - reach, mean + reach);
            self.constants.push(-LOG_TWO_PI / 2.0 - libm::log(deviation));
        }
        self.peaks.push(self.constants[normal * width..].iter().sum());
        Ok(())
    }

    pub(super) fn count(&self) -> usize {
        self.peaks.len()
    }

    #[inline(always)]
    pub(super) fn mean(&self, normal: usize) -> &[f64] {
        &self.means[normal * self.width..][..self.width]
    }

    pub(super) fn spread(&self, normal: usize) -> &[f64] {
        &self.spreads[normal * self.spread_size()..][..self.spread_size()]
    }

    pub(super) fn spread_size(&self) -> usize {
        if self.full { self.width * self.width } else { self.width }
    }

    /// Where a column's variance stands in a spread.
    pub(super) fn diagonal(&self, column: usize) -> usize {
        if self.full { column * (self.width + 1) } else { column }
    }

    pub(super) fn variance(&self, normal: usize, column: usize) -> f64 {
        self.spread(normal)[self.diagonal(column)]
    }

    /// A distribution's covariance matrix, in either form.
    pub(super) fn covariance(&self, normal: usize) -> DMatrix<f64> {
        if self.full {
            return DMatrix::from_row_slice(self.width, self.width, self.spread(normal));
        }
        DMatrix::from_partial_diagonal(self.width, self.width, self.spread(normal))
    }

    pub(super) fn tails(&self, normal: usize, column: usize, value: f64) -> Tails {
        Tails::normal((value - self.mean(normal)[column]) / self.variance(normal, column).sqrt())
    }

    pub(super) fn states(&self) -> usize {
        self.count() / self.components
    }

    /// The means and variances of the data as a whole.
    pub(super) fn guess(reader: &Reader<'_>, components: Option<usize>, columns: &[Summary]) -> Parameters {
        let shape: Vec<usize> = components.into_iter().chain([columns.len()]).collect();
        let each = |value: fn(&Summary) -> f64| {
            reader
                .in_every_state(&shape, &columns.iter().map(value).collect::<Vec<_>>().repeat(components.unwrap_or(1)))
        };
        reader.given().with("means", each(|column| column.mean)).with("variances", each(Summary::spread))
    }

    /// Draws a distance from the mean, by solving W × distance = noise.
    pub(super) fn deviate(&self, normal: usize, random: &mut Random, distances: &mut [f64]) {
        let mut whitener = &self.whiteners[normal * (self.whiteners.len() / self.count())..];
        for row in 0..self.width {
            let gains;
            (gains, whitener) = whitener.split_at(if self.full { row + 1 } else { 1 });
            let noise = random.sample::<f64, _>(rand_distr::StandardNormal) * std::f64::consts::FRAC_1_SQRT_2;
            let known: f64 = gains[..gains.len() - 1].iter().zip(&*distances).map(|(gain, value)| gain * value).sum();
            distances[row] = (noise - known) / gains[gains.len() - 1];
        }
    }

    pub(super) fn sample(&self, normal: usize, random: &mut Random, row: &mut [f64]) {
        self.deviate(normal, random, row);
        row.iter_mut().zip(self.mean(normal)).for_each(|(value, mean)| *value += mean);
    }

    pub(super) fn scratch_length(&self) -> usize {
        LINE + self.width * if self.full { (2 * TILE).max(self.width + 1) } else { TILE }
    }

    /// Writes `logs[normal * steps + step]` for the whole of `sequence`.
    pub(super) fn log_densities(&self, sequence: Sequence<'_>, logs: &mut [f64], scratch: &mut [f64]) {
        let scratch = aligned(scratch);
        let any_missing = hmm_vector::fastest(
            #[inline(always)]
            || {
                if self.width == 1 {
                    self.one_column(sequence.numbers(0), logs);
                } else {
                    let done = self.tiles::<TILE>(&sequence, 0, logs, scratch);
                    let done = self.tiles::<4>(&sequence, done, logs, scratch);
                    self.tiles::<1>(&sequence, done, logs, scratch);
                }
                logs[..sequence.steps()].iter().fold(0, |any, log| any | u64::from(log.is_nan())) != 0
            },
        );
        if any_missing {
            for (normal, logs) in logs.chunks_exact_mut(sequence.steps()).enumerate() {
                if self.full {
                    self.marginalise_full(normal, &sequence, logs, scratch);
                } else {
                    self.marginalise_diagonal(normal, &sequence, logs);
                }
            }
        }
    }

    #[inline(always)]
    fn one_column(&self, values: &[f64], logs: &mut [f64]) {
        for (normal, &peak) in self.peaks.iter().enumerate() {
            let (mean, gain) = (self.means[normal], self.whiteners[normal]);
            let share = values.len().div_ceil(self.count());
            hmm_vector::prefetch(values, values.len() + normal * share, share);
            for (log, &value) in logs[normal * values.len()..].iter_mut().zip(values) {
                [*log] = diagonal_tile(&[[value]], &[mean], &[gain], peak);
            }
        }
    }

    /// Does whole tiles of `T` steps from `first` on, and returns the first step left over.
    #[inline(always)]
    fn tiles<const T: usize>(
        &self,
        sequence: &Sequence<'_>,
        first: usize,
        logs: &mut [f64],
        scratch: &mut [f64],
    ) -> usize {
        let (steps, width) = (sequence.steps(), self.width);
        let (values, centred) = scratch.as_chunks_mut::<T>().0.split_at_mut(width);
        let mut first = first;
        while first + T <= steps {
            for (column, values) in values.iter_mut().enumerate() {
                values.copy_from_slice(&sequence.numbers(column)[first..first + T]);
            }
            for normal in 0..self.count() {
                // Several columns of several chunks are more streams than the processor follows by itself. Asking
                // for a few at a time lets them arrive during the arithmetic.
                let mut column = normal;
                while T == TILE && column < width {
                    hmm_vector::prefetch(sequence.numbers(column), first + T, T);
                    column += self.count();
                }
                logs[normal * steps + first..][..T].copy_from_slice(&self.tile(normal, values, centred));
            }
            first += T;
        }
        first
    }

    /// One distribution's log-densities of `values[column][step]`.
    #[inline(always)]
    fn tile<const T: usize>(&self, normal: usize, values: &[[f64; T]], centred: &mut [[f64; T]]) -> [f64; T] {
        let size = if self.full { self.width * (self.width + 1) / 2 } else { self.width };
        let (mean, whitener) = (self.mean(normal), &self.whiteners[normal * size..][..size]);
        match self.full {
            true => full_tile(values, mean, whitener, self.peaks[normal], &mut centred[..self.width]),
            false => diagonal_tile(values, mean, whitener, self.peaks[normal]),
        }
    }

    /// Whether computing a density again is as quick as keeping it in memory.
    pub(crate) fn is_cheap(&self) -> bool {
        self.whiteners.len() <= MOST_CHEAP_FACTORS * self.count()
    }

    /// Whether [`Normals::along_path`] is quicker than [`Normals::log_densities`] on so many steps.
    pub(crate) fn is_quicker_along_path(&self, steps: usize) -> bool {
        let repays_sorting = self.whiteners.len() >= FEWEST_FOR_PATHS && steps >= 2 * PATH_TILE;
        self.count() > 2 && (!self.full || repays_sorting)
    }

    /// Writes each step's log-density under its own one of `normals`, in any order. A missing value gives NaN.
    pub(crate) fn along_path(
        &self,
        sequence: Sequence<'_>,
        normals: &[u32],
        logs: &mut [f64],
        order: &mut Vec<u32>,
        scratch: &mut Vec<f64>,
    ) {
        (0..self.width).for_each(|column| hmm_vector::prefetch(sequence.numbers(column), 0, normals.len()));
        if !self.full {
            return self.diagonal_along_path(sequence, normals, logs);
        }
        let ends = sort_steps(normals, self.count(), order);
        let scratch = aligned(grown(scratch, self.scratch_length()));
        let [whole, tiles @ ..] = scratch.as_chunks_mut::<PATH_TILE>().0 else { return };
        let (values, centred) = tiles.split_at_mut(self.width);
        hmm_vector::fastest(
            #[inline(always)]
            || {
                let mut first = 0;
                for (normal, &end) in ends.iter().enumerate() {
                    for steps in order[first..end].chunks(PATH_TILE) {
                        for (column, values) in values.iter_mut().enumerate() {
                            let numbers = sequence.numbers(column);
                            values.iter_mut().zip(steps).for_each(|(value, &step)| *value = numbers[step as usize]);
                        }
                        *whole = self.tile(normal, values, centred);
                        logs[first..][..steps.len()].copy_from_slice(&whole[..steps.len()]);
                        first += steps.len();
                    }
                }
            },
        );
    }

    fn diagonal_along_path(&self, sequence: Sequence<'_>, normals: &[u32], logs: &mut [f64]) {
        logs.iter_mut().zip(normals).for_each(|(log, &normal)| *log = self.peaks[normal as usize]);
        let whiteners = &self.whiteners[..self.means.len()];
        for column in 0..self.width {
            for ((log, &value), &normal) in logs.iter_mut().zip(sequence.numbers(column)).zip(normals) {
                let at = normal as usize * self.width + column;
                [*log] = diagonal_tile(&[[value]], &[self.means[at]], &[whiteners[at]], *log);
            }
        }
    }

    fn marginalise_diagonal(&self, normal: usize, sequence: &Sequence<'_>, logs: &mut [f64]) {
        for (step, log) in logs.iter_mut().enumerate().filter(|(_, log)| log.is_nan()) {
            let terms = (0..self.width).map(|column| {
                let at = normal * self.width + column;
                let white = (sequence.numbers(column)[step] - self.means[at]) * self.whiteners[at];
                self.constants[at] - white * white
            });
            *log = terms.filter(|term| !term.is_nan()).fold(0.0, |sum, term| sum + term);
        }
    }

    /// Factorises the covariance of the observed columns in `scratch`, again whenever they change.
    fn marginalise_full(&self, normal: usize, sequence: &Sequence<'_>, logs: &mut [f64], scratch: &mut [f64]) {
        let (width, mean, covariance) = (self.width, self.mean(normal), self.spread(normal));
        let (white, factor) = scratch.split_at_mut(width);
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b);
        let observed = |step: usize| (0..width).filter(move |&column| !sequence.numbers(column)[step].is_nan());
        let mut factorised = None;
        let mut peak = 0.0;
        for (step, log) in logs.iter_mut().enumerate().filter(|(_, log)| log.is_nan()) {
            if factorised.is_none_or(|earlier| !observed(earlier).eq(observed(step))) {
                factorised = Some(step);
                peak = 0.0;
                for (i, row) in observed(step).enumerate() {
                    for (j, column) in observed(step).enumerate().take(i + 1) {
                        let rest =
                            covariance[row * width + column] - dot(&factor[i * width..][..j], &factor[j * width..]);
                        let least = covariance[row * width + row] * SINGULAR;
                        factor[i * width + j] =
                            if i == j { rest.max(least).sqrt() } else { rest / factor[j * width + j] };
                    }
                    peak -= LOG_TWO_PI / 2.0 + libm::log(factor[i * width + i]);
                }
            }
            *log = peak;
            for (i, column) in observed(step).enumerate() {
                let rest = sequence.numbers(column)[step] - mean[column] - dot(&factor[i * width..][..i], white);
                white[i] = rest / factor[i * width + i];
                *log -= white[i] * white[i] / 2.0;
            }
        }
    }
}

/// Sets `order` to the steps sorted by their `keys`, which are below `count`, and returns where each key's steps end.
fn sort_steps(keys: &[u32], count: usize, order: &mut Vec<u32>) -> Vec<usize> {
    let mut places = vec![0; count];
    keys.iter().for_each(|&key| places[key as usize] += 1);
    let mut first = 0;
    for place in &mut places {
        first += std::mem::replace(place, first);
    }
    order.resize(keys.len(), 0);
    for (step, &key) in (0..).zip(keys) {
        order[places[key as usize]] = step;
        places[key as usize] += 1;
    }
    places
}

#[inline(always)]
fn diagonal_tile<const T: usize>(values: &[[f64; T]], mean: &[f64], whitener: &[f64], peak: f64) -> [f64; T] {
    let mut logs = [peak; T];
    for ((values, mean), gain) in values.iter().zip(mean).zip(whitener) {
        for step in 0..T {
            let white = (values[step] - mean) * gain;
            logs[step] -= white * white;
        }
    }
    logs
}

#[inline(always)]
fn full_tile<const T: usize>(
    values: &[[f64; T]],
    mean: &[f64],
    mut whitener: &[f64],
    peak: f64,
    centred: &mut [[f64; T]],
) -> [f64; T] {
    let mut logs = [peak; T];
    for (row, (&values, &mean)) in values.iter().zip(mean).enumerate() {
        let (gains, own) = (&whitener[..row], whitener[row]);
        whitener = &whitener[row + 1..];
        // A local copy: the compiler cannot tell that `centred` overlaps no input, and would not vectorise.
        let mut white = values;
        white.iter_mut().for_each(|value| *value -= mean);
        centred[row] = white;
        white.iter_mut().for_each(|value| *value *= own);
        for (centred, gain) in centred.iter().zip(gains) {
            for step in 0..T {
                white[step] += centred[step] * gain;
            }
        }
        for step in 0..T {
            logs[step] -= white[step] * white[step];
        }
    }
    logs
}
