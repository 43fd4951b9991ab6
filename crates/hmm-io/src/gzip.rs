//! Gzip, bgzip and concatenations of them, where a shortened archive is an error.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use flate2::bufread::GzDecoder;

const FIRST_BYTE: u8 = 0x1f;

/// The bytes of `source`, unpacked if they are an archive.
pub(crate) fn unpacked(source: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
    let mut source = BufReader::new(source);
    if source.fill_buf()?.first() != Some(&FIRST_BYTE) {
        return Ok(Box::new(source));
    }
    let member = GzDecoder::new(BufReader::with_capacity(1 << 16, source));
    Ok(Box::new(Archive { member: Some(member), is_member_empty: true }))
}

/// The members of an archive, one after another. flate2's own reader for these refuses padding.
struct Archive<R> {
    /// None after the last.
    member: Option<GzDecoder<R>>,
    is_member_empty: bool,
}

impl<R: BufRead> Archive<R> {
    fn unpack(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                self.is_member_empty &= count == 0;
                return Ok(count);
            }
            let has_more = skip_padding(member.get_mut())?;
            // A bgzip file cut between two blocks is still valid gzip, but lacks the empty block that closes it
            // (SAM specification, section 4.1.2).
            let extra = member.header().and_then(|header| header.extra()).unwrap_or_default();
            if !has_more && extra.starts_with(b"BC") && !self.is_member_empty {
                return Err(io::Error::other("no bgzip end-of-file block"));
            }
            self.member = self.member.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
            self.is_member_empty = true;
        }
        Ok(0)
    }
}

/// Passes over the zero bytes with which tapes and block devices pad a file, and says whether anything follows.
fn skip_padding(source: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let unread = source.fill_buf()?;
        let zeros = unread.iter().take_while(|&&byte| byte == 0).count();
        if zeros == 0 {
            return Ok(!unread.is_empty());
        }
        source.consume(zeros);
    }
}

impl<R: BufRead> Read for Archive<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.unpack(buffer).map_err(|error| {
            if error.raw_os_error().is_some() {
                return error;
            }
            let message = format!("the archive is truncated or corrupt ({error}); fetch or compress it again");
            io::Error::new(ErrorKind::InvalidData, message)
        })
    }
}
