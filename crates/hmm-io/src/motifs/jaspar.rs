//! JASPAR: a `>` header, which a single motif may lack, and a row of counts for each base.

use hmm_model::Motif;

use super::{Parsed, Parser, USUAL_SITES, counts_of, motif, numbers, sums_to_one};
use crate::error::quoted;

const BASES: [&str; 4] = ["A", "C", "G", "T"];

#[derive(Default)]
pub(super) struct Jaspar {
    motifs: Vec<Motif>,
    name: String,
    has_header: bool,
    rows: [Option<Vec<f64>>; 4],
    /// Whether a base or a bracket shows that each row is one base's.
    are_rows_marked: bool,
    is_rna: bool,
}

impl Jaspar {
    pub fn new(stem: &str) -> Self {
        Self { name: stem.to_owned(), ..Self::default() }
    }

    fn row(&mut self, line: &str) -> Parsed {
        let (label, rest) = line.split_at(line.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(line.len()));
        self.is_rna |= label.eq_ignore_ascii_case("U");
        self.are_rows_marked |= !label.is_empty() || line.starts_with('[');
        let base = match label.to_ascii_uppercase().replace('U', "T").as_str() {
            "" => self
                .rows
                .iter()
                .position(Option::is_none)
                .ok_or("a fifth row; give a row for each of A, C, G and T, and a \">\" header before each motif")?,
            label => BASES.iter().position(|base| *base == label).ok_or_else(|| {
                format!("{} is not a row of counts; give a JASPAR, MEME or HOMER file of motifs", quoted(line))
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
        let name = quoted(&self.name);
        if !std::mem::take(&mut self.are_rows_marked) && may_be_transposed(&counts) {
            return Err(format!(
                "each row of motif {name} may be a base or a position; give a row for each base, and start it with \
                 A, C, G or T"
            ));
        }
        if are_frequencies(&counts) {
            if let Some(at) = counts.iter().position(|column| !sums_to_one(column)) {
                let (position, sum) = (at + 1, counts[at].iter().sum::<f64>());
                return Err(format!(
                    "position {position} of motif {name} sums to {sum:.4}; give frequencies that sum to 1, or counts"
                ));
            }
            counts = counts_of(&counts, USUAL_SITES);
        }
        self.motifs.push(motif(&self.name, counts, std::mem::take(&mut self.is_rna))?);
        Ok(())
    }
}

/// Whether a matrix holds frequencies. Taken as the counts of one site, they would drown in the pseudocounts.
fn are_frequencies(columns: &[[f64; 4]]) -> bool {
    let cells = columns.as_flattened();
    let most_sum_to_one = 2 * columns.iter().filter(|column| sums_to_one(column)).count() > columns.len();
    cells.iter().any(|cell| cell.fract() != 0.0) && (most_sum_to_one || cells.iter().all(|&cell| cell <= 1.0))
}

/// Whether four rows of four may be four positions. Each position counts every site, so those would have equal sums.
fn may_be_transposed(columns: &[[f64; 4]]) -> bool {
    let Ok(columns) = <&[[f64; 4]; 4]>::try_from(columns) else { return false };
    let rows: [[f64; 4]; 4] = std::array::from_fn(|base| columns.map(|column| column[base]));
    let sums = rows.map(|row| row.iter().sum::<f64>());
    let largest = sums.into_iter().fold(0.0, f64::max);
    rows != *columns && sums.iter().all(|&sum| sum >= 0.95 * largest)
}

impl Parser for Jaspar {
    fn line(&mut self, line: &str) -> Parsed {
        let Some(header) = line.strip_prefix('>') else {
            return self.row(line);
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
