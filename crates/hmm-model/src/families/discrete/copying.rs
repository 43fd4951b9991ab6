//! Copying from a panel of haplotypes (Li and Stephens 2003). Each state reads the column that has its name, and gives
//! the query 1 − mismatch where the two are equal, and mismatch otherwise.

use std::ops::Range;

use rand::RngExt;

use crate::data::{Allele, Column, Domain, Kind, Panel, STRETCH, Sequence};
use crate::error::{Result, shown};
use crate::families::family::{Family, Fault};
use crate::families::update::{Update, slope_in_probability};
use crate::parameters::{KeyLink, Link, Reader};
use crate::random::Random;

/// A query may lack the panel's alleles by chance at fewer sites than this, as where a site has three alleles.
const FEWEST_SITES: usize = 4;
/// The limit of [`FEWEST_SITES`] where the panel has only one allele, as it does along a run of the query's private variants.
const FEWEST_SITES_WITHOUT_VARIATION: usize = 64;

#[derive(Debug)]
pub(crate) struct Copying {
    mismatch: f64,
    panel: Vec<String>,
}

impl Copying {
    /// The log-likelihood of a mismatch, and of a match.
    pub fn two_logs(&self) -> [f64; 2] {
        [libm::log(self.mismatch), libm::log1p(-self.mismatch)]
    }

    /// The first fault of a sequence that has the query in one column and the haplotypes in those of the `panel`. They
    /// are too many to be copied out for [`Family::first_fault`].
    pub fn first_fault_among(sequence: Sequence<'_>, query: usize, panel: &[usize]) -> Option<Fault> {
        if let Some((step, cause)) = foreign_query(sequence, query, panel) {
            return Some(Fault { step, column: query, cause });
        }
        let (alleles, bytes) = (sequence.strided(query), sequence.width_without_panel());
        let is_seen = |step: usize| !alleles.get(step).is_nan();
        let in_column = |&column: &usize| Fault::first_missing(sequence, column..column + 1, &is_seen);
        panel.iter().filter(|&&column| column < bytes).filter_map(in_column).min_by_key(|fault| fault.step)
    }

    /// [`Source::write_choices`](hmm_core::Source::write_choices) for all steps of a `block`, whose first column is
    /// the query. The haplotypes are in the columns of the `panel`.
    pub fn write_matches(&self, block: Sequence<'_>, panel: &[usize], bits: &mut [u8], offsets: &mut [f64]) {
        let (logs, width) = (self.two_logs(), panel.len().div_ceil(8));
        let columns = block.width_without_panel()..block.width();
        // Without an early exit, this runs in vectors.
        let is_in_order =
            panel.len() == columns.len() && panel.iter().zip(columns).fold(true, |all, (a, b)| all & (*a == b));
        let mut query = [0.0; STRETCH];
        for (first, bits) in (0..).step_by(STRETCH).zip(bits.chunks_mut(STRETCH * width)) {
            let stretch = block.slice(first..first + bits.len() / width);
            let query = &mut query[..stretch.steps()];
            stretch.strided(0).copy_to(query);
            hmm_vector::fastest(
                #[inline(always)]
                || match stretch.panel().filter(|_| is_in_order) {
                    Some((bytes, sites)) => match_bytes(query, bytes, sites, bits),
                    None => match_numbers(query, stretch, panel, bits),
                },
            );
            // A missing allele says nothing. Its states all get the larger log, and the offset takes that back.
            let is_match_likelier = logs[1] > logs[0];
            for (step, _) in query.iter().enumerate().filter(|(_, allele)| allele.is_nan()) {
                bits[step * width..][..width].fill(if is_match_likelier { u8::MAX } else { 0 });
                offsets[first + step] = -logs[usize::from(is_match_likelier)];
            }
        }
    }
}

/// Writes the matches of a query with some `sites` of a panel of bytes.
#[inline(always)]
fn match_bytes(query: &[f64], panel: &Panel<'_>, sites: Range<usize>, bits: &mut [u8]) {
    let mut bytes = [0; STRETCH];
    for (byte, &allele) in bytes.iter_mut().zip(query) {
        *byte = allele as i8;
    }
    panel.write_matches(sites, &bytes, bits);
    let rows = bits.chunks_exact_mut(panel.haplotypes().div_ceil(8));
    for ((row, &byte), &allele) in rows.zip(&bytes).zip(query) {
        if f64::from(byte) != allele {
            row.fill(0);
        }
    }
}

/// Writes the matches of a query with the columns of a `panel`, which hold numbers.
#[inline(always)]
fn match_numbers(query: &[f64], stretch: Sequence<'_>, panel: &[usize], bits: &mut [u8]) {
    let (mut copy, mut marks) = ([0.0; STRETCH], [0_u64; STRETCH]);
    for (group, columns) in panel.chunks(8).enumerate() {
        marks[..query.len()].fill(0);
        for (bit, &column) in columns.iter().enumerate() {
            let alleles = match stretch.column(column) {
                Column::Numbers(alleles) => alleles,
                _ => {
                    stretch.strided(column).copy_to(&mut copy[..query.len()]);
                    &copy
                }
            };
            for ((mark, allele), wanted) in marks.iter_mut().zip(alleles).zip(query) {
                *mark |= u64::from(allele == wanted) << bit;
            }
        }
        for (row, &mark) in bits.chunks_exact_mut(panel.len().div_ceil(8)).zip(&marks) {
            row[group] = mark as u8;
        }
    }
}

