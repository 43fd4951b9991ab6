//! Explicit durations (Rabiner's section IV.D). What comes after a stay is up to another kind of chain.
//!
//! As a rule the running chain is that kind's, [with stays](Chain::with_stays). The algorithms that cannot follow those get
//! a chain whose states are (state, age). The *age* counts the steps that a stay has lasted, less 1. From each age a stay
//! goes on, or else ends by way of a silent state.
//!
//! The last age leads to itself, with odds that no later age exceeds. So a stay that outlasts the ages is never made
//! much less likely than it is, and the likelihood shows when there are enough.
//!
//! In training, going on against ending is a logistic regression over the ages. The M-step is one step of Fisher
//! scoring in the logs of the size and of the mean less 1.

use std::sync::Arc;

use hmm_core::{Buffer, Chain, StayLengths, Transitions};

use super::durations::{Durations, MEANS, SIZES};
use super::parameters::{ChainCounts, ChainGradient, ChainParameter, ChainUpdate, Layout, Slope};
use super::state_map::{RunningChain, StateMap};
use super::steps::Steps;
use super::transition_model::TransitionModel;
use crate::error::{Error, Result};
use crate::families::NO_DATA;
use crate::limits;
use crate::numerics::{log_add, math};
use crate::parameters::{Link, Reader};
use crate::random::Random;
use crate::scoring::{self, LONGEST_STEP};

/// The most ages of a model that has seen no data.
const USUAL_AGES: usize = 1 << 10;
/// Longer stays would make the first iterations of training slow, and are reached from here.
const LONGEST_FIRST_STAY: f64 = 64.0;
/// Lengths that are expected less often than this add nothing to the statistics.
const NO_STAYS: f64 = 1e-30;
/// The sums of one state: the scores of its mean and its size, and three for their information.
const SUMS: usize = 5;
/// Training keeps a stay's mean less 1 within these.
const TRAINED_EXTRA: [f64; 2] = [1e-9, MEANS[1] / 2.0];
/// Training keeps a stay's size within these. At the upper end stays are Poisson to six digits.
const TRAINED_SIZE: [f64; 2] = [SIZES[0], 1e8];

/// How many ages the chain has for some data: at `least` so many, but no more than their `longest` sequence can reach.
/// With a `least` of 0, it has none unless it must.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Horizon {
    pub least: usize,
    pub longest: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct SemiMarkov {
    pub durations: Durations,
    /// None unless the ages have been chosen for some data.
    pub horizon: Option<Horizon>,
    /// The kind of chain that moves at the end of a stay. Its parameters and statistics come first.
    next: Arc<dyn TransitionModel>,
    /// Which states have stays that end. The others lead only to themselves.
    pub is_left: Vec<bool>,
    pub has_end: bool,
    /// Whether every state can be entered at any time. If not, an old stay may have no younger rival, and is never dropped.
    pub recurs: bool,
}

impl SemiMarkov {
    /// Checks durations against the state chain that says which state comes `next`.
    pub fn read(
        reader: &Reader<'_>,
        durations: Durations,
        chain: &Chain,
        next: Arc<dyn TransitionModel>,
    ) -> Result<Self> {
        let moves = next.running_chain(chain)?.chain;
        durations.check(reader, moves.states())?;
        let is_left: Vec<bool> = (0..moves.states()).map(|state| chain.transitions().log(state, state) < 0.0).collect();
        let follows_itself = |state: usize| match moves.varies() {
            true => moves.transitions().edge_number(state, state).is_some(),
            false => moves.move_log(state as u32, state as u32, &[]).is_finite(),
        };
        if let Some(state) = (0..moves.states()).find(|&state| is_left[state] && follows_itself(state)) {
            let cause = "with durations a state cannot follow itself, so the diagonal must be 0; give the \
                         probabilities of the state that comes next, or 1 for a state that is never left";
            return Err(reader.error("transitions", Some(state), cause));
        }
        // Going back from a state then leads round a cycle.
        let recurs = (0..chain.states()).all(|state| !chain.transitions().incoming(state).states.is_empty());
        Ok(Self { durations, horizon: None, next, is_left, has_end: chain.end().is_some(), recurs })
    }

