//! Streams that releases have saved. The bytes in `tests/saved/streams` are never made again: if one of these tests
//! fails, users' files would no longer open.
//!
//! `NAME.FORMAT.bin.gz` is a list, in postcard's encoding, of the saves of the model `NAME` in the first of [`MODES`].

use std::io::Read;
use std::ops::Range;

use markova::io::{Input, model_to_json, read_model};
use markova::{Alphabet, Error, Hmm, Model, Stream, StreamOptions, Values};

use crate::{assert_close, on_each_backend};

/// The lag, the undecided steps, and the rows that were pushed before the save.
const MODES: [(Option<usize>, Option<usize>, usize); 5] = [
    (None, None, 23),
    (Some(2), Some(100), 23),
    (Some(20), None, 23),
    (Some(0), Some(100), 0),
    (Some(40), Some(100), 1),
];
const IN_FORMAT_1: [&str; 5] = ["plain", "stationary", "one-way", "contexts", "letters"];
const SINCE_FORMAT_2: [&str; 11] = [
    "covariates",
    "autoregression",
    "hamilton",
    "hamilton-end",
    "poisson-stays",
    "binomial-stays",
    "rates",
    "jumps",
    "jump-rate",
    "silent",
    "profile",
];
const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/saved/streams");

fn all_names() -> impl Iterator<Item = &'static str> {
    IN_FORMAT_1.into_iter().chain(SINCE_FORMAT_2)
}

fn model(name: &str) -> Model {
    let ending = if name == "profile" { "hmm" } else { "json" };
    read_model(Input::open(format!("{FOLDER}/{name}.{ending}")).unwrap()).unwrap()
}

/// The model `name`, with some text of its file replaced.
fn edited(name: &str, text: &str, replacement: &str) -> Hmm {
    let file = model_to_json(&model(name));
    assert!(file.contains(text), "{file}");
    Hmm::new(read_model(Input::new(name, std::io::Cursor::new(file.replace(text, replacement))).unwrap()).unwrap())
}

fn saves(name: &str, format: u32) -> Vec<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(format!("{FOLDER}/{name}.{format}.bin.gz")).unwrap();
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    postcard::from_bytes(&bytes).unwrap()
}

/// The rows that every saved stream was given, and those after them. The 23rd symbol is an ambiguous letter.
fn rows(model: &Model, steps: Range<usize>) -> Vec<Values> {
    let wave = |step: usize| libm::sin((step * step) as f64);
    let number = |name: &str, step: usize| match name {
        "y" => 1.1 + 1.5 * (step / 5 % 2) as f64 + wave(step),
        "count" => (step % 4) as f64,
        "time" => step as f64 + wave(step) / 3.0,
        "size" => 2.0 + wave(step + 1),
        _ => wave(step + usize::from(name.as_bytes()[0])),
    };
    let code = |step: usize| if step == 22 { Alphabet::MISSING - 2 } else { (step * step / 3 % 4) as u32 };
    let column = |name: Option<&str>| match name {
        Some(name) => Values::Numbers(steps.clone().map(|step| number(name, step)).collect()),
        None => Values::Codes(steps.clone().map(code).collect()),
    };
    let inputs = model.inputs().map(|input| input.name);
    inputs.chain(model.covariates().map(|covariate| Some(covariate.name))).map(column).collect()
}

/// All that a stream says now, and while it takes some more rows.
fn answers(stream: &mut Stream, model: &Model, more: usize) -> Vec<f64> {
    let mut all = vec![stream.steps() as f64, stream.log_likelihood(), stream.log_predictive()];
    all.extend(stream.filtered());
    // The rows are pushed singly, so that each release is seen.
    let mut path = Vec::new();
    for step in stream.steps()..stream.steps() + more {
        stream.push(&rows(model, step..step + 1)).unwrap();
        all.extend([stream.log_likelihood(), stream.log_predictive()]);
        all.extend(stream.smoothed_values());
        path.extend(stream.decided());
    }
    // The one-way model cannot end after one step.
    let ending = stream.ending().unwrap_or_default();
    all.extend(ending.smoothed);
    all.extend(path.into_iter().chain(ending.decided).map(f64::from));
    all
}

fn assert_resumes(name: &str, format: u32) {
    let model = model(name);
    let saves = saves(name, format);
    assert!(saves.len() >= 2);
    for (bytes, (lag, undecided, steps)) in saves.iter().zip(MODES) {
        let options = StreamOptions { lag, undecided };
        for hmm in on_each_backend(model.clone()) {
            let context = format!("{name} in format {format}, with {options:?}, on {}", hmm.plan());
            let mut steady = hmm.stream_with(options).unwrap();
            steady.push(&rows(&model, 0..steps)).unwrap();
            let mut resumed = hmm.resume(bytes).unwrap_or_else(|error| panic!("{context}: {error}"));
            assert_eq!(resumed.options(), options, "{context}");
            let mut saved_again = hmm.resume(&resumed.save()).unwrap();
            let [expected, first, second] =
                [&mut steady, &mut resumed, &mut saved_again].map(|stream| answers(stream, &model, 25));
            println!("{context}");
            assert_close(&first, &expected, 1e-11);
            assert_eq!(first, second, "{context}");
        }
    }
}

