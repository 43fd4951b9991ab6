//! The passes over one sequence with stays.
//!
//! A forward pass keeps its lattice for a *stretch* of bounded size, and a checkpoint at the start of each. The way back
//! runs every stretch but the last again.

use std::sync::Arc;

use super::backward::BackwardStep;
use super::forward::{ForwardStep, Lattice, Position, Window};
use super::lengths::{CHUNK, LengthTables, Stay};
use crate::chain::{Chain, Direction, StayLengths};
use crate::emissions::{Buffer, Likelihoods, Source, read};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::memory::{Aligned, grown, recycle, zeros};
use crate::moves::read_transitions;
use crate::numerics::{Domain, EXACT_RANGE, Sum};
use crate::recursion::recur;
use crate::solvers::cells::{cells_of, log_of, lowest_finite};
use crate::solvers::{Progress, Solver, SolverFactory, Tallies, Visit, may_have_raised};
use crate::transition::{General, Transition};

/// Emissions are loaded about this many at a time.
const BLOCK_CELLS: usize = 1 << 10;
/// A stretch ends once it has this many entries and weights, unless its windows alone take an eighth of that.
const STRETCH_CELLS: usize = 1 << 16;

/// Prepares a kernel with one lane of logs.
pub(crate) fn prepare<K: Kernel>(
    kernel: K,
    transition: General<K>,
    chain: &Chain,
    lengths: Arc<dyn StayLengths>,
) -> Box<dyn SolverFactory> {
    let (ones, zeros) = (vec![1.0; chain.states()], vec![0.0; chain.states()]);
    let end_logs = chain.end_logs().unwrap_or(&zeros);
    Box::new(Prepared {
        start: cells_of(&kernel, chain.start(), chain.start_logs()),
        end: cells_of(&kernel, chain.end().unwrap_or(&ones), end_logs),
        lowest_boundary: lowest_finite(chain.start_logs()).min(lowest_finite(end_logs)),
        lowest_route: chain.lowest_route(),
        transition,
        tables: LengthTables::new(lengths, chain.states()),
        chain: chain.clone(),
        kernel,
    })
}

/// What all solvers of a kernel share.
pub(super) struct Prepared<K: Kernel> {
    pub kernel: K,
    pub chain: Chain,
    pub tables: LengthTables<K>,
    transition: General<K>,
    start: Vec<K::Cell>,
    end: Vec<K::Cell>,
    lowest_boundary: f64,
    lowest_route: (f64, f64),
}

impl<K: Kernel> Prepared<K> {
    /// What is known of the last stay. Under end probabilities it is complete.
    pub fn last_stay(&self) -> Stay {
        if self.chain.end().is_some() { Stay::Ended } else { Stay::Unfinished }
    }
}

impl<K: Kernel> SolverFactory for Prepared<K> {
    fn solver<'a>(&'a self, stretch: Option<usize>, progress: Progress<'a>) -> Box<dyn Solver + 'a> {
        let states = self.chain.states();
        let usual_block = (BLOCK_CELLS / (states + self.chain.step_values())).max(2 * CHUNK);
        Box::new(StaySolver {
            prepared: self,
            transition: self.transition.clone(),
            progress,
            block: stretch.unwrap_or(usual_block).clamp(1, STRETCH_CELLS).next_multiple_of(CHUNK),
            stretch_cells: if stretch.is_some() { 0 } else { STRETCH_CELLS },
            position: Position {
                step: 0,
                entering: Vec::new(),
                entries: vec![Vec::new(); states],
                windows: Vec::new(),
                scale: Sum::default(),
            },
            checkpoints: Vec::new(),
            lattice: Lattice { entering: Vec::new(), leaving: Vec::new(), windows: Vec::new(), moves: Vec::new() },
            held: 0,
            row: self.start.clone(),
            emissions: Vec::new(),
            shifts: Vec::new(),
            shifted: Sum::default(),
            is_normalised: Vec::new(),
            depths: Vec::new(),
            has_raised: false,
            posteriors: Vec::new(),
            pairs: Vec::new(),
            buffer: Buffer::default(),
        })
    }
}

