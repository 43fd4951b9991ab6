//! All that a stream knows.

use serde::{Deserialize, Serialize};

use super::lag::Lag;
use super::online_viterbi::OnlineViterbi;
use super::window::Window;
use crate::chain::Chain;
use crate::emissions::Source;
use crate::error::{Result, require};
use crate::numerics::Sum;
use crate::plan::Plan;
use crate::schedule::Outcome;

/// The limit on a lag, or on an undecided stretch, times the number of states.
pub(super) const MAX_CELLS: usize = 1 << 22;

/// What a stream works out besides the filtered distribution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StreamOptions {
    /// Release each step's posterior once this many later observations have arrived.
    pub lag: Option<usize>,
    /// Release the Viterbi path as it becomes certain, holding at most this many undecided steps.
    pub undecided: Option<usize>,
}

/// All that a stream knows. Serialise it in a format that keeps infinities.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedStream {
    pub(super) steps: usize,
    /// The outcome of the newest step, and that of the steps before it.
    pub(super) newest: Box<Outcome>,
    pub(super) earlier: Box<Outcome>,
    /// The log of what was scaled out before the newest step.
    pub(super) scale: Sum,
    /// If the chain varies: the newest step, whose move is not known until the next one arrives.
    pub(super) latest: Option<Window>,
    pub(super) lag: Option<Lag>,
    pub(super) viterbi: Option<OnlineViterbi>,
}

impl SavedStream {
    pub(super) fn new(plan: &Plan, options: StreamOptions) -> Result<Self> {
        let (chain, start) = (plan.chain(), &plan.sums.start);
        let states = chain.states();
        let lag_width = states + chain.step_values();
        for (name, steps, width) in
            [("a lag", options.lag, lag_width), ("an undecided stretch", options.undecided, states)]
        {
            let (steps, most) = (steps.unwrap_or(0), MAX_CELLS / width);
            require!(
                steps <= most,
                "{name} of {steps} steps passes the limit of {most} for {states} states; use a shorter one"
            );
        }
        let newest = Box::new(Outcome { updated: start.clone(), predicted: start.clone(), ..Outcome::default() });
        Ok(Self {
            steps: 0,
            earlier: newest.clone(),
            newest,
            scale: Sum::default(),
            latest: chain.varies().then(|| Window::new(chain, 2, start)),
            lag: options.lag.map(|lag| Lag::new(plan, lag)),
            viterbi: options.undecided.map(|limit| OnlineViterbi::new(limit, &plan.maxima().start)),
        })
    }

    /// Whether one from outside can be run with this chain.
    pub(super) fn fits(&self, chain: &Chain) -> bool {
        let states = chain.states();
        let holds_the_newest = |latest: &Window| latest.capacity() == 2 && latest.steps() == self.steps.min(1);
        [&self.newest, &self.earlier]
            .iter()
            .all(|outcome| outcome.updated.fits(states) && outcome.predicted.fits(states))
            && self.latest.as_ref().is_some_and(holds_the_newest) == chain.varies()
            && self.latest.as_ref().is_none_or(|latest| latest.fits(chain))
            && self.lag.as_ref().is_none_or(|lag| lag.fits(chain))
            && self.viterbi.as_ref().is_none_or(|viterbi| viterbi.fits(states, MAX_CELLS / states))
    }

    /// Starts a new sequence, with the same options and memory.
    pub(super) fn reset(&mut self, plan: &Plan) {
        self.steps = 0;
        self.scale = Sum::default();
        for outcome in [&mut self.newest, &mut self.earlier] {
            outcome.updated.assign(plan.sums.start.view());
            outcome.predicted.assign(plan.sums.start.view());
            outcome.predicted_scale = Sum::default();
        }
        self.latest.iter_mut().for_each(|latest| latest.truncate(0));
        self.lag.iter_mut().for_each(Lag::clear);
        self.viterbi.iter_mut().for_each(|viterbi| viterbi.clear(&plan.maxima().start));
    }

    /// Makes `outcome`, which covers `steps`, the newest. It is left with memory to reuse.
    #[inline]
    pub(super) fn commit(&mut self, outcome: &mut Box<Outcome>, steps: usize) {
        self.scale += self.newest.predicted_scale;
        self.steps += steps;
        std::mem::swap(&mut self.earlier, &mut self.newest);
        std::mem::swap(&mut self.newest, outcome);
    }
}
