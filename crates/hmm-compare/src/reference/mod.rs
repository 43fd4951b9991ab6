//! The reference: plain products, in numbers that are too wide to round much and cannot underflow.
//!
//! It takes the floats of the chain and of the emissions as exact, so it measures the recursions and not the
//! densities. Its rows never pass through an `f64`: checkpoints are clones of them.

mod log;
#[cfg(test)]
mod tests;
mod wide;

use std::ops::Range;

use hmm_core::{
    Block, Buffer, Chain, Direction, Domain, Error, Front, Lattice, Ledger, Result, Source, Step, Visitor, recur,
};
pub use log::PreciseLog;
use wide::Wide;

type Row = Vec<Wide>;

const SHORTEST_BLOCK: usize = 256;
/// Paths tie when they differ by less than this share, 2⁻⁹⁰: equal products of factors in another order round apart.
const TIE: f64 = 1.0 / (1u128 << 90) as f64;

/// Sums of products, or with `BEST` the largest product.
struct Products<'a, const BEST: bool>(&'a Chain);

impl<const BEST: bool> Step for Products<'_, BEST> {
    type Row = Row;

    fn weigh(&self, carried: &Row, weights: &Row, weighed: &mut Row, _: &mut Ledger) {
        weighed.iter_mut().zip(products(carried, weights)).for_each(|(entry, product)| *entry = product);
    }

    fn propagate(&self, direction: Direction, weighed: &Row, carried: &mut Row) {
        for (state, entry) in carried.iter_mut().enumerate() {
            let terms = terms(self.0, direction, state, weighed).map(|term| term.1);
            *entry = if BEST { largest(terms) } else { terms.fold(Wide::ZERO, Wide::plus) };
        }
    }
}

fn products<'a>(a: &'a Row, b: &'a Row) -> impl Iterator<Item = Wide> + Clone + 'a {
    a.iter().zip(b).map(|(a, b)| a.times(b))
}

/// Each living state that feeds `state`, with its entry times the edge.
#[inline(always)]
fn terms<'a>(
    chain: &'a Chain,
    direction: Direction,
    state: usize,
    row: &'a Row,
) -> impl Iterator<Item = (u32, Wide)> + Clone + 'a {
    let edges = chain.transitions().feeding(direction, state);
    let living = edges.states.iter().zip(edges.weights).filter(|edge| !row[*edge.0 as usize].is_zero());
    living.map(|(&other, &weight)| (other, row[other as usize].times(&Wide::of(weight))))
}

#[inline(always)]
fn largest(terms: impl Iterator<Item = Wide>) -> Wide {
    terms.fold(Wide::ZERO, |top, term| if term.exceeds(&top) { term } else { top })
}

/// The lowest of the states that tie for the largest score.
fn winner(mut scores: impl Iterator<Item = (u32, Wide)> + Clone) -> u32 {
    let (top, allowance) = (largest(scores.clone().map(|score| score.1)), Wide::of(1.0).plus(Wide::of(TIE)));
    scores.find(|score| score.1.times(&allowance).exceeds(&top)).map_or(0, |score| score.0)
}

/// Notes the first step at which no state is left.
struct Death(Option<usize>);

impl Visitor<Row> for Death {
    fn leave(&mut self, step: usize, weighed: &Row) {
        self.0 = self.0.or(weighed.iter().all(Wide::is_zero).then_some(step));
    }
}

/// Going backward, multiplies a forward lattice by the backward rows.
struct Smoothing<'a>(&'a mut [Row]);

impl Visitor<Row> for Smoothing<'_> {
    fn arrive(&mut self, step: usize, backward: &Row, _: &mut Ledger) {
        self.0[step].iter_mut().zip(backward).for_each(|(alpha, beta)| *alpha = alpha.times(beta));
    }
}

/// The answers for one sequence, with 128 bits and an unbounded exponent.
pub struct Reference<'a> {
    trellis: Trellis<'a>,
    /// The forward row carried into each block.
    checkpoints: Vec<Row>,
    likelihood: Wide,
    log_likelihood: PreciseLog,
}

impl<'a> Reference<'a> {
    /// Runs the forward pass. An impossible sequence is an error.
    pub fn new(chain: &'a Chain, source: &'a dyn Source) -> Result<Self> {
        if source.states() != chain.states() {
            let (theirs, ours) = (source.states(), chain.states());
            return Err(Error::Invalid(format!("the emissions have {theirs} states, but the chain has {ours}")));
        }
        let trellis = Trellis { chain, source };
        let (checkpoints, last) = trellis.sweep::<false>()?;
        let likelihood = match source.steps() {
            0 => Wide::of(1.0),
            _ => products(&last, &trellis.end()).fold(Wide::ZERO, Wide::plus),
        };
        if likelihood.is_zero() {
            return Err(Error::Impossible { sequence: 0, position: source.steps() });
        }
        Ok(Self { trellis, checkpoints, log_likelihood: likelihood.ln(), likelihood })
    }

