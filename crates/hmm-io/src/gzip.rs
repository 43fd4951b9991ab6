//! Gzip, bgzip and concatenations of them, where a shortened archive is an error.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use flate2::bufread::MultiGzDecoder;

/// The empty block that closes a bgzip file (SAM specification, section 4.1.2).
const BGZIP_END: [u8; 28] = *b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";

/// The bytes of `source`, unpacked if they are an archive.
pub(crate) fn unpacked(source: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
    let mut source = BufReader::new(source);
    if source.fill_buf()?.first() != Some(&BGZIP_END[0]) {
        return Ok(Box::new(source));
    }
    let source = BufReader::with_capacity(1 << 16, Tail { source, last: [0; _] });
    Ok(Box::new(Archive(MultiGzDecoder::new(source))))
}

struct Archive<R>(MultiGzDecoder<BufReader<Tail<R>>>);

impl<R: Read> Archive<R> {
    /// A bgzip file cut between two blocks is still valid gzip; only its last block tells.
    fn lacks_last_block(&self) -> bool {
        let is_bgzip = self.0.header().and_then(|header| header.extra()).is_some_and(|extra| extra.starts_with(b"BC"));
        is_bgzip && self.0.get_ref().get_ref().last != BGZIP_END
    }
}

impl<R: Read> Read for Archive<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |cause: &dyn std::fmt::Display| {
            let message = format!("the archive is truncated or corrupt ({cause}); fetch or compress it again");
            io::Error::new(ErrorKind::InvalidData, message)
        };
        match self.0.read(buffer) {
            Ok(0) if !buffer.is_empty() && self.lacks_last_block() => Err(damaged(&"no bgzip end-of-file block")),
            Err(error) if error.raw_os_error().is_none() => Err(damaged(&error)),
            other => other,
        }
    }
}

/// Remembers the last bytes that passed through.
struct Tail<R> {
    source: R,
    last: [u8; BGZIP_END.len()],
}

impl<R: Read> Read for Tail<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let fresh = count.min(self.last.len());
        self.last.rotate_left(fresh);
        self.last[BGZIP_END.len() - fresh..].copy_from_slice(&buffer[count - fresh..count]);
        Ok(count)
    }
}
