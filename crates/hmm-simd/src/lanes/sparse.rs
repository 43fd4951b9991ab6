//! Sparse transitions for chains in lanes: the cost follows the number of edges.

use hmm_core::{Direction, Transitions, best_predecessor};
use hmm_vector::{Pack, Scalar, Vector};

use super::Matrix;
use crate::semiring::{self, accumulate};
use crate::shape::Shape;

/// Steps whose pair products are summed in registers before they are added to the counts.
const COUNT_STEPS: usize = 8;

/// The edges that feed each state in one direction, state after state.
struct Feeds<F> {
    degrees: Vec<u32>,
    edges: Vec<(u32, F)>,
}

pub(crate) struct Sparse<F> {
    transitions: Transitions,
    feeds: [Feeds<F>; 2],
}

impl<F: Scalar> Matrix<F> for Sparse<F> {
    fn new(transitions: &Transitions, max: bool) -> Self {
        let feeds = [Direction::Forward, Direction::Backward].map(|direction| {
            let all = (0..transitions.states()).map(|state| transitions.feeding(direction, state));
            Feeds {
                degrees: all.clone().map(|edges| edges.states.len() as u32).collect(),
                edges: all.flat_map(|edges| semiring::terms(edges, max)).map(|(at, term)| (at as u32, term)).collect(),
            }
        });
        Self { transitions: transitions.clone(), feeds }
    }

    #[inline(always)]
    fn propagate<V: Vector<Scalar = F>, const U: usize, const MAX: bool>(
        &self,
        direction: Direction,
        from: &[Pack<V, U>],
        to: &mut [Pack<V, U>],
    ) {
        let feeds = &self.feeds[direction as usize];
        let mut edges = &feeds.edges[..];
        for (cell, &degree) in to.iter_mut().zip(&feeds.degrees) {
            let own;
            (own, edges) = edges.split_at(degree as usize);
            let mut sum = Pack::constant(semiring::zero(MAX));
            for &(source, term) in own {
                sum = accumulate::<V, U, MAX>(sum, from[source as usize], Pack::splat(term));
            }
            *cell = sum;
        }
    }

    #[inline(always)]
    fn count<V: Vector<Scalar = F>, const U: usize, R: AsRef<[Pack<V, U>]>>(
        &self,
        from: &[R],
        to: &[R],
        counts: &mut [f64],
        _: &mut Vec<f64>,
    ) {
        let outgoing = &self.feeds[Direction::Backward as usize];
        for (from, to) in from.chunks(COUNT_STEPS).zip(to.chunks(COUNT_STEPS)) {
            let mut edges = outgoing.edges.iter().zip(counts.iter_mut());
            for (state, &degree) in outgoing.degrees.iter().enumerate() {
                for (&(next, term), count) in edges.by_ref().take(degree as usize) {
                    let mut sum = Pack::constant(0.0);
                    for (from, to) in from.iter().zip(to) {
                        sum = from.as_ref()[state].mul_add(to.as_ref()[next as usize], sum);
                    }
                    let mut total = sum.0[0];
                    for &vector in &sum.0[1..] {
                        total = total + vector;
                    }
                    *count += term.to_f64() * total.total();
                }
            }
        }
    }

    #[inline(always)]
    fn predecessors<V: Vector<Scalar = F>, const U: usize>(
        &self,
        _: impl Shape,
        weighed: &[Pack<V, U>],
        states: &mut [u32],
    ) {
        for (lane, state) in states.iter_mut().enumerate() {
            *state = best_predecessor(&self.transitions, *state as usize, |from| weighed[from].lane(lane)).0;
        }
    }
}
