//! The passes over one utterance, block by block, each in the window that it needs.

use std::ops::Range;

use super::band_row::{BandRow, enclosing, overlap};
use super::utterance::{State, Utterance};
use super::window::{FrameWindow, MOVE_WEIGHT, Plans};
use crate::chain::Direction;
use crate::engine::{Block, Keep};
use crate::error::{Error, Result};
use crate::memory::{grown, require_memory};
use crate::numerics::Sum;
use crate::schedule::{EnginePool, GuardedEngine, Outcome};

/// A path gains up to a slot in each frame, so shorter blocks have narrower windows. Shorter ones than this would spend
/// their time on entering and leaving the kernel.
const SHORTEST_BLOCK: usize = 64;
const LONGEST_BLOCK: usize = 1024;
/// Blocks grow so that the checkpoints of the whole band hold about this many slots.
const CHECKPOINT_SLOTS: usize = 1 << 24;
/// What an engine holds for each state and step of a lattice.
const CELL_BYTES: usize = 48;

/// What falls this far below the total, as a log, is dropped. A billion such states have less than 10⁻¹⁷ of it.
pub(super) const NEGLIGIBLE: f64 = 60.0;
/// The rounding of a log is less than this share of it.
pub(super) const ROUNDING: f64 = 1e-9;

/// Whether a pass adds paths up, or keeps the best.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Semiring {
    Sum,
    Max,
}

/// Is shown a window, and the posteriors of its states at each of its frames.
pub(super) type Visit<'a> = dyn FnMut(&FrameWindow<'_>, &[f64]) + 'a;

/// An utterance with enough frames, cut into blocks.
pub(super) struct Passes<'a> {
    plans: &'a Plans<'a>,
    pub utterance: &'a Utterance<'a>,
    pub block_length: usize,
}

impl<'a> Passes<'a> {
    pub fn new(plans: &'a Plans<'a>, utterance: &'a Utterance<'a>) -> Self {
        let length = utterance.frames.count().saturating_mul(utterance.slots()) / CHECKPOINT_SLOTS;
        Self { plans, utterance, block_length: length.clamp(SHORTEST_BLOCK, LONGEST_BLOCK) }
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
        let (frames, length) = (self.utterance.frames.count(), self.block_length);
        (0..frames).step_by(length).map(move |first| first..frames.min(first + length))
    }

    /// The predicted row at the first frame.
    pub fn start(&self) -> BandRow {
        BandRow::certain(0, true, true)
    }

    /// The predicted row before each block, and after the last. They end early with a row that has no slots.
    ///
    /// `kept` is given the number of each later row and the row, and says which of its slots to go on with.
    pub fn sweep(&self, semiring: Semiring, kept: impl Fn(usize, &BandRow) -> Range<usize>) -> Result<Vec<BandRow>> {
        let mut rows = vec![self.start()];
        let mut bytes = 0;
        for (block, frames) in self.blocks().enumerate() {
            let next = self.advance(semiring, frames, &rows[block])?;
            let next = next.on(overlap(&next.slots, &kept(block + 1, &next)));
            bytes += next.bytes();
            require_memory(bytes, 2 * self.utterance.slots(), self.utterance.frames.count())?;
            let is_dead = next.slots.is_empty();
            rows.push(next);
            if is_dead {
                break;
            }
        }
        Ok(rows)
    }

    /// The predicted row after some `frames`, on the slots that are alive and can still reach the end.
    fn advance(&self, semiring: Semiring, frames: Range<usize>, entry: &BandRow) -> Result<BandRow> {
        let wanted = entry.slots.start..self.utterance.slots().min(entry.slots.end + frames.len());
        let window = FrameWindow::new(self.plans, self.utterance, frames.clone(), wanted)?;
        let entry = entry.on(window.slots.clone());
        let block = Block::from_row(&window, 0..frames.len(), entry.view());
        let work = |engine: &mut GuardedEngine, blocks: &[Block<'_>], outcomes: &mut [Outcome]| {
            engine.carry_rows(Direction::Forward, blocks, outcomes);
        };
        let next = self.run(&window, semiring, block, work, |_, outcome| {
            let scale = entry.scale + outcome.predicted_scale + moves_log(frames.len());
            BandRow::new(window.slots.start, outcome.predicted.view(), scale)
        })?;
        let reachable = overlap(&next.slots, &self.utterance.reachable(frames.end));
        Ok(next.on(enclosing(reachable, |slot| next.slot_log(slot) > f64::NEG_INFINITY)))
    }

