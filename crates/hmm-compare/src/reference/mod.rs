//! The reference: plain products, in numbers that are too wide to round much and cannot underflow.
//!
//! It takes the floats of the chain and of the emissions as exact, so it measures the recursions and not the
//! densities. Its rows never pass through an `f64`: checkpoints are clones of them.

mod log;
#[cfg(test)]
mod tests;
mod wide;

use std::ops::Range;

use hmm_core::{Buffer, Chain, Direction, Error, Likelihoods, Result, Source, Step, recur, require_memory};
pub use log::PreciseLog;
use wide::Wide;

type Row = Vec<Wide>;

const SHORTEST_BLOCK: usize = 256;
/// Paths tie when they differ by less than this share, 2⁻⁹⁰: equal products of factors in another order round apart.
const TIE: f64 = 1.0 / (1u128 << 90) as f64;

/// The factors of one block.
struct Factors<'a> {
    chain: &'a Chain,
    emissions: Vec<Row>,
    /// For each step of a varying chain, and for the step after them, the edges of the move into it.
    transitions: Vec<Row>,
}

impl Factors<'_> {
    /// Each living state that feeds `state` on the way on from `step`, with its entry times the edge.
    #[inline(always)]
    fn terms<'a>(
        &'a self,
        direction: Direction,
        step: usize,
        state: usize,
        row: &'a Row,
    ) -> impl Iterator<Item = (u32, Wide)> + Clone + 'a {
        let edges = self.chain.transitions().feeding(direction, state);
        let varying = self.transitions.get(step + usize::from(direction == Direction::Forward));
        let living = (0..edges.states.len()).filter(move |&at| !row[edges.states[at] as usize].is_zero());
        living.map(move |at| {
            let weight =
                varying.map_or_else(|| Wide::of(edges.weights[at]), |all| all[edges.numbers[at] as usize].clone());
            (edges.states[at], row[edges.states[at] as usize].times(&weight))
        })
    }

    /// Takes `predicted` through the block, and returns every step's predicted row if backward, or else its updated one.
    fn run(&self, direction: Direction, semiring: Semiring, predicted: &mut Row) -> Vec<Row> {
        let steps = self.emissions.len();
        let mut products = Products { factors: self, direction, semiring, lattice: vec![Row::new(); steps] };
        recur(&mut products, direction, 0..steps, predicted, &mut Row::new());
        products.lattice
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Semiring {
    Sum,
    Best,
}

/// The recursion over one block.
struct Products<'a> {
    factors: &'a Factors<'a>,
    direction: Direction,
    semiring: Semiring,
    lattice: Vec<Row>,
}

impl Step for Products<'_> {
    type Row = Row;

    fn update(&mut self, step: usize, predicted: &mut Row, updated: &mut Row) {
        updated.clear();
        updated.extend(products(predicted, &self.factors.emissions[step]));
        self.lattice[step].clone_from(if self.direction == Direction::Forward { updated } else { predicted });
    }

    fn predict(&mut self, step: usize, updated: &Row, predicted: &mut Row) {
        for (state, entry) in predicted.iter_mut().enumerate() {
            let terms = self.factors.terms(self.direction, step, state, updated).map(|term| term.1);
            *entry = if self.semiring == Semiring::Best { largest(terms) } else { terms.fold(Wide::ZERO, Wide::plus) };
        }
    }
}

fn products<'a>(a: &'a Row, b: &'a Row) -> impl Iterator<Item = Wide> + Clone + 'a {
    a.iter().zip(b).map(|(a, b)| a.times(b))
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
        require_memory(Self::bytes(chain, source.steps()), chain.states(), source.steps())?;
        let trellis = Trellis { chain, source };
        let (checkpoints, last) = trellis.sweep(Semiring::Sum)?;
        let likelihood = match source.steps() {
            0 => Wide::of(1.0),
            _ => products(&last, &trellis.end()).fold(Wide::ZERO, Wide::plus),
        };
        if likelihood.is_zero() {
            return Err(Error::Impossible { sequence: 0, position: source.steps() });
        }
        Ok(Self { trellis, checkpoints, log_likelihood: likelihood.ln(), likelihood })
    }

    /// About the most memory that it takes: two sets of checkpoints, and a block's emissions, α, β and their product.
    pub(crate) fn bytes(chain: &Chain, steps: usize) -> usize {
        let rows = 2 * steps.isqrt() + 4 * steps.isqrt().max(SHORTEST_BLOCK).min(steps);
        rows.saturating_mul(chain.states() * size_of::<Wide>())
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
            let factors = trellis.factors(steps.clone());
            let alphas = factors.run(Direction::Forward, Semiring::Sum, &mut checkpoint.clone());
            let betas = factors.run(Direction::Backward, Semiring::Sum, &mut backward);
            let lattice: Vec<Row> =
                alphas.iter().zip(&betas).map(|(alpha, beta)| products(alpha, beta).collect()).collect();
            visit(steps, &lattice);
        }
    }

    /// The most probable path. Ties go to the lowest final state, then the lowest predecessor.
    pub fn path(&self) -> Result<Vec<u32>> {
        let trellis = &self.trellis;
        let (checkpoints, last) = trellis.sweep(Semiring::Best)?;
        let mut path = vec![0; trellis.source.steps()];
        for (steps, checkpoint) in trellis.blocks().zip(&checkpoints).rev() {
            let factors = trellis.factors(steps.clone());
            let lattice = factors.run(Direction::Forward, Semiring::Best, &mut checkpoint.clone());
            for (at, (step, row)) in steps.zip(&lattice).enumerate().rev() {
                path[step] = match path.get(step + 1) {
                    Some(&next) => winner(factors.terms(Direction::Forward, at, next as usize, row)),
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

    fn factors(&self, steps: Range<usize>) -> Factors<'_> {
        let (states, mut buffer) = (self.chain.states(), Buffer::default());
        let likelihoods = self.source.fill(steps.clone(), &mut buffer);
        let weight = |step: usize, state: usize| match likelihoods {
            Likelihoods::Indexed { table, index } => {
                Wide::of(table.probabilities()[index[step] as usize * states + state])
            }
            _ => Wide::exp(likelihoods.log(step, state)),
        };
        let emissions = (0..steps.len()).map(|step| (0..states).map(|state| weight(step, state)).collect()).collect();
        let arrivals = if self.chain.varies() { steps.start..self.source.steps().min(steps.end + 1) } else { 0..0 };
        let edges = self.chain.transitions().edge_count();
        let into = |step| {
            self.source.fill_transitions(step..step + 1, &mut buffer)[..edges].iter().copied().map(Wide::exp).collect()
        };
        Factors { chain: self.chain, emissions, transitions: arrivals.map(into).collect() }
    }

    /// The row predicted for each block, and the last updated row.
    fn sweep(&self, semiring: Semiring) -> Result<(Vec<Row>, Row)> {
        let mut predicted: Row = self.chain.start().iter().copied().map(Wide::of).collect();
        let mut checkpoints = Vec::new();
        let mut last = Row::new();
        for steps in self.blocks() {
            checkpoints.push(predicted.clone());
            let mut lattice = self.factors(steps.clone()).run(Direction::Forward, semiring, &mut predicted);
            if let Some(step) = lattice.iter().position(|row| row.iter().all(Wide::is_zero)) {
                return Err(Error::Impossible { sequence: 0, position: steps.start + step + 1 });
            }
            last = lattice.pop().unwrap_or_default();
        }
        Ok((checkpoints, last))
    }
}
