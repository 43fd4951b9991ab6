//! The rows of a table as the nodes of trees.

use hmm_model::{Frame, Words};

use crate::batch::{Batch, Piece};
use crate::error::{Error, Place, Result};
use crate::table::TableOptions;

/// The options with which a table is read. A tree's two columns are kept after the user's, until [`settle`].
pub(super) fn keeping_nodes(options: &TableOptions) -> TableOptions {
    let keep = options.keep.iter().chain(options.tree.iter().flatten()).cloned().collect();
    TableOptions { keep, ..options.clone() }
}

/// Turns the last two kept columns into a tree for each piece.
pub(super) fn settle(batch: &mut Batch, options: &TableOptions) -> Result<()> {
    if options.tree.is_none() {
        return Ok(());
    }
    let columns = batch.kept.split_off(batch.kept.len() - 2);
    let words = |cells: &hmm_model::Texts| cells.iter().map(Some).collect::<Words<'_>>();
    let frame = Frame::new().column("node", words(&columns[0])).column("parent", words(&columns[1]));
    let frame = frame.na(&options.na).pieces(batch.pieces.iter().map(Piece::steps).collect(), Vec::new());
    batch.trees = frame.find_trees("node", "parent").map_err(|error| {
        let record = error.sequence().map_or(0, |piece| batch.pieces[piece].record);
        let problem = match error {
            hmm_model::Error::InSequence { error, .. } => error.to_string().replacen("position", "row", 1),
            other => other.to_string(),
        };
        Error::content(batch.file(record), Place::Record(batch.name(record).to_owned()), problem)
    })?;
    Ok(())
}
