//! The part of a [regression](super::regression) that is the same for every distribution: its linear predictor,
//! exposure and trials.

use crate::data::{Domain, Sequence};
use crate::error::{Result, shown};
use crate::families::effects::Effects;
use crate::families::family::Fault;
use crate::families::mean_link::MeanLink;
use crate::families::update::Update;
use crate::parameters::{Parameter, Reader};
use crate::scoring;

const MOST_TRIALS: usize = u32::MAX as usize;

#[derive(Clone, Copy, Debug)]
enum Trials {
    Fixed(f64),
    /// The index of their column.
    Column(usize),
}

/// Columns are numbered as the family gets them: its own, then the [`covariates`](Self::covariates).
#[derive(Debug)]
pub(super) struct Predictor {
    keys: &'static [&'static str],
    /// `parameters[state * keys + key]`, at the centres.
    parameters: Vec<f64>,
    /// The index of the key that η moves, and how.
    pub mean: (usize, MeanLink),
    is_count: bool,
    pub effects: Effects,
    exposure: Option<usize>,
    trials: Option<Trials>,
    /// The columns of the effects, of the exposure and of the trials.
    pub covariates: Vec<String>,
}

/// What some steps give every state's distribution.
pub(super) struct Block<'a> {
    pub values: &'a [f64],
    pub design: Vec<f64>,
    log_exposures: Vec<f64>,
    pub trials: Vec<f64>,
}

impl Block<'_> {
    /// Whether the step's value says anything. Without exposure, a count is 0 in every state.
    pub fn is_informative(&self, step: usize) -> bool {
        !self.values[step].is_nan() && self.log_exposures[step] > f64::NEG_INFINITY
    }
}

