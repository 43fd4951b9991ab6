//! The lengths of stays, as tables of cells that line up with a window.

use std::sync::{Arc, OnceLock};

use crate::chain::StayLengths;
use crate::kernel::Kernel;
use crate::numerics::{Domain, on_grid};

/// Windows begin and end at multiples of this many steps, so that their loops have no remainder.
pub(super) const CHUNK: usize = 8;
/// Tables have this many lengths, or this times a power of two.
const SHORTEST_TABLE: usize = 64;
/// The log of the share below which entries are dropped. A thousand such shares are lost in rounding.
const NEGLIGIBLE_IN_SUMS: f64 = -44.0;
/// Viterbi may drop any entry that a younger one beats. This leaves room for rounding.
const NEGLIGIBLE_IN_MAXIMA: f64 = -1e-3;

/// Whether a stay ends at a step, or is only known to have lasted until then.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stay {
    Ended,
    Unfinished,
}

/// The probabilities of one state's stays, up to some length.
pub(super) struct LengthTable<K: Kernel> {
    /// log p(1), log p(2) and so on, and then the log probability of a longer stay.
    logs: Vec<f64>,
    longer: f64,
    /// p(d) from the longest stay down to 1, and then zeros for the entries of a chunk that are still to come.
    exactly: Vec<K::Cell>,
    /// The logs of the probabilities of at least d steps, and their cells in the order of `exactly`.
    at_least: OnceLock<(Vec<f64>, Vec<K::Cell>)>,
    /// Old entries may be dropped if they bring at most this share of the stays that end.
    pub negligible: f64,
    /// Whether a log is too far below 0 for the kernel.
    pub is_too_deep: bool,
}

impl<K: Kernel> LengthTable<K> {
    #[cold]
    fn new(kernel: &K, lengths: &dyn StayLengths, state: usize, size: usize) -> Self {
        let mut logs = vec![0.0; size];
        let longer = lengths.write_logs(state, &mut logs);
        // Against a younger stay, an older one can gain at most this log, and only if p(d + 1) / p(d) rises.
        let limit = lengths.final_log_ratio(state);
        let gain = if limit.is_finite() { (size - 1) as f64 * limit - (logs[size - 1] - logs[0]) } else { 0.0 };
        let negligible = if K::DOMAIN == Domain::MaxPlus { NEGLIGIBLE_IN_MAXIMA } else { NEGLIGIBLE_IN_SUMS };
        Self {
            exactly: reversed_cells(kernel, &logs),
            at_least: OnceLock::new(),
            negligible: libm::exp(negligible - gain.max(0.0)),
            is_too_deep: logs.iter().any(|log| log.is_finite() && *log < -K::DEEPEST_LOG),
            logs,
            longer,
        }
    }

    fn at_least(&self, kernel: &K) -> &(Vec<f64>, Vec<K::Cell>) {
        self.at_least.get_or_init(|| {
            let mut logs = self.logs.clone();
            let mut total = self.longer;
            for log in logs.iter_mut().rev() {
                let (high, low) = (total.max(*log), total.min(*log));
                total = if low.is_finite() { high + libm::log1p(libm::exp(low - high)) } else { high };
                *log = total.min(0.0);
            }
            let cells = reversed_cells(kernel, &logs);
            (logs, cells)
        })
    }

    /// The log probability of a stay of so many `steps`.
    pub fn log(&self, kernel: &K, stay: Stay, steps: usize) -> f64 {
        if stay == Stay::Ended { self.logs[steps - 1] } else { self.at_least(kernel).0[steps - 1] }
    }

    /// The probability of each entry's stay, for a window of `width` entries whose last chunk has `step`.
    #[inline(always)]
    pub fn beside(&self, kernel: &K, stay: Stay, step: usize, width: usize) -> &[K::Cell] {
        let cells = if stay == Stay::Ended { &self.exactly } else { &self.at_least(kernel).1 };
        Self::lined_up(cells, step, width)
    }

    /// p(`longest`), p(`longest` − 1) and so on down to p(1).
    #[inline(always)]
    pub fn down_from(&self, longest: usize) -> &[K::Cell] {
        Self::lined_up(&self.exactly, CHUNK - 1, longest)
    }

    /// The `width` of some `cells` that line up with a window whose last chunk has `step`.
    #[inline(always)]
    fn lined_up(cells: &[K::Cell], step: usize, width: usize) -> &[K::Cell] {
        let end = cells.len() - step % CHUNK;
        &cells[end - width..end]
    }
}

fn reversed_cells<K: Kernel>(kernel: &K, logs: &[f64]) -> Vec<K::Cell> {
    let round = |&log: &f64| if K::DOMAIN == Domain::MaxPlus { on_grid(log) } else { log };
    let logs: Vec<f64> = logs.iter().rev().map(round).chain([f64::NEG_INFINITY; CHUNK - 1]).collect();
    let mut cells = vec![kernel.cell(f64::NEG_INFINITY); logs.len()];
    kernel.write_lane(&mut cells, 0, &logs, &[]);
    cells
}

/// The tables of all states, each made when a window first needs it.
///
/// A window's width alone decides which table it reads. So no result depends on what other sequences have needed.
pub(super) struct LengthTables<K: Kernel> {
    lengths: Arc<dyn StayLengths>,
    /// For each state, a table of each size.
    tables: Vec<[OnceLock<Box<LengthTable<K>>>; u32::BITS as usize]>,
}

impl<K: Kernel> LengthTables<K> {
    pub fn new(lengths: Arc<dyn StayLengths>, states: usize) -> Self {
        Self { lengths, tables: (0..states).map(|_| Default::default()).collect() }
    }

    /// The table for a state's window of `width` entries.
    #[inline(always)]
    pub fn of(&self, kernel: &K, state: usize, width: usize) -> &LengthTable<K> {
        let doublings = usize::BITS - ((width - 1) / SHORTEST_TABLE).leading_zeros();
        let make = || Box::new(LengthTable::new(kernel, &*self.lengths, state, SHORTEST_TABLE << doublings));
        self.tables[state][doublings as usize].get_or_init(make)
    }
}