/// A query that shares no allele with the panel is coded differently, and every path would be as likely as another.
/// Returns its first step that is not missing, and the cause.
fn foreign_query(sequence: Sequence<'_>, query: usize, panel: &[usize]) -> Option<(usize, String)> {
    let alleles = |column: usize| sequence.values(column).filter(|allele| !allele.is_nan());
    let copied = || panel.iter().copied().flat_map(alleles);
    let step = sequence.values(query).position(|allele| !allele.is_nan())?;
    let first = alleles(query).next()?;
    if sequence.values(query).zip(sequence.values(panel[0])).any(|(allele, copied)| allele == copied) {
        return None;
    }
    let mut distinct: Vec<f64> = alleles(query).collect();
    let sites = distinct.len();
    distinct.sort_unstable_by(f64::total_cmp);
    distinct.dedup();
    if copied().any(|allele| distinct.get(distinct.partition_point(|&known| known < allele)) == Some(&allele)) {
        return None;
    }
    let example = copied().next()?;
    let [in_query, in_panel] = [first, example].map(Allele::text);
    let fewest = match copied().any(|allele| allele != example) {
        _ if in_query.is_some() != in_panel.is_some() => 1,
        true => FEWEST_SITES,
        false => FEWEST_SITES_WITHOUT_VARIATION,
    };
    let cause = format!(
        "the query shares no allele with the panel: it has {} where the panel has alleles such as {}; \
         write both in the same way, with one haplotype in each column",
        in_query.unwrap_or_else(|| shown(first)),
        in_panel.unwrap_or_else(|| shown(example)),
    );
    (sites >= fewest).then_some((step, cause))
}

impl Family for Copying {
    fn name() -> &'static str {
        "copy"
    }

    fn keys() -> &'static [&'static str] {
        &["mismatch"]
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let mismatch = reader.common_numbers("mismatch", &[])?[0];
        if !(0.0..=1.0).contains(&mismatch) {
            return Err(reader.error("mismatch", None, format!("{} is not from 0 to 1", shown(mismatch))));
        }
        Ok(Self { mismatch, panel: reader.states.to_vec() })
    }

    fn width(&self) -> usize {
        1
    }

    fn kind(&self, _: usize) -> Kind<'_> {
        Kind::Numbers(Domain::ALLELE)
    }

    fn covariates(&self) -> &[String] {
        &self.panel
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], _: &mut Vec<f64>) {
        let query = &sequence.numbers(0)[steps.clone()];
        let [unequal, equal] = self.two_logs().map(f64::to_bits);
        hmm_vector::fastest(
            #[inline(always)]
            || {
                for (state, logs) in logs.chunks_exact_mut(steps.len()).enumerate() {
                    let alleles = query.iter().zip(&sequence.numbers(1 + state)[steps.clone()]);
                    for (log, (allele, copied)) in logs.iter_mut().zip(alleles) {
                        // Masks vectorise, where a choice between floats becomes a branch.
                        let is_equal = u64::from(allele == copied).wrapping_neg();
                        let is_seen = u64::from(!allele.is_nan()).wrapping_neg();
                        *log = f64::from_bits((is_equal & equal | !is_equal & unequal) & is_seen);
                    }
                }
            },
        );
    }

    fn is_bounded(&self) -> bool {
        true
    }

    /// A mismatch is the allele of a haplotype that differs. If none does, it is 0 for 1, 1 for another number, or N.
    fn sample(&self, state: usize, _: &[f64], random: &mut Random, row: &mut [f64]) {
        let copied = row[1 + state];
        row[0] = copied;
        if random.random_bool(self.mismatch) {
            let others: Vec<f64> = row[1..].iter().copied().filter(|&allele| allele != copied).collect();
            row[0] = match others.len() {
                0 if Allele::text(copied).is_some() => Allele::code("N"),
                0 => f64::from(copied != 1.0),
                count => others[random.random_range(0..count)],
            };
        }
    }

    /// The expected mismatches, and matches.
    fn statistics(&self) -> usize {
        2
    }

    fn accumulate(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        posteriors: &[f64],
        sums: &mut [f64],
        _: &mut Vec<f64>,
    ) {
        let query = &sequence.numbers(0)[steps.clone()];
        for state in 0..self.panel.len() {
            let alleles = query.iter().zip(&sequence.numbers(1 + state)[steps.clone()]);
            for ((allele, copied), weights) in alleles.zip(posteriors.chunks_exact(self.panel.len())) {
                sums[usize::from(allele == copied)] += if allele.is_nan() { 0.0 } else { weights[state] };
            }
        }
    }

    fn maximise(&self, sums: &[f64], update: &mut Update<'_>) {
        let mismatch = update.smoothing().probability([sums[0], sums[1]], self.mismatch);
        update.row("mismatch", 0).into_iter().for_each(|row| row[0] = mismatch);
    }

    fn links(&self) -> Vec<KeyLink> {
        vec![KeyLink::new("mismatch", Link::Logit)]
    }

    fn gradient(&self, sums: &[f64]) -> Option<Vec<Vec<f64>>> {
        Some(vec![vec![slope_in_probability([sums[0], sums[1]], self.mismatch)]])
    }
}
