//! FASTA and FASTQ records, as letters.

use std::io::{self, BufRead};

use crate::error::{Error, Place, Result, quoted};
use crate::input::Input;

/// A FASTA or FASTQ record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// The first word of the header.
    pub name: String,
    /// The sequence as written, without white space. FASTQ's `.` is given as `N`.
    pub letters: Vec<u8>,
}

/// Reads the records of a FASTA or FASTQ file, one at a time.
pub struct Records {
    input: Input,
    name: String,
    failed: bool,
}

impl Records {
    /// Starts reading.
    pub fn new(input: Input) -> Self {
        Self { input, name: String::new(), failed: false }
    }

    /// The file that is being read.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// Appends the next record's letters to `letters` and returns its name, or `None` at the end.
    pub fn append(&mut self, letters: &mut Vec<u8>) -> Result<Option<&str>> {
        let start = letters.len();
        match self.header()? {
            None => return Ok(None),
            Some(b'>') => self.fasta_letters(letters).map_err(|cause| self.input.read_error(cause))?,
            Some(_) => self.fastq_letters(letters)?,
        }
        // A fold without an early exit vectorises.
        if letters[start..].iter().fold(false, |odd, &byte| odd | (byte <= b' ') | (byte == b'>')) {
            let mut end = start;
            for at in start..letters.len() {
                letters[end] = letters[at];
                end += usize::from(!letters[at].is_ascii_whitespace());
            }
            letters.truncate(end);
            if let Some(at) = memchr::memchr(b'>', &letters[start..]) {
                let problem = "a \">\" in the middle of a line; start each header on a line of its own";
                return Err(self.input.error(Place::Letter(self.name.clone(), at + 1), problem));
            }
        }
        Ok(Some(&self.name))
    }

    /// Whether a further record has arrived whole, as far as the start of the one after it shows.
    pub(crate) fn has_record(&self) -> bool {
        let unread = self.input.buffered();
        match unread.first() {
            Some(b'>') => memchr::memchr(b'>', &unread[1..]).is_some(),
            _ => memchr::memchr_iter(b'\n', unread).nth(3).is_some(),
        }
    }

    /// Reads a header, and returns its first character.
    fn header(&mut self) -> Result<Option<u8>> {
        let problem = loop {
            let Some(line) = self.input.line()? else { return Ok(None) };
            match line.trim_ascii() {
                [] | [b';' | b'#', ..] => {}
                [mark @ (b'>' | b'@'), rest @ ..] => {
                    let word = rest.trim_ascii_start().split(u8::is_ascii_whitespace).next().unwrap_or_default();
                    match str::from_utf8(word) {
                        Ok("") => break "a header has no name; write one after its first character".to_owned(),
                        Ok(word) => word.clone_into(&mut self.name),
                        Err(_) => break format!("the name {} is not UTF-8; save the file as UTF-8", quoted(word)),
                    }
                    return Ok(Some(*mark));
                }
                other => break format!("{} is no header; a record starts with \">\" or \"@\"", quoted(other)),
            }
        };
        Err(match self.name.as_str() {
            "" => self.input.line_error(problem),
            _ => self.record_error(format!("after this record, {problem}")),
        })
    }

    /// Appends the lines up to the next header, except comments.
    fn fasta_letters(&mut self, letters: &mut Vec<u8>) -> io::Result<()> {
        loop {
            match self.input.fill_buf()?.first() {
                None | Some(b'>') => return Ok(()),
                Some(b';') => drop(self.input.skip_until(b'\n')?),
                Some(_) => self.append_line(letters)?,
            }
        }
    }

    /// A chromosome may stand on one line, so this has no limit but the memory.
    fn append_line(&mut self, letters: &mut Vec<u8>) -> io::Result<()> {
        loop {
            let unread = self.input.fill_buf()?;
            let end = memchr::memchr(b'\n', unread);
            let length = end.unwrap_or(unread.len());
            letters.try_reserve(length)?;
            letters.extend_from_slice(&unread[..length]);
            self.input.consume(length + usize::from(end.is_some()));
            if end.is_some() || length == 0 {
                return Ok(());
            }
        }
    }

    /// The format allows wrapped lines, so only the count of qualities ends a record.
    fn fastq_letters(&mut self, letters: &mut Vec<u8>) -> Result<()> {
        let start = letters.len();
        loop {
            match self.input.line()?.map(<[u8]>::trim_ascii) {
                Some([b'+', ..]) => break,
                None | Some([b'@', ..]) => {
                    return Err(
                        self.record_error("no \"+\" line follows the letters; the file is cut short or not FASTQ")
                    );
                }
                Some(line) => letters.extend_from_slice(line),
            }
        }
        // Illumina's early pipelines wrote a dot where they called no base.
        letters[start..].iter_mut().for_each(|letter| *letter = if *letter == b'.' { b'N' } else { *letter });
        let length = letters.len() - start;
        let mut qualities = 0;
        while qualities < length {
            let Some(line) = self.input.line()? else { break };
            qualities += line.trim_ascii().len();
        }
        if qualities != length {
            return Err(self.record_error(format!(
                "its {length} letters do not have one quality each; the file is cut short or damaged"
            )));
        }
        Ok(())
    }

    fn record_error(&self, problem: impl Into<String>) -> Error {
        self.input.error(Place::Record(self.name.clone()), problem)
    }
}

impl Iterator for Records {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Result<Record>> {
        if self.failed {
            return None;
        }
        let mut letters = Vec::new();
        let name = self.append(&mut letters).map(|name| name.map(str::to_owned));
        self.failed = name.is_err();
        name.map(|name| name.map(|name| Record { name, letters })).transpose()
    }
}
