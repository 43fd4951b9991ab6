//! Inference on a sequence that is still arriving.

mod lag;
mod survivors;

use std::ops::Range;

use lag::Window;
use serde::{Deserialize, Serialize};
use survivors::Survivors;

use crate::drivers::kept;
use crate::engine::{Crew, MaxEngine, Outcome, Piece, SumEngine};
use crate::error::require;
use crate::row::RowView;
use crate::{Activity, Block, Buffer, Direction, Error, Plan, Result, Source, Sum};

/// A long push is taken about this many numbers at a time.
const BULK_CELLS: usize = 1 << 13;

/// What a stream works out besides the filtered distribution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StreamOptions {
    /// Release each step's posterior once this many later observations have arrived.
    pub lag: Option<usize>,
    /// Release the Viterbi path as it becomes certain, holding at most this many undecided steps.
    pub undecided: Option<usize>,
}

/// What a stream still holds, as it would come out if the sequence ended now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ending {
    /// The posteriors of the steps that are still waiting for their lag, row by row.
    pub smoothed: Vec<f64>,
    /// The rest of the Viterbi path. Only this applies the end probabilities.
    pub decided: Vec<u32>,
}

/// All that a stream knows. Serialise it in a format that keeps infinities.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedStream {
    steps: usize,
    /// A ring of outcomes: the newest step's, a spare for the next, and that of the steps before.
    outcomes: [Outcome; 3],
    newest: usize,
    /// The log of what was scaled out before the newest step.
    scale: Sum,
    window: Option<Window>,
    survivors: Option<Survivors>,
}

impl SavedStream {
    fn newest(&self) -> &Outcome {
        &self.outcomes[self.newest]
    }

    fn earlier(&self) -> &Outcome {
        &self.outcomes[(self.newest + 2) % 3]
    }

    /// Makes the spare outcome the newest.
    #[inline]
    fn commit(&mut self, steps: usize) {
        self.scale += self.newest().carried_scale;
        (self.steps, self.newest) = (self.steps + steps, if self.newest == 2 { 0 } else { self.newest + 1 });
    }
}

/// A sequence so far. Its memory is constant, and once it is under way a push allocates nothing.
pub struct Stream {
    plan: Plan,
    sum: Crew<dyn SumEngine>,
    max: Crew<dyn MaxEngine>,
    saved: SavedStream,
    buffer: Buffer,
    smoothed: Vec<f64>,
    decided: Vec<u32>,
}

/// Steps in which nothing is observed.
struct Silence(usize, usize);

impl Source for Silence {
    fn states(&self) -> usize {
        self.0
    }

    fn steps(&self) -> usize {
        self.1
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Block<'a> {
        buffer.logs.clear();
        buffer.logs.resize(steps.len() * self.0, 0.0);
        Block::Logs { logs: &buffer.logs, steps: steps.len() }
    }
}

impl Plan {
    /// A stream that has seen nothing yet.
    pub fn stream(&self, options: StreamOptions) -> Result<Stream> {
        let states = self.chain.states();
        for (name, steps) in [("a lag", options.lag), ("an undecided stretch", options.undecided)] {
            let (steps, most) = (steps.unwrap_or(0), Stream::MAX_CELLS / states);
            require!(
                steps <= most,
                "{name} of {steps} steps passes the limit of {most} for {states} states; use a shorter one"
            );
        }
        let start = self.sum_ends.start.clone();
        let newest = Outcome { weighed: start.clone(), carried: start, ..Outcome::default() };
        self.resume(SavedStream {
            steps: 0,
            outcomes: [(); 3].map(|()| newest.clone()),
            newest: 0,
            scale: Sum::default(),
            window: options.lag.map(|lag| Window::new(lag, &self.sum_ends.start)),
            survivors: options.undecided.map(|limit| Survivors::new(limit, &self.max_ends.start)),
        })
    }

