//! A step of one chain, with its target states in the lanes of vectors.
//!
//! A *term* of their sums has at most one edge into each state of a vector. In a left-to-right chain the edges of a
//! diagonal make a term, whose sources are consecutive. In a dense one all its edges have one source. Any others are
//! gathered one by one.

use std::sync::Arc;

use hmm_core::{Direction, Edges, Kernel, Transition, Transitions};
use hmm_vector::{Pack, Vector};

use super::OneChain;
use super::cell::{Cell, Extended, MOST_LANES, Single};
use super::levelled::{Sums, level, level_row, top_of};

/// A product whose factors' [coarse logs](Cell::coarse_log) sum to less than this is 0 as a float.
const UNDERFLOWING_LOG: f64 = -720.0;
/// A term whose sources are gathered costs about as much as this many that have one source.
const COST_OF_GATHERING: usize = 4;
/// A dense run of this many terms repays [levelling](super::levelled) the row.
const MANY_TERMS: usize = 10;

/// The states at the other end of a term's edges.
#[derive(Clone, Copy, PartialEq)]
enum Sources {
    ConsecutiveFrom(u32),
    One(u32),
    Each([u32; MOST_LANES]),
}

impl Sources {
    /// The quickest way to read `sources`, in a row of so many `states`. A lane without one may read any state, and
    /// a term without any reads `unused`.
    fn new(sources: &[Option<u32>], states: usize, unused: u32) -> Self {
        let present = || (0..).zip(sources).filter_map(|(lane, source)| Some((lane, (*source)?)));
        let (lane, source): (u32, u32) = present().next().unwrap_or((0, unused));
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
            Self::Each(sources) => {
                let mut cells = [Extended::ZERO.into(); MOST_LANES];
                for lane in 0..V::WIDTH {
                    cells[lane] = row[sources[lane] as usize];
                }
                Cell::load::<f64, 1>(&cells)
            }
        }
    }
}

/// Consecutive vectors of states with as many terms each. If there are several, each term lies along a diagonal.
struct Run {
    first_state: usize,
    vectors: usize,
    /// The terms of each vector, of which there is at least one.
    terms: usize,
    /// If each term has one source, and those are consecutive as in a dense matrix: the first of them.
    dense_from: Option<usize>,
}

/// The edges that feed each state in one direction.
struct Terms<V> {
    runs: Vec<Run>,
    /// For each term, vector after vector.
    sources: Vec<Sources>,
    /// A lane without an edge has the weight 0.
    weights: Vec<Cell<V, 1>>,
    /// For each lane of each term, the number of its edge, unless it has none or an earlier vector has that edge too.
    edges: Vec<Option<u32>>,
    /// The weights as levelled numbers, if a run is dense and long. Otherwise it is empty.
    levelled: Vec<Pack<V, 1>>,
}

