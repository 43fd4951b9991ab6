//! Live inference.

use std::borrow::Cow;

use hmm_core::{Excerpt, LogLikelihoods, SavedStream, Source};
use hmm_model::{Distribution, Kind, Parameter};
use serde::{Deserialize, Serialize};

use crate::observations::{Given, require_fixed_chain};
use crate::{
    Activity, Alphabet, Column, Ending, Error, Hmm, Model, Observations, Result, Sequence, StreamOptions, Values,
    folding,
};

static CHECKSUM: crc::Crc<u64> = crc::Crc::<u64>::new(&crc::CRC_64_XZ);
/// Changes whenever the layout of a saved stream does.
const SAVED_FORMAT: u32 = 2;

/// A sequence that is still arriving. Every answer uses only the observations so far.
///
/// Its memory is constant, and once it is under way a push allocates nothing, unless the model has covariates
/// or lags.
pub struct Stream {
    model: Model,
    engine: hmm_core::Stream,
    /// How many rows the context keeps.
    look_back: usize,
    /// The newest observations, for emissions that depend on earlier ones.
    context: Vec<Values>,
    /// For each state of the model's chain.
    shares: Vec<f64>,
    /// What the last push released, if the chain's states are histories.
    folded: Option<Folded>,
}

#[derive(Default)]
struct Folded {
    smoothed: Vec<f64>,
    decided: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    format: u32,
    model: u64,
    engine: SavedStream,
    /// The newest values of each column. A symbol is held as its code.
    context: Vec<Vec<f64>>,
}

impl Hmm {
    /// A stream that filters and forecasts.
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with(StreamOptions::default())
    }

    /// A stream that also smooths with a lag, or decodes, as `options` say.
    pub fn stream_with(&self, options: StreamOptions) -> Result<Stream> {
        let hmm = self.for_streams();
        Ok(Stream::new(hmm.model(), hmm.plan().stream(options)?, &[]))
    }

    fn for_streams(&self) -> Cow<'_, Self> {
        match self.model().for_streams() {
            Cow::Owned(model) => Cow::Owned(Self::with_planner(model, self.planner().clone())),
            Cow::Borrowed(_) => Cow::Borrowed(self),
        }
    }

    /// Carries on from [`Stream::save`], with identical results.
    pub fn resume(&self, bytes: &[u8]) -> Result<Stream> {
        let saved = postcard::de_flavors::crc::from_bytes_u64::<Saved>(bytes, CHECKSUM.digest()).ok();
        let saved = saved.filter(|saved| saved.format == SAVED_FORMAT);
        let saved = saved.ok_or(Error::SavedStream("the bytes are damaged, or from another version of markova"))?;
        let hmm = self.for_streams();
        if saved.model != fingerprint(hmm.model()) {
            return Err(Error::SavedStream("it was saved with a different model; load that one"));
        }
        Ok(Stream::new(hmm.model(), hmm.plan().resume(saved.engine)?, &saved.context))
    }
}

impl Stream {
    /// The limit on a lag, or on an undecided stretch, times the number of states.
    pub const MAX_CELLS: usize = hmm_core::Stream::MAX_CELLS;

    fn new(model: &Model, engine: hmm_core::Stream, saved_context: &[Vec<f64>]) -> Self {
        let column = |(at, kind): (usize, Kind<'_>)| {
            let values = saved_context.get(at).cloned().unwrap_or_default();
            match kind {
                Kind::Symbols(_) => Values::Codes(values.into_iter().map(|code| code as u32).collect()),
                Kind::Numbers(_) => Values::Numbers(values),
            }
        };
        let context = kinds(model).enumerate().map(column).collect();
        let shares = vec![0.0; model.chain().states()];
        // The distribution at the newest row needs that row itself, beside those that it looks back on.
        let is_conditional = model.covariates().len() > 0 || model.parts().iter().any(|part| part.lags().is_some());
        let look_back = model.look_back() + usize::from(is_conditional);
        let folded = (model.histories_per_state() > 1).then(Folded::default);
        Self { model: model.clone(), engine, look_back, context, shares, folded }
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
            && self.folded.is_none()
            && let Some(symbol) = self.model.bind_symbol(sequence)
        {
            return Ok(self.engine.push(&symbol)?);
        }
        self.push_any(given)
    }

