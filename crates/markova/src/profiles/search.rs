//! A search: every strand is scored with every profile, and only what may pass is decoded.

use std::f64::consts::LN_2;
use std::ops::Range;

use super::alignment::Alignment;
use super::composition::{Odds, bias};
use super::hit::{Domain, Hit};
use super::letters::{Target, byte_codes, complements};
use super::options::Options;
use super::query::Query;
use crate::observations::bind_all;
use crate::scan::Strand;
use crate::{Activity, Column, Decoding, Error, Hmm, LabelShares, Model, Result, Segment, Sequence};

/// Takes sequences a batch at a time. E-values depend on how many there are, so the hits come at the end.
#[derive(Debug)]
pub struct Search {
    queries: Vec<Query>,
    options: Options,
    strands: Vec<Strand>,
    wants_domains: bool,
    sequences: usize,
    /// The hits so far that may still pass.
    candidates: Vec<Hit>,
    activity: Activity,
}

impl Search {
    /// A search that gives a hit for each sequence, profile and strand, without domains.
    pub fn for_scores(queries: Vec<Query>, options: Options) -> Result<Self> {
        Self::new(queries, options, false)
    }

    /// A search that gives the hits that pass, with their domains. A hit passes by its [E-value](Options::evalue), or
    /// if it has none, by `bits` above `bias`.
    pub fn for_domains(queries: Vec<Query>, options: Options) -> Result<Self> {
        Self::new(queries, options, true)
    }

