//! A dense step of one chain, with its states in the lanes of the vectors.

use std::sync::Arc;

use hmm_core::{Dense, Direction, Kernel, Transition, Transitions};
use hmm_vector::{Pack, Vector};

use crate::OneChain;
use crate::kernel::Simd;

/// The most vectors of target states whose sums stay in registers together.
const PANEL: usize = 8;

type Cell<V> = Pack<<V as Vector>::Scalar, 1>;

/// The matrix in vectors. It needs as many states as one has lanes.
#[derive(Clone)]
pub(crate) struct StatesInLanes<V: Vector, const MAX: bool> {
    /// For each direction: panel after panel, each with a line of targets for every source.
    panels: Arc<[Vec<V>; 2]>,
    /// For what is not done at every step.
    dense: Dense<OneChain<V, MAX>>,
}

/// The width of the next panel when `left` vectors remain: 8, 4, 2 or 1.
#[inline(always)]
fn panel_width(left: usize) -> usize {
    1 << left.min(PANEL).ilog2()
}

/// The first state of a vector. The last vector is moved back to fit, and computes some states a second time.
#[inline(always)]
fn first_target<V: Vector>(vector: usize, states: usize) -> usize {
    (vector * V::WIDTH).min(states - V::WIDTH)
}

impl<V: Vector, const MAX: bool> StatesInLanes<V, MAX> {
    pub fn new(kernel: &OneChain<V, MAX>, transitions: &Transitions) -> Self {
        let states = transitions.states();
        let vectors = states.div_ceil(V::WIDTH);
        let lay_out = |direction: Direction| {
            let mut panels = vec![V::constant(OneChain::<V, MAX>::DOMAIN.zero()); states * vectors];
            let mut first = 0;
            while first < vectors {
                let width = panel_width(vectors - first);
                for slot in 0..width * V::WIDTH {
                    let edges = transitions
                        .feeding(direction, first_target::<V>(first + slot / V::WIDTH, states) + slot % V::WIDTH);
                    for (at, &source) in edges.states.iter().enumerate() {
                        let vector = &mut panels[first * states + source as usize * width + slot / V::WIDTH];
                        vector.lanes_mut()[slot % V::WIDTH] = kernel.weight(edges.weights[at], edges.logs[at]).0;
                    }
                }
                first += width;
            }
            panels
        };
        let backward = if MAX { Vec::new() } else { lay_out(Direction::Backward) };
        Self { panels: Arc::new([lay_out(Direction::Forward), backward]), dense: Dense::new(kernel, transitions) }
    }

    /// Computes the targets of `W` vectors from the `first`. A narrow panel sums odd and even sources apart, to hide latency.
    #[inline(always)]
    fn multiply<const W: usize>(from: &[Cell<V>], panel: &[V], first: usize, to: &mut [Cell<V>]) {
        let kernel = Simd::<V, W, MAX>::new();
        let lines = &panel.as_chunks::<W>().0[..from.len()];
        let mut sums = [kernel.cell(Simd::<V, W, MAX>::DOMAIN.zero()); 2];
        let (pairs, odd) = from.as_chunks::<2>();
        for (sources, lines) in pairs.iter().zip(lines.as_chunks::<2>().0) {
            for at in 0..2 {
                let part = if W < PANEL { at } else { 0 };
                sums[part] = kernel.multiply_add(Pack::splat(sources[at].0[0]), Pack(lines[at]), sums[part]);
            }
        }
        if let [last] = odd {
            sums[0] = kernel.multiply_add(Pack::splat(last.0[0]), Pack(lines[from.len() - 1]), sums[0]);
        }
        let sums = if W < PANEL { kernel.add(sums[0], sums[1]) } else { sums[0] };
        // From the last, so that a load which follows finds each whole vector in one store.
        for at in (0..W).rev() {
            let to = &mut to[first_target::<V>(first + at, from.len())..][..V::WIDTH];
            for lane in 0..V::WIDTH {
                to[lane].0[0] = sums.0[at].lanes()[lane];
            }
        }
    }
}

impl<V: Vector, const MAX: bool> Transition<OneChain<V, MAX>> for StatesInLanes<V, MAX> {
    #[inline(always)]
    fn propagate(
        &mut self,
        _: &OneChain<V, MAX>,
        direction: Direction,
        _: &[Cell<V>],
        from: &[Cell<V>],
        to: &mut [Cell<V>],
    ) {
        let vectors = from.len().div_ceil(V::WIDTH);
        let mut first = 0;
        while first < vectors {
            let panel = &self.panels[direction as usize][first * from.len()..];
            let width = panel_width(vectors - first);
            match width {
                1 => Self::multiply::<1>(from, panel, first, to),
                2 => Self::multiply::<2>(from, panel, first, to),
                4 => Self::multiply::<4>(from, panel, first, to),
                _ => Self::multiply::<PANEL>(from, panel, first, to),
            }
            first += width;
        }
    }

    #[inline(always)]
    fn predecessor(&self, kernel: &OneChain<V, MAX>, _: &[Cell<V>], from: &[Cell<V>], lane: usize, state: u32) -> u32 {
        self.dense.predecessor(kernel, &[], from, lane, state)
    }

    fn pairs(
        &mut self,
        kernel: &OneChain<V, MAX>,
        _: &mut [Cell<V>],
        from: &[Cell<V>],
        to: &[Cell<V>],
        counts: &mut [f64],
    ) {
        self.dense.pairs(kernel, &mut [], from, to, counts);
    }
}
