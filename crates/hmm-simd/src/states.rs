//! States in lanes: one chain, for short inputs, live streams and chains that never forget.
//!
//! Rows are padded to whole vectors with states of probability zero.

use hmm_core::{
    Block, Buffer, Direction, Domain, Extent, Feed, Kernel, Ledger, MaxKernel, Step, SumKernel, Table, Transitions,
};
use hmm_vector::{Pack, Scalar, Vector};

use crate::semiring::{self, Spread, accumulate, exponentiate, plus, round_to_grid};
use crate::shape::Shape;

/// The most vectors of target states whose sums stay in registers together.
const PANEL: usize = 8;

pub(crate) struct States<V, S, const MAX: bool> {
    shape: S,
    transitions: Transitions,
    /// For each direction: panel after panel, each with a line of targets per source state.
    panels: [Vec<V>; 2],
    /// 1 in the lanes of the last vector that are padding.
    padding: V,
}

/// The width of the next panel when `left` vectors remain: 8, 4, 2 or 1.
#[inline(always)]
fn panel_width(left: usize) -> usize {
    1 << left.min(PANEL).ilog2()
}

#[inline(always)]
fn largest<V: Vector>(vector: V) -> f64 {
    (1..V::WIDTH).fold(vector.lane(0), |top, lane| Vector::max(top, vector.lane(lane)))
}

#[inline(always)]
fn smallest<V: Vector>(vector: V) -> f64 {
    (1..V::WIDTH).fold(vector.lane(0), |low, lane| Vector::min(low, vector.lane(lane)))
}

impl<V: Vector, S: Shape, const MAX: bool> States<V, S, MAX> {
    pub fn new(shape: S, transitions: &Transitions) -> Self {
        let (states, cells) = (transitions.states(), shape.cells());
        let sources = cells * V::WIDTH;
        let panels = [Direction::Forward, Direction::Backward].map(|direction| {
            let mut panels = vec![V::constant(semiring::zero(MAX)); sources * cells];
            let mut first = 0;
            while first < cells {
                let width = panel_width(cells - first);
                for target in first * V::WIDTH..states.min((first + width) * V::WIDTH) {
                    for (source, term) in semiring::terms(transitions.feeding(direction, target), MAX) {
                        let cell = first * sources + source * width + target / V::WIDTH - first;
                        panels[cell].lanes_mut()[target % V::WIDTH] = term;
                    }
                }
                first += width;
            }
            panels
        });
        let padding = V::from_fn(|lane| f64::from(sources - V::WIDTH + lane >= states));
        Self { shape, transitions: transitions.clone(), panels, padding }
    }

    /// Sums for `W` vectors of targets. Narrow panels split their sources in two, to hide latency.
    #[inline(always)]
    fn multiply<const W: usize>(from: &[V], terms: &[V], to: &mut [V]) {
        let mut sums = [Pack::<V, W>::constant(semiring::zero(MAX)); 2];
        let lines = terms.as_chunks::<W>().0[..from.len() * V::WIDTH].chunks_exact(V::WIDTH);
        for (sources, lines) in from.iter().zip(lines) {
            for lane in 0..V::WIDTH {
                let half = if W < PANEL { lane % 2 } else { 0 };
                sums[half] = accumulate::<V, W, MAX>(sums[half], Pack::splat(sources.lanes()[lane]), Pack(lines[lane]));
            }
        }
        to[..W].copy_from_slice(&if W < PANEL { plus::<V, W, MAX>(sums[0], sums[1]) } else { sums[0] }.0);
    }

    #[inline(always)]
    fn fill(row: &mut [V], values: &[f64]) {
        for (at, cell) in row.iter_mut().enumerate() {
            *cell = match values.get(at * V::WIDTH..(at + 1) * V::WIDTH) {
                Some(whole) => V::load(whole),
                None => V::from_fn(|lane| values.get(at * V::WIDTH + lane).copied().unwrap_or(semiring::zero(MAX))),
            };
        }
    }

    #[inline(always)]
    fn load_block(&self, block: &Block<'_>, weights: &mut [S::Row<V>], ledger: &mut Ledger) {
        let states = self.transitions.states();
        let mut lowest = Pack::constant(0.0);
        for (step, row) in weights.iter_mut().enumerate() {
            let row = row.as_mut();
            let log = |state: usize| if state < states { block.log(step, state) } else { f64::NEG_INFINITY };
            let mut top = V::constant(f64::NEG_INFINITY);
            for (at, cell) in row.iter_mut().enumerate() {
                *cell = V::from_fn(|lane| log(at * V::WIDTH + lane));
                top = top.max(*cell);
            }
            if !MAX {
                let top = Some(largest(top)).filter(|top| top.is_finite()).unwrap_or(0.0);
                ledger.credit(0, top);
                for cell in row.iter_mut() {
                    let mut pack = Pack([*cell]);
                    exponentiate(&mut pack, Pack::constant(top), &mut lowest);
                    *cell = pack.0[0];
                }
            }
        }
        ledger.expect_logs(0, smallest(lowest.0[0]));
    }
}

impl<V: Vector, S: Shape, const MAX: bool> Step for States<V, S, MAX> {
    type Row = S::Row<V>;

    #[inline(always)]
    fn weigh(&self, carried: &Self::Row, weights: &Self::Row, weighed: &mut Self::Row, _: &mut Ledger) {
        let cells = self.shape.cells();
        let (carried, weights) = (&carried.as_ref()[..cells], &weights.as_ref()[..cells]);
        let weighed = &mut weighed.as_mut()[..cells];
        if MAX {
            let mut tops = V::constant(f64::MIN);
            for at in 0..cells {
                weighed[at] = round_to_grid(Pack([weights[at]])).0[0];
                tops = tops.max(carried[at] + weighed[at]);
            }
            let top = largest(tops);
            for at in 0..cells {
                weighed[at] = carried[at] + (weighed[at] - V::constant(top));
            }
        } else {
            for at in 0..cells {
                weighed[at] = carried[at] * weights[at];
            }
        }
    }

