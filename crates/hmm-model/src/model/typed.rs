//! Constructors and accessors for the built-in families, so that no key has to be spelled out.

use super::emission::{Emission, Part};
use super::names::owned;
use crate::families::{
    Bernoulli, Beta, BetaBinomial, Binomial, Categorical, Exponential, FamilyType, Gamma, Gaussian, Independent,
    Lognormal, Mixture, Multinomial, NegativeBinomial, Poisson, StudentT, VonMises, Weibull, WrappedCauchy,
};
use crate::parameters::{Array, Numbers, Parameter};

impl Emission {
    /// Symbols with `probabilities[state][symbol]`.
    pub fn categorical<S: AsRef<str>>(symbols: impl IntoIterator<Item = S>, probabilities: impl Numbers) -> Self {
        let family = Self::new(FamilyType::of::<Categorical>());
        family.with("symbols", Parameter::Words(owned(symbols))).with("probabilities", probabilities)
    }

    /// A, C, G and T with `probabilities[state][symbol]`.
    pub fn dna(probabilities: impl Numbers) -> Self {
        Self::categorical(["A", "C", "G", "T"], probabilities)
    }

    /// Makes a categorical part depend on the symbols before: `probabilities[state][context][symbol]`,
    /// with the contexts in the order AA, AC, ..., oldest symbol first.
    pub fn order(self, order: usize) -> Self {
        self.with("order", order as f64)
    }

    /// Names the symbol of a categorical part that stands for all that are not listed.
    pub fn unknown(self, symbol: &str) -> Self {
        self.with("unknown", Parameter::Word(symbol.to_owned()))
    }

    /// Independent normal columns: `means[state][column]` and `variances[state][column]`.
    pub fn gaussian(means: impl Numbers, variances: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Gaussian>()).with("means", means).with("variances", variances)
    }

    /// Correlated normal columns: `means[state][column]` and `covariances[state][column][column]`.
    pub fn full_gaussian(means: impl Numbers, covariances: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Gaussian>()).with("means", means).with("covariances", covariances)
    }

    /// Counts with `rates[state][column]`.
    pub fn poisson(rates: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Independent<Poisson>>()).with("rates", rates)
    }

    /// A mixture of normal distributions with independent columns: `weights[state][component]`, and `means` and
    /// `variances` by `[state][component][column]`.
    pub fn mixture(weights: impl Numbers, means: impl Numbers, variances: impl Numbers) -> Self {
        let family = Self::new(FamilyType::of::<Mixture>());
        family.with("weights", weights).with("means", means).with("variances", variances)
    }

    /// As [`Emission::mixture`], with `covariances[state][component][column][column]`.
    pub fn full_mixture(weights: impl Numbers, means: impl Numbers, covariances: impl Numbers) -> Self {
        let family = Self::new(FamilyType::of::<Mixture>());
        family.with("weights", weights).with("means", means).with("covariances", covariances)
    }

    /// Counts whose variance is mean + mean² / size, by `[state][column]`.
    pub fn negative_binomial(means: impl Numbers, sizes: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Independent<NegativeBinomial>>()).with("means", means).with("sizes", sizes)
    }

    /// Zeros and ones, with the `probabilities[state][column]` of a one.
    pub fn bernoulli(probabilities: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Independent<Bernoulli>>()).with("probabilities", probabilities)
    }

    /// Counts that share out a total by `probabilities[state][column]`. A simulated row has `trials` in all.
    pub fn multinomial(trials: u32, probabilities: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Multinomial>())
            .with("trials", f64::from(trials))
            .with("probabilities", probabilities)
    }

    /// Positive numbers whose mean is shape × scale, by `[state][column]`.
    pub fn gamma(shapes: impl Numbers, scales: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Independent<Gamma>>()).with("shapes", shapes).with("scales", scales)
    }

    /// Angles in radians, by `[state][column]`.
    pub fn von_mises(means: impl Numbers, concentrations: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Independent<VonMises>>()).with("means", means).with("concentrations", concentrations)
    }

    /// Numbers with heavy tails, by `[state][column]`.
    pub fn student_t(locations: impl Numbers, scales: impl Numbers, degrees_of_freedom: impl Numbers) -> Self {
        let family = Self::new(FamilyType::of::<Independent<StudentT>>());
        family.with("locations", locations).with("scales", scales).with("degrees_of_freedom", degrees_of_freedom)
    }

    /// Positive numbers whose logarithm has these means and variances, by `[state][column]`.
    pub fn lognormal(log_means: impl Numbers, log_variances: impl Numbers) -> Self {
        let family = Self::new(FamilyType::of::<Independent<Lognormal>>());
        family.with("log_means", log_means).with("log_variances", log_variances)
    }

    /// Positive numbers with P(X > x) = exp(−(x / scale)^shape), by `[state][column]`.
    pub fn weibull(shapes: impl Numbers, scales: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Independent<Weibull>>()).with("shapes", shapes).with("scales", scales)
    }

    /// Waiting times whose mean is 1 / rate, by `[state][column]`.
    pub fn exponential(rates: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Independent<Exponential>>()).with("rates", rates)
    }

    /// Shares between 0 and 1, by `[state][column]`. A precision is α + β.
    pub fn beta(means: impl Numbers, precisions: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Independent<Beta>>()).with("means", means).with("precisions", precisions)
    }

    /// Successes, with a probability for each state. It needs [`trials`](Self::trials) or [`trials_in`](Self::trials_in).
    pub fn binomial(probabilities: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Independent<Binomial>>()).with("probabilities", probabilities)
    }

    /// As [`Emission::binomial`], where each row draws its probability from a [beta](Self::beta) distribution.
    pub fn beta_binomial(probabilities: impl Numbers, precisions: impl Numbers) -> Self {
        let family = Self::new(FamilyType::of::<Independent<BetaBinomial>>());
        family.with("probabilities", probabilities).with("precisions", precisions)
    }

    /// Gives every row of a binomial part this many trials.
    pub fn trials(self, trials: u32) -> Self {
        self.with("trials", f64::from(trials))
    }

    /// Names the covariate that holds the trials of a binomial part.
    pub fn trials_in(self, column: &str) -> Self {
        self.with("trials", Parameter::Word(column.to_owned()))
    }

    /// Angles in radians, by `[state][column]`. A concentration is the mean cosine about the mean.
    pub fn wrapped_cauchy(means: impl Numbers, concentrations: impl Numbers) -> Self {
        let family = Self::new(FamilyType::of::<Independent<WrappedCauchy>>());
        family.with("means", means).with("concentrations", concentrations)
    }

    /// A query that copies the covariate named after the state, and differs from it with this probability. The
    /// columns hold numbers, or [alleles](crate::Allele).
    pub fn copy(mismatch: f64) -> Self {
        Self::new(FamilyType::of::<crate::families::Copying>()).with("mismatch", mismatch)
    }

    /// The columns of an alignment, one for each leaf of a `tree` in Newick's format. The symbol at the `root` evolves
    /// along each branch by exp(`rates` × length × `scales[state]`).
    pub fn phylogeny<S: AsRef<str>>(
        symbols: impl IntoIterator<Item = S>,
        tree: &str,
        root: impl Numbers,
        rates: impl Numbers,
        scales: impl Numbers,
    ) -> Self {
        let emission = Self::new(FamilyType::of::<crate::families::Phylogeny>());
        let emission =
            emission.with("symbols", Parameter::Words(owned(symbols))).with("tree", Parameter::Word(tree.to_owned()));
        emission.with("root", root).with("substitution_rates", rates).with("scales", scales)
    }

    /// Makes a Gaussian part an autoregression, with `lags[state][lag]`, or for several columns
    /// `lags[state][lag][column][earlier column]`.
    pub fn lags(self, lags: impl Numbers) -> Self {
        let lags = Array::new(lags);
        self.order(lags.shape().get(1).copied().unwrap_or(1)).with("lags", lags)
    }

    /// Puts an autoregression in Hamilton's form: each earlier value has the mean of its own state taken off.
    pub fn about_means(self) -> Self {
        self.with("about_means", Parameter::Flag(true))
    }
}

