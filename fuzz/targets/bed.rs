//! BED.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let intervals = hmm_io::Input::new("t", std::io::Cursor::new(data.to_vec())).and_then(hmm_io::read_bed);
    assert!(intervals.iter().flatten().all(|interval| interval.range.start <= interval.range.end));
});
