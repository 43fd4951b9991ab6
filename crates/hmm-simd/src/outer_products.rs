//! The sums Σₜ α(i) β(j) behind the transition counts, in tiles that stay in registers.

use hmm_vector::{Pack, Vector};

/// The steps whose products are summed in registers before they are added to the totals.
const STEPS: usize = 64;
/// The target states whose cells, over that many steps, stay in the second-level cache.
const TARGETS: usize = 48;
/// Rows of this many states would put a tile's cells into the same few sets of the first-level cache, so its sources
/// are copied next to each other.
const LONG_ROW: usize = 32;

/// See [`Kernel::outer_products`](hmm_core::Kernel::outer_products).
#[inline(always)]
pub(crate) fn add<V: Vector, const U: usize>(
    from: &[Pack<V, U>],
    to: &[Pack<V, U>],
    states: usize,
    products: &mut [f64],
) {
    match states {
        1 => add_tiles::<V, U, 1, 1>(from, to, states, products),
        2 => add_tiles::<V, U, 2, 2>(from, to, states, products),
        3 => add_tiles::<V, U, 3, 3>(from, to, states, products),
        // With one chain, the compiler puts the targets of a tile into vectors.
        4..8 if const { U * V::WIDTH == 1 } => add_tiles::<V, U, 4, 4>(from, to, states, products),
        _ if const { U * V::WIDTH == 1 } => add_tiles::<V, U, 4, 8>(from, to, states, products),
        4..=20 if const { V::REGISTERS >= 32 } => add_tiles::<V, U, 4, 4>(from, to, states, products),
        _ if const { V::REGISTERS >= 32 } => add_tiles::<V, U, 4, 6>(from, to, states, products),
        4..=20 => add_tiles::<V, U, 4, 2>(from, to, states, products),
        _ => add_tiles::<V, U, 4, 3>(from, to, states, products),
    }
}

/// Adds the products in tiles of `I` × `J` states.
#[inline(always)]
fn add_tiles<V: Vector, const U: usize, const I: usize, const J: usize>(
    from: &[Pack<V, U>],
    to: &[Pack<V, U>],
    states: usize,
    products: &mut [f64],
) {
    let mut copies = Vec::new();
    for (from, to) in from.chunks(STEPS * states).zip(to.chunks(STEPS * states)) {
        for band in (0..states).step_by(TARGETS) {
            for first_i in (0..states).step_by(I) {
                // The last tile is moved back to fit, and what it shares with its neighbour is dropped.
                let top = first_i.min(states - I);
                let (mut sources, mut stride) = (&from[top..], states);
                if U * V::WIDTH > 1 && states >= LONG_ROW {
                    copies.clear();
                    for row in from.chunks_exact(states) {
                        copies.extend_from_slice(&row[top..][..I]);
                    }
                    (sources, stride) = (&copies, I);
                }
                for first_j in (band..states.min(band + TARGETS)).step_by(J) {
                    let left = first_j.min(states - J);
                    let sums = tile::<V, U, I, J>(sources, stride, &to[left..], states);
                    for i in first_i..top + I {
                        for j in first_j..left + J {
                            products[i * states + j] += sums[i - top][j - left].total();
                        }
                    }
                }
            }
        }
    }
}

/// The sums for the first `I` cells of each row of `from`, and the first `J` of each row of `to`.
#[inline(always)]
fn tile<V: Vector, const U: usize, const I: usize, const J: usize>(
    from: &[Pack<V, U>],
    from_stride: usize,
    to: &[Pack<V, U>],
    to_stride: usize,
) -> [[V; J]; I] {
    let mut sums = [[V::constant(0.0); J]; I];
    let (mut source, mut target) = (0, 0);
    while let (Some(from), Some(to)) = (from.get(source..source + I), to.get(target..target + J)) {
        for place in 0..U {
            for i in 0..I {
                for j in 0..J {
                    sums[i][j] = from[i].0[place].mul_add(to[j].0[place], sums[i][j]);
                }
            }
        }
        source += from_stride;
        target += to_stride;
    }
    sums
}
