//! A part of the emissions whose numbers are still to be found.

use crate::data::kind::{Domain, Kind};
use crate::data::summary::Summary;
use crate::error::{Error, Result};
use crate::families::{
    Bernoulli, Beta, BetaBinomial, Binomial, Categorical, Exponential, Family, FamilyType, Gamma, Gaussian,
    Independent, Lognormal, Mixture, Multinomial, NegativeBinomial, Poisson, StudentT, VonMises, Weibull,
    WrappedCauchy, ZeroMass,
};
use crate::limits;
use crate::model::Emission;
use crate::model::names::owned;
use crate::parameters::{EFFECTS, Parameter, Reader, SPREAD_EFFECTS};

/// A family and the columns that it reads, without the parameters that training estimates.
#[derive(Clone, Debug)]
pub struct Template {
    pub(crate) emission: Emission,
    pub(crate) width: Option<usize>,
    /// The covariates that move the mean.
    pub(crate) effects: Vec<String>,
    /// The covariates that move the spread.
    pub(crate) spread_effects: Vec<String>,
    pub(crate) has_zeros: bool,
}

impl Template {
    /// Any family; see [`FamilyType::named`].
    pub fn new(family: FamilyType) -> Self {
        Self {
            emission: Emission::new(family),
            width: None,
            effects: Vec::new(),
            spread_effects: Vec::new(),
            has_zeros: false,
        }
    }

    /// These symbols.
    pub fn categorical<S: AsRef<str>>(symbols: impl IntoIterator<Item = S>) -> Self {
        Self::new(FamilyType::of::<Categorical>()).with("symbols", Parameter::Words(owned(symbols))).width(1)
    }

    /// The symbols that a [`ModelSpec`](crate::ModelSpec) finds in the data.
    pub fn symbols() -> Self {
        Self::new(FamilyType::of::<Categorical>())
    }

    /// A, C, G and T.
    pub fn dna() -> Self {
        Self::categorical(["A", "C", "G", "T"])
    }

    /// Normal columns; see [`Trainer::covariance`](crate::Trainer::covariance).
    pub fn gaussian() -> Self {
        Self::new(FamilyType::of::<Gaussian>())
    }

    /// A mixture of normal distributions in each state.
    pub fn mixture(components: usize) -> Self {
        Self::new(FamilyType::of::<Mixture>()).with("components", components as f64)
    }

    /// Counts.
    pub fn poisson() -> Self {
        Self::new(FamilyType::of::<Independent<Poisson>>())
    }

    /// Counts that vary more than Poisson counts do.
    pub fn negative_binomial() -> Self {
        Self::new(FamilyType::of::<Independent<NegativeBinomial>>())
    }

    /// Zeros and ones.
    pub fn bernoulli() -> Self {
        Self::new(FamilyType::of::<Independent<Bernoulli>>())
    }

    /// Counts in several columns that share out a total.
    pub fn multinomial() -> Self {
        Self::new(FamilyType::of::<Multinomial>())
    }

    /// Positive numbers.
    pub fn gamma() -> Self {
        Self::new(FamilyType::of::<Independent<Gamma>>())
    }

    /// Angles in radians.
    pub fn von_mises() -> Self {
        Self::new(FamilyType::of::<Independent<VonMises>>())
    }

    /// Numbers with heavy tails.
    pub fn student_t() -> Self {
        Self::new(FamilyType::of::<Independent<StudentT>>())
    }

    /// Positive numbers whose logarithm is normal.
    pub fn lognormal() -> Self {
        Self::new(FamilyType::of::<Independent<Lognormal>>())
    }

    /// Positive numbers such as lifetimes.
    pub fn weibull() -> Self {
        Self::new(FamilyType::of::<Independent<Weibull>>())
    }

    /// Waiting times.
    pub fn exponential() -> Self {
        Self::new(FamilyType::of::<Independent<Exponential>>())
    }

