//! Forced alignment and the CTC loss, on the scores that a network gives each frame.
//!
//! ```
//! use markova::Planner;
//! use markova::alignment::{Frames, Utterance, Vocabulary};
//!
//! let vocabulary = Vocabulary::new(["-", "N", "O"])?;
//! let logs = [0.1, 0.8, 0.1, 0.7, 0.2, 0.1, 0.1, 0.1, 0.8, 0.2, 0.1, 0.7].map(f64::ln);
//! let utterance = Utterance::new(Frames::new(3, &logs[..])?, &vocabulary.encode("NO")?, vocabulary.blank())?;
//! let found = Planner::default().align(&utterance)?;
//! assert_eq!(found.path, [1, 0, 2, 2]);
//! assert_eq!((found.spans[1].start, found.spans[1].end), (2, 4));
//! # Ok::<(), markova::Error>(())
//! ```

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use hmm_core::ctc::Ctc;
pub use hmm_core::ctc::{Alignment, Frames, Scores, SymbolSpan, Utterance};

use crate::backend::Planner;
use crate::error::{Error, Result};

fn invalid(problem: String) -> Error {
    hmm_core::Error::Invalid(problem).into()
}

/// The name of each column of a network's scores.
#[derive(Clone, Debug)]
pub struct Vocabulary {
    symbols: Vec<String>,
    columns: HashMap<String, u32>,
    blank: u32,
}

/// The frames of a symbol or a word.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TextSpan {
    /// The symbol or the word.
    pub text: String,
    /// Its first frame, from 0.
    pub start: usize,
    /// The frame after its last.
    pub end: usize,
    /// As [`SymbolSpan::posterior`]. For a word, it is the mean over the frames of its symbols.
    pub posterior: f64,
}

impl Vocabulary {
    /// From the symbols in the order of their columns. The first is the blank.
    pub fn new(symbols: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        let symbols: Vec<String> = symbols.into_iter().map(Into::into).collect();
        if symbols.is_empty() {
            return Err(invalid("there are no symbols; name each column of the frames".into()));
        }
        let mut columns = HashMap::new();
        for (column, symbol) in (0..).zip(&symbols) {
            if let Some(earlier) = columns.insert(symbol.clone(), column) {
                let places = format!("symbols {} and {}", earlier + 1, column + 1);
                return Err(invalid(format!("{places} are both {symbol:?}; give each column a name of its own")));
            }
        }
        Ok(Self { symbols, columns, blank: 0 })
    }

    /// Makes this symbol the blank.
    pub fn blank_symbol(self, symbol: &str) -> Result<Self> {
        let missing = || invalid(format!("the blank {symbol:?} is not among the symbols; {}", self.choices()));
        Ok(Self { blank: self.columns.get(symbol).copied().ok_or_else(missing)?, ..self })
    }

    /// The column of the blank.
    pub fn blank(&self) -> u32 {
        self.blank
    }

    /// The symbols, in the order of their columns.
    pub fn symbols(&self) -> &[String] {
        &self.symbols
    }

    fn choices(&self) -> String {
        const MOST_SHOWN: usize = 40;
        let shown: Vec<String> = self.symbols.iter().take(MOST_SHOWN).map(|symbol| format!("{symbol:?}")).collect();
        format!("they are {}{}", shown.join(", "), if self.symbols.len() > MOST_SHOWN { ", …" } else { "" })
    }

    /// The column of a symbol that a text may have.
    fn column(&self, symbol: &str) -> Option<u32> {
        self.columns.get(symbol).copied().filter(|&column| column != self.blank)
    }

    /// The symbol between words: a space, or else `|`.
    fn separator(&self) -> Option<u32> {
        self.column(" ").or_else(|| self.column("|"))
    }

    /// The columns that spell a text. At each place it takes the longest symbol that fits.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let longest = self.symbols.iter().map(String::len).max().unwrap_or(0);
        let mut target = Vec::new();
        let mut rest = text;
        while let Some(letter) = rest.chars().next() {
            let fitting = (1..=longest).rev().find_map(|length| Some((length, self.column(rest.get(..length)?)?)));
            let separator = || Some((letter.len_utf8(), self.separator().filter(|_| letter.is_whitespace())?));
            let Some((length, column)) = fitting.or_else(separator) else {
                return Err(self.unknown(letter, text[..text.len() - rest.len()].chars().count() + 1));
            };
            target.push(column);
            rest = &rest[length..];
        }
        Ok(target)
    }

    fn unknown(&self, letter: char, position: usize) -> Error {
        let other_cases = [letter.to_uppercase().to_string(), letter.to_lowercase().to_string()];
        let remedy = match other_cases.into_iter().find(|other| self.column(other).is_some()) {
            Some(other) => format!("write it as {other:?}"),
            None if self.symbols[self.blank as usize] == letter.to_string() => {
                "it is the blank, so leave it out".into()
            }
            None => format!("leave it out or spell it with them; {}", self.choices()),
        };
        invalid(format!("letter {position} of the text, {letter:?}, is not among the symbols; {remedy}"))
    }

    fn joined(&self, spans: &[SymbolSpan]) -> Option<TextSpan> {
        let frames = |span: &SymbolSpan| (span.end - span.start) as f64;
        let sum: f64 = spans.iter().map(|span| frames(span) * span.posterior).sum();
        Some(TextSpan {
            text: spans.iter().filter_map(|span| self.symbols.get(span.symbol as usize)).map(String::as_str).collect(),
            start: spans.first()?.start,
            end: spans.last()?.end,
            posterior: sum / spans.iter().map(frames).sum::<f64>(),
        })
    }

    /// Each span of an alignment, with the name of its symbol.
    pub fn spans(&self, alignment: &Alignment) -> Vec<TextSpan> {
        alignment.spans.chunks(1).filter_map(|span| self.joined(span)).collect()
    }

    /// The spans of an alignment, joined into words.
    pub fn words(&self, alignment: &Alignment) -> Vec<TextSpan> {
        let separator = self.separator();
        alignment.spans.split(|span| Some(span.symbol) == separator).filter_map(|word| self.joined(word)).collect()
    }
}

