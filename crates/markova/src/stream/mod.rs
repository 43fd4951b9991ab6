//! Live inference.

mod earlier;
mod fingerprint;
mod layout;
mod saved;

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;

use hmm_core::{Excerpt, LogLikelihoods, SavedLag, Source};
use hmm_model::{Distribution, Kind};

use crate::observations::{Checked, Given, bind_all, require_fixed_chain};
use crate::{
    Activity, Alphabet, Column, Ending, Error, Hmm, Lattice, Model, Observations, Planner, Result, Sequence,
    StreamOptions, Values,
};
use saved::{DAMAGED, Saved};

/// With durations, a stream begins with so many ages for each state, and takes more when a stay needs them.
const FIRST_AGES: usize = 32;

/// A sequence that is still arriving. Every answer uses only the observations so far.
///
/// Its memory is constant, and once it is under way a push allocates nothing, unless the model has covariates,
/// lags or durations.
pub struct Stream {
    model: Model,
    planner: Planner,
    engine: hmm_core::Stream,
    /// How many rows the context keeps.
    look_back: usize,
    /// The newest observations, for emissions that depend on earlier ones.
    context: Vec<Values>,
    /// The model's state for each state of the running chain.
    model_states: Vec<u32>,
    /// Scratch memory for a distribution over the running chain's states.
    chain_shares: Vec<f64>,
    /// The latest forecast, over the model's states.
    shares: Vec<f64>,
}

impl Hmm {
    /// A stream that filters and forecasts.
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with(StreamOptions::default())
    }

    /// A stream that also smooths with a lag, or decodes, as `options` say.
    pub fn stream_with(&self, options: StreamOptions) -> Result<Stream> {
        let hmm = self.for_streams(FIRST_AGES)?;
        Ok(Stream::new(&hmm, hmm.plan().stream_of_model(options, layout::model_states(hmm.model()))?))
    }

    /// The filtered distributions of whole sequences, one after another: the rows that a stream would give for each, and faster.
    ///
    /// There are none if the running chain has several states for one of the model's, as in Hamilton's form. Use a stream then.
    pub fn filter_all<'a>(
        &self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
    ) -> Result<Option<Lattice>> {
        let (states, sequences) = (self.model().states().len(), sequences.into_iter().map(Into::into));
        let hmm =
            if self.model().chain().stays().is_some() { Cow::Borrowed(self) } else { self.for_streams(FIRST_AGES)? };
        if !hmm.model().state_map().is_identity() {
            return Ok(None);
        }
        let checked = bind_all(hmm.model(), sequences)?;
        let sources: Vec<&dyn Source> = checked.iter().map(Checked::source).collect();
        let mut values = hmm_core::zeros(hmm.plan().cells(&sources)?);
        hmm.plan().filter_into(&sources, &mut values)?;
        self.record(&hmm);
        Ok(Some(Lattice::new(states, values)))
    }

    /// The model as a stream runs it. Durations get so many `ages`.
    fn for_streams(&self, ages: usize) -> Result<Cow<'_, Self>> {
        let model = self.model();
        Ok(match if model.has_horizon() { Cow::Owned(model.with_ages(ages)?) } else { model.for_streams()? } {
            Cow::Owned(model) => Cow::Owned(Self::with_planner(model, self.planner().clone())),
            Cow::Borrowed(_) => Cow::Borrowed(self),
        })
    }

    /// Carries on from [`Stream::save`] of this release or any earlier one. With the same release and backend, the
    /// results are identical to those of a stream that was never saved.
    pub fn resume(&self, bytes: &[u8]) -> Result<Stream> {
        self.resume_or_lag(bytes, None)
    }

    /// As [`Hmm::resume`], but a stream that had no lag gets one of 0, so that each push releases its filtered rows.
    pub fn resume_releasing(&self, bytes: &[u8]) -> Result<Stream> {
        self.resume_or_lag(bytes, Some(SavedLag { lag: 0, waiting: Vec::new() }))
    }

    fn resume_or_lag(&self, bytes: &[u8], usual_lag: Option<SavedLag>) -> Result<Stream> {
        let mut saved = Saved::from_bytes(&*self.model().for_streams()?, bytes)?;
        let hmm = self.for_streams(self.model().ages_in_row(saved.stream.model_states.len()))?;
        saved.lay_out(hmm.model()).ok_or(DAMAGED)?;
        saved.stream.lag = saved.stream.lag.or(usual_lag);
        let mut stream = Stream::new(&hmm, hmm.plan().resume(saved.stream)?);
        stream.resume_context(&saved.inputs, &saved.covariates).ok_or(DAMAGED)?;
        Ok(stream)
    }
}

