//! What a backend supplies: arithmetic on one row of the trellis. A kernel knows nothing of time.

use std::ops::Range;

use crate::ledger::{Ledger, Limits};

use crate::{Block, Buffer, Direction, Source, Table, Transitions, best_predecessor};

/// What the numbers in a kernel's rows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Probabilities times a scale, guarded against leaving these limits.
    Linear(Limits),
    /// Logarithms of sums over paths.
    Log,
    /// Logarithms of best paths. Each term is rounded by [`on_grid`](crate::on_grid) as it is added.
    MaxPlus,
}

/// One step of a recursion: all that [`recur`](crate::recur) asks for.
pub trait Step {
    /// A number for each state, in each lane.
    type Row: Clone;

    /// Conditions on an observation: `weighed[j] = carried[j] · weights[j]`.
    ///
    /// Log space re-centres the result here, and [credits](Ledger::credit) what it took out. Max-plus
    /// re-centres too, and needs no total.
    fn weigh(&self, carried: &Self::Row, weights: &Self::Row, weighed: &mut Self::Row, ledger: &mut Ledger);

    /// Moves one step along the chain: `carried[j] = Σᵢ weighed[i] · a`, over the edges that
    /// [feed](crate::Transitions::feeding) `j` in this direction.
    fn propagate(&self, direction: Direction, weighed: &Self::Row, carried: &mut Self::Row);

    /// In the linear domain, multiplies each lane by the factor from [`Ledger::rescale`].
    fn rescale(&self, _carried: &mut Self::Row, _ledger: &mut Ledger) {}
}

/// A [`Step`] for one transition matrix, whose rows the drivers can read and write.
pub trait Kernel: Step<Row: Send> + Send + Sync + 'static {
    /// What the numbers in a row are.
    const DOMAIN: Domain;
    /// How many independent chains a row holds.
    const LANES: usize = 1;
    /// The most steps between two calls of [`Step::rescale`]. The guard may ask for fewer.
    const LONGEST_INTERVAL: usize = 1;
    /// In log space, the largest magnitude that [`Kernel::set`] can take. A larger one loses the lane.
    const LARGEST_LOG: f64 = f64::INFINITY;
    /// Whether [`Kernel::pointers`] gives anything.
    const POINTS: bool = false;

    /// A row in which every state has probability zero.
    fn row(&self) -> Self::Row;

    /// Overwrites one lane with numbers of this kernel's domain.
    fn set(&self, row: &mut Self::Row, lane: usize, values: &[f64]);

    /// Reads one lane.
    fn get(&self, row: &Self::Row, lane: usize, values: &mut [f64]);

    /// For logs held more precisely than an `f64`: appends what [`Kernel::get`] rounded away, one
    /// number per state, or nothing if that is negligible.
    fn get_residues(&self, _row: &Self::Row, _lane: usize, _residues: &mut Vec<f64>) {}

    /// Puts back what [`Kernel::get_residues`] gave, after [`Kernel::set`].
    fn set_residues(&self, _row: &mut Self::Row, _lane: usize, _residues: &[f64]) {}

    /// Sets each lane of `weights` to row `symbol(lane)` of `table`.
    #[inline(always)]
    fn look_up(&self, table: &Table, symbol: impl Fn(usize) -> usize, weights: &mut Self::Row) {
        let values = if matches!(Self::DOMAIN, Domain::Linear(_)) { table.probabilities() } else { table.logs() };
        for lane in 0..Self::LANES {
            self.set(weights, lane, &values[symbol(lane) * table.states()..][..table.states()]);
        }
    }

    /// Turns each lane's log-likelihoods into one row of weights per step.
    ///
    /// Lanes and steps without an observation may get any finite weights of at most 1. `buffers`
    /// has one entry per lane, and at least two.
    fn load(&self, feed: &Feed<'_>, buffers: &mut [Buffer], weights: &mut [Self::Row], ledger: &mut Ledger) {
        let [buffer, Buffer { logs: values, .. }, ..] = buffers else { return };
        values.resize(feed.states(), 0.0);
        for lane in 0..feed.lanes() {
            if let Some(block) = feed.block(lane, buffer) {
                load_lane(self, lane, block, values, weights, ledger);
            }
        }
    }

    /// For a max-plus kernel that notes backpointers as it propagates: writes those of `carried` to
    /// `words[word * LANES + lane]`, in the format of [`Pointers`](crate::Pointers).
    fn pointers(&self, _carried: &Self::Row, _words: &mut [u32]) {}

    /// Runs `work` with the processor features that this kernel needs.
    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
}

