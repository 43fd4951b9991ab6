//! Turning the rows of a matrix into columns.

use crate::{Isa, Task, Vector};

/// The rows that go through the registers together.
const ROWS: usize = 8;

/// Sets `to[column * to_stride + row]` to `from[row * from_stride + column]`, for a `shape` of rows and columns.
#[inline]
pub fn transpose(shape: [usize; 2], from: &[f64], from_stride: usize, to: &mut [f64], to_stride: usize) {
    Isa::best().dispatch(Transposition { shape, from, from_stride, to, to_stride });
}

struct Transposition<'a> {
    shape: [usize; 2],
    from: &'a [f64],
    from_stride: usize,
    to: &'a mut [f64],
    to_stride: usize,
}

impl Transposition<'_> {
    /// Moves the block of [`ROWS`] rows, each one vector wide, that begins at `row` and `column`.
    #[inline(always)]
    fn move_block<V: Vector>(&mut self, row: usize, column: usize) {
        let mut vectors = [V::constant(0.0); ROWS];
        for (at, vector) in vectors.iter_mut().enumerate() {
            *vector = V::load(&self.from[(row + at) * self.from_stride + column..]);
        }
        V::scatter_eights(
            vectors,
            #[inline(always)]
            |lane, run| self.to[(column + lane) * self.to_stride + row..][..ROWS].copy_from_slice(&run),
        );
    }

    /// The last block of each side is moved back to fit. The longer side is walked once, as it may not fit the cache.
    #[inline(always)]
    fn move_blocks<V: Vector>(&mut self) {
        let [rows, columns] = self.shape;
        let (down, across) = (rows.div_ceil(ROWS), columns.div_ceil(V::WIDTH));
        let is_tall = rows > columns;
        let (outer, inner) = if is_tall { (down, across) } else { (across, down) };
        for slow in 0..outer {
            for quick in 0..inner {
                let (row, column) = if is_tall { (slow, quick) } else { (quick, slow) };
                self.move_block::<V>((row * ROWS).min(rows - ROWS), (column * V::WIDTH).min(columns - V::WIDTH));
            }
        }
    }

    fn move_singly(&mut self) {
        let [rows, columns] = self.shape;
        for row in 0..rows {
            for (column, &value) in self.from[row * self.from_stride..][..columns].iter().enumerate() {
                self.to[column * self.to_stride + row] = value;
            }
        }
    }
}

impl Task for Transposition<'_> {
    type Output = ();

    fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(mut self) {
        let [rows, columns] = self.shape;
        match (rows, columns) {
            (ROWS.., _) if columns >= Double::WIDTH => Double::enter(
                #[inline(always)]
                || self.move_blocks::<Double>(),
            ),
            (ROWS.., _) if columns >= Double::Narrow::WIDTH => Double::Narrow::enter(
                #[inline(always)]
                || self.move_blocks::<Double::Narrow>(),
            ),
            _ => self.move_singly(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_is_transposed_and_the_gaps_are_left_alone() {
        let shapes = (0..20).flat_map(|rows| (0..20).map(move |columns| [rows, columns]));
        for (shape @ [rows, columns], isa) in
            shapes.flat_map(|shape| Isa::available().into_iter().map(move |isa| (shape, isa)))
        {
            let (from_stride, to_stride) = (columns + 2, rows + 3);
            let from: Vec<f64> = (0..rows * from_stride).map(|at| at as f64).collect();
            let mut to = vec![-1.0; columns * to_stride];
            isa.dispatch(Transposition { shape, from: &from, from_stride, to: &mut to, to_stride });
            for (at, &value) in to.iter().enumerate() {
                let (column, row) = (at / to_stride, at % to_stride);
                let wanted = if row < rows { from[row * from_stride + column] } else { -1.0 };
                assert_eq!(value, wanted, "{shape:?} on {}", isa.name());
            }
        }
    }
}
