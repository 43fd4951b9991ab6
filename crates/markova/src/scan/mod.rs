//! Searching sequences for motifs, or for the windows that a model explains better than a background does.
//!
//! ```
//! use markova::scan::{Motif, Options, Scanner, Strand, Threshold};
//!
//! let motif = Motif::new("GAT", [[0.0, 0.0, 9.0, 0.0], [9.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 9.0]])?;
//! let options = Options::default().threshold(Threshold::Bits(5.0));
//! let hits = Scanner::motifs(&[motif], &options)?.scan("CCGATNNatc")?;
//! let places: Vec<_> = hits.into_iter().map(|hit| (hit.range, hit.strand)).collect();
//! assert_eq!(places, [(2..5, Strand::Forward), (7..10, Strand::Reverse)]);
//! # Ok::<(), markova::Error>(())
//! ```

mod criterion;
mod letters;
mod matrix;
mod motif_search;
mod null;
mod options;
mod running_sums;
mod scorer;
mod window_search;

use std::ops::Range;

pub use hmm_model::Motif;
pub use letters::reverse_complement;
pub use options::{Options, Threshold};

use crate::{Alphabet, Error, Hmm, Model, Planner, Result};
use criterion::Criterion;
use letters::LetterBlock;
use motif_search::MotifSearch;
use window_search::WindowSearch;

/// The direction in which a window is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strand {
    /// As the sequence is written. Letters other than DNA have no other.
    Forward,
    /// As its reverse complement.
    Reverse,
}

/// A window whose score reaches the threshold.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The index of its sequence.
    pub sequence: usize,
    /// Its place in the sequence as written, 0-based and half-open.
    pub range: Range<usize>,
    /// The strand that was scored, under both the motif and the background.
    pub strand: Strand,
    /// The index of the motif; 0 for a model.
    pub motif: usize,
    /// `log₂ P(window | motif) − log₂ P(window | background)`.
    pub bits: f64,
    /// The share of the background's windows that score as much, if [`Options::p_values`] asked for it.
    pub p_value: Option<f64>,
}

/// Motifs or a model, made ready to search with. No hit covers an unknown or ambiguous letter.
#[derive(Debug)]
pub struct Scanner {
    search: Search,
    alphabet: Alphabet,
    thresholds: Vec<f64>,
    planner: Planner,
}

#[derive(Debug)]
enum Search {
    Motifs(Box<MotifSearch>),
    Windows(Box<WindowSearch>),
}

impl Search {
    fn criteria(&self) -> &[Criterion] {
        match self {
            Search::Motifs(search) => &search.criteria,
            Search::Windows(search) => std::slice::from_ref(&search.criterion),
        }
    }
}

/// Some starts of windows in one of the sequences.
type Job = (usize, Range<usize>);

impl Scanner {
    /// Searches DNA for motifs. The default threshold is [`Threshold::USUAL`].
    pub fn motifs(motifs: &[Motif], options: &Options) -> Result<Self> {
        Ok(Self::new(Search::Motifs(Box::new(MotifSearch::new(motifs, options)?)), Alphabet::dna(), options))
    }

    /// Scores windows of `width` letters by the forward algorithm. They start at multiples of `step`.
    /// Without a threshold, every window that the model can emit is a hit.
    pub fn windows(model: Model, width: usize, step: usize, options: &Options) -> Result<Self> {
        let alphabet = options::letters_of(&model, "the model")?.clone();
        if !alphabet.is_dna() && options.strands.as_deref() == Some(&[Strand::Reverse]) {
            return Err(Error::Scan("only DNA has a reverse strand; leave the strand out".into()));
        }
        let search = WindowSearch::new(model, &alphabet, width, step, options)?;
        Ok(Self::new(Search::Windows(Box::new(search)), alphabet, options))
    }

    fn new(search: Search, alphabet: Alphabet, options: &Options) -> Self {
        let thresholds = search.criteria().iter().map(|criterion| criterion.threshold).collect();
        Self { search, alphabet, thresholds, planner: options.planner.clone() }
    }

