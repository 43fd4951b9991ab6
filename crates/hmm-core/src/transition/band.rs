//! The share of one band of edges in a move.

use std::ops::Range;

use crate::chain::{Band, Direction, Shape};
use crate::kernel::Kernel;
use crate::numerics::Domain;

/// The running sums of a long column.
const SUMS: usize = 32;

/// A [`Band`] with its weights. If the band has a value, that is the probability of its edges, and their weights are 1.
pub(super) struct Weighted<K: Kernel> {
    shape: Shape,
    from: usize,
    to: usize,
    /// The number of each edge, and its weight.
    edges: Vec<u32>,
    weights: Vec<K::Number>,
    /// For one chain in log space: the weights of a column or a row as cells, which [`Kernel::dot`] takes.
    weight_cells: Vec<K::Cell>,
    value: Option<usize>,
}

impl<K: Kernel> Weighted<K> {
    /// Whether an operation is a single instruction, so that waiting for one costs more than doing several.
    const IS_ONE_FLOAT: bool = K::LANES == 1 && !matches!(K::DOMAIN, Domain::Log);

    /// `weights` has one for each edge of the chain.
    pub fn new(band: &Band, weights: &[K::Number]) -> Self {
        let &Band { shape, from, to, value, .. } = band;
        let weights: Vec<K::Number> = band.edges.iter().map(|&number| weights[number as usize]).collect();
        let has_cells = K::LANES == 1 && !Self::IS_ONE_FLOAT && shape != Shape::Diagonal;
        let weight_cells = weights.iter().filter(|_| has_cells).map(|&weight| weight.into()).collect();
        Self { shape, from, to, edges: band.edges.clone(), weights, weight_cells, value }
    }

    /// The number of its edges.
    pub fn edge_count(&self) -> usize {
        self.edges.len()
    }

    /// If the band is a diagonal, the states that it feeds in `direction`.
    pub fn diagonal_targets(&self, direction: Direction) -> Option<Range<usize>> {
        let (shape, _, target) = self.facing(direction);
        (shape == Shape::Diagonal).then_some(target..target + self.weights.len())
    }

    /// Its shape, its first source and its first target, for a move in `direction`.
    #[inline(always)]
    fn facing(&self, direction: Direction) -> (Shape, usize, usize) {
        match (direction, self.shape) {
            (Direction::Forward, shape) => (shape, self.from, self.to),
            (Direction::Backward, Shape::Diagonal) => (Shape::Diagonal, self.to, self.from),
            (Direction::Backward, Shape::Column) => (Shape::Row, self.to, self.from),
            (Direction::Backward, Shape::Row) => (Shape::Column, self.to, self.from),
        }
    }

    #[inline(always)]
    fn times_value(&self, kernel: &K, values: &[K::Cell], cell: K::Cell) -> K::Cell {
        if let Some(at) = self.value { kernel.multiply(cell, values[at]) } else { cell }
    }

    /// Adds what the band carries from `sources` to `targets`.
    #[inline(always)]
    pub fn add(
        &self,
        kernel: &K,
        direction: Direction,
        values: &[K::Cell],
        sources: &[K::Cell],
        targets: &mut [K::Cell],
    ) {
        let (shape, source, target) = self.facing(direction);
        let (sources, targets) = (&sources[source..], &mut targets[target..]);
        match shape {
            Shape::Column => targets[0] = kernel.add(targets[0], self.sum(kernel, values, sources)),
            Shape::Row => self.spread(kernel, values, sources[0], targets),
            Shape::Diagonal => {
                let value = self.value.map(|at| values[at]);
                for ((target, &source), &weight) in targets.iter_mut().zip(sources).zip(&self.weights) {
                    add_to(kernel, target, source, value.unwrap_or(weight.into()));
                }
            }
        }
    }

    /// Overwrites the targets of a diagonal with what it carries from `sources`.
    #[inline(always)]
    pub fn write(
        &self,
        kernel: &K,
        direction: Direction,
        values: &[K::Cell],
        sources: &[K::Cell],
        targets: &mut [K::Cell],
    ) {
        let (_, source, target) = self.facing(direction);
        let value = self.value.map(|at| values[at]);
        for ((target, &source), &weight) in targets[target..].iter_mut().zip(&sources[source..]).zip(&self.weights) {
            *target = kernel.multiply(source, value.unwrap_or(weight.into()));
        }
    }

    /// Adds `from[i] · to[j]`, times the step's value if the band has one, to the sum of each edge from i to j. The
    /// total of those terms goes to that value's place in `value_pairs`.
    #[inline(always)]
    pub fn add_pairs(
        &self,
        kernel: &K,
        [from, to]: [&[K::Cell]; 2],
        values: &[K::Cell],
        sums: &mut [K::Cell],
        value_pairs: &mut [K::Cell],
    ) {
        let (from, to) = (&from[self.from..], &to[self.to..]);
        // In a column or a row, one end is the same for all edges.
        let (shared, others) = if self.shape == Shape::Row { (from[0], to) } else { (to[0], from) };
        let others = &others[..sums.len()];
        if self.shape == Shape::Diagonal {
            for ((sum, &alpha), &beta) in sums.iter_mut().zip(others).zip(to) {
                *sum = kernel.multiply_add(self.times_value(kernel, values, alpha), beta, *sum);
            }
        } else {
            let shared = self.times_value(kernel, values, shared);
            for (sum, &other) in sums.iter_mut().zip(others) {
                *sum = kernel.multiply_add(other, shared, *sum);
            }
        }
        if let Some(at) = self.value {
            let pairs = match self.shape {
                Shape::Diagonal => kernel.multiply(kernel.dot(others, to), values[at]),
                _ => kernel.multiply(self.sum(kernel, values, others), shared),
            };
            value_pairs[at] = kernel.add(value_pairs[at], pairs);
        }
    }

