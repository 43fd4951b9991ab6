//! The reference: plain products, in numbers that are too wide to round much and cannot underflow.
//!
//! It takes the floats of the chain and of the emissions as exact, so it measures the recursions and not the
//! densities. Its rows never pass through an `f64`: checkpoints are clones of them.

mod counts;
mod log;
mod moves;
#[cfg(test)]
mod tests;
mod tree;
mod wide;

use std::ops::Range;

use counts::EdgeSums;
use hmm_core::{Buffer, Chain, Direction, Error, Likelihoods, Result, Source, Step, recur, require_memory};
pub use log::PreciseLog;
use moves::{Move, Semiring, WideRow, products, winner};
use tree::Upward;
use wide::Wide;

const SHORTEST_BLOCK: usize = 256;

/// The factors of one block.
struct Factors<'a> {
    chain: &'a Chain,
    emissions: Vec<WideRow>,
    /// For each step of a varying chain, and for the step after them, the values of the move into it.
    transitions: Vec<WideRow>,
}

impl Factors<'_> {
    /// The move on from `step`.
    fn move_from(&self, direction: Direction, step: usize, semiring: Semiring) -> Move<'_> {
        let values = self.transitions.get(step + usize::from(direction == Direction::Forward));
        Move { chain: self.chain, values, semiring }
    }

    /// Takes `predicted` through the block, and returns every step's predicted row if backward, or else its updated one.
    fn run(&self, direction: Direction, semiring: Semiring, predicted: &mut WideRow) -> Vec<WideRow> {
        let steps = self.emissions.len();
        let mut products = Products { factors: self, direction, semiring, lattice: vec![WideRow::new(); steps] };
        recur(&mut products, direction, 0..steps, predicted, &mut WideRow::new());
        products.lattice
    }
}

/// The recursion over one block.
struct Products<'a> {
    factors: &'a Factors<'a>,
    direction: Direction,
    semiring: Semiring,
    lattice: Vec<WideRow>,
}

impl Step for Products<'_> {
    type Row = WideRow;

    fn update(&mut self, step: usize, predicted: &mut WideRow, updated: &mut WideRow) {
        updated.clear();
        updated.extend(products(predicted, &self.factors.emissions[step]));
        self.lattice[step].clone_from(if self.direction == Direction::Forward { updated } else { predicted });
    }

    fn predict(&mut self, step: usize, updated: &WideRow, predicted: &mut WideRow) {
        self.factors.move_from(self.direction, step, self.semiring).propagate(self.direction, updated, predicted);
    }
}

/// The answers for one sequence or tree, with 128 bits and an unbounded exponent.
pub struct Reference<'a> {
    trellis: Trellis<'a>,
    /// The forward row carried into each block.
    checkpoints: Vec<WideRow>,
    likelihood: Wide,
    log_likelihood: PreciseLog,
}

impl<'a> Reference<'a> {
    /// Runs the forward pass. An impossible sequence is an error.
    pub fn new(chain: &'a Chain, source: &'a dyn Source) -> Result<Self> {
        Self::cancellable(chain, source, &|| Ok(()))
    }

