//! Training from labels.

use std::sync::atomic::{AtomicUsize, Ordering};

use hmm_model::{Labels, Smoothing, Status, Template};

use super::*;

fn labelled(sequences: &[&str]) -> Labels {
    let mut labels = Labels::new();
    for letters in sequences {
        labels.push_partial(letters.chars().map(|letter| (letter != '.').then(|| letter.to_string())));
    }
    labels
}

#[test]
fn complete_labels_give_the_counted_frequencies() {
    let trainer = Trainer::from_labels(labelled(&["ooiiio", "iioo"])).emission(Template::categorical(["x", "y"]));
    let fit = fit(trainer, ["xyyyxx", "yyxx"]);
    assert_eq!((fit.model.states(), fit.status), (&["i".to_owned(), "o".into()][..], Status::Converged));
    assert_close(fit.model.chain().start(), &[0.5, 0.5], 1e-14, "start");
    assert_close(&transitions(&fit.model), &[0.6, 0.4, 1.0 / 3.0, 2.0 / 3.0], 1e-14, "transitions");
    assert_close(numbers(&fit.model, "probabilities"), &[0.2, 0.8, 0.8, 0.2], 1e-14, "symbols");
    assert!(fit.log_likelihood > fit.history[fit.iterations()], "the labels are summed out of the final figure");
}

#[test]
fn unknown_words_follow_the_words_that_were_seen_once() {
    let words = ["the", "cat", "the", "dog", "the", "owl", "the", "cat"];
    let template = Template::categorical(["the", "cat", "dog", "owl"]).unknown("?");
    let trainer = Trainer::from_labels(labelled(&["DNDNDNDN"])).emission(template);
    let smoothed = fit(trainer.clone(), [&words]).model;
    let [determiner, noun] = numbers(&smoothed, "probabilities").as_chunks::<5>().0 else { panic!("two states") };
    assert!(determiner[0] > 0.95 && (0.3..0.34).contains(&noun[4]) && noun[4] > 10.0 * determiner[4]);
    assert!(determiner.iter().chain(noun).all(|p| *p > 0.0) && transitions(&smoothed).len() == 4);
    let plain = fit(trainer.smoothing(Smoothing::None), [&words]).model;
    assert_close(&numbers(&plain, "probabilities")[5..], &[0.0, 0.5, 0.25, 0.25, 0.0], 1e-14, "nouns");
}

#[test]
fn a_few_labels_name_the_states_and_the_rest_of_the_data_count() {
    let truth = emitting(Emission::gaussian([0, 3], [1, 1]));
    let sample = truth.sample(3000, 1);
    let mut labels = Labels::new();
    labels.push_partial(
        sample
            .states
            .iter()
            .enumerate()
            .map(|(step, &state)| (step % 300 == 0).then_some(["low", "high"][state as usize])),
    );
    let fit = fit(Trainer::from_labels(labels).emission(Template::gaussian()), [&sample.columns]);
    assert_never_falls(
        &super::fit(Trainer::from_model(truth).labels(labelled(&["a.b."])), [&[3.0, 0.5, 1.0, 2.0]]),
        "partial",
    );
    assert_eq!(fit.model.states(), ["low", "high"]);
    assert_close(numbers(&fit.model, "means"), &[0.0, 3.0], 0.08, "means");
}

#[test]
fn states_that_share_a_label_divide_its_steps() {
    let builder = Model::builder(["x", "y", "z"]).labels(["out", "out", "in"]).start([1, 0, 0]);
    let builder = builder.transitions([[0.98, 0.01, 0.01], [0.01, 0.98, 0.01], [0.02, 0.02, 0.96]]);
    let rows = [[0.1, 0.4, 0.4, 0.1], [0.4, 0.1, 0.1, 0.4], [0.1, 0.4, 0.4, 0.1]];
    let truth = builder.emission(Emission::dna(rows)).build().unwrap();
    let (sample, mut labels) = (truth.sample(10_000, 1), Labels::new());
    labels.push(sample.states.iter().map(|&state| truth.label(state as usize)));
    let trainer = Trainer::with_state_labels(["in", "out", "out"]).labels(labels).emission(Template::dna());
    let fit = fit(trainer.restarts(4), [&sample.columns]);
    assert_eq!(fit.model.states(), ["in", "out.1", "out.2"]);
    assert_close(numbers(&fit.model, "probabilities"), [rows[2], rows[1], rows[0]].as_flattened(), 0.03, "bases");
}

