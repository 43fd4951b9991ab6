//! JASPAR: a `>` header, which a single motif may lack, and a row of counts for each base.

use hmm_model::Motif;

use super::{Parsed, Parser, USUAL_SITES, counts_of, motif, numbers, sums_to_one};
use crate::error::quoted;

const BASES: [&str; 4] = ["A", "C", "G", "T"];

pub(super) struct Jaspar {
    motifs: Vec<Motif>,
    name: String,
    has_header: bool,
    rows: [Option<Vec<f64>>; 4],
}

impl Jaspar {
    pub fn new(stem: &str) -> Self {
        Self { motifs: Vec::new(), name: stem.to_owned(), has_header: false, rows: Default::default() }
    }

    fn row(&mut self, line: &str) -> Parsed {
        let (label, rest) = line.split_at(line.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(line.len()));
        let base = match label.to_ascii_uppercase().replace('U', "T").as_str() {
            "" => self
                .rows
                .iter()
                .position(Option::is_none)
                .ok_or("a fifth row; give a row for each of A, C, G and T, and a \">\" header before each motif")?,
            label => BASES.iter().position(|base| *base == label).ok_or_else(|| {
                format!("{} is not a row of counts; give a JASPAR or MEME file of motifs", quoted(line))
            })?,
        };
        let rest = rest.trim_start().trim_start_matches([':', '|']).trim_start();
        let cells = match rest.strip_prefix('[') {
            Some(inside) => inside.strip_suffix(']').ok_or("the row has no closing \"]\"; the file is cut short")?,
            None => rest,
        };
        let row = numbers(cells)?;
        if let Some(other) = self.rows.iter().flatten().find(|other| other.len() != row.len()) {
            let (length, width) = (row.len(), other.len());
            return Err(format!("this row has {length} counts and the one before has {width}; give each as many"));
        }
        match self.rows[base].replace(row) {
            Some(_) => Err(format!("a second row for {}; put a \">\" header before each motif", BASES[base])),
            None => Ok(()),
        }
    }

    fn close(&mut self) -> Parsed {
        let rows = std::mem::take(&mut self.rows);
        let [Some(a), Some(c), Some(g), Some(t)] = &rows else {
            return match rows.iter().flatten().count() {
                0 if !self.has_header => Ok(()),
                count => {
                    Err(format!("motif {} has {count} rows; give one for each of A, C, G and T", quoted(&self.name)))
                }
            };
        };
        let mut counts: Vec<[f64; 4]> = (0..a.len()).map(|at| [a[at], c[at], g[at], t[at]]).collect();
        // Taken as the counts of one site, frequencies would drown in the pseudocounts.
        if counts.iter().all(sums_to_one) && counts.iter().flatten().any(|share| share.fract() != 0.0) {
            counts = counts_of(&counts, USUAL_SITES);
        }
        self.motifs.push(motif(&self.name, counts)?);
        Ok(())
    }
}

impl Parser for Jaspar {
    fn line(&mut self, line: &str) -> Parsed {
        let Some(header) = line.strip_prefix('>') else {
            return if line.is_empty() { Ok(()) } else { self.row(line) };
        };
        self.close()?;
        self.name = header.split_whitespace().next().ok_or("a header has no name; write one after the \">\"")?.into();
        self.has_header = true;
        Ok(())
    }

    fn finish(&mut self) -> Parsed<Vec<Motif>> {
        self.close()?;
        Ok(std::mem::take(&mut self.motifs))
    }
}
