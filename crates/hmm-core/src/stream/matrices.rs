//! Products of matrices whose rows are distributions. They need no scale and no guard: their entries stay within
//! [0, 1], and only absolute errors matter to what is read off them.

use crate::chain::{Chain, Transitions};

/// `product = rows × matrix`, for a square `matrix` of `states` rows.
#[inline(always)]
pub(super) fn multiply(states: usize, rows: &[f64], matrix: &[f64], product: &mut [f64]) {
    match states {
        2 => multiply_in_panels::<2>(2, rows, matrix, product),
        3 => multiply_in_panels::<3>(3, rows, matrix, product),
        4 => multiply_in_panels::<4>(4, rows, matrix, product),
        _ => multiply_many(states, rows, matrix, product),
    }
}

/// [`multiply`] for the sizes at which a call costs little beside the arithmetic.
#[inline(never)]
fn multiply_many(states: usize, rows: &[f64], matrix: &[f64], product: &mut [f64]) {
    match states {
        5..8 => multiply_in_panels::<4>(states, rows, matrix, product),
        8 => multiply_in_panels::<8>(8, rows, matrix, product),
        9.. => multiply_in_panels::<8>(states, rows, matrix, product),
        _ => multiply_in_panels::<1>(states, rows, matrix, product),
    }
}

/// [`multiply`], `WIDTH` columns at a time, whose sums stay in registers.
#[inline(always)]
fn multiply_in_panels<const WIDTH: usize>(states: usize, rows: &[f64], matrix: &[f64], product: &mut [f64]) {
    let matrix = &matrix[..states * states];
    for (row, product) in rows.chunks_exact(states).zip(product.chunks_exact_mut(states)) {
        // The last panel is moved back to fit.
        for first in (0..states.div_ceil(WIDTH)).map(|panel| (panel * WIDTH).min(states - WIDTH)) {
            let mut sums: [f64; WIDTH] = std::array::from_fn(|column| row[0] * matrix[first + column]);
            for (inner, share) in row.iter().enumerate().skip(1) {
                let line = &matrix[inner * states + first..][..WIDTH];
                (0..WIDTH).for_each(|column| sums[column] += share * line[column]);
            }
            product[first..][..WIDTH].copy_from_slice(&sums);
        }
    }
}

/// Sets each row of `out` to that of `matrix` times `weights`, divided by its sum unless that is 0.
pub(super) fn reweigh(weights: &[f64], matrix: &[f64], out: &mut [f64]) {
    #[inline(always)]
    fn rows(weights: &[f64], matrix: &[f64], out: &mut [f64]) {
        for (row, line) in out.chunks_exact_mut(weights.len()).zip(matrix.chunks_exact(weights.len())) {
            let shares = weights.iter().zip(line).map(|(weight, entry)| weight * entry);
            let total: f64 = shares.clone().sum();
            let total = if total > 0.0 { total } else { 1.0 };
            row.iter_mut().zip(shares).for_each(|(entry, share)| *entry = share / total);
        }
    }
    // With few states, loops of unknown length would cost more than the arithmetic.
    match weights.len() {
        2 => rows(&weights[..2], matrix, out),
        3 => rows(&weights[..3], matrix, out),
        4 => rows(&weights[..4], matrix, out),
        8 => rows(&weights[..8], matrix, out),
        _ => rows(weights, matrix, out),
    }
}

fn identity(states: usize) -> impl Iterator<Item = f64> {
    (0..states * states).map(move |at| f64::from(at % (states + 1) == 0))
}

/// A power of the transition matrix, for forecasts far ahead.
#[derive(Default)]
pub(super) struct Power {
    pub exponent: usize,
    pub matrix: Vec<f64>,
}

impl Power {
    const MOST_STATES: usize = 256;
    /// A row that sums to 1 within this is meant to sum to 1.
    const ROUNDING: f64 = 1e-12;

