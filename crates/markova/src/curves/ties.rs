//! Covariates that the data fix from others, such as a square, a threshold or a product.
//!
//! A curve moves one covariate and holds the others at their means. But no row has x = 10 and x² = 700, so a covariate
//! that is tied to the moving one must move with it.

use nalgebra::{DMatrix, DVector};

/// A covariate is a function of another if a smooth curve leaves at most this share of its variance. One jump, as at a
/// threshold, leaves about 2 / rows.
const ROUGHEST: f64 = 0.02;
/// So few distinct values, such as months or hours, are too far apart to show smoothness.
const FEW_VALUES: usize = 24;
/// A covariate that turns more often as another grows, as the weather does with time, leaves that other free.
const MOST_TURNS: usize = 4;
/// A product may leave this share of its variance, for rounding in the table.
const PRODUCT_TOLERANCE: f64 = 1e-4;

/// One covariate as a function of another: points in increasing order of x, with straight lines between them.
pub(super) struct Function(Vec<(f64, f64)>);

impl Function {
    /// The function that gives `y` from `x`, if the rows show one and neither is constant.
    pub fn find(x: &[f64], y: &[f64]) -> Option<Self> {
        let mut pairs: Vec<(f64, f64)> = x.iter().zip(y).map(|(x, y)| (*x, *y)).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        // A panel repeats each person's values, which is no sign of a function.
        pairs.dedup();
        let rounding = 1e-9 * (pairs.last()?.0 - pairs[0].0);
        let groups: Vec<&[(f64, f64)]> = pairs.chunk_by(|a, b| b.0 - a.0 <= rounding).collect();
        let points: Vec<(f64, f64)> = groups.iter().map(|group| (group[0].0, mean(ys(group)))).collect();
        let total = squares(ys(&pairs));
        if points.len() < 2 || ys(&pairs).all(|y| y == pairs[0].1) {
            return None;
        }
        let mut unexplained: f64 = groups.iter().map(|group| squares(ys(group))).sum();
        let function = Self(points);
        let count = function.0.len();
        let is_formula = if count > FEW_VALUES || x.len() < 2 * count {
            let miss = |near: &[(f64, f64)]| near[1].1 - between(near[0], near[2], near[1].0);
            unexplained += function.0.windows(3).map(|near| miss(near).powi(2)).sum::<f64>();
            // A random walk is smooth beside its variance too, but turns at every other point.
            4 * function.turns() <= count
        } else {
            // The ages of a few people fix all else about them, by no rule.
            function.is_on_a_grid() || function.turns() <= 1
        };
        (is_formula && unexplained <= ROUGHEST * total).then_some(function)
    }

    /// Whether its points are evenly spaced, but for a few that are missing.
    fn is_on_a_grid(&self) -> bool {
        let gaps = || self.0.windows(2).map(|pair| pair[1].0 - pair[0].0);
        mean(gaps()) <= 1.5 * gaps().fold(f64::INFINITY, f64::min)
    }

    pub fn at(&self, x: f64) -> f64 {
        let after = self.0.partition_point(|point| point.0 < x).clamp(1, self.0.len() - 1);
        between(self.0[after - 1], self.0[after], x)
    }

    /// How often it changes between rising and falling.
    fn turns(&self) -> usize {
        let changes = self.0.windows(2).map(|pair| pair[1].1 - pair[0].1).filter(|change| *change != 0.0);
        let rises: Vec<bool> = changes.map(|change| change > 0.0).collect();
        rises.windows(2).filter(|pair| pair[0] != pair[1]).count()
    }
}

/// Whether the rows lie on a curve that gives `y` several values for one `x`, as a circle of sine and cosine does.
pub(super) fn is_many_valued(x: &[f64], y: &[f64]) -> bool {
    let squares: Vec<f64> = y.iter().map(|y| y * y).collect();
    Function::find(y, x).is_some_and(|inverse| inverse.turns() <= MOST_TURNS) || Function::find(x, &squares).is_some()
}

/// One covariate as a linear combination of some factors, the moving covariates, and the products of the two.
pub(super) struct Product {
    factors: usize,
    /// The mean of each factor, and then of each moving covariate.
    centres: Vec<f64>,
    coefficients: DVector<f64>,
}

impl Product {
    /// The combination that gives `y` exactly, if there is one.
    pub fn find(factors: &[&[f64]], moving: &[&[f64]], y: &[f64]) -> Option<Self> {
        let columns = [factors, moving].concat();
        let (total, width) = (squares(y.iter().copied()), (factors.len() + 1) * (moving.len() + 1));
        if y.iter().all(|value| *value == y[0]) || y.len() < 2 * width {
            return None;
        }
        let centres: Vec<f64> = columns.iter().map(|column| mean(column.iter().copied())).collect();
        let rows =
            (0..y.len()).flat_map(|row| terms(columns.iter().map(|column| column[row]), &centres, factors.len()));
        let mut design = DMatrix::from_row_iterator(y.len(), width, rows);
        let norms = design.column_iter().map(|column| column.norm().max(f64::MIN_POSITIVE));
        let norms = DVector::from_iterator(width, norms);
        design.column_iter_mut().zip(&norms).for_each(|(mut column, norm)| column /= *norm);
        let y = DVector::from_column_slice(y);
        // A small ridge copes with terms that repeat others.
        let gram = design.tr_mul(&design) + DMatrix::identity(width, width) * 1e-12;
        let solution = gram.cholesky()?.solve(&design.tr_mul(&y));
        let is_exact = (design * &solution - y).norm_squared() <= PRODUCT_TOLERANCE * total;
        is_exact.then(|| Self { factors: factors.len(), centres, coefficients: solution.component_div(&norms) })
    }

    /// The value where the factors and then the moving covariates have these `values`.
    pub fn at(&self, values: impl Iterator<Item = f64>) -> f64 {
        terms(values, &self.centres, self.factors)
            .iter()
            .zip(&self.coefficients)
            .map(|(term, weight)| term * weight)
            .sum()
    }
}

/// 1 and each moving covariate, times 1 and each factor. The `factors` come first among the `values`.
fn terms(values: impl Iterator<Item = f64>, centres: &[f64], factors: usize) -> Vec<f64> {
    let centred: Vec<f64> = values.zip(centres).map(|(value, centre)| value - centre).collect();
    let (factors, moving) = centred.split_at(factors);
    [1.0].iter().chain(moving).flat_map(|value| [1.0].iter().chain(factors).map(move |factor| value * factor)).collect()
}

/// The values in increasing order, each once.
pub(super) fn distinct(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values.dedup();
    values
}

pub(super) fn mean(values: impl Iterator<Item = f64> + Clone) -> f64 {
    values.clone().sum::<f64>() / values.count().max(1) as f64
}

/// The sum of squares about the mean.
fn squares(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let centre = mean(values.clone());
    values.map(|value| (value - centre).powi(2)).sum()
}

fn ys(points: &[(f64, f64)]) -> impl Iterator<Item = f64> + Clone {
    points.iter().map(|point| point.1)
}

fn between((x0, y0): (f64, f64), (x1, y1): (f64, f64), x: f64) -> f64 {
    y0 + (y1 - y0) * ((x - x0) / (x1 - x0))
}
