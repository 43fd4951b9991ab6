//! Records of DNA, cut at their assembly gaps.

use std::ops::Range;

use hmm_model::{Alphabet, Content, Field, Gap};

use crate::{Column, Error, Model, Observations, Sequence};

/// Records, as the sequences that a model sees between their gaps.
///
/// Only letters are cut, and only DNA. A closing `*` that is no symbol is left out too.
///
/// ```
/// use markova::{Example, Hmm, Pieces};
///
/// let hmm = Hmm::new(Example::named("promoter")?.model());
/// let pieces = Pieces::new(hmm.model(), ["GCGCNNNNNNNNNNATAT"], None);
/// let scores = pieces.sum_by_record(&hmm.score_all(pieces.sequences())?);
/// assert_eq!(scores, [hmm.score("GCGC")? + hmm.score("ATAT")?]);
/// # Ok::<(), markova::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pieces<'a> {
    pieces: Vec<Piece<'a>>,
    /// The first row of each record, if all lay end to end, and then the number of rows.
    record_starts: Vec<usize>,
    /// The rows that hold a closing `*`.
    stops: Vec<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Piece<'a> {
    record: usize,
    /// The step of the record at which it starts.
    start: usize,
    observations: Observations<'a>,
}

impl<'a> Pieces<'a> {
    /// Cuts at `gap`, or by default [as suits the model](Gap::for_model). A record without any other piece is one empty
    /// sequence.
    pub fn new(model: &Model, records: impl IntoIterator<Item: Into<Observations<'a>>>, gap: Option<Gap>) -> Self {
        Self::of_letters(model.alphabet(), records, || gap.unwrap_or_else(|| Gap::for_model(model)))
    }

    /// Cuts the records of a model that is yet to be fitted, where its fields say.
    pub(crate) fn of_fields(fields: &[Field<'_>], records: &[Sequence<'a>]) -> Self {
        match *fields {
            [Field { content: Content::Symbols(alphabet), gap, .. }] => {
                Self::of_letters(Some(alphabet), records, || gap)
            }
            _ => Self::of_letters(None, records, || Gap::None),
        }
    }

    fn of_letters(
        alphabet: Option<&Alphabet>,
        records: impl IntoIterator<Item: Into<Observations<'a>>>,
        gap: impl FnOnce() -> Gap,
    ) -> Self {
        let alphabet = alphabet.filter(|alphabet| !alphabet.is_aligned());
        let gap = if alphabet.is_some_and(Alphabet::is_dna) { gap() } else { Gap::None };
        let stop_is_symbol = alphabet.is_some_and(|alphabet| alphabet.listed("*").is_some());
        let (mut pieces, mut record_starts, mut stops) = (Vec::new(), vec![0], Vec::new());
        for (record, observations) in records.into_iter().map(Into::into).enumerate() {
            record_starts.push(record_starts[record] + observations.steps());
            let Some(written) = alphabet.and(observations.sequence()).and_then(letters) else {
                pieces.push(Piece { record, start: 0, observations });
                continue;
            };
            let letters = written.strip_suffix(b"*").filter(|_| !stop_is_symbol).unwrap_or(written);
            stops.extend(record_starts[record] + letters.len()..record_starts[record + 1]);
            let piece = |steps: Range<usize>| Piece { record, start: steps.start, observations: letters[steps].into() };
            let before = pieces.len();
            pieces.extend(gap.pieces(letters).map(piece));
            if pieces.len() == before {
                pieces.push(piece(0..0));
            }
        }
        Self { pieces, record_starts, stops }
    }

    /// Every piece, in order.
    pub fn sequences(&self) -> impl ExactSizeIterator<Item = Observations<'a>> + Clone {
        self.pieces.iter().map(|piece| piece.observations)
    }

    /// The index of a piece's record, and the step of that record at which the piece starts.
    pub fn origin(&self, piece: usize) -> (usize, usize) {
        (self.pieces[piece].record, self.pieces[piece].start)
    }

    /// Each piece's record, and its steps there.
    pub(crate) fn spans(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.pieces.iter().map(|piece| (piece.record, piece.start..piece.start + piece.observations.steps()))
    }

    /// The rows of each piece, if all the records lay end to end.
    pub fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        self.pieces.iter().map(|piece| {
            let first = self.record_starts[piece.record] + piece.start;
            first..first + piece.observations.steps()
        })
    }

    /// Adds up a number for each piece, such as its log-likelihood, into one for each record.
    pub fn sum_by_record(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.record_starts.len() - 1];
        self.pieces.iter().zip(values).for_each(|(piece, value)| sums[piece.record] += value);
        sums
    }

    /// Gives results by row a row for each letter of the records.
    ///
    /// `values` has the rows of all pieces, one after another. A gap gets the row that `filler` makes, and a closing
    /// `*` the row before it. If nothing was cut, `filler` is not called and nothing is copied.
    pub fn with_gaps<T: Clone>(&self, values: Vec<T>, filler: impl FnOnce() -> Vec<T>) -> Vec<T> {
        let all_rows = self.record_starts[self.record_starts.len() - 1];
        if self.rows().map(|rows| rows.len()).sum::<usize>() == all_rows {
            return values;
        }
        let filler = filler();
        let (width, mut rest) = (filler.len(), &values[..]);
        let mut filled: Vec<T> = filler.iter().cycle().take(all_rows * width).cloned().collect();
        for rows in self.rows() {
            let (piece, later) = rest.split_at(rows.len() * width);
            filled[rows.start * width..rows.end * width].clone_from_slice(piece);
            if !rows.is_empty() && self.stops.binary_search(&rows.end).is_ok() {
                filled[rows.end * width..][..width].clone_from_slice(&piece[piece.len() - width..]);
            }
            rest = later;
        }
        filled
    }

    /// [`with_gaps`](Self::with_gaps) for the probabilities of states. A gap gets their long-run shares.
    pub fn probabilities_with_gaps(&self, model: &Model, rows: Vec<f64>) -> Vec<f64> {
        self.with_gaps(rows, || shares_without_data(model))
    }

    /// [`with_gaps`](Self::with_gaps) for paths. A gap gets the state with the largest long-run share.
    pub fn path_with_gaps<T: Clone + From<u32>>(&self, model: &Model, states: Vec<T>) -> Vec<T> {
        self.with_gaps(states, || {
            let commonest = (0..).zip(shares_without_data(model)).max_by(|a, b| a.1.total_cmp(&b.1));
            vec![commonest.map_or(0, |(state, _)| state).into()]
        })
    }

    /// Turns an error about a piece into one about its record.
    pub fn blame(&self, error: Error) -> Error {
        match error.sequence().and_then(|piece| self.pieces.get(piece)) {
            Some(piece) => error.relocated(piece.record, piece.start),
            None => error,
        }
    }
}

fn letters(sequence: Sequence<'_>) -> Option<&[u8]> {
    match (sequence.width() == 1 && sequence.tree().is_none()).then(|| sequence.column(0))? {
        Column::Letters(letters) => Some(letters),
        _ => None,
    }
}

/// The long-run shares of the states, or equal ones if the chain has none.
fn shares_without_data(model: &Model) -> Vec<f64> {
    let states = model.states().len();
    let shares = model.stationary_distribution().ok().filter(|shares| shares.len() == states);
    shares.unwrap_or_else(|| vec![1.0 / states as f64; states])
}
