//! Symbols, whose probabilities may depend on the `order` symbols before.
//!
//! The statistics are a count for every cell of the [table](super::contexts).

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use rand::RngExt;

use super::contexts::{Contexts, table_size};
use crate::data::{Alphabet, Kind, Sequence, Summary};
use crate::error::Result;
use crate::families::family::Family;
use crate::families::update::{NO_DATA, Smoothing, UNSEEN, Update};
use crate::limits;
use crate::parameters::{KeyLink, Link, Parameters, Reader};
use crate::random::Random;
use crate::scoring::add_scaled;

#[derive(Debug)]
pub(crate) struct Categorical {
    pub(crate) contexts: Arc<Contexts>,
    states: usize,
    symbols: usize,
    /// The table, summed over the symbols of each context, once sampling needs it.
    cumulative: OnceLock<Vec<f64>>,
}

thread_local! {
    /// Models that are built one after another may share their list of symbols, which then need not be indexed again.
    static LATEST_ALPHABET: RefCell<Weak<Alphabet>> = const { RefCell::new(Weak::new()) };
}

/// The alphabet and the order, if their table is within the limit.
fn read_structure(reader: &mut Reader<'_>) -> Result<(Arc<Alphabet>, usize)> {
    let (symbols, unknown) = (reader.words("symbols")?, reader.word("unknown")?);
    let latest = || LATEST_ALPHABET.with_borrow(Weak::upgrade);
    let is_known = |earlier: &Arc<Alphabet>| earlier.is_made_of(&symbols, unknown.as_deref());
    let alphabet = match reader.alphabet.cloned().filter(is_known).or_else(|| latest().filter(is_known)) {
        Some(earlier) => earlier,
        None => Alphabet::checked(symbols, unknown.as_deref())
            .map_err(|(key, cause)| reader.error(key, None, cause))?
            .into(),
    };
    LATEST_ALPHABET.set(Arc::downgrade(&alphabet));
    let order = reader.count("order", limits::ORDER)?.unwrap_or(0);
    let (states, symbols, limit) = (reader.states(), alphabet.symbols().len(), limits::CELLS);
    if table_size(states, symbols + 1, order).is_none() {
        let cause = format!("{states} states with {symbols} symbols at order {order} pass the limit of {limit} cells");
        return Err(reader.error(if order > 0 { "order" } else { "symbols" }, None, cause));
    }
    Ok((alphabet, order))
}

/// How nearly a count is 1. Expected counts are not whole, and a sharp test would keep EM from settling.
fn once(count: f64) -> f64 {
    (1.0 - (count - 1.0).abs()).max(0.0)
}

/// Gives what a row has not seen as much weight as what it has seen once (Good and Turing). The part of that
/// which is rare in all the data, by `totals`, goes to the unknown symbol.
fn weigh_unseen(counts: &mut [f64], totals: &[f64], unknown: Option<u32>) {
    let mut spare: f64 = counts.iter().copied().map(once).sum();
    if let Some(unknown) = unknown {
        let rare: f64 = counts.iter().zip(totals).map(|(count, &total)| count * once(total)).sum();
        counts[unknown as usize] += rare.max(UNSEEN);
        spare -= rare;
    }
    let unseen: f64 = counts.iter().map(|count| (1.0 - count).max(0.0)).sum();
    let least = (spare.max(UNSEEN) / unseen.max(1.0)).min(0.5);
    counts.iter_mut().for_each(|count| *count = count.max(least));
}

/// Adds each step's posteriors to its row of `counts`.
///
/// An addition waits for the last one to the same row. So with few rows, the steps take turns among several tables.
#[inline(always)]
fn count_rows<const STATES: usize>(rows: &[u32], posteriors: &[f64], counts: &mut [f64]) {
    const TABLES: usize = 4;
    const FEW_ROWS: usize = 16;
    /// Fewer steps would not repay clearing the tables and adding them up.
    const FEWEST_STEPS: usize = 4 * TABLES * FEW_ROWS;
    /// A vector that lay across two cache lines would make the wait longer.
    #[repr(align(64))]
    struct Tables<const STATES: usize>([[[f64; STATES]; FEW_ROWS]; TABLES]);

    let (counts, posteriors) = (counts.as_chunks_mut::<STATES>().0, posteriors.as_chunks::<STATES>().0);
    let mut done = 0;
    if counts.len() <= FEW_ROWS && rows.len() >= FEWEST_STEPS {
        let mut tables = Tables([[[0.0; STATES]; FEW_ROWS]; TABLES]);
        for (rows, weights) in rows.as_chunks::<TABLES>().0.iter().zip(posteriors.as_chunks::<TABLES>().0) {
            for turn in 0..TABLES {
                add_row(&mut tables.0[turn][rows[turn] as usize], &weights[turn]);
            }
            done += TABLES;
        }
        for table in &tables.0 {
            counts.iter_mut().zip(table).for_each(|(counts, sums)| add_row(counts, sums));
        }
    }
    for (&row, weights) in rows[done..].iter().zip(&posteriors[done..]) {
        add_row(&mut counts[row as usize], weights);
    }
}