/// The terms of the states from `first` on, whose `edges` are given. For each lane, a term has the place of its edge.
fn arrange(edges: &[Edges<'_>], first: usize) -> Vec<Vec<Option<usize>>> {
    let most_edges = edges.iter().map(|edges| edges.states.len()).fold(1, usize::max);
    let offsets_of = |(state, edges): (i64, &Edges<'_>)| -> Vec<i64> {
        edges.states.iter().map(|&source| i64::from(source) - state).collect()
    };
    let offsets: Vec<Vec<i64>> = (first as i64..).zip(edges).map(offsets_of).collect();
    let mut diagonals = offsets.concat();
    diagonals.sort_unstable();
    diagonals.dedup();
    if diagonals.len() == most_edges {
        let along = |diagonal| offsets.iter().map(|offsets| offsets.binary_search(diagonal).ok()).collect();
        return diagonals.iter().map(along).collect();
    }
    let sources = || edges.iter().flat_map(|edges| edges.states.iter().copied());
    let span = sources().min().unwrap_or(0)..=sources().max().unwrap_or(0);
    if span.clone().count() <= COST_OF_GATHERING * most_edges {
        return span
            .map(|source| edges.iter().map(|edges| edges.states.binary_search(&source).ok()).collect())
            .collect();
    }
    let in_order = |at: usize| edges.iter().map(|edges| (at < edges.states.len()).then_some(at)).collect();
    (0..most_edges).map(in_order).collect()
}

impl<V: Vector<Scalar = f64>> Terms<V> {
    fn new(kernel: &OneChain<V>, transitions: &Transitions, direction: Direction) -> Self {
        let states = transitions.states();
        let mut terms = Self {
            runs: Vec::new(),
            sources: Vec::new(),
            weights: Vec::new(),
            edges: Vec::new(),
            levelled: Vec::new(),
        };
        for first_new in (0..states).step_by(V::WIDTH) {
            // The last vector is moved back to fit, and computes some states a second time.
            let first = first_new.min(states - V::WIDTH);
            let edges: Vec<_> = (first..first + V::WIDTH).map(|state| transitions.feeding(direction, state)).collect();
            let arranged = arrange(&edges, first);
            for places in &arranged {
                let mut sources = [None; MOST_LANES];
                let mut weights = Cell::from(Extended::ZERO);
                for (lane, (edges, &place)) in edges.iter().zip(places).enumerate() {
                    if let Some(at) = place {
                        sources[lane] = Some(edges.states[at]);
                        weights.set_lane(lane, kernel.weight(edges.weights[at], edges.logs[at]));
                    }
                    terms.edges.push(place.filter(|_| first + lane >= first_new).map(|at| edges.numbers[at]));
                }
                // A term without an edge goes on with the sources of a dense matrix.
                let next = match terms.sources.last() {
                    Some(&Sources::One(source)) if source as usize + 1 < states => source + 1,
                    _ => 0,
                };
                terms.sources.push(Sources::new(&sources[..V::WIDTH], states, next));
                terms.weights.push(weights);
            }
            terms.close_vector(first, arranged.len());
        }
        if terms.runs.iter().any(|run| run.dense_from.is_some() && run.terms >= MANY_TERMS) {
            terms.levelled = terms.weights.iter().map(|&weights| level(weights, 0.0)).collect();
        }
        terms
    }

    /// Puts the vector from `first_state` on, whose `terms` came last, into the last run if it continues that.
    fn close_vector(&mut self, first_state: usize, terms: usize) {
        let continues = |(before, after): (&Sources, &Sources)| match (*before, *after) {
            (Sources::ConsecutiveFrom(before), Sources::ConsecutiveFrom(after)) => before + V::WIDTH as u32 == after,
            _ => false,
        };
        let is_next = |run: &&mut Run| {
            let (earlier, latest) = self.sources.split_at(self.sources.len() - terms);
            run.terms == terms
                && run.first_state + run.vectors * V::WIDTH == first_state
                && earlier[earlier.len() - terms..].iter().zip(latest).all(continues)
        };
        let latest = &self.sources[self.sources.len() - terms..];
        let dense_from = match latest[0] {
            Sources::One(first) if latest.iter().copied().eq((first..).map(Sources::One).take(terms)) => {
                Some(first as usize)
            }
            _ => None,
        };
        match self.runs.last_mut().filter(is_next) {
            Some(run) => run.vectors += 1,
            None => self.runs.push(Run { first_state, vectors: 1, terms, dense_from }),
        }
    }
}

/// Fills `to` from `N` diagonals, given the `sources` of its first vector and the `weights` of all.
#[inline(always)]
fn along_diagonals<V: Vector<Scalar = f64>, const N: usize>(
    sources: &[Sources],
    weights: &[Cell<V, 1>],
    from: &[Single],
    to: &mut [Single],
) {
    let mut lines = [from; N];
    for at in 0..N {
        let Sources::ConsecutiveFrom(first) = sources[at] else { unreachable!("a run lies along diagonals") };
        lines[at] = &from[first as usize..][..to.len()];
    }
    for (vector, (to, weights)) in to.chunks_exact_mut(V::WIDTH).zip(weights.as_chunks::<N>().0).enumerate() {
        let mut products = *weights;
        for at in 0..N {
            products[at] = Cell::load(&lines[at][vector * V::WIDTH..]).times(weights[at]);
        }
        Cell::sum(
            N,
            #[inline(always)]
            |at| products[at],
        )
        .store(to);
    }
}

/// The sum of two or more `sources`, each times its weights. Odd and even ones are summed apart, to hide latency.
#[inline(always)]
fn from_every_source<V: Vector<Scalar = f64>>(sources: &[Single], weights: &[Cell<V, 1>]) -> Cell<V, 1> {
    let (pairs, odd) = sources.as_chunks::<2>();
    let pair_weights = &weights.as_chunks::<2>().0[..pairs.len()];
    let Cell { mantissa, exponent } = Cell::<V, 2>::sum(
        pairs.len(),
        #[inline(always)]
        |at| {
            let even = pair_weights[at][0].times(pairs[at][0].lane(0).into());
            let odd = pair_weights[at][1].times(pairs[at][1].lane(0).into());
            let mantissa = Pack([even.mantissa.0[0], odd.mantissa.0[0]]);
            Cell { mantissa, exponent: Pack([even.exponent.0[0], odd.exponent.0[0]]) }
        },
    );
    let even = Cell { mantissa: Pack([mantissa.0[0]]), exponent: Pack([exponent.0[0]]) };
    let sum = even.plus(Cell { mantissa: Pack([mantissa.0[1]]), exponent: Pack([exponent.0[1]]) });
    if let [last] = odd { sum.plus(weights[sources.len() - 1].times(last.lane(0).into())) } else { sum }
}

/// Any matrix, in vectors. It needs as many states as one has lanes.
#[derive(Clone)]
pub(super) struct AlongStates<V> {
    states: usize,
    terms: Arc<[Terms<V>; 2]>,
    /// Scratch memory for the ξ of each term.
    pairs: Vec<Pack<V, 1>>,
    /// Scratch memory for a levelled row.
    levelled_row: Vec<f64>,
}

impl<V: Vector<Scalar = f64>> AlongStates<V> {
    pub fn new(kernel: &OneChain<V>, transitions: &Transitions) -> Self {
        let terms =
            [Direction::Forward, Direction::Backward].map(|direction| Terms::new(kernel, transitions, direction));
        let states = transitions.states();
        Self { states, terms: Arc::new(terms), pairs: Vec::new(), levelled_row: vec![0.0; states] }
    }
}

impl<V: Vector<Scalar = f64>> Transition<OneChain<V>> for AlongStates<V> {
    #[inline(always)]
    fn propagate(&mut self, _: &OneChain<V>, direction: Direction, _: &[Single], from: &[Single], to: &mut [Single]) {
        let Terms { runs, sources, weights, levelled, .. } = &self.terms[direction as usize];
        let mut top = 0.0;
        if !levelled.is_empty() {
            top = top_of::<V, f64, 1>(from);
            level_row::<V, f64, 1>(from, top, &mut self.levelled_row);
        }
        let mut first_term = 0;
        for &Run { first_state, vectors, terms, dense_from } in runs {
            let all_terms = first_term..first_term + vectors * terms;
            first_term = all_terms.end;
            let (sources, weights) = (&sources[all_terms.clone()], &weights[all_terms.clone()]);
            let to = &mut to[first_state..][..vectors * V::WIDTH];
            match (terms, vectors, dense_from) {
                (MANY_TERMS.., _, Some(first)) => {
                    let (mut sums, levelled) = (Sums::new(), &levelled[all_terms][..terms]);
                    sums.add(
                        &self.levelled_row[first..][..terms],
                        #[inline(always)]
                        |at| levelled[at],
                    );
                    sums.finish(
                        [top, 0.0],
                        #[inline(always)]
                        || from_every_source(&from[first..][..terms], weights),
                    )
                    .store(to);
                }
                (2.., _, Some(first)) => from_every_source(&from[first..][..terms], weights).store(to),
                (2, 2.., _) => along_diagonals::<V, 2>(sources, weights, from, to),
                (3, 2.., _) => along_diagonals::<V, 3>(sources, weights, from, to),
                _ => {
                    for vector in 0..vectors {
                        let (sources, weights) =
                            (&sources[vector * terms..][..terms], &weights[vector * terms..][..terms]);
                        let mut sum = sources[0].read(from).times(weights[0]);
                        for at in 1..terms {
                            sum = sum.plus(sources[at].read(from).times(weights[at]));
                        }
                        sum.store(&mut to[vector * V::WIDTH..]);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn pairs(&mut self, _: &OneChain<V>, _: &mut [Single], from: &[Single], to: &[Single], counts: &mut [f64]) {
        let Terms { runs, sources, weights, edges, .. } = &self.terms[Direction::Backward as usize];
        self.pairs.clear();
        self.pairs.resize(sources.len(), Pack::constant(0.0));
        for (from, to) in from.chunks_exact(self.states).zip(to.chunks_exact(self.states)) {
            // A state whose α is below this has no ξ that a float can hold. Far from the likeliest states, most are.
            let mut negligible = f64::NEG_INFINITY;
            if sources.len() >= self.states {
                let mut highest = Pack::<V, 1>::constant(f64::NEG_INFINITY);
                for first in (0..self.states).step_by(V::WIDTH) {
                    highest = highest.max(Cell::load(&to[first.min(self.states - V::WIDTH)..]).coarse_log());
                }
                negligible = UNDERFLOWING_LOG - highest.0[0].largest();
            }
            let mut first_term = 0;
            for run in runs {
                for vector in 0..run.vectors {
                    let alphas = Cell::<V, 1>::load(&from[run.first_state + vector * V::WIDTH..]);
                    let counts = sources.len() < self.states || alphas.coarse_log().0[0].largest() > negligible;
                    for term in first_term..first_term + if counts { run.terms } else { 0 } {
                        let pair = alphas.times(weights[term]).times(sources[term].read(to));
                        self.pairs[term] = self.pairs[term] + pair.probability();
                    }
                    first_term += run.terms;
                }
            }
        }
        for (at, edge) in edges.iter().enumerate() {
            if let Some(edge) = edge {
                counts[*edge as usize] += self.pairs[at / V::WIDTH].lane(at % V::WIDTH);
            }
        }
    }
}
