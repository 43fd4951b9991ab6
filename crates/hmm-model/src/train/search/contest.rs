//! The search for the best optimum: EM from many starts, with the effort spent on those that lead.
//!
//! On small data every start runs to the end. Otherwise the worse half is set aside after each round, and on large
//! data the rounds use only a sample. A [local search](super::local_search) then improves the best
//! runs. Effort is counted in operations, so neither the clock nor the number of threads affects the result.

use rand::SeedableRng;

use super::local_search::LocalSearch;
use super::split_merge::SplitMerge;
use super::starts::Starter;
use crate::error::Result;
use crate::families::{Mixture, Smoothing};
use crate::model::{Model, Part};
use crate::random::Random;
use crate::train::direct::parameter_vector::ParameterVector;
use crate::train::e_step::in_memory::InMemory;
use crate::train::e_step::windows::{count_windows, spread_windows};
use crate::train::em::m_step::MStep;
use crate::train::em::problem::{Problem, optional};
use crate::train::em::run::Run;
use crate::train::fit::Starts;
use crate::train::progress::Stage;
use crate::transitions::rows;

/// The effort of a round, unless that would give each run fewer than [`SHORT_RUN`] iterations.
const ROUND_EFFORT: usize = 300_000_000;
const SHORT_RUN: usize = 10;
/// The most iterations of a run before it is known to be the best.
const LONGEST_TRIAL: usize = 300;
/// The effort of one iteration on a sample.
const SAMPLE_EFFORT: usize = 2_000_000;
const SMALLEST_SAMPLE: usize = 20_000;
const SAMPLE_WINDOWS: usize = 24;
/// This many starts are carried to the end.
const FINALISTS: usize = 3;
/// The rounds of moves that may better the best start. Between the two limits, the number of rounds times the effort
/// of one iteration is at most [`MOVE_EFFORT`] for each start that was asked for.
const FEWEST_ROUNDS: usize = 4;
const MOST_ROUNDS: usize = 100;
const MOVE_EFFORT: usize = 2_500_000;

/// About the nanoseconds that one observation costs in an E-step.
fn effort_per_step(model: &Model) -> usize {
    let states = model.states().len();
    let of_part =
        |part: &Part| if part.categorical().is_some() { states } else { 4 * states + part.family.statistics() };
    let per_edge = model.kind.effort_per_edge();
    8 + model.chain().transitions().edge_count() * per_edge / 2 + model.parts.iter().map(of_part).sum::<usize>()
}

/// About the nanoseconds of one iteration on so many steps.
fn effort(model: &Model, steps: usize) -> usize {
    let statistics: usize = model.parts.iter().map(|part| part.family.statistics()).sum();
    20_000 + steps * effort_per_step(model) + 30 * statistics
}

/// Advances runs in rounds, each with half as many as the one before, until the best `finalists` are finished.
/// Gives all the runs, the best first.
fn successive_halving(mut runs: Vec<Run>, finalists: usize, problem: &Problem<'_>) -> Result<Vec<Run>> {
    let mut leaders = runs.len();
    let mut least = SHORT_RUN;
    let rounds = 2 + (leaders / finalists).max(1).ilog2();
    for round in 1.. {
        let unfinished = runs.iter().take(leaders).filter(|run| !run.is_finished(problem)).count();
        if unfinished == 0 && leaders <= finalists {
            break;
        }
        let iterations = least.max(ROUND_EFFORT / effort(&runs[0].current.model, problem.steps) / unfinished.max(1));
        let places = runs.into_iter().enumerate().collect();
        runs = problem.attempt(places, &|(place, run): (usize, Run)| {
            let run = run.advance(if place < leaders { iterations } else { 0 }, problem)?;
            let share_of_round = (place + 1).min(leaders) as f64 / leaders as f64;
            problem.monitor.set_done((f64::from(round - 1) + share_of_round) / f64::from(rounds));
            Ok(run)
        })?;
        runs.sort_by(Run::rank);
        leaders = (leaders / 2).max(finalists);
        least = least.saturating_mul(2);
    }
    runs.sort_by(Run::rank);
    Ok(runs)
}