#[inline(always)]
fn add_row<const STATES: usize>(sums: &mut [f64; STATES], terms: &[f64; STATES]) {
    *sums = std::array::from_fn(|state| sums[state] + terms[state]);
}

impl Categorical {
    fn context_count(&self) -> usize {
        self.symbols.pow(self.contexts.order as u32)
    }

    /// One state's cells of a table, for the symbols from `first_row` on.
    fn cells<'a>(&self, table: &'a [f64], first_row: usize, state: usize) -> impl Iterator<Item = f64> + 'a {
        table[first_row * self.states + state..].iter().step_by(self.states).take(self.symbols).copied()
    }

    /// A number by which to sort states: the share of G and C in DNA, and otherwise the mean code.
    pub(crate) fn rank(&self, state: usize) -> f64 {
        let (alphabet, table) = (self.contexts.alphabet(), self.contexts.table().probabilities());
        let first_row = self.contexts.row(std::iter::repeat_n(Alphabet::MISSING, self.contexts.order).chain([0]));
        let value = |code: usize| match alphabet.is_dna() {
            true => f64::from("CGcg".contains(&alphabet.symbols()[code])),
            false => code as f64,
        };
        self.cells(table, first_row, state).enumerate().map(|(code, p)| p * value(code)).sum()
    }
}

