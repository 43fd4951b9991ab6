//! Continuous time: the move over a distance d is exp(Q d), where Q holds a rate for each change of state.
//!
//! The state chain says which state comes next, and each state has a rate of leaving. In training, each rate is a
//! [Poisson regression](super::edge_regression): its count is the expected number of its moves within a step, and its
//! mean is the rate times the expected time in its state. Without covariates, the M-step is that of EM.

use std::sync::{Arc, OnceLock};

use hmm_core::{Chain, Direction, Form, Transitions};
use rand::RngExt;

use super::edge_regression;
use super::effects::TransitionEffects;
use super::parameters::{ChainCounts, ChainGradient, ChainParameter, ChainUpdate, Layout, Slope};
use super::passages::{Passage, Way};
use super::rate_lanes::{self, RateLanes};
use super::rate_series::{self, RateSeries, Work};
use super::rates_at::RatesAt;
use super::state_map::{RunningChain, StateMap};
use super::stationary;
use super::steps::Steps;
use super::transition_model::TransitionModel;
use crate::error::{Result, shown, suggestion};
use crate::families::Fault;
use crate::limits;
use crate::parameters::{Link, Reader};
use crate::random::{Random, draw};
use crate::scoring;

pub(crate) const RATES: &str = "transition_rates";
/// With distances of up to 1e145 and any effects that are allowed, products of such rates stay finite.
const RANGE: [f64; 2] = [1e-150, 1e100];
/// The most that covariates may add to the log of a rate, or take from it.
const LARGEST_EFFECT: f64 = 100.0;

/// `(from, to, rate)`.
pub(super) type Rate = (usize, usize, f64);

#[derive(Debug)]
pub(crate) struct Rates {
    /// The rates at the centres, in the order of the state chain's edges.
    pub rates: Vec<Rate>,
    /// Which states are absorbing, with a known time of entry.
    is_exact: Vec<bool>,
    /// The sum of each state's rates.
    exits: Vec<f64>,
    effects: TransitionEffects,
    /// Every pair of states that one step can join. The probabilities mean nothing.
    possible: Transitions,
    /// The edges of the running chain, in order.
    passages: Vec<Passage>,
    series: OnceLock<RateSeries>,
}

/// Which state follows each, whenever that is.
fn next_states(rates: &[Rate], exits: &[f64]) -> Result<Transitions> {
    Ok(Transitions::sparse(exits.len(), rates.iter().map(|&(from, to, rate)| (from, to, rate / exits[from])))?)
}

fn exits(rates: &[Rate], states: usize) -> Vec<f64> {
    let mut exits = vec![0.0; states];
    rates.iter().for_each(|&(from, _, rate)| exits[from] += rate);
    exits
}

impl Rates {
    /// Checks sorted rates, and makes their state chain. The diagonal may be 0, or minus the sum of its row.
    pub fn read(
        reader: &Reader<'_>,
        mut rates: Vec<Rate>,
        exact: &[String],
        effects: TransitionEffects,
        start: &[f64],
    ) -> Result<(Chain, Self)> {
        let states = reader.states();
        if states > limits::RATE_STATES {
            return Err(reader.error(RATES, None, format!("rates are limited to {} states", limits::RATE_STATES)));
        }
        let diagonal: Vec<Rate> = rates.extract_if(.., |rate| rate.0 == rate.1).collect();
        rates.retain(|rate| rate.2 != 0.0);
        if let Some(&(from, to, rate)) = rates.iter().find(|rate| !(RANGE[0]..=RANGE[1]).contains(&rate.2)) {
            let cause =
                format!("the rate to {:?} is {}; give 0, or from 1e-150 to 1e100", reader.states[to], shown(rate));
            return Err(reader.error(RATES, Some(from), cause));
        }
        let exits = exits(&rates, states);
        let is_wrong =
            |&&(state, _, given): &&Rate| given != 0.0 && (given / exits[state] + 1.0).abs() > 1e-3 || given.is_nan();
        if let Some(&(state, _, given)) = diagonal.iter().find(is_wrong) {
            let cause = format!("the diagonal follows from the row's other rates; give 0 in place of {}", shown(given));
            return Err(reader.error(RATES, Some(state), cause));
        }
        let mut is_exact = vec![false; states];
        for name in exact {
            let unknown = || format!("there is no state {name:?}; {}", suggestion(name, reader.states));
            let state = reader.states.iter().position(|known| known == name);
            let state = state.ok_or_else(|| reader.error("exact", None, unknown()))?;
            if exits[state] > 0.0 {
                return Err(reader.error("exact", Some(state), "such a state must be absorbing; remove its rates"));
            }
            is_exact[state] = true;
        }
        Self::new(rates, is_exact, effects, start)
    }

