//! What a [`ModelSpec`](crate::ModelSpec) asks of a part, and fills in.

use std::sync::Arc;

use crate::data::Alphabet;
use crate::error::{Error, Result};
use crate::model::covariates::{CovariateKeys, distinct};
use crate::parameters::{Parameter, effect_key, is_under};
use crate::train::Template;

impl Template {
    /// The names of the columns, if they were given.
    pub fn column_names(&self) -> &[String] {
        self.emission.columns.as_deref().unwrap_or_default()
    }

    /// A part for each column, unless the family describes its columns together.
    pub fn by_column(&self) -> Vec<Self> {
        match (self.column_names(), self.width) {
            _ if !self.emission.family.is_separable() => vec![self.clone()],
            ([], width) => vec![self.clone().width(1); width.unwrap_or(1).max(1)],
            (names, _) => names.iter().map(|name| self.clone().columns([name])).collect(),
        }
    }

    /// The parts that this one comes to. Symbols, regressions and point masses are described one column at a time.
    pub(crate) fn split(self) -> Vec<Self> {
        let apart = self.by_column();
        let is_conditional = self.covariates().next().is_some() || self.emission.parameters.get("trials").is_some();
        let may_have_zeros = self.has_zeros || apart[0].can_gain_zeros();
        if self.reads_symbols() || is_conditional || may_have_zeros { apart } else { vec![self] }
    }

    pub(crate) fn given_width(&self) -> Option<usize> {
        self.width
    }

    pub(crate) fn reads_symbols(&self) -> bool {
        self.emission.family.has_key("unknown")
    }

    pub(crate) fn has_symbols(&self) -> bool {
        self.words("symbols").is_some()
    }

    pub(crate) fn with_symbols(self, symbols: &[String]) -> Self {
        let unknown = self.word("unknown").map(str::to_owned);
        let template = self.with("symbols", Parameter::Words(symbols.into()));
        match unknown {
            Some(unknown) => template.unknown(&unknown),
            None => template,
        }
    }

    /// Checks the symbols, and keeps their alphabet for every model that is made of this template.
    pub(crate) fn settle_alphabet(&mut self) -> Result<Arc<Alphabet>> {
        let symbols = match self.emission.parameters.get("symbols") {
            Some(Parameter::Words(symbols)) => Arc::clone(symbols),
            _ => Arc::default(),
        };
        let alphabet = Alphabet::checked(symbols, self.word("unknown"));
        let alphabet = alphabet.map_err(|(key, cause)| Error::parameter(key, cause))?;
        Ok(Arc::clone(self.emission.alphabet.insert(alphabet.into())))
    }

    /// Whether all states of the part could have the same values under a key.
    pub(crate) fn can_share(&self, key: &str) -> bool {
        match key {
            "lags" => self.emission.family.has_key(key) && self.emission.parameters.get("order").is_some(),
            "zeros" => self.has_zeros,
            _ if key.ends_with("effects") || effect_key(key).is_some() => {
                self.effect_keys().any(|it| is_under(&it, key))
            }
            _ => self.emission.family.has_key(key),
        }
    }

    /// Replaces each term and each column of text by its covariates, also where their effects are shared.
    pub(crate) fn expanded(self, keys: &CovariateKeys) -> Result<Self> {
        let shared: Vec<String> = self.emission.parameters.shared().iter().flat_map(|key| keys.keys_of(key)).collect();
        let (effects, spread_effects) = (expanded(&self.effects, keys)?, expanded(&self.spread_effects, keys)?);
        let template = Self { effects, spread_effects, ..self };
        Ok(if shared.is_empty() { template } else { template.shared(shared) })
    }
}

/// The covariates that some terms and columns stand for, each once.
pub(super) fn expanded(terms: &[impl AsRef<str>], keys: &CovariateKeys) -> Result<Vec<String>> {
    let names = terms.iter().map(|term| keys.names_of(term.as_ref())).collect::<Result<Vec<_>>>()?;
    Ok(distinct(names.iter().flatten().map(String::as_str)))
}
