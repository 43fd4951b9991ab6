//! The move of a chain that [stays or else jumps](crate::Jumps), in two passes over the row.
//!
//! ```text
//! forward    to(j) = stay(j) from(j) + q(j) · jump Σᵢ from(i)
//! backward   to(i) = stay(i) from(i) +        jump Σⱼ q(j) from(j)
//! ```

use super::operator::{Transition, best_edge};
use crate::chain::{Chain, Direction};
use crate::kernel::Kernel;
use crate::numerics::LongLog;

/// The probability of an edge.
#[derive(Clone)]
enum Factor<K: Kernel> {
    Fixed(K::Number),
    /// One of the step's values.
    Varying(usize),
}

impl<K: Kernel> Factor<K> {
    #[inline(always)]
    fn at(&self, values: &[K::Cell]) -> K::Cell {
        match *self {
            Self::Fixed(number) => number.into(),
            Self::Varying(value) => values[value],
        }
    }
}

/// The move of a chain in which all states stay alike and are landed in alike. It is the same in both directions.
pub struct EvenJumps<K: Kernel> {
    stay: Factor<K>,
    jump: Factor<K>,
    landing: K::Cell,
}

impl<K: Kernel> EvenJumps<K> {
    /// The move takes each cell of a row with this `total` to `cell · factor + term`.
    #[inline(always)]
    pub(crate) fn factor_and_term(&self, kernel: &K, values: &[K::Cell], total: K::Cell) -> [K::Cell; 2] {
        [self.stay.at(values), kernel.multiply(total, kernel.multiply(self.jump.at(values), self.landing))]
    }
}

/// The edges of a chain whose [jumps all pass through one hub](Chain::is_of_jumps).
#[derive(Clone)]
pub(crate) struct ThroughHub<K: Kernel> {
    chain: Chain,
    /// One for all states, or one for each.
    stays: Vec<Factor<K>>,
    jump: Factor<K>,
    landings: Vec<K::Cell>,
    /// Whether all states have the same landing, so that none need be read.
    is_even: bool,
    /// Scratch memory for the ξ of each state's stay, jump and landing.
    edge_pairs: [Vec<K::Cell>; 3],
}

impl<K: Kernel> ThroughHub<K> {
    pub fn new(kernel: &K, chain: &Chain) -> Self {
        let (states, transitions) = (chain.states(), chain.transitions());
        let factor = |state: usize, at: usize| {
            let edges = transitions.outgoing(state);
            let fixed = || Factor::Fixed(kernel.weight(edges.weights[at], edges.logs[at]));
            chain.value_of(edges.numbers[at] as usize).map_or_else(fixed, Factor::Varying)
        };
        let distinct_stays = if chain.have_one_probability(0) { 1 } else { states };
        let ways_out = transitions.outgoing(states);
        let mut landings = vec![kernel.cell(K::DOMAIN.zero()); states];
        for (at, &state) in ways_out.states.iter().enumerate() {
            landings[state as usize] = kernel.weight(ways_out.weights[at], ways_out.logs[at]).into();
        }
        Self {
            chain: chain.clone(),
            stays: (0..distinct_stays).map(|state| factor(state, 0)).collect(),
            jump: factor(0, 1),
            landings,
            is_even: ways_out.states.len() == states && ways_out.weights.iter().all(|&q| q == ways_out.weights[0]),
            edge_pairs: Default::default(),
        }
    }

    #[inline(always)]
    fn stay(&self, state: usize) -> &Factor<K> {
        &self.stays[state.min(self.stays.len() - 1)]
    }

    /// What passes from a row through the hub: forward without the landings, and backward with them.
    #[inline(always)]
    fn through(&self, kernel: &K, direction: Direction, values: &[K::Cell], from: &[K::Cell]) -> K::Cell {
        let total = match direction {
            Direction::Forward => kernel.sum(from),
            Direction::Backward if self.is_even => kernel.multiply(kernel.sum(from), self.landings[0]),
            Direction::Backward => kernel.dot(from, &self.landings),
        };
        kernel.multiply(total, self.jump.at(values))
    }

