//! Rows as the nodes of trees.

use std::ops::Range;

use hmm_core::Tree;
use rustc_hash::FxHashMap;

use super::missing::Missing;
use super::series::Series;
use super::table::Frame;
use super::words::Words;
use crate::data::spelling::key_of;
use crate::error::{Error, Result};

/// A cycle's message names at most this many of its nodes.
const MOST_NAMED: usize = 8;

/// An error is the row within its tree, and the cause with its remedy.
type Parents = std::result::Result<Vec<Option<usize>>, (usize, String)>;

fn refusal(sequence: usize, (row, cause): (usize, String)) -> Error {
    Error::Observation { position: row + 1, column: None, cause }.within(sequence)
}

impl Frame<'_> {
    /// Makes the rows of each sequence the nodes of a tree, from the columns with each row's name and its parent's.
    /// A root's parent is missing.
    pub fn tree(mut self, node: &str, parent: &str) -> Result<Self> {
        let trees = self.find_trees(node, parent)?;
        self.reserve(node)?;
        self.reserve(parent)?;
        Ok(self.on_trees(trees))
    }

    /// The tree of each sequence; see [`Frame::tree`].
    pub fn find_trees(&self, node: &str, parent: &str) -> Result<Vec<Tree>> {
        let parents = self.parents(Some(node), parent)?;
        let tree = |(sequence, rows): (usize, &Range<usize>)| match Tree::new(parents[rows.clone()].to_vec()) {
            Err(hmm_core::Error::Cycle { members }) => {
                let nodes = self.get(node)?.words();
                let name = |&row: &usize| format!("{:?}", nodes.get(rows.start + row).unwrap_or_default());
                let names: Vec<String> = members.iter().chain(&members[..1]).take(MOST_NAMED).map(name).collect();
                let more = if members.len() >= MOST_NAMED { " → ..." } else { "" };
                let cause = format!("{}{more} is a cycle of parents; leave a root's parent empty", names.join(" → "));
                Err(refusal(sequence, (members[0], cause)))
            }
            tree => Ok(tree?),
        };
        self.sequences()?.iter().enumerate().map(tree).collect()
    }

    /// Each row's parent, as a row of its sequence. Without `node`, a parent is such a row already, or −1 for none.
    pub fn parents(&self, node: Option<&str>, parent: &str) -> Result<Vec<Option<usize>>> {
        if let (None, Series::Integers(indices)) = (node, self.get(parent)?)
            && let Some(parents) = self.plain_indices(indices)?
        {
            return Ok(parents);
        }
        let parents = self.get(parent)?.words();
        let nodes = node.map(|node| self.get(node)).transpose()?.map(|nodes| nodes.words());
        let mut named = nodes.as_ref().map(|nodes| NamedNodes::new(nodes, &parents, self.missing()));
        let mut all = vec![None; parents.codes().len()];
        for (sequence, rows) in self.sequences()?.iter().enumerate() {
            let found = match &mut named {
                Some(named) => named.parents(rows.clone()),
                None => by_index(&parents, rows.clone(), self.missing()),
            };
            all[rows.clone()].copy_from_slice(&found.map_err(|fault| refusal(sequence, fault))?);
        }
        Ok(all)
    }

    /// The parents in a column of whole numbers, if each is −1 or a row of its sequence, and nothing is listed as missing.
    fn plain_indices(&self, indices: &[i64]) -> Result<Option<Vec<Option<usize>>>> {
        let is_plain =
            |rows: &Range<usize>| indices[rows.clone()].iter().all(|index| (-1..rows.len() as i64).contains(index));
        let are_plain = self.missing().na.is_empty() && self.sequences()?.iter().all(is_plain);
        Ok(are_plain.then(|| indices.iter().map(|&index| usize::try_from(index).ok()).collect()))
    }
}

fn by_index(parents: &Words<'_>, rows: Range<usize>, missing: Missing<'_>) -> Parents {
    let parent =
        |row: usize| match parents.get(rows.start + row).filter(|&word| word != "-1" && !missing.is_no_number(word)) {
            None => Ok(None),
            Some(word) => match key_of(word).parse() {
                Ok(parent) if parent < rows.len() => Ok(Some(parent)),
                _ => Err((row, format!("the parent {word} is no index of a row; correct it, or name the nodes too"))),
            },
        };
    (0..rows.len()).map(parent).collect()
}

/// Columns of names, which several trees may reuse.
struct NamedNodes<'a> {
    nodes: &'a Words<'a>,
    parents: &'a Words<'a>,
    missing: Missing<'a>,
    /// The code among the nodes of each word among the parents.
    as_node: Vec<Option<u32>>,
    /// The latest row of the frame that had each node's code.
    latest_rows: Vec<Option<usize>>,
}

impl<'a> NamedNodes<'a> {
    fn new(nodes: &'a Words<'a>, parents: &'a Words<'a>, missing: Missing<'a>) -> Self {
        let codes: FxHashMap<&str, u32> = nodes.distinct().iter().zip(0..).collect();
        // A column of whole numbers with a missing one is often written as 1.0, 2.0.
        let as_node = |word: &str| codes.get(word).or_else(|| codes.get(key_of(word))).copied();
        let as_node = parents.distinct().iter().map(as_node).collect();
        Self { nodes, parents, missing, as_node, latest_rows: vec![None; nodes.distinct().len()] }
    }

    fn parents(&mut self, rows: Range<usize>) -> Parents {
        let in_tree = |row: Option<usize>| row.filter(|row| rows.contains(row)).map(|row| row - rows.start);
        for (step, row) in rows.clone().enumerate() {
            let Some(name) = self.nodes.get(row).filter(|name| !name.is_empty()) else {
                return Err((step, "the row has no node; give every row a name of its own".to_owned()));
            };
            if let Some(first) = in_tree(self.latest_rows[self.nodes.codes()[row] as usize].replace(row)) {
                let cause = format!("the node {name:?} comes twice, in rows {} and {}", first + 1, step + 1);
                return Err((step, format!("{cause}; rename one, or divide the rows into several trees")));
            }
        }
        let parent = |(step, row): (usize, usize)| {
            let Some(word) = self.parents.get(row).filter(|word| !self.missing.lists(word)) else { return Ok(None) };
            let node = self.as_node[self.parents.codes()[row] as usize];
            match node.and_then(|node| in_tree(self.latest_rows[node as usize])) {
                None if !self.missing.is_no_number(word) => Err((
                    step,
                    format!("the parent {word:?} is no row's node; add its row, or make a root's parent missing"),
                )),
                parent => Ok(parent),
            }
        };
        rows.clone().enumerate().map(parent).collect()
    }
}
