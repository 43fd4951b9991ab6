//! The forward algorithm, one push at a time. The filtered distribution is αₜ divided by its sum.

use std::ops::Range;

use super::matrices::{Power, multiply};
use super::saved::{self, SavedStream, StreamOptions};
use crate::chain::Direction;
use crate::emissions::{Buffer, Excerpt, Likelihoods, Source, read};
use crate::engine::{Block, Keep};
use crate::error::{Error, Result, require};
use crate::memory::grown;
use crate::moves::Moves;
use crate::numerics::Row;
use crate::plan::Plan;
use crate::schedule::{Activity, Engines, Outcome};

/// Many steps are taken about this many numbers at a time.
const BULK_CELLS: usize = 1 << 13;

/// What a stream still holds, as it would come out if the sequence ended now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ending {
    /// The posteriors of the steps that are still waiting for their lag, row by row.
    pub smoothed: Vec<f64>,
    /// The rest of the Viterbi path. Only this applies the end probabilities.
    pub decided: Vec<u32>,
}

/// A sequence so far. Its memory is constant, and once it is under way a push allocates nothing.
pub struct Stream {
    plan: Plan,
    sums: Engines,
    maxima: Engines,
    saved: SavedStream,
    /// The outcome of a step that has not been committed, so that rejecting it changes nothing.
    pending: Box<Outcome>,
    /// For the latest forecast far ahead.
    power: Power,
    row: Row,
    buffer: Buffer,
    smoothed: Vec<f64>,
    decided: Vec<u32>,
}

impl Plan {
    /// A stream that has seen nothing yet.
    pub fn stream(&self, options: StreamOptions) -> Result<Stream> {
        self.resume(SavedStream::new(self, options)?)
    }

    /// Carries on where a stream of the same chain was saved.
    pub fn resume(&self, mut saved: SavedStream) -> Result<Stream> {
        let states = self.chain().states();
        require!(saved.fits(self.chain()), "the saved stream is damaged, or is not of a chain with {states} states");
        saved.lag.iter_mut().for_each(|lag| lag.prepare(self.chain()));
        Ok(Stream {
            power: Power::default(),
            sums: self.sums.new_engines(),
            maxima: self.maxima().new_engines(),
            plan: self.clone(),
            pending: saved.newest.clone(),
            row: Row::default(),
            buffer: Buffer::default(),
            smoothed: Vec::with_capacity(states),
            decided: Vec::with_capacity(saved.viterbi.as_mut().map_or(0, |viterbi| viterbi.reserve())),
            saved,
        })
    }
}

impl Stream {
    /// The limit on a lag, or on an undecided stretch, times the number of states.
    pub const MAX_CELLS: usize = saved::MAX_CELLS;

    /// Takes in observations. On an error, those before the rejected one are kept, and the stream can go on.
    /// Positions in errors count from the start of the stream.
    ///
    /// If the chain varies, the source also gives the move into its first step.
    #[inline]
    pub fn push(&mut self, source: &dyn Source) -> Result<()> {
        self.forget_released();
        self.plan.accept(source)?;
        if source.steps() == 1 {
            return self.take_one(source, 0).map_err(|error| self.explain(error, source, 0));
        }
        let SavedStream { latest, lag, viterbi, .. } = &self.saved;
        let only_filters = latest.is_none() && viterbi.is_none() && lag.as_ref().is_none_or(|lag| lag.lag() == 0);
        let steps = source.steps();
        let mut done = 0;
        // The newest step goes alone, for its predictive density.
        while only_filters && done + 2 < steps {
            let next = (steps - 1).min(done + BULK_CELLS.div_ceil(source.states()));
            if self.take_many(source, done..next).is_err() {
                break;
            }
            done = next;
        }
        (done..steps)
            .try_for_each(|step| self.take_one(source, step).map_err(|error| self.explain(error, source, step)))
    }

    /// Takes in several steps, or fails and takes in none.
    fn take_many(&mut self, source: &dyn Source, steps: Range<usize>) -> Result<()> {
        let keep = if self.saved.lag.is_some() { Keep::Lattice } else { Keep::Nothing };
        let block = Block::from_row(source, steps.clone(), self.saved.newest.predicted.view());
        let (engine, outcome) =
            self.sums.run_one(block, |engine, blocks, outcomes| engine.forward(blocks, keep, outcomes))?;
        require_alive(outcome)?;
        if keep == Keep::Lattice {
            let first = self.smoothed.len();
            self.smoothed.resize(first + steps.len() * source.states(), 0.0);
            for (step, filtered) in self.smoothed[first..].chunks_exact_mut(source.states()).enumerate() {
                engine.lattice_row(step, &mut self.row);
                self.row.view().normalise(filtered);
            }
        }
        std::mem::swap(&mut *self.pending, outcome);
        self.saved.commit(&mut self.pending, steps.len());
        Ok(())
    }

