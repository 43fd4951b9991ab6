//! General chains, such as the output layer of a linear-chain CRF (Lafferty, McCallum and Pereira 2001). Nothing has
//! to be a probability, and the moves may differ at every step.
//!
//! ```text
//! Z = Σ exp(Σₜ state[t][zₜ] + Σₜ pair[t][zₜ][zₜ₊₁]), over all paths z
//! ```
//!
//! Dividing each matrix by a constant, so that no row sums to more than 1, makes this an HMM. Z is then the forward
//! algorithm's P(x) times those constants, and the gradient of log Z is γ and ξ.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::consumer::{Consumer, Span};
use super::lattices::MAX_CELLS;
use super::path::Path;
use crate::chain::{Chain, Transitions};
use crate::emissions::{Buffer, Likelihoods, LogLikelihoods, Source, first_non_log};
use crate::error::{Error, Result, require};
use crate::memory::{grown, zeros};
use crate::numerics::{Form, Sum, centre};
use crate::plan::Plan;

/// The numbers of one cache line.
const LINE: usize = 8;

/// The log potentials of one linear chain or of a batch. A path scores `Σₜ state[t][zₜ] + Σₜ pair[t][zₜ][zₜ₊₁]`.
///
/// Nothing has to be normalised, and −∞ forbids a state or a move. Scores for starting or ending in a state go into
/// the first and last rows of the state potentials.
#[derive(Clone, Debug)]
pub struct Potentials<'a> {
    states: usize,
    sequences: Vec<SequencePotentials<'a>>,
    /// The matrix that all steps share, if they do.
    shared: Option<&'a [f64]>,
}

/// The log-partition value and its gradient.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Marginals {
    /// `log Z`: the log of the sum over all paths of `exp(score)`. For a batch, the sum of `log_partitions`.
    pub log_partition: f64,
    /// `log Z` of each sequence.
    pub log_partitions: Vec<f64>,
    /// `P(zₜ = j)`, which is `∂ log Z / ∂ state[t][j]`, in the layout of the state potentials.
    pub states: Vec<f64>,
    /// `P(zₜ = i, zₜ₊₁ = j)`, which is `∂ log Z / ∂ pair[t][i][j]`, in the layout of the pair potentials. For a matrix
    /// that all steps share, that is the sum over the steps.
    pub pairs: Vec<f64>,
}

#[derive(Clone, Debug)]
struct SequencePotentials<'a> {
    state_logs: &'a [f64],
    emissions: LogLikelihoods<'a>,
    /// A matrix for each move, unless one is shared.
    pair_logs: &'a [f64],
    /// The largest log of each of those matrices.
    tops: Vec<f64>,
}

impl<'a> Potentials<'a> {
    /// From `state_logs[step * states + state]`, and row-major *from* × *to* matrices in `pair_logs`: one for each
    /// step but the last, or one for all.
    pub fn new(states: usize, state_logs: &'a [f64], pair_logs: &'a [f64]) -> Result<Self> {
        Self::batch(states, state_logs, pair_logs, &[LogLikelihoods::new(states, state_logs)?.steps()])
    }

