//! The engine for any kernel.

use std::ops::Range;
use std::sync::Arc;

use super::machine::Machine;
use super::weights::RUN;
use super::{Engine, MaxEngine, Outcome, Piece, SumEngine, Trace};
use crate::pointers::{Noting, Pointers};
use crate::recursion::{Smoothing, trace_back};
use crate::row::Row;
use crate::{Direction, Domain, Kernel, Lattice, MaxKernel, SumKernel, Transitions, best_predecessor};

/// Weights are prepared about this many at a time, to stay in cache until they are used.
const TILE_CELLS: usize = 1 << 14;

pub(crate) struct Runner<K: Kernel> {
    machine: Machine<K>,
    transitions: Transitions,
    lattice: Vec<K::Row>,
    posteriors: Vec<K::Row>,
    ahead: Vec<K::Row>,
    /// A state for each lane at each step.
    path: Vec<u32>,
    scratch: Vec<f64>,
    words: Vec<u32>,
}

impl<K: Kernel> Runner<K> {
    pub fn new(kernel: Arc<K>, transitions: &Transitions, longest_interval: usize) -> Self {
        Self {
            machine: Machine::new(kernel, transitions, longest_interval),
            lattice: Vec::new(),
            posteriors: Vec::new(),
            ahead: Vec::new(),
            path: Vec::new(),
            transitions: transitions.clone(),
            scratch: Vec::new(),
            words: Vec::new(),
        }
    }
}

