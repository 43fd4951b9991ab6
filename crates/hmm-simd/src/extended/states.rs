//! A step of one chain, with its target states in the lanes of vectors.
//!
//! The first edge of each of a vector's states makes one *term* of their sums, the second edges the next, and so on.
//! In a left-to-right chain the sources of a term are consecutive, and in a dense one they are all one state. Any
//! others are gathered one by one.

use std::sync::Arc;

use hmm_core::{Direction, Kernel, Transition, Transitions};
use hmm_vector::{Pack, Vector};

use super::OneChain;
use super::cell::{Cell, Extended, Single};

/// The most lanes that a vector of `f64` has.
const MOST_LANES: usize = 8;

/// The states at the other end of a term's edges.
#[derive(Clone, Copy)]
enum Sources {
    ConsecutiveFrom(u32),
    One(u32),
    Each([u32; MOST_LANES]),
}

impl Sources {
    /// The quickest way to read `sources`, in a row of so many `states`. A lane without one may read any state.
    fn new(sources: &[Option<u32>], states: usize) -> Self {
        let present = || (0..).zip(sources).filter_map(|(lane, source)| Some((lane, (*source)?)));
        let (lane, source): (u32, u32) = present().next().unwrap_or_default();
        let first = source.checked_sub(lane).filter(|&first| first as usize + sources.len() <= states);
        match first {
            _ if present().all(|(_, other)| other == source) => Self::One(source),
            Some(first) if present().all(|(lane, other)| other == first + lane) => Self::ConsecutiveFrom(first),
            _ => Self::Each(std::array::from_fn(|lane| sources.get(lane).copied().flatten().unwrap_or(source))),
        }
    }

    #[inline(always)]
    fn read<V: Vector<Scalar = f64>>(&self, row: &[Single]) -> Cell<V, 1> {
        match self {
            Self::ConsecutiveFrom(first) => Cell::load(&row[*first as usize..]),
            Self::One(source) => row[*source as usize].lane(0).into(),
            Self::Each(sources) => Cell::from_fn(
                #[inline(always)]
                |lane| row[sources[lane] as usize].lane(0),
            ),
        }
    }
}

/// The edges that feed each state in one direction.
struct Terms<V> {
    /// For each vector of states: its first state, and how many terms it has, which is at least 1.
    vectors: Vec<(usize, usize)>,
    sources: Vec<Sources>,
    /// A lane without an edge has the weight 0.
    weights: Vec<Cell<V, 1>>,
    /// For each lane of each term, the number of its edge, unless it has none or an earlier vector has that edge too.
    edges: Vec<Option<u32>>,
}

impl<V: Vector<Scalar = f64>> Terms<V> {
    fn new(kernel: &OneChain<V>, transitions: &Transitions, direction: Direction) -> Self {
        let states = transitions.states();
        let mut terms = Self { vectors: Vec::new(), sources: Vec::new(), weights: Vec::new(), edges: Vec::new() };
        for first_new in (0..states).step_by(V::WIDTH) {
            // The last vector is moved back to fit, and computes some states a second time.
            let first = first_new.min(states - V::WIDTH);
            let edges_of = |lane: usize| transitions.feeding(direction, first + lane);
            let count = (0..V::WIDTH).map(|lane| edges_of(lane).states.len()).fold(1, usize::max);
            terms.vectors.push((first, count));
            for at in 0..count {
                let mut sources = [None; MOST_LANES];
                let mut weights = Cell::from(Extended::ZERO);
                for lane in 0..V::WIDTH {
                    let edges = edges_of(lane);
                    if at < edges.states.len() {
                        sources[lane] = Some(edges.states[at]);
                        weights.set_lane(lane, kernel.weight(edges.weights[at], edges.logs[at]));
                    }
                    terms.edges.push(edges.numbers.get(at).copied().filter(|_| first + lane >= first_new));
                }
                terms.sources.push(Sources::new(&sources[..V::WIDTH], states));
                terms.weights.push(weights);
            }
        }
        terms
    }
}

/// Any matrix, in vectors. It needs as many states as one has lanes.
#[derive(Clone)]
pub(super) struct AlongStates<V> {
    terms: Arc<[Terms<V>; 2]>,
    /// Scratch memory for the ξ of each term.
    pairs: Vec<Pack<V, 1>>,
}

impl<V: Vector<Scalar = f64>> AlongStates<V> {
    pub fn new(kernel: &OneChain<V>, transitions: &Transitions) -> Self {
        let terms =
            [Direction::Forward, Direction::Backward].map(|direction| Terms::new(kernel, transitions, direction));
        Self { terms: Arc::new(terms), pairs: Vec::new() }
    }
}

impl<V: Vector<Scalar = f64>> Transition<OneChain<V>> for AlongStates<V> {
    #[inline(always)]
    fn propagate(&mut self, _: &OneChain<V>, direction: Direction, _: &[Single], from: &[Single], to: &mut [Single]) {
        let Terms { vectors, sources, weights, .. } = &self.terms[direction as usize];
        let mut term = 0;
        for &(first, count) in vectors {
            let (sources, weights) = (&sources[term..][..count], &weights[term..][..count]);
            let mut sum = sources[0].read(from).times(weights[0]);
            for at in 1..count {
                sum = sum.plus(sources[at].read(from).times(weights[at]));
            }
            sum.store(&mut to[first..]);
            term += count;
        }
    }

    #[inline(always)]
    fn pairs(&mut self, _: &OneChain<V>, _: &mut [Single], from: &[Single], to: &[Single], counts: &mut [f64]) {
        let Terms { vectors, sources, weights, edges } = &self.terms[Direction::Backward as usize];
        let states = vectors[vectors.len() - 1].0 + V::WIDTH;
        self.pairs.clear();
        self.pairs.resize(sources.len(), Pack::constant(0.0));
        for (from, to) in from.chunks_exact(states).zip(to.chunks_exact(states)) {
            let mut first_term = 0;
            for &(first, count) in vectors {
                let alphas = Cell::<V, 1>::load(&from[first..]);
                for term in first_term..first_term + count {
                    let pair = alphas.times(weights[term]).times(sources[term].read(to));
                    self.pairs[term] = self.pairs[term] + pair.probability();
                }
                first_term += count;
            }
        }
        for (at, edge) in edges.iter().enumerate() {
            if let Some(edge) = edge {
                counts[*edge as usize] += self.pairs[at / V::WIDTH].lane(at % V::WIDTH);
            }
        }
    }
}
