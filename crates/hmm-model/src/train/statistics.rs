//! One E-step as a value, so that shards of data can be counted apart.

use serde::{Deserialize, Serialize};

use super::Planner;
use super::data::{Data, Sums, summarise};
use super::labels::Labels;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::parameters::Parameter;
use crate::sequence::Sequence;
use crate::summary::Summary;

/// The sufficient statistics of some data under one model.
///
/// Count each shard, [`merge`](Self::merge) the results, and give them to
/// [`Trainer::maximise`](crate::Trainer::maximise): that is one iteration of EM on all the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    /// The sums are taken about the model's parameters, and mean nothing under another's.
    fingerprint: u32,
    log_likelihood: f64,
    pub(super) columns: Vec<Summary>,
    pub(super) sums: Sums,
}

/// A hash of the model's numbers that is the same on every platform (FNV-1a).
fn fingerprint(model: &Model) -> u32 {
    let values = model.parts.iter().flat_map(|part| part.parameters().iter()).flat_map(|entry| match entry.1 {
        Parameter::Numbers(array) => array.values(),
        _ => &[],
    });
    let edges = model.chain.transitions().edges().flat_map(|(from, to, p)| [from as f64, to as f64, p]);
    let bytes = values.chain(model.chain.start()).copied().chain(edges).flat_map(f64::to_le_bytes);
    bytes.fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

fn mismatch() -> Error {
    Error::Invalid("these statistics were counted under another model; count every shard under the same one".into())
}

impl Statistics {
    /// Runs the E-step on some sequences, with their labels if they have any.
    pub fn count<'a>(
        model: &Model,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
        labels: Option<&Labels>,
        planner: Planner<'_>,
    ) -> Result<Self> {
        let data = Data::new(model, sequences.into_iter().map(Into::into).collect(), labels)?;
        let columns = summarise(&data.sequences, model.width())?;
        let (log_likelihood, sums) = data.expect(model, planner)?;
        Ok(Self { fingerprint: fingerprint(model), log_likelihood, columns, sums })
    }

    /// Adds the statistics of other data under the same model.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.fingerprint != other.fingerprint
            || !self.sums.lists().map(Vec::len).eq(other.sums.lists().map(Vec::len))
        {
            return Err(mismatch());
        }
        self.log_likelihood += other.log_likelihood;
        self.columns.iter_mut().zip(&other.columns).for_each(|(own, other)| own.merge(other));
        let Sums { start, edges, end, parts } = &mut self.sums;
        let own = [start, edges, end].into_iter().chain(parts).flatten();
        own.zip(other.sums.lists().flatten()).for_each(|(sum, term)| *sum += term);
        Ok(())
    }

    /// The log-likelihood of the data that were counted, with their labels.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    pub(super) fn check(&self, model: &Model) -> Result<()> {
        let (states, edges) = (model.states().len(), model.chain.transitions().edge_count());
        let lengths =
            [states, edges, states].into_iter().chain(model.parts.iter().map(|part| part.family.statistics()));
        let fits = self.sums.lists().map(Vec::len).eq(lengths) && self.columns.len() == model.width();
        if fits && self.fingerprint == fingerprint(model) { Ok(()) } else { Err(mismatch()) }
    }
}