    /// The running chain with stays, unless ages have been asked for or are the cheaper.
    pub fn chain_with_stays(&self, chain: &Chain) -> Result<Option<RunningChain>> {
        if !self.recurs || self.horizon.is_some_and(|horizon| horizon.least > 0) {
            return Ok(None);
        }
        Ok(Some(RunningChain::new(self.next.running_chain(chain)?.chain.with_stays(Arc::new(self.clone())))))
    }

    /// The fewest steps, as a power of two, that no stay outlasts with more than this `log` probability.
    pub fn longest_stay(&self, log: f64) -> usize {
        let may_outlast = |steps: usize| {
            let survival = |state| self.durations.tails(state, steps).map_or(f64::NEG_INFINITY, |tails| tails.above);
            (0..self.states()).any(|state| self.is_left[state] && survival(state) > log)
        };
        let mut steps = 1;
        while steps < self.most_ages() && may_outlast(steps) {
            steps *= 2;
        }
        steps
    }

    fn states(&self) -> usize {
        self.is_left.len()
    }

    /// The ages that the means call for, whatever the data.
    pub fn ages_for_means(&self) -> usize {
        let means = self.durations.means().iter().zip(&self.is_left).filter(|state| *state.1);
        let longest = means.fold(0.0, |longest, (&mean, _)| mean.max(longest));
        (2.0 * longest + 16.0).min(limits::STATES as f64) as usize
    }

    /// The most ages that a chain has room for.
    pub fn most_ages(&self) -> usize {
        limits::STATES / self.states() - 1
    }

    /// The ages that make the chain exact for every sequence of up to so many steps.
    pub fn ages_for_length(&self, steps: usize) -> usize {
        // Under an end the last stay is complete, so its own odds count.
        steps.saturating_add(usize::from(self.has_end))
    }

    /// How many ages each state has.
    pub fn ages(&self) -> usize {
        // Rounding up keeps the ages from changing at every iteration of training.
        let for_means = self.ages_for_means().next_power_of_two();
        let ages = match self.horizon {
            Some(Horizon { least, longest }) => for_means.max(least).min(self.ages_for_length(longest)),
            None => for_means.min(USUAL_AGES),
        };
        ages.clamp(2, self.most_ages())
    }

    /// The expected number of steps that reached the last age, from the statistics of an E-step.
    pub fn steps_at_last_age(&self, sums: &[f64]) -> f64 {
        sums.last().copied().unwrap_or(0.0)
    }

    /// Where the sums of the stays begin, among so many statistics. One more, after them, counts the last age.
    fn first_sum(&self, statistics: usize) -> usize {
        statistics - 1 - SUMS * self.states()
    }

    /// Splits counts into those of the next state, and the sums of each state's stays.
    fn split<'a>(&self, counts: &ChainCounts<'a>) -> (ChainCounts<'a>, &'a [[f64; SUMS]]) {
        let (sums, of_stays) = counts.sums.split_at(self.first_sum(counts.sums.len()));
        (ChainCounts { sums, ..*counts }, of_stays.as_chunks().0)
    }

    /// Adds one state's stays to its sums, and returns the count of its last age.
    fn accumulate_stays(&self, running: &Chain, state: usize, counts: &[f64], sums: &mut [f64]) -> f64 {
        let ages = self.ages();
        let of_age = |age: usize| {
            let edges = running.transitions().outgoing(state * ages + age);
            [0, 1].map(|at| edges.numbers.get(at).map_or(0.0, |&edge| counts[edge as usize]))
        };
        let by_age = match running.stays() {
            Some(_) => counts_by_age(running, state, counts),
            None => (0..ages).map(of_age).collect(),
        };
        let ages = by_age.len();
        let odds = self.durations.log_odds(state, ages);
        if !self.is_left[state] || odds[0] == f64::NEG_INFINITY {
            return 0.0;
        }
        let mut slopes = vec![0.0; ages];
        let mut information = vec![0.0; ages];
        let mut reached = 0.0;
        for (age, (&odds, [going_on, ending])) in odds.iter().zip(by_age).enumerate() {
            let smaller = math::exp(-odds.abs());
            let weights = if odds > 0.0 { [1.0, smaller] } else { [smaller, 1.0] };
            let [goes_on, ends] = weights.map(|weight| weight / (1.0 + smaller));
            reached = going_on + ending;
            slopes[age] = going_on * ends - ending * goes_on;
            information[age] = reached * goes_on * ends;
        }
        let design = self.durations.log_odds_slopes(state, &odds);
        scoring::accumulate(&design, &slopes, &information, sums, &mut Vec::new());
        reached
    }
}

