//! Functions of a count, remembered for every count up to the largest that has come.
//!
//! Counts repeat, and their densities take several logarithms each. A table is filled by the code that would otherwise
//! compute each step, so whether a step is looked up changes no bit of any result.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::lookup::{Lookup, MOST_ROWS_AT_ONCE};
use super::steps::{Steps, term_count};
use crate::data::Domain;
use crate::families::univariate::Univariate;
use crate::numerics::math::ROUNDER;
use crate::numerics::{BATCH, BatchRow};

/// The tables have 2⁴ to 2¹⁶ entries.
const FIRST_LEVEL: u32 = 4;
const LEVELS: usize = 13;
/// The most numbers in the largest tables of all of a part's columns.
const MOST_NUMBERS: usize = 1 << 21;

/// Writes `rows[row * counts.len() + step]` for some counts and their trials, into memory that holds zeros.
pub(super) type Fill<'a> = &'a dyn Fn(&[f64], &[f64], &mut [f64]);

/// The tables of one column of counts.
#[derive(Debug)]
pub(super) struct CountTables {
    pub log_densities: CountTable,
    /// None if there are only one or two terms. Those are the counts themselves, which need no looking up.
    pub terms: Option<CountTable>,
}

impl CountTables {
    /// Tables with `rows` of terms for each state, if the distribution is one of counts.
    pub fn new<D: Univariate>(states: usize, rows: usize, columns: usize) -> Option<Self> {
        (D::DOMAIN == Domain::COUNT).then(|| Self {
            log_densities: CountTable::new(states, columns),
            terms: (term_count::<D>() > 2).then(|| CountTable::new(states * rows, columns)),
        })
    }

    /// Says that a sequence of so many steps is being read, so that a table which will pay is filled at once.
    pub fn expect(&self, steps: usize) {
        // Threads would slow each other down by writing for every block.
        if steps > self.log_densities.expected.load(Ordering::Relaxed) {
            for table in self.terms.iter().chain([&self.log_densities]) {
                table.expected.store(steps, Ordering::Relaxed);
            }
        }
    }
}

/// Fills a table of terms, batch by batch. `write` gives the `rows` of one state.
pub(super) fn fill_terms(
    [counts, trials]: [&[f64]; 2],
    rows: usize,
    table: &mut [f64],
    write: &dyn Fn(usize, &Steps<'_>, &mut [BatchRow]),
) {
    let mut terms = vec![[0.0; BATCH]; rows];
    for (batch, (some_counts, trials)) in counts.chunks(BATCH).zip(trials.chunks(BATCH)).enumerate() {
        let Some(steps) = Steps::new(some_counts, Some(trials)) else { continue };
        for (state, table) in table.chunks_exact_mut(rows * counts.len()).enumerate() {
            write(state, &steps, &mut terms);
            for (entries, terms) in table.chunks_exact_mut(counts.len()).zip(&terms) {
                entries[batch * BATCH..][..steps.len()].copy_from_slice(&terms[..steps.len()]);
            }
        }
    }
}

/// Some functions of the counts in one column. Threads share the tables, and each is written once.
#[derive(Debug)]
pub(super) struct CountTable {
    rows: usize,
    most_entries: usize,
    /// `levels[level][entry * rows + row]`, and then room for a vector. Entry 0 is for a missing count, and then come the counts from 0.
    /// With trials, those of 0 trials come first, then those of 1, and so on.
    levels: [OnceLock<Vec<f64>>; LEVELS],
    /// The steps that found no table. One is filled once they are as many as its entries, since it then costs no more.
    misses: AtomicUsize,
    /// The steps of the longest sequence so far. A table with no more entries than that is filled at once.
    expected: AtomicUsize,
}

impl CountTable {
    /// For `rows` functions of each count, in a part with so many columns.
    fn new(rows: usize, columns: usize) -> Self {
        let most_entries = (MOST_NUMBERS / (rows * columns).max(1)).min(1 << (FIRST_LEVEL as usize + LEVELS - 1));
        Self {
            rows,
            most_entries,
            levels: Default::default(),
            misses: AtomicUsize::new(0),
            expected: AtomicUsize::new(0),
        }
    }

    /// Finds some steps, unless a table for them does not pay. A column has `trials` in all calls or in none.
    pub fn find<'a>(
        &'a self,
        counts: &[f64],
        trials: Option<&[f64]>,
        places: &'a mut [f64],
        fill: Fill<'_>,
    ) -> Option<Lookup<'a>> {
        let last = write_places(counts, trials, places);
        let entries = (last.min(self.most_entries) + 1).next_power_of_two().max(1 << FIRST_LEVEL);
        if entries > self.most_entries {
            return None;
        }
        let levels = &self.levels[(entries.ilog2() - FIRST_LEVEL) as usize..];
        let table = match levels.iter().find_map(OnceLock::get) {
            Some(table) => table,
            None if self.note_misses(counts.len()) < entries => return None,
            None => levels[0].get_or_init(|| self.filled(entries, trials.is_some(), fill)),
        };
        Some(Lookup { table, rows: self.rows, places })
    }

    /// Counts some steps that found no table, and returns how many one would serve at least.
    fn note_misses(&self, steps: usize) -> usize {
        let misses = self.misses.fetch_add(steps, Ordering::Relaxed) + steps;
        misses.max(self.expected.load(Ordering::Relaxed))
    }

    fn filled(&self, entries: usize, has_trials: bool, fill: Fill<'_>) -> Vec<f64> {
        let rounds = (if has_trials { 0 } else { u32::MAX }..=u32::MAX).map(|trials| (0..=trials, f64::from(trials)));
        let pairs = rounds.flat_map(|(counts, trials)| counts.map(move |count| (f64::from(count), trials)));
        let (counts, trials): (Vec<f64>, Vec<f64>) = [(f64::NAN, 0.0)].into_iter().chain(pairs).take(entries).unzip();
        let mut by_row = vec![0.0; self.rows * entries];
        fill(&counts, &trials, &mut by_row);
        let mut table = vec![0.0; by_row.len() + MOST_ROWS_AT_ONCE];
        hmm_vector::transpose([self.rows, entries], &by_row, entries, &mut table, self.rows);
        table
    }
}

/// Writes each step's entry, and returns the largest.
fn write_places(counts: &[f64], trials: Option<&[f64]>, places: &mut [f64]) -> usize {
    let largest = hmm_vector::fastest(
        #[inline(always)]
        || {
            let factor = f64::from(trials.is_some()) / 2.0;
            let mut largest = ROUNDER.to_bits();
            for ((place, count), trials) in places.iter_mut().zip(counts).zip(trials.unwrap_or(counts)) {
                let entry = 1.0 + count + factor * trials * (trials + 1.0);
                *place = ROUNDER + if entry > 0.0 { entry } else { 0.0 };
                largest = largest.max(place.to_bits());
            }
            largest
        },
    );
    usize::try_from(largest - ROUNDER.to_bits()).unwrap_or(usize::MAX)
}
