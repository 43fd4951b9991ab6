//! Leaving local optima, and following or stopping a search.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use hmm_model::{NoteKind, Stage, Status, Template, Topology};

use super::*;

/// States that stay with probability 0.95, and otherwise move in proportion to `weights`.
fn sticky(weights: &[f64], emission: Emission) -> Model {
    let total: f64 = weights.iter().sum();
    let row = |from: usize| -> Vec<f64> {
        weights
            .iter()
            .enumerate()
            .map(|(to, weight)| 0.05 * weight / total + if to == from { 0.95 } else { 0.0 })
            .collect()
    };
    let builder = Model::builder((0..weights.len()).map(|state| state.to_string())).stationary();
    builder.transitions((0..weights.len()).map(row).collect::<Vec<_>>()).emission(emission).build().unwrap()
}

#[test]
fn splitting_and_merging_finds_what_the_starts_miss() {
    // Two wide states draw the starts' centres away from four narrow ones that lie close together.
    let truth = sticky(&[1.0; 6], Emission::gaussian([-60, 0, 2, 4, 6, 70], [100.0, 0.2, 0.2, 0.2, 0.2, 100.0]));
    let values = simulated(&truth, 1500);
    let wanted = fit(Trainer::from_model(truth), [&values]).log_likelihood;
    let trainer = Trainer::new(6).emission(Template::gaussian());
    assert!(fit(trainer.clone().restarts(1), [&values]).log_likelihood < wanted - 10.0);
    let found = fit(trainer.restarts(2), [&values]);
    assert!(found.starts.improvements > 0 && found.log_likelihood > wanted - 0.01);
    assert_never_falls(&found, "split and merge");
}

#[test]
fn starts_that_agree_do_not_end_the_search() {
    let values = simulated(&sticky(&[1.0; 2], Emission::gaussian([0, 4], [1, 1])), 300);
    let starts = fit(Trainer::new(2).emission(Template::gaussian()), [&values]).starts;
    assert!(starts.agreed > 48 && starts.tried == 64, "{starts:?}");
}

#[test]
fn a_state_of_zeros_does_not_shrink_onto_one_other_value() {
    let truth = sticky(&[1.0; 2], Emission::gamma([8, 8], [10, 10]).zeros([1, 0]));
    let others = [Template::weibull(), Template::lognormal()];
    let templates = std::iter::repeat_n(Template::gamma(), 24).chain(others.into_iter().cycle().take(12));
    for (seed, template) in (0..).zip(templates) {
        let columns = truth.sample(600, seed).columns;
        let of_truth = fit(Trainer::from_model(truth.clone()), [&columns]).log_likelihood;
        let fit = fit(Trainer::new(2).emission(template), [&columns]);
        let is_narrow = fit.notes.iter().any(|note| matches!(note.kind(), NoteKind::AtBound | NoteKind::Collapsed));
        assert!(fit.status == Status::Converged && !is_narrow, "seed {seed}: {fit}");
        assert!(fit.model.parts()[0].name() != "gamma" || fit.log_likelihood > of_truth - 1.0, "seed {seed}: {fit}");
    }
}

#[test]
fn left_to_right_finds_short_segments_among_long_ones() {
    let levels = [(0.0, 8), (4.0, 300), (1.0, 10), (5.0, 12), (2.0, 200)];
    let noise = simulated(&emitting(Emission::gaussian([0, 0], [0.5, 0.5])), 530);
    let means = levels.iter().flat_map(|&(level, steps)| std::iter::repeat_n(level, steps));
    let values: Vec<f64> = means.zip(noise).map(|(mean, noise)| mean + noise).collect();
    let fit = fit(Trainer::new(5).emission(Template::gaussian()).topology(Topology::LeftToRight), [&values]);
    assert_close(numbers(&fit.model, "means"), &levels.map(|level| level.0), 0.5, "levels");
}