/// For each age of a state in a chain with stays, the `counts` of going on and of ending. One more age has none.
fn counts_by_age(running: &Chain, state: usize, counts: &[f64]) -> Vec<[f64; 2]> {
    let lengths = counts[running.transitions().edge_count()..].as_chunks::<2>().0;
    let mut longer = 0.0;
    let mut by_age = vec![[0.0; 2]];
    let from_longest = lengths.iter().skip(state).step_by(running.states()).rev();
    for &[ended, unfinished] in from_longest.skip_while(|counts| counts[0] + counts[1] < NO_STAYS) {
        by_age.push([longer, ended]);
        longer += ended + unfinished;
    }
    by_age.reverse();
    by_age
}

/// A state that is never left has stays of one step, and follows itself.
impl StayLengths for SemiMarkov {
    fn write_logs(&self, state: usize, logs: &mut [f64]) -> f64 {
        if self.is_left[state] {
            return self.durations.write_logs(state, logs);
        }
        logs.fill(f64::NEG_INFINITY);
        logs[0] = 0.0;
        f64::NEG_INFINITY
    }

    fn final_log_ratio(&self, state: usize) -> f64 {
        if self.is_left[state] { self.durations.final_log_ratio(state) } else { f64::NEG_INFINITY }
    }
}

/// The step in the log of a `value` that is closest to the `wanted` one, and neither too long nor out of its range.
fn allowed_step(wanted: f64, value: f64, [low, high]: [f64; 2]) -> f64 {
    let lowest = libm::log(low / value).clamp(-LONGEST_STEP, 0.0);
    let highest = libm::log(high / value).clamp(0.0, LONGEST_STEP);
    if wanted.is_nan() { 0.0 } else { wanted.clamp(lowest, highest) }
}

/// The steps of scoring in the logs of a stay's mean less 1 and of its size. A value that is fixed is none.
fn scoring_steps(sums: &[f64; SUMS], extra: Option<f64>, size: Option<f64>) -> [f64; 2] {
    let [mean_score, size_score, mean_information, cross, size_information] = *sums;
    // The size's step allows for the mean's. The mean then gets the best step for the size's, however that was cut.
    let coupling = if extra.is_some() { cross / mean_information } else { 0.0 };
    let size_wanted = (size_score - coupling * mean_score) / (size_information - coupling * cross).max(0.0);
    let size_step = size.map_or(0.0, |size| allowed_step(size_wanted, size, TRAINED_SIZE));
    let mean_wanted = (mean_score - cross * size_step) / mean_information;
    // Shortening both alike keeps the direction uphill.
    let shortening = extra.map_or(1.0, |_| (mean_wanted.abs() / LONGEST_STEP).max(1.0));
    [extra.map_or(0.0, |extra| allowed_step(mean_wanted, extra, TRAINED_EXTRA)), size_step / shortening]
}

