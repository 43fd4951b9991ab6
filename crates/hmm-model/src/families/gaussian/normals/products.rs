//! Weighted sums of the products of every two columns, which full covariances and regressions are estimated from.

use hmm_vector::{Isa, Task, Vector};

use crate::buffer::aligned;
use crate::numerics::BATCH;

/// A tile of the matrix has this many rows, whose sums with a few columns stay in registers.
const HEIGHT: usize = 3;
/// The most lanes that a vector has.
const WIDEST: usize = 8;

/// Adds the weighted sum of each of `rows[row * weights.len() + step]` to `first`, and those of their products to the
/// lower triangle of the matrix `second`. The rows must be [`padded`](super::padded).
pub(crate) fn add_products(rows: &[f64], weights: &[f64], first: &mut [f64], second: &mut [f64]) {
    Isa::best().dispatch(Products { rows, weights, first, second });
}

struct Products<'a> {
    rows: &'a [f64],
    weights: &'a [f64],
    first: &'a mut [f64],
    second: &'a mut [f64],
}

impl Task for Products<'_> {
    type Output = ();

    fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(mut self) {
        let mut weighted = [0.0; HEIGHT * BATCH + WIDEST];
        let weighted = &mut aligned(&mut weighted)[..HEIGHT * self.weights.len()];
        Double::enter(
            #[inline(always)]
            || {
                for top in (0..self.first.len()).step_by(HEIGHT) {
                    self.add_band::<Double>(top, weighted);
                }
            },
        );
    }
}

impl Products<'_> {
    /// Adds the sums of up to [`HEIGHT`] rows from `top` on. `weighted` has room for so many rows.
    #[inline(always)]
    fn add_band<V: Vector>(&mut self, top: usize, weighted: &mut [f64]) {
        let (length, end) = (self.weights.len(), self.first.len().min(top + HEIGHT));
        for (row, weighted) in (top..end).zip(weighted.chunks_exact_mut(length)) {
            let values = self.rows[row * length..].chunks_exact(V::WIDTH).zip(self.weights.chunks_exact(V::WIDTH));
            let mut sum = V::constant(0.0);
            for (slot, (values, weights)) in weighted.chunks_exact_mut(V::WIDTH).zip(values) {
                let product = V::load(values) * V::load(weights);
                product.store(slot);
                sum = sum + product;
            }
            self.first[row] += std::hint::black_box(sum).total();
        }
        let mut column = 0;
        while column < end {
            column += match end - column {
                1 => self.add_tile::<V, 1>(top, column, weighted),
                2 => self.add_tile::<V, 2>(top, column, weighted),
                3 | 5 | 6 => self.add_tile::<V, 3>(top, column, weighted),
                _ => self.add_tile::<V, 4>(top, column, weighted),
            };
        }
    }

    /// Adds the dot products of the `weighted` rows with `COLUMNS` rows from `first_column` on. Returns `COLUMNS`.
    #[inline(always)]
    fn add_tile<V: Vector, const COLUMNS: usize>(
        &mut self,
        top: usize,
        first_column: usize,
        weighted: &[f64],
    ) -> usize {
        let (length, width) = (self.weights.len(), self.first.len());
        let left: [&[f64]; HEIGHT] = std::array::from_fn(|row| &weighted[row * length..][..length]);
        let right: [&[f64]; COLUMNS] = std::array::from_fn(|at| &self.rows[(first_column + at) * length..][..length]);
        let mut sums = [[V::constant(0.0); HEIGHT]; COLUMNS];
        let mut step = 0;
        while step + V::WIDTH <= length {
            let mut factors = [V::constant(0.0); HEIGHT];
            for row in 0..HEIGHT {
                factors[row] = V::load(&left[row][step..step + V::WIDTH]);
            }
            for at in 0..COLUMNS {
                let values = V::load(&right[at][step..step + V::WIDTH]);
                for row in 0..HEIGHT {
                    sums[at][row] = factors[row].mul_add(values, sums[at][row]);
                }
            }
            step += V::WIDTH;
        }
        // If the compiler sees how the lanes are added up, it narrows the loop above.
        for (column, sums) in (first_column..).zip(std::hint::black_box(&sums)) {
            for row in top.max(column)..width.min(top + HEIGHT) {
                self.second[row * width + column] += sums[row - top].total();
            }
        }
        COLUMNS
    }
}
