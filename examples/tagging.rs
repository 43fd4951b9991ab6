//! Trains a part-of-speech tagger from labels, and says how many words of a second corpus it gets right.
//!
//! `cargo run --release --example tagging -- TRAIN.tsv TEST.tsv`
//!
//! A corpus has a word and its tag on each line, and a blank line after each sentence.

use std::collections::HashMap;
use std::error::Error;

use markova::io::{Blank, Content, Field, TableOptions, read_all};
use markova::{Column, Hmm, Labels, Template, Trainer};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
/// Words with their tags.
type Sentence = Vec<(String, String)>;

/// The commonest words have states of their own, so that what follows "to" can differ from what follows "of".
const OWN_STATES: usize = 50;
/// Such a state needs the word with its tag this often.
const OWN_STATE_COUNT: usize = 20;
/// A word that training saw at most this often is also judged by its ending.
const RARE: usize = 3;
/// An ending counts once this many rare words have it.
const COMMON_ENDING: usize = 15;
const LONGEST_ENDING: usize = 4;
const UNKNOWN: &str = "<unknown>";

fn read(path: &str) -> Result<Vec<Sentence>> {
    let columns = vec!["word".to_owned(), "tag".to_owned()];
    let options =
        TableOptions { names: columns.clone(), keep: columns, blank: Some(Blank::Split), ..Default::default() };
    let batch = read_all(&[path], &[Field::new(Some("tag"), Content::Words)], &options)?;
    let pair = |piece, step| {
        let mut cells = batch.kept(piece, step).map(str::to_owned);
        cells.next().zip(cells.next())
    };
    Ok(batch
        .pieces()
        .iter()
        .map(|piece| (0..piece.range.len()).filter_map(|step| pair(piece, step)).collect())
        .collect())
}

fn tally(items: impl Iterator<Item = String>) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

/// Longest first.
fn endings(word: &str) -> impl Iterator<Item = &str> {
    let starts: Vec<usize> = word.char_indices().map(|(at, _)| at).skip(1).collect();
    (starts.len().saturating_sub(LONGEST_ENDING)..starts.len()).map(move |at| &word[starts[at]..])
}

/// The first three runs of capitals, small letters, digits or other marks, as in `Aa-`.
fn shape(word: &str) -> String {
    let class = |c: char| match c {
        _ if c.is_uppercase() => 'A',
        _ if c.is_alphabetic() => 'a',
        _ if c.is_numeric() => '0',
        _ => c,
    };
    let mut classes: Vec<char> = word.chars().map(class).collect();
    classes.dedup();
    classes.into_iter().take(3).collect()
}

/// What training saw: each word in small letters, and the endings of the rare ones.
struct Lexicon {
    words: HashMap<String, usize>,
    endings: HashMap<String, usize>,
}

impl Lexicon {
    fn new(corpus: &[Sentence]) -> Self {
        let words = tally(corpus.iter().flatten().map(|(word, _)| word.to_lowercase()));
        let rare = words.iter().filter(|(_, count)| **count <= RARE);
        let endings = tally(rare.flat_map(|(word, _)| endings(word)).map(str::to_owned));
        Self { words, endings }
    }

    /// Three columns: word, capitals or shape, and ending. An empty cell is a missing value, which tells nothing.
    fn observe(&self, sentence: &Sentence) -> [Vec<String>; 3] {
        let mut columns: [Vec<String>; 3] = Default::default();
        for (at, (word, _)) in sentence.iter().enumerate() {
            let small = word.to_lowercase();
            let is_rare = self.words.get(&small).is_none_or(|count| *count <= RARE);
            let is_common = |ending: &&str| self.endings.get(*ending).is_some_and(|count| *count >= COMMON_ENDING);
            let ending = format!("-{}", endings(&small).find(is_common).unwrap_or_default());
            // A sentence opens with a capital, whatever the word.
            columns[1].push(if at == 0 && !is_rare {
                String::new()
            } else {
                format!("{}{}", ["^", "+"][at.min(1)], shape(word))
            });
            columns[2].push(if is_rare { ending } else { String::new() });
            columns[0].push(small);
        }
        columns
    }

