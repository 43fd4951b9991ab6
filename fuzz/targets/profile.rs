//! HMMER's profiles. What loads must save as a model file that loads.
#![no_main]

use hmm_io::{Input, model_to_json, read_model, read_profile};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = |bytes: &[u8]| Input::new("t", std::io::Cursor::new(bytes.to_vec()));
    let Ok(profile) = input(data).and_then(read_profile) else { return };
    let Ok(model) = profile.to_model() else { return };
    let loaded = input(model_to_json(&model).as_bytes()).and_then(read_model).unwrap();
    assert_eq!(loaded.states(), model.states());
});
