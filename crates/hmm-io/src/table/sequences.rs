//! Naming the sequences of a table.

use std::collections::HashMap;

use hmm_model::spelling::look_alike;

use crate::error::quoted;

/// The current sequence, and the values of `--by` that have ended.
pub(super) struct Sequences {
    /// The value of `--by`, or the name of the whole table.
    group: String,
    /// How many sequences `--blank split` has made of the group.
    parts: usize,
    name: String,
    /// The group's last line so far, or 0.
    last_line: u64,
    /// The last line of each group that has ended.
    ended: HashMap<Box<str>, u64>,
    /// What the user should hear about.
    pub note: Option<String>,
}

impl Sequences {
    pub fn new(table: String) -> Self {
        Self { name: table.clone(), group: table, parts: 0, last_line: 0, ended: HashMap::new(), note: None }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Takes a row's value of `--by`, and says whether it opens a group. An error is the cause and the remedy.
    #[inline]
    pub fn enter_group(&mut self, group: &str, line: u64) -> Result<bool, String> {
        let last_line = std::mem::replace(&mut self.last_line, line);
        if last_line > 0 && group == self.group {
            return Ok(false);
        }
        if group.is_empty() {
            return Err("the cell is empty; with --by, each row needs its sequence's name".to_owned());
        }
        if let Some(end) = self.ended.get(group) {
            let remedy = "sort the table so that the rows of a sequence stand together";
            return Err(format!("{} ended at line {end} and comes back; {remedy}", quoted(group)));
        }
        let previous = std::mem::replace(&mut self.group, group.to_owned());
        if last_line > 0 {
            if self.note.is_none() && look_alike(&previous, group) {
                let names = [&previous, group].map(quoted).join(" and ");
                self.note =
                    Some(format!("{names} are two sequences, from line {line}; spell them alike if they are one"));
            }
            self.ended.insert(previous.into(), last_line);
        }
        self.name.clone_from(&self.group);
        self.parts = 0;
        Ok(true)
    }

    /// Opens the next part of the group.
    pub fn split(&mut self) {
        self.parts += 1;
        self.name = format!("{}:{}", self.group, self.parts);
    }
}
