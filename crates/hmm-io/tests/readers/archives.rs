use std::io::Write;

use hmm_io::TableOptions;

use crate::{assert_says, gzip, read, words};

fn letters(bytes: &[u8]) -> String {
    read(bytes, &[words(None)], &TableOptions::default())
}

/// A block as section 4.1 of the SAM specification lays it out.
fn bgzip_block(text: &str) -> Vec<u8> {
    let mut encoder =
        flate2::GzBuilder::new().extra(*b"BC\x02\0\0\0").write(Vec::new(), flate2::Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    let mut block = encoder.finish().unwrap();
    let size = u16::try_from(block.len() - 1).unwrap();
    block[16..18].copy_from_slice(&size.to_le_bytes());
    block
}

#[test]
fn members_are_joined() {
    assert_eq!(letters(&[gzip(">a\nAC"), gzip("G\n>b\nT\n")].concat()), "a: A C G | b: T");
}

#[test]
fn a_bgzip_file_cut_anywhere_is_an_error() {
    let whole = [bgzip_block(">a\nAC\n"), bgzip_block("GT\n"), bgzip_block("")].concat();
    assert_eq!(letters(&whole), "a: A C G T");
    for length in 1..whole.len() {
        assert_says(&letters(&whole[..length]), &["truncated or corrupt"]);
    }
}

#[test]
fn a_changed_byte_is_an_error() {
    let whole = gzip(">a\nACGTTGCA\n");
    for at in 10..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 1;
        assert!(!letters(&changed).starts_with("a:"), "byte {at}");
    }
}

#[test]
fn zeros_may_pad_an_archive_but_nothing_else() {
    let zeros = vec![0; 100_000];
    assert_eq!(letters(&[gzip(">a\nAC"), zeros.clone(), gzip("G\n"), zeros.clone()].concat()), "a: A C G");
    assert_eq!(letters(&[bgzip_block(">a\nAC\n"), bgzip_block(""), zeros.clone()].concat()), "a: A C");
    assert_says(&letters(&[bgzip_block(">a\nAC\n"), zeros.clone()].concat()), &["end-of-file block"]);
    assert_says(&letters(&[gzip(">a\nAC\n"), zeros, b"GT\n".to_vec()].concat()), &["truncated or corrupt"]);
}