    /// Like [`Reference::new`]. Each pass calls `check` before every block, and ends with its error.
    pub(crate) fn cancellable(
        chain: &'a Chain,
        source: &'a dyn Source,
        check: &'a dyn Fn() -> Result<()>,
    ) -> Result<Self> {
        if source.states() != chain.states() {
            let (theirs, ours) = (source.states(), chain.states());
            return Err(Error::Invalid(format!("the emissions have {theirs} states, but the chain has {ours}")));
        }
        require_memory(Self::bytes(chain, source.steps()), chain.states(), source.steps())?;
        let trellis = Trellis { chain, source, check };
        let (checkpoints, likelihood) = match source.tree() {
            _ if source.steps() == 0 => (Vec::new(), trellis.empty_probability()?),
            Some(tree) => {
                require_memory(
                    source.steps().saturating_mul(4 * chain.states() * size_of::<Wide>()),
                    chain.states(),
                    source.steps(),
                )?;
                (Vec::new(), Upward::new(&trellis, tree, Semiring::Sum).likelihood())
            }
            None => {
                let (checkpoints, last) = trellis.sweep(Semiring::Sum)?;
                (checkpoints, products(&last, &trellis.end(Semiring::Sum)).fold(Wide::ZERO, Wide::plus))
            }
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
    pub fn posteriors(&self, visit: impl FnMut(Range<usize>, &[[f64; 2]])) {
        self.show_posteriors(None, visit);
    }

    /// Like [`Reference::posteriors`], and returns the expected count of each edge, split in the same way. A tree has
    /// none here.
    pub fn posteriors_and_counts(&self, visit: impl FnMut(Range<usize>, &[[f64; 2]])) -> Option<Vec<[f64; 2]>> {
        let mut sums = EdgeSums::new(self.trellis.chain);
        self.show_posteriors(Some(&mut sums), visit);
        let counts = || sums.counts(&self.likelihood.reciprocal()).iter().map(Wide::split).collect();
        self.trellis.source.tree().is_none().then(counts)
    }

    fn show_posteriors(&self, sums: Option<&mut EdgeSums<'_>>, mut visit: impl FnMut(Range<usize>, &[[f64; 2]])) {
        if let Some(tree) = self.trellis.source.tree() {
            let rows = Upward::new(&self.trellis, tree, Semiring::Sum).posteriors();
            return visit(0..rows.len(), &rows.iter().flatten().map(Wide::split).collect::<Vec<_>>());
        }
        let factor = self.likelihood.reciprocal();
        self.smooth(sums, |steps, rows| {
            visit(steps, &rows.iter().flatten().map(|joint| joint.times(&factor).split()).collect::<Vec<_>>());
        });
    }

    /// Shows `visit` the rows αₜ βₜ of each block, and adds every move to any `sums`. It stops if it is cancelled.
    fn smooth(&self, mut sums: Option<&mut EdgeSums<'_>>, mut visit: impl FnMut(Range<usize>, &[WideRow])) {
        let (trellis, mut backward) = (&self.trellis, self.trellis.end(Semiring::Sum));
        // β times the emissions, of the step after the one in hand.
        let mut after: Option<WideRow> = None;
        for (steps, checkpoint) in
            trellis.blocks().zip(&self.checkpoints).rev().take_while(|_| (trellis.check)().is_ok())
        {
            let factors = trellis.factors(steps.clone());
            let alphas = factors.run(Direction::Forward, Semiring::Sum, &mut checkpoint.clone());
            let betas = factors.run(Direction::Backward, Semiring::Sum, &mut backward);
            if let Some(sums) = &mut sums {
                for step in (0..steps.len()).rev() {
                    sums.add(factors.transitions.get(step + 1), Some(&alphas[step]), after.as_ref());
                    after = Some(products(&betas[step], &factors.emissions[step]).collect());
                }
            }
            let lattice: Vec<WideRow> =
                alphas.iter().zip(&betas).map(|(alpha, beta)| products(alpha, beta).collect()).collect();
            visit(steps, &lattice);
        }
        if let Some(sums) = sums {
            sums.add(None, None, after.as_ref());
        }
    }

    /// The most probable path. Ties go to the lowest final state, then the lowest predecessor.
    pub fn path(&self) -> Result<Vec<u32>> {
        let trellis = &Trellis { chain: &self.trellis.chain.for_viterbi(), ..self.trellis };
        if let Some(tree) = trellis.source.tree() {
            return Ok(Upward::new(trellis, tree, Semiring::Best).best_assignment());
        }
        let (checkpoints, last) = trellis.sweep(Semiring::Best)?;
        let mut path = vec![0; trellis.source.steps()];
        for (steps, checkpoint) in trellis.blocks().zip(&checkpoints).rev() {
            (trellis.check)()?;
            let factors = trellis.factors(steps.clone());
            let lattice = factors.run(Direction::Forward, Semiring::Best, &mut checkpoint.clone());
            for (at, (step, row)) in steps.zip(&lattice).enumerate().rev() {
                path[step] = match path.get(step + 1) {
                    Some(&next) => factors.move_from(Direction::Forward, at, Semiring::Best).predecessor(row, next),
                    None => winner((0..).zip(products(&last, &trellis.end(Semiring::Best)))),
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
    /// Fails once the work is cancelled.
    check: &'a dyn Fn() -> Result<()>,
}

impl Trellis<'_> {
    fn blocks(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
        let steps = self.source.steps();
        let length = steps.isqrt().max(SHORTEST_BLOCK);
        (0..steps).step_by(length).map(move |start| start..steps.min(start + length))
    }

    fn start(&self, semiring: Semiring) -> WideRow {
        Move { chain: self.chain, values: None, semiring }.boundary(Direction::Forward, self.chain.given_start())
    }

    fn end(&self, semiring: Semiring) -> WideRow {
        let through_silent_states =
            |end| Move { chain: self.chain, values: None, semiring }.boundary(Direction::Backward, end);
        self.chain.given_end().map_or_else(|| vec![Wide::of(1.0); self.chain.states()], through_silent_states)
    }

    /// P(the empty sequence), unless that is 0.
    fn empty_probability(&self) -> Result<Wide> {
        let Some(end) = self.chain.given_end() else { return Ok(Wide::of(1.0)) };
        let sums = Move { chain: self.chain, values: None, semiring: Semiring::Sum };
        let arrivals = sums.silent_boundary(Direction::Forward, self.chain.given_start());
        let total = products(&arrivals, &end.iter().copied().map(Wide::of).collect()).fold(Wide::ZERO, Wide::plus);
        if total.is_zero() { Err(Error::Empty { sequence: 0 }) } else { Ok(total) }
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
        let edges = self.chain.step_values();
        let into = |step| {
            self.source.fill_transitions(step..step + 1, &mut buffer)[..edges].iter().copied().map(Wide::exp).collect()
        };
        Factors { chain: self.chain, emissions, transitions: arrivals.map(into).collect() }
    }

    /// The row predicted for each block, and the last updated row.
    fn sweep(&self, semiring: Semiring) -> Result<(Vec<WideRow>, WideRow)> {
        let mut predicted = self.start(semiring);
        let mut checkpoints = Vec::new();
        let mut last = WideRow::new();
        for steps in self.blocks() {
            (self.check)()?;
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
