//! The benchmark: strategy × operation × states, on criterion. No answer is timed before it has been checked.
//!
//! ```no_run
//! let mut criterion = criterion::Criterion::default().configure_from_args();
//! hmm_compare::bench::operations(&mut criterion, &[("mine", &hmm_logspace::plan)], 1e-10);
//! ```

use std::cell::{LazyCell, OnceCell};

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use hmm_core::{Chain, Path, Plan, Result, Source, Symbols, Table, Transitions};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::suite::{Prepare, close};
use crate::{Operation, Reference};

/// The numbers of states, each with the length of its sequence.
const SIZES: [(usize, usize); 5] = [(2, 200_000), (4, 200_000), (8, 200_000), (16, 100_000), (64, 25_000)];
const SYMBOLS: usize = 4;

/// A random model, and sequences drawn from it.
pub struct Workload {
    /// The chain.
    pub chain: Chain,
    table: Table,
    sequences: Vec<Vec<u32>>,
}

impl Workload {
    /// Each state moves to `edges` states, itself among them, and prefers a few of `symbols` symbols.
    pub fn new(states: usize, edges: usize, symbols: usize, lengths: &[usize]) -> Result<Self> {
        let random = &mut ChaCha8Rng::seed_from_u64(states as u64);
        let mut moves = Vec::new();
        for from in 0..states {
            let others = rand::seq::index::sample(random, states - 1, edges.clamp(1, states) - 1);
            let weights = distribution(others.len(), random);
            moves.push((from, from, 0.5));
            moves.extend(others.iter().zip(weights).map(|(other, p)| (from, (from + 1 + other) % states, 0.5 * p)));
        }
        let chain = Chain::new(&distribution(states, random), Transitions::sparse(states, moves)?, None)?;
        let emissions: Vec<Vec<f64>> = (0..states).map(|_| distribution(symbols, random)).collect();
        let mut sequence = |&length: &usize| {
            let mut state = draw(chain.start(), random);
            let step = |_| {
                let (symbol, edges) = (draw(&emissions[state], random), chain.transitions().outgoing(state));
                state = edges.states[draw(edges.weights, random)] as usize;
                symbol as u32
            };
            (0..length).map(step).collect()
        };
        let sequences = lengths.iter().map(&mut sequence).collect();
        let by_symbol = (0..symbols).flat_map(|symbol| emissions.iter().map(move |row| row[symbol]));
        Ok(Self { table: Table::new(states, by_symbol.collect())?, chain, sequences })
    }

    /// The sequences.
    pub fn sources(&self) -> Result<Vec<Symbols<'_>>> {
        self.sequences.iter().map(|sequence| Symbols::new(&self.table, sequence)).collect()
    }
}

/// Probabilities that differ by a factor of up to e⁸.
fn distribution(length: usize, random: &mut ChaCha8Rng) -> Vec<f64> {
    let weights: Vec<f64> = (0..length).map(|_| libm::exp(8.0 * random.random::<f64>().powi(3))).collect();
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

fn draw(probabilities: &[f64], random: &mut ChaCha8Rng) -> usize {
    let mut left: f64 = random.random();
    let is_reached = |p: &f64| {
        left -= p;
        left < 0.0
    };
    probabilities.iter().position(is_reached).unwrap_or(0)
}

/// The reference's answers.
struct Expected {
    log_likelihood: f64,
    path: Path,
    posteriors: Vec<f64>,
}

impl Expected {
    fn new(chain: &Chain, source: &dyn Source) -> Result<Self> {
        let (reference, mut posteriors) = (Reference::new(chain, source)?, vec![0.0; source.steps() * chain.states()]);
        reference.posteriors(|steps, exact| {
            let cells = posteriors[steps.start * chain.states()..].iter_mut();
            cells.zip(exact).for_each(|(cell, [head, tail])| *cell = head + tail);
        });
        let path = hmm_logspace::plan(chain).score_path(source, reference.path()?)?;
        Ok(Self { log_likelihood: reference.log_likelihood().value(), path, posteriors })
    }

    /// What a plan answers, and what it should.
    fn pair(&self, operation: Operation, plan: &Plan, source: &dyn Source) -> Result<[Vec<f64>; 2]> {
        let states = source.states();
        Ok(match operation {
            Operation::Score => [plan.score(&[source])?, vec![self.log_likelihood]],
            Operation::Viterbi => {
                let path = plan.score_path(source, plan.viterbi(&[source])?.swap_remove(0).states)?;
                [vec![path.log_probability], vec![self.path.log_probability]]
            }
            Operation::Posterior => {
                let mut posteriors = vec![0.0; self.posteriors.len()];
                plan.posteriors_into(&[source], &mut posteriors)?;
                [posteriors, self.posteriors.clone()]
            }
            // The moves out of a state, and those into it, each add up to the time spent in it.
            Operation::Expect => {
                let counts = plan.expect(&[source], || (), |(), _, _| {}, |()| {})?;
                let mut visits = [counts.end, counts.start].concat();
                for ((from, to, _), count) in plan.chain().transitions().edges().zip(counts.edges) {
                    visits[from] += count;
                    visits[states + to] += count;
                }
                let time = |at: usize| self.posteriors[at % states..].iter().step_by(states).sum();
                [visits, (0..2 * states).map(time).collect()]
            }
        })
    }
}

/// Benchmarks each strategy as `OPERATION/STRATEGY/STATES`, on dense chains and one long sequence of symbols.
///
/// # Panics
///
/// If an answer is further from the [`Reference`] than `tolerance × max(1, |answer|)`.
pub fn operations(criterion: &mut Criterion, strategies: &[(&str, Prepare<'_>)], tolerance: f64) {
    for (states, length) in SIZES {
        let workload = Workload::new(states, states, SYMBOLS, &[length]).expect("probabilities");
        let source = &workload.sources().expect("drawn from the table")[0];
        // Nothing is computed for benchmarks that a filter leaves out.
        let expected = LazyCell::new(|| Expected::new(&workload.chain, source).expect("a possible sequence"));
        for operation in Operation::ALL {
            let mut group = criterion.benchmark_group(operation.name());
            group.throughput(Throughput::Elements(length as u64)).sampling_mode(SamplingMode::Flat);
            for (name, prepare) in strategies {
                let (plan, checked) = (prepare(&workload.chain), OnceCell::new());
                let check = || {
                    let [got, expected] = expected.pair(operation, &plan, source).map_err(|error| error.to_string())?;
                    close(operation.name(), &got, &expected, tolerance)
                };
                group.bench_function(BenchmarkId::new(*name, states), |bencher| {
                    checked.get_or_init(|| check().unwrap_or_else(|fault| panic!("{name}, {states} states: {fault}")));
                    bencher.iter(|| operation.run(&plan, &[source]));
                });
            }
        }
    }
}
