//! Encoded sequences, held together column by column.

use std::ops::Range;

use hmm_core::Tree;
use hmm_model::{Alphabet, Sequence, Texts, Values};

use crate::input::Format;
use crate::table::Coordinates;

/// A whole sequence to a model: a record, or a stretch of one between assembly gaps. It is never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The index of its record in the batch.
    pub record: usize,
    /// Its place in the record, 0-based and half-open.
    pub range: Range<usize>,
    /// Whether it carries on the last piece of the batch before, which only [`Reader::arrived`](crate::Reader::arrived) allows.
    pub continues: bool,
    /// Where it starts in the batch's columns.
    pub(crate) start: usize,
}

impl Piece {
    pub(crate) fn steps(&self) -> Range<usize> {
        self.start..self.start + self.range.len()
    }
}

/// Named records, ready for a model. A record is a FASTA or FASTQ record, or a sequence of a table.
#[derive(Clone, Debug)]
pub struct Batch {
    pub(crate) format: Format,
    pub(crate) names: Texts,
    /// Each record's length, gaps included.
    pub(crate) lengths: Vec<usize>,
    /// Each file, with its first record.
    pub(crate) files: Vec<(usize, String)>,
    pub(crate) pieces: Vec<Piece>,
    pub(crate) columns: Vec<Values>,
    /// The name that each column was asked for by, or an empty one.
    pub(crate) column_names: Vec<String>,
    /// The steps in the columns, gaps included.
    pub(crate) held: usize,
    /// Log-likelihoods, step by step, in place of columns.
    pub(crate) logs: Vec<f64>,
    pub(crate) kept: Vec<Texts>,
    /// The tree of each piece, if the rows are nodes.
    pub(crate) trees: Vec<Tree>,
    pub(crate) coordinates: Option<Coordinates>,
    /// The interval of each step, if columns give it.
    pub(crate) intervals: Vec<Range<usize>>,
    /// A file whose row numbers would pass for its coordinates, and the remedy.
    pub(crate) unstated_coordinates: Option<(String, String)>,
    pub(crate) alphabets: Vec<Option<Alphabet>>,
    pub(crate) notes: Vec<String>,
}

impl Batch {
    pub(crate) fn new(format: Format, columns: Vec<Values>, kept: usize) -> Self {
        Self {
            format,
            names: Texts::default(),
            lengths: Vec::new(),
            files: Vec::new(),
            pieces: Vec::new(),
            alphabets: vec![None; columns.len()],
            columns,
            column_names: Vec::new(),
            held: 0,
            logs: Vec::new(),
            kept: vec![Texts::default(); kept],
            trees: Vec::new(),
            coordinates: None,
            intervals: Vec::new(),
            unstated_coordinates: None,
            notes: Vec::new(),
        }
    }

    /// The kind of file that the records came from.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The number of records.
    pub fn records(&self) -> usize {
        self.names.len()
    }

    /// The name of a record.
    #[inline]
    pub fn name(&self, record: usize) -> &str {
        &self.names[record]
    }

    /// The length of a record, gaps included.
    pub fn length(&self, record: usize) -> usize {
        self.lengths[record]
    }

    /// The file that a record came from.
    pub fn file(&self, record: usize) -> &str {
        &self.files[self.files.partition_point(|(first, _)| *first <= record) - 1].1
    }

    /// All pieces, in the order of the input. An empty or all-gap record has none.
    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    /// For each record, the indices of its pieces.
    pub fn pieces_by_record(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        (0..self.records()).map(move |record| {
            let start = end;
            end += self.pieces[start..].iter().take_while(|piece| piece.record == record).count();
            start..end
        })
    }

    /// The observations of a piece.
    #[inline]
    pub fn sequence(&self, piece: &Piece) -> Sequence<'_> {
        let mut sequence = Sequence::from(&self.columns);
        // A table may be read for its trees alone.
        if !self.columns.is_empty() {
            sequence = sequence.slice(piece.steps());
        }
        self.tree(piece).into_iter().fold(sequence, Sequence::on_tree)
    }

    #[inline]
    fn tree(&self, piece: &Piece) -> Option<&Tree> {
        self.trees.first()?;
        self.trees.get(self.pieces.partition_point(|other| other.start < piece.start))
    }

    /// The observations of every piece.
    pub fn sequences(&self) -> Vec<Sequence<'_>> {
        self.pieces.iter().map(|piece| self.sequence(piece)).collect()
    }

    /// The rows of a piece that was read by [`Reader::log_likelihoods`](crate::Reader::log_likelihoods):
    /// `logs[step * states + state]`. Empty for other batches.
    pub fn log_likelihoods(&self, piece: &Piece) -> &[f64] {
        let (states, steps) = (self.logs.len() / self.held, piece.steps());
        &self.logs[steps.start * states..steps.end * states]
    }

    /// The cells of the [kept columns](crate::TableOptions::keep) at a step of a piece.
    #[inline]
    pub fn kept(&self, piece: &Piece, step: usize) -> impl Iterator<Item = &str> {
        let row = piece.start + step;
        self.kept.iter().map(move |column| &column[row])
    }

    /// The symbols that were found in a column that was read as [`Content::Words`](crate::Content::Words).
    pub fn alphabet(&self, column: usize) -> Option<&Alphabet> {
        self.alphabets.get(column)?.as_ref()
    }

    /// What the user should hear about, each with its file.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    pub(crate) fn push_record(&mut self, name: &str, length: usize) {
        self.names.push(name);
        self.lengths.push(length);
        self.held += length;
    }

    /// Starts a record that is all one piece, `offset` steps into its sequence.
    pub(crate) fn push_whole(&mut self, name: &str, offset: usize, length: usize) {
        let (record, range) = (self.records(), offset..offset + length);
        self.pieces.push(Piece { record, range, continues: offset > 0, start: self.held });
        self.push_record(name, length);
    }

    /// Adds steps to the last record.
    #[inline]
    pub(crate) fn lengthen(&mut self, steps: usize) {
        if let (Some(piece), Some(length)) = (self.pieces.last_mut(), self.lengths.last_mut()) {
            piece.range.end += steps;
            *length += steps;
            self.held += steps;
        }
    }

    pub(crate) fn note_empty_records(&mut self) {
        let empty: Vec<usize> = (0..).zip(self.pieces_by_record()).filter(|r| r.1.is_empty()).map(|r| r.0).collect();
        let Some(&first) = empty.first() else { return };
        let (file, name) = (self.file(first), crate::error::quoted(self.name(first)));
        let what = if self.format == Format::Letters { "empty or all gap" } else { "empty" };
        self.notes.push(match empty.len() - 1 {
            0 => format!("{file}: {name} is {what}"),
            others => format!("{file}: {name} and {others} more are {what}"),
        });
    }
}
