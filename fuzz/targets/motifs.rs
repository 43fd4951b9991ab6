//! Motifs, and the alignments that profiles are built from.
#![no_main]

use hmm_io::{Input, read_alignment, read_motifs};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = || Input::new("t", std::io::Cursor::new(data.to_vec()));
    if let Ok(motifs) = input().and_then(read_motifs) {
        assert!(!motifs.is_empty());
    }
    if let Ok(rows) = input().and_then(read_alignment) {
        assert!(rows.iter().all(|row| row.letters.len() == rows[0].letters.len()));
    }
});
