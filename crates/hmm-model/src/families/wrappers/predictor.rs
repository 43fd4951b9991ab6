//! The part of a [regression](super::regression) that is the same for every distribution: its linear predictor,
//! exposure and trials.

use std::borrow::Cow;

use super::steps::Steps;
use crate::data::{Domain, Sequence};
use crate::error::{Result, shown};
use crate::families::effects::{Effects, column_extremes};
use crate::families::family::Fault;
use crate::families::mean_link::MeanLink;
use crate::families::update::Update;
use crate::numerics::math::log;
use crate::numerics::{extremes, has_missing};
use crate::parameters::{Parameter, Reader};
use crate::scoring;

const MOST_TRIALS: usize = u32::MAX as usize;

#[derive(Clone, Copy, Debug)]
enum Trials {
    Fixed(f64),
    /// The index of their column.
    Column(usize),
}

/// Columns are numbered as the family gets them: the one that it describes, then the [`covariates`](Self::covariates).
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
pub(super) struct PredictorBlock<'a> {
    /// NaN where the value says nothing: without exposure, a count is 0 in every state.
    pub values: Cow<'a, [f64]>,
    pub design: Vec<f64>,
    log_exposures: Option<Vec<f64>>,
    pub trials: Cow<'a, [f64]>,
}

impl PredictorBlock<'_> {
    /// Returns `None` if no value says anything.
    pub fn steps(&self) -> Option<Steps<'_>> {
        Steps::new(&self.values, Some(&self.trials))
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

    /// Whether η differs between steps.
    pub fn varies(&self) -> bool {
        self.effects.count() > 0 || self.exposure.is_some()
    }

    /// Whether the trials differ between steps.
    pub fn has_column_of_trials(&self) -> bool {
        matches!(self.trials, Some(Trials::Column(_)))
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

    /// Whether a row has all its covariates, and some exposure.
    pub fn has_eta(&self, row: &[f64]) -> bool {
        !row[1..].iter().any(|value| value.is_nan()) && self.exposure.is_none_or(|column| row[column] > 0.0)
    }

    /// A state's parameters and trials in one row, unless a covariate is missing.
    pub fn parameters_for_row(&self, state: usize, row: &[f64]) -> Option<Vec<f64>> {
        if row[1..].iter().any(|value| value.is_nan()) {
            return None;
        }
        let eta = self.exposure.map_or(0.0, |column| log(row[column])) + self.effects.sum(state, &row[1..]);
        let trials = if let Some(Trials::Column(column)) = self.trials { row[column] } else { self.usual_trials() };
        let mut parameters = Vec::with_capacity(self.keys.len() + 1);
        self.parameters_at(state, eta, trials, &mut parameters);
        Some(parameters)
    }

    pub fn block<'a>(&self, sequence: Sequence<'a>) -> PredictorBlock<'a> {
        let steps = sequence.steps();
        let mut design = vec![0.0; (self.effects.count() + 1) * steps];
        let columns = (1..=self.effects.count()).map(|column| sequence.numbers(column));
        scoring::write_design(columns, &self.effects.centres, &mut design);
        let mut values = Cow::from(sequence.numbers(0));
        let log_exposures = self.exposure.map(|column| {
            let mut logs = sequence.numbers(column).to_vec();
            let values = values.to_mut();
            hmm_vector::fastest(
                #[inline(always)]
                || {
                    for (exposure, value) in logs.iter_mut().zip(values) {
                        *value = if *exposure > 0.0 { *value } else { f64::NAN };
                        *exposure = log(*exposure);
                    }
                },
            );
            logs
        });
        let trials = match self.trials {
            Some(Trials::Column(column)) => sequence.numbers(column).into(),
            Some(Trials::Fixed(count)) => vec![count; steps].into(),
            None => design[..steps].to_vec().into(),
        };
        PredictorBlock { values, design, log_exposures, trials }
    }

    /// Writes a state's η at each step, and each step's [factor](crate::Shift::factor).
    pub fn write_etas(&self, state: usize, block: &PredictorBlock<'_>, etas: &mut [f64], factors: &mut [f64]) {
        match &block.log_exposures {
            Some(logs) => etas.copy_from_slice(logs),
            None => etas.fill(0.0),
        }
        hmm_vector::fastest(
            #[inline(always)]
            || self.effects.add_sums(state, &block.design, etas),
        );
        if self.varies() && self.mean.1.has_factor() {
            let factors = &mut factors[..etas.len()];
            factors.copy_from_slice(etas);
            hmm_vector::exponentiate(factors);
        } else {
            factors.fill(1.0);
        }
    }

    /// For each state, bounds between which η lies at every step of a sequence in any layout.
    pub fn eta_bounds(&self, sequence: Sequence<'_>) -> Vec<[f64; 2]> {
        let exposures = self.exposure.map(|column| column_extremes(sequence, column, 0f64.next_up()).map(log));
        let mut bounds = vec![exposures.unwrap_or_default(); self.states()];
        self.effects.add_bounds(sequence.select(1..sequence.width()), &mut bounds);
        bounds
    }

    pub fn first_fault(&self, sequence: Sequence<'_>) -> Option<Fault> {
        if self.is_plainly_right(sequence) {
            return None;
        }
        let values = sequence.numbers(0);
        let missing = Fault::first_missing(sequence, 1..sequence.width(), &|step| !values[step].is_nan());
        let wrong = (0..values.len()).find_map(|step| {
            let (column, cause) = self.fault_in_row(values[step], &|column| sequence.numbers(column)[step])?;
            Some(Fault { step, column, cause: format!("{cause}; correct it or leave it out") })
        });
        missing.into_iter().chain(wrong).min_by_key(|fault| fault.step)
    }

    /// A check in vectors, which spares nearly every block the search for a fault.
    fn is_plainly_right(&self, sequence: Sequence<'_>) -> bool {
        let values = sequence.numbers(0);
        let fits_trials = match self.trials {
            None => true,
            Some(Trials::Fixed(count)) => extremes(values, 0.0)[1] <= count,
            Some(Trials::Column(column)) => {
                let trials = sequence.numbers(column);
                let exceeds = values.iter().zip(trials).fold(false, |any, (value, trials)| any | (value > trials));
                !exceeds && Domain::COUNT.admits_all(trials)
            }
        };
        fits_trials
            && self.exposure.is_none_or(|column| extremes(sequence.numbers(column), f64::MIN)[0] > 0.0)
            && !(1..sequence.width()).any(|column| has_missing(sequence.numbers(column)))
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

    /// Moves a state's effects by one step of scoring, and sets its intercept. The family's M-step has just been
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