#[test]
fn a_model_grows_only_from_one_that_suits_it() {
    let smaller = emitting(Emission::poisson([1, 5]));
    let trainer = |states| Trainer::new(states).emission(Template::poisson()).grow_from(smaller.clone());
    assert_says(&refusal(trainer(4), &[1.0, 6.0, 0.0]), &["one state fewer"]);
    let counts = simulated(&smaller, 100);
    let score = fit(Trainer::from_model(smaller.clone()).iterations(0), [&counts]).log_likelihood;
    assert!(fit(trainer(3).restarts(1).iterations(0), [&counts]).log_likelihood > score - 1e-9);
}

#[test]
fn progress_goes_through_the_stages_and_never_back() {
    let values = simulated(&emitting(Emission::gaussian([0, 2], [1, 1])), 600);
    let heard = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&heard);
    let trainer = Trainer::new(2).emission(Template::gaussian()).tolerance(0.0).iterations(60).progress(move |now| {
        record.lock().unwrap().push(now);
        ControlFlow::Continue(())
    });
    fit(trainer, [&values]);
    let mut heard = heard.lock().unwrap();
    assert!(heard.is_sorted_by(|a, b| a.fraction <= b.fraction && a.total + 1 == b.total));
    assert!(heard[0].fraction < 0.1 && (0.75..=1.0).contains(&heard[heard.len() - 1].fraction));
    heard.dedup_by_key(|now| now.stage);
    assert_eq!(heard.iter().map(|now| now.stage).collect::<Vec<_>>(), [Stage::Starts, Stage::SplitMerge, Stage::Final]);
}

#[test]
fn an_interrupted_search_gives_the_best_model_so_far() {
    let values = simulated(&emitting(Emission::gaussian([0, 2], [1, 1])), 600);
    let trainer = Trainer::new(2).emission(Template::gaussian()).tolerance(0.0).iterations(60);
    let whole = fit(trainer.clone(), [&values]);
    for stage in [Stage::Starts, Stage::SplitMerge, Stage::Final] {
        let flag = Arc::new(AtomicBool::new(false));
        let stopping = trainer.clone().interrupt(Arc::clone(&flag)).progress(move |now| {
            assert!(!flag.swap(now.stage == stage, Ordering::Relaxed), "an iteration began after the interrupt");
            ControlFlow::Continue(())
        });
        let stopped = fit(stopping, [&values]);
        assert_eq!(stopped.status, Status::Interrupted);
        assert!(stage == Stage::Starts || stopped.log_likelihood > whole.log_likelihood - 0.01);
    }
}

#[test]
fn a_sequence_too_short_for_a_left_to_right_chain_is_refused_with_a_remedy() {
    let trainer = |states| Trainer::new(states).emission(Template::poisson()).topology(Topology::LeftToRight);
    let data = [&[1.0, 5.0, 9.0, 8.0][..], &[0.0, 7.0]];
    let error = trainer(3).end().fit_with(data, &plan).unwrap_err();
    assert_says(&error.to_string(), &["sequence 2", "too short", "fewer states"]);
    assert!(fit(trainer(2).end(), data).log_likelihood.is_finite() && fit(trainer(3), data).log_likelihood.is_finite());
}

#[test]
fn sparse_binary_columns_reach_the_optimum_of_the_true_path() {
    let chance = |at: usize| [0.0, 0.02, 0.0, 0.5, 0.05, 0.0, 0.2, 0.0, 0.9, 0.01, 0.0][at * at / 3 % 11];
    let chances: Vec<Vec<f64>> =
        (0..4).map(|state| (0..20).map(|column| chance(23 * state + column)).collect()).collect();
    let truth = sticky(&[1.0; 4], Emission::bernoulli(chances));
    for seed in 0..3 {
        let sample = truth.sample(150, seed);
        let mut labels = hmm_model::Labels::new();
        labels.push(sample.states.iter().map(u32::to_string));
        let counted = fit(Trainer::from_labels(labels).emission(Template::bernoulli()), [&sample.columns]).model;
        let trainer = Trainer::new(counted.states().len()).emission(Template::bernoulli()).restarts(4);
        let wanted = fit(Trainer::from_model(counted), [&sample.columns]).log_likelihood;
        assert!(fit(trainer, [&sample.columns]).log_likelihood > wanted - 0.01, "seed {seed}");
    }
}
