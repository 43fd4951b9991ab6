//! Copying from a panel of haplotypes (Li and Stephens 2003). Each state reads the column of its own name, and gives
//! the query 1 − mismatch where the two are equal, and mismatch otherwise.

use std::ops::Range;

use rand::RngExt;

use crate::data::{Allele, Domain, Kind, Sequence};
use crate::error::{Result, shown};
use crate::families::family::{Family, Fault};
use crate::families::update::Update;
use crate::parameters::{KeyLink, Link, Reader};
use crate::random::Random;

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

    fn first_fault(&self, sequence: Sequence<'_>) -> Option<Fault> {
        let query = sequence.numbers(0);
        // Without an early exit, this loop vectorises.
        let has_gaps =
            |&column: &usize| sequence.numbers(column).iter().fold(false, |found, allele| found | allele.is_nan());
        let in_column =
            |column: usize| Fault::first_missing(sequence, column..column + 1, &|step| !query[step].is_nan());
        (1..sequence.width()).filter(has_gaps).filter_map(in_column).min_by_key(|fault| fault.step)
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], _: &mut Vec<f64>) {
        let query = &sequence.numbers(0)[steps.clone()];
        let (equal, unequal) = (libm::log1p(-self.mismatch).to_bits(), libm::log(self.mismatch).to_bits());
        hmm_vector::fastest(
            #[inline(always)]
            || {
                for (state, logs) in logs.chunks_exact_mut(steps.len()).enumerate() {
                    let alleles = query.iter().zip(&sequence.numbers(1 + state)[steps.clone()]);
                    for (log, (allele, own)) in logs.iter_mut().zip(alleles) {
                        // Masks vectorise, where a choice between floats becomes a branch.
                        let is_equal = u64::from(allele == own).wrapping_neg();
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
        let own = row[1 + state];
        row[0] = own;
        if random.random_bool(self.mismatch) {
            let others: Vec<f64> = row[1..].iter().copied().filter(|&allele| allele != own).collect();
            row[0] = match others.len() {
                0 if Allele::text(own).is_some() => Allele::code("N"),
                0 => f64::from(own != 1.0),
                count => others[random.random_range(0..count)],
            };
        }
    }

    /// The expected matches, and mismatches.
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
            for ((allele, own), weights) in alleles.zip(posteriors.chunks_exact(self.panel.len())) {
                sums[usize::from(allele != own)] += if allele.is_nan() { 0.0 } else { weights[state] };
            }
        }
    }

    fn maximise(&self, sums: &[f64], update: &mut Update<'_>) {
        let mut shares = [1.0 - self.mismatch, self.mismatch];
        update.smoothing().distribute(sums, &mut shares);
        update.row("mismatch", 0).into_iter().for_each(|row| row[0] = shares[1]);
    }

    fn links(&self) -> Vec<KeyLink> {
        vec![KeyLink::new("mismatch", Link::Logit)]
    }

    fn gradient(&self, sums: &[f64]) -> Option<Vec<Vec<f64>>> {
        Some(vec![vec![sums[1] / self.mismatch - sums[0] / (1.0 - self.mismatch)]])
    }
}