    /// Like [`Potentials::new`], for sequences of these `lengths`, which lie one after another. They are run side by side.
    pub fn batch(states: usize, state_logs: &'a [f64], pair_logs: &'a [f64], lengths: &[usize]) -> Result<Self> {
        let steps = lengths.iter().fold(0, |sum: usize, &length| sum.saturating_add(length));
        require!(
            states > 0 && steps.checked_mul(states) == Some(state_logs.len()),
            "state potentials: {} values are not {steps} rows of {states} states",
            state_logs.len()
        );
        let square = states.saturating_mul(states);
        let moves: usize = lengths.iter().map(|length| length.saturating_sub(1)).sum();
        require!(
            square == pair_logs.len() || square.saturating_mul(moves) == pair_logs.len(),
            "pair potentials: {} values are neither one {states} × {states} matrix nor {moves} of them",
            pair_logs.len()
        );
        require!(square <= MAX_CELLS, "a matrix of {states} × {states} passes the limit of {MAX_CELLS} numbers");
        if let Some(at) = first_non_log(pair_logs) {
            let (matrix, row, column) = (at / square + 1, at % square / states + 1, at % states + 1);
            return Err(Error::Invalid(format!(
                "pair potentials: matrix {matrix}, row {row}, column {column} has {:e}; use -inf or a finite number",
                pair_logs[at]
            )));
        }
        let shared = (pair_logs.len() == square).then_some(pair_logs);
        let mut sequences = Vec::with_capacity(lengths.len());
        let mut rest = state_logs;
        let mut moves_before = 0;
        for (sequence, &length) in lengths.iter().enumerate() {
            let state_logs = rest.split_off(..length * states).unwrap_or_default();
            let emissions = LogLikelihoods::new(states, state_logs);
            let emissions = emissions.map_err(|error| Error::Invalid(format!("sequence {}: {error}", sequence + 1)))?;
            let moves = if shared.is_some() { 0 } else { length.saturating_sub(1) };
            let pair_logs = &pair_logs[moves_before * square..][..moves * square];
            let tops = pair_logs.chunks_exact(square).map(top_of).collect();
            sequences.push(SequencePotentials { state_logs, emissions, pair_logs, tops });
            moves_before += moves;
        }
        Ok(Self { states, sequences, shared })
    }

    /// The chain whose probabilities are the pair potentials, less their largest and less log `states`.
    fn chain(&self) -> Result<Chain> {
        let states = self.states;
        let top = top_of(self.shared.unwrap_or_default());
        let logs = (0..states * states).map(|at| (at, self.shared.map_or(0.0, |logs| logs[at] - top) - log_of(states)));
        let edges =
            logs.filter(|(_, log)| log.is_finite()).map(|(at, log)| (at / states, at % states, libm::exp(log), log));
        let chain = Chain::new(&vec![1.0; states], Transitions::build(states, edges)?, None)?;
        Ok(if self.shared.is_some() { chain } else { chain.varying() })
    }

    fn sources(&self) -> Vec<&dyn Source> {
        self.sequences.iter().map(|sequence| sequence as &dyn Source).collect()
    }

    /// The log-partition values and the marginals. `prepare` is a backend's `plan` function.
    pub fn marginals(&self, prepare: &dyn Fn(&Chain) -> Plan) -> Result<Marginals> {
        let (plan, square) = (prepare(&self.chain()?), self.states * self.states);
        let mut states = vec![0.0; self.sequences.iter().map(|sequence| sequence.state_logs.len()).sum()];
        let cells =
            self.shared.map_or(self.sequences.iter().map(|sequence| sequence.pair_logs.len()).sum(), <[f64]>::len);
        let mut pairs = zeros(cells);
        let mut rest = &mut pairs[..];
        let share = |sequence: &SequencePotentials<'_>| rest.split_off_mut(..sequence.pair_logs.len());
        let shares: Vec<_> = self.sequences.iter().filter_map(share).map(Mutex::new).collect();
        let mut consumer = PairMarginals { square, shares: &shares };
        let counts = plan.expect_into(&self.sources(), Some(&mut states), &mut consumer)?;
        if self.shared.is_some() {
            // Rounding must not make a move more frequent than all moves together.
            let moves: usize = self.sequences.iter().map(|sequence| sequence.steps().saturating_sub(1)).sum();
            for ((from, to, _), count) in plan.chain().transitions().edges().zip(counts.edges) {
                pairs[from * self.states + to] = count.min(moves as f64);
            }
        }
        let shared_top = top_of(self.shared.unwrap_or_default());
        let log_partition = |(sequence, log_likelihood): (&SequencePotentials<'_>, f64)| {
            let tops = (0..sequence.steps().saturating_sub(1)).map(|at| *sequence.tops.get(at).unwrap_or(&shared_top));
            tops.flat_map(|top| [top, log_of(self.states)]).chain([log_likelihood]).collect::<Sum>().value()
        };
        let log_partitions: Vec<f64> = self.sequences.iter().zip(counts.log_likelihoods).map(log_partition).collect();
        let log_partition = log_partitions.iter().copied().collect::<Sum>().value();
        Ok(Marginals { log_partition, log_partitions, states, pairs })
    }

