//! A rectangle of the trellis, as a short sequence on a small chain. The engines see nothing else of CTC.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::utterance::{State, Utterance};
use crate::chain::{Chain, Transitions};
use crate::emissions::{Buffer, Likelihoods, Source};
use crate::error::Result;
use crate::plan::Plan;

/// Every move has the weight 1 in CTC, but those out of a state must not sum to more. A power of two costs no digits.
pub(super) const MOVE_WEIGHT: f64 = 0.25;
/// Widths are multiples of this many slots, which fill the widest vectors.
const NARROWEST: usize = 8;
/// Wider windows hold so much memory that only the latest two plans for them are kept.
const WIDE: usize = 1024;

/// The column of log 0, which closed states read.
const CLOSED: u32 = 0;

/// The chain of `width` slots: their blank states, and then their label states.
fn chain(width: usize) -> Result<Chain> {
    let edges_from = |slot: usize| {
        let (blank, label) = (slot, width + slot);
        let onward = [(label, blank + 1), (label, label + 1)].into_iter().filter(move |_| slot + 1 < width);
        [(blank, blank), (blank, label), (label, label)].into_iter().chain(onward)
    };
    let edges = (0..width).flat_map(edges_from).map(|(from, to)| (from, to, MOVE_WEIGHT));
    // Each block brings the row that it starts from.
    Chain::new(&vec![0.0; 2 * width], Transitions::sparse(2 * width, edges)?, None)
}

/// The plans for windows of each width, which all utterances share.
pub(super) struct Plans<'a> {
    prepare: &'a (dyn Fn(&Chain) -> Plan + Sync),
    /// The latest that was used comes last.
    made: Mutex<Vec<Arc<Plan>>>,
}

impl<'a> Plans<'a> {
    pub fn new(prepare: &'a (dyn Fn(&Chain) -> Plan + Sync)) -> Self {
        Self { prepare, made: Mutex::default() }
    }

    fn of_width(&self, width: usize) -> Result<Arc<Plan>> {
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        let plan = match made.iter().position(|plan| plan.chain().states() == 2 * width) {
            Some(at) => made.remove(at),
            None => Arc::new(without_scaling((self.prepare)(&chain(width)?))),
        };
        let is_wide = |plan: &Arc<Plan>| plan.chain().states() > 2 * WIDE;
        made.push(Arc::clone(&plan));
        if made.iter().filter(|plan| is_wide(plan)).count() > 2 {
            let oldest = made.iter().position(is_wide).unwrap_or(0);
            made.remove(oldest);
        }
        Ok(plan)
    }
}

/// Puts a plan's first fallback in the place of a kernel that scales, whose guard would fire on every block of speech.
fn without_scaling(mut plan: Plan) -> Plan {
    let factories = plan.sums.factories_mut();
    if factories.single.abilities.domain.is_linear() && !factories.fallbacks.is_empty() {
        factories.single = factories.fallbacks.remove(0);
    }
    plan
}

/// Some frames on some slots. After them comes one more step, at which every state emits with probability 1: it stands
/// for the next frame, whose emissions a backward row brings along.
pub(super) struct FrameWindow<'a> {
    utterance: &'a Utterance<'a>,
    pub plan: Arc<Plan>,
    pub frames: Range<usize>,
    pub slots: Range<usize>,
    /// The symbol of each column after [`CLOSED`].
    pub symbols: Vec<u32>,
    pub column_of: Vec<u32>,
}

impl<'a> FrameWindow<'a> {
    /// A window that has at least the `wanted` slots. There are four widths between two powers of two.
    pub fn new(
        plans: &Plans<'_>,
        utterance: &'a Utterance<'a>,
        frames: Range<usize>,
        wanted: Range<usize>,
    ) -> Result<Self> {
        let width = wanted.len().max(1).next_multiple_of(NARROWEST.max(wanted.len().next_power_of_two() / 8));
        let slots = wanted.start..wanted.start + width;
        let mut column_of_symbol = vec![CLOSED; utterance.frames.symbols()];
        let mut symbols = Vec::new();
        let mut column_of = Vec::with_capacity(2 * width);
        for is_label in [false, true] {
            for slot in slots.clone() {
                let Some(symbol) = utterance.symbol(State { slot, is_label }) else {
                    column_of.push(CLOSED);
                    continue;
                };
                if column_of_symbol[symbol as usize] == CLOSED {
                    symbols.push(symbol);
                    column_of_symbol[symbol as usize] = symbols.len() as u32;
                }
                column_of.push(column_of_symbol[symbol as usize]);
            }
        }
        Ok(Self { utterance, plan: plans.of_width(width)?, frames, slots, symbols, column_of })
    }

    /// The number of a state in the window's chain.
    pub fn index(&self, state: State) -> Option<usize> {
        let first = usize::from(state.is_label) * self.slots.len();
        self.slots.contains(&state.slot).then(|| first + state.slot - self.slots.start)
    }

    /// The state with a number of the window's chain.
    pub fn state(&self, index: u32) -> State {
        let (index, width) = (index as usize, self.slots.len());
        State { slot: self.slots.start + index % width, is_label: index >= width }
    }

    /// Adds up the `posteriors` of one frame's states by column. [`FrameWindow::symbols`] has those of the sums.
    pub fn by_symbol<'s>(&self, posteriors: &[f64], sums: &'s mut Vec<f64>) -> &'s [f64] {
        let (blanks, labels) = posteriors.split_at(self.slots.len());
        let (blank_columns, label_columns) = self.column_of.split_at(self.slots.len());
        sums.clear();
        sums.resize(self.symbols.len() + 1, 0.0);
        // A closed state has nothing to add. Several running sums let this loop vectorise.
        let mut partial = [0.0; NARROWEST];
        for run in blanks.as_chunks::<NARROWEST>().0 {
            partial.iter_mut().zip(run).for_each(|(sum, posterior)| *sum += posterior);
        }
        let blank_column = blank_columns.iter().find(|&&column| column != CLOSED).unwrap_or(&CLOSED);
        sums[*blank_column as usize] = partial.iter().sum();
        for (&column, posterior) in label_columns.iter().zip(labels) {
            sums[column as usize] += posterior;
        }
        &sums[1..]
    }
}

impl Source for FrameWindow<'_> {
    fn states(&self) -> usize {
        self.column_of.len()
    }

    fn steps(&self) -> usize {
        self.frames.len() + 1
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        let real_steps = steps.end.min(self.frames.len()) - steps.start;
        buffer.logs.resize((self.symbols.len() + 1) * steps.len(), 0.0);
        for (column, logs) in buffer.logs.chunks_exact_mut(steps.len()).enumerate() {
            let (logs, after) = logs.split_at_mut(real_steps);
            match column.checked_sub(1) {
                None => logs.fill(f64::NEG_INFINITY),
                Some(at) => self.utterance.frames.copy_column(self.symbols[at], self.frames.start + steps.start, logs),
            }
            after.fill(0.0);
        }
        Likelihoods::Shared { logs: &buffer.logs, steps: steps.len(), column_of: &self.column_of }
    }
}