/// The time from the start of one frame to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FrameLength(f64);

impl FrameLength {
    /// Checks that it is above 0.
    pub fn new(seconds: f64) -> Result<Self> {
        if !(1e-9..=1e9).contains(&seconds) {
            return Err(invalid(format!("a frame cannot last {seconds} seconds; give a time such as 0.02")));
        }
        Ok(Self(seconds))
    }

    /// The seconds at which a frame begins. They are rounded to nanoseconds, so that 35 × 0.02 is 0.7.
    pub fn time(self, frame: usize) -> f64 {
        (frame as f64 * self.0 * 1e9).round() / 1e9
    }
}

impl Planner {
    /// Does `work` for each utterance on the threads. An error gets the index of its utterance.
    fn for_utterances<T: Send>(
        &self,
        count: usize,
        work: impl Fn(&Ctc<'_>, usize) -> hmm_core::Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let prepare = |chain: &hmm_core::Chain| self.plan(chain);
        let ctc = Ctc::new(&prepare);
        let indices: Vec<usize> = (0..count).collect();
        let answers = self.map(&indices, |&index| work(&ctc, index).map_err(|error| error.in_sequence(index)));
        Ok(answers.into_iter().collect::<hmm_core::Result<_>>()?)
    }

    /// The best path that spells an utterance's target, and how sure each of its spans is.
    pub fn align(&self, utterance: &Utterance<'_>) -> Result<Alignment> {
        Ok(self.align_all(std::slice::from_ref(utterance))?.swap_remove(0))
    }

    /// Aligns each utterance of a batch.
    pub fn align_all(&self, utterances: &[Utterance<'_>]) -> Result<Vec<Alignment>> {
        self.for_utterances(utterances.len(), |ctc, index| ctc.align(&utterances[index]))
    }

    /// Aligns each utterance for its [words](Vocabulary::words). Some networks end the last word with a separator too,
    /// and without one that word would be stretched to its frame. So the target gets one if that is likelier.
    pub fn align_words(&self, utterances: &[Utterance<'_>], vocabulary: &Vocabulary) -> Result<Vec<Alignment>> {
        self.for_utterances(utterances.len(), |ctc, index| {
            let open = &utterances[index];
            match vocabulary.separator().and_then(|separator| open.closed_by(separator)) {
                Some(closed) if ctc.log_likelihood(&closed)? > ctc.log_likelihood(open)? => ctc.align(&closed),
                _ => ctc.align(open),
            }
        })
    }

    /// The CTC loss of each utterance: minus the log probability of its target. It is ∞ if no path spells that.
    pub fn ctc_losses(&self, utterances: &[Utterance<'_>]) -> Result<Vec<f64>> {
        self.for_utterances(utterances.len(), |ctc, index| Ok(0.0 - ctc.log_likelihood(&utterances[index])?))
    }

    /// The CTC losses, and their gradients in the scores. A gradient is minus the posterior of each symbol.
    ///
    /// Each utterance has one of `gradients`. `write` is given that, a frame, some symbols and their posteriors. The
    /// other symbols have none, and neither has any frame of an utterance whose loss is ∞.
    pub fn ctc_gradients<G: Send>(
        &self,
        utterances: &[Utterance<'_>],
        gradients: &mut [G],
        write: impl Fn(&mut G, usize, &[u32], &[f64]) + Sync,
    ) -> Result<Vec<f64>> {
        if gradients.len() != utterances.len() {
            return Err(invalid(format!("give a gradient for each of the {} utterances", utterances.len())));
        }
        let gradients: Vec<_> = gradients.iter_mut().map(Mutex::new).collect();
        self.for_utterances(utterances.len(), |ctc, index| {
            let mut gradient = gradients[index].lock().unwrap_or_else(PoisonError::into_inner);
            let visit =
                |frame: usize, symbols: &[u32], posteriors: &[f64]| write(&mut gradient, frame, symbols, posteriors);
            Ok(0.0 - ctc.posteriors(&utterances[index], visit)?)
        })
    }
}