    fn push_any(&mut self, given: Given<'_>) -> Result<()> {
        match given {
            Given::Logs(logs) => self.push_logs(&logs),
            Given::Data(sequence) => match self.model.bind(sequence) {
                Ok(bound) if self.look_back == 0 && self.folded.is_none() || sequence.tree().is_some() => {
                    Ok(self.engine.push(&bound)?)
                }
                Ok(_) => self.push_in_context(sequence),
                Err(error) => Err(self.refuse(error, 0)),
            },
        }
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

    fn fold_released(&mut self) {
        if let Some(folded) = &mut self.folded {
            folded.smoothed = folding::probabilities(&self.model, self.engine.smoothed()).into_owned();
            folded.decided = folding::states(&self.model, self.engine.decided()).into_owned();
        }
    }

    /// The error's position counts from the start of so many rows of `context`.
    #[cold]
    fn refuse(&mut self, mut error: hmm_model::Error, context: usize) -> Error {
        self.engine.forget_released();
        self.fold_released();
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
        Ok(pushed.map_err(|error| self.refuse(error, known))??)
    }

    /// Pushes the rows of the context from the `first` on. The outer error is the model's, and takes none of them.
    fn push_context_from(&mut self, first: usize) -> hmm_model::Result<hmm_core::Result<()>> {
        let bound = self.model.bind(&self.context)?;
        if self.model.durations().is_none() {
            let pushed = self.engine.push(&bound.skip(first));
            self.fold_released();
            return Ok(pushed);
        }
        // Each step must find every stay well within the ages of the chain.
        let (model, engine, shares) = (&self.model, &mut self.engine, &mut self.shares);
        let released = self.folded.insert(Folded::default());
        let ages = model.histories_per_state();
        Ok((first..bound.steps()).try_for_each(|step| {
            engine.forecast(0, shares)?;
            if shares.iter().skip(ages - 1).step_by(ages).any(|&share| share > f64::EPSILON) {
                let problem = format!("position {}: a stay may have lasted {ages} steps", engine.steps() + 1);
                let remedy = "give the state longer durations, or run the whole sequence at once";
                return Err(hmm_core::Error::Invalid(format!(
                    "{problem}, which is more than a stream follows; {remedy}"
                )));
            }
            engine.push(&Excerpt(&bound, step..step + 1))?;
            released.smoothed.extend_from_slice(&folding::probabilities(model, engine.smoothed()));
            released.decided.extend_from_slice(&folding::states(model, engine.decided()));
            Ok(())
        }))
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
        self.fold_released();
        self.keep_context(0);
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
        self.engine.forecast(ahead, &mut self.shares)?;
        let group = self.model.histories_per_state();
        let states = self.model.states().len();
        for state in (0..states).filter(|_| group > 1) {
            self.shares[state] = self.shares[state * group..][..group].iter().sum();
        }
        Ok(&self.shares[..states])
    }

    /// The expected value of each of the model's columns, `ahead` steps on. Symbols and angles have none.
    pub fn forecast_mean(&mut self, ahead: usize) -> Result<Vec<Option<f64>>> {
        Ok(self.forecast_observations(ahead)?.into_iter().map(|column| column?.mean()).collect())
    }

    /// The distribution of each of the model's columns, `ahead` steps on; see [`Model::forecast`]. Symbols have none.
    pub fn forecast_observations(&mut self, ahead: usize) -> Result<Vec<Option<Distribution<'_>>>> {
        let mut shares = |ahead: usize| {
            self.engine.forecast(ahead, &mut self.shares)?;
            Ok(self.shares.clone())
        };
        Ok(self.model.forecast((&self.context).into(), ahead, &mut shares)?)
    }

    /// With a [lag](StreamOptions::lag) L: the rows `P(zₜ = j | x₁…xₜ₊L)` that the last push released.
    pub fn smoothed(&self) -> std::slice::ChunksExact<'_, f64> {
        self.smoothed_values().chunks_exact(self.model.states().len())
    }

    /// Those rows, one after another.
    pub fn smoothed_values(&self) -> &[f64] {
        self.folded.as_ref().map_or(self.engine.smoothed(), |folded| &folded.smoothed)
    }

    /// When [decoding](StreamOptions::undecided): the next states of the Viterbi path, which the last
    /// push made certain.
    pub fn decided(&self) -> &[u32] {
        self.folded.as_ref().map_or(self.engine.decided(), |folded| &folded.decided)
    }

    /// What has not been released yet, if the sequence ends here. The stream can still go on.
    pub fn ending(&mut self) -> Result<Ending> {
        let Ending { smoothed, decided } = self.engine.ending()?;
        let smoothed = folding::probabilities(&self.model, smoothed).into_owned();
        Ok(Ending { smoothed, decided: folding::states(&self.model, decided).into_owned() })
    }

    /// What has been done so far, including whether the guard handed over to log space.
    pub fn activity(&self) -> Activity {
        self.engine.activity()
    }

    /// All that the stream knows, for [`Hmm::resume`].
    pub fn save(&self) -> Vec<u8> {
        let column = |values: &Values| match values {
            Values::Codes(codes) => codes.iter().copied().map(f64::from).collect(),
            Values::Numbers(numbers) => numbers.clone(),
            Values::ByteCodes(_) => Vec::new(),
        };
        let context = self.context.iter().map(column).collect();
        let saved =
            Saved { format: SAVED_FORMAT, model: fingerprint(&self.model), engine: self.engine.save(), context };
        postcard::ser_flavors::crc::to_allocvec_u64(&saved, CHECKSUM.digest())
            .expect("numbers and lists always serialise")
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

/// Changes with any number or symbol of the model.
fn fingerprint(model: &Model) -> u64 {
    let (mut digest, chain) = (CHECKSUM.digest(), model.chain());
    let edges = chain.transitions().edges().flat_map(|(from, to, p)| [from as f64, to as f64, p]);
    let mut numbers: Vec<f64> =
        chain.start().iter().chain(chain.end().unwrap_or_default()).copied().chain(edges).collect();
    numbers.extend(
        model
            .transition_rates()
            .unwrap_or_default()
            .iter()
            .flat_map(|&(from, to, rate)| [from as f64, to as f64, rate]),
    );
    numbers.extend(model.jump().map(|(jump, _)| jump.value()));
    model.exact().for_each(|name| digest.update(name.as_bytes()));
    for (key, parameter) in model.parts().iter().flat_map(|part| part.parameters().iter()) {
        digest.update(key.as_bytes());
        match parameter {
            Parameter::Numbers(array) => numbers.extend(array.values()),
            Parameter::Word(word) => digest.update(word.as_bytes()),
            Parameter::Words(words) => digest.update(words.join("\n").as_bytes()),
            Parameter::Flag(flag) => numbers.push(f64::from(*flag)),
        }
    }
    numbers.extend(model.transition_effects().flat_map(|(_, effects)| effects));
    for covariate in model.covariates() {
        digest.update(covariate.name.as_bytes());
        numbers.push(covariate.centre);
    }
    numbers.iter().for_each(|number| digest.update(&number.to_le_bytes()));
    digest.finalize()
}
