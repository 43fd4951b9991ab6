//! The emission and transition weights of the blocks that an engine is working on.
//!
//! Symbols are looked up as the recursion reaches them, so that the loads overlap the arithmetic. Densities and
//! varying transitions are prepared in advance, once for both directions.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::choices::Choices;
use super::columns::{FEW_STATES, SharedColumns};
use super::interface::Block;
use super::joint::Joint;
use super::move_rows;
use crate::chain::{Chain, Direction};
use crate::emissions::{Buffer, Likelihoods, Table, read};
use crate::kernel::{Kernel, MAX_LANES};
use crate::memory::{grown, recycle};
use crate::moves::read_transitions;
use crate::numerics::{Bounds, Scaling, Sum, Sums};

/// Each lane's symbols are kept in runs of this many, so that all lanes' lie at fixed offsets.
pub(super) const RUN: usize = 64;

/// What a lane gets whose source gave something unusable.
const NO_LOGS: Likelihoods<'static> = Likelihoods::Logs { logs: &[], steps: 0 };

pub(super) struct Weights<K: Kernel> {
    states: usize,
    /// The weights of one step's move: none unless the chain varies.
    pub edges: usize,
    /// The two numbers of [`Chain::lowest_route`].
    lowest_transition: f64,
    pub most_varying: f64,
    /// The table that all lanes share, and `symbols[step / RUN * LANES + lane][step % RUN]`.
    pub table: Option<Table>,
    pub symbols: Vec<[u32; RUN]>,
    pub joint: Joint<K>,
    /// In place of such a table, the sources' [inner one](crate::Source::inner_table), and whether each step has a row of
    /// `emissions` instead.
    pub inner_table: Option<Table>,
    pub is_outer: Vec<bool>,
    /// Without such a table, a row for each step, and the log that was taken out of each lane of it.
    pub emissions: Vec<K::Cell>,
    shifts: Vec<f64>,
    /// Whether those rows have a weight for each of some `columns`, and not for each state.
    pub shares_columns: bool,
    pub columns: SharedColumns,
    /// In place of those rows, a choice between two weights for each state.
    pub choices: Choices<K>,
    /// For each step, the move that leaves it in `direction`.
    pub transitions: Vec<K::Cell>,
    pub direction: Direction,
    buffers: Vec<Buffer>,
    /// What new memory is filled with.
    blank: K::Cell,
}

/// Copies `symbols` into every `stride`-th of `runs`, and returns the highest. That costs less than checking first.
#[inline(always)]
fn copy_runs(symbols: &[u32], runs: &mut [[u32; RUN]], stride: usize) -> usize {
    if let [symbol] = *symbols {
        runs[0][0] = symbol;
        return symbol as usize;
    }
    let mut highest = [0; 8];
    let (whole, rest) = symbols.as_chunks::<RUN>();
    if !rest.is_empty() {
        let last_run = &mut runs[whole.len() * stride];
        last_run[..rest.len()].copy_from_slice(rest);
        raise(&mut highest, last_run);
    }
    for (number, run) in whole.iter().enumerate() {
        raise(&mut highest, run);
        runs[number * stride] = *run;
    }
    highest.into_iter().fold(0, u32::max) as usize
}

#[inline(always)]
fn raise(highest: &mut [u32; 8], run: &[u32; RUN]) {
    for eight in run.as_chunks::<8>().0 {
        for at in 0..8 {
            highest[at] = highest[at].max(eight[at]);
        }
    }
}

impl<K: Kernel> Weights<K> {
    pub fn new(chain: &Chain, blank: K::Cell) -> Self {
        let (lowest_transition, most_varying) = chain.lowest_route();
        Self {
            states: chain.states(),
            edges: chain.step_values(),
            lowest_transition,
            most_varying,
            table: None,
            symbols: Vec::new(),
            inner_table: None,
            is_outer: Vec::new(),
            joint: Joint::new(),
            emissions: Vec::new(),
            shifts: Vec::new(),
            shares_columns: false,
            columns: SharedColumns::default(),
            choices: Choices::new(),
            transitions: Vec::new(),
            direction: Direction::Forward,
            buffers: (0..K::LANES).map(|_| Buffer::default()).collect(),
            blank,
        }
    }

    /// Keeps the larger memory for the thread's next engine.
    pub fn recycle(&mut self) {
        [&mut self.emissions, &mut self.transitions].into_iter().for_each(recycle);
        [&mut self.shifts, &mut self.buffers[0].logs].into_iter().for_each(recycle);
    }

    /// Leaves nothing of earlier blocks but NaN.
    pub fn spoil(&mut self) {
        self.emissions.clear();
        self.transitions.clear();
        self.shifts.clear();
        self.buffers.iter_mut().for_each(|buffer| buffer.logs.fill(f64::NAN));
    }

