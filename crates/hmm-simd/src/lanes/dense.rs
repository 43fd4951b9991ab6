//! Dense transitions for chains in lanes: the inner kernels of a matrix product.

use hmm_core::{Direction, Transitions};
use hmm_vector::{Pack, Scalar, Vector};

use super::{INTEGER_BASE, Matrix};
use crate::semiring::{self, accumulate, times};
use crate::shape::Shape;

/// Target states whose sums stay in registers together.
const PANEL: usize = 4;
/// Steps whose pair products are summed in registers before they are added to the counts.
const COUNT_STEPS: usize = 64;
/// Target states whose rows, over that many steps, stay in the second-level cache.
const COUNT_TARGETS: usize = 48;

pub(crate) struct Dense<F> {
    transitions: Transitions,
    /// For each direction: panel after panel, each with a line of targets per source state.
    panels: [Vec<F>; 2],
    /// For the traceback: the rounded logs into each state, from every state.
    incoming: Vec<f64>,
}

impl<F: Scalar> Matrix<F> for Dense<F> {
    fn new(transitions: &Transitions, max: bool) -> Self {
        let states = transitions.states();
        let mut incoming = vec![f64::NEG_INFINITY; if max { states * states } else { 0 }];
        let panels = [Direction::Forward, Direction::Backward].map(|direction| {
            if max && direction == Direction::Backward {
                return Vec::new();
            }
            let mut panels = vec![F::from_f64(semiring::zero(max)); states * states];
            for target in 0..states {
                let first = target - target % PANEL;
                let width = PANEL.min(states - first);
                for (source, term) in semiring::terms::<F>(transitions.feeding(direction, target), max) {
                    panels[first * states + source * width + target - first] = term;
                    if max {
                        incoming[target * states + source] = term.to_f64();
                    }
                }
            }
            panels
        });
        Self { transitions: transitions.clone(), panels, incoming }
    }

    #[inline(always)]
    fn propagate<V: Vector<Scalar = F>, const U: usize, const MAX: bool>(
        &self,
        direction: Direction,
        from: &[Pack<V, U>],
        to: &mut [Pack<V, U>],
    ) {
        let mut terms = &self.panels[direction as usize][..from.len() * from.len()];
        let (panels, rest) = to.as_chunks_mut::<PANEL>();
        for panel in panels {
            let own;
            (own, terms) = terms.split_at(PANEL * from.len());
            *panel = multiply::<V, U, MAX, PANEL>(from, own);
        }
        match rest {
            [a] => [*a] = multiply::<V, U, MAX, 1>(from, terms),
            [a, b] => [*a, *b] = multiply::<V, U, MAX, 2>(from, terms),
            [a, b, c] => [*a, *b, *c] = multiply::<V, U, MAX, 3>(from, terms),
            _ => {}
        }
    }

    #[inline(always)]
    fn count<V: Vector<Scalar = F>, const U: usize, R: AsRef<[Pack<V, U>]>>(
        &self,
        from: &[R],
        to: &[R],
        counts: &mut [f64],
        products: &mut Vec<f64>,
    ) {
        let Some(states) = from.first().map(|row| row.as_ref().len()) else { return };
        products.clear();
        products.resize(states * states, 0.0);
        for (from, to) in from.chunks(COUNT_STEPS).zip(to.chunks(COUNT_STEPS)) {
            match states {
                1 => add_products::<V, U, R, 1, 1>(from, to, states, products),
                2 => add_products::<V, U, R, 2, 2>(from, to, states, products),
                3 => add_products::<V, U, R, 3, 3>(from, to, states, products),
                4..=20 => add_products::<V, U, R, 4, 2>(from, to, states, products),
                _ => add_products::<V, U, R, 4, 3>(from, to, states, products),
            }
        }
        crate::add_edge_counts(&self.transitions, products, states, counts);
    }

