//! Copying from a panel of haplotypes (Li and Stephens 2003). Each state reads the column that has its name, and gives
//! the query 1 − mismatch where the two are equal, and mismatch otherwise.

use std::ops::Range;

use rand::RngExt;

use crate::data::{Allele, Domain, Kind, Sequence};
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

    /// A query that shares no allele with the panel is coded differently, and every path would be as likely as another.
    fn fault_in_whole(&self, sequence: Sequence<'_>) -> Option<Fault> {
        let alleles = |column: usize| sequence.values(column).filter(|allele| !allele.is_nan());
        let panel = || (1..sequence.width()).flat_map(alleles);
        let step = sequence.values(0).position(|allele| !allele.is_nan())?;
        let first = alleles(0).next()?;
        if alleles(1).any(|allele| allele == first) {
            return None;
        }
        let mut query: Vec<f64> = alleles(0).collect();
        let sites = query.len();
        query.sort_unstable_by(f64::total_cmp);
        query.dedup();
        if panel().any(|allele| query.get(query.partition_point(|&known| known < allele)) == Some(&allele)) {
            return None;
        }
        let example = panel().next()?;
        let [in_query, in_panel] = [first, example].map(Allele::text);
        let fewest = match panel().any(|allele| allele != example) {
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
        (sites >= fewest).then_some(Fault { step, column: 0, cause })
    }

    fn first_fault(&self, sequence: Sequence<'_>) -> Option<Fault> {
        let query = sequence.numbers(0);
        Fault::first_missing(sequence, 1..sequence.width(), &|step| !query[step].is_nan())
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], _: &mut Vec<f64>) {
        let query = &sequence.numbers(0)[steps.clone()];
        let (equal, unequal) = (libm::log1p(-self.mismatch).to_bits(), libm::log(self.mismatch).to_bits());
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