#[test]
fn format_1_opens() {
    IN_FORMAT_1.into_iter().for_each(|name| assert_resumes(name, 1));
}

#[test]
fn format_2_opens() {
    all_names().for_each(|name| assert_resumes(name, 2));
}

#[test]
fn format_3_opens() {
    all_names().for_each(|name| assert_resumes(name, 3));
}

#[test]
fn a_save_at_any_step_changes_no_bit() {
    for name in all_names().filter(|name| !name.ends_with("stays")) {
        let model = model(name);
        let hmm = Hmm::new(model.clone());
        for lag in [3, 13] {
            let options = StreamOptions { lag: Some(lag), undecided: Some(100) };
            let mut steady = hmm.stream_with(options).unwrap();
            let mut saved = steady.save();
            for _ in 0..45 {
                let mut resumed = hmm.resume(&saved).unwrap();
                assert_eq!(answers(&mut resumed, &model, 1), answers(&mut steady, &model, 1), "{name}, lag {lag}");
                saved = resumed.save();
            }
        }
    }
}

#[test]
fn another_model_is_refused() {
    let changes = [
        ("plain", "0.9, 0.1", "0.85, 0.15"),
        ("plain", "1.25", "1.5"),
        ("poisson-stays", "6.5", "6.25"),
        ("binomial-stays", "0.7, 3, 40", "0.7, 3, 41"),
        ("binomial-stays", "2.5", "2.75"),
        ("rates", "0.02", "0.03"),
        ("jump-rate", "\"rate\": 0.3", "\"rate\": 0.4"),
        ("covariates", "\"x\": 0.25", "\"x\": 0.5"),
    ];
    for (name, text, replacement) in changes {
        for format in [2, 3] {
            let refused = edited(name, text, replacement).resume(&saves(name, format)[0]).err();
            assert!(refused.is_some_and(|error| error.to_string().contains("different model")), "{name}: {text}");
        }
    }
}

#[test]
fn the_fingerprint_names_families_and_columns_but_not_states() {
    let saved = &saves("stationary", 3)[0];
    assert!(matches!(edited("stationary", "gamma", "weibull").resume(saved), Err(Error::SavedStream(_))));
    assert!(matches!(edited("stationary", "\"y\"", "\"z\"").resume(saved), Err(Error::SavedStream(_))));
    assert!(edited("stationary", "\"a\"", "\"first\"").resume(saved).is_ok());
}

#[test]
fn a_later_format_is_refused_as_such() {
    let checksum = crc::Crc::<u64>::new(&crc::CRC_64_XZ).checksum(&[99]);
    let refused = Hmm::new(model("plain")).resume(&[&[99][..], &checksum.to_le_bytes()].concat());
    assert!(refused.err().unwrap().to_string().contains("later release"));
}

#[test]
fn a_stream_decodes_durations_and_histories_as_the_whole_sequence_does() {
    for (name, steps) in [("poisson-stays", 1400), ("binomial-stays", 1400), ("hamilton", 300)] {
        let hmm = Hmm::new(model(name));
        let all = rows(hmm.model(), 0..steps);
        let mut stream = hmm.stream_with(StreamOptions { lag: None, undecided: Some(steps) }).unwrap();
        stream.push(&all).unwrap();
        assert!(stream.decided().len() > 200, "{name} released {} steps", stream.decided().len());
        let path = [stream.decided().to_vec(), stream.ending().unwrap().decided].concat();
        assert_eq!(path, hmm.viterbi(&all).unwrap().states, "{name}");
    }
}

#[test]
fn a_long_push_releases_what_single_pushes_do() {
    for name in all_names().filter(|name| !name.ends_with("stays")) {
        let model = model(name);
        for hmm in on_each_backend(model.clone()) {
            for (lag, undecided) in [(Some(0), None), (Some(0), Some(1000)), (Some(5), None), (Some(30), Some(1000))] {
                let [singly, in_blocks] = [1, 150].map(|length| {
                    let mut stream = hmm.stream_with(StreamOptions { lag, undecided }).unwrap();
                    let (mut smoothed, mut decided) = (Vec::new(), Vec::new());
                    for start in (0..300).step_by(length) {
                        stream.push(&rows(&model, start..start + length)).unwrap();
                        smoothed.extend(stream.smoothed_values());
                        decided.extend(stream.decided().iter().copied().map(f64::from));
                    }
                    [smoothed, decided, answers(&mut hmm.resume(&stream.save()).unwrap(), &model, 3)].concat()
                });
                println!("{name}, with {lag:?} and {undecided:?}, on {}", hmm.plan());
                assert_close(&in_blocks, &singly, 1e-11);
            }
        }
    }
}
