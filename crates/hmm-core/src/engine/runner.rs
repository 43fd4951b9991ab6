//! The engine for any kernel.

use std::ops::Range;
use std::sync::Arc;

use super::machine::Machine;
use super::{Engine, MaxEngine, Outcome, Piece, SumEngine};
use crate::recursion::{Smoothing, trace_back};
use crate::{Direction, Domain, Kernel, Lattice, MaxKernel, SumKernel, Transitions};

/// Weights are prepared about this many at a time, to stay in cache until they are used.
const TILE_CELLS: usize = 1 << 14;

pub(crate) struct Runner<K: Kernel> {
    machine: Machine<K>,
    lattice: Vec<K::Row>,
    posteriors: Vec<K::Row>,
    /// A state for each lane at each step.
    path: Vec<u32>,
    cursor: Vec<u32>,
    scratch: Vec<f64>,
}

impl<K: Kernel> Runner<K> {
    pub fn new(kernel: Arc<K>, transitions: &Transitions, longest_interval: usize) -> Self {
        Self {
            machine: Machine::new(kernel, transitions, longest_interval),
            lattice: Vec::new(),
            posteriors: Vec::new(),
            path: Vec::new(),
            cursor: vec![0; K::LANES],
            scratch: Vec::new(),
        }
    }

    /// Runs forward, keeping every row, and returns the number of steps.
    fn fill_lattice(&mut self, pieces: &[Piece<'_>], outcomes: &mut [Outcome]) -> usize {
        let steps = longest(pieces);
        self.machine.grow(&mut self.lattice, steps);
        self.machine.clear();
        self.machine.load(pieces, 0..steps);
        self.machine.forward(pieces, 0..steps, outcomes, &mut Lattice(&mut self.lattice));
        steps
    }
}

#[inline]
fn longest(pieces: &[Piece<'_>]) -> usize {
    pieces.iter().map(|piece| piece.steps).fold(0, usize::max)
}

impl<K: Kernel> Engine for Runner<K> {
    fn advance(&mut self, direction: Direction, pieces: &[Piece<'_>], outcomes: &mut [Outcome]) {
        let machine = &mut self.machine;
        let steps = longest(pieces);
        let width = if steps <= 16 { 16 } else { (TILE_CELLS / (machine.states * K::LANES)).max(16) };
        machine.clear();
        let mut done = 0;
        while done < steps {
            let length = width.min(steps - done);
            if direction == Direction::Forward {
                machine.check(done);
                machine.load(pieces, done..done + length);
                machine.forward(pieces, done..done + length, outcomes, &mut ());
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
        let steps = self.fill_lattice(pieces, outcomes);
        let Self { machine, lattice, posteriors, scratch, .. } = self;
        let kernel = Arc::clone(&machine.kernel);
        machine.grow(posteriors, steps);
        machine.turn();
        let pairs = counts.is_some();
        machine.backward(pieces, 0..steps, &mut Smoothing { kernel: &*kernel, forward: lattice, posteriors, pairs });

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
            kernel.count(&lattice[..steps - 1], &machine.weights[1..steps], counts, scratch);
        }
    }
}

impl<K: MaxKernel> MaxEngine for Runner<K> {
    fn fill(&mut self, pieces: &[Piece<'_>], outcomes: &mut [Outcome]) {
        self.fill_lattice(pieces, outcomes);
    }

    fn row(&self, lane: usize, step: usize, values: &mut [f64]) {
        self.machine.kernel.get(&self.lattice[step], lane, values);
    }

    fn trace(&mut self, pieces: &[Piece<'_>], ends: &[u32], again: bool) {
        let Self { machine, lattice, path, cursor, .. } = self;
        let mut at = longest(pieces);
        if path.len() < at * K::LANES {
            path.resize(at * K::LANES, 0);
        }
        loop {
            for (lane, _) in pieces.iter().enumerate().filter(|(_, piece)| piece.steps == at) {
                path[(at - 1) * K::LANES + lane] = ends[lane];
            }
            if at == 1 {
                break;
            }
            let next = pieces.iter().map(|piece| piece.steps).filter(|&steps| steps < at).fold(1, usize::max);
            K::enter(
                #[inline(always)]
                || trace_back(&*machine.kernel, lattice, next - 1..at - 1, path, cursor, again),
            );
            at = next;
        }
    }

    fn path(&self, lane: usize, states: &mut [u32]) {
        states.iter_mut().zip(self.path.chunks_exact(K::LANES)).for_each(|(state, row)| *state = row[lane % K::LANES]);
    }
}
