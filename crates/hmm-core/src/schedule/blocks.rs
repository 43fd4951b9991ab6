//! How the sequences of a call are cut into blocks.
//!
//! Every block of a sequence has the same length, except the last. A short sequence is one block.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::chunking::FEWEST_BLOCKS;
use super::fallback::Factories;
use super::pool::EnginePool;
use super::threads::Schedule;
use crate::chain::Chain;
use crate::emissions::{Source, require_sequence};
use crate::engine::Block;
use crate::error::{Error, Result};
use crate::memory::require_memory;
use crate::numerics::RowView;

/// A block's lattice should have about this many numbers, to stay in the second-level cache.
const CACHED_CELLS: usize = 1 << 14;
/// Shorter blocks would spend their time on entering and leaving the kernel, and cut short reads in two.
const SHORTEST_BLOCK: usize = 160;
/// For Viterbi with more than a few states, and no move with a lower log, far shorter blocks still pay.
const SHORTEST_VITERBI_BLOCK: usize = 24;
const FEW_STATES: usize = 8;
const RARE_MOVE_LOG: f64 = -9.0;
const LONGEST_CACHED_BLOCK: usize = 1024;
/// Where an emission is one bit, a block is this long. Each haplotype of a panel is then read in runs that memory streams.
const BLOCK_OF_BITS: usize = 512;
/// A lattice may outgrow the cache up to this many numbers, where that spares all checkpoints. Those of a varying chain
/// are worth more, since each sweep makes every matrix again.
const MOST_UNCUT_CELLS: usize = 3 << 16;
const MOST_UNCUT_VARYING_CELLS: usize = 3 << 17;
/// With many states a lattice is kept within this many numbers all the same, down to a few steps.
const LARGEST_LATTICE: usize = 1 << 19;
/// A block of a varying chain holds at most this many transition weights.
const MOST_EDGE_WEIGHTS: usize = 1 << 21;
/// A step with this many varying edges takes milliseconds. Its blocks are tiny, so that a call can be cancelled soon.
const SLOW_STEP_EDGES: usize = 1 << 13;
/// Blocks grow so that the checkpoints of one direction hold at most this many numbers.
const CHECKPOINT_CELLS: usize = 1 << 21;
/// Progress is reported about once in this many steps, or for a large chain once in this many moves along its edges.
const PROGRESS_STEPS: usize = 1 << 16;
const PROGRESS_MOVES: usize = 1 << 22;

/// Where a block lies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockPlace {
    pub sequence: usize,
    pub start: usize,
    pub steps: usize,
    /// Whether it is the last block of its sequence.
    pub is_last: bool,
    /// The steps of the batch before it.
    pub offset: usize,
    /// The checkpoints of the batch up to its start. One lies between any two blocks of a sequence.
    pub checkpoints_before: usize,
}

impl BlockPlace {
    /// Its steps, counted from step `origin` of the batch.
    #[inline]
    pub fn steps_from(&self, origin: usize) -> Range<usize> {
        self.offset - origin..self.offset - origin + self.steps
    }

    /// The error for a guard that fired at `step` of this block, with no fallback to take over.
    pub fn lost(&self, step: usize) -> Error {
        Error::LostState { sequence: self.sequence, position: (self.start + step).max(1) }
    }
}

/// The sequences of one call, cut into blocks.
pub(crate) struct Batch<'a> {
    pub schedule: &'a Schedule,
    pub pool: &'a EnginePool,
    pub sources: &'a [&'a dyn Source],
    pub states: usize,
    pub(super) lanes: usize,
    pub block_length: usize,
    /// Every block, in order.
    pub places: Vec<BlockPlace>,
    pub checkpoints: usize,
    /// The steps that all passes of the call will take, and those that they have taken.
    pub(super) work: usize,
    done: AtomicUsize,
}