    #[inline(always)]
    fn predecessors<V: Vector<Scalar = F>, const U: usize>(
        &self,
        shape: impl Shape,
        weighed: &[Pack<V, U>],
        states: &mut [u32],
    ) {
        let (count, weighed) = (shape.cells(), &weighed[..shape.cells()]);
        if let (1, [first, second], [lines, ..]) = (U * V::WIDTH, weighed, self.incoming.as_chunks::<4>().0) {
            // A lone chain would wait for each state before it could look up the next. Both take less time.
            let back = |to: usize| u32::from(second.lane(0) + lines[2 * to + 1] > first.lane(0) + lines[2 * to]);
            states[0] = (back(0) | back(1) << 1) >> states[0] & 1;
            return;
        }
        for (place, states) in states[..U * V::WIDTH].chunks_exact_mut(V::WIDTH).enumerate() {
            let mut lines = [&self.incoming[..count]; crate::WIDEST];
            for lane in 0..V::WIDTH {
                lines[lane] = shape.line(&self.incoming, states[lane] as usize);
            }
            let mut race = Race::<V>::new();
            let (pairs, odd) = weighed.as_chunks::<2>();
            for (at, [first, second]) in pairs.iter().enumerate() {
                let terms = V::gather_pairs(
                    #[inline(always)]
                    |lane| &lines[lane].as_chunks().0[at],
                );
                race.enter(first.0[place] + terms[0]);
                race.enter(second.0[place] + terms[1]);
            }
            if let [last] = odd {
                race.enter(last.0[place] + V::from_fn(|lane| lines[lane][count - 1]));
            }
            for (lane, state) in states.iter_mut().enumerate() {
                *state = race.winner.lane(lane).to_bits() as u32;
            }
        }
    }
}

impl Dense<f64> {
    /// Takes `unit` times its source's number off each forward term.
    pub fn lower_by_source(&mut self, unit: f64) {
        let states = self.transitions.states();
        for panel in self.panels[Direction::Forward as usize].chunks_mut(PANEL * states) {
            let width = panel.len() / states;
            panel.iter_mut().enumerate().for_each(|(at, term)| *term -= (at / width) as f64 * unit);
        }
    }
}

/// The first of the highest scores so far, in each lane.
struct Race<V> {
    top: V,
    winner: V,
    next: V,
}

impl<V: Vector> Race<V> {
    #[inline(always)]
    fn new() -> Self {
        Self { top: V::constant(f64::NEG_INFINITY), winner: V::constant(INTEGER_BASE), next: V::constant(INTEGER_BASE) }
    }

    #[inline(always)]
    fn enter(&mut self, score: V) {
        self.winner = score.if_greater(self.top, self.next, self.winner);
        self.top = score.max(self.top);
        self.next = self.next + V::constant(1.0);
    }
}

/// The sums for a panel of `W` targets.
#[inline(always)]
fn multiply<V: Vector, const U: usize, const MAX: bool, const W: usize>(
    from: &[Pack<V, U>],
    terms: &[V::Scalar],
) -> [Pack<V, U>; W] {
    let lines = &terms.as_chunks::<W>().0[..from.len()];
    let mut sums = [from[0]; W];
    for target in 0..W {
        sums[target] = times::<V, U, MAX>(from[0], Pack::splat(lines[0][target]));
    }
    for source in 1..from.len() {
        for target in 0..W {
            sums[target] = accumulate::<V, U, MAX>(sums[target], from[source], Pack::splat(lines[source][target]));
        }
    }
    sums
}

/// `products[i][j] += Σ from[t][i] · to[t][j]` over steps and lanes, in tiles of `I` × `J` states.
#[inline(always)]
fn add_products<V: Vector, const U: usize, R: AsRef<[Pack<V, U>]>, const I: usize, const J: usize>(
    from: &[R],
    to: &[R],
    states: usize,
    products: &mut [f64],
) {
    let bands = (0..states).step_by(COUNT_TARGETS);
    for (band, first_i) in bands.flat_map(|band| (0..states).step_by(I).map(move |first_i| (band, first_i))) {
        for first_j in (band..states.min(band + COUNT_TARGETS)).step_by(J) {
            // The last tile is moved back to fit, and what it shares with its neighbour is dropped.
            let (top, left) = (first_i.min(states - I), first_j.min(states - J));
            let mut sums = [[V::constant(0.0); J]; I];
            for (from, to) in from.iter().zip(to) {
                let (from, to) = (&from.as_ref()[top..top + I], &to.as_ref()[left..left + J]);
                for place in 0..U {
                    for i in 0..I {
                        for j in 0..J {
                            sums[i][j] = from[i].0[place].mul_add(to[j].0[place], sums[i][j]);
                        }
                    }
                }
            }
            for (i, sums) in (top..).zip(sums) {
                for (j, sum) in (left..).zip(sums) {
                    products[i * states + j] += if i >= first_i && j >= first_j { sum.total() } else { 0.0 };
                }
            }
        }
    }
}
