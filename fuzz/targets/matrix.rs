//! Log-likelihoods, as a table or a NumPy array.
#![no_main]

use hmm_io::{Reader, TableOptions};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (states, bytes) = (["a".to_owned(), "b".to_owned()], std::io::Cursor::new(data.to_vec()));
    let Ok(mut reader) = Reader::log_likelihoods("t", bytes, &states, &TableOptions::default()) else { return };
    while let Ok(Some(batch)) = reader.arrived(6) {
        for piece in batch.pieces() {
            let logs = batch.log_likelihoods(piece);
            assert!(logs.len() == 2 * piece.range.len() && logs.iter().all(|log| *log < f64::INFINITY));
        }
    }
});