    /// Has `work` done on a block of a window, and then `read` from the engine that held its numbers.
    fn run<T>(
        &self,
        window: &FrameWindow<'_>,
        semiring: Semiring,
        block: Block<'_>,
        work: impl FnMut(&mut GuardedEngine, &[Block<'_>], &mut [Outcome]),
        read: impl FnOnce(&GuardedEngine, &Outcome) -> T,
    ) -> Result<T> {
        let plan = &window.plan;
        let done = window.frames.start as f64 / self.utterance.frames.count() as f64;
        if plan.schedule.progress.as_ref().is_some_and(|progress| progress(done).is_break()) {
            return Err(Error::Cancelled);
        }
        let pool: &EnginePool = if semiring == Semiring::Sum { &plan.sums } else { plan.maxima() };
        let mut engines = pool.take();
        let (engine, outcome) = engines.run_one(block, work).map_err(|error| error.after_steps(window.frames.start))?;
        Ok(read(engine, outcome))
    }

    /// The log-likelihood, from the rows of a sweep that sums.
    pub fn total(&self, rows: &[BandRow]) -> f64 {
        let Some(last) = rows.last() else { return f64::NEG_INFINITY };
        let mut total = last.scale;
        total += last.log(self.utterance.end());
        total.value()
    }

    /// The error for a sweep that has died, with the frame at which it did.
    pub fn impossible(&self, rows: &[BandRow]) -> Error {
        let block = rows.len().saturating_sub(2);
        let mut row = rows[block].clone();
        for frame in self.blocks().nth(block).unwrap_or_default() {
            row = match self.advance(Semiring::Sum, frame..frame + 1, &row) {
                Ok(next) if next.slots.is_empty() => return Error::Impossible { sequence: 0, position: frame + 1 },
                Ok(next) => next,
                Err(error) => return error,
            };
        }
        Error::Impossible { sequence: 0, position: self.utterance.frames.count() }
    }

    /// The window of the paths that lead from `entry` to the slots of `exit`, with room for its lattice.
    fn window_between(&self, frames: Range<usize>, entry: &BandRow, exit: &Range<usize>) -> Result<FrameWindow<'a>> {
        let slots = exit.start.saturating_sub(frames.len()).max(entry.slots.start)..exit.end;
        require_memory(2 * slots.len() * frames.len() * CELL_BYTES, 2 * slots.len(), frames.len())?;
        FrameWindow::new(self.plans, self.utterance, frames, slots)
    }

    /// The best path, from the rows of a sweep that keeps the best and has reached the end.
    pub fn trace(&self, rows: &[BandRow]) -> Result<Vec<State>> {
        let mut path = vec![State::default(); self.utterance.frames.count()];
        let mut indices = Vec::new();
        let mut next = self.utterance.end();
        for (frames, entry) in self.blocks().zip(&rows[..rows.len() - 1]).rev() {
            let window = self.window_between(frames.clone(), entry, &(next.slot..next.slot + 1))?;
            let entry = entry.on(window.slots.clone());
            let block = Block::from_row(&window, 0..frames.len(), entry.view());
            let next_index = window.index(next).unwrap_or_default() as u32;
            indices.resize(frames.len(), 0);
            self.run(&window, Semiring::Max, block, GuardedEngine::forward_for_tracing, |engine, outcome| {
                engine.trace(0, outcome, 0, &mut indices, next_index);
            })?;
            path[frames.clone()].iter_mut().zip(&indices).for_each(|(state, &index)| *state = window.state(index));
            next = path[frames.start];
        }
        Ok(path)
    }

    /// Shows `visit` the posteriors of every block, from the last. `rows` are the predicted rows before the blocks.
    ///
    /// Returns the log-likelihood. At each checkpoint α and β are both known, so the states whose posterior is
    /// negligible there can be left out of all earlier blocks.
    pub fn smooth(&self, rows: &[BandRow], scratch: &mut Vec<f64>, visit: &mut Visit<'_>) -> Result<f64> {
        let mut exit = BandRow::certain(self.utterance.end().slot, true, false);
        let mut total = Sum::default();
        for (frames, entry) in self.blocks().zip(rows.iter().take(self.blocks().len())).rev() {
            let window = self.window_between(frames.clone(), entry, &exit.slots)?;
            let [entry, after] = [entry, &exit].map(|row| row.on(window.slots.clone()));
            let block = Block { exit: after.view(), ..Block::from_row(&window, 0..frames.len() + 1, entry.view()) };
            let posteriors = grown(scratch, frames.len() * window.column_of.len(), 0.0);
            let work = |engine: &mut GuardedEngine, blocks: &[Block<'_>], outcomes: &mut [Outcome]| {
                engine.forward(blocks, Keep::Lattice, outcomes);
                if outcomes[0].lost_at.is_none() {
                    engine.backward(blocks, Keep::Posteriors, outcomes);
                }
            };
            let before = self.run(&window, Semiring::Sum, block, work, |engine, outcome| {
                engine.write_posteriors(std::slice::from_ref(&(0..posteriors.len())), posteriors);
                let scale = after.scale + moves_log(frames.len());
                total = scale + outcome.total;
                BandRow::new(window.slots.start, outcome.updated.view(), scale + outcome.updated_scale)
            })?;
            visit(&window, posteriors);
            let is_likely = |slot: usize| {
                let at = slot - window.slots.start;
                posteriors[at] + posteriors[window.slots.len() + at] > libm::exp(-NEGLIGIBLE)
            };
            exit = before.on(enclosing(window.slots.clone(), is_likely));
        }
        Ok(total.value())
    }
}

/// The log that makes up for the weight of so many moves.
fn moves_log(moves: usize) -> Sum {
    // The product is kept whole, as a log-likelihood can be far smaller than it.
    const LN_4_RESIDUE: f64 = 4.638093627692599e-17;
    let (moves, log) = (moves as f64, -libm::log(MOVE_WEIGHT));
    let product = moves * log;
    [product, libm::fma(moves, log, -product), moves * LN_4_RESIDUE].into_iter().collect()
}
