//! Reading DNA motifs in the formats of JASPAR and MEME.

mod jaspar;
mod meme;

use hmm_model::Motif;

use crate::error::{Place, Result, quoted};
use crate::input::Input;

/// The number of sites behind frequencies that do not give one. It is MEME's default.
const USUAL_SITES: f64 = 20.0;

/// The cause and the remedy.
type Parsed<T = ()> = std::result::Result<T, String>;

/// A format's reader, which takes a file line by line.
trait Parser {
    /// Takes a trimmed line that is not a comment.
    fn line(&mut self, line: &str) -> Parsed;

    /// Completes the motif in hand, at the end of the file.
    fn finish(&mut self) -> Parsed<Vec<Motif>>;
}

/// Reads every motif of a file, in its order: JASPAR, with or without brackets, or MEME's text format.
///
/// A motif is named by its identifier, or else by the file's stem.
pub fn read_motifs(mut input: Input) -> Result<Vec<Motif>> {
    let stem = input.stem();
    let mut parser: Option<Box<dyn Parser>> = None;
    while let Some(line) = input.line()? {
        let taken = match str::from_utf8(line).map(str::trim) {
            _ if line.trim_ascii_start().starts_with(b"#") => continue,
            Ok("") if parser.is_none() => continue,
            Ok(line) => parser.get_or_insert_with(|| parser_for(line, &stem)).line(line),
            Err(_) => Err("the line is not UTF-8; save the file as UTF-8".into()),
        };
        taken.map_err(|problem| input.line_error(problem))?;
    }
    let motifs = parser.map_or(Ok(Vec::new()), |mut parser| parser.finish());
    let motifs = motifs.map_err(|problem| input.line_error(problem))?;
    if motifs.is_empty() {
        return Err(input.error(Place::File, "it holds no motif; give a JASPAR or MEME file"));
    }
    Ok(motifs)
}

/// MEME's own output opens with a row of stars.
fn parser_for(first_line: &str, stem: &str) -> Box<dyn Parser> {
    if ["MEME", "MOTIF", "ALPHABET", "***"].iter().any(|opening| first_line.starts_with(opening)) {
        Box::new(meme::Meme::default())
    } else {
        Box::new(jaspar::Jaspar::new(stem))
    }
}

fn numbers(text: &str) -> Parsed<Vec<f64>> {
    let number = |word: &str| match word.parse() {
        Ok(number) if (0.0..f64::INFINITY).contains(&number) => Ok(number),
        Ok(_) => Err(format!("{} is no count or frequency; give these, not scores", quoted(word))),
        Err(_) => Err(format!(
            "{} is not a number; a JASPAR or MEME matrix has plain numbers between spaces or tabs",
            quoted(word)
        )),
    };
    text.split_whitespace().map(number).collect()
}

/// Whether a position holds frequencies, as rounded as print may leave them.
fn sums_to_one(column: &[f64; 4]) -> bool {
    (column.iter().sum::<f64>() - 1.0).abs() <= 0.02 + 1e-9
}

fn counts_of(frequencies: &[[f64; 4]], sites: f64) -> Vec<[f64; 4]> {
    frequencies.iter().map(|column| column.map(|share| sites * share / column.iter().sum::<f64>())).collect()
}

fn motif(name: &str, counts: Vec<[f64; 4]>) -> Parsed<Motif> {
    Motif::new(name, counts).map_err(|error| error.to_string())
}