pub(crate) struct Search<'a> {
    /// A new model whose states are all alike, or the one that was given, which is then the first start.
    pub base: &'a Model,
    /// A new model like the base with one more state, if states may be split and merged.
    pub larger: Option<&'a Model>,
    /// A fitted model with one state fewer, whose splits are further starts.
    pub smaller: Option<&'a Model>,
    pub starts: usize,
    pub seed: u64,
    pub problem: Problem<'a>,
}

impl Search<'_> {
    /// The best run, finished on all the data.
    pub fn run(&self) -> Result<(Run, Starts)> {
        let problem = &self.problem;
        let in_memory = problem.data.sample();
        if self.starts == 1 && self.smaller.is_none() {
            let run = Run::new(self.only_start()?, problem)?.finish(problem)?;
            return Ok((run, Starts { tried: 1, finished: 1, agreed: 1, improvements: 0 }));
        }
        if let Some(sample) = self.sample() {
            let (runs, starts) = self.explore(&sample)?;
            let best = optional(self.best_on_all_data(&runs))?;
            // A state may collapse on a sample and not on all the data, or the other way round.
            if let Some(best) = best.filter(|best| !best.has_collapsed() || problem.monitor.is_interrupted()) {
                return Ok((best, starts));
            }
        }
        let (mut runs, starts) = self.explore(in_memory)?;
        if in_memory.steps() < problem.steps {
            return Ok((self.best_on_all_data(&runs)?, starts));
        }
        problem.monitor.begin(Stage::Final, 1.0);
        let mut best = runs.swap_remove(0);
        if best.current.model.has_horizon() {
            // The log-likelihoods of a rough run are no history of the final one.
            best = Run::new(best.current.model, problem)?;
        }
        Ok((best.finish(problem)?, starts))
    }

    fn only_start(&self) -> Result<Model> {
        let problem = &self.problem;
        // Where labels give the path, the first E-step counts along it, and needs no guess.
        let needs_no_guess = problem.path_is_known && !self.base.parts.iter().any(Part::is::<Mixture>);
        if !problem.m_step.is_new || needs_no_guess && problem.iterations > 0 {
            return Ok(self.base.clone());
        }
        Starter::new(self.base, problem.data.sample(), problem.m_step)?.start(0, self.seed)
    }

    /// Runs every start on these data, and improves the best. Gives the distinct finalists, the best first.
    fn explore(&self, data: &InMemory<'_>) -> Result<(Vec<Run>, Starts)> {
        let problem = &self.trial_problem(data);
        // A search takes some thirty times the iterations of the final run.
        let share = 30.0 * problem.steps as f64 / (30.0 * problem.steps as f64 + self.problem.steps as f64);
        let split_merge = SplitMerge { data, problem, seed: self.seed };

        problem.monitor.begin(Stage::Starts, share * if self.larger.is_some() { 0.7 } else { 1.0 });
        let mut runs = self.first_runs(problem)?;
        if let Some(smaller) = self.smaller {
            runs.extend(split_merge.grow(smaller, self.base)?);
        }
        let tried = runs.len().max(self.starts);
        let mut runs = successive_halving(runs, FINALISTS, problem)?;
        let finished = || runs.iter().filter(|run| run.is_finished(problem));
        let agreed = finished().filter(|run| run.agrees_with(&runs[0], problem)).count();
        let mut starts = Starts { tried, finished: finished().count(), agreed, improvements: 0 };
        runs.dedup_by(|run, better| run.agrees_with(better, problem));

        if problem.m_step.is_new && self.starts > 1 && problem.iterations > 0 {
            let affordable = self.starts.saturating_mul(MOVE_EFFORT) / effort(self.base, problem.steps);
            let rounds = affordable.clamp(FEWEST_ROUNDS, MOST_ROUNDS);
            let local = LocalSearch { moves: split_merge, base: self.base, larger: self.larger, rounds };
            runs = local.improve(runs, &mut starts)?;
        }
        runs.truncate(FINALISTS);
        Ok((runs, starts))
    }

    /// The problem on which runs are compared. It needs less precision than the final run.
    fn trial_problem<'b>(&'b self, data: &'b InMemory<'b>) -> Problem<'b> {
        let whole = &self.problem;
        let steps = data.steps();
        // What a sample lacks must stay possible.
        let smoothing = if steps < whole.steps { Smoothing::Unseen } else { whole.m_step.smoothing };
        let trial =
            Problem { data, steps, m_step: MStep { smoothing, ..whole.m_step }, workers: data.workers, ..*whole };
        Problem {
            tolerance: whole.tolerance.max(trial.agreement() / 4.0),
            iterations: whole.iterations.min(LONGEST_TRIAL),
            is_rough: true,
            ..trial
        }
    }

    fn first_runs(&self, problem: &Problem<'_>) -> Result<Vec<Run>> {
        let starter = Starter::new(self.base, self.problem.data.sample(), self.problem.m_step)?;
        let given = usize::from(!problem.m_step.is_new);
        problem.attempt((0..self.starts).collect(), &|index: usize| {
            if index > 0 && problem.monitor.is_interrupted() {
                return Err(crate::error::Error::Invalid("training was interrupted".into()));
            }
            let model = if index < given { self.base.clone() } else { starter.start(index - given, self.seed)? };
            Run::new(model, problem)
        })
    }

    /// Carries the finalists on a sample over to all the data, and finishes the best.
    fn best_on_all_data(&self, finalists: &[Run]) -> Result<Run> {
        let problem = &self.problem;
        problem.monitor.begin(Stage::Final, 0.0);
        // Overfitting the sample explains a lead of about one for each parameter, and no more.
        let parameters = ParameterVector::new(self.base, problem.m_step.fixed).len() as f64;
        let is_close = |run: &&Run| run.objective() > finalists[0].objective() - parameters;
        let count =
            if problem.monitor.is_interrupted() { 1 } else { finalists.iter().take_while(is_close).count().max(1) };
        let mut runs = problem.attempt((0..count).collect(), &|place: usize| {
            // EM never leaves a start that has settled on one state, and the sample's windows began elsewhere.
            let model = &finalists[place].current.model;
            let model =
                model.with_rows(self.base.chain.start(), &rows::probabilities(&model.chain), &model.chain_values())?;
            Run::new(model, problem)?.advance(if count > 1 { SHORT_RUN } else { 0 }, problem)
        })?;
        runs.sort_by(Run::rank);
        problem.monitor.begin(Stage::Final, 1.0);
        runs.swap_remove(0).finish(problem)
    }

    /// Evenly spread windows of large data; whole sequences if their ends matter.
    fn sample(&self) -> Option<InMemory<'_>> {
        let data = self.problem.data.sample();
        let parameters = ParameterVector::new(self.base, self.problem.m_step.fixed).len();
        let wanted = (SAMPLE_EFFORT / effort_per_step(self.base)).max(SMALLEST_SAMPLE).max(20 * parameters);
        if data.steps() <= 2 * wanted || data.has_trees() {
            return None;
        }
        let ends_matter = self.base.chain.end().is_some()
            || self.base.chain.start().contains(&0.0)
            || !self.base.start_columns.is_empty();
        let length = if ends_matter { usize::MAX } else { wanted / SAMPLE_WINDOWS };
        let regions = data.whole_sequences();
        let most = (wanted as f64 / data.steps() as f64 * count_windows(&regions, length) as f64).ceil() as usize;
        let sample = data.subset(&spread_windows(&regions, length, most, &mut Random::seed_from_u64(self.seed)));
        (1..=data.steps() / 2).contains(&sample.steps()).then_some(sample)
    }
}
