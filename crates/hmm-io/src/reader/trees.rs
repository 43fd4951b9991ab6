//! The rows of a table as the nodes of trees.

use std::collections::HashMap;

use hmm_core::Tree;
use hmm_model::Alphabet;

use crate::batch::{Batch, Piece, Texts};
use crate::error::{Error, Place, Result, quoted};
use crate::table::TableOptions;

/// A cycle's message names at most this many of its nodes.
const MOST_NAMED: usize = 8;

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
    let tree = |piece: &Piece| {
        let place = |problem| {
            Error::content(batch.file(piece.record), Place::Record(batch.name(piece.record).to_owned()), problem)
        };
        tree_of(&columns[0], &columns[1], piece, options).map_err(place)
    };
    batch.trees = batch.pieces.iter().map(tree).collect::<Result<_>>()?;
    Ok(())
}

/// An error is the cause and the remedy.
fn tree_of(nodes: &Texts, parents: &Texts, piece: &Piece, options: &TableOptions) -> std::result::Result<Tree, String> {
    let name = |row: usize| nodes.get(piece.start + row);
    let mut rows = HashMap::with_capacity(piece.range.len());
    for row in 0..piece.range.len() {
        if name(row).is_empty() {
            return Err(format!("row {} has no node; give every row a name of its own", row + 1));
        }
        if let Some(first) = rows.insert(name(row), row) {
            let problem = format!("rows {} and {} are both the node {}", first + 1, row + 1, quoted(name(row)));
            return Err(format!("{problem}; rename one, or tell trees apart with --by"));
        }
    }
    let parent = |row: usize| {
        let word = parents.get(piece.start + row);
        // A column of whole numbers with a missing one is often written as 1.0, 2.0.
        let by_value = || rows.get(Alphabet::value_of(word)?.to_string().as_str());
        match rows.get(word).or_else(by_value) {
            _ if options.lists_as_missing(word) => Ok(None),
            Some(&parent) => Ok(Some(parent)),
            None if Alphabet::is_missing(word) || word == "." => Ok(None),
            None => Err(format!(
                "row {}: the parent {} of {} is no row's node; add its row, or leave a root's parent empty or give --na",
                row + 1,
                quoted(word),
                quoted(name(row))
            )),
        }
    };
    let parents = (0..piece.range.len()).map(parent).collect::<std::result::Result<Vec<_>, _>>()?;
    Tree::new(parents).map_err(|error| match error {
        hmm_core::Error::Cycle { members } => {
            let names: Vec<String> =
                members.iter().chain(&members[..1]).take(MOST_NAMED).map(|&row| quoted(name(row))).collect();
            let more = if members.len() >= MOST_NAMED { " → ..." } else { "" };
            format!(
                "row {}: {}{more} is a cycle of parents; leave a root's parent empty",
                members[0] + 1,
                names.join(" → ")
            )
        }
        other => other.to_string(),
    })
}
