//! Naming the sequences of a table.

use hmm_model::Numbering;
use hmm_model::spelling::look_alike;

use crate::error::quoted;

/// Stands between the values of several columns in a key. In a name it becomes a colon.
pub(super) const KEY_SEPARATOR: char = '\u{1f}';

/// The current sequence, and the values of `--by` that have ended.
pub(super) struct Sequences {
    /// The value of `--by`, or the name of the whole table.
    group: String,
    /// How many sequences `--blank split` has made of the group.
    parts: usize,
    name: String,
    /// The groups so far, and the last line of each that has ended.
    seen: Numbering,
    last_lines: Vec<u64>,
    /// What the user should hear about.
    pub note: Option<String>,
}

impl Sequences {
    pub fn new(table: String) -> Self {
        Self {
            name: table.clone(),
            group: table,
            parts: 0,
            seen: Numbering::default(),
            last_lines: Vec::new(),
            note: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Takes the key of the row at `line`, and says whether it opens a group. `last_line` is that of the row before, or
    /// 0. An error is the cause and the remedy.
    pub fn enter_group(&mut self, group: &str, line: u64, last_line: u64) -> Result<bool, String> {
        if last_line > 0 && group == self.group {
            return Ok(false);
        }
        self.name.clear();
        self.name.extend(group.chars().map(|letter| if letter == KEY_SEPARATOR { ':' } else { letter }));
        if let Some(end) = self.last_lines.get(self.seen.number(group) as usize) {
            let remedy = "sort the table so that the rows of a sequence stand together";
            return Err(format!("{} ended at line {end} and comes back; {remedy}", quoted(&self.name)));
        }
        if last_line > 0 {
            if self.note.is_none() && look_alike(&self.group, group) {
                let names = [&self.group.replace(KEY_SEPARATOR, ":"), &self.name].map(quoted).join(" and ");
                self.note =
                    Some(format!("{names} are two sequences, from line {line}; spell them alike if they are one"));
            }
            self.last_lines.push(last_line);
        }
        group.clone_into(&mut self.group);
        self.parts = 0;
        Ok(true)
    }

    /// Opens the next part of the group.
    pub fn split(&mut self) {
        self.parts += 1;
        self.name = format!("{}:{}", self.group.replace(KEY_SEPARATOR, ":"), self.parts);
    }
}
