//! Recognises spoken digits with one left-to-right model for each, and says how many test recordings it gets right.
//!
//! `cargo run --release --example speech -- DIGITS.csv`
//!
//! The table has a row for each frame: `id`, `digit`, `split` (`train` or `test`) and the MFCCs `c0` to `c12`.

use std::collections::BTreeSet;
use std::error::Error;

use markova::io::{Content, Field, TableOptions, read_all};
use markova::model::Domain;
use markova::{Hmm, Template, Topology, Trainer, Values};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const STATES: usize = 8;
/// The Gaussians in the mixture of each state.
const COMPONENTS: usize = 3;
const COEFFICIENTS: usize = 13;

struct Recording {
    digit: String,
    is_test: bool,
    features: Vec<Values>,
}

/// The slope at each frame, by regression over two frames on each side.
fn slopes(values: &[f64]) -> Vec<f64> {
    let rise = |at: usize, by: usize| values[(at + by).min(values.len() - 1)] - values[at.saturating_sub(by)];
    (0..values.len()).map(|at| (rise(at, 1) + 2.0 * rise(at, 2)) / 10.0).collect()
}

fn read(path: &str) -> Result<Vec<Recording>> {
    let names: Vec<String> = (0..COEFFICIENTS).map(|at| format!("c{at}")).collect();
    let fields: Vec<_> = names.iter().map(|name| Field::new(Some(name), Content::Numbers(Domain::REAL))).collect();
    let options =
        TableOptions { by: Some("id".into()), keep: vec!["digit".into(), "split".into()], ..Default::default() };
    let batch = read_all(&[path], &fields, &options)?;
    let recording = |piece| {
        let (frames, about) = (batch.sequence(piece), batch.kept(piece, 0).collect::<Vec<_>>());
        let columns = (0..COEFFICIENTS).map(|column| frames.numbers(column));
        let features = columns.flat_map(|values| [values.to_vec(), slopes(values)]).map(Values::Numbers).collect();
        Recording { digit: about[0].to_owned(), is_test: about[1] == "test", features }
    };
    Ok(batch.pieces().iter().map(recording).collect())
}

/// The true and the recognised digit of each test recording.
fn recognise(recordings: &[Recording]) -> Result<Vec<(&str, &str)>> {
    let (tests, training): (Vec<_>, Vec<_>) = recordings.iter().partition(|recording| recording.is_test);
    let trainer = Trainer::new(STATES)
        .topology(Topology::LeftToRight)
        .emission(Template::mixture(COMPONENTS))
        .restarts(1)
        .iterations(20);
    let mut best = vec![(f64::NEG_INFINITY, ""); tests.len()];
    for digit in training.iter().map(|recording| &*recording.digit).collect::<BTreeSet<_>>() {
        let own = training.iter().filter(|recording| recording.digit == digit).map(|recording| &recording.features);
        let hmm = Hmm::new(markova::fit(&trainer, own)?.model);
        let scores = hmm.score_all(tests.iter().map(|recording| &recording.features))?;
        for (best, score) in best.iter_mut().zip(scores).filter(|(best, score)| *score > best.0) {
            *best = (score, digit);
        }
    }
    Ok(tests.iter().zip(best).map(|(recording, (_, found))| (&*recording.digit, found)).collect())
}

fn run(arguments: &[String]) -> Result<()> {
    let [path] = arguments else { return Err("usage: speech DIGITS.csv".into()) };
    let recordings = read(path)?;
    let results = recognise(&recordings)?;
    println!(
        "{} of {} test recordings right",
        results.iter().filter(|(said, found)| said == found).count(),
        results.len()
    );
    Ok(())
}

fn main() {
    if let Err(error) = run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

/// The three simulated words have the same sounds in different orders, so only the order tells them apart.
#[test]
fn tells_simulated_words_apart() -> Result<()> {
    let recordings = read("examples/data/speech.csv")?;
    let results = recognise(&recordings)?;
    assert_eq!(results.len(), 6);
    assert!(results.iter().all(|(said, found)| said == found), "{results:?}");
    Ok(())
}
