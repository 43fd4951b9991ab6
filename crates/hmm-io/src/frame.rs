//! A file as a frame of named columns.

use std::path::Path;

use hmm_model::{Content, Field, Frame, Series, Values, Words};

use crate::batch::{Batch, Piece};
use crate::error::Result;
use crate::reader::read_all;
use crate::table::TableOptions;

/// Reads these columns of a table. Each holds numbers if all its cells are numbers or missing, and otherwise words.
///
/// The options say how the file is laid out, and [`by`](TableOptions::by) divides it into sequences.
pub fn read_frame(path: impl AsRef<Path>, columns: &[&str], options: &TableOptions) -> Result<Frame<'static>> {
    let fields: Vec<Field<'_>> = columns.iter().map(|&name| Field::new(Some(name), Content::Any)).collect();
    Ok(read_all(&[path], &fields, options)?.frame(options).into_owned())
}

impl Batch {
    /// The columns that were read without a model, and the kept ones, with a sequence for each piece.
    ///
    /// `options` are those that the batch was read with.
    pub fn frame(&self, options: &TableOptions) -> Frame<'_> {
        let mut frame = Frame::new().na(&options.na).literal(&options.literal);
        let is_new = |frame: &Frame<'_>, name: &String| name.is_empty() || frame.header().find(name).is_err();
        for ((name, values), alphabet) in self.column_names.iter().zip(&self.columns).zip(&self.alphabets) {
            let series = match (values, alphabet) {
                _ if !is_new(&frame, name) => continue,
                (Values::Numbers(numbers), _) => numbers.into(),
                (Values::Codes(codes), Some(alphabet)) => Words::coded(alphabet.symbols(), codes).into(),
                (Values::ByteCodes(codes), Some(alphabet)) => Series::Coded(alphabet, codes),
                (_, None) => continue,
            };
            frame = frame.column(name, series);
        }
        for (name, cells) in options.keep.iter().zip(&self.kept) {
            if is_new(&frame, name) {
                // A model's own label wins over a spelling of a missing value, so those of a model are `literal`.
                let word = |cell| Some(cell).filter(|word: &&str| !options.missing().is_no_word(word));
                frame = frame.column(name, cells.iter().map(word).collect::<Words<'_>>());
            }
        }
        let keys = self.pieces.iter().map(|piece| self.name(piece.record).to_owned()).collect();
        frame.pieces(self.pieces.iter().map(Piece::steps).collect(), keys).on_trees(&self.trees)
    }
}