    /// Carries on where a stream of the same chain was saved.
    pub fn resume(&self, mut saved: SavedStream) -> Result<Stream> {
        let states = self.chain.states();
        require!(
            saved.newest < 3
                && [saved.newest(), saved.earlier()]
                    .iter()
                    .all(|outcome| outcome.weighed.fits(states) && outcome.carried.fits(states))
                && saved.window.as_ref().is_none_or(|window| window.fits(states))
                && saved.survivors.as_ref().is_none_or(|survivors| survivors.fits(states)),
            "the saved stream is damaged, or is not of a chain with {states} states"
        );
        let decided = Vec::with_capacity(saved.survivors.as_mut().map_or(0, Survivors::reserve));
        let (sum, max, smoothed) = (self.sum.recruit(), self.max.recruit(), Vec::with_capacity(states));
        Ok(Stream { plan: self.clone(), sum, max, saved, buffer: Buffer::default(), smoothed, decided })
    }
}

impl Stream {
    /// The limit on a lag, or on an undecided stretch, times the number of states.
    pub const MAX_CELLS: usize = 1 << 22;

    /// Takes in observations. On an error, those before the rejected one are kept, and the stream
    /// can go on. Positions in errors count from the start of the stream.
    #[inline]
    pub fn push(&mut self, source: &dyn Source) -> Result<()> {
        self.forget_released();
        self.plan.accept(source)?;
        let (steps, mut done) = (source.steps(), 0);
        // The newest step goes alone, for its predictive density.
        while done + 2 < steps
            && self.saved.survivors.is_none()
            && self.saved.window.as_ref().is_none_or(Window::is_filter)
        {
            let next = (steps - 1).min(done + BULK_CELLS.div_ceil(self.plan.chain.states()));
            if self.advance_many(source, done..next).is_err() {
                break;
            }
            done = next;
        }
        (done..steps).try_for_each(|step| self.advance(source, step))
    }

    /// Takes in several steps, or fails and takes in none.
    fn advance_many(&mut self, source: &dyn Source, steps: Range<usize>) -> Result<()> {
        let Self { sum, saved, smoothed, .. } = self;
        let (piece, first) = ([Piece::onward(source, steps.clone(), saved.newest().carried.view())], smoothed.len());
        if saved.window.is_some() {
            smoothed.resize(first + steps.len() * source.states(), 0.0);
            sum.run(&piece, |engine, _, outcomes| {
                engine.fill(&piece, outcomes);
                for (step, shares) in smoothed[first..].chunks_exact_mut(source.states()).enumerate() {
                    engine.row(0, step, &mut outcomes[0].weighed);
                    outcomes[0].weighed.view().normalise(shares);
                }
            });
        } else {
            sum.advance(Direction::Forward, &piece);
        }
        usable(&sum.outcomes[0], saved.steps).inspect_err(|_| smoothed.truncate(first))?;
        std::mem::swap(&mut saved.outcomes[(saved.newest + 1) % 3], &mut sum.outcomes[0]);
        saved.commit(steps.len());
        Ok(())
    }

    #[inline]
    fn advance(&mut self, source: &dyn Source, step: usize) -> Result<()> {
        let Self { plan, sum, max, saved, buffer, smoothed, decided } = self;
        let (newest, spare) = match (saved.newest, &mut saved.outcomes) {
            (0, [newest, spare, _]) | (1, [_, newest, spare]) | (_, [spare, _, newest]) => (&*newest, spare),
        };
        sum.step(&Piece::onward(source, step..step + 1, newest.carried.view()), saved.steps, spare);
        usable(spare, saved.steps)?;
        if let Some(survivors) = &saved.survivors {
            survivors.require_room(saved.steps)?;
        }
        if let Some(window) = &mut saved.window {
            let block = source.fill(step..step + 1, buffer);
            window.push(plan, sum, newest.carried.view(), block, smoothed).map_err(|_| lost(saved.steps))?;
        }
        if let Some(survivors) = &mut saved.survivors {
            survivors.push(plan, max, source, step, decided);
        }
        saved.commit(1);
        Ok(())
    }