/// A kernel that sums over paths.
pub trait SumKernel: Kernel {
    /// With `z = Σⱼ forward[j] · backward[j]`: divides `forward` by `z`, sets
    /// `posterior[j] = forward[j] · backward[j]` as a plain probability, and lowers each lane's
    /// [overlap](Ledger::overlaps) to `z` (its log in log space).
    fn marginal(&self, forward: &mut Self::Row, backward: &Self::Row, posterior: &mut Self::Row, ledger: &mut Ledger);

    /// Adds `Σₜ from[t][i] · aᵢⱼ · to[t][j]`, over all lanes, to the count of each edge. `from` holds
    /// rows left by [`SumKernel::marginal`], and `to` rows left by [`Step::weigh`].
    fn count(&self, from: &[Self::Row], to: &[Self::Row], counts: &mut [f64], scratch: &mut Vec<f64>);

    /// Writes the first rows of each lane into its range of `out`, one row after another.
    fn unload(&self, rows: &[Self::Row], states: usize, targets: &[Range<usize>], out: &mut [f64]) {
        for (lane, target) in targets.iter().enumerate() {
            for (row, values) in rows.iter().zip(out[target.clone()].chunks_exact_mut(states)) {
                self.get(row, lane, values);
            }
        }
    }
}

/// A kernel that keeps the best path.
pub trait MaxKernel: Kernel {
    /// One number of a row.
    fn entry(&self, row: &Self::Row, lane: usize, state: usize) -> f64;

    /// Replaces each lane's state `j` by the lowest `i` with the largest `weighed[i] + aᵢⱼ`.
    #[inline(always)]
    fn predecessors(&self, transitions: &Transitions, weighed: &Self::Row, states: &mut [u32]) {
        for (lane, state) in states.iter_mut().enumerate() {
            *state = best_predecessor(transitions, *state as usize, |from| self.entry(weighed, lane, from)).0;
        }
    }
}

/// The observations that a kernel is about to work on, lane by lane.
pub struct Feed<'a> {
    pub(crate) pieces: &'a [crate::engine::Piece<'a>],
    pub(crate) tile: Range<usize>,
    pub(crate) states: usize,
}

impl<'a> Feed<'a> {
    /// The number of lanes in use.
    #[inline]
    pub fn lanes(&self) -> usize {
        self.pieces.len()
    }

    /// The number of states.
    #[inline]
    pub fn states(&self) -> usize {
        self.states
    }

    /// The emissions of a lane, unless it is unused or has ended.
    #[inline]
    pub fn block<'b>(&self, lane: usize, buffer: &'b mut Buffer) -> Option<Block<'b>>
    where
        'a: 'b,
    {
        let piece = self.pieces.get(lane)?;
        let steps = piece.start + self.tile.start..piece.start + self.tile.end.min(piece.steps);
        let source: &'b dyn Source = piece.source;
        (!steps.is_empty()).then(|| source.fill(steps, buffer))
    }
}

/// [`Kernel::load`] for one lane, through [`Kernel::set`]. `values` is scratch for one row.
fn load_lane<K: Kernel + ?Sized>(
    kernel: &K,
    lane: usize,
    block: Block<'_>,
    values: &mut [f64],
    weights: &mut [K::Row],
    ledger: &mut Ledger,
) {
    let mut lowest = 0.0;
    for (step, row) in weights[..block.steps()].iter_mut().enumerate() {
        block.log_row(step, values);
        match K::DOMAIN {
            Domain::Log | Domain::MaxPlus => {}
            Domain::Linear(_) => {
                let shift = crate::row::centre(values.iter().copied());
                ledger.credit(lane, shift);
                for value in values.iter_mut() {
                    let log = *value - shift;
                    if log < lowest && log > f64::NEG_INFINITY {
                        lowest = log;
                    }
                    *value = libm::exp(log);
                }
            }
        }
        kernel.set(row, lane, values);
    }
    ledger.expect_logs(lane, lowest);
}