    fn new(mut queries: Vec<Query>, options: Options, wants_domains: bool) -> Result<Self> {
        let names: Vec<&str> = queries.iter().map(Query::name).collect();
        if let Some(name) = options.only.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(Error::Scan(format!("there is no profile {name:?}; {}", hmm_model::suggestion(name, &names))));
        }
        queries.retain(|query| options.only.is_empty() || options.only.iter().any(|name| name == query.name()));
        let alphabet = queries.first().and_then(Query::alphabet);
        let alphabet = alphabet.ok_or_else(|| Error::Scan("a search needs at least one profile".into()))?;
        if let Some(other) = queries.iter().find(|query| !query.reads_like(&queries[0])) {
            let (first, other) = (queries[0].name(), other.name());
            return Err(Error::Scan(format!(
                "{first:?} and {other:?} read different letters; search with each kind alone"
            )));
        }
        if let Some(evalue) = options.evalue.filter(|evalue| evalue.is_nan() || *evalue < 0.0) {
            return Err(Error::Scan(format!("an E-value is a number from 0 up, not {evalue}")));
        }
        let uncalibrated = queries.iter().find(|query| query.calibration.is_none());
        if let Some(query) = uncalibrated.filter(|_| options.evalue.is_some_and(f64::is_finite)) {
            let problem = format!("{:?} has no line STATS LOCAL FORWARD, and so no E-values", query.name());
            return Err(Error::Scan(format!("{problem}; build it with hmmbuild, or leave the E-value out")));
        }
        let strands = options.strands_for(alphabet)?;
        let (sequences, candidates, activity) = Default::default();
        Ok(Self { queries, options, strands, wants_domains, sequences, candidates, activity })
    }

    /// The profiles that it searches with.
    pub fn queries(&self) -> &[Query] {
        &self.queries
    }

    /// What the engines have done so far.
    pub fn activity(&self) -> Activity {
        self.activity
    }

    /// Searches some more sequences.
    pub fn add<'a>(&mut self, sequences: impl IntoIterator<Item: Into<Sequence<'a>>>) -> Result<()> {
        let pieces: Vec<_> = sequences.into_iter().enumerate().map(|(at, sequence)| (at, 0, sequence.into())).collect();
        self.add_pieces(pieces.len(), &pieces)
    }

    /// Searches `count` more sequences that are cut at gaps. Each piece comes with the index of its sequence among
    /// these, and with its start in that sequence. The scores of a sequence are the sums over its pieces.
    pub fn add_pieces(&mut self, count: usize, pieces: &[(usize, usize, Sequence<'_>)]) -> Result<()> {
        let targets = self.targets(count, pieces)?;
        let first_sequence = self.sequences;
        self.sequences += count;
        for profile in 0..self.queries.len() {
            let hmm = Hmm::with_planner(self.queries[profile].model()?.into_owned(), self.options.planner.clone());
            let blank = |(sequence, strand)| Hit {
                sequence,
                profile,
                strand,
                length: 0,
                log_likelihood: 0.0,
                bits: 0.0,
                bias: 0.0,
                evalue: None,
                best_path: self.options.has_best_paths.then_some(0.0),
                domains: Vec::new(),
            };
            let strands = |sequence| self.strands.iter().map(move |&strand| (sequence, strand));
            let mut hits: Vec<Hit> = (first_sequence..self.sequences).flat_map(strands).map(blank).collect();
            self.complete(&hmm, &targets, &mut hits)?;
            hits.retain(|hit| self.keeps(hit));
            self.candidates.append(&mut hits);
            self.activity.merge(hmm.activity());
        }
        Ok(())
    }

    /// The hits among all the sequences so far, by sequence, profile and strand.
    pub fn hits(&self) -> Vec<Hit> {
        let with_evalue = |hit: &Hit| Hit { evalue: self.evalue(hit), ..hit.clone() };
        let mut hits: Vec<Hit> = self.candidates.iter().filter(|hit| self.keeps(hit)).map(with_evalue).collect();
        hits.sort_by_key(|hit| (hit.sequence, hit.profile, hit.strand));
        hits
    }

    /// Each strand of each piece. A sequence without pieces is one empty piece.
    fn targets(&self, count: usize, pieces: &[(usize, usize, Sequence<'_>)]) -> Result<Vec<Target>> {
        let model = self.queries[0].model()?;
        bind_all(&model, pieces.iter().map(|piece| piece.2.into()))?;
        let (Some(alphabet), true) = (model.alphabet(), pieces.iter().all(|piece| piece.0 < count)) else {
            return Err(Error::Scan(format!("each piece must belong to one of the {count} sequences")));
        };
        let mut is_empty = vec![true; count];
        pieces.iter().for_each(|piece| is_empty[piece.0] = false);
        let coded = pieces.iter().map(|&(at, offset, piece)| (at, offset, byte_codes(piece.column(0), alphabet)));
        let empty = (0..count).filter(|&at| is_empty[at]).map(|at| (at, 0, Vec::new()));
        let complements = complements(alphabet);
        let mut targets = Vec::new();
        for (sequence, offset, codes) in coded.chain(empty) {
            for (row, &strand) in (sequence * self.strands.len()..).zip(&self.strands) {
                let codes = match strand {
                    Strand::Forward => codes.clone(),
                    Strand::Reverse => codes.iter().rev().map(|&code| complements[usize::from(code)]).collect(),
                };
                targets.push(Target { row, offset, strand, codes });
            }
        }
        Ok(targets)
    }

    fn evalue(&self, hit: &Hit) -> Option<f64> {
        let searched = (self.sequences * self.strands.len()) as f64;
        Some(searched * self.queries[hit.profile].calibration?.p_value(hit.bits - hit.bias))
    }

    /// Whether a hit is wanted. Neither a larger bias nor more sequences can turn false into true.
    fn keeps(&self, hit: &Hit) -> bool {
        let largest = self.options.evalue.unwrap_or(Options::USUAL_EVALUE);
        let passes = || self.evalue(hit).map_or(hit.bits > hit.bias, |evalue| evalue <= largest);
        !self.wants_domains || largest == f64::INFINITY || passes()
    }

    /// Fills in the blank `hits` of one profile, a row for each sequence and strand.
    fn complete(&self, hmm: &Hmm, targets: &[Target], hits: &mut [Hit]) -> Result<()> {
        let scores = hmm.score_all(targets.iter().map(Target::letters))?;
        let bits = hmm.bits(targets.iter().map(Target::letters), &scores)?;
        for ((target, score), bits) in targets.iter().zip(&scores).zip(bits) {
            let hit = &mut hits[target.row];
            hit.length += target.codes.len();
            hit.log_likelihood += score;
            hit.bits += bits;
            hit.best_path = hit.best_path.map(|log| if score.is_finite() { log } else { *score });
        }
        let has_path = |(target, score): &(&Target, &f64)| score.is_finite() && !target.codes.is_empty();
        let possible = targets.iter().zip(&scores).filter(has_path).map(|(target, _)| target);
        let mut targets: Vec<&Target> = possible.filter(|target| self.keeps(&hits[target.row])).collect();
        if self.options.has_best_paths {
            let logs = hmm.stream_paths(letters(&targets), || (), |(), _, _| {}, |()| Result::Ok(()))?;
            for (target, log) in targets.iter().zip(logs) {
                hits[target.row].best_path.iter_mut().for_each(|sum| *sum += log);
            }
        }
        let mut found = Vec::new();
        if !self.options.skips_bias {
            found = self.correct_for_composition(hmm, &targets, hits)?;
        }
        if self.wants_domains && (self.options.skips_bias || self.options.decoding != Decoding::Viterbi) {
            targets.retain(|target| self.keeps(&hits[target.row]));
            found.clear();
            hmm.stream_whole_paths(letters(&targets), self.options.decoding, |target, path| {
                found.extend(self.domains_of(hmm, target, path, self.options.decoding));
                Result::Ok(())
            })?;
        }
        found.retain(|found| {
            found.segment.steps.len() >= self.options.min_length && self.keeps(&hits[targets[found.target].row])
        });
        self.add_domains(hmm, &targets, found, hits)
    }

    /// Sets the bias of each target's hit. If domains are wanted, returns those of Viterbi's paths.
    fn correct_for_composition<'h>(
        &self,
        hmm: &'h Hmm,
        targets: &[&Target],
        hits: &mut [Hit],
    ) -> Result<Vec<Found<'h>>> {
        let model = hmm.model();
        let mut found = Vec::new();
        let (Some(background), Some(alphabet), [_, ..]) = (model.background(), model.alphabet(), targets) else {
            return Ok(found);
        };
        let odds = Odds::new(model, &background, alphabet);
        let mut log_odds = vec![0.0; hits.len()];
        hmm.stream_whole_paths(letters(targets), Decoding::Viterbi, |at, path| {
            let Target { row, codes, .. } = targets[at];
            for domain in self.domains_of(hmm, at, path, Decoding::Viterbi) {
                let steps = domain.segment.steps.clone();
                log_odds[*row] += odds.log_odds_of_composition(&path[steps.clone()], &codes[steps]);
                found.extend(self.wants_domains.then_some(domain));
            }
            Result::Ok(())
        })?;
        targets.iter().for_each(|target| hits[target.row].bias = bias(log_odds[target.row]));
        Ok(found)
    }

    fn domains_of<'h>(&self, hmm: &'h Hmm, target: usize, path: &[u32], decoding: Decoding) -> Vec<Found<'h>> {
        let is_aligned = self.wants_domains && decoding == Decoding::Viterbi;
        let align = |model: &Model, steps: Range<usize>| is_aligned.then(|| Alignment::of_path(model, &path[steps]))?;
        let domains = hmm.segments_of(path, decoding).into_iter().filter(|segment| !segment.is_flank);
        domains.map(|segment| Found { target, alignment: align(hmm.model(), segment.steps.clone()), segment }).collect()
    }

    /// Scores each domain by itself, and gives it to its hit.
    fn add_domains(&self, hmm: &Hmm, targets: &[&Target], found: Vec<Found<'_>>, hits: &mut [Hit]) -> Result<()> {
        if found.is_empty() {
            return Ok(());
        }
        let alone =
            || found.iter().map(|found| Column::ByteCodes(&targets[found.target].codes[found.segment.steps.clone()]));
        let bits = hmm.bits(alone(), &hmm.score_all(alone())?)?;
        let mut means = Vec::new();
        if self.options.has_mean_posteriors {
            let mut shares = LabelShares::all(hmm.model());
            means = hmm.read_posteriors(letters(targets), |reader| {
                let means = found.iter().map(|found| shares.mean_over(reader, found.target, &found.segment));
                means.collect::<Result<_>>()
            })?;
        }
        for (at, (Found { target, segment, alignment }, bits)) in found.into_iter().zip(bits).enumerate() {
            let Target { row, offset, strand, codes } = targets[target];
            let Range { start, end } = segment.steps;
            let range = if *strand == Strand::Forward { start..end } else { codes.len() - end..codes.len() - start };
            hits[*row].domains.push(Domain {
                bits: bits - cost_of_flanks(range.len(), range.len()) + cost_of_flanks(range.len(), codes.len()),
                range: offset + range.start..offset + range.end,
                label: segment.label.to_owned(),
                alignment,
                mean_posterior: means.get(at).copied(),
            });
        }
        Ok(())
    }
}

/// A domain of a path, in the coordinates of its strand.
struct Found<'h> {
    /// The index of its strand among those that were decoded.
    target: usize,
    segment: Segment<'h>,
    alignment: Option<Alignment>,
}

fn letters<'t>(targets: &[&'t Target]) -> impl Iterator<Item = Column<'t>> {
    targets.iter().map(|target| target.letters())
}

/// The bits that the flanks add to the only `domain` of a sequence of this `length`, less those of the null's length.
fn cost_of_flanks(domain: usize, length: usize) -> f64 {
    let (outside, length) = ((length - domain) as f64, length as f64);
    let leaving = 3.0 / (length + 3.0);
    let flanks = 2.0 * libm::log(leaving) + outside * libm::log1p(-leaving);
    let null = -length * libm::log1p(1.0 / length) - libm::log1p(length);
    (flanks - null) / LN_2
}
