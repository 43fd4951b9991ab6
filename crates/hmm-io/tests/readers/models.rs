//! Model files as people type and save them.

use hmm_io::{model_to_json, read_model};
use hmm_model::{Emission, Model};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::input;

const DIE: &str = r#"{
  "format": 1,
  "states": ["fair", "loaded"],
  "labels": ["ok", "bad"],
  "start": [1, 0],
  "transitions": [
    [0.5, 0.25],
    [0, 0.875]
  ],
  "end": [0.25, 0.125],
  "emissions": [
    {
      "family": "categorical",
      "columns": ["roll"],
      "symbols": ["1", "2.5", "x"],
      "unknown": "1",
      "probabilities": [
        [0.25, 0.25, 0.5],
        [1e-300, 0, 1]
      ]
    }
  ]
}
"#;

/// The file as it is saved again, or else the error.
fn resaved(bytes: impl AsRef<[u8]>) -> String {
    input("m.json", bytes).and_then(read_model).map_or_else(|error| error.to_string(), |model| model_to_json(&model))
}

#[test]
fn other_spellings_give_the_same_model() {
    let by_name = r#"{"loaded": {"loaded": 0.875}, "fair": {"loaded": 0.25, "fair": 5e-1}}"#;
    for text in [
        DIE.to_owned(),
        format!("\u{feff}{}", DIE.replace('\n', "\r\n")),
        DIE.replace(r#"["1", "2.5", "x"]"#, r#"[1.0, 2.5, "x"]"#).replace(r#""1","#, "1,"),
        DIE.replace(r#"["roll"]"#, r#""roll""#).replace(r#""format": 1"#, r#""format": 1.0"#),
        DIE.replace("[\n    [0.5, 0.25],\n    [0, 0.875]\n  ]", by_name),
    ] {
        assert_eq!(resaved(&text), DIE);
    }
    assert_eq!(resaved(format!("\u{feff}{DIE}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), DIE);
    assert!(resaved(DIE.replace(r#"["1", "2.5", "x"]"#, "[1, 2, 3]")).contains(r#"["1", "2", "3"]"#));
}

#[test]
fn mistakes_are_named() {
    let matrix = "[\n    [0.5, 0.25],\n    [0, 0.875]\n  ]";
    for (old, new, wanted) in [
        ("\"transitions\"", "\"transition\"", "did you mean \"transitions\"?"),
        ("\"probabilities\"", "\"probs\"", "did you mean \"probabilities\"?"),
        ("\"columns\"", "\"column\"", "did you mean \"columns\"?"),
        ("categorical", "Categorial", "did you mean \"categorical\"?"),
        ("\"format\": 1", "\"format\": 2, \"novelty\": 0", "upgrade"),
        ("\"format\": 1,", "", "needs \"format\": 1"),
        ("\"start\": [1, 0],", "", "start: this key is missing"),
        ("\"end\"", "\"start\"", "\"start\" is given twice"),
        ("[1, 0]", "[\"1\", 0]", "start: give a probability"),
        ("[1, 0]", "[1, 0,]", "line 5: this is not valid JSON"),
        ("[0, 0.875]", "[null, 0.875]", "transitions: this must hold only numbers"),
        ("[0, 0.875]", "[1e999, 0.875]", "line 8"),
        ("[1e-300, 0, 1]", "[0, 1]", "emissions[0].probabilities, state \"loaded\""),
        ("\"unknown\": \"1\"", "\"order\": 4000000000", "limit"),
        (matrix, r#"{"fair": {"lodaed": 1}}"#, "did you mean \"loaded\"?"),
        (matrix, r#"{"fair": {"fair": 0.75}}"#, "state \"loaded\": the probabilities sum to 0.125"),
        (DIE, ">chr1\nACGT\n", "not a model file"),
        ("[1, 0]", &"[".repeat(100_000), "recursion limit"),
    ] {
        let message = resaved(DIE.replace(old, new));
        assert!(message.starts_with("m.json") && message.contains(wanted), "{message}");
    }
}

#[test]
fn a_large_sparse_model_is_saved_by_its_edges() {
    let states = 10_000;
    let edges = (0..states).flat_map(|from| [(from, from, 1.0 / 3.0), (from, (from + 1) % states, 2.0 / 3.0)]);
    let builder = Model::builder((0..states).map(|state| format!("\"{state}\\é"))).stationary().edges(edges);
    let text = model_to_json(&builder.emission(Emission::poisson(vec![0.1; states])).build().unwrap());
    assert!(text.len() < 200 * states && resaved(&text) == text);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn numbers_load_back_bit_for_bit(bits in any::<u64>(), p in 0.0..1.0f64) {
        let mean = f64::from_bits(bits);
        prop_assume!(mean.is_finite());
        let builder = Model::builder(["a", "b"]).start([p, 1.0 - p]).transitions([[1, 0], [0, 1]]);
        let model = builder.emission(Emission::gaussian([mean, -0.0], [1, 2])).build().unwrap();
        let loaded = read_model(input("m.json", model_to_json(&model)).unwrap()).unwrap();
        let means = loaded.parts()[0].parameters().numbers("means").unwrap().values();
        prop_assert_eq!((means[0].to_bits(), means[1].is_sign_negative()), (bits, true));
        prop_assert_eq!(loaded.chain().start(), model.chain().start());
    }

    #[test]
    fn a_damaged_file_is_refused_or_is_a_model(
        edits in prop::collection::vec((0..DIE.len() - 30, 0..12usize, r#"\[\]|\[\[\]\]|[-\[\]{},"0-9e]{0,2}"#), 1..3),
    ) {
        let mut text = DIE.to_owned();
        edits.iter().for_each(|(at, length, new)| text.replace_range(*at..at + length, new));
        let saved = resaved(&text);
        prop_assert!(saved.starts_with("m.json") || resaved(&saved) == saved);
    }
}

#[test]
fn symbols_may_be_truth_values() {
    let text = r#"{"format": 1, "states": ["s"], "start": [1], "transitions": [[1]],
        "emissions": [{"family": "categorical", "symbols": [true, false], "probabilities": [[0.25, 0.75]]}]}"#;
    let model = read_model(input("m", text).unwrap()).unwrap();
    assert!(model_to_json(&model).contains(r#""symbols": ["true", "false"]"#));
}
