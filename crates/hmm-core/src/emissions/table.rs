//! Emissions that are rows of a table, which is prepared once.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::{Buffer, Likelihoods, Source};
use crate::chain::MOST_MASS;
use crate::error::{Error, Result, require};
use crate::numerics::{Bounds, Extent, on_grid};

/// The probability of each symbol in each state: one row per symbol. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Table {
    states: usize,
    probabilities: Arc<Vec<f64>>,
    other_forms: Arc<OtherForms>,
    rows: usize,
    bounds: Bounds,
    emits_every_row: bool,
}

/// A table's entries for kernels that are not linear. Training makes a table for every iteration, and seldom needs these.
#[derive(Debug, Default)]
struct OtherForms {
    logs: OnceLock<Vec<f64>>,
    logs_on_grid: OnceLock<Vec<f64>>,
    split: OnceLock<Vec<[f64; 2]>>,
}

impl Table {
    /// The exponent that [`Table::split`] gives 0. It is so low that any product stays 0, and any sum loses it.
    pub const ZERO_EXPONENT: f64 = -1e100;

    /// From `probabilities[row * states + state]`. A row of ones is a missing value.
    #[inline(always)]
    pub fn new(states: usize, probabilities: Vec<f64>) -> Result<Self> {
        require!(
            states > 0 && !probabilities.is_empty() && probabilities.len().is_multiple_of(states),
            "emissions: {} values are not whole rows of {states} states",
            probabilities.len()
        );
        // Training makes a table for every iteration. Floats from 0 up are ordered as their bits are, and extremes of whole
        // numbers run in vectors. Adding 0 turns −0 into 0, and less 1, zero is the largest.
        let (mut highest, mut lowest, mut below_least) = (0, u64::MAX, 1.0_f64.to_bits() - 1);
        for bits in probabilities.iter().map(|p| (p + 0.0).to_bits()) {
            highest = highest.max(bits);
            lowest = lowest.min(bits);
            below_least = below_least.min(bits.wrapping_sub(1));
        }
        if highest > MOST_MASS.to_bits() {
            let is_probability = |p: f64| (0.0..=MOST_MASS).contains(&p);
            let at = probabilities.iter().position(|&p| !is_probability(p)).unwrap_or(0);
            let (row, state, p) = (at / states, at % states, probabilities[at]);
            return Err(Error::Invalid(format!(
                "emissions: row {row}, state {state} has {p}, which is no probability"
            )));
        }
        let peaks = Extent::of(probabilities.chunks(states).map(peak_of));
        Ok(Self {
            states,
            rows: probabilities.len() / states,
            emits_every_row: peaks.smallest > 0.0,
            other_forms: Arc::default(),
            bounds: Bounds {
                emission: libm::log(f64::from_bits(below_least + 1)),
                peak: libm::log(peaks.smallest_nonzero.min(1.0)),
                transition: 0.0,
                always_emits: lowest > 0,
            },
            probabilities: probabilities.into(),
        })
    }

    /// Whether `other` is this table or a clone of it.
    #[inline]
    pub(crate) fn is(&self, other: &Table) -> bool {
        Arc::ptr_eq(&self.other_forms, &other.other_forms)
    }

    /// The length of a row.
    #[inline]
    pub fn states(&self) -> usize {
        self.states
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// All rows, one after another.
    #[inline]
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// The logarithms of [`Table::probabilities`].
    #[inline]
    pub fn logs(&self) -> &[f64] {
        self.other_forms.logs.get_or_init(|| self.probabilities.iter().copied().map(libm::log).collect())
    }

    /// [`Table::logs`], rounded by [`on_grid`] for Viterbi.
    #[inline]
    pub fn logs_on_grid(&self) -> &[f64] {
        self.other_forms.logs_on_grid.get_or_init(|| self.logs().iter().copied().map(on_grid).collect())
    }

    /// [`Table::probabilities`], each [split](Table::split) into a mantissa and an exponent.
    #[inline]
    pub fn split_probabilities(&self) -> &[[f64; 2]] {
        self.other_forms.split.get_or_init(|| self.probabilities.iter().copied().map(Self::split).collect())
    }

    /// A probability as a mantissa in [1, 2) and the exponent of a power of two, exactly.
    #[inline]
    pub fn split(probability: f64) -> [f64; 2] {
        let (half_mantissa, exponent) = libm::frexp(probability);
        if probability > 0.0 { [2.0 * half_mantissa, f64::from(exponent - 1)] } else { [1.0, Self::ZERO_EXPONENT] }
    }

    /// The log of the smallest probability that is not zero.
    #[inline]
    pub fn lowest_log(&self) -> f64 {
        self.bounds.emission
    }

    /// Whether each symbol has a state that can emit it.
    pub(crate) fn emits_every_row(&self) -> bool {
        self.emits_every_row
    }

    /// How low its probabilities go.
    #[inline]
    pub(crate) fn bounds(&self) -> Bounds {
        self.bounds
    }
}

/// The largest of some probabilities. Several running maxima do not wait for each other.
#[inline(always)]
fn peak_of(row: &[f64]) -> f64 {
    let larger = |peak: f64, p: f64| if p > peak { p } else { peak };
    let (fours, rest) = row.as_chunks::<4>();
    let mut peaks = [0.0; 4];
    for four in fours {
        peaks = std::array::from_fn(|at| larger(peaks[at], four[at]));
    }
    let peak = larger(larger(peaks[0], peaks[2]), larger(peaks[1], peaks[3]));
    rest.iter().copied().fold(peak, larger)
}

/// A sequence of row numbers of a [`Table`].
#[derive(Clone, Copy, Debug)]
pub struct Symbols<'a> {
    table: &'a Table,
    index: &'a [u32],
}

impl<'a> Symbols<'a> {
    /// Checks that the table has a row for every symbol.
    pub fn new(table: &'a Table, index: &'a [u32]) -> Result<Self> {
        let rows = table.rows();
        for (step, &symbol) in index.iter().enumerate() {
            require!(
                (symbol as usize) < rows,
                "position {}: symbol {symbol} is not among the table's {rows}",
                step + 1
            );
        }
        Ok(Self { table, index })
    }
}

impl Source for Symbols<'_> {
    fn states(&self) -> usize {
        self.table.states
    }

    fn steps(&self) -> usize {
        self.index.len()
    }

    fn table(&self) -> Option<&Table> {
        Some(self.table)
    }

    fn fill<'a>(&'a self, steps: Range<usize>, _: &'a mut Buffer) -> Likelihoods<'a> {
        Likelihoods::Indexed { table: self.table, index: &self.index[steps] }
    }
}
