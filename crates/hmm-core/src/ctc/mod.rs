//! Connectionist temporal classification (Graves, Fernández, Gomez and Schmidhuber 2006), and forced alignment.
//!
//! A path gives each frame a symbol or the blank. It spells what is left once repeats are merged and blanks are dropped.
//! The paths that spell a target are those of a left-to-right chain, whose states share the columns of a network's
//! scores. So the likelihood is the forward algorithm's, its gradient is γ, and the alignment is Viterbi's path.
//!
//! An hour of speech has 10¹⁰ cells, nearly all of which cannot matter. Each block of frames therefore runs in a *window*
//! of the chain, which the ordinary engines take for a small chain of its own:
//!
//! - Going forward, a window has the states that are alive and can still reach the end.
//! - The way back from a known state, or from the few that have any posterior, needs only the states just before those.
//! - For a long target, beam search first finds some path. A state is then dropped if even the best scores that are
//!   still to come would leave it e⁶⁰ times less likely than that path. This changes no result beyond rounding.

mod band_row;
mod passes;
mod utterance;
mod window;

use std::sync::{Mutex, PoisonError};

use band_row::{BandRow, enclosing};
use passes::{NEGLIGIBLE, Passes, ROUNDING, Semiring, Visit};
use utterance::State;
pub use utterance::{Frames, Scores, Utterance};
use window::Plans;

use crate::chain::Chain;
use crate::error::{Error, Result};
use crate::numerics::Sum;
use crate::plan::Plan;

/// A lattice of up to this many slots times frames is held whole, which spares the posteriors a sweep.
const MOST_UNCUT_SLOTS: usize = 1 << 17;
/// Beam search costs more than it saves unless the target has this many blocks' length.
const FEWEST_BLOCKS_OF_SLOTS: usize = 6;
/// Beam search keeps the states whose log is within this of the best. It decides only how long an alignment takes.
const BEAM: f64 = 200.0;

/// When each symbol of a target was said.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Alignment {
    /// The log probability of the target: the sum over all paths that spell it.
    pub log_likelihood: f64,
    /// The log probability of the best of those paths.
    pub best_path: f64,
    /// Each frame's symbol on the best path, which may be the blank.
    pub path: Vec<u32>,
    /// One for each symbol of the target.
    pub spans: Vec<SymbolSpan>,
}

/// The frames that the best path gives to one symbol of the target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SymbolSpan {
    /// The symbol's column in the frames.
    pub symbol: u32,
    /// Its first frame, from 0.
    pub start: usize,
    /// The frame after its last.
    pub end: usize,
    /// The probability that a frame of the span belongs to this place in the target, given the whole target, averaged
    /// over the span.
    pub posterior: f64,
}

/// CTC on a backend. One of these serves a batch, from any thread.
pub struct Ctc<'a> {
    plans: Plans<'a>,
    /// Memory for a block's posteriors, which the next utterance takes over.
    scratch: Mutex<Vec<Vec<f64>>>,
}

impl<'a> Ctc<'a> {
    /// `prepare` is a backend's `plan` function.
    pub fn new(prepare: &'a (dyn Fn(&Chain) -> Plan + Sync)) -> Self {
        Self { plans: Plans::new(prepare), scratch: Mutex::default() }
    }

    fn passes<'p>(&'p self, utterance: &'p Utterance<'p>) -> Result<Passes<'p>> {
        let (frames, needed) = (utterance.frames.count(), utterance.fewest_frames());
        if frames < needed {
            return Err(Error::TooFewFrames { sequence: 0, frames, needed });
        }
        Ok(Passes::new(&self.plans, utterance))
    }

    /// The log probability of the target, which is minus the CTC loss. It is −∞ if no path spells the target.
    pub fn log_likelihood(&self, utterance: &Utterance<'_>) -> Result<f64> {
        let Ok(passes) = self.passes(utterance) else { return Ok(f64::NEG_INFINITY) };
        Ok(passes.total(&alphas(&passes)?))
    }

    /// The log-likelihood and its gradient in the scores, which is the posterior of each symbol at each frame.
    ///
    /// `visit` is given each frame once, with some symbols and their posteriors. The others have none. It is given
    /// nothing if no path spells the target.
    pub fn posteriors(&self, utterance: &Utterance<'_>, mut visit: impl FnMut(usize, &[u32], &[f64])) -> Result<f64> {
        let Ok(mut passes) = self.passes(utterance) else { return Ok(f64::NEG_INFINITY) };
        let mut sums = Vec::new();
        let mut visit_block = |window: &window::FrameWindow<'_>, posteriors: &[f64]| {
            for (frame, row) in window.frames.clone().zip(posteriors.chunks_exact(window.column_of.len())) {
                visit(frame, &window.symbols, window.by_symbol(row, &mut sums));
            }
        };
        let frames = utterance.frames.count();
        if frames.saturating_mul(utterance.slots()) <= MOST_UNCUT_SLOTS {
            passes.block_length = frames.max(1);
            match self.smooth(&passes, &[passes.start()], &mut visit_block) {
                // An impossible target leaves nothing to divide by. The sweep tells that from a kernel's failure.
                Err(Error::LostState { .. }) => {}
                result => return result,
            }
        }
        let alphas = alphas(&passes)?;
        let log_likelihood = passes.total(&alphas);
        if log_likelihood > f64::NEG_INFINITY {
            self.smooth(&passes, &alphas, &mut visit_block)?;
        }
        Ok(log_likelihood)
    }

    /// The best path that spells the target, and how sure each of its spans is.
    pub fn align(&self, utterance: &Utterance<'_>) -> Result<Alignment> {
        if utterance.frames.lack_logs() {
            let cause = "the scores of each frame are probabilities that sum to 1; give their logarithms".into();
            return Err(Error::BadSource { sequence: 0, position: 1, cause });
        }
        let passes = self.passes(utterance)?;
        let alphas = alphas(&passes)?;
        let log_likelihood = passes.total(&alphas);
        if log_likelihood == f64::NEG_INFINITY {
            return Err(passes.impossible(&alphas));
        }
        // δ is at most α, so what the sum could drop is not on the best path either.
        let states = passes.trace(&passes.sweep(Semiring::Max, |number, _| alphas[number].slots.clone())?)?;
        let mut posteriors = vec![0.0; states.len()];
        self.smooth(&passes, &alphas, &mut |window, rows| {
            for (frame, row) in window.frames.clone().zip(rows.chunks_exact(window.column_of.len())) {
                posteriors[frame] = window.index(states[frame]).map_or(0.0, |index| row[index]);
            }
        })?;
        let path = symbols_of(utterance, &states);
        let spans = spans_of(utterance, &path, &posteriors);
        // A target with one path has two equal logs, which rounding must not put in the wrong order.
        Ok(Alignment { log_likelihood, best_path: path_log(utterance, &path).min(log_likelihood), path, spans })
    }

    fn smooth(&self, passes: &Passes<'_>, alphas: &[BandRow], visit: &mut Visit<'_>) -> Result<f64> {
        let idle = || self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let mut scratch = idle().pop().unwrap_or_default();
        let log_likelihood = passes.smooth(alphas, &mut scratch, visit);
        idle().push(scratch);
        log_likelihood
    }
}

