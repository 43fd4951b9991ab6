//! The emission weights of one sequence whose states [choose between two](Source::two_logs) at each step.
//!
//! A step is a bit for each state, and a byte of those looks up the weights of eight states.

use super::interface::Block;
use crate::emissions::{Likelihoods, first_non_log};
use crate::kernel::Kernel;
use crate::memory::{Aligned, grown};

/// The states of one byte.
const GROUP: usize = 8;

/// The weights of one byte.
type Group<K> = Aligned<[<K as Kernel>::Cell; GROUP]>;

pub(super) struct Choices<K: Kernel> {
    /// Whether the loaded block is of this kind.
    pub is_loaded: bool,
    /// The two logs that the table was made for, and what was taken out of them.
    logs: [f64; 2],
    shift: f64,
    /// The lowest finite log of a weight.
    pub lowest: f64,
    /// For each byte, the weights that its bits choose.
    table: Option<Box<[Group<K>; 256]>>,
    bits: Vec<u8>,
}

impl<K: Kernel> Choices<K> {
    pub fn new() -> Self {
        Self { is_loaded: false, logs: [f64::NAN; 2], shift: 0.0, lowest: 0.0, table: None, bits: Vec::new() }
    }

    /// Loads a block whose source has these two `logs`, and writes what was taken out of each step to `shifts`. Says
    /// whether the source gave usable numbers.
    #[inline(never)]
    pub fn load(&mut self, kernel: &K, block: &Block<'_>, logs: [f64; 2], shifts: &mut [f64]) -> bool {
        if first_non_log(&logs).is_some() {
            return false;
        }
        if logs != self.logs {
            self.prepare(kernel, logs);
        }
        let bits = grown(&mut self.bits, block.steps * block.source.states().div_ceil(GROUP), 0);
        shifts.fill(0.0);
        block.source.write_choices(block.start..block.start + block.steps, bits, shifts);
        shifts.iter_mut().for_each(|shift| *shift += self.shift);
        self.is_loaded = shifts.iter().all(|shift| shift.abs() <= Likelihoods::MAX_LOG);
        self.is_loaded
    }

    fn prepare(&mut self, kernel: &K, logs: [f64; 2]) {
        let mut weights = [kernel.cell(K::DOMAIN.zero()); 2];
        let (mut shift, mut lowest) = ([0.0], [0.0]);
        kernel.load(&[Likelihoods::Logs { logs: &logs, steps: 1 }], 2, &mut weights, &mut shift, &mut lowest);
        let table = self.table.get_or_insert_with(|| Box::new([Aligned([weights[0]; GROUP]); 256]));
        for (byte, chosen) in table.iter_mut().enumerate() {
            chosen.0 = std::array::from_fn(|bit| weights[byte >> bit & 1]);
        }
        self.logs = logs;
        [self.shift] = shift;
        [self.lowest] = lowest;
    }

    /// Sets each cell of `row` to `combine` of the cell of `predicted` and the state's weight at `step`.
    #[inline(always)]
    pub fn combine(
        &self,
        step: usize,
        predicted: &[K::Cell],
        row: &mut [K::Cell],
        combine: impl Fn(K::Cell, K::Cell) -> K::Cell,
    ) {
        let Some(table) = &self.table else { return };
        let width = row.len().div_ceil(GROUP);
        let bytes = &self.bits[step * width..][..width];
        let (groups, rest) = row.as_chunks_mut::<GROUP>();
        let (predicted_groups, predicted_rest) = predicted.as_chunks::<GROUP>();
        for ((group, predicted), &byte) in groups.iter_mut().zip(predicted_groups).zip(bytes) {
            let mut cells = table[usize::from(byte)].0;
            for at in 0..GROUP {
                cells[at] = combine(predicted[at], cells[at]);
            }
            *group = cells;
        }
        let last_weights = &table[usize::from(bytes[width - 1])].0;
        for ((cell, &predicted), &weight) in rest.iter_mut().zip(predicted_rest).zip(last_weights) {
            *cell = combine(predicted, weight);
        }
    }

    /// Sets each cell of `row` to `cell · factor + term`, times the state's weight at `step`. Returns their sum.
    #[inline(always)]
    pub fn move_and_weigh(
        &self,
        kernel: &K,
        step: usize,
        [factor, term]: [K::Cell; 2],
        row: &mut [K::Cell],
    ) -> K::Cell {
        let Some(table) = self.table.as_deref() else { return kernel.cell(0.0) };
        let width = row.len().div_ceil(GROUP);
        let bytes = &self.bits[step * width..][..width];
        let weights = |byte: u8| &table[usize::from(byte)].0;
        let (groups, rest) = row.as_chunks_mut::<GROUP>();
        let mut total = kernel.move_and_weigh(groups, [factor, term], bytes, weights);
        for (cell, &weight) in rest.iter_mut().zip(weights(bytes[width - 1])) {
            *cell = kernel.multiply(kernel.multiply_add(*cell, factor, term), weight);
            total = kernel.add(total, *cell);
        }
        total
    }
}