impl<'a> Batch<'a> {
    /// For a call that will find checkpoints `sweeps` times, and then go over each block's lattice `passes` times.
    pub fn new(
        schedule: &'a Schedule,
        pool: &'a EnginePool,
        sources: &'a [&'a dyn Source],
        sweeps: usize,
        passes: usize,
    ) -> Result<Self> {
        let (chain, lanes) = (&pool.factories().chain, pool.factories().lanes());
        chain.require_no_stays()?;
        let states = chain.states();
        let (mut total, mut longest) = (0, 0);
        for source in sources {
            require_sequence(*source, states)?;
            let steps = source.steps();
            total += steps;
            longest = steps.max(longest);
        }
        let edges = chain.step_values();
        let holds_bits = lanes == 1 && edges < states && sources.iter().all(|source| source.two_logs().is_some());
        let holds_weights = edges > 0 || sources.iter().any(|source| source.table().is_none());
        let holds_rows = passes > 0 || holds_weights && !holds_bits;
        let length = match schedule.layout.block {
            Some(steps) => steps.min(total).max(1),
            None if total == longest
                && let Some(length) = short_viterbi_length(pool.factories(), total) =>
            {
                length
            }
            None if is_best_uncut(pool.factories(), total, longest) => longest.max(1),
            None if holds_rows => lattice_length(states, edges, lanes, total),
            None => {
                let cached = if holds_bits { BLOCK_OF_BITS } else { cached_length(LONGEST_CACHED_BLOCK, lanes, total) };
                cached.max(total.saturating_mul(states) / CHECKPOINT_CELLS)
            }
        };
        // A checkpoint has up to 16 bytes a state, and the engines of a thread hold about 64 for each cell of a block.
        let held_rows = if holds_rows { length.saturating_mul(schedule.threads()).min(total) * lanes } else { 0 };
        let checkpoint_bytes = (total / length).saturating_mul(16 * sweeps * states);
        require_memory(
            checkpoint_bytes.saturating_add(held_rows.saturating_mul(64 * states + 32 * edges)),
            states,
            total,
        )?;
        let (places, checkpoints) = cut(sources, length, total);
        let swept = checkpoints * length;
        let work = sweeps * swept + if passes > 0 { passes * total } else { total - swept };
        Ok(Self {
            schedule,
            pool,
            sources,
            states,
            lanes,
            block_length: length,
            places,
            checkpoints,
            work,
            done: 0.into(),
        })
    }

    /// The chain that the engines run.
    #[inline]
    pub fn chain(&self) -> &'a Chain {
        &self.pool.factories().chain
    }

    /// The block at `place`, to be run forward from `entry`.
    #[inline]
    pub fn block<'b>(&'b self, place: &BlockPlace, entry: RowView<'b>) -> Block<'b> {
        let block = Block::from_row(self.sources[place.sequence], place.start..place.start + place.steps, entry);
        Block { exit: self.pool.end.view(), is_last: place.is_last, ..block }
    }

    /// The blocks of consecutive sequences.
    pub fn blocks_of(&self, sequences: Range<usize>) -> Range<usize> {
        let first_of = |sequence: usize| self.places.partition_point(|place| place.sequence < sequence);
        first_of(sequences.start)..first_of(sequences.end)
    }

    /// The steps of all sequences.
    pub fn steps(&self) -> usize {
        self.places.last().map_or(0, |last| last.offset + last.steps)
    }

    /// The steps that a sweep runs: those of all blocks but one in each sequence.
    pub fn swept_steps(&self) -> usize {
        self.checkpoints * self.block_length
    }

    /// The blocks that fill the engines once.
    pub fn group_size(&self) -> usize {
        self.lanes
    }

    /// Cuts the blocks into tasks. One ends at a multiple of the lanes, once it has `steps`.
    pub fn tasks(&self, steps: usize) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let origin = self.places.get(start)?.offset;
            let enough = || self.places[start..].partition_point(|place| place.offset - origin < steps);
            let blocks = self.schedule.layout.task.unwrap_or_else(|| enough().next_multiple_of(self.lanes)).max(1);
            let task = start..self.places.len().min(start.saturating_add(blocks));
            start = task.end;
            Some(task)
        })
    }

    /// The steps of the batch that consecutive blocks cover.
    #[inline]
    pub fn steps_of(&self, blocks: Range<usize>) -> Range<usize> {
        let last = &self.places[blocks.end - 1];
        self.places[blocks.start].offset..last.offset + last.steps
    }

    /// Counts finished steps, and fails if the caller wants to stop. Work that counts as 0 steps always asks.
    #[inline]
    pub fn tick(&self, steps: usize) -> Result<()> {
        if self.schedule.progress.is_none() {
            return Ok(());
        }
        let before = self.done.fetch_add(steps, Ordering::Relaxed);
        let chain = self.chain();
        // A weight that is made anew for each step costs as much as many moves.
        let moves = chain.transitions().edge_count() + 64 * chain.step_values();
        let interval = (PROGRESS_MOVES / moves.max(1)).clamp(1, PROGRESS_STEPS);
        // A density can take any time, as that of a large phylogeny does.
        let is_costly = self.sources.first().is_some_and(|source| source.is_costly());
        if steps > 0 && before / interval == (before + steps) / interval && !is_costly {
            return Ok(());
        }
        self.schedule.report(before + steps, self.work)
    }
}

