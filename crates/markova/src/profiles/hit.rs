//! What a search finds.

use std::ops::Range;

use super::alignment::Alignment;
use crate::scan::Strand;

/// The scores of one strand of a sequence under one profile.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The index of the sequence, among all that the search was given.
    pub sequence: usize,
    /// The index of the profile in [`Search::queries`](super::Search::queries).
    pub profile: usize,
    /// The strand that was read.
    pub strand: Strand,
    /// The number of letters that were scored.
    pub length: usize,
    /// log P(strand), over all paths.
    pub log_likelihood: f64,
    /// The log-odds against the background: the score of `hmmsearch --max --nonull2`.
    pub bits: f64,
    /// The part of `bits` that the composition of the domains would explain as well.
    pub bias: f64,
    /// How many unrelated strands would reach `bits − bias` by chance in this search, if the profile is calibrated.
    pub evalue: Option<f64>,
    /// The log probability of the most probable path, if it was [asked for](super::Options::best_path).
    pub best_path: Option<f64>,
    /// In a [search for domains](super::Search::for_domains), those of the strand's path.
    pub domains: Vec<Domain>,
}

/// One pass of a path through a profile.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Domain {
    /// Its letters on the forward strand, 0-based and half-open.
    pub range: Range<usize>,
    /// The label of its first state, which is the name of a profile from HMMER.
    pub label: String,
    /// The `bits` that its sequence would have if this were the only domain.
    pub bits: f64,
    /// Posterior decoding chooses labels and not states, so its domains have no alignment.
    pub alignment: Option<Alignment>,
    /// The mean probability that its letters lie in a domain, if it was [asked for](super::Options::mean_posterior).
    pub mean_posterior: Option<f64>,
}

/// The domains of some hits, in the order of their sequences and then of their starts.
pub fn in_order(hits: &[Hit]) -> Vec<(&Hit, &Domain)> {
    let mut domains: Vec<_> = hits.iter().flat_map(|hit| hit.domains.iter().map(move |domain| (hit, domain))).collect();
    domains.sort_by_key(|(hit, domain)| (hit.sequence, domain.range.start));
    domains
}
