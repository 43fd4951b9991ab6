//! Drawing the numbers of a case.

use hmm_core::{Chain, Jumps, Table, Transitions};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::case::{Case, Emits, Topology};
use super::instance::{Instance, TWO_LOGS};

const SYMBOLS: usize = 3;

impl Case {
    /// Draws the numbers.
    pub fn build(&self) -> Instance {
        let (states, random) = (self.states, &mut ChaCha8Rng::seed_from_u64(!self.seed));
        let (chain, matrices) = if self.moves == Topology::Jump { self.jumping(random) } else { self.chain(random) };
        let table =
            Table::new(states, (0..SYMBOLS * states).map(|_| self.emission(random)).collect()).expect("probabilities");
        let sequences = self.lengths.iter().enumerate().map(|(at, &steps)| self.sequence(at, steps, random)).collect();
        Instance {
            chain,
            table,
            sequences,
            matrices,
            has_move_rows: self.seed % 5 < 3,
            holds_moves_as_logs: self.seed % 5 == 2,
            has_two_logs: self.emits == Emits::Matches,
            column_maps: self.column_maps(),
        }
    }

    /// Columns in long runs, columns in turn, or both.
    fn column_maps(&self) -> Vec<Vec<u32>> {
        let states = self.states as u32;
        let in_runs = (0..states).map(|state| state / 6).collect();
        let in_turn = (0..states).map(|state| state % 3).collect();
        match self.seed % 3 {
            _ if self.emits != Emits::SharedColumns => Vec::new(),
            0 => vec![in_runs],
            1 => vec![in_turn],
            _ => vec![in_runs, in_turn],
        }
    }

    pub(super) fn has_outliers(&self) -> bool {
        matches!(self.emits, Emits::Outliers | Emits::SharedColumns)
    }

    /// The chain, and the values of a few steps if it varies.
    fn chain(&self, random: &mut ChaCha8Rng) -> (Chain, Vec<Vec<f64>>) {
        let all = self.states + self.silent;
        let end: Vec<f64> =
            (0..all).map(|state| if state % 3 == 1 { 0.0 } else { 0.1 * self.weight(random) }).collect();
        let end = self.ends.then_some(&end[..]);
        let mut matrix = Vec::new();
        for from in 0..all {
            let row = normalised((0..all).map(|to| self.edge(from, to, random)).collect());
            matrix.extend(row.iter().map(|p| p * (1.0 - end.map_or(0.0, |end| end[from]))));
        }
        let all_start = random.random();
        let start = (0..all).map(|state| if all_start || state % 4 < 2 { self.weight(random) } else { 0.0 });
        let transitions = Transitions::dense(all, &matrix).expect("rows sum to at most 1");
        let chain = Chain::new(&normalised(start.collect()), transitions, end).expect("probabilities");
        let chain = chain.with_silent(self.silent).expect("no cycle");
        if !self.varies {
            return (chain, Vec::new());
        }
        let mut matrices: Vec<Vec<f64>> = (0..5).map(|_| self.varied(&chain, random)).collect();
        if self.silent == 0 && !self.seed.is_multiple_of(3) {
            return (chain.varying(), matrices);
        }
        // Every other edge takes the lowest log of those in its class.
        let value_of = |from: usize, to: usize| (from + to).is_multiple_of(2).then_some(from % 3);
        for logs in &mut matrices {
            let mut values = vec![0.0f64; 3];
            for ((from, to, _), &log) in chain.transitions().edges().zip(&*logs) {
                value_of(from, to).into_iter().for_each(|value| values[value] = values[value].min(log));
            }
            *logs = values;
        }
        (chain.varying_in(3, value_of).expect("three values"), matrices)
    }

    fn jumping(&self, random: &mut ChaCha8Rng) -> (Chain, Vec<Vec<f64>>) {
        let is_even = self.states % 2 == 1;
        let landings = normalised((0..self.states).map(|_| if is_even { 1.0 } else { self.weight(random) }).collect());
        let start = normalised((0..self.states).map(|_| self.weight(random)).collect());
        let jumps = Jumps::new(&landings).expect("probabilities");
        let mut probability = || *[1e-4, 0.01, 0.3, 1.0].choose(random).unwrap_or(&1.0);
        if !self.varies {
            return (jumps.chain(&start, probability()).expect("probabilities"), Vec::new());
        }
        let mut matrices = vec![Vec::new(); 5];
        matrices.iter_mut().for_each(|logs| jumps.write_logs([f64::ln_1p(-probability())].into_iter(), logs));
        (jumps.varying_chain(&start).expect("probabilities"), matrices)
    }