    /// Lends `work` the sentences in the form that a model takes.
    fn with_columns<T>(&self, corpus: &[Sentence], work: impl FnOnce(&[[Column; 3]]) -> T) -> T {
        let owned: Vec<_> = corpus.iter().map(|sentence| self.observe(sentence)).collect();
        let words: Vec<[Vec<&str>; 3]> = owned
            .iter()
            .map(|columns| columns.each_ref().map(|cells| cells.iter().map(|cell| &**cell).collect()))
            .collect();
        work(&words.iter().map(|columns| columns.each_ref().map(|cells| Column::Words(cells))).collect::<Vec<_>>())
    }
}

fn train(corpus: &[Sentence], lexicon: &Lexicon) -> Result<Hmm> {
    let mut counts: Vec<usize> = lexicon.words.values().copied().collect();
    counts.sort_unstable_by(|a, b| b.cmp(a));
    let often = counts.get(OWN_STATES).map_or(usize::MAX, |count| *count);
    let state = |(word, tag): &(String, String)| format!("{tag} {}", word.to_lowercase());
    let pairs = tally(corpus.iter().flatten().map(state));
    let mut labels = Labels::new();
    for sentence in corpus {
        let has_own = |token: &(String, String)| {
            lexicon.words[&token.0.to_lowercase()] > often && pairs[&state(token)] >= OWN_STATE_COUNT
        };
        labels.push(sentence.iter().map(|token| if has_own(token) { state(token) } else { token.1.clone() }));
    }
    let mut trainer = Trainer::from_labels(labels).end().iterations(1);
    let observed: Vec<_> = corpus.iter().map(|sentence| lexicon.observe(sentence)).collect();
    for column in 0..3 {
        let symbols = observed.iter().flat_map(|columns| &columns[column]).filter(|cell| !cell.is_empty());
        let symbols: std::collections::BTreeSet<_> = symbols.collect();
        trainer = trainer.emission(Template::categorical(symbols).unknown(UNKNOWN));
    }
    let model = lexicon.with_columns(corpus, |sentences| markova::fit(&trainer, sentences))?.model;
    let tags = model.states().iter().map(|state| state.split(' ').next().unwrap_or(state));
    Ok(Hmm::new(model.to_builder().labels(tags).build()?))
}

/// For each word of `test`, whether training saw it and whether its tag is right.
fn check(corpus: &[Sentence], test: &[Sentence]) -> Result<Vec<(bool, bool)>> {
    let lexicon = Lexicon::new(corpus);
    let hmm = train(corpus, &lexicon)?;
    let paths = lexicon.with_columns(test, |sentences| hmm.viterbi_all(sentences))?;
    let tags = paths.iter().flat_map(|path| &path.states).map(|&state| hmm.model().label(state as usize));
    let judge = |((word, tag), found): (&(String, String), &str)| {
        (lexicon.words.contains_key(&word.to_lowercase()), tag == found)
    };
    Ok(test.iter().flatten().zip(tags).map(judge).collect())
}

fn run(arguments: &[String]) -> Result<()> {
    let [train, test] = arguments else { return Err("usage: tagging TRAIN.tsv TEST.tsv".into()) };
    let outcomes = check(&read(train)?, &read(test)?)?;
    let unseen = outcomes.iter().copied().filter(|(seen, _)| !seen).collect();
    for (what, outcomes) in [("words", outcomes), ("unseen words", unseen)] {
        let (right, all) = (outcomes.iter().filter(|(_, right)| *right).count(), outcomes.len());
        println!("{right} of {all} {what} right ({:.2}%)", 100.0 * right as f64 / all.max(1) as f64);
    }
    Ok(())
}

fn main() {
    if let Err(error) = run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

#[test]
fn tags_ambiguous_and_unseen_words() -> Result<()> {
    let outcomes = check(&read("examples/data/tagging/train.tsv")?, &read("examples/data/tagging/test.tsv")?)?;
    assert!(outcomes.iter().filter(|(seen, _)| !seen).count() >= 5);
    assert!(outcomes.iter().all(|(_, right)| *right), "{outcomes:?}");
    Ok(())
}
