//! The letters of a profile. They are categorical, but an ambiguous or unknown letter is scored as HMMER scores it: by
//! the mean of its members' log-odds, weighted by the background.

use std::ops::Range;
use std::sync::Arc;

use super::contexts::Contexts;
use crate::data::{Alphabet, Kind, Sequence};
use crate::error::Result;
use crate::families::family::Family;
use crate::families::update::Update;
use crate::parameters::{KeyLink, Link, Reader};
use crate::random::{Random, draw};

#[derive(Debug)]
pub(crate) struct Residues {
    alphabet: Alphabet,
    /// `probabilities[state * symbols + symbol]`.
    probabilities: Vec<f64>,
    /// For each digit of the alphabet, its members with their shares of its background.
    members: Vec<Vec<(usize, f64)>>,
    pub contexts: Arc<Contexts>,
}

impl Residues {
    fn symbols(&self) -> usize {
        self.alphabet.symbols().len()
    }

    fn digits(&self, sequence: Sequence<'_>, steps: Range<usize>) -> Vec<usize> {
        let mut digits = vec![0; steps.len()];
        let column = sequence.slice(steps).column(0);
        self.alphabet
            .for_digits(column, self.alphabet.specials(), digits.iter_mut(), |slot, digit| *slot = digit as usize);
        digits
    }
}

impl Family for Residues {
    fn name() -> &'static str {
        "residues"
    }

    fn keys() -> &'static [&'static str] {
        &["symbols", "background", "probabilities"]
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let mut alphabet =
            Alphabet::checked(reader.words("symbols")?, None).map_err(|(key, cause)| reader.error(key, None, cause))?;
        if alphabet.symbols() == Alphabet::protein().symbols() {
            // Selenocysteine and pyrrolysine.
            alphabet.read_as(b'U', b'C');
            alphabet.read_as(b'O', b'K');
            alphabet.read_as_no_symbol(b'*');
        }
        let (symbols, specials) = (alphabet.symbols().len(), alphabet.specials());
        let probabilities = reader.distributions("probabilities", &[(symbols, "symbols")])?;
        let background = reader.common_distribution("background", (symbols, "symbols"))?;
        if background.contains(&0.0) {
            return Err(reader.error("background", None, "every symbol needs a probability above 0"));
        }
        let set = |digit: usize| -> Vec<usize> {
            match (digit as u32).wrapping_sub(specials as u32) {
                Alphabet::MISSING => (0..symbols).collect(),
                code if digit < specials => alphabet.members(code).iter().map(|&member| member as usize).collect(),
                code => vec![code as usize],
            }
        };
        let shares = |set: Vec<usize>| -> Vec<(usize, f64)> {
            let total: f64 = set.iter().map(|&symbol| background[symbol]).sum();
            set.into_iter().map(|symbol| (symbol, background[symbol] / total)).collect()
        };
        let members: Vec<_> = (0..specials + symbols).map(set).map(shares).collect();
        let probability = |row: &[f64], members: &[(usize, f64)]| match *members {
            // A stop matches no node. The states that emit the background pass over it.
            [] => f64::from(row.iter().zip(&background).all(|(p, usual)| (p - usual).abs() < 1e-9)),
            [(symbol, _)] => row[symbol],
            _ => libm::exp(members.iter().map(|&(symbol, share)| share * libm::log(row[symbol] / share)).sum()),
        };
        let rows = || probabilities.chunks_exact(symbols);
        let table = members.iter().flat_map(|members| rows().map(|row| probability(row, members))).collect();
        let contexts = Contexts::from_digits(alphabet.clone(), rows().len(), table)?.into();
        Ok(Self { alphabet, probabilities, members, contexts })
    }

    fn width(&self) -> usize {
        1
    }

    fn kind(&self, _: usize) -> Kind<'_> {
        Kind::Symbols(&self.alphabet)
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], _: &mut Vec<f64>) {
        let digits = self.digits(sequence, steps);
        let table = self.contexts.table();
        for (state, logs) in logs.chunks_exact_mut(digits.len()).enumerate() {
            logs.iter_mut().zip(&digits).for_each(|(log, &digit)| *log = table.logs()[digit * table.states() + state]);
        }
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn sample(&self, state: usize, _: &[f64], random: &mut Random, row: &mut [f64]) {
        row[0] = draw(self.probabilities[state * self.symbols()..][..self.symbols()].iter().copied(), random) as f64;
    }

    fn statistics(&self) -> usize {
        self.probabilities.len()
    }

    fn accumulate(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        posteriors: &[f64],
        counts: &mut [f64],
        _: &mut Vec<f64>,
    ) {
        let symbols = self.symbols();
        for (digit, weights) in
            self.digits(sequence, steps).into_iter().zip(posteriors.chunks_exact(counts.len() / symbols))
        {
            for &(symbol, share) in &self.members[digit] {
                counts
                    .chunks_exact_mut(symbols)
                    .zip(weights)
                    .for_each(|(counts, weight)| counts[symbol] += share * weight);
            }
        }
    }

    fn maximise(&self, counts: &[f64], update: &mut Update<'_>) {
        let smoothing = update.smoothing();
        for (state, counts) in counts.chunks_exact(self.symbols()).enumerate() {
            update.row("probabilities", state).into_iter().for_each(|row| smoothing.distribute(counts, row));
        }
    }

    fn links(&self) -> Vec<KeyLink> {
        vec![KeyLink::new("probabilities", Link::Simplex)]
    }

    fn gradient(&self, counts: &[f64]) -> Option<Vec<Vec<f64>>> {
        Some(vec![counts.iter().zip(&self.probabilities).map(|(count, p)| count / p).collect()])
    }
}
