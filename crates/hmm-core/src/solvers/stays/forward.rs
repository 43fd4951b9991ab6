//! The forward step over stays, and what it keeps for the way back.

use super::lengths::{CHUNK, LengthTable, LengthTables, Stay};
use crate::chain::Direction;
use crate::kernel::Kernel;
use crate::memory::{Aligned, recycle};
use crate::numerics::Sum;
use crate::recursion::Step;
use crate::solvers::cells::log_of;
use crate::transition::{General, Transition};

/// Where a state's window lies among its entries at some step, and the factor B that they all lack.
pub(super) struct Window<K: Kernel> {
    pub end: u32,
    pub width: u32,
    pub factor: K::Cell,
}

impl<K: Kernel> Clone for Window<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: Kernel> Copy for Window<K> {}

impl<K: Kernel> Window<K> {
    #[inline(always)]
    pub fn of<'a>(&self, entries: &'a [K::Cell]) -> &'a [K::Cell] {
        &entries[(self.end - self.width) as usize..self.end as usize]
    }
}

/// All that the forward pass knows before a step.
#[derive(Clone)]
pub(super) struct Position<K: Kernel> {
    pub step: usize,
    pub entering: Vec<K::Cell>,
    /// For each state, its entries in the order of their steps. Its window is the last of them.
    pub entries: Vec<Vec<K::Cell>>,
    pub windows: Vec<Window<K>>,
    /// The log of what has been divided out of the windows.
    pub scale: Sum,
}

impl<K: Kernel> Position<K> {
    /// Goes back to a checkpoint, in the memory that it has.
    pub fn assign(&mut self, other: &Self) {
        self.step = other.step;
        self.scale = other.scale;
        self.entering.clone_from(&other.entering);
        self.entries.clone_from(&other.entries);
        self.windows.clone_from(&other.windows);
    }

    /// Forgets the entries that lie before the windows.
    pub fn forget_past(&mut self) {
        for (entries, window) in self.entries.iter_mut().zip(&mut self.windows) {
            entries.drain(..(window.end - window.width) as usize);
            window.end = window.width;
        }
    }
}

/// The rows of consecutive steps, one after another.
pub(super) struct Lattice<K: Kernel> {
    pub entering: Vec<K::Cell>,
    pub leaving: Vec<K::Cell>,
    pub windows: Vec<Window<K>>,
    /// If the chain varies, the weights of the move out of each step.
    pub moves: Vec<K::Cell>,
}

impl<K: Kernel> Drop for Lattice<K> {
    fn drop(&mut self) {
        [&mut self.entering, &mut self.leaving, &mut self.moves].into_iter().for_each(recycle);
        recycle(&mut self.windows);
    }
}

/// A [`Step`] over one block, which begins at a multiple of [`CHUNK`].
pub(super) struct ForwardStep<'a, K: Kernel> {
    pub kernel: &'a K,
    pub transition: &'a mut General<K>,
    pub tables: &'a LengthTables<K>,
    /// The table of each state's window in this chunk.
    pub current: Vec<&'a LengthTable<K>>,
    /// For each state, what its entries so far bring to the stays that end at each step of this chunk, from the last step
    /// to the first. Like the entries, these sums lack the window's factor.
    pub ends: Vec<Aligned<[K::Cell; CHUNK]>>,
    pub entries: &'a mut [Vec<K::Cell>],
    pub windows: &'a mut [Window<K>],
    pub scale: &'a mut Sum,
    /// A row for each step of the block: its emission weights, and so many `values` of its move.
    pub emissions: &'a [K::Cell],
    pub moves: &'a [K::Cell],
    pub values: usize,
    /// The steps at which the windows are [normalised](Self::normalise).
    pub is_normalised: &'a [bool],
    /// Where each step's rows go, unless these are empty.
    pub kept_entering: &'a mut [K::Cell],
    pub kept_leaving: &'a mut [K::Cell],
    pub kept_windows: &'a mut [Window<K>],
    /// Where each step's filtered distribution goes, unless this is empty.
    pub filtered: &'a mut [f64],
    /// Whether a table was too deep for the kernel.
    pub is_lost: bool,
}