pub(super) struct StaySolver<'a, K: Kernel> {
    pub prepared: &'a Prepared<K>,
    pub transition: General<K>,
    pub progress: Progress<'a>,
    /// The steps of a block, and the size of a stretch.
    block: usize,
    stretch_cells: usize,
    pub position: Position<K>,
    /// The position at the start of each stretch.
    pub checkpoints: Vec<Position<K>>,
    /// The lattice of one stretch, and that stretch's number.
    pub lattice: Lattice<K>,
    held: usize,
    /// The updated row.
    pub row: Vec<K::Cell>,
    /// The emission weights of a block, the log that was taken out of each step's, and the sum of those over the sequence.
    emissions: Vec<K::Cell>,
    shifts: Vec<f64>,
    shifted: Sum,
    /// For each step of a block: whether it normalises the windows, and the lowest log of its emissions.
    is_normalised: Vec<bool>,
    depths: Vec<f64>,
    /// Whether the kernel raised an emission of this sequence.
    has_raised: bool,
    posteriors: Vec<f64>,
    pairs: Vec<f64>,
    pub buffer: Buffer,
}

impl<K: Kernel> Drop for StaySolver<'_, K> {
    fn drop(&mut self) {
        self.position.entries.iter_mut().for_each(recycle);
        recycle(&mut self.posteriors);
    }
}

/// What the way back carries from one stretch to the one before.
#[derive(Clone)]
struct Future<K: Kernel> {
    /// G / E at the later stretch's first step. Empty at the end of the sequence.
    ratios: Vec<K::Cell>,
    /// G, as far as it is summed, for each entry of the windows between the two.
    begun: Vec<Vec<Aligned<[f64; CHUNK]>>>,
}