    /// For each sequence, the path with the highest score, which takes the place of its log probability.
    pub fn best_paths(&self, prepare: &dyn Fn(&Chain) -> Plan) -> Result<Vec<Path>> {
        let mut paths = prepare(&self.chain()?).viterbi(&self.sources())?;
        let count = self.states;
        for (path, sequence) in paths.iter_mut().zip(&self.sequences) {
            let cells = path.states.iter().enumerate().map(|(step, &state)| step * count + state as usize);
            let moves = cells.clone().zip(path.states.iter().skip(1)).map(|(cell, &next)| cell * count + next as usize);
            let pair = |at: usize| self.shared.map_or_else(|| sequence.pair_logs[at], |logs| logs[at % logs.len()]);
            path.log_probability =
                cells.map(|at| sequence.state_logs[at]).chain(moves.map(pair)).collect::<Sum>().value();
        }
        Ok(paths)
    }
}

/// The [`centre`] of a matrix, from several running maxima, since one would wait for each comparison.
fn top_of(matrix: &[f64]) -> f64 {
    let (lines, rest) = matrix.as_chunks::<LINE>();
    let mut tops = [f64::NEG_INFINITY; LINE];
    for line in lines {
        tops = std::array::from_fn(|at| if line[at] > tops[at] { line[at] } else { tops[at] });
    }
    centre(tops.iter().chain(rest).copied())
}

fn log_of(count: usize) -> f64 {
    libm::log(count as f64)
}

impl Source for SequencePotentials<'_> {
    fn states(&self) -> usize {
        self.emissions.states()
    }

    fn steps(&self) -> usize {
        self.emissions.steps()
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        self.emissions.fill(steps, buffer)
    }

    fn fill_transitions<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> &'a [f64] {
        let square = self.states().pow(2);
        let rows = grown(&mut buffer.scratch, square * steps.len(), 0.0);
        self.write_move_rows(steps.clone(), Form::Log, rows);
        let logs = grown(&mut buffer.logs, rows.len(), 0.0);
        for (edge, column) in logs.chunks_exact_mut(steps.len()).enumerate() {
            column.iter_mut().zip(rows.chunks_exact(square)).for_each(|(log, row)| *log = row[edge]);
        }
        logs
    }

    fn has_move_rows(&self) -> bool {
        true
    }

    fn holds_moves_as_logs(&self) -> bool {
        true
    }

    fn write_move_rows(&self, steps: Range<usize>, form: Form, rows: &mut [f64]) {
        let (square, log_states) = (self.states().pow(2), log_of(self.states()));
        for (step, row) in steps.zip(rows.chunks_exact_mut(square)) {
            let number = step.saturating_sub(1);
            let top = self.tops[number];
            for (slot, &log) in row.iter_mut().zip(&self.pair_logs[number * square..]) {
                let (scaled, lowest) = ((log - top) - log_states, -Likelihoods::MAX_LOG);
                let raised = if scaled > lowest { scaled } else { lowest };
                *slot = if log > f64::NEG_INFINITY { raised } else { log };
            }
        }
        if form == Form::Linear {
            let probability = |log: f64| if log.is_finite() { libm::exp(log).max(f64::MIN_POSITIVE) } else { 0.0 };
            rows.iter_mut().for_each(|slot| *slot = probability(*slot));
        }
    }
}

/// Puts ξ for every move in its place.
#[derive(Clone, Copy)]
struct PairMarginals<'a, 'b> {
    square: usize,
    /// Each sequence's share of the result.
    shares: &'a [Mutex<&'b mut [f64]>],
}

impl Consumer<f64> for PairMarginals<'_, '_> {
    type Part = Self;

    /// A call that begins again writes every value again.
    const RESTARTS: bool = true;

    fn new_part(&mut self) -> Self {
        *self
    }

    fn visit(_: &mut Self, _: Span, _: &[f64]) {}

    fn visit_pairs(part: &mut Self, span: Span, pairs: &[f64]) {
        let mut all = part.shares[span.sequence].lock().unwrap_or_else(PoisonError::into_inner);
        all[(span.start - 1) * part.square..][..pairs.len()].copy_from_slice(pairs);
    }

    fn commit(&mut self, _: &mut Self) -> Result<()> {
        Ok(())
    }
}
