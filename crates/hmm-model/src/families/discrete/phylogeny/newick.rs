//! A phylogeny in Newick's format, such as `((human:0.1,mouse:0.35):0.1,cow:0.1);`.

use std::collections::HashSet;

use crate::limits;

/// The nodes of a phylogeny, each after its parent.
#[derive(Debug, Default)]
pub(super) struct Newick {
    pub parents: Vec<Option<usize>>,
    /// The length of the branch above each. That of the root is 0.
    pub lengths: Vec<f64>,
    /// The leaves, and their names.
    pub leaves: Vec<usize>,
    pub names: Vec<String>,
}

/// An error is the cause and the remedy.
type Parsed<T> = Result<T, String>;

struct Cursor<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Cursor<'_> {
    fn fault<T>(&self, problem: &str) -> Parsed<T> {
        Err(format!("at character {}, {problem}", self.text[..self.text.len() - self.rest.len()].chars().count() + 1))
    }

    /// Passes over spaces and comments.
    fn skip(&mut self) {
        self.rest = self.rest.trim_start();
        while let Some((_, after)) = self.rest.strip_prefix('[').and_then(|comment| comment.split_once(']')) {
            self.rest = after.trim_start();
        }
    }

    fn take(&mut self, mark: char) -> bool {
        self.skip();
        self.rest.strip_prefix(mark).map(|after| self.rest = after).is_some()
    }

    /// A name or a number, which may be empty. Within quotes, two quotes stand for one.
    fn word(&mut self) -> Parsed<String> {
        if !self.take('\'') {
            let end = self.rest.find(|mark: char| "(),:;[".contains(mark)).unwrap_or(self.rest.len());
            let word;
            (word, self.rest) = self.rest.split_at(end);
            return Ok(word.trim_end().to_owned());
        }
        let mut word = String::new();
        loop {
            let Some((part, after)) = self.rest.split_once('\'') else { return self.fault("a quote is never closed") };
            word += part;
            self.rest = after.strip_prefix('\'').unwrap_or(after);
            if self.rest.len() == after.len() {
                return Ok(word);
            }
            word.push('\'');
        }
    }

    /// The length that follows a node.
    fn length(&mut self) -> Parsed<f64> {
        if !self.take(':') {
            return self.fault("a branch has no length; give each one, as in human:0.1");
        }
        let before = self.rest;
        let length = self.word()?.parse().ok().filter(|length| (0.0..=1e100).contains(length));
        length.map_or_else(|| Self { rest: before, ..*self }.fault("a branch needs a length from 0 to 1e100"), Ok)
    }
}

impl Newick {
    pub fn parse(text: &str) -> Parsed<Self> {
        let mut cursor = Cursor { text, rest: text };
        let mut tree = Self::default();
        let mut open: Option<usize> = None;
        loop {
            let mut node = tree.parents.len();
            if node == 4 * limits::LEAVES || tree.leaves.len() == limits::LEAVES {
                return Err(format!("the tree passes the limit of {} leaves", limits::LEAVES));
            }
            tree.parents.push(open);
            tree.lengths.push(0.0);
            if cursor.take('(') {
                open = Some(node);
                continue;
            }
            let name = cursor.word()?;
            if name.is_empty() {
                return cursor.fault("a leaf has no name; name it after its column or its record");
            }
            tree.leaves.push(node);
            tree.names.push(name);
            // Each bracket that closes here ends one more node.
            while let Some(parent) = open {
                tree.lengths[node] = cursor.length()?;
                if cursor.take(',') {
                    break;
                }
                if !cursor.take(')') {
                    return cursor.fault("a comma or a closing bracket is missing");
                }
                // The name of an inner node, or its support, says nothing of the likelihood.
                cursor.word()?;
                node = parent;
                open = tree.parents[parent];
            }
            if open.is_none() {
                return tree.finish(cursor);
            }
        }
    }

    fn finish(self, mut cursor: Cursor<'_>) -> Parsed<Self> {
        if cursor.rest.trim_start().starts_with(':') {
            cursor.length()?;
        }
        cursor.take(';');
        cursor.skip();
        if !cursor.rest.is_empty() {
            return cursor.fault("text follows the end of the tree; check the brackets");
        }
        let mut seen = HashSet::new();
        match self.names.iter().find(|name| !seen.insert(*name)) {
            Some(name) => Err(format!("two leaves are called {name:?}; rename one")),
            None => Ok(self),
        }
    }
}