#[inline]
fn longest(pieces: &[Piece<'_>]) -> usize {
    pieces.iter().map(|piece| piece.steps).fold(0, usize::max)
}

impl<K: Kernel> Engine for Runner<K> {
    fn advance(&mut self, direction: Direction, pieces: &[Piece<'_>], outcomes: &mut [Outcome]) {
        let Self { machine, words, .. } = self;
        let steps = longest(pieces);
        let stride = if K::POINTS { Pointers::words(machine.states) * K::LANES } else { 0 };
        words.resize(words.len().max(steps * stride), 0);
        let looks_up = pieces.iter().all(|piece| piece.source.table().is_some());
        let width = (TILE_CELLS / (if looks_up { 1 } else { machine.states } * K::LANES)).max(16);
        machine.clear();
        let mut done = 0;
        while done < steps {
            let length = width.min(steps - done);
            if direction == Direction::Forward {
                machine.check(done);
                machine.load(pieces, done..done + length);
                if K::POINTS {
                    let noting = &mut Noting {
                        kernel: &*Arc::clone(&machine.kernel),
                        words: &mut words[done * stride..],
                        stride,
                    };
                    machine.forward(pieces, done..done + length, outcomes, noting);
                } else {
                    machine.forward(pieces, done..done + length, outcomes, &mut ());
                }
            } else {
                let tile = steps - done - length..steps - done;
                machine.check(tile.end);
                machine.load(pieces, tile.clone());
                machine.backward(pieces, tile, &mut ());
            }
            done += length;
        }
        if direction == Direction::Backward {
            machine.report(pieces, outcomes, 0, |_| true);
        }
        for (lane, (piece, outcome)) in pieces.iter().zip(outcomes).enumerate() {
            if K::POINTS {
                Pointers::store(machine.states, &words[..piece.steps * stride], K::LANES, lane, &mut outcome.pointers);
            } else {
                outcome.pointers.clear();
            }
        }
    }

    fn fill(&mut self, pieces: &[Piece<'_>], outcomes: &mut [Outcome]) {
        let steps = longest(pieces);
        self.machine.grow(&mut self.lattice, steps);
        self.machine.clear();
        self.machine.load(pieces, 0..steps);
        self.machine.forward(pieces, 0..steps, outcomes, &mut Lattice(&mut self.lattice));
    }

    fn row(&self, lane: usize, step: usize, row: &mut Row) {
        self.machine.save(&self.lattice[step], lane, row);
    }

    fn step(&mut self, piece: &Piece<'_>, outcome: &mut Outcome) {
        if K::LANES == 1 && K::DOMAIN != Domain::MaxPlus {
            self.machine.step(piece, outcome);
        } else {
            self.advance(Direction::Forward, std::slice::from_ref(piece), std::slice::from_mut(outcome));
        }
    }
}

impl<K: SumKernel> SumEngine for Runner<K> {
    fn smooth(
        &mut self,
        pieces: &[Piece<'_>],
        outcomes: &mut [Outcome],
        targets: &[Range<usize>],
        out: &mut [f64],
        counts: Option<&mut [f64]>,
    ) {
        self.fill(pieces, outcomes);
        let steps = longest(pieces);
        let Self { machine, lattice, posteriors, ahead, scratch, .. } = self;
        let kernel = Arc::clone(&machine.kernel);
        machine.grow(posteriors, steps);
        machine.turn();
        let kept = if counts.is_some() { steps } else { 0 };
        machine.grow(ahead, kept);
        let ahead = &mut ahead[..kept];
        machine.backward(pieces, 0..steps, &mut Smoothing { kernel: &*kernel, forward: lattice, posteriors, ahead });

        let least = if K::DOMAIN == Domain::Log { f64::MIN } else { machine.ledger.trusted() };
        for (lane, (piece, outcome)) in pieces.iter().zip(outcomes).enumerate() {
            let lost_at = machine.ledger.lost_at(lane).or((machine.ledger.overlaps()[lane] < least).then_some(0));
            outcome.lost_at = outcome.lost_at.or(lost_at.map(|step| piece.start + step));
            if outcome.lost_at.is_some() {
                if K::LANES == 1 {
                    return;
                }
                scratch.clear();
                scratch.resize(machine.states, if K::DOMAIN == Domain::Log { f64::NEG_INFINITY } else { 0.0 });
                lattice[..steps].iter_mut().for_each(|row| kernel.set(row, lane, scratch));
            }
        }
        kernel.unload(&posteriors[..steps], machine.states, targets, out);
        if let Some(counts) = counts {
            kernel.count(&lattice[..steps - 1], &ahead[1..], counts, scratch);
        }
    }
}

impl<K: MaxKernel> MaxEngine for Runner<K> {
    fn trace(&mut self, pieces: &[Piece<'_>], ends: &[u32], lanes: Trace) {
        let Self { machine, transitions, lattice, path, .. } = self;
        let (kernel, mut at) = (&*machine.kernel, longest(pieces));
        if let Trace::Lane(lane) = lanes {
            path[(at - 1) * K::LANES + lane] = ends[lane];
            return trace_back::<K>(lattice, 0..at - 1, lane..lane + 1, path, true, |weighed, states| {
                states[0] =
                    best_predecessor(transitions, states[0] as usize, |from| kernel.entry(weighed, lane, from)).0;
            });
        }
        if path.len() < at * K::LANES {
            path.resize(at * K::LANES, 0);
        }
        while at > 0 {
            for (lane, _) in pieces.iter().enumerate().filter(|(_, piece)| piece.steps == at) {
                path[(at - 1) * K::LANES + lane] = ends[lane];
            }
            let next = pieces.iter().map(|piece| piece.steps).filter(|&steps| steps < at).fold(0, usize::max);
            K::enter(
                #[inline(always)]
                || {
                    trace_back::<K>(
                        lattice,
                        next.max(1) - 1..at - 1,
                        0..K::LANES,
                        path,
                        lanes == Trace::Again,
                        #[inline(always)]
                        |weighed, states| kernel.predecessors(transitions, weighed, states),
                    );
                },
            );
            at = next;
        }
    }

    fn first(&self, lane: usize) -> u32 {
        self.path[lane]
    }

    fn paths(&self, targets: &[Range<usize>], out: &mut [u32], sums: &mut [f64]) {
        let count = self.machine.states;
        match self.transitions.log_matrix() {
            Some(logs) => self.read_paths(targets, out, sums, |from, to| logs[from * count + to]),
            None => self.read_paths(targets, out, sums, |from, to| self.transitions.log(from, to)),
        }
    }
}

impl<K: MaxKernel> Runner<K> {
    #[inline(always)]
    fn read_paths(
        &self,
        targets: &[Range<usize>],
        out: &mut [u32],
        sums: &mut [f64],
        transition: impl Fn(usize, usize) -> f64,
    ) {
        let Machine { kernel, weights, states: count, .. } = &self.machine;
        sums.fill(0.0);
        // A run of steps at a time, so that all lanes find their rows in the first-level cache.
        for first in (0..targets.iter().map(Range::len).fold(0, usize::max)).step_by(RUN) {
            let rows = self.path[first * K::LANES..].chunks_exact(K::LANES);
            for (lane, (target, sum)) in (0..K::LANES).zip(targets.iter().zip(&mut *sums)) {
                let Some(states) = out.get_mut(target.start + first..target.end.min(target.start + first + RUN)) else {
                    continue;
                };
                states.iter_mut().zip(rows.clone()).for_each(|(state, row)| *state = row[lane]);
                *sum += match weights.symbols(lane, first) {
                    Some((logs, symbols)) => sum_pairs(symbols, states, |symbol, state| logs[symbol * count + state]),
                    None => weights.rows[first..]
                        .iter()
                        .zip(&*states)
                        .map(|(row, &state)| kernel.entry(row, lane, state as usize))
                        .sum(),
                };
                let path = &out[(target.start + first).saturating_sub(1).max(target.start)
                    ..target.end.min(target.start + first + RUN)];
                *sum += sum_pairs(path, path.get(1..).unwrap_or_default(), &transition);
            }
        }
    }
}

/// Σ term(first[t], second[t]) over the steps of `second`, in four running sums so that additions overlap.
#[inline(always)]
fn sum_pairs(first: &[u32], second: &[u32], term: impl Fn(usize, usize) -> f64) -> f64 {
    let ((first, first_rest), (second, second_rest)) =
        (first[..second.len()].as_chunks::<4>(), second.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (first, second) in first.iter().zip(second) {
        (0..4).for_each(|at| sums[at] += term(first[at] as usize, second[at] as usize));
    }
    first_rest.iter().zip(second_rest).map(|(&a, &b)| term(a as usize, b as usize)).chain(sums).sum()
}
