//! Running EM from many starts, and spending the effort on those that lead.
//!
//! On small data every start runs to the end. Otherwise the worse half is set aside after each round, and on
//! large data the rounds use only a sample. Effort is counted in operations, so no clock affects the result.

use hmm_core::Chain;
use rand::SeedableRng;

use super::data::Data;
use super::fit::Starts;
use super::run::{Course, Run};
use super::seeds::{Seeds, spread_windows};
use super::step::Rules;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::sample::Random;
use crate::update::Smoothing;

/// The effort of a round, unless that would give each run fewer than [`SHORT_RUN`] iterations.
const ROUND_EFFORT: usize = 300_000_000;
const SHORT_RUN: usize = 10;
/// The effort of one iteration on a sample.
const SAMPLE_EFFORT: usize = 2_000_000;
const SMALLEST_SAMPLE: usize = 20_000;
const SAMPLE_PIECES: usize = 24;
/// This many runs are carried to the end.
const FINALISTS: usize = 3;

/// About the nanoseconds that one observation costs in an E-step.
fn effort_per_step(model: &Model) -> usize {
    let states = model.states().len();
    let parts = model
        .parts
        .iter()
        .map(|part| if part.categorical().is_some() { states } else { 4 * states + part.family.statistics() });
    8 + model.chain.transitions().edge_count() / 2 + parts.sum::<usize>()
}

fn effort(model: &Model, data: &Data<'_>) -> usize {
    20_000
        + data.steps() * effort_per_step(model)
        + 30 * model.parts.iter().map(|part| part.family.statistics()).sum::<usize>()
}

/// Whether two runs have found the same optimum.
fn agree(a: &Run, b: &Run, data: &Data<'_>) -> bool {
    a.collapse.is_some() == b.collapse.is_some()
        && (a.log_likelihood() - b.log_likelihood()).abs() <= 1e-6 * data.steps().max(10_000) as f64
}

/// Runs, the best first, and why the first one to drop out did so.
#[derive(Default)]
struct Field {
    runs: Vec<Run>,
    failure: Option<Error>,
}

impl Field {
    /// A start that fails drops out, but cancelling stops them all.
    fn admit(&mut self, run: Result<Run>) -> Result<()> {
        match run {
            Ok(run) => self.runs.push(run),
            Err(error @ Error::Inference(hmm_core::Error::Cancelled)) => return Err(error),
            Err(error) => _ = self.failure.get_or_insert(error),
        }
        Ok(())
    }

    /// Goes on until the best `finalists` are finished.
    fn race(&mut self, finalists: usize, course: &Course<'_>) -> Result<()> {
        let (mut leaders, mut least) = (self.runs.len(), SHORT_RUN);
        loop {
            let unfinished = self.runs.iter().take(leaders).filter(|run| !run.is_finished(course)).count();
            if unfinished == 0 && leaders <= finalists || self.runs.is_empty() {
                return Ok(());
            }
            let iterations = least.max(ROUND_EFFORT / effort(&self.runs[0].model, course.data) / unfinished.max(1));
            for (place, mut run) in std::mem::take(&mut self.runs).into_iter().enumerate() {
                let outcome = run.advance(if place < leaders { iterations } else { 0 }, course);
                self.admit(outcome.map(|()| run))?;
            }
            self.runs.sort_by(Run::rank);
            (leaders, least) = ((leaders / 2).max(finalists), least.saturating_mul(2));
        }
    }

    fn starts(&self, course: &Course<'_>, tried: usize) -> Starts {
        let finished = self.runs.iter().filter(|run| run.is_finished(course));
        Starts {
            tried,
            finished: finished.clone().count(),
            agreed: finished.filter(|run| agree(run, &self.runs[0], course.data)).count(),
        }
    }

    fn winner(self) -> Result<Run> {
        self.runs
            .into_iter()
            .next()
            .ok_or_else(|| self.failure.unwrap_or_else(|| Error::Invalid("no start was tried".into())))
    }
}

pub(super) struct Search<'a> {
    /// The flat model, or the one that was given.
    pub base: &'a Model,
    /// Whether the base is itself the first start.
    pub given: bool,
    pub starts: usize,
    pub seed: u64,
    pub course: Course<'a>,
}

impl Search<'_> {
    pub fn run(&self) -> Result<(Run, Starts)> {
        if let Some(sample) = self.sample().filter(|_| self.starts > 1) {
            // What the sample lacks must stay possible.
            let rules = Rules { smoothing: Smoothing::Unseen, ..self.course.rules };
            let course = Course {
                data: &sample,
                rules,
                tolerance: Some(1e-7 * sample.steps() as f64),
                iterations: self.course.iterations.min(300),
                ..self.course
            };
            let heats = self.heats(&course)?;
            let mut last = Field::default();
            for (place, run) in heats.runs.iter().enumerate().take(FINALISTS) {
                if !heats.runs[..place].iter().any(|better| agree(better, run, &sample)) {
                    last.admit(self.restarted(&run.model).and_then(|model| Run::new(model, &self.course)))?;
                }
            }
            last.race(1, &self.course)?;
            if last.runs.first().is_some_and(|best| best.collapse.is_none()) {
                return Ok((last.winner()?, heats.starts(&course, self.starts)));
            }
        }
        let field = self.heats(&self.course)?;
        let starts = field.starts(&self.course, self.starts);
        Ok((field.winner()?, starts))
    }

    fn heats(&self, course: &Course<'_>) -> Result<Field> {
        let mut field = Field::default();
        if self.given {
            field.admit(Run::new(self.base.clone(), course))?;
        }
        let wanted = self.starts - usize::from(self.given);
        if wanted > 0 {
            let seeds = Seeds::new(self.base, self.course.data, self.course.rules);
            for index in 0..wanted {
                field.admit(seeds.start(index, self.seed).and_then(|model| Run::new(model, course)))?;
            }
        }
        field.race(FINALISTS, course)?;
        Ok(field)
    }

    /// Evenly spread pieces of large data; whole sequences if their ends matter.
    fn sample(&self) -> Option<Data<'_>> {
        let (data, chain) = (self.course.data, &self.base.chain);
        let parameters = self.course.rules.fixed.free_parameters(self.base);
        let wanted = (SAMPLE_EFFORT / effort_per_step(self.base)).max(SMALLEST_SAMPLE).max(20 * parameters);
        if data.steps() <= 2 * wanted {
            return None;
        }
        let whole = chain.end().is_some() || chain.start().contains(&0.0);
        let length = if whole { usize::MAX } else { wanted / SAMPLE_PIECES };
        let tiles: usize = data.wholes().map(|window| window.1.len().div_ceil(length)).sum();
        let most = (wanted as f64 / data.steps() as f64 * tiles as f64).ceil() as usize;
        let sample = data.subset(&spread_windows(data.wholes(), length, most, &mut Random::seed_from_u64(self.seed)));
        (1..data.steps() / 2 + 1).contains(&sample.steps()).then_some(sample)
    }

    /// The model with the base's start, since EM never leaves a start that has settled on one state.
    fn restarted(&self, model: &Model) -> Result<Model> {
        let start = if model.stationary { model.chain.start() } else { self.base.chain.start() };
        Ok(Model { chain: Chain::new(start, model.chain.transitions().clone(), model.chain.end())?, ..model.clone() })
    }
}
