//! FASTA and FASTQ.
#![no_main]

use hmm_io::{Content, Field, Input, TableOptions, collect};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if data.first().is_none_or(|first| first.is_ascii_graphic() && !b">@".contains(first)) {
        return;
    }
    let input = Input::new("t.fa", std::io::Cursor::new(data.to_vec()));
    let field = Field::new(None, Content::Words);
    let Ok(batch) = collect([input], &[field], &TableOptions::default()) else { return };
    for piece in batch.pieces() {
        assert!(batch.sequence(piece).steps() > 0 && piece.range.end <= batch.length(piece.record));
    }
});