impl Predictor {
    pub fn read(
        reader: &mut Reader<'_>,
        family: &str,
        keys: &'static [&'static str],
        mean: (usize, MeanLink),
        domain: Domain,
        has_trials: bool,
    ) -> Result<Self> {
        if reader.length(keys[0], 1)? > 1 {
            let cause = format!("a {family} part with effects, exposure or trials reads one column");
            return Err(reader.error("columns", None, format!("{cause}; give each column a part of its own")));
        }
        let arrays = keys.iter().map(|key| reader.numbers(key, &[(1, "columns")])).collect::<Result<Vec<_>>>()?;
        let parameters = (0..reader.states()).flat_map(|state| arrays.iter().map(move |array| array[state])).collect();
        let effects = Effects::read(reader, 1)?;
        let mut covariates = effects.names.clone();
        let mut add_column = |name: String| {
            covariates.push(name);
            covariates.len()
        };
        let exposure = reader.word("exposure")?.map(&mut add_column);
        let trials = match reader.parameters.get("trials") {
            Some(Parameter::Word(name)) => Some(Trials::Column(add_column(name.clone()))),
            _ => reader.count("trials", MOST_TRIALS)?.map(|count| Trials::Fixed(count as f64)),
        };
        if has_trials && trials.is_none() {
            let cause = format!("the {family} family needs them; give their number, or the name of their column");
            return Err(reader.error("trials", None, cause));
        }
        Ok(Self { keys, parameters, mean, is_count: domain.is_whole(), effects, exposure, trials, covariates })
    }

    pub fn states(&self) -> usize {
        self.parameters.len() / self.keys.len()
    }

    /// The parameter that η moves, at the centres.
    pub fn intercept(&self, state: usize) -> f64 {
        self.parameters[state * self.keys.len() + self.mean.0]
    }

    /// The number of trials, or 1 where it differs between steps.
    pub fn usual_trials(&self) -> f64 {
        if let Some(Trials::Fixed(count)) = self.trials { count } else { 1.0 }
    }

    /// Writes a state's parameters under η, and then the trials.
    #[inline]
    pub fn parameters_at(&self, state: usize, eta: f64, trials: f64, out: &mut Vec<f64>) {
        out.clear();
        out.extend_from_slice(&self.parameters[state * self.keys.len()..][..self.keys.len()]);
        out[self.mean.0] = self.mean.1.shift(out[self.mean.0], eta);
        out.push(trials);
    }

    /// The same for one row, unless a covariate is missing.
    pub fn parameters_for_row(&self, state: usize, row: &[f64]) -> Option<Vec<f64>> {
        if row[1..].iter().any(|value| value.is_nan()) {
            return None;
        }
        let block = self.block(Sequence::row(row));
        let mut eta = [0.0];
        self.write_etas(state, &block, &mut eta);
        let mut parameters = Vec::new();
        self.parameters_at(state, eta[0], block.trials[0], &mut parameters);
        Some(parameters)
    }

    pub fn block<'a>(&self, sequence: Sequence<'a>) -> Block<'a> {
        let steps = sequence.steps();
        let mut design = vec![0.0; (self.effects.count() + 1) * steps];
        let columns = (1..=self.effects.count()).map(|column| sequence.numbers(column));
        scoring::write_design(columns, &self.effects.centres, &mut design);
        let log_exposures = match self.exposure {
            Some(column) => sequence.values(column).map(libm::log).collect(),
            None => vec![0.0; steps],
        };
        let trials = match self.trials {
            Some(Trials::Column(column)) => sequence.numbers(column).to_vec(),
            _ => vec![self.usual_trials(); steps],
        };
        Block { values: sequence.numbers(0), design, log_exposures, trials }
    }

    pub fn write_etas(&self, state: usize, block: &Block<'_>, etas: &mut [f64]) {
        etas.copy_from_slice(&block.log_exposures);
        for (effects, covariate) in self.effects.values.iter().zip(block.design.chunks_exact(etas.len()).skip(1)) {
            scoring::add_scaled(etas, effects[state], covariate);
        }
    }

    pub fn first_fault(&self, sequence: Sequence<'_>) -> Option<Fault> {
        let values = sequence.numbers(0);
        let missing = Fault::first_missing(sequence, 1..sequence.width(), &|step| !values[step].is_nan());
        let wrong = (0..values.len()).find_map(|step| {
            let (column, cause) = self.fault_in_row(values[step], &|column| sequence.numbers(column)[step])?;
            Some(Fault { step, column, cause: format!("{cause}; correct it or leave it out") })
        });
        missing.into_iter().chain(wrong).min_by_key(|fault| fault.step)
    }

    /// A missing value fails every comparison here, and so passes.
    fn fault_in_row(&self, value: f64, cell: &dyn Fn(usize) -> f64) -> Option<(usize, String)> {
        if let Some(column) = self.exposure {
            let exposure = cell(column);
            if exposure < 0.0 {
                return Some((column, format!("an exposure cannot be {}", shown(exposure))));
            }
            if exposure == 0.0 && (value > 0.0 || value == 0.0 && !self.is_count) {
                return Some((column, format!("an exposure of 0 cannot give the value {}", shown(value))));
            }
        }
        let trials = match self.trials? {
            Trials::Fixed(count) => count,
            Trials::Column(column) if Domain::COUNT.admits(cell(column)) => cell(column),
            Trials::Column(column) => return Some((column, format!("{} is no number of trials", shown(cell(column))))),
        };
        (value > trials).then(|| (0, format!("{} is more than the {} trials", shown(value), shown(trials))))
    }

    /// Moves a state's effects by one step of scoring, and sets its intercept. The family's own M-step has just been
    /// done at `usual_eta`.
    pub fn score(&self, state: usize, sums: &[f64], usual_eta: f64, update: &mut Update<'_>) {
        let (mean_key, link) = self.mean;
        let key = self.keys[mean_key];
        let intercept_is_free = update.is_free(key, state);
        // Without an intercept to take up a covariate's mean, an effect moves η by its distance from the centre.
        let deviation = |(at, key): (usize, &String)| {
            let covariate = update.column(1 + at);
            let origin = if intercept_is_free { covariate.mean } else { self.effects.centres[at] };
            update.is_free(key, state).then(|| covariate.distance_from(origin))
        };
        let deviations: Vec<Option<f64>> = self.effects.keys.iter().enumerate().map(deviation).collect();
        let longest = if link == MeanLink::Add { f64::INFINITY } else { scoring::LONGEST_STEP };
        let step = scoring::step(sums, &deviations, intercept_is_free, longest);
        for (key, change) in self.effects.keys.iter().zip(&step.effects) {
            update.row(key, state).into_iter().for_each(|row| row[0] += change);
        }
        let Some([intercept]) = update.row(key, state) else { return };
        if !self.is_count {
            *intercept = link.shift(*intercept, -usual_eta - step.mean);
            return;
        }
        // The families of counts estimate their mean from the average count, which does not allow for η.
        *intercept = link.shift(self.intercept(state), self.level_change(state, step.level, usual_eta) - step.mean);
    }

    /// Scoring gives a change in η. Made along the tangent of the link, it is exact where all steps share one mean.
    fn level_change(&self, state: usize, level: f64, usual_eta: f64) -> f64 {
        let log_ratio = |change: f64| libm::log1p(change.clamp(-0.999, 1e3));
        if self.mean.1 != MeanLink::LogOdds {
            return if self.intercept(state) < 1e-200 { level.clamp(0.0, 1.0) } else { log_ratio(level) };
        }
        let probability = MeanLink::LogOdds.shift(self.intercept(state), usual_eta);
        log_ratio((1.0 - probability) * level) - log_ratio(-probability * level)
    }
}