    /// Shares between 0 and 1.
    pub fn beta() -> Self {
        Self::new(FamilyType::of::<Independent<Beta>>())
    }

    /// Successes; it needs [`trials`](Self::trials) or [`trials_in`](Self::trials_in).
    pub fn binomial() -> Self {
        Self::new(FamilyType::of::<Independent<Binomial>>())
    }

    /// Successes that vary more than [binomial](Self::binomial) ones do.
    pub fn beta_binomial() -> Self {
        Self::new(FamilyType::of::<Independent<BetaBinomial>>())
    }

    /// Angles in radians, with a sharp peak and heavy tails.
    pub fn wrapped_cauchy() -> Self {
        Self::new(FamilyType::of::<Independent<WrappedCauchy>>())
    }

    /// Lets these covariates move each state's mean, through the family's link.
    pub fn on<S: AsRef<str>>(self, covariates: impl IntoIterator<Item = S>) -> Self {
        Self { effects: owned(covariates).to_vec(), ..self }
    }

    /// Lets these covariates move the log of each state's standard deviation, or of an angle's concentration.
    pub fn spread_on<S: AsRef<str>>(self, covariates: impl IntoIterator<Item = S>) -> Self {
        Self { spread_effects: owned(covariates).to_vec(), ..self }
    }

    /// Names the covariate that multiplies the mean.
    pub fn exposure(self, column: &str) -> Self {
        Self { emission: self.emission.exposure(column), ..self }
    }

    /// Gives every row of a binomial part this many trials.
    pub fn trials(self, trials: u32) -> Self {
        Self { emission: self.emission.trials(trials), ..self }
    }

    /// Names the covariate that holds the trials of a binomial part.
    pub fn trials_in(self, column: &str) -> Self {
        Self { emission: self.emission.trials_in(column), ..self }
    }

    /// Adds a point mass at 0. A part of one column gets it unasked if it has zeros, and its family no density there.
    pub fn zeros(self) -> Self {
        Self { has_zeros: true, ..self }
    }

    /// Puts an autoregression in Hamilton's form: each earlier value has the mean of its own state taken off.
    pub fn about_means(self) -> Self {
        Self { emission: self.emission.about_means(), ..self }
    }

    /// Gives all states the same values under these keys. `effects.NAME` is the effect of one covariate, and
    /// `variances:state1,state2` ties those states alone; see [`Trainer::share`](crate::Trainer::share).
    pub fn shared<S: AsRef<str>>(self, keys: impl IntoIterator<Item = S>) -> Self {
        // A new Gaussian part has variances until the trainer gives it another form.
        let as_guessed = |key: S| if key.as_ref() == "covariances" { "variances" } else { key.as_ref() }.to_owned();
        Self { emission: self.emission.shared(keys.into_iter().map(as_guessed)), ..self }
    }

    /// The covariates that the part reads: those of its effects, its exposure and its trials.
    pub(crate) fn covariates(&self) -> impl Iterator<Item = &str> + Clone {
        self.effect_names().chain(self.amounts())
    }

    /// The columns of the exposure and of the trials.
    pub(crate) fn amounts(&self) -> impl Iterator<Item = &str> + Clone {
        ["exposure", "trials"].into_iter().filter_map(|key| self.word(key))
    }

    pub(crate) fn word(&self, key: &str) -> Option<&str> {
        match self.emission.parameters.get(key) {
            Some(Parameter::Word(word)) => Some(word),
            _ => None,
        }
    }

    pub(crate) fn words(&self, key: &str) -> Option<&[String]> {
        match self.emission.parameters.get(key) {
            Some(Parameter::Words(words)) => Some(words),
            _ => None,
        }
    }