/// The blocks of all sequences, and the number of checkpoints between them.
fn cut(sources: &[&dyn Source], length: usize, total: usize) -> (Vec<BlockPlace>, usize) {
    let mut places = Vec::with_capacity(sources.len() + total / length);
    let mut offset = 0;
    let mut checkpoints_before = 0;
    for (sequence, source) in sources.iter().enumerate() {
        let (mut start, end) = (0, source.steps());
        while start < end {
            // The last block keeps two steps at least, so that there is a move in it.
            let is_last = end - start - 1 <= length;
            let steps = if is_last { end - start } else { length };
            places.push(BlockPlace { sequence, start, steps, is_last, offset, checkpoints_before });
            start += steps;
            offset += steps;
            checkpoints_before += usize::from(!is_last);
        }
    }
    (places, checkpoints_before)
}

/// Whether cuts would only add sweeps, because whole sequences fill the lanes or else chunks could not.
fn is_best_uncut(factories: &Factories, total: usize, longest: usize) -> bool {
    let (chain, lanes) = (&factories.chain, factories.lanes());
    let held_rows = longest.saturating_mul(if factories.lanes_pay(total, longest) { lanes } else { 1 });
    let most_cells = if chain.has_step_matrices() { MOST_UNCUT_VARYING_CELLS } else { MOST_UNCUT_CELLS };
    let fits = held_rows.saturating_mul(chain.states() + chain.step_values()) <= most_cells;
    fits && (!has_chunks(lanes, total) || (lanes > 1 && total >= lanes * longest))
}

/// For Viterbi on one sequence that is too short for chunks of the usual blocks: a length that gives every lane a chunk.
///
/// That pays only if a step is dear, and if the best paths soon meet, which they do where every move is open and none is rare.
fn short_viterbi_length(factories: &Factories, steps: usize) -> Option<usize> {
    let (chain, lanes) = (&factories.chain, factories.lanes());
    let length = steps.div_ceil(FEWEST_BLOCKS * lanes + 1);
    let meets_soon = chain.is_plain() && chain.has_every_edge() && chain.transitions().lowest_log() > RARE_MOVE_LOG;
    let is_dear = factories.stores_pointers() && lanes > 1 && chain.states() > FEW_STATES;
    (is_dear && meets_soon && (SHORTEST_VITERBI_BLOCK..SHORTEST_BLOCK).contains(&length)).then_some(length)
}

/// Whether so many steps can give every lane a chunk.
fn has_chunks(lanes: usize, total: usize) -> bool {
    total > FEWEST_BLOCKS * lanes * SHORTEST_BLOCK
}

/// At most `longest`, and less where a sequence of middling length needs short blocks to fill the lanes.
fn cached_length(longest: usize, lanes: usize, total: usize) -> usize {
    if has_chunks(lanes, total) { (total / (16 * lanes)).clamp(SHORTEST_BLOCK, longest) } else { longest }
}

/// The length of blocks for which a row is held at every step.
fn lattice_length(states: usize, edges: usize, lanes: usize, total: usize) -> usize {
    let cached = (CACHED_CELLS / ((states + edges) * lanes)).clamp(SHORTEST_BLOCK, LONGEST_CACHED_BLOCK);
    let roomy = (LARGEST_LATTICE / states).min(MOST_EDGE_WEIGHTS / edges.max(1)) / lanes;
    // Beyond this length, the lattices of a block would outgrow the checkpoints that it saves.
    let balanced = (total / (lanes * (1 + edges / states))).isqrt();
    let few_checkpoints = total.saturating_mul(states) / CHECKPOINT_CELLS;
    cached_length(cached, lanes, total)
        .min(if edges < SLOW_STEP_EDGES { roomy.max(8) } else { roomy.clamp(2, 8) })
        .max(few_checkpoints.min(balanced))
}
