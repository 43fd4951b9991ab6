//! HOMER: a header with the consensus, a name and a threshold, and then a row of probabilities for each position.

use hmm_model::Motif;

use super::{Parsed, Parser, USUAL_SITES, counts_of, motif, position};
use crate::error::quoted;

#[derive(Default)]
pub(super) struct Homer {
    motifs: Vec<Motif>,
    /// The name of the motif in hand.
    name: Option<String>,
    is_rna: bool,
    rows: Vec<[f64; 4]>,
}

/// The motif's name, if the line is a header of HOMER's.
pub(super) fn name_in(line: &str) -> Option<&str> {
    let header = line.strip_prefix('>')?;
    let mut fields: Vec<&str> = header.split('\t').map(str::trim).filter(|field| !field.is_empty()).collect();
    if fields.len() < 3 {
        fields = header.split_whitespace().collect();
    }
    let [consensus, name, threshold, ..] = fields[..] else { return None };
    let is_consensus = consensus.bytes().all(|letter| b"ACGTUNRYSWKMBDHV".contains(&letter.to_ascii_uppercase()));
    (is_consensus && threshold.parse::<f64>().is_ok()).then_some(name)
}

impl Homer {
    fn close(&mut self) -> Parsed {
        if let Some(name) = self.name.take() {
            self.motifs.push(motif(&name, counts_of(&self.rows, USUAL_SITES), self.is_rna)?);
            self.rows.clear();
        }
        Ok(())
    }
}

impl Parser for Homer {
    fn line(&mut self, line: &str) -> Parsed {
        let Some(header) = line.strip_prefix('>') else {
            self.rows.push(position(line)?);
            return Ok(());
        };
        self.close()?;
        let refusal = || format!("{} is no header of HOMER's; give a consensus, a name and a threshold", quoted(line));
        self.name = Some(name_in(line).ok_or_else(refusal)?.to_owned());
        self.is_rna = header.split_whitespace().next().is_some_and(|consensus| consensus.contains(['U', 'u']));
        Ok(())
    }

    fn finish(&mut self) -> Parsed<Vec<Motif>> {
        self.close()?;
        Ok(std::mem::take(&mut self.motifs))
    }
}