impl TransitionModel for SemiMarkov {
    fn name(&self) -> &'static str {
        "durations"
    }

    fn parameters(&self) -> Vec<ChainParameter<'_>> {
        let of_stays = |key, link, values| ChainParameter {
            is_used: Some(&self.is_left),
            ..ChainParameter::new(key, link, Layout::PerState, values)
        };
        let mut parameters = self.next.parameters();
        parameters.push(of_stays("durations.means", Link::AboveOne, self.durations.means()));
        if !self.durations.sizes().is_empty() {
            parameters.push(of_stays("durations.sizes", Link::Log, self.durations.sizes()));
        }
        parameters
    }

    fn with_parameters(&self, chain: &mut Chain, values: &[Vec<f64>]) -> Result<Arc<dyn TransitionModel>> {
        let (of_next, of_stays) = values.split_at(self.next.parameters().len());
        if !of_stays[0].iter().all(|mean| (MEANS[0]..=MEANS[1]).contains(mean)) {
            return Err(Error::parameter("durations.means", "a mean stay has left its range"));
        }
        let sizes = of_stays.get(1).into_iter().flatten().map(|size| size.clamp(SIZES[0], SIZES[1]));
        Ok(Arc::new(Self {
            durations: self.durations.with_values(of_stays[0].clone(), sizes.collect()),
            next: self.next.with_parameters(chain, of_next)?,
            is_left: (0..self.states()).map(|state| chain.transitions().edge_number(state, state).is_none()).collect(),
            ..*self
        }))
    }

    fn running_chain(&self, chain: &Chain) -> Result<RunningChain> {
        let (states, ages) = (self.states(), self.ages());
        let moves = chain.transitions();
        let emitting = states * ages;
        // Each state of the state chain is left by way of a silent state. One that is silent itself is also entered so.
        let exit = |state: usize| emitting + state;
        let entrance = |state: usize| if state < states { state * ages } else { exit(state) };
        let mut edges = Vec::with_capacity(2 * emitting + moves.edge_count());
        for state in 0..states {
            let odds =
                if self.is_left[state] { self.durations.log_odds(state, ages) } else { vec![f64::INFINITY; ages] };
            for (age, odds) in odds.into_iter().enumerate() {
                let from = entrance(state) + age;
                edges.push((from, entrance(state) + (age + 1).min(ages - 1), -log_add(0.0, -odds)));
                edges.push((from, exit(state), -log_add(0.0, odds)));
            }
        }
        edges.extend(moves.edges().map(|(from, to, _)| (exit(from), entrance(to), moves.log(from, to))));

        let size = exit(moves.states());
        let mut start = vec![0.0; size];
        chain.start().iter().enumerate().for_each(|(state, &probability)| start[entrance(state)] = probability);
        let end = chain.end().map(|end| [&vec![0.0; emitting], end].concat());
        let mut running = Chain::new(&start, Transitions::from_logs(size, edges)?, end.as_deref())?;
        running = running.with_silent(moves.states())?;
        let next = self.next.running_chain(chain)?.chain;
        if next.step_values() > 0 {
            let value_of = |from: usize, to| next.value_of(moves.edge_number(from.checked_sub(emitting)?, to / ages)?);
            running = running.varying_in(next.step_values(), value_of)?;
        }
        let map = StateMap::new(states, (0..emitting).map(|member| member / ages));
        Ok(RunningChain { chain: running, map, silent: (0..moves.states() as u32).collect() })
    }

    fn covariates(&self) -> &[String] {
        self.next.covariates()
    }

    fn runs_on_trees(&self) -> bool {
        false
    }

    fn write_logs(&self, chain: &Chain, steps: &Steps<'_>, buffer: &mut Buffer) {
        self.next.write_logs(chain, steps, buffer);
    }

    fn running_path(&self, _: &Steps<'_>, path: &[u32]) -> Vec<u32> {
        let ages = self.ages() as u32;
        let stays = path.chunk_by(|a, b| a == b);
        stays.flat_map(|stay| (0..).zip(stay).map(move |(age, state)| state * ages + u32::min(age, ages - 1))).collect()
    }

    fn statistics(&self, chain: &Chain) -> usize {
        self.next.statistics(chain) + SUMS * self.states() + 1
    }

    fn accumulate(&self, chain: &Chain, steps: &Steps<'_>, pairs: &[f64], sums: &mut [f64], scratch: &mut Vec<f64>) {
        let first = self.first_sum(sums.len());
        self.next.accumulate(chain, steps, pairs, &mut sums[..first], scratch);
    }

    fn accumulate_edges(&self, running: &Chain, counts: &[f64], sums: &mut [f64]) {
        let first = self.first_sum(sums.len());
        let (of_states, at_last_age) = sums[first..].as_chunks_mut::<SUMS>();
        for (state, sums) in of_states.iter_mut().enumerate() {
            at_last_age[0] += self.accumulate_stays(running, state, counts, sums);
        }
    }

    fn gradient(&self, counts: &ChainCounts<'_>) -> ChainGradient {
        let (of_next, of_stays) = self.split(counts);
        let mut gradient = self.next.gradient(&of_next);
        let of_mean =
            |(sums, mean): (&[f64; SUMS], &f64)| Slope { derivative: sums[0] / (mean - 1.0), information: sums[2] };
        let of_size = |(sums, size): (&[f64; SUMS], &f64)| Slope { derivative: sums[1] / size, information: sums[4] };
        gradient.parameters.push(of_stays.iter().zip(self.durations.means()).map(of_mean).collect());
        if !self.durations.sizes().is_empty() {
            gradient.parameters.push(of_stays.iter().zip(self.durations.sizes()).map(of_size).collect());
        }
        gradient
    }

    fn maximise(&self, counts: &ChainCounts<'_>, update: &mut ChainUpdate<'_>) {
        let (of_next, of_stays) = self.split(counts);
        self.next.maximise(&of_next, update);
        let means = self.next.parameters().len();
        for (state, sums) in of_stays.iter().enumerate().filter(|(_, sums)| sums[2] >= NO_DATA * TRAINED_EXTRA[0]) {
            let extra = Some(self.durations.means()[state] - 1.0).filter(|_| update.is_free("durations.means", state));
            let size = self.durations.sizes().get(state).copied().filter(|_| update.is_free("durations.sizes", state));
            let [mean_step, size_step] = scoring_steps(sums, extra, size);
            if let Some(extra) = extra {
                update.values[means][state] = 1.0 + extra * libm::exp(mean_step);
            }
            if let Some(size) = size {
                update.values[means + 1][state] = size * libm::exp(size_step);
            }
        }
    }

    fn initial_values(&self, steps: f64, distance: f64) -> Vec<Vec<f64>> {
        let mut values = self.next.initial_values(steps, distance);
        values.push(vec![steps.clamp(1.5, LONGEST_FIRST_STAY); self.states()]);
        values.extend((!self.durations.sizes().is_empty()).then(|| vec![1.0; self.states()]));
        values
    }

    fn effort_per_edge(&self) -> usize {
        20
    }

    fn transitions_at(&self, chain: &Chain, covariates: &[f64], distance: f64) -> Result<Transitions> {
        self.next.transitions_at(chain, covariates, distance)
    }

    fn long_run(&self, chain: &Chain, covariates: &[f64], names: &[String]) -> Result<Vec<f64>> {
        let visits = self.next.long_run(chain, covariates, names)?;
        let times: Vec<f64> = visits.iter().zip(self.durations.means()).map(|(visits, mean)| visits * mean).collect();
        let total: f64 = times.iter().sum();
        Ok(times.iter().map(|time| time / total).collect())
    }

    fn mean_stay(&self, _: &Chain, state: usize) -> f64 {
        if self.is_left[state] { self.durations.means()[state] } else { f64::INFINITY }
    }

    fn draw_stay(&self, state: usize, random: &mut Random) -> u64 {
        self.durations.draw(state, random)
    }
}
