//! MEME's minimal format, and the text output of MEME, DREME and STREME, which holds the same lines among others.

use hmm_model::Motif;

use super::{Parsed, Parser, USUAL_SITES, counts_of, motif, position};
use crate::error::quoted;

#[derive(Default)]
pub(super) struct Meme {
    motifs: Vec<Motif>,
    /// The motif that still lacks its matrix.
    name: Option<String>,
    matrix: Option<Matrix>,
    is_rna: bool,
}

struct Matrix {
    width: Option<f64>,
    sites: f64,
    rows: Vec<[f64; 4]>,
}

const ONLY_DNA: &str = "only motifs of DNA or RNA can be read; give others as a model file";

impl Matrix {
    /// From pairs such as `w= 19`, all of which are optional.
    fn new(pairs: &str) -> Parsed<Self> {
        let pairs = pairs.replace('=', " ");
        let value = |key: &str| {
            let mut words = pairs.split_whitespace().skip_while(|word| *word != key);
            let Some(word) = words.next().map(|_| words.next().unwrap_or_default()) else { return Ok(None) };
            let number = word.parse().ok().filter(|number| (0.0..1e15).contains(number));
            number.map(Some).ok_or_else(|| format!("{key}= {} is not a count; correct it", quoted(word)))
        };
        if value("alength")?.is_some_and(|letters| letters != 4.0) {
            return Err(ONLY_DNA.into());
        }
        // Some converters write 0 where the number of sites is unknown.
        let sites = value("nsites")?.filter(|&sites| sites > 0.0).unwrap_or(USUAL_SITES);
        Ok(Self { width: value("w")?, sites, rows: Vec::new() })
    }
}

impl Meme {
    fn close_matrix(&mut self) -> Parsed {
        let Some(Matrix { width, sites, rows }) = self.matrix.take() else { return Ok(()) };
        let name = self.name.take().ok_or("a matrix has no name; put a MOTIF line before it")?;
        if let Some(width) = width.filter(|&width| width != rows.len() as f64) {
            let (name, rows) = (quoted(name), rows.len());
            return Err(format!("motif {name} has {rows} rows, but says w= {width}; the file is cut short or damaged"));
        }
        self.motifs.push(motif(&name, counts_of(&rows, sites), self.is_rna)?);
        Ok(())
    }

    fn check_complete(&self) -> Parsed {
        self.name.as_ref().map_or(Ok(()), |name| {
            Err(format!("motif {} has no \"letter-probability matrix:\"; add one, or remove the motif", quoted(name)))
        })
    }
}

/// Reads the letters after `ALPHABET=`, or the heading of a definition such as `ALPHABET "DNA" DNA-LIKE`.
fn is_rna(alphabet: &str) -> Parsed<bool> {
    let name = match alphabet.trim_start().strip_prefix('=') {
        Some(letters) => letters.trim(),
        None => alphabet.split_whitespace().last().unwrap_or_default(),
    };
    match name.to_ascii_uppercase().as_str() {
        "ACGT" | "DNA-LIKE" => Ok(false),
        "ACGU" | "RNA-LIKE" => Ok(true),
        _ => Err(format!("the alphabet is not ACGT or ACGU, and {ONLY_DNA}")),
    }
}

impl Parser for Meme {
    fn line(&mut self, line: &str) -> Parsed {
        let mut words = line.split_whitespace();
        let Some(first) = words.next() else { return Ok(()) };
        // A damaged first cell must not pass for the end of a matrix that gives no width.
        let is_row = first.starts_with(|c: char| c.is_ascii_digit() || c == '.')
            || first != "MOTIF" && words.clone().count() == 3 && words.clone().all(|word| word.parse::<f64>().is_ok());
        match &mut self.matrix {
            Some(matrix) if is_row => {
                matrix.rows.push(position(line)?);
                return Ok(());
            }
            _ => self.close_matrix()?,
        }
        if let Some(pairs) = line.strip_prefix("letter-probability matrix") {
            self.matrix = Some(Matrix::new(pairs.trim_start_matches(':'))?);
        } else if first == "MOTIF" {
            self.check_complete()?;
            self.name = Some(words.next().ok_or("MOTIF has no name; write one after it")?.to_owned());
        } else if let Some(rest) = line.strip_prefix("ALPHABET") {
            self.is_rna = is_rna(rest)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Parsed<Vec<Motif>> {
        self.close_matrix()?;
        self.check_complete()?;
        Ok(std::mem::take(&mut self.motifs))
    }
}
