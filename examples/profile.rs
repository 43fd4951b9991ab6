//! Builds a profile HMM from a protein alignment, and ranks sequences by their log-odds in bits.
//!
//! `cargo run --release --example profile -- ALIGNMENT SEQUENCES.fa [STRANGERS.fa]`
//!
//! The alignment is Stockholm or FASTA. With `STRANGERS.fa` it says how many sequences outrank all of those.

use std::error::Error;
use std::io::Write;

use markova::io::{Input, Line, Record, Records, read_alignment};
use markova::{Alphabet, Emission, Hmm, Model};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Amino acids that often replace each other.
const KINDS: [&str; 8] = ["AGS", "ST", "DENQ", "KRQH", "ILMV", "FWYL", "C", "P"];
/// How many sequences the prior of a column is worth.
const PRIOR: f64 = 4.0;
/// The most columns that one deletion skips, and the chance that it goes on for another.
const LONGEST_SKIP: usize = 30;
const SKIP_GOES_ON: f64 = 0.6;
/// The chance that a residue outside the family's domain is followed by another.
const FLANK_GOES_ON: f64 = 0.99;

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

/// The profile, and a background that has the same composition and flanks.
///
/// With `n` match columns, state `2k + 1` matches column `k` and state `2k` inserts before it. States 0 and `2n`
/// are the flanks. A deletion is an edge that skips matches.
fn build(rows: &[Record]) -> Result<(Hmm, Hmm)> {
    let alphabet = Alphabet::protein();
    let letters = alphabet.symbols().concat().into_bytes();
    let column = |at: usize| rows.iter().map(|row| row.letters[at]).collect::<Vec<u8>>();
    let is_match = |at: &usize| 2 * column(*at).iter().filter(|&&letter| letter == b'-').count() < rows.len();
    let matches: Vec<usize> = (0..rows[0].letters.len()).filter(is_match).collect();
    let (n, flank) = (matches.len(), 2 * matches.len());
    if n == 0 {
        return Err("every column of the alignment is at least half gaps".into());
    }
    let count = |letter: &u8| rows.iter().flat_map(|row| &row.letters).filter(|seen| *seen == letter).count();
    let background = normalised(letters.iter().map(|letter| count(letter) as f64 + 5.0));

    // A prior for every edge, to which each row adds the edges of its path.
    let mut weights = vec![std::collections::BTreeMap::new(); flank + 1];
    for k in 0..n - 1 {
        let skips = (k + 2..n.min(k + 2 + LONGEST_SKIP)).zip(0..);
        weights[2 * k + 1].extend(skips.map(|(to, more)| (2 * to + 1, 0.05 * SKIP_GOES_ON.powi(more))));
        weights[2 * k + 1].extend([(2 * k + 2, 0.1), (2 * k + 3, PRIOR), (flank, 0.01)]);
        weights[2 * k + 2].extend([(2 * k + 2, 1.0), (2 * k + 3, 1.0)]);
    }
    for row in rows {
        let state = |at: usize| matches.binary_search(&at).map_or_else(|next| 2 * next, |k| 2 * k + 1);
        let path: Vec<usize> = (0..row.letters.len()).filter(|&at| row.letters[at] != b'-').map(state).collect();
        for pair in path.windows(2).filter(|pair| (1..flank - 1).contains(&pair[0])) {
            *weights[pair[0]].entry(pair[1]).or_default() += 1.0;
        }
    }
    // A fragment may enter at any column, and a sequence may end wherever it can pass to the last flank.
    let entries = normalised((0..n).map(|k| 1.0 / (k + 1) as f64));
    weights[0].extend((0..n).map(|k| (2 * k + 1, entries[k] * (1.0 - FLANK_GOES_ON))).chain([(0, FLANK_GOES_ON)]));
    weights[flank - 1].insert(flank, 1.0);
    let (mut edges, mut end, mut start) = (Vec::new(), vec![0.0; flank + 1], vec![0.0; flank + 1]);
    weights[flank].insert(flank, 1.0);
    for (from, row) in weights.iter().enumerate() {
        for (&to, p) in row.keys().zip(normalised(row.values().copied())) {
            let stopping = if to == flank { p * (1.0 - FLANK_GOES_ON) } else { 0.0 };
            edges.push((from, to, p - stopping));
            end[from] += stopping;
        }
    }
    weights[0].iter().for_each(|(&to, &p)| start[to] = p);

    let name = |state: usize| format!("{}{}", ["insert", "match"][state % 2], state.div_ceil(2));
    let emitted = |state: usize| match state % 2 {
        1 => residues(&column(matches[state / 2]), &letters, &background),
        _ => background.clone(),
    };
    let emission = |rows: Vec<Vec<f64>>| Emission::categorical(alphabet.symbols(), rows);
    let profile = Model::builder((0..=flank).map(name)).start(start).edges(edges).end(end);
    let null = Model::builder(["any"]).start([1.0]).transitions([[FLANK_GOES_ON]]).end([1.0 - FLANK_GOES_ON]);
    Ok((
        Hmm::new(profile.emission(emission((0..=flank).map(emitted).collect())).build()?),
        Hmm::new(null.emission(emission(vec![background.clone()])).build()?),
    ))
}

/// The name and the log-odds of each sequence in a file.
fn log_odds((profile, null): &(Hmm, Hmm), path: &str) -> Result<Vec<(String, f64)>> {
    let records = Records::new(Input::open(path)?).collect::<markova::io::Result<Vec<_>>>()?;
    let letters = || records.iter().map(|record| record.letters.strip_suffix(b"*").unwrap_or(&record.letters));
    let scores = profile.score_all(letters())?.into_iter().zip(null.score_all(letters())?);
    let bits = scores.map(|(family, chance)| (family - chance) / std::f64::consts::LN_2);
    Ok(records.iter().map(|record| record.name.clone()).zip(bits).collect())
}

fn best(scores: &[(String, f64)]) -> f64 {
    scores.iter().map(|(_, bits)| *bits).fold(f64::NEG_INFINITY, f64::max)
}

fn run(arguments: &[String]) -> Result<()> {
    let ([alignment, sequences] | [alignment, sequences, _]) = arguments else {
        return Err("usage: profile ALIGNMENT SEQUENCES.fa [STRANGERS.fa]".into());
    };
    let models = build(&read_alignment(Input::open(alignment)?)?)?;
    let mut ranked = log_odds(&models, sequences)?;
    if let Some(strangers) = arguments.get(2) {
        let strangers = log_odds(&models, strangers)?;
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
    let models = build(&read_alignment(Input::open("examples/data/profile/family.sto")?)?)?;
    let members = log_odds(&models, "examples/data/profile/members.fa")?;
    let bar = best(&log_odds(&models, "examples/data/profile/shuffled.fa")?);
    assert_eq!(members.iter().filter(|(_, bits)| *bits > bar.max(10.0)).count(), 12, "{members:?} against {bar}");
    Ok(())
}
