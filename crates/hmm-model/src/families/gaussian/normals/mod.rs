//! The parameters of a set of normal distributions: one per state, or one per component of a mixture.
//!
//! Each has a whitener W, which inverts the Cholesky factor of twice its covariance. Densities and draws both use it.

mod densities;
mod estimates;
mod gaps;
mod moments;
mod products;

use nalgebra::DMatrix;
use rand::RngExt;

pub(super) use self::gaps::Gaps;
use self::gaps::Marginals;
pub(super) use self::moments::padded;
pub(super) use self::products::add_products;
use super::covariance::{Constraint, key};
use crate::data::{Domain, Summary};
use crate::error::{Result, shown};
use crate::limits;
use crate::numerics::LOG_TWO_PI;
use crate::parameters::{Parameters, Reader};
use crate::random::Random;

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
    /// One for each distribution with a covariance matrix.
    marginals: Vec<Marginals>,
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

/// A draw of a whitened distance, whose density is proportional to exp(−z²).
#[inline]
fn white_noise(random: &mut Random) -> f64 {
    random.sample::<f64, _>(rand_distr::StandardNormal) * std::f64::consts::FRAC_1_SQRT_2
}

impl Normals {
    /// The keys of a part with one distribution in each state.
    pub(super) const KEYS: &[&str] = &["constraint", "means", "variances", "covariances"];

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
            marginals: Vec::new(),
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
            self.marginals.push(Marginals::default());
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

    /// The factors that whiten one distribution: a diagonal, or a lower triangle row by row.
    #[inline(always)]
    fn whitener(&self, normal: usize) -> &[f64] {
        let size = if self.full { self.width * (self.width + 1) / 2 } else { self.width };
        &self.whiteners[normal * size..][..size]
    }

    /// Where a column's variance stands in a spread.
    pub(super) fn diagonal(&self, column: usize) -> usize {
        if self.full { column * (self.width + 1) } else { column }
    }

    pub(super) fn variance(&self, normal: usize, column: usize) -> f64 {
        self.spread(normal)[self.diagonal(column)]
    }

    /// The inverse of a distribution's covariance matrix, which is 2 WᵀW.
    pub(super) fn precision(&self, normal: usize) -> DMatrix<f64> {
        let packed = self.whitener(normal);
        let whitener = DMatrix::from_fn(self.width, self.width, |row, column| match self.full {
            true if column <= row => packed[row * (row + 1) / 2 + column],
            false if column == row => packed[row],
            _ => 0.0,
        });
        whitener.tr_mul(&whitener) * 2.0
    }

    /// A value's distance from the mean of its column, in standard deviations.
    pub(super) fn z(&self, normal: usize, column: usize, value: f64) -> f64 {
        (value - self.mean(normal)[column]) / self.variance(normal, column).sqrt()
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
    #[inline]
    pub(super) fn deviate(&self, normal: usize, random: &mut Random, distances: &mut [f64]) {
        let mut whitener = self.whitener(normal);
        for row in 0..self.width {
            let gains;
            (gains, whitener) = whitener.split_at(if self.full { row + 1 } else { 1 });
            let noise = white_noise(random);
            let known: f64 = gains[..gains.len() - 1].iter().zip(&*distances).map(|(gain, value)| gain * value).sum();
            distances[row] = (noise - known) / gains[gains.len() - 1];
        }
    }

    #[inline]
    pub(super) fn sample(&self, normal: usize, random: &mut Random, row: &mut [f64]) {
        // With one column, the loops would cost more than the draw.
        if let [value] = row {
            *value = self.means[normal] + white_noise(random) / self.whiteners[normal];
            return;
        }
        self.deviate(normal, random, row);
        row.iter_mut().zip(self.mean(normal)).for_each(|(value, mean)| *value += mean);
    }
}
