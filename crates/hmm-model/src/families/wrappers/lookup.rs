//! Reading many steps out of a [table of counts](super::count_table).
//!
//! An entry has its rows side by side, so one load fetches several. Eight steps are then transposed together.

use std::ops::Range;

use hmm_vector::{Isa, Task, Vector};

use crate::numerics::{BATCH, BatchRow};

/// The most rows that one load fetches.
pub(super) const MOST_ROWS_AT_ONCE: usize = 4;
/// The steps that are transposed together.
const STEPS: usize = 8;

/// Where some steps lie in a table.
#[derive(Clone, Copy)]
pub(super) struct Lookup<'a> {
    /// `table[entry * rows + row]`, and then room for a vector.
    pub table: &'a [f64],
    pub rows: usize,
    /// Each step's entry, in the lowest bits of a float.
    pub places: &'a [f64],
}

impl Lookup<'_> {
    /// Sets `logs[row * steps + step]` to the sum over some tables with the same rows and steps, in their order.
    pub fn write_sums(lookups: &[Self], logs: &mut [f64]) {
        let (rows, stride) = (0..lookups[0].rows, lookups[0].places.len());
        Isa::best().dispatch(Reading { lookups, rows, out: logs, stride });
    }

    /// Writes one state's rows.
    pub fn write(&self, state: usize, terms: &mut [BatchRow]) {
        let rows = state * terms.len()..(state + 1) * terms.len();
        let lookups = std::slice::from_ref(self);
        Isa::best().dispatch(Reading { lookups, rows, out: terms.as_flattened_mut(), stride: BATCH });
    }

    /// The entry at a place, from `row` on.
    #[inline(always)]
    fn entry(&self, place: f64, row: usize) -> &[f64] {
        &self.table[place.to_bits() as u32 as usize * self.rows + row..]
    }
}

/// Writes the sums of some `rows` of the tables into `out`, whose rows are `stride` apart.
struct Reading<'a> {
    lookups: &'a [Lookup<'a>],
    rows: Range<usize>,
    out: &'a mut [f64],
    stride: usize,
}

impl Reading<'_> {
    /// Does [`STEPS`] steps from `first_step` on, and a vector of rows from `first_row` on.
    #[inline(always)]
    fn read_block<V: Vector>(&mut self, first_step: usize, first_row: usize) {
        let mut sums = [V::constant(0.0); STEPS];
        for lookup in self.lookups {
            for (sum, &place) in sums.iter_mut().zip(&lookup.places[first_step..][..STEPS]) {
                *sum = *sum + V::load(lookup.entry(place, first_row));
            }
        }
        V::scatter_eights(
            sums,
            #[inline(always)]
            |lane, run| {
                if first_row + lane < self.rows.end {
                    let row = first_row + lane - self.rows.start;
                    self.out[row * self.stride + first_step..][..STEPS].copy_from_slice(&run);
                }
            },
        );
    }

    fn read_singly(&mut self) {
        for (row, out) in self.rows.clone().zip(self.out.chunks_mut(self.stride)) {
            for (step, sum) in out[..self.lookups[0].places.len()].iter_mut().enumerate() {
                *sum = self.lookups.iter().fold(0.0, |sum, lookup| sum + lookup.entry(lookup.places[step], row)[0]);
            }
        }
    }
}

impl Task for Reading<'_> {
    type Output = ();

    fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(mut self) {
        const { assert!(Double::Narrow::WIDTH <= MOST_ROWS_AT_ONCE) };
        let steps = self.lookups[0].places.len();
        if steps < STEPS {
            return self.read_singly();
        }
        Double::Narrow::enter(
            #[inline(always)]
            || {
                for first_row in self.rows.clone().step_by(Double::Narrow::WIDTH) {
                    // The last steps are moved back to fit.
                    for first_step in (0..steps).step_by(STEPS) {
                        self.read_block::<Double::Narrow>(first_step.min(steps - STEPS), first_row);
                    }
                }
            },
        );
    }
}