    /// The covariates that move the mean, and then those that move the spread.
    pub(crate) fn effect_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.effects.iter().chain(&self.spread_effects).map(String::as_str)
    }

    /// The keys of the effects of those covariates.
    pub(crate) fn effect_keys(&self) -> impl Iterator<Item = String> {
        let of_mean = self.effects.iter().map(|name| format!("{EFFECTS}{name}"));
        of_mean.chain(self.spread_effects.iter().map(|name| format!("{SPREAD_EFFECTS}{name}")))
    }

    /// Names the table columns that this part reads.
    pub fn columns<S: AsRef<str>>(self, names: impl IntoIterator<Item = S>) -> Self {
        let emission = self.emission.columns(names);
        Self { width: emission.columns.as_ref().map(|names| names.len()), emission, ..self }
    }

    /// The number of columns, if they have no names. By default a model's only part reads all columns of the
    /// data, and one of several parts reads one.
    pub fn width(self, columns: usize) -> Self {
        Self { width: Some(columns), ..self }
    }

    /// Makes a categorical part depend on this many symbols before, or a Gaussian one on this many rows.
    pub fn order(self, order: usize) -> Self {
        Self { emission: self.emission.order(order), ..self }
    }

    /// Lets one symbol of a categorical part stand for all that are not listed. It is added last if it is new.
    pub fn unknown(mut self, symbol: &str) -> Self {
        if let Some(Parameter::Words(symbols)) = self.emission.parameters.get_mut("symbols")
            && !symbols.iter().any(|listed| listed == symbol)
        {
            *symbols = symbols.iter().cloned().chain([symbol.to_owned()]).collect();
        }
        Self { emission: self.emission.unknown(symbol), ..self }
    }

    /// Sets a key that the family needs before it can [guess](crate::Family::guess) the rest.
    pub fn with(self, key: &str, value: impl Into<Parameter>) -> Self {
        Self { emission: self.emission.with(key, value), ..self }
    }

    /// The numbers that a numeric part can be fitted to, for checking data as they are read.
    pub fn domain(&self) -> Result<Domain> {
        let domain = self.domain_without_zeros()?;
        Ok(if self.can_gain_zeros() { domain.with_zero() } else { domain })
    }

    /// Whether zeros in the data give the part a point mass.
    pub(crate) fn can_gain_zeros(&self) -> bool {
        let starts_above_zero = |domain: Domain| domain.support()[0] == f64::MIN_POSITIVE;
        self.width.unwrap_or(1) == 1
            && !self.reads_symbols()
            && self.domain_without_zeros().is_ok_and(starts_above_zero)
    }

    fn domain_without_zeros(&self) -> Result<Domain> {
        let states = [String::from("any")];
        let mut emission = self.guess(&states, 0, &vec![Summary::default(); self.width.unwrap_or(1)])?;
        emission.parameters = emission.parameters.without("shared");
        match emission.check(&states, 0, 0, &mut Vec::new())?.family.kind(0) {
            Kind::Numbers(domain) => Ok(domain),
            Kind::Symbols(_) => Err(Error::Invalid("this part reads symbols, not numbers".into())),
        }
    }

    /// The part at `index` of a model whose states are all alike.
    pub(super) fn guess(&self, states: &[String], index: usize, columns: &[Summary]) -> Result<Emission> {
        let mut emission = self.emission.clone();
        let width = columns.len();
        let mut reader = Reader {
            alphabet: emission.alphabet.as_ref(),
            parameters: &mut emission.parameters,
            states,
            part: Some(index),
            centres: &emission.centres,
            notes: &mut Vec::new(),
        };
        if width == 0 || width.saturating_mul(states.len()) > limits::CELLS {
            return Err(reader.error("columns", None, format!("{width} are too few, or too many for the states")));
        }
        *reader.parameters = (emission.family.guess)(&mut reader, columns)?;
        if self.has_zeros {
            *reader.parameters = ZeroMass::guess(&mut reader, columns)?;
        }
        let none = reader.in_every_state(&[width], &vec![0.0; width]);
        Ok(self.effect_keys().fold(emission, |emission, key| emission.with(&key, none.clone())))
    }
}
