//! The model file. What loads must save, and load back the same.
#![no_main]

use hmm_io::{Input, model_to_json, read_model};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let load = |bytes: &[u8]| Input::new("t", std::io::Cursor::new(bytes.to_vec())).and_then(read_model);
    let Ok(model) = load(data) else { return };
    let saved = model_to_json(&model);
    assert_eq!(model_to_json(&load(saved.as_bytes()).unwrap()), saved);
});
