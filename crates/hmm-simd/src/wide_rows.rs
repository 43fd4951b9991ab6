//! The extremes of a long row of one chain. A single running value would keep the compiler from using vectors.

/// Shorter rows gain nothing.
pub(crate) const WIDE_ROW: usize = 64;
const RUNNING: usize = 16;

/// Folds a row of at least [`WIDE_ROW`] cells into several running values, and then joins those. A cell may be taken twice.
#[inline(always)]
pub(crate) fn fold_wide<T: Copy>(row: &[T], first: T, fold: impl Fn(T, T) -> T, join: impl Fn(T, T) -> T) -> T {
    let mut running = [first; RUNNING];
    for chunks in [row.as_chunks::<RUNNING>().0, row[row.len() - RUNNING..].as_chunks().0] {
        for cells in chunks {
            for at in 0..RUNNING {
                running[at] = fold(running[at], cells[at]);
            }
        }
    }
    // Left to see how the values are joined, the compiler would run the loop above on single ones.
    let running = std::hint::black_box(&running);
    let mut joined = first;
    for at in 0..RUNNING / 4 {
        joined = join(joined, join(join(running[at], running[at + 4]), join(running[at + 8], running[at + 12])));
    }
    joined
}