    /// Starts a new sequence, with the same options and memory.
    pub fn reset(&mut self) {
        self.forget_released();
        let (saved, start) = (&mut self.saved, self.plan.sum_ends.start.view());
        (saved.steps, saved.scale) = (0, Sum::default());
        for outcome in &mut saved.outcomes {
            outcome.weighed.assign(start);
            outcome.carried.assign(start);
            outcome.carried_scale = Sum::default();
        }
        saved.window.iter_mut().for_each(Window::clear);
        saved.survivors.iter_mut().for_each(|survivors| survivors.clear(&self.plan.max_ends.start));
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
        let mut total = self.saved.scale;
        total += self.saved.newest().weighed_scale;
        total += self.saved.newest().weighed.view().log_mass();
        if self.saved.steps == 0 { 0.0 } else { total.value() }
    }

    /// log P(the newest observation | those before it). The lower it is, the greater the surprise.
    pub fn log_predictive(&self) -> f64 {
        let (newest, earlier) = (self.saved.newest(), self.saved.earlier());
        if self.saved.steps <= 1 {
            return self.log_likelihood();
        }
        let mut change = earlier.carried_scale;
        change -= earlier.weighed_scale;
        change += newest.weighed_scale;
        change += newest.weighed.view().log_mass() - earlier.weighed.view().log_mass();
        change.value()
    }

    /// Writes P(state | the observations so far), `ahead` steps after the newest one, given that the
    /// sequence goes on that long. Before any observation, 0 and 1 steps ahead are both the start.
    #[inline]
    pub fn forecast(&mut self, ahead: usize, out: &mut [f64]) -> Result<()> {
        let (states, newest) = (self.plan.chain.states(), self.saved.newest());
        require!(out.len() == states, "a forecast needs room for {states} numbers, not {}", out.len());
        let row: RowView<'_> = match ahead {
            0 => newest.weighed.view(),
            1 => newest.carried.view(),
            _ => {
                let silence = Silence(states, ahead - 1);
                let outcome = &self
                    .sum
                    .advance(Direction::Forward, &[Piece::onward(&silence, 0..ahead - 1, newest.carried.view())])[0];
                kept(outcome, self.saved.steps)?;
                outcome.carried.view()
            }
        };
        require!(
            !row.is_dead(),
            "no path goes on for {ahead} steps after position {}; forecast less far ahead",
            self.saved.steps
        );
        row.normalise(out);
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
        let (mut ending, steps) = (Ending::default(), self.saved.steps);
        if let Some(window) = &self.saved.window {
            window.smooth(&self.plan, &mut self.sum, usize::MAX, &mut ending.smoothed).map_err(|_| lost(steps))?;
        }
        if let Some(survivors) = self.saved.survivors.as_ref().filter(|_| steps > 0) {
            ending.decided = survivors.rest(&self.plan).ok_or(Error::Impossible { sequence: 0, position: steps })?;
        }
        Ok(ending)
    }

    /// A copy of all that the stream knows, for [`Plan::resume`].
    pub fn save(&self) -> SavedStream {
        self.saved.clone()
    }

    /// What the stream's engines have done, including whether the guard fired.
    pub fn activity(&self) -> Activity {
        let mut activity = self.sum.activity;
        activity.merge(self.max.activity);
        activity
    }
}

fn lost(step: usize) -> Error {
    Error::LostState { sequence: 0, position: step + 1 }
}

/// Fails unless the outcome of the step after `steps` can be carried on from.
#[inline]
fn usable(outcome: &Outcome, steps: usize) -> Result<()> {
    kept(outcome, steps)?;
    if outcome.weighed.view().is_dead() { Err(Error::Impossible { sequence: 0, position: steps + 1 }) } else { Ok(()) }
}