    #[inline]
    fn take_one(&mut self, source: &dyn Source, step: usize) -> Result<()> {
        if self.saved.latest.is_none() {
            return self.advance(source, step);
        }
        self.move_into(source, step)?;
        // The move out of this step belongs to the next, and must not be able to spoil it.
        self.advance(&Excerpt(source, step..step + 1), 0)
    }

    #[inline]
    fn advance(&mut self, source: &dyn Source, step: usize) -> Result<()> {
        let Self { plan, saved, pending, buffer, .. } = self;
        self.sums.step(
            &Block::from_row(source, step..step + 1, saved.newest.predicted.view()),
            saved.steps,
            pending,
        )?;
        require_alive(pending)?;
        if let Some(viterbi) = &saved.viterbi {
            viterbi.require_room(saved.steps)?;
        }
        if let Some(lag) = &mut saved.lag {
            lag.waiting.push(saved.newest.predicted.view(), source, step, buffer)?;
        }
        if saved.lag.is_some() || saved.viterbi.is_some() {
            let moves = Moves::new(plan.chain(), saved.latest.as_ref().map_or(source, |latest| latest), 0..1, buffer)?;
            if let Some(lag) = &mut saved.lag {
                let alphas = [saved.newest.updated.view(), pending.updated.view()];
                lag.release(plan, &mut self.sums, alphas, moves, &mut self.smoothed)?;
            }
            if let Some(viterbi) = &mut saved.viterbi {
                viterbi.push(&mut self.maxima, source, step, moves.on(plan.viterbi_chain()), &mut self.decided)?;
            }
        }
        if let Some(latest) = saved.latest.as_mut().filter(|latest| latest.steps() == 2) {
            latest.drop_oldest();
        }
        saved.commit(pending, 1);
        Ok(())
    }

    /// For a varying chain: runs the newest step again, now that `source` gives the move out of it.
    fn move_into(&mut self, source: &dyn Source, step: usize) -> Result<()> {
        let SavedStream { steps, newest, earlier, latest: Some(latest), viterbi, .. } = &mut self.saved else {
            return Ok(());
        };
        latest.push(newest.predicted.view(), source, step, &mut self.buffer)?;
        if *steps > 0 {
            self.sums.step(&Block::from_row(latest, 0..1, earlier.predicted.view()), *steps, &mut self.pending)?;
            std::mem::swap(newest, &mut self.pending);
            viterbi.iter_mut().try_for_each(|viterbi| viterbi.move_on(&mut self.maxima, latest))?;
        }
        Ok(())
    }

    /// Takes back what is left of a rejected step, and gives its error the stream's position.
    #[cold]
    fn explain(&mut self, error: Error, source: &dyn Source, step: usize) -> Error {
        let position = self.saved.steps + 1;
        self.saved.latest.iter_mut().for_each(|latest| latest.truncate(self.saved.steps.min(1)));
        self.sums.forget_row();
        match read(source, step..step + 1, &mut self.buffer).err().unwrap_or(error) {
            Error::BadSource { cause, .. } => Error::BadSource { sequence: 0, position, cause },
            Error::Impossible { .. } => Error::Impossible { sequence: 0, position },
            Error::LostState { .. } => Error::LostState { sequence: 0, position },
            other => other,
        }
    }

    /// Starts a new sequence, with the same options and memory.
    pub fn reset(&mut self) {
        self.forget_released();
        self.saved.reset(&self.plan);
        self.sums.forget_row();
    }

    /// Empties [`Stream::smoothed`] and [`Stream::decided`], as every push does first.
    #[inline]
    pub fn forget_released(&mut self) {
        self.smoothed.clear();
        self.decided.clear();
    }

    /// The number of observations taken in.
    pub fn steps(&self) -> usize {
        self.saved.steps
    }

    /// log P(the observations so far), without end probabilities.
    pub fn log_likelihood(&self) -> f64 {
        let mut total = self.saved.scale + self.saved.newest.updated_scale;
        total += self.saved.newest.updated.view().log_mass();
        if self.saved.steps == 0 { 0.0 } else { total.value() }
    }

    /// log P(the newest observation | those before it). The lower it is, the greater the surprise.
    pub fn log_predictive(&self) -> f64 {
        let SavedStream { newest, earlier, .. } = &self.saved;
        if self.saved.steps <= 1 {
            return self.log_likelihood();
        }
        let mut change = earlier.predicted_scale - earlier.updated_scale + newest.updated_scale;
        change += newest.updated.view().log_mass();
        change += earlier.updated.view().log_mass().negated();
        change.value()
    }