    /// The logs of a chain's edges, each lowered a little. In awkward cases, some are lowered a lot or taken away.
    fn varied(&self, chain: &Chain, random: &mut ChaCha8Rng) -> Vec<f64> {
        // The log of a route through silent states is one float, which is given no such outlier.
        let falls: &[f64] = if self.silent == 0 { &[900.0, 1e15] } else { &[900.0] };
        let lowered = |(_, _, probability): (usize, usize, f64)| {
            let fall = match self.moves {
                Topology::Uniform => 0.0,
                Topology::Tiny if random.random_bool(0.1) => *falls.choose(random).unwrap_or(&0.0),
                Topology::Holes if random.random_bool(0.05) => f64::INFINITY,
                _ => random.random_range(0.0..3.0),
            };
            probability.ln() - fall
        };
        chain.transitions().edges().map(lowered).collect()
    }

    fn weight(&self, random: &mut ChaCha8Rng) -> f64 {
        match self.moves {
            Topology::Uniform => 1.0,
            Topology::Tiny => tiny(random),
            _ => random.random_range(0.05..1.0),
        }
    }

    fn edge(&self, from: usize, to: usize, random: &mut ChaCha8Rng) -> f64 {
        let (states, next) = (self.states, to == (from + 1) % self.states);
        // Silent states lead on only in an order that is not that of their numbers.
        let rank = |state: usize| (state - states) * 3 % 5;
        let present = match self.moves {
            _ if from >= states && to >= states => rank(from) < rank(to),
            _ if from >= states && to + 1 == states => true,
            _ if from >= states || to >= states => random.random_bool(0.6),
            Topology::Holes => next || random.random(),
            Topology::Ring => next || to == from || to == (from * 7 + 3) % states && from.is_multiple_of(2),
            Topology::LeftToRight => (from..=from + 1 + states % 2).contains(&to),
            Topology::Periodic => to % 2 != from % 2 || states == 1,
            Topology::Reducible => to % 2 == from % 2,
            _ => true,
        };
        let boost = if self.moves == Topology::Sticky && from == to { 100.0 * states as f64 } else { 1.0 };
        f64::from(present) * boost * self.weight(random)
    }

    fn emission(&self, random: &mut ChaCha8Rng) -> f64 {
        match self.emits {
            Emits::SymbolsWithHoles if random.random_bool(0.25) => 0.0,
            Emits::TinySymbols => tiny(random),
            Emits::Ties => 0.25 * f64::from(random.random_range(1..3)),
            _ => random.random_range(0.01..1.0),
        }
    }

    fn sequence(&self, at: usize, steps: usize, random: &mut ChaCha8Rng) -> Result<Vec<u32>, Vec<f64>> {
        if self.emits == Emits::Matches {
            return Err((0..steps * self.states).map(|_| TWO_LOGS[usize::from(random.random_bool(0.7))]).collect());
        }
        if !self.has_outliers() && !matches!((self.emits, at % 2), (Emits::Densities, _) | (Emits::Mixed, 1)) {
            // Long runs of one symbol drive states far apart, and the next run needs them back.
            let (change, mut symbol) = (*[1.0, 0.3, 0.004].choose(random).unwrap_or(&1.0), 0);
            let next = |_| {
                symbol = if random.random_bool(change) { random.random_range(0..SYMBOLS as u32) } else { symbol };
                symbol
            };
            return Ok((0..steps).map(next).collect());
        }
        // Two floats cannot hold gaps of two such sizes beside the small logs, so the largest comes alone.
        let gaps: &[f64] = match self.seed % 4 {
            0 => &[2f64.powi(330), f64::INFINITY],
            _ => &[400.0, 760.0, 1e6, 1e15, f64::INFINITY],
        };
        let mut logs = Vec::new();
        for _ in 0..steps {
            let outlier = self.has_outliers() && random.random_bool((3.0 / steps as f64).min(0.5));
            let gap = if outlier { *gaps.choose(random).unwrap_or(&0.0) } else { 0.0 };
            logs.extend(
                (0..self.states).map(|_| random.random_range(-6.0..1.0) - if random.random() { gap } else { 0.0 }),
            );
        }
        Err(logs)
    }
}

fn tiny(random: &mut ChaCha8Rng) -> f64 {
    random.random_range(0.1..1.0) * [1.0, 1.0, 1.0, 1e-20, 1e-100, 1e-160, 1e-299].choose(random).unwrap_or(&1.0)
}

fn normalised(row: Vec<f64>) -> Vec<f64> {
    let total: f64 = row.iter().sum();
    row.iter().map(|weight| weight / total).collect()
}
