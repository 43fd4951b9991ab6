//! What the builder accepts, puts right and refuses.

use nalgebra::{DMatrix, DVector};

use super::*;

#[track_caller]
fn assert_refused(builder: ModelBuilder, parts: &[&str]) {
    assert_says(&builder.build().unwrap_err().to_string(), parts);
}

#[test]
fn arrays_vectors_and_matrices_make_the_same_model() {
    let matrix = DMatrix::from_row_slice(2, 2, &[0.9, 0.1, 0.2, 0.8]);
    let variances = vec![matrix.transpose() * &matrix, DMatrix::identity(2, 2)];
    let emission = Emission::full_gaussian(vec![vec![0, 1], vec![2, 3]], &variances);
    let model =
        two_states().start(DVector::from_element(2, 0.5)).transitions(&matrix).emission(emission).build().unwrap();
    assert_eq!(transitions(&model), transitions(&two_states().build().unwrap()));
    assert_eq!(model.parts()[0].parameters().numbers("means").unwrap().to_matrix()[(1, 0)], 2.0);
    assert_eq!(model.means(), [Some(vec![0.0, 2.0]), Some(vec![1.0, 3.0])]);
}

#[test]
fn rounded_rows_are_rescaled_with_a_note_and_exact_ones_left_alone() {
    let thirds = emitting(Emission::categorical(["x", "y", "z"], [[0.33; 3]; 2]));
    assert_close(numbers(&thirds, "probabilities"), &[1.0 / 3.0; 6], 1e-15, "thirds");
    assert_says(&thirds.notes()[0].to_string(), &["emissions[0].probabilities", "\"a\"", "0.99", "1 more"]);
    let near = two_states().start([0.5, 0.5000001]).transitions([[0.9, 0.1 + 1e-13], [0.2, 0.8]]).build().unwrap();
    assert!(near.notes().is_empty() && near.chain().start()[0] < 0.5);
    assert_eq!(transitions(&near)[1], 0.1 + 1e-13);
    let ending = two_states().transitions([[0.8, 0.1], [0.2, 0.7]]).end([0.105, 0.1]).build().unwrap();
    assert_close(ending.chain().end().unwrap(), &[0.105 / 1.005, 0.1], 1e-15, "end");
}

#[test]
fn errors_name_the_key_and_the_state() {
    let part = |emission| two_states().emission(emission);
    assert_refused(two_states().transitions([[0.9, 0.1], [0.1, 0.7]]), &["transitions", "\"b\"", "0.8"]);
    assert_refused(two_states().transitions([[1.1, -0.1], [0.1, 0.9]]), &["transitions", "\"a\"", "-0.1"]);
    assert_refused(two_states().transitions(vec![vec![0.5, 0.5], vec![1.0]]), &["transitions", "\"b\"", "length"]);
    assert_refused(two_states().transitions([[f64::NAN, 1.0], [0.5, 0.5]]), &["transitions", "\"a\"", "NaN"]);
    assert_refused(two_states().edges([(0, 0, 0.999), (1, 1, 1.0)]), &["\"a\"", "forgotten edge"]);
    assert_refused(two_states().edges([(0, 0, 0.5), (0, 0, 0.5), (1, 1, 1.0)]), &["twice"]);
    assert_refused(two_states().edges([(0, 2, 1.0)]), &["leaves the states"]);
    assert_refused(two_states().end([0.1, 0.1]), &["end", "1.1"]);
    assert_refused(two_states().start([1.0]), &["start", "2 (states)"]);
    assert_refused(two_states().labels(["x"]), &["labels"]);
    assert_refused(Model::builder(["a", "a"]), &["states", "twice"]);
    assert_refused(Model::builder(["a\tb"]), &["states", "tabs"]);
    assert_refused(part(Emission::gaussian([0, 1], [1, 0])), &["variances", "\"b\"", "above 0"]);
    assert_refused(part(Emission::full_gaussian([[0, 0]; 2], [[[1, 1], [1, 1]]; 2])), &["positive definite"]);
    assert_refused(part(Emission::full_gaussian([[0, 0]; 2], [[[2, 1], [0, 2]]; 2])), &["symmetric"]);
    assert_refused(part(Emission::poisson([1, -2])), &["rates", "\"b\"", "-2"]);
    assert_refused(part(Emission::poisson([1, 2]).columns(["x", "y"])), &["columns", "2 are named"]);
    assert_refused(part(Emission::poisson([1, 2]).with("rate", 1.0)), &["did you mean \"rates\""]);
    assert_refused(part(Emission::dna([[0.25; 4]; 2]).order(1)), &["4 (contexts)"]);
    assert_refused(part(Emission::dna([[0.25; 4]; 2]).order(12)), &["order", "limit"]);
    assert_refused(part(Emission::dna([[0.25; 4]; 2]).unknown("N")), &["unknown", "\"N\""]);
}

#[test]
fn states_that_share_a_label_are_grouped() {
    let builder = Model::builder(["p", "q", "r"]).start([1, 0, 0]).transitions([[1, 0, 0]; 3]);
    let model = builder.labels(["out", "in", "out"]).build().unwrap().to_builder().build().unwrap();
    assert_eq!((model.labels(), model.state_labels()), (&["out".to_owned(), "in".into()][..], &[0, 1, 0][..]));
}

#[test]
fn simulation_follows_the_seed_and_the_end() {
    let builder = two_states().transitions([[0.0, 1.0], [0.0, 0.75]]).start([1, 0]).end([0.0, 0.25]);
    let model = builder.emission(Emission::poisson([0, 50])).build().unwrap();
    let mut sampler = model.sampler(7);
    let lengths = (0..4000).map(|_| (sampler.take(1000).states.len(), sampler.restart()).0);
    assert_close(&[lengths.sum::<usize>() as f64 / 4000.0], &[5.0], 0.03, "mean length");
    assert!(model.check_ends().is_ok() && emitting(Emission::poisson([1, 2])).check_ends().is_err());
    let endless = emitting(Emission::poisson([1, 2]));
    assert!(endless.sample(50, 1) == endless.sample(50, 1) && endless.sample(50, 1) != endless.sample(50, 2));
}