    /// See [`Engine::load`](super::Engine::load).
    #[inline(always)]
    pub fn load(&mut self, kernel: &K, blocks: &[Block<'_>], steps: usize, scaling: &mut Scaling) -> u32 {
        let is_shared =
            |table: &&Table| blocks[1..].iter().all(|block| block.source.table().is_some_and(|other| other.is(table)));
        self.choices.is_loaded = false;
        self.inner_table = None;
        self.is_outer.clear();
        let mut unusable = match blocks[0].source.table().filter(is_shared) {
            Some(table) => self.load_symbols(kernel, table, blocks, steps, scaling),
            None => self.load_densities(kernel, blocks, steps, scaling),
        };
        if self.edges > 0 {
            unusable |= self.load_transitions(kernel, blocks, steps, scaling);
        }
        unusable
    }

    /// In place of one step that is loaded, loads another, if it is a symbol of the same table and the chain is fixed.
    #[inline]
    pub fn load_symbol(&mut self, block: &Block<'_>) -> bool {
        let Some(table) = self.table.as_ref().filter(|_| self.edges == 0) else { return false };
        match block.symbols(table, &mut self.buffers[0]) {
            Some(&[symbol]) if (symbol as usize) < table.rows() => {
                self.symbols[0][0] = symbol;
                true
            }
            _ => false,
        }
    }

    #[inline(always)]
    fn load_symbols(
        &mut self,
        kernel: &K,
        table: &Table,
        blocks: &[Block<'_>],
        steps: usize,
        scaling: &mut Scaling,
    ) -> u32 {
        if table.states() != self.states {
            self.table = Table::new(self.states, vec![1.0; self.states]).ok();
            self.symbols = vec![[0; RUN]; (steps / RUN + 1) * K::LANES];
            self.joint = Joint::new();
            return u32::MAX;
        }
        // Lanes and steps without an observation keep stale symbols, which must be rows of this table.
        if !self.table.as_ref().is_some_and(|loaded| loaded.is(table)) {
            self.table = Some(table.clone());
            self.symbols.clear();
            self.joint = Joint::new();
        }
        for lane in &mut scaling.lanes[..blocks.len()] {
            lane.bounds = Bounds { transition: self.lowest_transition, ..table.bounds() };
        }
        if self.joint.load(kernel, table, blocks, steps, &mut self.buffers[0]) {
            return 0;
        }
        let runs = grown(&mut self.symbols, steps.div_ceil(RUN) * K::LANES, [0; RUN]);
        let mut unusable = 0;
        for (lane, block) in blocks.iter().enumerate() {
            let symbols = block.symbols(table, &mut self.buffers[0]);
            if symbols.is_none_or(|symbols| copy_runs(symbols, &mut runs[lane..], K::LANES) >= table.rows()) {
                unusable |= 1 << lane;
                runs[lane..].iter_mut().step_by(K::LANES).for_each(|run| run.fill(0));
            }
        }
        unusable
    }

    #[inline(always)]
    fn load_densities(&mut self, kernel: &K, blocks: &[Block<'_>], steps: usize, scaling: &mut Scaling) -> u32 {
        self.table = None;
        self.shares_columns = false;
        let shifts = grown(&mut self.shifts, steps * K::LANES, f64::NAN);
        if K::LANES == 1
            && self.states > FEW_STATES
            && let Some(logs) = blocks[0].source.two_logs()
            && self.choices.load(kernel, &blocks[0], logs, shifts)
        {
            let (emission, transition) = (self.choices.lowest, self.lowest_transition);
            scaling.lanes[0].bounds = Bounds { emission, peak: emission, transition, always_emits: false };
            return 0;
        }
        let is_shared = |table: &&Table| {
            table.states() == self.states
                && self.states > FEW_STATES
                && blocks.iter().all(|block| block.source.inner_table().is_some_and(|other| other.is(table)))
        };
        match blocks[0].source.inner_table().filter(is_shared) {
            Some(table) => {
                grown(&mut self.emissions, steps * self.states, self.blank);
                self.load_inner_symbols(kernel, table, blocks, steps, scaling)
            }
            None => {
                let mut lowest = [0.0; MAX_LANES];
                let unusable = self.load_logs(kernel, blocks, 0..steps, true, &mut lowest);
                for (lane, &emission) in scaling.lanes.iter_mut().zip(&lowest) {
                    lane.bounds = Bounds { emission, transition: self.lowest_transition, ..Bounds::default() };
                }
                unusable
            }
        }
    }

    /// Turns the logs of some `steps` of the blocks into weights. With `may_share`, a row has a weight for each column.
    #[inline(always)]
    fn load_logs(
        &mut self,
        kernel: &K,
        blocks: &[Block<'_>],
        steps: Range<usize>,
        may_share: bool,
        lowest: &mut [f64],
    ) -> u32 {
        let mut unusable = 0;
        let mut lanes = ArrayVec::<_, MAX_LANES>::new();
        for (block, buffer) in blocks.iter().zip(&mut self.buffers) {
            let wanted = block.start + steps.start..block.start + steps.end.min(block.steps);
            let logs = if wanted.is_empty() { Ok(NO_LOGS) } else { read(block.source, wanted, buffer) };
            unusable |= u32::from(logs.is_err()) << lanes.len();
            lanes.push(logs.unwrap_or(NO_LOGS));
        }
        self.shares_columns = may_share && self.columns.adopt(&mut lanes);
        let width = if self.shares_columns { self.columns.count } else { self.states };
        let rows = &mut grown(&mut self.emissions, steps.end * width, self.blank)[steps.start * width..];
        let shifts = &mut self.shifts[steps.start * K::LANES..steps.end * K::LANES];
        kernel.load(&lanes, width, rows, shifts, &mut lowest[..K::LANES]);
        unusable
    }

    /// Loads the symbols of the sources' [inner table](crate::Source::inner_table), and from their logs the few
    /// steps at which a sequence begins or ends.
    #[inline(never)]
    fn load_inner_symbols(
        &mut self,
        kernel: &K,
        table: &Table,
        blocks: &[Block<'_>],
        steps: usize,
        scaling: &mut Scaling,
    ) -> u32 {
        let mut unusable = 0;
        self.symbols.clear();
        self.symbols.resize(steps.div_ceil(RUN) * K::LANES, [0; RUN]);
        let mut outer_steps = Vec::new();
        for (lane, block) in blocks.iter().enumerate() {
            let inner = usize::from(block.start == 0)..block.steps.min(block.source.steps() - 1 - block.start);
            outer_steps.extend((0..inner.start).chain(inner.end..block.steps));
            if inner.is_empty() {
                continue;
            }
            match read(block.source, block.start + inner.start..block.start + inner.end, &mut self.buffers[0]) {
                Ok(Likelihoods::Indexed { table: given, index }) if given.is(table) => {
                    for (step, &symbol) in inner.zip(index) {
                        self.symbols[step / RUN * K::LANES + lane][step % RUN] = symbol;
                    }
                }
                _ => unusable |= 1 << lane,
            }
        }
        self.shifts[..steps * K::LANES].fill(0.0);
        self.inner_table = Some(table.clone());
        self.is_outer.resize(steps, false);
        let mut bounds =
            [Bounds { transition: self.lowest_transition, always_emits: false, ..table.bounds() }; MAX_LANES];
        outer_steps.sort_unstable();
        outer_steps.dedup();
        for step in outer_steps {
            self.is_outer[step] = true;
            let mut lowest = [0.0; MAX_LANES];
            unusable |= self.load_logs(kernel, blocks, step..step + 1, false, &mut lowest);
            bounds.iter_mut().zip(lowest).for_each(|(bounds, lowest)| bounds.emission = bounds.emission.min(lowest));
        }
        scaling.lanes.iter_mut().zip(bounds).for_each(|(lane, bounds)| lane.bounds = bounds);
        unusable
    }

    #[inline(never)]
    fn load_transitions(&mut self, kernel: &K, blocks: &[Block<'_>], steps: usize, scaling: &mut Scaling) -> u32 {
        let mut arrivals = ArrayVec::<_, MAX_LANES>::new();
        for block in blocks {
            // Forward, a step is left by the move into the next one. Backward, it is left by the move into itself.
            let first = block.start + usize::from(self.direction == Direction::Forward);
            arrivals.push((block.source, first..block.source.steps().min(first + block.steps)));
        }
        let mut unusable = 0;
        let mut lowest = [0.0; MAX_LANES];
        let rows = grown(&mut self.transitions, steps * self.edges, self.blank);
        if blocks.iter().all(|block| block.source.has_move_rows()) {
            unusable = K::enter(
                #[inline(always)]
                || move_rows::load(kernel, &arrivals, self.edges, rows, &mut self.buffers[0].logs, &mut lowest),
            );
        } else {
            let mut lanes = ArrayVec::<_, MAX_LANES>::new();
            for ((source, arrivals), buffer) in arrivals.into_iter().zip(&mut self.buffers) {
                let logs = read_transitions(source, self.edges, arrivals, buffer);
                unusable |= u32::from(logs.is_err()) << lanes.len();
                lanes.push(logs.unwrap_or(NO_LOGS));
            }
            kernel.load(&lanes, self.edges, rows, &mut [], &mut lowest[..K::LANES]);
        }
        for (lane, &transition) in scaling.lanes.iter_mut().zip(&lowest) {
            lane.bounds.transition = self.lowest_transition + self.most_varying * transition;
        }
        unusable
    }

    /// Adds to each lane's scale what was taken out of the emissions of `steps`.
    ///
    /// It is called as steps are run. A lane's scale starts when the lane does and is read when it ends, so whatever
    /// the kernel put into idle lanes reaches no result.
    #[inline(always)]
    pub fn add_shifts(&self, steps: Range<usize>, scaling: &mut Scaling) {
        let shifts = &self.shifts[steps.start * K::LANES..steps.end * K::LANES];
        if const { K::LANES == 1 } {
            scaling.lanes[0].logs += Sum::of(shifts);
            return;
        }
        let mut sums = Sums::<MAX_LANES>::new();
        for shifts in shifts.chunks_exact(K::LANES) {
            sums.add(shifts);
        }
        scaling.lanes.iter_mut().zip(sums.totals()).for_each(|(lane, total)| lane.logs += total);
    }
}