    /// Adds the ξ of one step to each edge's, and replaces the step's values by theirs.
    #[inline(always)]
    fn add_pairs(&mut self, kernel: &K, values: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell]) {
        let stay = self.stays[0].at(values);
        let before = self.through(kernel, Direction::Forward, values, from);
        let after = self.through(kernel, Direction::Backward, values, to);
        let [stays, jumps, landings] = &mut self.edge_pairs;
        let (stays, jumps, landings) = (&mut stays[..to.len()], &mut jumps[..to.len()], &mut landings[..to.len()]);
        for (state, (&alpha, &beta)) in from.iter().zip(to).enumerate() {
            stays[state] = kernel.multiply_add(kernel.multiply(alpha, stay), beta, stays[state]);
            jumps[state] = kernel.multiply_add(alpha, after, jumps[state]);
            landings[state] = kernel.multiply_add(beta, before, landings[state]);
        }
        values.fill(kernel.cell(K::DOMAIN.zero()));
        if let Factor::Varying(at) = self.stays[0] {
            values[at] = kernel.multiply(kernel.dot(from, to), stay);
        }
        if let Factor::Varying(at) = self.jump {
            values[at] = kernel.multiply_add(kernel.sum(from), after, values[at]);
        }
    }
}

// The work is kept out of line, so that the loops of plain chains stay as short as they are without it.
impl<K: Kernel> Transition<K> for ThroughHub<K> {
    #[inline(never)]
    fn propagate(
        &mut self,
        kernel: &K,
        direction: Direction,
        values: &[K::Cell],
        from: &[K::Cell],
        to: &mut [K::Cell],
    ) {
        K::enter(
            #[inline(always)]
            || {
                let jumped = self.through(kernel, direction, values, from);
                let is_forward = direction == Direction::Forward;
                let stay = self.stays[0].at(values);
                if self.stays.len() > 1 {
                    for (state, (cell, stay)) in to.iter_mut().zip(&self.stays).enumerate() {
                        let landed = if is_forward { kernel.multiply(jumped, self.landings[state]) } else { jumped };
                        *cell = kernel.multiply_add(from[state], stay.at(values), landed);
                    }
                } else if is_forward && !self.is_even {
                    for ((cell, &before), &landing) in to.iter_mut().zip(from).zip(&self.landings) {
                        *cell = kernel.multiply_add(before, stay, kernel.multiply(jumped, landing));
                    }
                } else {
                    let landed = if is_forward { kernel.multiply(jumped, self.landings[0]) } else { jumped };
                    for (cell, &before) in to.iter_mut().zip(from) {
                        *cell = kernel.multiply_add(before, stay, landed);
                    }
                }
            },
        );
    }

    fn even_jumps(&self) -> Option<EvenJumps<K>> {
        let [stay] = &self.stays[..] else { return None };
        self.is_even.then(|| EvenJumps { stay: stay.clone(), jump: self.jump.clone(), landing: self.landings[0] })
    }

    #[inline(always)]
    fn predecessor(&self, kernel: &K, values: &[K::Cell], from: &[K::Cell], lane: usize, state: u32) -> u32 {
        let log =
            |cell: K::Cell| LongLog { head: kernel.value(&cell, lane), tail: kernel.residue(&cell).unwrap_or(0.0) };
        let at = state as usize;
        let staying = log(kernel.multiply(from[at], self.stay(at).at(values)));
        let jumping = log(kernel.multiply(self.through(kernel, Direction::Forward, values, from), self.landings[at]));
        if staying > jumping {
            return state;
        }
        let jump = self.jump.at(values);
        let leader = best_edge(kernel, from, lane, (0..from.len() as u32).map(|other| (other, jump)));
        if staying == jumping { leader.min(state) } else { leader }
    }

    #[inline(never)]
    fn pairs(&mut self, kernel: &K, values: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell], counts: &mut [f64]) {
        let (states, width) = (self.chain.states(), self.chain.step_values());
        for sums in &mut self.edge_pairs {
            sums.clear();
            sums.resize(states, kernel.cell(K::DOMAIN.zero()));
        }
        K::enter(
            #[inline(always)]
            || {
                for (step, (from, to)) in from.chunks_exact(states).zip(to.chunks_exact(states)).enumerate() {
                    self.add_pairs(kernel, &mut values[step * width..][..width], from, to);
                }
                let [stays, jumps, landings] = &self.edge_pairs;
                for state in 0..states {
                    counts[2 * state] += kernel.probability(&stays[state]);
                    counts[2 * state + 1] += kernel.probability(&jumps[state]);
                }
                let reached = self.chain.transitions().outgoing(states).states;
                for (count, &state) in counts[2 * states..].iter_mut().zip(reached) {
                    *count +=
                        kernel.probability(&kernel.multiply(landings[state as usize], self.landings[state as usize]));
                }
            },
        );
    }
}
