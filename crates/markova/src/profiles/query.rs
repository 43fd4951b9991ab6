//! A profile, with what its file says about the scores of unrelated sequences.

use std::borrow::Cow;

use hmm_model::Profile;

use crate::{Alphabet, Error, Model, Result};

/// The exponential tail of the scores of unrelated sequences (Eddy 2008), from the line `STATS LOCAL FORWARD`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Calibration {
    /// τ, the score in bits at which the tail begins.
    pub tau: f64,
    /// λ, the slope of the tail's logarithm.
    pub lambda: f64,
}

impl Calibration {
    /// The probability that an unrelated sequence scores at least so many `bits`.
    pub fn p_value(self, bits: f64) -> f64 {
        libm::exp(-self.lambda * (bits - self.tau)).min(1.0)
    }
}

/// A profile to search with.
#[derive(Clone, Debug)]
pub struct Query {
    form: Form,
    /// Without one, the profile's hits have no E-values.
    pub calibration: Option<Calibration>,
}

#[derive(Clone, Debug)]
enum Form {
    /// A model takes many times the memory, which counts in a library of thousands.
    Nodes(Box<Profile>),
    Model(Box<Model>),
}

impl From<Profile> for Query {
    fn from(profile: Profile) -> Self {
        Self { form: Form::Nodes(Box::new(profile)), calibration: None }
    }
}

impl TryFrom<Model> for Query {
    type Error = Error;

    fn try_from(model: Model) -> Result<Self> {
        if !Self::suits(&model) {
            return Err(Error::Scan(
                "a search needs a profile, and this model has no flanks or reads no letters".into(),
            ));
        }
        Ok(Self { form: Form::Model(Box::new(model)), calibration: None })
    }
}

impl Query {
    /// Whether a model is a profile: it has flanks, and reads one column of letters and nothing else.
    pub fn suits(model: &Model) -> bool {
        let reads_letters = model.alphabet().is_some_and(Alphabet::fits_bytes) && model.covariates().len() == 0;
        model.flanks().next().is_some() && reads_letters
    }

    /// Reads every profile of a file in HMMER 3's format.
    #[cfg(feature = "io")]
    pub fn read_all(input: hmm_io::Input) -> Result<Vec<Self>> {
        let query = |entry: hmm_io::ProfileEntry| Self {
            calibration: entry.forward_statistics.map(|[tau, lambda]| Calibration { tau, lambda }),
            ..entry.profile.into()
        };
        Ok(hmm_io::read_profiles(input)?.into_iter().map(query).collect())
    }

    /// The name of the profile. A model goes by the label of its first state.
    pub fn name(&self) -> &str {
        match &self.form {
            Form::Nodes(profile) => &profile.name,
            Form::Model(model) => model.label(0),
        }
    }

    /// Whether the best path of a sequence as written would mislead where a search can do better: the profile has
    /// E-values to choose sequences by, or reads DNA, which has another strand.
    pub fn needs_search(&self) -> bool {
        self.calibration.is_some() || self.alphabet().is_some_and(Alphabet::is_dna)
    }

    /// Whether some labels leave out the flanks, which a search does not report. A profile's name labels its domains.
    pub fn has_only_domains(&self, labels: &[String]) -> bool {
        let is_other_label = |label: &String| match &self.form {
            Form::Nodes(profile) => label != &profile.name && ["background", "flank"].contains(&label.as_str()),
            Form::Model(model) => label != self.name() && model.labels().contains(label),
        };
        !labels.iter().any(is_other_label)
    }

    /// The profile as a model.
    pub fn model(&self) -> Result<Cow<'_, Model>> {
        Ok(match &self.form {
            Form::Nodes(profile) => Cow::Owned(profile.to_model()?),
            Form::Model(model) => Cow::Borrowed(model),
        })
    }

    /// Whether each letter has the same code for both profiles, as T and U have in DNA and RNA.
    pub(super) fn reads_like(&self, other: &Self) -> bool {
        let letters = |query: &Self| Some(query.alphabet()?.symbols().join(" ").replace('U', "T"));
        letters(self) == letters(other)
    }

    pub(super) fn alphabet(&self) -> Option<&Alphabet> {
        match &self.form {
            Form::Nodes(profile) => Some(&profile.alphabet),
            Form::Model(model) => model.alphabet(),
        }
    }
}
