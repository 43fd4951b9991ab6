//! Reading motifs in the formats of JASPAR, MEME and HOMER.

mod homer;
mod jaspar;
mod meme;

use hmm_model::Motif;

use crate::error::{Place, Result, quoted};
use crate::input::Input;

/// The number of sites behind frequencies that do not give one. It is MEME's default.
const USUAL_SITES: f64 = 20.0;

/// How many lines are looked at to tell the format. MEME allows any text above its own first line.
const OPENING_LINES: usize = 100;

/// The cause and the remedy.
type Parsed<T = ()> = std::result::Result<T, String>;

/// A format's reader, which takes a file line by line.
trait Parser {
    /// Takes a trimmed line that is neither blank nor a comment.
    fn line(&mut self, line: &str) -> Parsed;

    /// Completes the motif in hand, at the end of the file.
    fn finish(&mut self) -> Parsed<Vec<Motif>>;
}

/// Reads every motif of a file, in its order: JASPAR, with or without brackets, MEME's text format, or HOMER's.
///
/// A motif is named by its identifier, or else by the file's stem.
pub fn read_motifs(mut input: Input) -> Result<Vec<Motif>> {
    let opening = std::iter::from_fn(|| next_line(&mut input).transpose()).take(OPENING_LINES);
    let opening: Vec<(u64, String)> = opening.collect::<Result<_>>()?;
    let title = opening.iter().position(|(_, line)| line.starts_with("MEME version")).unwrap_or(0);
    let mut parser = parser_for(&opening[title..], &input.stem());
    for (number, line) in &opening[title..] {
        parser.line(line).map_err(|problem| input.error(Place::Line(*number), problem))?;
    }
    while let Some((_, line)) = next_line(&mut input)? {
        parser.line(&line).map_err(|problem| input.line_error(problem))?;
    }
    let motifs = parser.finish().map_err(|problem| input.line_error(problem))?;
    if motifs.is_empty() {
        return Err(input.error(Place::File, "it holds no motif; give a JASPAR, MEME or HOMER file"));
    }
    Ok(motifs)
}

/// The next line that is neither blank nor a comment, trimmed, after its number.
fn next_line(input: &mut Input) -> Result<Option<(u64, String)>> {
    while let Some(line) = input.line()? {
        if matches!(line.trim_ascii(), [] | [b'#', ..]) {
            continue;
        }
        let line = str::from_utf8(line).map(|line| line.trim().to_owned());
        let line = line.map_err(|_| input.line_error("the line is not UTF-8; save the file as UTF-8"))?;
        return Ok(Some((input.line_number(), line)));
    }
    Ok(None)
}

fn parser_for(opening: &[(u64, String)], stem: &str) -> Box<dyn Parser> {
    let first = opening.first().map_or("", |(_, line)| line);
    // MEME's own output opens with a row of stars.
    if ["MEME", "MOTIF", "ALPHABET", "***"].iter().any(|word| first.starts_with(word)) {
        Box::new(meme::Meme::default())
    } else if homer::name_in(first).is_some() {
        Box::new(homer::Homer::default())
    } else {
        Box::new(jaspar::Jaspar::new(stem))
    }
}

fn numbers(text: &str) -> Parsed<Vec<f64>> {
    let number = |word: &str| match word.parse() {
        Ok(number) if (0.0..f64::INFINITY).contains(&number) => Ok(number),
        Ok(_) => Err(format!("{} is no count or frequency; give these, not scores", quoted(word))),
        Err(_) => Err(format!("{} is not a number; a matrix has plain numbers between spaces or tabs", quoted(word))),
    };
    text.split_whitespace().map(number).collect()
}

/// Whether a position holds frequencies, as rounded as print may leave them.
fn sums_to_one(column: &[f64; 4]) -> bool {
    (column.iter().sum::<f64>() - 1.0).abs() <= 0.02 + 1e-9
}

/// A line with the probabilities of the four bases at one position.
fn position(line: &str) -> Parsed<[f64; 4]> {
    let row = <[f64; 4]>::try_from(numbers(line)?)
        .map_err(|row| format!("the row has {} numbers; give one for each of A, C, G and T", row.len()))?;
    if !sums_to_one(&row) {
        return Err(format!("the row sums to {:.4}; give probabilities that sum to 1", row.iter().sum::<f64>()));
    }
    Ok(row)
}

fn counts_of(frequencies: &[[f64; 4]], sites: f64) -> Vec<[f64; 4]> {
    frequencies.iter().map(|column| column.map(|share| sites * share / column.iter().sum::<f64>())).collect()
}

fn motif(name: &str, counts: Vec<[f64; 4]>, is_rna: bool) -> Parsed<Motif> {
    let motif = Motif::new(name, counts).map_err(|error| error.to_string())?;
    Ok(if is_rna { motif.rna() } else { motif })
}
