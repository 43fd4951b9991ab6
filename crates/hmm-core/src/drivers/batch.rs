//! How the sequences of a call are cut into blocks.
//!
//! Block `k` covers steps `kB ..= (k+1)B`: neighbours share a step, so that every transition lies
//! within one block. The last block of a sequence is shorter, and a short sequence is one block.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Error, Plan, Result, Source};

/// A block's lattice should have about this many numbers, to stay in the second-level cache.
const LATTICE_CELLS: usize = 1 << 14;
/// Shorter blocks would spend their time on entering and leaving the kernel, and cut short reads in two.
const SHORTEST_BLOCK: usize = 160;
/// With many states a lattice is kept within this many numbers all the same, down to a few steps.
const LARGEST_LATTICE: usize = 1 << 19;
const LONGEST_CACHED_BLOCK: usize = 1024;
/// Blocks grow so that a sweep's checkpoints hold at most this many numbers.
const CHECKPOINT_CELLS: usize = 1 << 21;
/// Progress is reported about once in this many steps.
const PROGRESS_STEPS: usize = 1 << 16;

/// What a call keeps of each block.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keeps {
    Checkpoints,
    Lattices,
}

/// One block of one sequence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Job {
    pub sequence: usize,
    pub block: usize,
    pub start: usize,
    /// Including the step shared with the next block.
    pub steps: usize,
    pub closes: bool,
}

impl Job {
    /// The steps whose results come from this block.
    #[inline]
    pub fn owned(&self) -> usize {
        self.steps - usize::from(!self.closes)
    }
}

pub(super) struct Batch<'a> {
    pub plan: &'a Plan,
    pub sources: &'a [&'a dyn Source],
    pub states: usize,
    pub lanes: usize,
    pub block: usize,
    /// For each sequence, its length and the number of block edges in the sequences before it.
    shapes: Vec<(usize, usize)>,
    pub edges: usize,
    /// If this batch is part of a call: the number of its first sequence, and its share of the work.
    pub first: usize,
    pub share: Range<f64>,
    work: usize,
    done: AtomicUsize,
}

impl<'a> Batch<'a> {
    /// `sweeps` says how much work to expect, for progress reports.
    pub fn new(
        plan: &'a Plan,
        sources: &'a [&'a dyn Source],
        lanes: usize,
        keeps: Keeps,
        sweeps: usize,
    ) -> Result<Self> {
        let states = plan.chain.states();
        let mut shapes = Vec::with_capacity(sources.len());
        for source in sources {
            plan.accept(*source)?;
            shapes.push((source.steps(), 0));
        }
        let total = shapes.iter().map(|shape| shape.0).sum();
        let block = plan.layout.block.map_or_else(|| block_length(states, lanes, total, keeps), |steps| steps.max(1));
        let mut edges = 0;
        for (steps, before) in &mut shapes {
            *before = edges;
            if *steps > block {
                edges += (*steps - 2) / block;
            }
        }
        let work = sweeps * edges * block + if keeps == Keeps::Lattices { total } else { total - edges * block };
        Ok(Self {
            plan,
            sources,
            states,
            lanes,
            block,
            shapes,
            edges,
            first: 0,
            share: 0.0..1.0,
            work,
            done: AtomicUsize::new(0),
        })
    }

    #[inline]
    pub fn steps(&self, sequence: usize) -> usize {
        self.shapes[sequence].0
    }

    /// A sequence's block edges, numbered through the whole batch.
    #[inline]
    pub fn edges_of(&self, sequence: usize) -> Range<usize> {
        self.shapes[sequence].1..self.shapes.get(sequence + 1).map_or(self.edges, |shape| shape.1)
    }

    /// The sequence that an edge belongs to.
    pub fn sequence_of(&self, edge: usize) -> usize {
        self.shapes.partition_point(|shape| shape.1 <= edge) - 1
    }

    #[inline]
    pub fn job(&self, sequence: usize, block: usize) -> Job {
        let (start, closes) = (block * self.block, block == self.edges_of(sequence).len());
        Job {
            sequence,
            block,
            start,
            steps: if closes { self.steps(sequence) - start } else { self.block + 1 },
            closes,
        }
    }

    #[inline]
    pub fn last_job(&self, sequence: usize) -> Job {
        self.job(sequence, self.edges_of(sequence).len())
    }

    /// The first block of the first sequence from `sequence` on that is not empty.
    #[inline]
    pub fn first_job(&self, sequence: usize) -> Option<Job> {
        (sequence..self.shapes.len()).find(|&next| self.steps(next) > 0).map(|next| self.job(next, 0))
    }

    #[inline]
    pub fn after(&self, job: &Job) -> Option<Job> {
        if job.closes { self.first_job(job.sequence + 1) } else { Some(self.job(job.sequence, job.block + 1)) }
    }

    /// Counts finished steps, and fails if the caller wants to stop.
    #[inline]
    pub fn tick(&self, steps: usize) -> Result<()> {
        let Some(progress) = &self.plan.progress else { return Ok(()) };
        let before = self.done.fetch_add(steps, Ordering::Relaxed);
        if before / PROGRESS_STEPS == (before + steps) / PROGRESS_STEPS {
            return Ok(());
        }
        let done = ((before + steps) as f64 / self.work as f64).min(1.0);
        let cancelled = progress(self.share.start + done * (self.share.end - self.share.start)).is_break();
        if cancelled { Err(Error::Cancelled) } else { Ok(()) }
    }
}

fn block_length(states: usize, lanes: usize, total: usize, keeps: Keeps) -> usize {
    let cached = match keeps {
        Keeps::Checkpoints => LONGEST_CACHED_BLOCK,
        Keeps::Lattices => (LATTICE_CELLS / (states * lanes)).clamp(SHORTEST_BLOCK, LONGEST_CACHED_BLOCK),
    };
    // A sequence of middling length needs short blocks to fill the lanes.
    let shared = if total > 4 * lanes * SHORTEST_BLOCK { total / (16 * lanes) } else { cached };
    let mut bounded = total.saturating_mul(states) / CHECKPOINT_CELLS;
    if keeps == Keeps::Lattices {
        // Beyond this, the lattices of a block would outgrow the checkpoints.
        bounded = bounded.min((total / lanes).isqrt());
    }
    let mut length = shared.clamp(SHORTEST_BLOCK, cached);
    if keeps == Keeps::Lattices {
        length = length.min((LARGEST_LATTICE / (states * lanes)).max(8));
    }
    length.max(bounded)
}