impl Stream {
    /// The limit on a lag, or on an undecided stretch, times the number of states.
    pub const MAX_CELLS: usize = hmm_core::Stream::MAX_CELLS;

    fn new(hmm: &Hmm, engine: hmm_core::Stream) -> Self {
        let model = hmm.model();
        let column = |kind: Kind<'_>| match kind {
            Kind::Symbols(_) => Values::Codes(Vec::new()),
            Kind::Numbers(_) => Values::Numbers(Vec::new()),
        };
        // The distribution at the newest row needs that row itself, beside those that it looks back on.
        let is_conditional = model.covariates().len() > 0 || model.parts().iter().any(|part| part.lags().is_some());
        let look_back = model.look_back() + usize::from(is_conditional);
        Self {
            model: model.clone(),
            planner: hmm.planner().clone(),
            engine,
            look_back,
            context: kinds(model).map(column).collect(),
            model_states: layout::model_states(model),
            chain_shares: vec![0.0; model.chain().states()],
            shares: vec![0.0; model.states().len()],
        }
    }

    /// Fills the empty context with saved columns, unless one is missing or their lengths differ.
    fn resume_context(&mut self, inputs: &[Vec<f64>], covariates: &[(String, Vec<f64>)]) -> Option<()> {
        let covariate = |name: &str| covariates.iter().find(|saved| saved.0 == name).map(|saved| &saved.1);
        let columns = (0..self.model.width()).map(|input| inputs.get(input));
        let columns = columns.chain(self.model.covariates().map(|wanted| covariate(wanted.name)));
        let mut rows = None;
        for (values, saved) in self.context.iter_mut().zip(columns) {
            let saved = saved.filter(|saved| saved.len() == *rows.get_or_insert(saved.len()))?;
            match values {
                Values::Codes(codes) => codes.extend(saved.iter().map(|&code| code as u32)),
                _ => *values = Values::Numbers(saved.clone()),
            }
        }
        (rows.unwrap_or(0) <= self.engine.steps()).then_some(())
    }

    /// Tells `progress` what fraction of each long push or forecast is done. `Break` cancels the call, and the stream
    /// keeps the observations that it has taken by then.
    pub fn set_progress(&mut self, progress: impl Fn(f64) -> ControlFlow<()> + Send + Sync + 'static) {
        self.engine.set_progress(Arc::new(progress));
    }

    /// Takes in one observation or many.
    ///
    /// After an error the stream goes on as if the rejected observation had not come. If the model
    /// could not read it, nothing of this push was taken; otherwise those before it were, as
    /// [`Stream::steps`] shows. Positions in errors count from the start of the stream.
    #[inline]
    pub fn push<'a>(&mut self, observations: impl Into<Observations<'a>>) -> Result<()> {
        let given = observations.into().0;
        if let Given::Data(sequence) = &given
            && let Some(symbol) = self.model.bind_symbol(sequence)
        {
            return Ok(self.engine.push(&symbol)?);
        }
        self.push_any(given)
    }

    fn push_any(&mut self, given: Given<'_>) -> Result<()> {
        match given {
            Given::Logs(logs) => self.push_logs(&logs),
            Given::Data(sequence) => match self.model.bind_after(sequence, usize::from(self.continues(sequence))) {
                Ok(bound) if self.look_back == 0 && !self.model.has_horizon() || sequence.tree().is_some() => {
                    Ok(self.engine.push(&bound)?)
                }
                Ok(_) => self.push_in_context(sequence),
                Err(error) => Err(self.refuse(error, 0)),
            },
        }
    }

    /// Whether a push comes after the row that decided a varying start.
    fn continues(&self, sequence: Sequence<'_>) -> bool {
        self.model.start_varies() && self.steps() > 0 && sequence.tree().is_none()
    }

    /// The observations behind log-likelihoods are unknown, so later ones have nothing to look back on.
    fn push_logs(&mut self, logs: &LogLikelihoods<'_>) -> Result<()> {
        require_fixed_chain(&self.model)?;
        let before = self.steps();
        let pushed = self.engine.push(logs);
        if self.steps() > before {
            self.keep_context(0);
        }
        Ok(pushed?)
    }

    /// The error's position counts from the start of so many rows of `context`.
    #[cold]
    fn refuse(&mut self, mut error: hmm_model::Error, context: usize) -> Error {
        self.engine.forget_released();
        if let hmm_model::Error::Observation { position, .. } = &mut error {
            *position = *position + self.steps() - context;
        }
        error.into()
    }

    fn push_in_context(&mut self, sequence: Sequence<'_>) -> Result<()> {
        let (known, before) = (Sequence::from(&self.context).steps(), self.steps());
        for (at, (values, kind)) in self.context.iter_mut().zip(kinds(&self.model)).enumerate() {
            match (values, kind) {
                (Values::Codes(codes), Kind::Symbols(alphabet)) => append_codes(codes, sequence.column(at), alphabet),
                (Values::Numbers(numbers), _) => numbers.extend(sequence.values(at)),
                _ => {}
            }
        }
        let pushed = self.push_context_from(known);
        self.keep_context(known + self.steps() - before);
        pushed
    }

    /// Pushes the rows of the context from the `first` on. If the model cannot read them, it takes none.
    fn push_context_from(&mut self, first: usize) -> Result<()> {
        self.engine.forget_released();
        let mut done = 0;
        loop {
            let bound = match self.model.bind_after(Sequence::from(&self.context), first) {
                Ok(bound) => bound,
                Err(error) => return Err(self.refuse(error, first)),
            };
            if !self.model.has_horizon() {
                return Ok(self.engine.push(&bound)?);
            }
            // The checks come at fixed steps, so that neither the pushes nor a resume decide when the ages grow.
            let period = self.model.steps_between_checks();
            let ages = loop {
                if done == bound.steps() {
                    return Ok(());
                }
                let since_check = self.steps() % period;
                if since_check == 0
                    && let Some(ages) = self.ages_needed(0)?
                {
                    break ages;
                }
                let end = bound.steps().min(done + period - since_check);
                self.engine.append(&Excerpt(&bound, done..end))?;
                done = end;
            };
            self.lengthen(ages)?;
        }
    }

    /// See [`Model::ages_needed`].
    fn ages_needed(&self, ahead: usize) -> Result<Option<usize>> {
        let needed = self.model.ages_needed(&self.engine.filtered_logs(), ahead);
        Ok(needed.map_err(|error| hmm_core::Error::Invalid(format!("position {}: {error}", self.steps() + 1)))?)
    }

    /// Goes on with a chain of so many `ages`.
    #[cold]
    fn lengthen(&mut self, ages: usize) -> Result<()> {
        let model = self.model.with_ages(ages)?;
        let mut saved = Saved::new(&self.model, Vec::new(), layout::moves(&self.model), self.engine.save());
        saved.lay_out(&model).ok_or(DAMAGED)?;
        self.planner.plan(model.chain()).resume(saved.stream)?.replace(&mut self.engine);
        self.model_states = layout::model_states(&model);
        self.chain_shares.resize(self.model_states.len(), 0.0);
        self.model = model;
        Ok(())
    }

    /// Gives durations the ages that a forecast needs.
    #[inline]
    fn prepare_forecast(&mut self, ahead: usize) -> Result<()> {
        if ahead > 1
            && self.model.has_horizon()
            && let Some(ages) = self.ages_needed(ahead.saturating_add(self.model.steps_between_checks()))?
        {
            self.lengthen(ages)?;
        }
        Ok(())
    }

    /// Keeps just the observations that the one at `end` can look back on.
    fn keep_context(&mut self, end: usize) {
        for values in &mut self.context {
            match values {
                Values::Codes(codes) => keep_before(codes, end, self.look_back),
                Values::Numbers(numbers) => keep_before(numbers, end, self.look_back),
                Values::ByteCodes(_) => {}
            }
        }
    }

    /// Starts a new sequence, with the same options and memory.
    pub fn reset(&mut self) {
        self.engine.reset();
        self.keep_context(0);
    }

    /// The options that it was opened with, which a saved stream keeps.
    pub fn options(&self) -> StreamOptions {
        self.engine.options()
    }

    /// The number of observations taken in.
    pub fn steps(&self) -> usize {
        self.engine.steps()
    }

    /// `P(zₜ = j | x₁…xₜ)` for the newest step, or the start probabilities before the first.
    #[inline]
    pub fn filtered(&mut self) -> &[f64] {
        // A stream never takes in an observation that leaves no state alive.
        self.forecast(0).unwrap_or_default()
    }

    /// `log P(x₁…xₜ)`. End probabilities are not applied.
    pub fn log_likelihood(&self) -> f64 {
        self.engine.log_likelihood()
    }

    /// `log P(xₜ | x₁…xₜ₋₁)` for the newest observation: an anomaly score, low where it was a surprise.
    pub fn log_predictive(&self) -> f64 {
        self.engine.log_predictive()
    }

    /// `P(zₜ₊ₕ = j | x₁…xₜ)` for `h = ahead`, given that the sequence goes on that long.
    #[inline]
    pub fn forecast(&mut self, ahead: usize) -> Result<&[f64]> {
        if self.shares.len() == self.chain_shares.len() {
            self.engine.forecast(ahead, &mut self.shares)?;
            return Ok(&self.shares);
        }
        self.prepare_forecast(ahead)?;
        self.engine.forecast(ahead, &mut self.chain_shares)?;
        self.shares.fill(0.0);
        for (&state, share) in self.model_states.iter().zip(&self.chain_shares) {
            self.shares[state as usize] += share;
        }
        self.shares.iter_mut().for_each(|share| *share = share.min(1.0));
        Ok(&self.shares)
    }

    /// The expected value of each of the model's columns, `ahead` steps on. Symbols and angles have none.
    pub fn forecast_mean(&mut self, ahead: usize) -> Result<Vec<Option<f64>>> {
        Ok(self.forecast_observations(ahead)?.into_iter().map(|column| column?.mean()).collect())
    }

    /// The distribution of each of the model's columns, `ahead` steps on; see [`Model::forecast`]. Symbols have none.
    pub fn forecast_observations(&mut self, ahead: usize) -> Result<Vec<Option<Distribution<'_>>>> {
        self.prepare_forecast(ahead)?;
        let mut shares = |ahead: usize| {
            self.engine.forecast(ahead, &mut self.chain_shares)?;
            Ok(self.chain_shares.clone())
        };
        Ok(self.model.forecast((&self.context).into(), ahead, &mut shares)?)
    }

    /// With a [lag](StreamOptions::lag) L: the rows `P(zₜ = j | x₁…xₜ₊L)` that the last push released.
    pub fn smoothed(&self) -> std::slice::ChunksExact<'_, f64> {
        self.smoothed_values().chunks_exact(self.model.states().len())
    }

    /// The rows of [`Stream::smoothed`], one after another.
    pub fn smoothed_values(&self) -> &[f64] {
        self.engine.smoothed()
    }

    /// When [decoding](StreamOptions::undecided): the next states of the Viterbi path, which the last
    /// push made certain.
    pub fn decided(&self) -> &[u32] {
        self.engine.decided()
    }

    /// What has not been released yet, if the sequence ends here. The stream can still go on.
    pub fn ending(&mut self) -> Result<Ending> {
        Ok(self.engine.ending()?)
    }

    /// What has been done so far, including whether the guard handed over to a fallback.
    pub fn activity(&self) -> Activity {
        self.engine.activity()
    }

    /// All that the stream knows, for [`Hmm::resume`] in this release or any later one.
    pub fn save(&self) -> Vec<u8> {
        let column = |values: &Values| match values {
            Values::Codes(codes) => codes.iter().copied().map(f64::from).collect(),
            Values::Numbers(numbers) => numbers.clone(),
            Values::ByteCodes(_) => Vec::new(),
        };
        let context = self.context.iter().map(column).collect();
        Saved::new(&self.model, context, layout::moves(&self.model), self.engine.save()).to_bytes()
    }
}

/// What each column of a model's sequences holds.
fn kinds(model: &Model) -> impl Iterator<Item = Kind<'_>> {
    let covariates = model.covariates().map(|_| Kind::Numbers(hmm_model::Domain::COVARIATE));
    model.inputs().map(|input| input.kind).chain(covariates)
}

fn keep_before<T>(values: &mut Vec<T>, end: usize, count: usize) {
    values.truncate(end);
    values.drain(..end.saturating_sub(count));
}

/// `column` has been checked against `alphabet`.
fn append_codes(codes: &mut Vec<u32>, column: Column<'_>, alphabet: &Alphabet) {
    // Ambiguous and missing values count down from the largest code, in either width.
    let widen = |byte: u8| if byte >= Alphabet::NO_LETTER { byte as i8 as u32 } else { byte.into() };
    match column {
        Column::Codes(given) => codes.extend(given),
        Column::ByteCodes(bytes) => codes.extend(bytes.iter().copied().map(widen)),
        Column::Letters(letters) => {
            codes.extend(letters.iter().map(|&letter| widen(alphabet.letter_codes()[usize::from(letter)])))
        }
        Column::Words(words) => codes.extend(words.iter().filter_map(|word| alphabet.code(word))),
        _ => {}
    }
}