impl<K: Kernel> StaySolver<'_, K> {
    fn lost(&self) -> Error {
        Error::LostState { sequence: 0, position: self.position.step + 1 }
    }

    /// Loads the emissions of the next `steps`, and chooses the steps that normalise.
    fn load_emissions(&mut self, source: &dyn Source, steps: usize) -> Result<()> {
        let Prepared { kernel, chain, .. } = self.prepared;
        let (states, first) = (chain.states(), self.position.step);
        let logs = read(source, first..first + steps, &mut self.buffer)?;
        let rows = grown(&mut self.emissions, steps * states, self.row[0]);
        let shifts = grown(&mut self.shifts, steps, 0.0);
        let mut lowest = [0.0];
        kernel.load(&[logs], states, rows, shifts, &mut lowest);
        self.shifted += Sum::of(shifts);

        lowest_logs(logs, states, grown(&mut self.depths, steps, 0.0));
        // Within this range Viterbi's sums are exact, and no kernel's factors cost digits. A block's first step normalises.
        let mut fallen = f64::INFINITY;
        let normalises = |(depth, shift): (&f64, &f64)| {
            fallen += shift - depth;
            let is_due = fallen > EXACT_RANGE / 2.0;
            fallen = if is_due { 0.0 } else { fallen };
            is_due
        };
        self.is_normalised.clear();
        self.is_normalised.extend(self.depths.iter().zip(&*shifts).map(normalises));

        let is_deep = lowest[0] < -K::DEEPEST_LOG;
        self.has_raised |= is_deep;
        if is_deep && !K::RAISES_DEEP_LOGS { Err(self.lost()) } else { Ok(()) }
    }

    /// Loads the moves out of the next `steps` into the lattice, from its row `kept` on.
    fn load_moves(&mut self, source: &dyn Source, steps: usize, kept: usize) -> Result<()> {
        let Prepared { kernel, chain, lowest_route: (fixed, most_varying), lowest_boundary, .. } = self.prepared;
        let (values, first) = (chain.step_values(), self.position.step + 1);
        let mut lowest = [0.0];
        if values > 0 {
            let logs = read_transitions(source, values, first..source.steps().min(first + steps), &mut self.buffer)?;
            let rows = &mut grown(&mut self.lattice.moves, (kept + steps) * values, self.row[0])[kept * values..];
            kernel.load(&[logs], values, rows, &mut [], &mut lowest);
        }
        let is_deep = lowest_boundary.min(fixed + most_varying * lowest[0]) < -K::DEEPEST_LOG;
        if is_deep { Err(self.lost()) } else { Ok(()) }
    }

    /// Runs the next block. With `kept`, its rows go into the lattice after so many.
    fn run_block(&mut self, source: &dyn Source, kept: Option<usize>, filtered: &mut [f64]) -> Result<()> {
        let Prepared { kernel, chain, tables, .. } = self.prepared;
        let (states, values, first) = (chain.states(), chain.step_values(), self.position.step);
        let steps = self.block.min(source.steps() - first);
        self.load_emissions(source, steps)?;
        self.load_moves(source, steps, kept.unwrap_or(0))?;

        let Position { entering, entries, windows, scale, .. } = &mut self.position;
        let cells = kept.map_or(0..0, |kept| kept * states..(kept + steps) * states);
        let mut stepper = ForwardStep {
            kernel,
            transition: &mut self.transition,
            tables,
            current: Vec::with_capacity(states),
            ends: Vec::with_capacity(states),
            emissions: &self.emissions[..steps * states],
            moves: &self.lattice.moves[kept.unwrap_or(0) * values..],
            values,
            is_normalised: &self.is_normalised,
            kept_entering: &mut grown(&mut self.lattice.entering, cells.end, entering[0])[cells.start..],
            kept_leaving: &mut grown(&mut self.lattice.leaving, cells.end, entering[0])[cells.start..],
            kept_windows: &mut grown(&mut self.lattice.windows, cells.end, windows[0])[cells.start..],
            filtered: filtered.get_mut(first * states..(first + steps) * states).unwrap_or_default(),
            entries,
            windows,
            scale,
            is_lost: false,
        };
        K::enter(
            #[inline(always)]
            || recur(&mut stepper, Direction::Forward, 0..steps, entering, &mut self.row),
        );
        if stepper.is_lost {
            return Err(self.lost());
        }
        self.position.step += steps;
        (self.progress)(steps)
    }

    /// Runs on from a checkpoint to the end of its stretch, and keeps the lattice.
    fn run_stretch(&mut self, source: &dyn Source) -> Result<()> {
        let entries = |position: &Position<K>| position.entries.iter().map(Vec::len).sum::<usize>();
        let (first, values) = (self.position.step, self.prepared.chain.step_values());
        let most_cells = if self.stretch_cells == 0 { 0 } else { self.stretch_cells.max(8 * entries(&self.position)) };
        loop {
            self.run_block(source, Some(self.position.step - first), &mut [])?;
            let cells = entries(&self.position) + (self.position.step - first) * values;
            if self.position.step == source.steps() || cells >= most_cells {
                return Ok(());
            }
        }
    }

    /// Makes the lattice that of the stretch with this number.
    pub fn hold(&mut self, source: &dyn Source, stretch: usize) -> Result<()> {
        if std::mem::replace(&mut self.held, stretch) == stretch {
            return Ok(());
        }
        self.position.assign(&self.checkpoints[stretch]);
        self.run_stretch(source)
    }

    /// Sets memory aside for a stretch of a sequence of so many `steps`, so that it need not grow block by block.
    fn make_room(&mut self, steps: usize) {
        let (states, blank) = (self.row.len(), self.row[0]);
        let steps = steps.min(self.stretch_cells / states) + self.block;
        let Lattice { entering, leaving, windows, .. } = &mut self.lattice;
        grown(entering, steps * states, blank);
        grown(leaving, steps * states, blank);
        grown(windows, steps * states, Window { end: 0, width: 0, factor: blank });
        for entries in self.position.entries.iter_mut().filter(|entries| entries.capacity() < steps) {
            // A window is copied whenever it is normalised.
            grown(entries, steps + steps / 2, blank);
        }
    }

    fn begin(&mut self) {
        let Prepared { kernel, start, .. } = self.prepared;
        self.position.step = 0;
        self.position.scale = Sum::default();
        self.position.entering.clone_from(start);
        self.position.entries.iter_mut().for_each(Vec::clear);
        self.position.windows.clear();
        self.position.windows.resize(start.len(), Window { end: 0, width: 0, factor: kernel.cell(0.0) });
        self.shifted = Sum::default();
        self.has_raised = false;
    }

    /// Ends a forward pass. Returns the sum of the last row, which it leaves in `row` with the end probabilities, and the
    /// log-likelihood.
    fn finish(&mut self) -> Result<(K::Cell, f64)> {
        let prepared @ Prepared { kernel, tables, end, .. } = self.prepared;
        let Position { step, entries, windows, scale, .. } = &self.position;
        let mut total = kernel.cell(f64::NEG_INFINITY);
        K::enter(
            #[inline(always)]
            || {
                for (state, window) in windows.iter().enumerate() {
                    let entries = window.of(&entries[state]);
                    let table = tables.of(kernel, state, entries.len());
                    let sum = kernel.dot(entries, table.beside(kernel, prepared.last_stay(), step - 1, entries.len()));
                    self.row[state] = kernel.multiply(kernel.multiply(sum, window.factor), end[state]);
                    total = kernel.add(total, self.row[state]);
                }
            },
        );
        let mut log = *scale;
        log += log_of(kernel, total);
        if self.has_raised && may_have_raised(log.value(), K::DEEPEST_LOG) {
            return Err(self.lost());
        }
        Ok((total, (log + self.shifted).value()))
    }

    /// The forward pass for a way back. It leaves the checkpoints, and the lattice of the last stretch. The error for an
    /// impossible sequence says where its last path dies.
    fn sweep(&mut self, source: &dyn Source) -> Result<(K::Cell, f64)> {
        self.make_room(source.steps());
        self.begin();
        self.checkpoints.clear();
        while self.position.step < source.steps() {
            self.position.forget_past();
            self.held = self.checkpoints.len();
            self.checkpoints.push(self.position.clone());
            self.run_stretch(source)?;
        }
        let (total, log_likelihood) = self.finish()?;
        if log_likelihood > f64::NEG_INFINITY {
            return Ok((total, log_likelihood));
        }
        self.score(source, &mut zeros(source.steps() * source.states()))?;
        Err(Error::Impossible { sequence: 0, position: source.steps() })
    }

    /// Goes back over a stretch of a sequence whose last row sums to `total`. Leaves γ in `posteriors`, and with `counts`
    /// any ξ in `pairs`.
    fn smooth_stretch(
        &mut self,
        source: &dyn Source,
        stretch: usize,
        total: K::Cell,
        future: &mut Future<K>,
        counts: Option<&mut Vec<f64>>,
    ) -> Result<()> {
        self.hold(source, stretch)?;
        // This pass overwrites the lattice.
        self.held = usize::MAX;
        let prepared @ Prepared { kernel, chain, tables, end, .. } = self.prepared;
        let (states, values, checkpoint) = (chain.states(), chain.step_values(), &self.checkpoints[stretch]);
        let steps = self.position.step - checkpoint.step;
        let earlier: Vec<usize> = checkpoint.windows.iter().map(|window| window.width as usize).collect();
        for (begun, earlier) in future.begun.iter_mut().zip(&earlier) {
            let missing = (earlier + steps).div_ceil(CHUNK) - begun.len();
            begun.splice(..0, std::iter::repeat_n(Aligned::default(), missing));
        }
        let Lattice { entering, leaving, windows, moves } = &mut self.lattice;
        let entering = grown(entering, (steps + 1) * states, total);
        let is_last = future.ratios.is_empty();
        let mut beta: Vec<K::Cell> = end.iter().map(|&end| kernel.multiply(end, kernel.reciprocal(total))).collect();
        if !is_last {
            entering[steps * states..].copy_from_slice(&future.ratios);
            let weights = &moves[(steps - 1) * values..][..values];
            K::enter(
                #[inline(always)]
                || self.transition.propagate(kernel, Direction::Backward, weights, &future.ratios, &mut beta),
            );
        }

        let windows = &windows[..steps * states];
        let longest = windows.iter().map(|window| window.width as usize).fold(0, usize::max);
        let mut counts = counts;
        let moved = steps - usize::from(is_last);
        grown(&mut self.posteriors, steps * states, 0.0);
        self.posteriors.truncate(steps * states);
        for (stay, steps) in [(prepared.last_stay(), moved..steps), (Stay::Ended, 0..moved)] {
            let mut lengths = vec![vec![0.0; longest + CHUNK - 1]; if counts.is_some() { states * CHUNK } else { 0 }];
            let mut stepper = BackwardStep {
                kernel,
                transition: &mut self.transition,
                tables,
                entries: &self.position.entries,
                windows,
                entering,
                moves,
                values,
                stay,
                begun: &mut future.begun,
                earlier: &earlier,
                counts: &mut lengths,
                posteriors: &mut self.posteriors,
                entered: &mut vec![0.0; states],
            };
            K::enter(
                #[inline(always)]
                || recur(&mut stepper, Direction::Backward, steps, &mut beta, &mut self.row),
            );
            if let Some(counts) = &mut counts {
                add_lengths(chain, stay, &lengths, counts);
            }
        }
        future.ratios = entering[..states].to_vec();
        future.begun.iter_mut().zip(earlier).for_each(|(begun, earlier)| begun.truncate(earlier / CHUNK));

        self.pairs.clear();
        if let Some(counts) = counts {
            let (from, to) = (&leaving[..moved * states], &entering[states..][..moved * states]);
            let (weights, edges) = (&mut moves[..moved * values], &mut counts[..chain.transitions().edge_count()]);
            K::enter(
                #[inline(always)]
                || self.transition.pairs(kernel, weights, from, to, edges),
            );
            self.pairs.extend(weights.iter().map(|pair| kernel.probability(pair)));
        }
        (self.progress)(steps)
    }
}