    /// log P(sequence).
    pub fn log_likelihood(&self) -> &PreciseLog {
        &self.log_likelihood
    }

    /// Shows `visit` the posteriors of each block of steps, **the last block first**, as
    /// `posteriors[step * states + state]`. Each is a float and what the float leaves out.
    pub fn posteriors(&self, mut visit: impl FnMut(Range<usize>, &[[f64; 2]])) {
        let factor = self.likelihood.reciprocal();
        self.smooth(|steps, rows| {
            visit(steps, &rows.iter().flatten().map(|joint| joint.times(&factor).split()).collect::<Vec<_>>());
        });
    }

    /// Shows `visit` the rows αₜ βₜ of each block.
    fn smooth(&self, mut visit: impl FnMut(Range<usize>, &[Row])) {
        let (trellis, mut backward) = (&self.trellis, self.trellis.end());
        for (steps, checkpoint) in trellis.blocks().zip(&self.checkpoints).rev() {
            let mut weights = trellis.weights(steps.clone());
            let mut lattice = trellis.lattice::<false>(&mut weights, checkpoint);
            let visitor = &mut Smoothing(&mut lattice);
            backward = trellis.run::<false>(Direction::Backward, &mut weights, &backward, visitor).carried;
            visit(steps, &lattice);
        }
    }

    /// The most probable path. Ties go to the lowest final state, then the lowest predecessor.
    pub fn path(&self) -> Result<Vec<u32>> {
        let trellis = &self.trellis;
        let (checkpoints, last) = trellis.sweep::<true>()?;
        let mut path = vec![0; trellis.source.steps()];
        for (steps, checkpoint) in trellis.blocks().zip(&checkpoints).rev() {
            let lattice = trellis.lattice::<true>(&mut trellis.weights(steps.clone()), checkpoint);
            for (step, row) in steps.zip(&lattice).rev() {
                path[step] = match path.get(step + 1) {
                    Some(&next) => winner(terms(trellis.chain, Direction::Forward, next as usize, row)),
                    None => winner((0..).zip(products(&last, &trellis.end()))),
                };
            }
        }
        Ok(path)
    }
}

/// A chain and a sequence, cut into about √T blocks.
struct Trellis<'a> {
    chain: &'a Chain,
    source: &'a dyn Source,
}

impl Trellis<'_> {
    fn blocks(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
        let steps = self.source.steps();
        let length = steps.isqrt().max(SHORTEST_BLOCK);
        (0..steps).step_by(length).map(move |start| start..steps.min(start + length))
    }

    fn end(&self) -> Row {
        (0..self.chain.states()).map(|state| Wide::of(self.chain.end().map_or(1.0, |end| end[state]))).collect()
    }

    fn weights(&self, steps: Range<usize>) -> Vec<Row> {
        let (states, mut buffer) = (self.chain.states(), Buffer::default());
        let block = self.source.fill(steps, &mut buffer);
        let weight = |step: usize, state: usize| match block {
            Block::Indexed { table, index } => Wide::of(table.probabilities()[index[step] as usize * states + state]),
            _ => Wide::exp(block.log(step, state)),
        };
        (0..block.steps()).map(|step| (0..states).map(|state| weight(step, state)).collect()).collect()
    }

    fn run<const BEST: bool>(
        &self,
        direction: Direction,
        weights: &mut Vec<Row>,
        from: &Row,
        visitor: &mut impl Visitor<Row>,
    ) -> Front<Row> {
        let (front, steps) = (Front { carried: from.clone(), weighed: from.clone() }, 0..weights.len());
        let ledger = &mut Ledger::new(self.chain.transitions(), Domain::Log, 1, 1);
        recur(&Products::<BEST>(self.chain), direction, weights, steps, front, ledger, visitor)
    }

    fn lattice<const BEST: bool>(&self, weights: &mut Vec<Row>, checkpoint: &Row) -> Vec<Row> {
        let mut lattice = vec![Row::new(); weights.len()];
        self.run::<BEST>(Direction::Forward, weights, checkpoint, &mut Lattice(&mut lattice));
        lattice
    }

    /// The row carried into each block, and the last weighed row.
    fn sweep<const BEST: bool>(&self) -> Result<(Vec<Row>, Row)> {
        let start = self.chain.start().iter().copied().map(Wide::of).collect();
        let (mut front, mut checkpoints) = (Front { carried: start, weighed: Row::new() }, Vec::new());
        for steps in self.blocks() {
            let (first, mut death) = (steps.start, Death(None));
            let next = self.run::<BEST>(Direction::Forward, &mut self.weights(steps), &front.carried, &mut death);
            if let Some(step) = death.0 {
                return Err(Error::Impossible { sequence: 0, position: first + step + 1 });
            }
            checkpoints.push(std::mem::replace(&mut front, next).carried);
        }
        Ok((checkpoints, front.weighed))
    }
}