    /// The letters that it reads.
    pub fn alphabet(&self) -> &Alphabet {
        &self.alphabet
    }

    /// For each motif, the least score of a hit, in bits.
    pub fn thresholds(&self) -> &[f64] {
        &self.thresholds
    }

    /// The motifs whose best word scores below their threshold, where the background lets that be known.
    pub fn out_of_reach(&self) -> impl Iterator<Item = usize> {
        let is_out_of_reach = |criterion: &&Criterion| criterion.best.is_some_and(|best| best < criterion.threshold);
        self.search.criteria().iter().filter(is_out_of_reach).map(|criterion| criterion.motif)
    }

    /// The model that scores windows, or else a background that has to be run.
    pub fn hmm(&self) -> Option<&Hmm> {
        match &self.search {
            Search::Motifs(search) => search.background.as_ref().map(|background| &background.hmm),
            Search::Windows(search) => Some(&search.model.hmm),
        }
    }

    /// The hits in the letters of one sequence, in order of start, strand and motif.
    pub fn scan(&self, letters: impl AsRef<[u8]>) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        self.stream(&[letters.as_ref()], |hit| {
            hits.push(hit);
            Result::Ok(())
        })?;
        Ok(hits)
    }

    /// Hands `each` the hits of one sequence after another, in that order and in bounded memory.
    /// Its errors end the call.
    pub fn stream<E: From<Error>>(
        &self,
        sequences: &[&[u8]],
        mut each: impl FnMut(Hit) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        self.stream_mapped(sequences, |hits| hits, |hits| hits.into_iter().try_for_each(&mut each))
    }

    /// Like [`Scanner::stream`], but `map` gets each run of hits on a worker thread, to format it, say. A run holds
    /// all the hits of its windows. `commit` then gets the results in order, on the calling thread.
    pub fn stream_mapped<T: Send, E: From<Error>>(
        &self,
        sequences: &[&[u8]],
        map: impl Fn(Vec<Hit>) -> T + Sync,
        mut commit: impl FnMut(T) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let size = match &self.search {
            Search::Motifs(search) => search.starts_in_a_task(),
            Search::Windows(search) => search.starts_in_a_task(),
        };
        let mut jobs = sequences.iter().enumerate().flat_map(|(sequence, letters)| {
            (0..letters.len()).step_by(size).map(move |start| (sequence, start..letters.len().min(start + size)))
        });
        // Short sequences share a task.
        let mut tasks = std::iter::from_fn(|| {
            let (mut task, mut starts) = (Vec::new(), 0);
            while starts < size
                && let Some(job) = jobs.next()
            {
                starts += job.1.len();
                task.push(job);
            }
            (starts > 0).then_some(task)
        });
        loop {
            let round: Vec<Vec<Job>> = tasks.by_ref().take(8 * self.planner.threads()).collect();
            if round.is_empty() {
                return Ok(());
            }
            for mapped in self.planner.map(&round, |task| self.run(sequences, task).map(&map)) {
                commit(mapped?)?;
            }
        }
    }

    fn run(&self, sequences: &[&[u8]], task: &[Job]) -> Result<Vec<Hit>> {
        let widest = match &self.search {
            Search::Motifs(search) => search.widest(),
            Search::Windows(search) => search.width,
        };
        let mut hits = Vec::new();
        let mut block = LetterBlock::default();
        for (sequence, starts) in task {
            block.load(&self.alphabet, *sequence, sequences[*sequence], starts.clone(), widest)?;
            match &self.search {
                Search::Motifs(search) => search.find(&mut block, &mut hits)?,
                Search::Windows(search) => search.find(&block, &mut hits)?,
            }
        }
        // The hits come in long sorted runs, which the stable sort merges.
        hits.sort_by_key(|hit| (hit.sequence, hit.range.start, hit.strand, hit.motif));
        Ok(hits)
    }
}