    fn new(rates: Vec<Rate>, is_exact: Vec<bool>, effects: TransitionEffects, start: &[f64]) -> Result<(Chain, Self)> {
        let states = is_exact.len();
        let exits = exits(&rates, states);
        let next_states = next_states(&rates, &exits)?;
        let mut pairs = Vec::new();
        for from in 0..states {
            let mut is_reached = vec![false; states];
            stationary::mark(&next_states, Direction::Backward, from, &mut is_reached);
            pairs.extend((0..states).filter(|&to| is_reached[to]).map(|to| (from, to, 1.0 / states as f64)));
        }
        let possible = Transitions::sparse(states, pairs)?;
        let passages = Passage::all(&possible, &is_exact);
        let effects = effects.on_edges(&next_states, &|_| None);
        Ok((
            Chain::new(start, next_states, None)?,
            Self { rates, is_exact, exits, effects, possible, passages, series: OnceLock::new() },
        ))
    }

    pub fn exact_states(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.is_exact.len()).filter(|&state| self.is_exact[state])
    }

    /// The state of the running chain in which an exact state has been entered unseen.
    fn unseen(&self, state: usize) -> usize {
        self.is_exact.len() + self.exact_states().take_while(|&other| other < state).count()
    }

    /// The rates under covariates with these [centred](TransitionEffects::centred) values.
    fn at(&self, centred: &[f64]) -> RatesAt<'_> {
        let moved = |&(from, to, rate): &Rate| (from, to, rate * libm::exp(self.effects.sum(from, to, centred)));
        RatesAt::new(self.rates.iter().map(moved).collect(), &self.is_exact, &self.passages)
    }

    fn at_values(&self, covariates: &[f64]) -> RatesAt<'_> {
        self.at(&self.effects.centred(covariates.iter().copied()))
    }

    fn centred(&self, steps: &Steps<'_>, step: usize) -> Vec<f64> {
        self.effects.centred((0..self.effects.count()).map(|covariate| steps.covariate(covariate, step)))
    }

    /// The number of terms in the series of each passage. There is none if the rates differ from step to step.
    fn series_terms(&self) -> usize {
        if self.effects.count() == 0 { rate_series::most_terms(self.is_exact.len()) } else { 0 }
    }

    fn series(&self) -> Option<&RateSeries> {
        (self.series_terms() > 0).then(|| self.series.get_or_init(|| RateSeries::new(&self.at(&[]), &self.is_exact)))
    }

    /// Has the series do `work`, and returns the steps that it has left out.
    fn run_series(&self, steps: &Steps<'_>, work: Work<'_>) -> Vec<usize> {
        self.series().map_or_else(|| (0..steps.len()).collect(), |series| series.run(steps, work))
    }

    /// The `chosen` among `steps` side by side, if there are some and the states are few.
    fn lanes<'a>(&'a self, steps: &Steps<'_>, chosen: &'a [usize]) -> Option<RateLanes<'a>> {
        let is_suited = self.is_exact.len() <= rate_lanes::MOST_STATES && !chosen.is_empty();
        is_suited.then(|| RateLanes::new(&self.rates, &self.effects, &self.is_exact, &self.passages, steps, chosen))
    }

    /// Whether two steps have the same distance and covariates.
    fn are_alike(&self, steps: &Steps<'_>, a: usize, b: usize) -> bool {
        let is_same = |covariate| steps.covariate(covariate, a) == steps.covariate(covariate, b);
        steps.distance(a) == steps.distance(b) && (0..self.effects.count()).all(is_same)
    }

    /// Shows `visit` the `chosen` among `steps`, one at a time, with their rates and their distances.
    fn for_each_step(
        &self,
        steps: &Steps<'_>,
        chosen: impl IntoIterator<Item = usize>,
        visit: &mut dyn FnMut(usize, &RatesAt<'_>, f64),
    ) {
        let mut latest: Option<(Vec<f64>, RatesAt<'_>)> = None;
        for step in chosen {
            let centred = self.centred(steps, step);
            latest.take_if(|(before, _)| *before != centred);
            let (_, rates) = latest.get_or_insert_with(|| (centred.clone(), self.at(&centred)));
            visit(step, rates, steps.distance(step));
        }
    }

    fn has_exact_states(&self) -> bool {
        self.is_exact.contains(&true)
    }

    /// The number of scoring sums. After them come the expected moves along each edge, and the sums of the series.
    fn scoring_sums(&self) -> usize {
        self.rates.len() * scoring::length(self.effects.count())
    }
}

impl TransitionModel for Rates {
    fn name(&self) -> &'static str {
        RATES
    }

    fn parameters(&self) -> Vec<ChainParameter<'_>> {
        // A rate is its state's rate of leaving times an entry of the state chain, so the two are fixed together.
        let exits = ChainParameter::new("transitions", Link::Log, Layout::PerState, &self.exits);
        self.effects.parameters().chain([exits]).collect()
    }

    fn with_parameters(&self, chain: &mut Chain, values: &[Vec<f64>]) -> Result<Arc<dyn TransitionModel>> {
        let exits = &values[self.effects.count()];
        let rate = |(from, to, share): Rate| {
            let rate = (exits[from] * share).clamp(RANGE[0], RANGE[1]);
            // A rate that only rounding would change stays as it is.
            let place = self.rates.binary_search_by_key(&(from, to), |rate| (rate.0, rate.1));
            let before = place.ok().map(|at| self.rates[at].2);
            (from, to, before.filter(|before| (before / rate - 1.0).abs() < 1e-14).unwrap_or(rate))
        };
        let rates = chain.transitions().edges().map(rate).collect();
        let next;
        (*chain, next) = Self::new(rates, self.is_exact.clone(), self.effects.with_values(values), chain.start())?;
        Ok(Arc::new(next))
    }

    fn running_chain(&self, chain: &Chain) -> Result<RunningChain> {
        let states = self.is_exact.len();
        let size = states + self.exact_states().count();
        let edge = |&Passage { from, to, way }: &Passage| match way {
            Way::Ordinary | Way::Entry => (from, to, 1.0 / size as f64),
            Way::UnseenEntry => (from, self.unseen(to), 1.0 / size as f64),
            Way::StillUnseen => (self.unseen(from), self.unseen(to), 1.0),
        };
        let mut start = chain.start().to_vec();
        start.resize(size, 0.0);
        let running = Chain::new(&start, Transitions::sparse(size, self.passages.iter().map(edge))?, None)?;
        Ok(RunningChain::expanded(StateMap::new(states, (0..states).chain(self.exact_states())), running.varying()))
    }

    fn covariates(&self) -> &[String] {
        self.effects.names()
    }

    fn needs_distances(&self) -> bool {
        true
    }

    fn first_fault(&self, steps: &Steps<'_>) -> Option<Fault> {
        let is_extreme = |&step: &usize| {
            let centred = self.centred(steps, step);
            self.rates.iter().any(|&(from, to, _)| self.effects.sum(from, to, &centred).abs() > LARGEST_EFFECT)
        };
        let step = (0..steps.len()).take_while(|_| self.effects.count() > 0).find(is_extreme)?;
        let cause = "the covariates change a rate by a factor of over e¹⁰⁰; correct them, or give their centres";
        Some(Fault { step, column: 0, cause: cause.to_owned() })
    }

    fn has_rows(&self) -> bool {
        true
    }

    fn write_rows(&self, steps: &Steps<'_>, form: Form, rows: &mut [f64]) {
        let width = self.passages.len();
        let in_form = |log: f64| match form {
            Form::Log => log,
            Form::Linear if log == f64::NEG_INFINITY => 0.0,
            Form::Linear => libm::exp(log).max(f64::MIN_POSITIVE),
        };
        let left_out = self.run_series(steps, Work::Write { form, rows });
        let runs: Vec<&[usize]> = left_out.chunk_by(|&a, &b| self.are_alike(steps, a, b)).collect();
        let firsts: Vec<usize> = runs.iter().map(|run| run[0]).collect();
        let alone = self.lanes(steps, &firsts).map(|lanes| lanes.write_rows(form, rows)).unwrap_or(firsts);
        self.for_each_step(steps, alone, &mut |step, rates, distance| {
            let slots = rows[step * width..].iter_mut();
            slots.zip(rates.passage_logs(distance)).for_each(|(slot, log)| *slot = in_form(log));
        });
        for run in runs {
            run[1..].iter().for_each(|step| rows.copy_within(run[0] * width..(run[0] + 1) * width, step * width));
        }
        for (step, row) in rows.chunks_exact_mut(width).enumerate().take_while(|_| self.has_exact_states()) {
            let is_blank = steps.is_blank(step);
            let unsuited = row.iter_mut().zip(&self.passages).filter(|(_, passage)| !passage.suits(is_blank));
            unsuited.for_each(|(slot, _)| *slot = in_form(f64::NEG_INFINITY));
        }
    }

    fn is_costly(&self, steps: &Steps<'_>) -> bool {
        /// The steps that are looked at.
        const SAMPLE: usize = 32;
        let mut sample = (0..steps.len()).rev().step_by(steps.len() / SAMPLE + 1);
        self.series().is_none_or(|series| sample.any(|step| !series.reaches(steps.distance(step))))
    }

    fn add_corrections(&self, steps: &Steps<'_>, logs: &mut [f64]) {
        if !self.has_exact_states() {
            return;
        }
        let mut add = |step: usize, log_mass: f64| {
            if steps.is_move(step) {
                logs[step..].iter_mut().step_by(steps.len()).for_each(|log| *log += log_mass);
            }
        };
        let varying: Vec<usize> = (0..steps.len()).filter(|_| self.effects.count() > 0).collect();
        match self.lanes(steps, &varying) {
            Some(lanes) => lanes.log_masses().enumerate().for_each(|(step, log_mass)| add(step, log_mass)),
            None => self.for_each_step(steps, 0..steps.len(), &mut |step, rates, _| add(step, rates.log_mass)),
        }
    }

    fn running_path(&self, steps: &Steps<'_>, path: &[u32]) -> Vec<u32> {
        let mut running = path.to_vec();
        for step in steps.top_down().filter(|&step| self.is_exact[path[step] as usize] && steps.is_blank(step)) {
            if steps.step_before(step).is_some_and(|before| running[before] != path[step]) {
                running[step] = self.unseen(path[step] as usize) as u32;
            }
        }
        running
    }

    fn statistics(&self, _: &Chain) -> usize {
        self.scoring_sums() + self.rates.len() + rate_series::statistics(self.series_terms(), self.passages.len())
    }

    fn accumulate(&self, _: &Chain, steps: &Steps<'_>, pairs: &[f64], sums: &mut [f64], scratch: &mut Vec<f64>) {
        let (count, width) = (steps.len(), self.passages.len());
        let (sums, edge_counts) = sums.split_at_mut(self.scoring_sums());
        let (edge_counts, of_series) = edge_counts.split_at_mut(self.rates.len());
        let left_out = self.run_series(steps, Work::Accumulate { pairs, sums: of_series });
        if left_out.is_empty() {
            return;
        }
        let mut design = vec![1.0; (1 + self.effects.count()) * count];
        self.effects.write_design(steps.covariates(), &mut design);
        // Each rate has a row of its expected moves at each step, and one of their means.
        let mut moves = vec![0.0; self.rates.len() * count];
        let mut means = moves.clone();
        let lanes = self.lanes(steps, &left_out);
        let alone = lanes.map(|lanes| lanes.expect(pairs, &mut moves, &mut means)).unwrap_or(left_out);
        self.for_each_step(steps, alone, &mut |step, rates, distance| {
            for (edge, expected) in rates.expect(distance, &pairs[step * width..][..width]).enumerate() {
                [moves[edge * count + step], means[edge * count + step]] = expected;
            }
        });
        let each_edge = moves.chunks_exact_mut(count).zip(means.chunks_exact(count)).zip(edge_counts);
        for (((moves, means), total), sums) in
            each_edge.zip(sums.chunks_exact_mut(scoring::length(self.effects.count())))
        {
            *total += moves.iter().sum::<f64>();
            let slopes = moves;
            scoring::add_scaled(slopes, -1.0, means);
            scoring::accumulate(&design, slopes, means, sums, scratch);
        }
    }

    fn accumulate_edges(&self, _: &Chain, _: &[f64], sums: &mut [f64]) {
        let Some(series) = self.series() else { return };
        let (sums, edge_counts) = sums.split_at_mut(self.scoring_sums());
        let (edge_counts, of_series) = edge_counts.split_at_mut(self.rates.len());
        let each_edge = sums.chunks_exact_mut(scoring::length(0)).zip(edge_counts);
        for ((sums, count), [moves, mean]) in each_edge.zip(series.expect(&self.at(&[]), of_series)) {
            scoring::accumulate(&[1.0], &[moves - mean], &[mean], sums, &mut Vec::new());
            *count += moves;
        }
    }

    fn accumulate_start(&self, _: &Chain, covariates: &[f64], posteriors: &[f64], sums: &mut [f64]) -> Result<()> {
        let transitions = self.at_values(covariates).uniformised()?;
        let slopes = stationary::start_slopes(&transitions, posteriors)?;
        let slope = |from, to| transitions.edge_number(from, to).map_or(0.0, |edge| slopes[edge]);
        // What a rate gains, the diagonal loses.
        let score =
            |&(from, to, _): &Rate| libm::exp(transitions.log(from, to)) * (slope(from, to) - slope(from, from));
        edge_regression::add_start(&self.effects, covariates, self.rates.iter().map(score), sums);
        Ok(())
    }

    fn possible_moves<'a>(&'a self, _: &'a Chain) -> &'a Transitions {
        &self.possible
    }

    fn edge_counts(&self, _: Vec<f64>, sums: &[f64]) -> Vec<f64> {
        sums[self.scoring_sums()..][..self.rates.len()].to_vec()
    }

    fn gradient(&self, counts: &ChainCounts<'_>) -> ChainGradient {
        let mut gradient = edge_regression::gradient(&self.effects, counts);
        let mut of_exits = vec![Slope::default(); self.exits.len()];
        let scores = counts.sums.iter().step_by(scoring::length(self.effects.count()));
        for ((&(from, ..), score), moves) in self.rates.iter().zip(scores).zip(counts.edges) {
            of_exits[from].derivative += score / self.exits[from];
            of_exits[from].information += moves;
        }
        gradient.parameters.push(of_exits);
        gradient
    }

    fn maximise(&self, counts: &ChainCounts<'_>, update: &mut ChainUpdate<'_>) {
        let growth = edge_regression::maximise(&self.effects, counts, &|_| None, update);
        update.values[self.effects.count()].iter_mut().zip(growth).for_each(|(exit, growth)| *exit *= growth);
    }

    fn may_overshoot(&self, is_stationary: bool) -> bool {
        is_stationary || self.effects.count() > 0
    }

    fn initial_values(&self, steps: f64, distance: f64) -> Vec<Vec<f64>> {
        let exits = vec![1.0 / (steps.max(1.5) * distance); self.exits.len()];
        self.effects.parameters().map(|effects| effects.values.to_vec()).chain([exits]).collect()
    }

    fn effort_per_edge(&self) -> usize {
        if self.series_terms() > 0 { 20 } else { 200 * self.exits.len() }
    }

    fn transitions_at(&self, _: &Chain, covariates: &[f64], distance: f64) -> Result<Transitions> {
        let states = self.is_exact.len();
        let logs = self.at_values(covariates).log_probabilities(distance).into_iter().enumerate();
        Ok(Transitions::from_logs(states, logs.map(|(at, log)| (at / states, at % states, log)))?)
    }

    fn long_run(&self, _: &Chain, covariates: &[f64], names: &[String]) -> Result<Vec<f64>> {
        stationary::distribution(&self.at_values(covariates).uniformised()?, names)
    }

    fn mean_stay(&self, _: &Chain, state: usize) -> f64 {
        1.0 / self.exits[state]
    }

    fn draw_next(&self, _: &Chain, _: usize, state: usize, _: &mut Random) -> Option<usize> {
        // The move waits for its distance, and an exact state ends the sequence.
        (!self.is_exact[state]).then_some(state)
    }

    fn draw_given(
        &self,
        _: &Chain,
        from: usize,
        covariates: &[f64],
        distance: &mut f64,
        random: &mut Random,
    ) -> Result<usize> {
        let states = self.is_exact.len();
        let rates = self.at_values(covariates);
        let logs = rates.log_probabilities(*distance);
        let to = draw(logs[from * states..][..states].iter().copied().map(libm::exp), random);
        if to != from && self.is_exact[to] {
            let log_level = logs[from * states + to] + libm::log(1.0 - random.random::<f64>());
            *distance = rates.distance_to_reach(from, to, log_level, *distance);
        }
        Ok(to)
    }
}