#[test]
fn intervals_may_overlap_only_under_one_label() {
    let trained = |labels| fit(Trainer::from_labels(labels).emission(Template::dna()), ["ACGCGTTAGA"]).history;
    let mut labels = Labels::new();
    labels.push_intervals(10, [(8..9, "i"), (1..5, "i"), (2..3, "i"), (4..4, "x")], Some("o")).unwrap();
    assert_eq!(trained(labels.clone()), trained(labelled(&["oiiiioooio"])));
    let mut error = |intervals: [_; 2]| labels.push_intervals(10, intervals, None).unwrap_err().to_string();
    assert_says(&error([(0..5, "a"), (4..6, "b")]), &["position 5", "\"a\"", "\"b\""]);
    assert_says(&error([(0..5, "a"), (9..11, "b")]), &["passes"]);
}

#[test]
fn labels_must_suit_the_model_and_the_data() {
    let trainer = |labels| Trainer::from_model(emitting(Emission::poisson([1, 2]))).labels(labelled(labels));
    assert_says(&refusal(trainer(&["ac"]), &[1.0, 2.0]), &["no state has the label \"c\""]);
    assert_says(&refusal(trainer(&["abb"]), &[1.0, 2.0]), &["2 steps", "cover 3"]);
    assert_says(&refusal(trainer(&["a", "b"]), &[1.0]), &["2 sequences"]);
    assert_says(&refusal(Trainer::new(3).emission(Template::dna()).labels(labelled(&["ab"])), "AC"), &["equally"]);
}

#[test]
fn complete_labels_are_counted_without_the_recursions() {
    let truth = emitting(Emission::gaussian([0, 3], [1, 2]));
    let sample = truth.sample(2000, 1);
    let names: Vec<&str> = sample.states.iter().map(|&state| truth.label(state as usize)).collect();
    let mut labels = Labels::new();
    labels.push(&names);

    // Only the final score, which sums over the labels, needs a plan.
    let plans = AtomicUsize::new(0);
    let counting = |chain: &Chain| {
        plans.fetch_add(1, Ordering::Relaxed);
        plan(chain)
    };
    let fit =
        Trainer::from_labels(labels).emission(Template::gaussian()).fit_with([&sample.columns], &counting).unwrap();
    assert_eq!((fit.iterations(), fit.status, plans.into_inner()), (1, Status::Converged, 1));

    let values = Sequence::from(&sample.columns).numbers(0);
    let own: Vec<f64> = values.iter().zip(&names).filter(|pair| *pair.1 == "b").map(|pair| *pair.0).collect();
    assert_close(&numbers(&fit.model, "means")[1..], &[own.iter().sum::<f64>() / own.len() as f64], 1e-13, "mean");
    let joint = plan(fit.model.chain()).score_path(&fit.model.bind(values).unwrap(), sample.states.clone()).unwrap();
    assert_close(&fit.history[1..], &[joint.log_probability], 1e-11, "the path's probability");
}

#[test]
fn labelled_symbols_have_the_probability_of_their_path() {
    let truth = emitting(Emission::categorical(["x", "y", "z"], [[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]]));
    let sample = truth.sample(2000, 1);
    let hmm_model::Values::Codes(mut codes) = sample.columns[0].clone() else { panic!("not symbols") };
    codes.iter_mut().step_by(17).for_each(|code| *code = hmm_model::Alphabet::MISSING);
    let mut labels = Labels::new();
    labels.push(sample.states.iter().map(|&state| truth.label(state as usize)));

    let fit = fit(Trainer::from_model(truth).labels(labels), [&codes]);
    let joint = plan(fit.model.chain()).score_path(&fit.model.bind(&codes).unwrap(), sample.states.clone()).unwrap();
    assert_close(&fit.history[1..], &[joint.log_probability], 1e-12, "the path's probability");
    let count = |code: u32| codes.iter().zip(&sample.states).filter(|pair| pair == &(&code, &1)).count() as f64;
    let frequencies = [0, 1, 2].map(|code| count(code) / (count(0) + count(1) + count(2)));
    assert_close(&numbers(&fit.model, "probabilities")[3..], &frequencies, 1e-13, "frequencies");
}