    #[inline(always)]
    fn propagate(&self, direction: Direction, weighed: &Self::Row, carried: &mut Self::Row) {
        let (from, to) = (weighed.as_ref(), carried.as_mut());
        let mut first = 0;
        while first < to.len() {
            let terms = &self.panels[direction as usize][first * from.len() * V::WIDTH..];
            let width = panel_width(to.len() - first);
            match width {
                1 => Self::multiply::<1>(from, terms, &mut to[first..]),
                2 => Self::multiply::<2>(from, terms, &mut to[first..]),
                4 => Self::multiply::<4>(from, terms, &mut to[first..]),
                _ => Self::multiply::<PANEL>(from, terms, &mut to[first..]),
            }
            first += width;
        }
    }

    #[inline(always)]
    fn rescale(&self, carried: &mut Self::Row, ledger: &mut Ledger) {
        let Some((&last, whole)) = carried.as_ref().split_last().filter(|_| !MAX) else { return };
        let mut spread = Spread::new();
        for &cell in whole {
            spread.include(Pack([cell]));
        }
        // The padding's zeros are no states that could have been lost.
        let least = spread.smallest.0[0].min(last + self.padding);
        spread.include(Pack([last]));
        let extent = Extent {
            largest: largest(spread.largest.0[0]),
            smallest: smallest(least),
            smallest_nonzero: smallest(spread.smallest_nonzero.0[0]),
        };
        let factor = V::constant(ledger.rescale(0, extent));
        for cell in carried.as_mut() {
            *cell = *cell * factor;
        }
    }
}

impl<V: Vector, S: Shape, const MAX: bool> Kernel for States<V, S, MAX> {
    const DOMAIN: Domain = semiring::domain::<V>(MAX);
    const LONGEST_INTERVAL: usize = semiring::longest_interval(MAX);

    fn row(&self) -> Self::Row {
        self.shape.row(V::constant(semiring::zero(MAX)))
    }

    #[inline(always)]
    fn set(&self, row: &mut Self::Row, _: usize, values: &[f64]) {
        V::enter(
            #[inline(always)]
            || Self::fill(row.as_mut(), values),
        );
    }

    #[inline(always)]
    fn get(&self, row: &Self::Row, _: usize, values: &mut [f64]) {
        let row = row.as_ref();
        for (state, value) in values.iter_mut().enumerate() {
            *value = row[state / V::WIDTH].lanes()[state % V::WIDTH].to_f64();
        }
    }

    #[inline(always)]
    fn look_up(&self, table: &Table, symbol: impl Fn(usize) -> usize, weights: &mut Self::Row) {
        let values = if MAX { table.logs() } else { table.probabilities() };
        Self::fill(weights.as_mut(), &values[symbol(0) * table.states()..][..table.states()]);
    }

    fn load(&self, feed: &Feed<'_>, buffers: &mut [Buffer], weights: &mut [Self::Row], ledger: &mut Ledger) {
        if let Some(block) = &feed.block(0, &mut buffers[0]) {
            V::enter(
                #[inline(always)]
                || self.load_block(block, weights, ledger),
            );
        }
    }

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        V::enter(work)
    }
}

impl<V: Vector, S: Shape> SumKernel for States<V, S, false> {
    #[inline(always)]
    fn marginal(&self, forward: &mut Self::Row, backward: &Self::Row, posterior: &mut Self::Row, ledger: &mut Ledger) {
        let mut products = V::constant(0.0);
        for (&alpha, &beta) in forward.as_ref().iter().zip(backward.as_ref()) {
            products = alpha.mul_add(beta, products);
        }
        let overlap = products.total();
        ledger.lower_overlap(0, overlap);
        let factor = V::constant(1.0 / Vector::max(overlap, ledger.trusted()));
        for ((posterior, alpha), &beta) in posterior.as_mut().iter_mut().zip(forward.as_mut()).zip(backward.as_ref()) {
            *alpha = *alpha * factor;
            *posterior = *alpha * beta;
        }
    }

    fn count(&self, from: &[Self::Row], to: &[Self::Row], counts: &mut [f64], products: &mut Vec<f64>) {
        let stride = self.shape.cells() * V::WIDTH;
        products.resize(stride * stride, 0.0);
        V::enter(
            #[inline(always)]
            || {
                for (sources, lines) in products.chunks_exact_mut(stride * V::WIDTH).enumerate() {
                    for targets in 0..self.shape.cells() {
                        let mut sums = [V::constant(0.0); crate::WIDEST];
                        for (from, to) in from.iter().zip(to) {
                            for (sum, &share) in sums.iter_mut().zip(from.as_ref()[sources].lanes()) {
                                *sum = V::splat(share).mul_add(to.as_ref()[targets], *sum);
                            }
                        }
                        for (sum, line) in sums.iter().zip(lines.chunks_exact_mut(stride)) {
                            sum.store(&mut line[targets * V::WIDTH..]);
                        }
                    }
                }
            },
        );
        crate::add_edge_counts(&self.transitions, products, stride, counts);
    }
}

impl<V: Vector<Scalar = f64>, S: Shape> MaxKernel for States<V, S, true> {
    #[inline(always)]
    fn entry(&self, row: &Self::Row, _: usize, state: usize) -> f64 {
        row.as_ref()[state / V::WIDTH].lane(state % V::WIDTH)
    }
}