impl Family for Categorical {
    fn name() -> &'static str {
        "categorical"
    }

    fn keys() -> &'static [&'static str] {
        &["symbols", "unknown", "order", "probabilities"]
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let (alphabet, order) = read_structure(reader)?;
        let (states, symbols) = (reader.states(), alphabet.symbols().len());
        let shape = [(symbols.pow(order as u32), "contexts"), (symbols, "symbols")];
        let probabilities = reader.distributions_in_place("probabilities", &shape[usize::from(order == 0)..])?;
        let contexts = Arc::new(Contexts::new(alphabet, order, states, probabilities)?);
        Ok(Self { contexts, states, symbols, cumulative: OnceLock::new() })
    }

    fn is_separable() -> bool {
        true
    }

    fn width(&self) -> usize {
        1
    }

    fn kind(&self, _: usize) -> Kind<'_> {
        Kind::Symbols(self.contexts.alphabet())
    }

    fn look_back(&self) -> usize {
        self.contexts.order
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], _: &mut Vec<f64>) {
        let (column, contexts, table) = (sequence.column(0), &self.contexts, self.contexts.table().logs());
        contexts.for_batches(column, steps.clone(), |batch, rows| {
            for (state, logs) in logs.chunks_exact_mut(steps.len()).enumerate() {
                let logs = logs[batch.start - steps.start..].iter_mut();
                let slow =
                    |step| contexts.probability(state, 0, contexts.window(column, step, &mut Default::default()));
                match rows {
                    Some(rows) => {
                        logs.zip(rows).for_each(|(log, &row)| *log = table[row as usize * self.states + state])
                    }
                    None => logs.zip(batch.clone()).for_each(|(log, step)| *log = libm::log(slow(step))),
                }
            }
        });
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn sample(&self, state: usize, earlier: &[f64], random: &mut Random, row: &mut [f64]) {
        let cumulative = self.cumulative.get_or_init(|| {
            let (mut table, first) = (self.contexts.table().probabilities().to_vec(), self.contexts.row([0]));
            for context in table.chunks_mut((first + self.symbols) * self.states) {
                ((first + 1) * self.states..context.len()).for_each(|at| context[at] += context[at - self.states]);
            }
            table
        });
        let codes = earlier.iter().map(|&code| if code.is_nan() { Alphabet::MISSING } else { code as u32 });
        let first_row = self.contexts.row(codes.chain([0]));
        let up_to = |symbol: usize| cumulative[(first_row + symbol) * self.states + state];
        let target = random.random::<f64>() * up_to(self.symbols - 1);
        // The search has no branch to mispredict.
        let (mut low, mut count) = (0, self.symbols);
        while count > 1 {
            let half = count / 2;
            low = std::hint::select_unpredictable(up_to(low + half - 1) > target, low, low + half);
            count -= half;
        }
        row[0] = low as f64;
    }

    fn guess(reader: &mut Reader<'_>, _: &[Summary]) -> Result<Parameters> {
        let (alphabet, order) = read_structure(reader)?;
        let symbols = alphabet.symbols().len();
        let shape = [symbols.pow(order as u32), symbols];
        let uniform = vec![1.0 / symbols as f64; shape[0] * symbols];
        Ok(reader.given().with("probabilities", reader.in_every_state(&shape, &uniform)))
    }

    fn statistics(&self) -> usize {
        self.contexts.table().probabilities().len()
    }

    fn accumulate(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        posteriors: &[f64],
        counts: &mut [f64],
        _: &mut Vec<f64>,
    ) {
        let (column, states) = (sequence.column(0), self.states);
        self.contexts.for_batches(column, steps.clone(), |batch, rows| {
            let posteriors = &posteriors[(batch.start - steps.start) * states..];
            let Some(rows) = rows else {
                for (step, weights) in batch.zip(posteriors.chunks(states)) {
                    let mut codes = Default::default();
                    let window = self.contexts.window(column, step, &mut codes);
                    for (state, &weight) in weights.iter().enumerate() {
                        self.contexts.count_window(state, 0, window, weight, counts);
                    }
                }
                return;
            };
            hmm_vector::fastest(
                #[inline(always)]
                || match states {
                    2 => count_rows::<2>(rows, posteriors, counts),
                    3 => count_rows::<3>(rows, posteriors, counts),
                    4 => count_rows::<4>(rows, posteriors, counts),
                    5 => count_rows::<5>(rows, posteriors, counts),
                    6 => count_rows::<6>(rows, posteriors, counts),
                    7 => count_rows::<7>(rows, posteriors, counts),
                    8 => count_rows::<8>(rows, posteriors, counts),
                    16 => count_rows::<16>(rows, posteriors, counts),
                    _ => {
                        for (&row, weights) in rows.iter().zip(posteriors.chunks_exact(states)) {
                            let sums = &mut counts[row as usize * states..][..states];
                            sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight);
                        }
                    }
                },
            );
        });
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update<'_>) {
        let smoothing = update.smoothing();
        let mut counts = self.contexts.symbol_counts(statistics);
        let mut totals = Vec::new();
        if smoothing == Smoothing::Unseen {
            totals.resize(self.symbols, 0.0);
            counts.chunks(self.symbols).for_each(|counts| add_scaled(&mut totals, 1.0, counts));
        }
        for (state, counts) in counts.chunks_mut(self.context_count() * self.symbols).enumerate() {
            let Some(rows) = update.row("probabilities", state) else { continue };
            for (row, counts) in rows.chunks_mut(self.symbols).zip(counts.chunks_mut(self.symbols)) {
                if smoothing != Smoothing::Unseen {
                    smoothing.distribute(counts, row);
                } else if counts.iter().sum::<f64>() >= NO_DATA {
                    weigh_unseen(counts, &totals, self.contexts.alphabet().unknown());
                    Smoothing::None.distribute(counts, row);
                }
            }
        }
    }

    fn links(&self) -> Vec<KeyLink> {
        vec![KeyLink::new("probabilities", Link::Simplex)]
    }

    fn gradient(&self, statistics: &[f64]) -> Option<Vec<Vec<f64>>> {
        let table = self.contexts.table().probabilities();
        let contexts = self.context_count();
        let mut slopes = self.contexts.symbol_counts(statistics);
        for (at, row) in slopes.chunks_mut(self.symbols).enumerate() {
            let probabilities = self.cells(table, self.contexts.first_row(at % contexts), at / contexts);
            row.iter_mut().zip(probabilities).for_each(|(count, p)| *count /= p);
        }
        Some(vec![slopes])
    }
}