/// The predicted α before each block and after the last, on the slots that can matter.
fn alphas(passes: &Passes<'_>) -> Result<Vec<BandRow>> {
    let is_long = passes.utterance.slots() >= FEWEST_BLOCKS_OF_SLOTS * passes.block_length;
    let found = if is_long { beam_search(passes)? } else { None };
    let Some(found) = found else {
        return passes.sweep(Semiring::Sum, |_, row| row.slots.clone());
    };
    let ceilings = ceilings(passes);
    passes.sweep(Semiring::Sum, |number, row| {
        let (scale, ceiling) = (row.scale.value(), ceilings[number]);
        let floor = found - scale - ceiling - NEGLIGIBLE - ROUNDING * (found.abs() + scale.abs() + ceiling.abs());
        enclosing(row.slots.clone(), |slot| row.slot_log(slot) >= floor)
    })
}

/// The log probability of some good path, unless the beam loses them all.
fn beam_search(passes: &Passes<'_>) -> Result<Option<f64>> {
    let rows = passes.sweep(Semiring::Max, |_, row| {
        let best = row.slots.clone().map(|slot| row.slot_log(slot)).fold(f64::NEG_INFINITY, f64::max);
        enclosing(row.slots.clone(), |slot| row.slot_log(slot) >= best - BEAM)
    })?;
    if !rows.last().is_some_and(|row| row.log(passes.utterance.end()).is_possible()) {
        return Ok(None);
    }
    Ok(Some(path_log(passes.utterance, &symbols_of(passes.utterance, &passes.trace(&rows)?))))
}

/// Before each block and after the last, the log of a bound on any β: the product of the later frames' totals.
///
/// It holds because the moves out of a state all emit different symbols.
fn ceilings(passes: &Passes<'_>) -> Vec<f64> {
    /// A score further than this below its frame's best counts as this far, which spares its exponential.
    const FAR: f64 = 12.0;
    let Utterance { frames, blank, labels } = passes.utterance;
    let mut symbols = [labels, &[*blank][..]].concat();
    symbols.sort_unstable();
    symbols.dedup();
    let far_share = libm::exp(-FAR);
    let frame_total = |frame: usize| {
        let logs = symbols.iter().map(|&symbol| frames.log(frame, symbol));
        let best = logs.clone().fold(f64::MIN, f64::max);
        best + libm::log(logs.map(|log| if log - best > -FAR { libm::exp(log - best) } else { far_share }).sum())
    };
    let mut later = Sum::default();
    let mut ceilings = vec![0.0];
    for block in passes.blocks().rev() {
        block.for_each(|frame| later += frame_total(frame));
        ceilings.push(later.value());
    }
    ceilings.reverse();
    ceilings
}

fn symbols_of(utterance: &Utterance<'_>, states: &[State]) -> Vec<u32> {
    states.iter().map(|&state| utterance.symbol(state).unwrap_or(utterance.blank)).collect()
}

fn path_log(utterance: &Utterance<'_>, path: &[u32]) -> f64 {
    path.iter().enumerate().map(|(frame, &symbol)| utterance.frames.log(frame, symbol)).collect::<Sum>().value()
}

/// The runs of a path that are no blanks. `posteriors` has that of the path's state at each frame.
fn spans_of(utterance: &Utterance<'_>, path: &[u32], posteriors: &[f64]) -> Vec<SymbolSpan> {
    let mut spans = Vec::new();
    let mut start = 0;
    for run in path.chunk_by(u32::eq) {
        let end = start + run.len();
        if run[0] != utterance.blank {
            let posterior = posteriors[start..end].iter().sum::<f64>() / run.len() as f64;
            spans.push(SymbolSpan { symbol: run[0], start, end, posterior });
        }
        start = end;
    }
    spans
}
