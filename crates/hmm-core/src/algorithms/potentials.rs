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

use super::consumer::{Consumer, Span};
use super::lattices::MAX_CELLS;
use super::path::Path;
use crate::chain::{Chain, Transitions};
use crate::emissions::{Buffer, Likelihoods, LogLikelihoods, Source, first_non_log};
use crate::error::{Error, Result, require};
use crate::memory::{grown, zeros};
use crate::numerics::{Sum, centre};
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
    /// A matrix for each move, unless one is shared, and the moves of the batch before them.
    pair_logs: &'a [f64],
    moves_before: usize,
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
            sequences.push(SequencePotentials { state_logs, emissions, pair_logs, moves_before, tops });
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
        let mut pairs = PairMarginals { sequences: &self.sequences, square, all: zeros(cells) };
        let counts = plan.expect_into(&self.sources(), Some(&mut states), &mut pairs)?;
        if self.shared.is_some() {
            // Rounding must not make a move more frequent than all moves together.
            let moves: usize = self.sequences.iter().map(|sequence| sequence.steps().saturating_sub(1)).sum();
            for ((from, to, _), count) in plan.chain().transitions().edges().zip(counts.edges) {
                pairs.all[from * self.states + to] = count.min(moves as f64);
            }
        }
        let shared_top = top_of(self.shared.unwrap_or_default());
        let log_partition = |(sequence, log_likelihood): (&SequencePotentials<'_>, f64)| {
            let tops = (0..sequence.steps().saturating_sub(1)).map(|at| *sequence.tops.get(at).unwrap_or(&shared_top));
            tops.flat_map(|top| [top, log_of(self.states)]).chain([log_likelihood]).collect::<Sum>().value()
        };
        let log_partitions: Vec<f64> = self.sequences.iter().zip(counts.log_likelihoods).map(log_partition).collect();
        let log_partition = log_partitions.iter().copied().collect::<Sum>().value();
        Ok(Marginals { log_partition, log_partitions, states, pairs: pairs.all })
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
        let (square, log_states) = (self.states().pow(2), log_of(self.states()));
        let logs = grown(&mut buffer.logs, square * steps.len(), 0.0);
        // Each edge gets a whole cache line of steps at a time.
        for first in (0..steps.len()).step_by(LINE) {
            let number = |at: usize| (steps.start + first + at).min(steps.end - 1).saturating_sub(1);
            let matrices: [&[f64]; LINE] = std::array::from_fn(|at| &self.pair_logs[number(at) * square..][..square]);
            let tops: [f64; LINE] = std::array::from_fn(|at| self.tops[number(at)]);
            for (edge, logs) in (0..square).zip(logs.chunks_exact_mut(steps.len())) {
                let line: [f64; LINE] = std::array::from_fn(|at| {
                    let log = matrices[at][edge];
                    let (scaled, lowest) = ((log - tops[at]) - log_states, -Likelihoods::MAX_LOG);
                    let raised = if scaled > lowest { scaled } else { lowest };
                    if log > f64::NEG_INFINITY { raised } else { log }
                });
                match logs[first..].first_chunk_mut() {
                    Some(whole) => *whole = line,
                    None => logs[first..].copy_from_slice(&line[..steps.len() - first]),
                }
            }
        }
        logs
    }
}

/// Collects ξ for every move.
struct PairMarginals<'a> {
    sequences: &'a [SequencePotentials<'a>],
    square: usize,
    all: Vec<f64>,
}

impl Consumer<f64> for PairMarginals<'_> {
    /// Where each run of values starts and how long it is, and the values.
    type Part = (Vec<(Span, usize)>, Vec<f64>);

    fn new_part(&mut self) -> Self::Part {
        Self::Part::default()
    }

    fn visit(_: &mut Self::Part, _: Span, _: &[f64]) {}

    fn visit_pairs((runs, values): &mut Self::Part, span: Span, pairs: &[f64]) {
        runs.push((span, pairs.len()));
        values.extend_from_slice(pairs);
    }

    fn commit(&mut self, (runs, values): &mut Self::Part) -> Result<()> {
        let mut rest = &values[..];
        for (span, length) in runs.drain(..) {
            let first = (self.sequences[span.sequence].moves_before + span.start - 1) * self.square;
            self.all[first..][..length].copy_from_slice(rest.split_off(..length).unwrap_or_default());
        }
        values.clear();
        Ok(())
    }
}