/// Defines a method for each key, named after it.
macro_rules! accessors {
    ($($(#[$doc:meta])* $key:ident,)*) => {$(
        $(#[$doc])*
        pub fn $key(&self) -> Option<&Array> {
            self.parameters().numbers(stringify!($key))
        }
    )*};
}

/// Each accessor gives `None` if the part's family has no such parameter. The first index is the state.
impl Part {
    accessors! {
        /// The probabilities of a categorical, Bernoulli, binomial or multinomial part.
        probabilities,
        /// The means of a Gaussian, mixture, negative binomial or beta part, or of one of angles.
        means,
        /// The variances of a Gaussian part or a mixture whose columns are independent.
        variances,
        /// The covariance matrices of a Gaussian part or a mixture whose columns are correlated.
        covariances,
        /// The weights of a mixture's components.
        weights,
        /// The rates of a Poisson or exponential part.
        rates,
        /// The sizes of a negative binomial part.
        sizes,
        /// The shapes of a gamma or Weibull part.
        shapes,
        /// The scales of a gamma, Weibull or Student t part.
        scales,
        /// The locations of a Student t part.
        locations,
        /// The degrees of freedom of a Student t part.
        degrees_of_freedom,
        /// The concentrations of a von Mises or wrapped Cauchy part.
        concentrations,
        /// The means of a lognormal part's logarithms.
        log_means,
        /// The variances of a lognormal part's logarithms.
        log_variances,
        /// The precisions of a beta or beta-binomial part.
        precisions,
        /// The weights of an autoregression's earlier values.
        lags,
        /// The probabilities of a point mass at 0.
        zeros,
    }

    /// The symbols of a categorical part.
    pub fn symbols(&self) -> Option<&[String]> {
        match self.parameters().get("symbols") {
            Some(Parameter::Words(symbols)) => Some(symbols),
            _ => None,
        }
    }

    /// How many earlier observations a density depends on.
    pub fn order(&self) -> usize {
        self.family.look_back()
    }
}