impl<K: Kernel> ForwardStep<'_, K> {
    /// Gives every window a chunk for the next steps, and the table that suits its width. The entries before the chunk
    /// are summed for all its steps at once.
    #[inline(always)]
    fn lengthen(&mut self) {
        let zeros = [self.kernel.cell(f64::NEG_INFINITY); CHUNK];
        self.current.clear();
        self.ends.clear();
        for (state, (entries, window)) in self.entries.iter_mut().zip(&mut *self.windows).enumerate() {
            entries.extend_from_slice(&zeros);
            window.end += CHUNK as u32;
            window.width += CHUNK as u32;
            let table = self.tables.of(self.kernel, state, window.width as usize);
            self.is_lost |= table.is_too_deep;
            self.current.push(table);
            let width = window.width as usize;
            let (older, lengths) = (&window.of(entries)[..width - CHUNK], &table.down_from(width)[..width - 1]);
            self.ends.push(Aligned(if older.is_empty() { zeros } else { self.kernel.sliding_dots(older, lengths) }));
        }
    }

    /// Sets `shares` to the probability of being in each state at `step`, before its observation, and returns their
    /// sum with the `emissions`.
    #[inline(always)]
    fn occupancy(&self, step: usize, entering: &[K::Cell], emissions: &[K::Cell], shares: &mut [K::Cell]) -> K::Cell {
        let kernel = self.kernel;
        for (state, share) in shares.iter_mut().enumerate() {
            let window = &self.windows[state];
            let entries = window.of(&self.entries[state]);
            let sum = kernel.dot(entries, self.current[state].beside(kernel, Stay::Unfinished, step, entries.len()));
            *share = kernel.multiply_add(sum, window.factor, entering[state]);
        }
        kernel.dot(shares, emissions)
    }

    /// Multiplies the windows by their factors and the `emissions`, and divides them by their `total`. Multiplies `entering`
    /// likewise, after which the step has no emissions left to apply.
    ///
    /// The next entry is divided by the factor, which must therefore not be 0, nor so small that it costs digits. The old
    /// entries stay where they are for the way back, and the window moves to a copy.
    #[inline(always)]
    fn normalise(&mut self, entering: &mut [K::Cell], emissions: &[K::Cell], total: K::Cell) {
        let kernel = self.kernel;
        let divisor = kernel.reciprocal(total);
        *self.scale += log_of(kernel, total);
        for (state, (entries, window)) in self.entries.iter_mut().zip(&mut *self.windows).enumerate() {
            // In this order, a huge weight that states share cancels before it can swallow their differences.
            let weight = kernel.multiply(emissions[state], divisor);
            entering[state] = kernel.multiply(entering[state], weight);
            let factor = kernel.multiply(window.factor, weight);
            let width = window.width as usize;
            if !self.kept_windows.is_empty() {
                entries.extend_from_within(entries.len() - width..);
            }
            let end = entries.len();
            for cells in [&mut entries[end - width..], &mut self.ends[state].0] {
                for cell in cells {
                    *cell = kernel.renormalise(kernel.multiply(*cell, factor));
                }
            }
            *window = Window { end: end as u32, width: window.width, factor: kernel.cell(0.0) };
        }
    }
}

/// How many of a window's oldest `entries` bring a negligible share of its `sum`, in whole chunks but for the last.
#[inline(always)]
fn negligible_entries<K: Kernel>(
    kernel: &K,
    entries: &[K::Cell],
    lengths: &[K::Cell],
    sum: K::Cell,
    share: f64,
) -> usize {
    let divisor = kernel.reciprocal(sum);
    let mut count = 0;
    while count + CHUNK < entries.len() {
        let chunk = kernel.dot(&entries[count..][..CHUNK], &lengths[count..]);
        if kernel.probability(&kernel.multiply(chunk, divisor)) > share {
            break;
        }
        count += CHUNK;
    }
    count
}

impl<K: Kernel> Step for ForwardStep<'_, K> {
    type Row = [K::Cell];

    #[inline(always)]
    fn update(&mut self, step: usize, entering: &mut [K::Cell], leaving: &mut [K::Cell]) {
        let (kernel, states) = (self.kernel, entering.len());
        let row = step * states..(step + 1) * states;
        let emissions = &self.emissions[row.clone()];
        if step.is_multiple_of(CHUNK) {
            self.lengthen();
        }
        for (kept, &cell) in self.kept_entering.iter_mut().skip(row.start).zip(&*entering) {
            *kept = cell;
        }

        let is_normalised = self.is_normalised[step];
        if is_normalised || !self.filtered.is_empty() {
            let total = self.occupancy(step, entering, emissions, leaving);
            if let Some(filtered) = self.filtered.get_mut(row.clone()) {
                let divisor = kernel.reciprocal(total);
                for ((filtered, &share), &emission) in filtered.iter_mut().zip(&*leaving).zip(emissions) {
                    *filtered =
                        kernel.probability(&kernel.multiply(share, kernel.multiply(emission, divisor))).min(1.0);
                }
            }
            if is_normalised {
                self.normalise(entering, emissions, total);
            }
        }

        let (all_entries, windows) = (&mut self.entries[..states], &mut self.windows[..states]);
        let (tables, leaving, emissions) = (&self.current[..states], &mut leaving[..states], &emissions[..states]);
        for state in 0..states {
            let (window, table) = (&mut windows[state], tables[state]);
            let entries = &mut all_entries[state][(window.end - window.width) as usize..window.end as usize];
            let (ends, steps_left) = (&mut self.ends[state].0, CHUNK - step % CHUNK);
            let entry = kernel.renormalise(kernel.multiply(entering[state], kernel.reciprocal(window.factor)));
            entries[entries.len() - steps_left] = entry;
            let lengths = &table.beside(kernel, Stay::Ended, steps_left - 1, CHUNK).as_chunks().0[0];
            let sum = kernel.multiply_add(entry, lengths[steps_left - 1], ends[steps_left - 1]);
            kernel.add_multiples(entry, lengths, steps_left - 1, ends);
            let mut factor = window.factor;
            if !is_normalised {
                factor = kernel.renormalise(kernel.multiply(factor, emissions[state]));
            }
            // Copying these from memory would wait for the stores of their halves.
            let left = kernel.multiply(sum, factor);
            (window.factor, leaving[state]) = (factor, left);
            if !self.kept_windows.is_empty() {
                self.kept_windows[row.start + state] = Window { factor, ..*window };
                self.kept_leaving[row.start + state] = left;
            }
            if step % CHUNK == CHUNK - 1 {
                let lengths = table.down_from(entries.len());
                window.width -= negligible_entries(kernel, entries, lengths, sum, table.negligible) as u32;
            }
        }
    }

    #[inline(always)]
    fn predict(&mut self, step: usize, leaving: &[K::Cell], entering: &mut [K::Cell]) {
        let weights = &self.moves[step * self.values..][..self.values];
        self.transition.propagate(self.kernel, Direction::Forward, weights, leaving, entering);
    }
}