    /// Writes P(state | the observations so far), `ahead` steps after the newest one, given that the sequence goes on
    /// that long. Before any observation, 0 and 1 steps ahead are both the start.
    #[inline]
    pub fn forecast(&mut self, ahead: usize, out: &mut [f64]) -> Result<()> {
        let (states, steps) = (self.plan.chain().states(), self.saved.steps);
        require!(out.len() == states, "a forecast needs room for {states} numbers, not {}", out.len());
        require!(
            ahead == 0 || !self.plan.chain().varies(),
            "the chain's moves depend on steps that have not arrived; to forecast, give those steps with their observations missing"
        );
        if ahead > 1 && (self.power.exponent == ahead - 1 || Power::suits(self.plan.chain(), ahead - 1)) {
            self.multiply_by_power(ahead - 1, out);
        } else if ahead > 1 {
            self.run_unobserved(ahead - 1).map_err(|_| Error::LostState { sequence: 0, position: steps + 1 })?;
        }
        let row = match ahead {
            0 => self.saved.newest.updated.view(),
            1 => self.saved.newest.predicted.view(),
            _ => self.row.view(),
        };
        require!(!row.is_dead(), "no path goes on for {ahead} steps after position {steps}; forecast less far ahead");
        row.normalise(out);
        Ok(())
    }

    /// Sets `self.row` to the predicted row after `steps` in which nothing is observed.
    fn multiply_by_power(&mut self, steps: usize, scratch: &mut [f64]) {
        if self.power.exponent != steps {
            self.power = Power::new(self.plan.chain().transitions(), steps);
        }
        self.saved.newest.predicted.view().normalise(scratch);
        self.row.assign(self.plan.sums.ones.view());
        multiply(scratch.len(), scratch, &self.power.matrix, &mut self.row.values);
    }

    /// The same, one step at a time.
    fn run_unobserved(&mut self, steps: usize) -> Result<()> {
        let unobserved = Unobserved { states: self.plan.chain().states(), steps };
        let stride = BULK_CELLS.div_ceil(unobserved.states);
        self.row.assign(self.saved.newest.predicted.view());
        for start in (0..steps).step_by(stride) {
            let block = Block::from_row(&unobserved, start..steps.min(start + stride), self.row.view());
            let outcome = self.sums.advance_one(Direction::Forward, block)?;
            self.row.assign(outcome.predicted.view());
        }
        Ok(())
    }

    /// The posteriors that the last push released, row by row. They follow those released before.
    pub fn smoothed(&self) -> &[f64] {
        &self.smoothed
    }

    /// The states of the Viterbi path that the last push made certain. They follow those released before.
    pub fn decided(&self) -> &[u32] {
        &self.decided
    }

    /// What has not been released yet, if the sequence ends here. The stream itself is unchanged.
    pub fn ending(&mut self) -> Result<Ending> {
        let position = self.saved.steps;
        let mut ending = Ending::default();
        if let Some(lag) = self.saved.lag.as_ref().filter(|lag| lag.waiting.steps() > 0) {
            let smoothed = lag.smooth(&self.plan, &mut self.sums, lag.waiting.steps(), &mut ending.smoothed);
            smoothed.map_err(|error| error.after_steps(position - lag.waiting.steps()))?;
        }
        if let Some(viterbi) = self.saved.viterbi.as_ref().filter(|_| position > 0) {
            ending.decided = viterbi.rest(self.plan.maxima()).ok_or(Error::Impossible { sequence: 0, position })?;
        }
        Ok(ending)
    }

    /// A copy of all that the stream knows, for [`Plan::resume`].
    pub fn save(&self) -> SavedStream {
        self.saved.clone()
    }

    /// What the stream's engines have done, including whether the guard fired.
    pub fn activity(&self) -> Activity {
        let mut activity = self.sums.activity;
        activity.merge(self.maxima.activity);
        activity
    }
}

#[inline]
fn require_alive(outcome: &Outcome) -> Result<()> {
    if outcome.updated.view().is_dead() { Err(Error::Impossible { sequence: 0, position: 1 }) } else { Ok(()) }
}

/// Steps in which nothing is observed.
struct Unobserved {
    states: usize,
    steps: usize,
}

impl Source for Unobserved {
    fn states(&self) -> usize {
        self.states
    }

    fn steps(&self) -> usize {
        self.steps
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        let logs = grown(&mut buffer.logs, steps.len() * self.states, 0.0);
        logs.fill(0.0);
        Likelihoods::Logs { logs, steps: steps.len() }
    }
}
