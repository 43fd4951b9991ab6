//! From a file's bytes to UTF-8 with one kind of line end.

use std::io::{self, BufRead, BufReader, Read};
use std::str::FromStr;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memchr;

use crate::gzip::unpacked;

/// A character encoding, parsed from any name that the web knows it by, such as `windows-1252` or `shift_jis`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let encoding = encoding_rs::Encoding::for_label_no_replacement(name.as_bytes());
        encoding.map(Self).ok_or("give a name such as windows-1252, latin1, macintosh, utf-16le, shift_jis or gbk")
    }
}

/// The bytes of `source`, unpacked and as UTF-8. A byte-order mark overrules `encoding`.
pub(crate) fn decoded(
    source: impl Read + Send + 'static,
    encoding: Option<Encoding>,
) -> io::Result<Box<dyn Read + Send>> {
    let mut bytes = BufReader::new(unpacked(source)?);
    // Bad UTF-8 is passed on, so that the reader can refuse it at its line.
    let encoding = encoding.map(|encoding| encoding.0).filter(|&encoding| encoding != encoding_rs::UTF_8);
    // The decoder waits for three bytes, which is more than the first row of a live stream may have.
    if encoding.is_none() && bytes.fill_buf()?.first().is_none_or(u8::is_ascii) {
        return Ok(Box::new(bytes));
    }
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).utf8_passthru(encoding.is_none()).bom_override(true).strip_bom(true);
    Ok(Box::new(decoder.build(bytes)))
}

/// Turns CR, CR LF and CR CR LF into LF. The last comes from a CSV writer on Windows, when the file is in text mode.
#[derive(Default)]
pub(crate) struct LineEnds {
    /// Whether the last byte was a CR. Its line was ended at once, as a live input may send no more for a while.
    after_return: bool,
    /// Whether a second CR followed, which only the next byte can explain.
    holds_return: bool,
}

impl LineEnds {
    /// Reads some text into `buffer`, which needs room for two bytes. Returns 0 only at the end.
    pub fn read(&mut self, source: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let held = usize::from(self.holds_return);
            let count = source.read(&mut buffer[held..])?;
            self.holds_return = false;
            buffer[..held].fill(if count == 0 { b'\n' } else { b'\r' });
            if count == 0 {
                return Ok(held);
            }
            let length = self.unify(&mut buffer[..held + count]);
            if length > 0 {
                return Ok(length);
            }
        }
    }

    /// Works in place, and returns the new length.
    fn unify(&mut self, bytes: &mut [u8]) -> usize {
        let mut from = 0;
        let mut to = 0;
        loop {
            if self.after_return {
                match bytes[from..] {
                    [] => return to,
                    [b'\r'] => {
                        self.holds_return = true;
                        return to;
                    }
                    [b'\n', ..] => from += 1,
                    [b'\r', b'\n', ..] => from += 2,
                    _ => {}
                }
            }
            let next_return = memchr(b'\r', &bytes[from..]);
            let length = next_return.unwrap_or(bytes.len() - from);
            if from > to {
                bytes.copy_within(from..from + length, to);
            }
            self.after_return = next_return.is_some();
            if !self.after_return {
                return to + length;
            }
            bytes[to + length] = b'\n';
            from += length + 1;
            to += length + 1;
        }
    }
}
