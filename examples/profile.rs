//! Builds a profile HMM from a protein alignment, and ranks sequences by their log-odds in bits.
//!
//! `cargo run --release --example profile -- ALIGNMENT SEQUENCES.fa [STRANGERS.fa]`
//!
//! The alignment is Stockholm or FASTA. With `STRANGERS.fa` it says how many sequences outrank all of those.

use std::error::Error;
use std::io::Write;

use markova::io::{Input, Line, Record, Records, read_alignment};
use markova::model::{Profile, ProfileNode};
use markova::{Alphabet, Hmm};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Amino acids that often replace each other.
const KINDS: [&str; 8] = ["AGS", "ST", "DENQ", "KRQH", "ILMV", "FWYL", "C", "P"];
/// How many sequences the prior of a column is worth.
const PRIOR: f64 = 4.0;
/// The prior counts of the moves out of a match, an insert and a delete state, each to a match, an insert and a delete.
const PRIOR_MOVES: [[f64; 3]; 3] = [[4.0, 0.1, 0.1], [1.0, 1.0, 0.0], [1.0, 0.0, 1.0]];
const MATCH: usize = 0;
const INSERT: usize = 1;
const DELETE: usize = 2;

fn normalised(weights: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let weights: Vec<f64> = weights.into_iter().collect();
    weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect()
}

/// The residues of a column, mixed with a prior: half from their kinds and half from the background.
fn residues(column: &[u8], letters: &[u8], background: &[f64]) -> Vec<f64> {
    let are_alike = |a: u8, b: u8| KINDS.iter().any(|kind| kind.contains(a as char) && kind.contains(b as char));
    let mut weights: Vec<f64> = background.iter().map(|share| share * PRIOR / 2.0).collect();
    let known = || column.iter().filter_map(|letter| letters.iter().position(|known| known == letter));
    for seen in known() {
        let alike =
            letters.iter().zip(background).map(|(&other, share)| share * f64::from(are_alike(letters[seen], other)));
        let part = PRIOR / 2.0 / known().count() as f64;
        weights.iter_mut().zip(normalised(alike)).for_each(|(weight, share)| *weight += part * share);
        weights[seen] += 1.0;
    }
    normalised(weights)
}

/// Each column that is mostly residues becomes a node: a match state, an insert state after it, and a silent delete
/// state that skips it.
fn build(rows: &[Record]) -> Result<Hmm> {
    let alphabet = Alphabet::protein();
    let letters = alphabet.symbols().concat().into_bytes();
    let column = |at: usize| rows.iter().map(|row| row.letters[at]).collect::<Vec<u8>>();
    let is_match = |at: &usize| 2 * column(*at).iter().filter(|&&letter| letter == b'-').count() < rows.len();
    let matches: Vec<usize> = (0..rows[0].letters.len()).filter(is_match).collect();
    if matches.is_empty() {
        return Err("every column of the alignment is at least half gaps".into());
    }
    let count = |letter: &u8| rows.iter().flat_map(|row| &row.letters).filter(|seen| *seen == letter).count();
    let background = normalised(letters.iter().map(|letter| count(letter) as f64 + 5.0));

    let mut moves = vec![PRIOR_MOVES; matches.len()];
    for row in rows {
        let state = |at: usize| match (matches.binary_search(&at), row.letters[at]) {
            (Ok(node), b'-') => Some((node, DELETE)),
            (Ok(node), _) => Some((node, MATCH)),
            (Err(0), _) | (Err(_), b'-') => None,
            (Err(next), _) => Some((next - 1, INSERT)),
        };
        let path: Vec<(usize, usize)> = (0..row.letters.len()).filter_map(state).collect();
        path.windows(2).for_each(|pair| moves[pair[0].0][pair[0].1][pair[1].1] += 1.0);
    }
    let node = |(&at, moves): (&usize, [[f64; 3]; 3])| ProfileNode {
        letters: residues(&column(at), &letters, &background),
        from_match: moves[MATCH],
        from_insert: [moves[INSERT][MATCH], moves[INSERT][INSERT]],
        from_delete: [moves[DELETE][MATCH], moves[DELETE][DELETE]],
    };
    let nodes = matches.iter().zip(moves).map(node).collect();
    Ok(Hmm::new(Profile { name: "family".into(), alphabet, first_match: 1.0, nodes }.to_model()?))
}

/// The name and the log-odds of each sequence in a file.
fn log_odds(profile: &Hmm, path: &str) -> Result<Vec<(String, f64)>> {
    let records = Records::new(Input::open(path)?).collect::<markova::io::Result<Vec<_>>>()?;
    let letters = || records.iter().map(|record| record.letters.strip_suffix(b"*").unwrap_or(&record.letters));
    let bits = profile.bits(letters(), &profile.score_all(letters())?)?;
    Ok(records.iter().map(|record| record.name.clone()).zip(bits).collect())
}

fn best(scores: &[(String, f64)]) -> f64 {
    scores.iter().map(|(_, bits)| *bits).fold(f64::NEG_INFINITY, f64::max)
}

fn run(arguments: &[String]) -> Result<()> {
    let ([alignment, sequences] | [alignment, sequences, _]) = arguments else {
        return Err("usage: profile ALIGNMENT SEQUENCES.fa [STRANGERS.fa]".into());
    };
    let profile = build(&read_alignment(Input::open(alignment)?)?)?;
    let mut ranked = log_odds(&profile, sequences)?;
    if let Some(strangers) = arguments.get(2) {
        let strangers = log_odds(&profile, strangers)?;
        let bar = best(&strangers);
        let (above, all) = (ranked.iter().filter(|(_, bits)| *bits > bar).count(), ranked.len());
        eprintln!("{above} of {all} sequences outrank all {} strangers, whose best has {bar:.1} bits", strangers.len());
        ranked.extend(strangers);
    }
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut text = b"sequence\tbits\n".to_vec();
    ranked.iter().for_each(|(name, bits)| Line::new(&mut text).text(name).number(*bits).end());
    Ok(std::io::stdout().write_all(&text)?)
}

fn main() {
    if let Err(error) = run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

#[test]
fn a_simulated_family_outranks_its_shuffles() -> Result<()> {
    let profile = build(&read_alignment(Input::open("examples/data/profile/family.sto")?)?)?;
    let members = log_odds(&profile, "examples/data/profile/members.fa")?;
    let bar = best(&log_odds(&profile, "examples/data/profile/shuffled.fa")?);
    assert_eq!(members.iter().filter(|(_, bits)| *bits > bar.max(10.0)).count(), 12, "{members:?} against {bar}");
    Ok(())
}
