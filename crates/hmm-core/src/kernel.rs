//! What a backend supplies: arithmetic. A kernel knows neither time nor the chain, and does not track the scale.
//!
//! A *row* of the trellis has a *cell* for each state. A cell is one number, or one in each of several *lanes*,
//! which belong to independent sequences. The required methods work on cells. The provided ones work on rows, and
//! a backend replaces those that it can do faster.

use std::ops::Range;

use crate::emissions::{Likelihoods, Table};
use crate::numerics::{Domain, Extent, LongLog, centre, on_grid};

/// The most lanes that a cell can have.
pub const MAX_LANES: usize = 32;

/// Arithmetic on probabilities. No method may make a NaN. Only `number` is ever given one, to mark unused memory.
///
/// "Add" and "multiply" mean what they do to the probabilities: in log space they are log-sum-exp and +, and for
/// Viterbi they are max and +. A *value* is an `f64` of the kernel's [`Domain`]: a probability, or its log.
pub trait Kernel: Clone + Send + Sync + 'static {
    /// One probability, such as that of an edge.
    type Number: Copy + Send + Sync;
    /// A probability in each lane. Without lanes, this is [`Kernel::Number`].
    type Cell: Copy + Send + Sync + From<Self::Number>;

    /// What the values are. It need not be how a number is stored: choose logs for any range beyond an `f64`'s.
    const DOMAIN: Domain;
    /// How many lanes a cell has.
    const LANES: usize = 1;
    /// The most steps between two rescales. The guard may ask for fewer.
    const LONGEST_INTERVAL: usize = 1;
    /// If it is not 0, the most steps between two calls of [`Kernel::renormalise`] on each cell of the row.
    const RENORMALISING_INTERVAL: usize = 0;
    /// In log space, how far below 0 a log may lie: `1e12` allows logs down to −10¹². A lower one goes to the fallback.
    const DEEPEST_LOG: f64 = f64::INFINITY;
    /// Whether [`Kernel::load`] raises a finite log that is deeper still to that depth. Such an emission then sends its
    /// block to the fallback only if it could change a result.
    const RAISES_DEEP_LOGS: bool = false;
    /// How many cells fit in registers beside their operands: 4, 8, 16 or 32.
    const REGISTERS: usize = 16;
    /// Whether a linear kernel lets a row be multiplied by its weights as they are read. That saves a pass over the row, and
    /// skips [`Kernel::weigh`], so a kernel that does more there must leave this false.
    const WEIGHS_ON_THE_WAY: bool = false;
    /// Whether [`Kernel::pick`] is as quick as loading a cell.
    const PICKS_QUICKLY: bool = false;

    /// The number with this value. A log may be positive, and a probability above 1.
    fn number(&self, value: f64) -> Self::Number;

    /// The value of one lane.
    fn value(&self, cell: &Self::Cell, lane: usize) -> f64;

    /// `a + b`.
    fn add(&self, a: Self::Cell, b: Self::Cell) -> Self::Cell;

    /// `a · b`.
    fn multiply(&self, a: Self::Cell, b: Self::Cell) -> Self::Cell;

    /// `1 / cell`. For zero, or a probability too small to divide by, it must not return infinity or 0: 1 will do.
    fn reciprocal(&self, cell: Self::Cell) -> Self::Cell;

    /// For logs that are more precise than an `f64`: what [`Kernel::value`] rounded away, even if that is 0.
    #[inline(always)]
    fn residue(&self, _cell: &Self::Cell) -> Option<f64> {
        None
    }

    /// For a cell in two parts that drift as it is multiplied: an equal cell, whose parts are back in their ranges.
    #[inline(always)]
    fn renormalise(&self, cell: Self::Cell) -> Self::Cell {
        cell
    }

    /// Overwrites one lane.
    #[inline(always)]
    fn set(&self, cell: &mut Self::Cell, _lane: usize, value: f64) {
        *cell = self.cell(value);
    }

    /// A cell with this value in every lane.
    #[inline(always)]
    fn cell(&self, value: f64) -> Self::Cell {
        self.number(value).into()
    }

    /// A cell with `number(lane)` in each lane.
    #[inline(always)]
    fn side_by_side(&self, number: impl Fn(usize) -> Self::Number) -> Self::Cell {
        let mut cell = number(0).into();
        for lane in 1..Self::LANES {
            self.set(&mut cell, lane, self.value(&number(lane).into(), lane));
        }
        cell
    }

    /// A cell whose lane `k` has the one of `four` that bits `2k` and `2k + 1` of `digits` name.
    #[inline(always)]
    fn pick(&self, four: &[Self::Number; 4], digits: u32) -> Self::Cell {
        self.side_by_side(|lane| four[(digits >> (2 * lane)) as usize % 4])
    }

    /// The number for an edge or a symbol, whose probability and log are both known.
    #[inline(always)]
    fn weight(&self, probability: f64, log: f64) -> Self::Number {
        match Self::DOMAIN {
            Domain::Linear(_) => self.number(probability),
            Domain::Log => self.number(log),
            Domain::MaxPlus => self.number(on_grid(log)),
        }
    }

    /// `a · b + sum`.
    #[inline(always)]
    fn multiply_add(&self, a: Self::Cell, b: Self::Cell, sum: Self::Cell) -> Self::Cell {
        self.add(sum, self.multiply(a, b))
    }

    /// The sum of the products of `count` pairs of `factors`. There is at least one.
    #[inline(always)]
    fn sum_of_products(&self, count: usize, factors: impl Fn(usize) -> [Self::Cell; 2]) -> Self::Cell {
        let [a, b] = factors(0);
        let mut sum = self.multiply(a, b);
        for at in 1..count {
            let [a, b] = factors(at);
            sum = self.multiply_add(a, b, sum);
        }
        sum
    }

    /// The plain probabilities of a cell's lanes, summed.
    #[inline(always)]
    fn probability(&self, cell: &Self::Cell) -> f64 {
        let values = (0..Self::LANES).map(|lane| self.value(cell, lane));
        if Self::DOMAIN.is_linear() { values.sum() } else { values.map(libm::exp).sum() }
    }

    /// For a kernel with one lane: the [dot products](Self::dot) of `a` with `b` from each of its first eight places on.
    /// `a` has a multiple of eight cells, and `b` seven more.
    #[inline(always)]
    fn sliding_dots(&self, a: &[Self::Cell], b: &[Self::Cell]) -> [Self::Cell; 8] {
        let mut dots = [a[0]; 8];
        for (shift, dot) in dots.iter_mut().enumerate() {
            *dot = self.dot(a, &b[shift..]);
        }
        dots
    }

    /// For a kernel with one lane: adds `factor · terms[j]` to `sums[j]` for each j below `count`. It may do so for all eight.
    #[inline(always)]
    fn add_multiples(&self, factor: Self::Cell, terms: &[Self::Cell; 8], count: usize, sums: &mut [Self::Cell; 8]) {
        for (sum, &term) in sums.iter_mut().zip(terms).take(count) {
            *sum = self.multiply_add(factor, term, *sum);
        }
    }

    /// For a kernel with one lane: the plain probabilities of `a[j] · b[j] · factor`.
    #[inline(always)]
    fn probabilities_of_products(&self, a: &[Self::Cell; 8], b: &[Self::Cell; 8], factor: Self::Cell) -> [f64; 8] {
        std::array::from_fn(|at| self.probability(&self.multiply(self.multiply(a[at], b[at]), factor)))
    }

    /// For a linear kernel with one lane: sets each cell to `(cell · factor + term) · weight`, and returns their sum. Each
    /// of the `groups` has the `weights` of its byte.
    #[inline(always)]
    fn move_and_weigh<'a>(
        &self,
        groups: &mut [[Self::Cell; 8]],
        [factor, term]: [Self::Cell; 2],
        bytes: &[u8],
        weights: impl Fn(u8) -> &'a [Self::Cell; 8],
    ) -> Self::Cell {
        let mut total = self.cell(0.0);
        for (group, &byte) in groups.iter_mut().zip(bytes) {
            for (cell, &weight) in group.iter_mut().zip(weights(byte)) {
                *cell = self.multiply(self.multiply_add(*cell, factor, term), weight);
                total = self.add(total, *cell);
            }
        }
        total
    }

    /// Conditions on an observation: multiplies `row`, which holds the emission weights bⱼ, by `predicted`.
    ///
    /// For Viterbi it also re-centres the result, so that its largest entry is log 1. A kernel without lanes
    /// may do the same for sums, and then returns the log that it took out.
    #[inline(always)]
    fn weigh(&self, predicted: &[Self::Cell], row: &mut [Self::Cell]) -> Option<LongLog> {
        let predicted = &predicted[..row.len()];
        if matches!(Self::DOMAIN, Domain::MaxPlus) {
            let factor = self.reciprocal(self.dot(predicted, row));
            // In this order, a huge weight that states share cancels before it can swallow their scores.
            for (cell, &before) in row.iter_mut().zip(predicted) {
                *cell = self.multiply(before, self.multiply(*cell, factor));
            }
        } else {
            for (cell, &before) in row.iter_mut().zip(predicted) {
                *cell = self.multiply(before, *cell);
            }
        }
        None
    }

    /// `Σⱼ a[j] · b[j]`.
    #[inline(always)]
    fn dot(&self, a: &[Self::Cell], b: &[Self::Cell]) -> Self::Cell {
        let b = &b[..a.len()];
        self.sum_of_products(
            a.len(),
            #[inline(always)]
            |state| [a[state], b[state]],
        )
    }

    /// `Σⱼ row[j]`.
    #[inline(always)]
    fn sum(&self, row: &[Self::Cell]) -> Self::Cell {
        let mut sum = row[0];
        for &cell in &row[1..] {
            sum = self.add(sum, cell);
        }
        sum
    }

    /// One step's posteriors: divides α by Σαβ, sets `gamma` to αβ, and returns the Σαβ that it divided by.
    #[inline(always)]
    fn marginal(&self, alpha: &mut [Self::Cell], beta: &[Self::Cell], gamma: &mut [Self::Cell]) -> Self::Cell {
        let normaliser = self.dot(alpha, beta);
        let factor = self.reciprocal(normaliser);
        for ((gamma, alpha), &beta) in gamma.iter_mut().zip(alpha).zip(beta) {
            *alpha = self.multiply(*alpha, factor);
            *gamma = self.multiply(*alpha, beta);
        }
        normaliser
    }

    /// Tells `report` how the values of each lane of a row are spread.
    #[inline(always)]
    fn extents(&self, row: &[Self::Cell], mut report: impl FnMut(usize, Extent)) {
        for lane in 0..Self::LANES {
            report(lane, Extent::of(row.iter().map(|cell| self.value(cell, lane))));
        }
    }

    /// Copies the `values` of one lane out of a row. `residues` arrives empty, and gets any [`Kernel::residue`] of each
    /// if one of the values is below [`LongLog::DEEP`].
    #[inline(always)]
    fn read_lane(&self, row: &[Self::Cell], lane: usize, values: &mut [f64], residues: &mut Vec<f64>) {
        values.iter_mut().zip(row).for_each(|(value, cell)| *value = self.value(cell, lane));
        if !Self::DOMAIN.is_linear()
            && LongLog::is_any_deep(values)
            && row.iter().any(|cell| self.residue(cell).is_some())
        {
            residues.extend(row.iter().map(|cell| self.residue(cell).unwrap_or(0.0)));
        }
    }

    /// Overwrites one lane of a row with what [`Kernel::read_lane`] gave. A kernel with lanes of logs replaces this.
    #[inline(always)]
    fn write_lane(&self, row: &mut [Self::Cell], lane: usize, values: &[f64], residues: &[f64]) {
        for (cell, &value) in row.iter_mut().zip(values) {
            self.set(cell, lane, value);
        }
        if const { Self::LANES == 1 && !Self::DOMAIN.is_linear() } {
            for (cell, &residue) in row.iter_mut().zip(residues) {
                *cell = self.multiply(*cell, self.cell(residue));
            }
        }
    }

    /// Overwrites one lane of a row with plain probabilities.
    #[inline(always)]
    fn write_probabilities(&self, row: &mut [Self::Cell], lane: usize, probabilities: &[f64]) {
        for (cell, &probability) in row.iter_mut().zip(probabilities) {
            self.set(cell, lane, if Self::DOMAIN.is_linear() { probability } else { libm::log(probability) });
        }
    }

    /// Sets each lane of `row` to the weights in row `symbol(lane)` of `table`. A kernel with lanes replaces this.
    #[inline(always)]
    fn look_up(&self, table: &Table, symbol: impl Fn(usize) -> usize, row: &mut [Self::Cell]) {
        let entries = symbol(0) * row.len()..(symbol(0) + 1) * row.len();
        let weights = table.probabilities()[entries.clone()].iter().zip(&table.logs()[entries]);
        for (cell, (&probability, &log)) in row.iter_mut().zip(weights) {
            *cell = self.weight(probability, log).into();
        }
    }

    /// Turns each lane's logs into `rows` of `width` weights, a row for each step. A kernel with lanes replaces this.
    ///
    /// If `shifts` is not empty, each row is divided by its largest weight, whose log goes to
    /// `shifts[step * LANES + lane]`. `lowest[lane]` is lowered to the lowest finite log that a weight then has. A
    /// lane that has ended, or has no logs at all, may be given any weights of at most 1.
    fn load(
        &self,
        lanes: &[Likelihoods<'_>],
        width: usize,
        rows: &mut [Self::Cell],
        shifts: &mut [f64],
        lowest: &mut [f64],
    ) {
        let round = |log: f64| if Self::DOMAIN == Domain::MaxPlus { on_grid(log) } else { log };
        for (step, row) in rows.chunks_exact_mut(width).enumerate() {
            let log_of = |at: usize| if step < lanes[0].steps() { round(lanes[0].log(step, at)) } else { 0.0 };
            let mut shift = 0.0;
            if let Some(slot) = shifts.get_mut(step) {
                shift = centre((0..width).map(log_of));
                *slot = shift;
            }
            for (at, cell) in row.iter_mut().enumerate() {
                let log = log_of(at) - shift;
                if log < lowest[0] && log.is_finite() {
                    lowest[0] = log;
                }
                *cell = self.cell(if Self::DOMAIN.is_linear() { libm::exp(log) } else { round(log) });
                if !Self::DOMAIN.is_linear() && log < LongLog::DEEP {
                    let dropped = LongLog::of(log_of(at)).plus(LongLog::of(-shift)).tail;
                    *cell = self.multiply(*cell, self.cell(dropped));
                }
            }
        }
    }

    /// For linear kernels: fills `cells` from `probabilities[lane * cells.len() + at]`.
    #[inline(always)]
    fn load_probabilities(&self, probabilities: &[f64], cells: &mut [Self::Cell]) {
        let length = cells.len();
        for (at, cell) in cells.iter_mut().enumerate() {
            *cell = self.side_by_side(|lane| self.number(probabilities[lane * length + at]));
        }
    }

    /// Writes the plain probabilities of each lane's first cells to its range of `out`. One that rounding has taken above
    /// `ceiling` is written as that. A kernel with lanes replaces this.
    fn unload(&self, rows: &[Self::Cell], targets: &[Range<usize>], ceiling: f64, out: &mut [f64]) {
        for (slot, cell) in out[targets[0].clone()].iter_mut().zip(rows) {
            let probability = self.probability(cell);
            *slot = if probability > ceiling { ceiling } else { probability };
        }
    }

    /// For linear kernels: adds `Σₜ from[t][i] · to[t][j]`, over all lanes, to `products[i * states + j]`.
    fn outer_products(&self, from: &[Self::Cell], to: &[Self::Cell], states: usize, products: &mut [f64]) {
        for (from, to) in from.chunks_exact(states).zip(to.chunks_exact(states)) {
            for (&share, line) in from.iter().zip(products.chunks_exact_mut(states)) {
                for (product, &next) in line.iter_mut().zip(to) {
                    *product += self.probability(&self.multiply(share, next));
                }
            }
        }
    }

    /// Runs `work` with the processor features that this kernel needs. Only what is inlined into it gets them.
    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
}