    /// The ξ of each edge, given the `sums` of [`Weighted::add_pairs`].
    #[inline(always)]
    pub fn count(&self, kernel: &K, sums: &[K::Cell], counts: &mut [f64]) {
        for ((&edge, &sum), &weight) in self.edges.iter().zip(sums).zip(&self.weights) {
            counts[edge as usize] += kernel.probability(&kernel.multiply(sum, weight.into()));
        }
    }

    /// Adds what a band among the `silent` states carries from some of them to others. A route can be of any length,
    /// so its products are renormalised as they go.
    #[inline(always)]
    pub fn add_within(&self, kernel: &K, direction: Direction, values: &[K::Cell], silent: &mut [K::Cell]) {
        let (shape, source, target) = self.facing(direction);
        match shape {
            Shape::Column => {
                let sum = kernel.add(silent[target], self.sum(kernel, values, &silent[source..]));
                silent[target] = kernel.renormalise(sum);
            }
            Shape::Row => self.spread(kernel, values, kernel.renormalise(silent[source]), &mut silent[target..]),
            Shape::Diagonal if direction == Direction::Forward => self.follow(kernel, &mut silent[source..]),
            Shape::Diagonal => {
                let mut share = silent[self.from + self.weights.len()];
                for (cell, &weight) in silent[self.from..].iter_mut().zip(&self.weights).rev() {
                    share = kernel.renormalise(kernel.multiply_add(share, weight.into(), *cell));
                    *cell = share;
                }
            }
        }
    }

    /// Carries the first state's share along a path, on which each state adds its own.
    #[inline(always)]
    fn follow(&self, kernel: &K, path: &mut [K::Cell]) {
        let (mut share, mut cells, mut weights) = (path[0], &mut path[1..=self.weights.len()], &self.weights[..]);
        if Self::IS_ONE_FLOAT {
            // Each share waits for the one before, so this moves two states at a time.
            let (cell_pairs, weight_pairs);
            (cell_pairs, cells) = cells.as_chunks_mut();
            (weight_pairs, weights) = weights.as_chunks();
            for ([near, far], &[first, second]) in cell_pairs.iter_mut().zip(weight_pairs) {
                let from_near = kernel.multiply_add(*near, second.into(), *far);
                *near = kernel.multiply_add(share, first.into(), *near);
                share = kernel.multiply_add(share, kernel.multiply(first.into(), second.into()), from_near);
                *far = share;
            }
        }
        for (cell, &weight) in cells.iter_mut().zip(weights) {
            share = kernel.renormalise(kernel.multiply_add(share, weight.into(), *cell));
            *cell = share;
        }
    }

    #[inline(always)]
    fn spread(&self, kernel: &K, values: &[K::Cell], source: K::Cell, targets: &mut [K::Cell]) {
        let source = self.times_value(kernel, values, source);
        for (target, &weight) in targets.iter_mut().zip(&self.weights) {
            add_to(kernel, target, source, weight.into());
        }
    }

    #[inline(always)]
    fn sum(&self, kernel: &K, values: &[K::Cell], sources: &[K::Cell]) -> K::Cell {
        let sources = &sources[..self.weights.len()];
        if !Self::IS_ONE_FLOAT {
            let total = if K::LANES == 1 {
                kernel.dot(sources, &self.weight_cells)
            } else {
                kernel.sum_of_products(
                    sources.len(),
                    #[inline(always)]
                    |at| [sources[at], self.weights[at].into()],
                )
            };
            return self.times_value(kernel, values, total);
        }
        let mut total = kernel.cell(K::DOMAIN.zero());
        let mut done = 0;
        if sources.len() >= 2 * SUMS {
            let mut sums = [total; SUMS];
            // The compiler would unroll a loop whose length it knows, and then use no vectors.
            let width = std::hint::black_box(SUMS);
            for (sources, weights) in sources.chunks(width).zip(self.weights.chunks(width)) {
                for ((sum, &source), &weight) in sums.iter_mut().zip(sources).zip(weights) {
                    add_to(kernel, sum, source, weight.into());
                }
            }
            for at in 0..SUMS / 4 {
                let pair = |first: usize| kernel.add(sums[first], sums[first + SUMS / 4]);
                total = kernel.add(total, kernel.add(pair(at), pair(at + SUMS / 2)));
            }
            done = sources.len();
        }
        for (&source, &weight) in sources[done..].iter().zip(&self.weights[done..]) {
            total = kernel.multiply_add(source, weight.into(), total);
        }
        self.times_value(kernel, values, total)
    }
}

/// Adds `source` × `weight` to `target`.
#[inline(always)]
fn add_to<K: Kernel>(kernel: &K, target: &mut K::Cell, source: K::Cell, weight: K::Cell) {
    // Without the factor of 1, a maximum would be compiled into a conditional store, which is slow.
    let kept = if K::DOMAIN == Domain::MaxPlus { kernel.multiply(*target, kernel.cell(0.0)) } else { *target };
    *target = kernel.multiply_add(source, weight, kept);
}