/// Sets `lowest` to the lowest log of each step.
fn lowest_logs(logs: Likelihoods<'_>, states: usize, lowest: &mut [f64]) {
    lowest.fill(f64::INFINITY);
    for state in 0..states {
        for (step, lowest) in lowest.iter_mut().enumerate() {
            let log = logs.log(step, state);
            *lowest = if log < *lowest { log } else { *lowest };
        }
    }
}

/// Adds each state's counts of `lengths`, from the longest down, to their places after the counts of the edges.
fn add_lengths(chain: &Chain, stay: Stay, lengths: &[Vec<f64>], counts: &mut Vec<f64>) {
    let (edges, states) = (chain.transitions().edge_count(), chain.states());
    counts.resize(counts.len().max(edges + 2 * states * (lengths[0].len() + 1 - CHUNK)), 0.0);
    for (list, lengths) in lengths.iter().enumerate() {
        let places = counts[edges + 2 * (list / CHUNK) + stay as usize..].iter_mut().step_by(2 * states);
        places.zip(lengths.iter().rev().skip(CHUNK - 1)).for_each(|(count, stays)| *count += stays);
    }
}

impl<K: Kernel> Solver for StaySolver<'_, K> {
    fn score(&mut self, source: &dyn Source, filtered: &mut [f64]) -> Result<f64> {
        self.begin();
        while self.position.step < source.steps() {
            self.position.forget_past();
            self.run_block(source, None, filtered)?;
        }
        let (_, log_likelihood) = self.finish()?;
        let dead_row = filtered.chunks_exact(self.row.len()).position(|row| row.iter().all(|&share| share == 0.0));
        dead_row.map_or(Ok(log_likelihood), |step| Err(Error::Impossible { sequence: 0, position: step + 1 }))
    }

    fn smooth(
        &mut self,
        source: &dyn Source,
        is_in_order: bool,
        mut tallies: Option<Tallies<'_>>,
        visit: &mut Visit<'_>,
    ) -> Result<f64> {
        if const { matches!(K::DOMAIN, Domain::MaxPlus) } {
            unreachable!("a kernel for Viterbi is never asked for posteriors");
        }
        let (total, log_likelihood) = self.sweep(source)?;
        let mut future = Future { ratios: Vec::new(), begun: vec![Vec::new(); self.row.len()] };
        let mut futures = Vec::new();
        for stretch in (0..self.checkpoints.len()).rev() {
            let must_wait = is_in_order && stretch > 0;
            futures.extend(must_wait.then(|| (stretch, future.clone())));
            self.smooth_stretch(
                source,
                stretch,
                total,
                &mut future,
                tallies.as_mut().map(|tallies| &mut *tallies.edges),
            )?;
            let first = self.checkpoints[stretch].step;
            if let Some(Tallies { start, end, .. }) = &mut tallies {
                let rows = self.posteriors.chunks_exact(self.row.len());
                let is_last = first + rows.len() == source.steps();
                let boundaries =
                    [(start, rows.clone().next().filter(|_| first == 0)), (end, rows.last().filter(|_| is_last))];
                for (counts, row) in boundaries {
                    counts.iter_mut().zip(row.unwrap_or_default()).for_each(|(count, posterior)| *count += posterior);
                }
            }
            if !must_wait {
                visit((first, &self.posteriors), (first + 1, &self.pairs))?;
            }
        }
        for (stretch, mut future) in futures.into_iter().rev() {
            self.smooth_stretch(source, stretch, total, &mut future, None)?;
            visit((self.checkpoints[stretch].step, &self.posteriors), (0, &[]))?;
        }
        Ok(log_likelihood)
    }

    fn decode(&mut self, source: &dyn Source, path: &mut [u32]) -> Result<f64> {
        if const { !matches!(K::DOMAIN, Domain::MaxPlus) } {
            unreachable!("a kernel for sums is never asked for a path");
        }
        self.sweep(source)?;
        self.trace(source, path)
    }

    fn sample(&mut self, source: &dyn Source, paths: &mut [Vec<u32>], uniform: &mut dyn FnMut() -> f64) -> Result<f64> {
        let (_, log_likelihood) = self.sweep(source)?;
        self.draw_paths(source, paths, uniform)?;
        Ok(log_likelihood)
    }
}