    /// Whether a power costs little more than taking its steps once, and the chain never ends.
    pub fn suits(chain: &Chain, exponent: usize) -> bool {
        let (transitions, states) = (chain.transitions(), chain.states());
        let leak = |state| (1.0 - transitions.outgoing(state).weights.iter().sum::<f64>()).abs();
        chain.is_plain()
            && states <= exponent.min(Self::MOST_STATES)
            && (0..states).all(|state| leak(state) < Self::ROUNDING)
    }

    /// By repeated squaring.
    pub fn new(transitions: &Transitions, exponent: usize) -> Self {
        let states = transitions.states();
        let mut base = vec![0.0; states * states];
        transitions.edges().for_each(|(from, to, probability)| base[from * states + to] = probability);
        let mut matrix: Vec<f64> = identity(states).collect();
        let mut scratch = matrix.clone();
        for bit in (0..=exponent.ilog2()).rev() {
            multiply(states, &matrix, &matrix, &mut scratch);
            if exponent >> bit & 1 == 1 {
                multiply(states, &scratch, &base, &mut matrix);
            } else {
                std::mem::swap(&mut matrix, &mut scratch);
            }
            // Each squaring would double the rounding in a row's sum.
            for row in matrix.chunks_exact_mut(states) {
                let total: f64 = row.iter().sum();
                row.iter_mut().for_each(|entry| *entry /= total);
            }
        }
        Self { exponent, matrix }
    }
}

/// The product of a queue of matrices, the newest on the left, at two multiplications for each that passes through.
///
/// The queue is held as two stacks. The newer matrices keep one running product. When the older ones run out, the
/// newer take their place, each multiplied by all that came after it.
pub(super) struct SlidingProduct {
    states: usize,
    newer: Vec<f64>,
    newer_product: Vec<f64>,
    /// The last of these is the product of all the older matrices.
    older_products: Vec<f64>,
    scratch: Vec<f64>,
}

impl SlidingProduct {
    /// An empty queue, with all the memory that `length` matrices will need.
    pub fn new(states: usize, length: usize) -> Self {
        let stack = || Vec::with_capacity(length * states * states);
        let newer_product: Vec<f64> = identity(states).collect();
        Self { states, newer: stack(), scratch: newer_product.clone(), newer_product, older_products: stack() }
    }

    pub fn clear(&mut self) {
        self.older_products.clear();
        self.clear_newer();
    }

    fn clear_newer(&mut self) {
        self.newer.clear();
        self.newer_product.fill(0.0);
        self.newer_product.iter_mut().step_by(self.states + 1).for_each(|entry| *entry = 1.0);
    }

    /// Appends a matrix of zeros, which `fill` then writes.
    pub fn push(&mut self, fill: impl FnOnce(&mut [f64])) {
        let first = self.newer.len();
        self.newer.resize(first + self.scratch.len(), 0.0);
        fill(&mut self.newer[first..]);
        multiply(self.states, &self.newer[first..], &self.newer_product, &mut self.scratch);
        std::mem::swap(&mut self.newer_product, &mut self.scratch);
    }

    /// Makes the newer matrices the older ones, of which there must be none.
    pub fn turn_over(&mut self) {
        let square = self.scratch.len();
        self.older_products.resize(self.newer.len(), 0.0);
        let mut later: Option<&[f64]> = None;
        for (matrix, product) in self.newer.rchunks_exact(square).zip(self.older_products.chunks_exact_mut(square)) {
            match later {
                Some(later) => multiply(self.states, later, matrix, product),
                None => product.copy_from_slice(matrix),
            }
            later = Some(product);
        }
        self.clear_newer();
    }

    /// Multiplies a distribution by the whole product, and then drops the oldest matrix.
    pub fn apply_and_pop(&mut self, row: &mut [f64]) {
        let (states, square) = (self.states, self.scratch.len());
        if self.older_products.is_empty() {
            self.turn_over();
        }
        let last = self.older_products.len() - square;
        multiply(states, row, &self.newer_product, &mut self.scratch[..states]);
        multiply(states, &self.scratch[..states], &self.older_products[last..], row);
        row.iter_mut().for_each(|share| *share = share.min(1.0));
        self.older_products.truncate(last);
    }
}
