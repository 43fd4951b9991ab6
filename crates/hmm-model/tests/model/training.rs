//! EM from a given model: what it changes, what it keeps and what it reports.

use std::ops::ControlFlow;

use hmm_model::{Column, Covariance, Error, ErrorKind, Smoothing, Status};

use super::*;

const ICE_CREAMS: &str = "3233112131";

fn weather() -> Model {
    let emission = Emission::categorical(["1", "2", "3"], [[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]]);
    two_states().transitions([[0.8, 0.1], [0.1, 0.8]]).end([0.1, 0.1]).emission(emission).build().unwrap()
}

#[test]
fn a_step_with_end_probabilities_matches_counts_over_every_path() {
    let (model, codes) = (weather(), ICE_CREAMS.bytes().map(|digit| usize::from(digit - b'1')).collect::<Vec<_>>());
    // For each state: the moves to either state and to the end, then the three symbols.
    let (mut counts, mut total) = ([[0.0; 3]; 4], 0.0);
    for path in 0..1usize << codes.len() {
        let state = |step: usize| if step < codes.len() { path >> step & 1 } else { 2 };
        let events = (0..codes.len()).flat_map(|step| [(state(step), state(step + 1)), (2 + state(step), codes[step])]);
        let rows = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.7, 0.2, 0.1], [0.1, 0.2, 0.7]];
        let probability: f64 = events.clone().map(|(row, outcome)| rows[row][outcome]).product();
        events.for_each(|(row, outcome)| counts[row][outcome] += probability);
        total += 0.5 * probability;
    }
    let [a, b, symbols @ ..] = counts.map(|row| row.map(|count| count / row.iter().sum::<f64>()));
    for planner in [plan, hmm_logspace::plan] {
        let fit = Trainer::from_model(model.clone()).iterations(1).fit_with([ICE_CREAMS], &planner).unwrap();
        assert_eq!((fit.iterations(), fit.status, fit.parameters), (1, Status::IterationLimit, 9));
        assert_close(&fit.history[..1], &[total.ln()], 1e-13, "likelihood");
        assert_close(&transitions(&fit.model), &[a[0], a[1], b[0], b[1]], 1e-13, "transitions");
        assert_close(fit.model.chain().end().unwrap(), &[a[2], b[2]], 1e-13, "end");
        assert_close(numbers(&fit.model, "probabilities"), symbols.as_flattened(), 1e-13, "symbols");
    }
}

#[test]
fn fixed_groups_keep_their_bits_and_are_not_counted() {
    let (before, trainer) = (weather(), || Trainer::from_model(weather()));
    let after = fit(trainer().fix("start").fix("end").fix_state("emissions", "a"), [ICE_CREAMS]);
    assert_never_falls(&after, "fixed");
    assert_eq!(
        (after.model.chain().start(), after.model.chain().end()),
        (before.chain().start(), before.chain().end())
    );
    assert_eq!(numbers(&after.model, "probabilities")[..3], [0.7, 0.2, 0.1]);
    assert!(after.parameters == 4 && transitions(&after.model) != transitions(&before));
    let after = fit(trainer().fix_state("transitions", "b").restarts(4), [ICE_CREAMS]);
    assert_eq!((&transitions(&after.model)[2..], after.model.chain().end().unwrap()[1]), (&[0.1, 0.8][..], 0.1));
    assert_says(&refusal(trainer().fix("transition"), ICE_CREAMS), &["did you mean \"transitions\""]);
    assert_says(&refusal(trainer().fix_state("start", "c"), ICE_CREAMS), &["no state \"c\""]);
}

#[test]
fn zeros_stay_zero_under_pseudocounts_and_restarts() {
    let emission = Emission::categorical(["1", "2", "3"], [[0.0, 0.5, 0.5], [0.4, 0.3, 0.3]]);
    let model = two_states().start([1, 0]).transitions([[0.5, 0.5], [0.0, 1.0]]).emission(emission).build().unwrap();
    let fit = fit(Trainer::from_model(model).smoothing(Smoothing::Pseudocount(2.0)).restarts(5), ["21", "311"]);
    assert_eq!((fit.model.chain().start(), fit.parameters), (&[1.0, 0.0][..], 4));
    assert_close(&transitions(&fit.model), &[2.0 / 6.0, 4.0 / 6.0, 1.0], 1e-14, "transitions");
    assert_close(
        numbers(&fit.model, "probabilities"),
        &[0.0, 0.5, 0.5, 5.0 / 9.0, 2.0 / 9.0, 2.0 / 9.0],
        1e-14,
        "symbols",
    );
}

#[test]
fn what_has_no_data_keeps_its_parameters() {
    for far in [20.0, 1000.0] {
        let fit = fit(Trainer::from_model(emitting(Emission::gaussian([0.0, far], [1, 1]))), [&[-1.0, 0.0, 1.0, 0.5]]);
        assert_close(numbers(&fit.model, "means"), &[0.125, far], 1e-15, "means");
        assert_eq!(numbers(&fit.model, "variances")[1], 1.0);
        assert_eq!(transitions(&fit.model).split_last_chunk().unwrap().1, &[0.2, 0.8]);
        assert_says(&fit.notes[0].to_string(), &["no data", "\"b\""]);
    }
    let singles = fit(Trainer::from_model(emitting(Emission::poisson([1, 5]))), [&[0.0][..], &[7.0], &[], &[1.0]]);
    assert_eq!(transitions(&singles.model), [0.9, 0.1, 0.2, 0.8]);
}

#[test]
fn a_collapse_is_reported_and_the_model_stays_valid() {
    let mut values = simulated(&emitting(Emission::gaussian([0, 0], [1, 1])), 100);
    values[40] = 7.0;
    let fit = fit(Trainer::from_model(emitting(Emission::gaussian([0, 7], [1, 1]).columns(["x"]))), [&values]);
    assert_eq!(fit.status, Status::Degenerate);
    assert_says(&fit.notes[0].to_string(), &["\"b\"", "collapsed", "\"x\""]);

    let model = emitting(Emission::gaussian([[0, 0], [1, 1]], [[1, 1]; 2]).columns(["x", "y"]));
    let fit = super::fit(Trainer::from_model(model).covariance(Covariance::Full), [&[Column::Numbers(&values); 2]]);
    assert_eq!(fit.status, Status::Degenerate);
    assert_says(&fit.notes[0].to_string(), &["\"y\" is a duplicate of column \"x\""]);
}

#[test]
fn states_that_start_alike_are_pointed_out() {
    let model = two_states().transitions([[0.5; 2]; 2]).emission(Emission::poisson([3, 3])).build().unwrap();
    assert_says(&fit(Trainer::from_model(model), [&[1.0, 1.0, 9.0, 9.0]]).notes[0].to_string(), &["alike"]);
}

#[test]
fn failures_name_the_sequence_and_training_can_be_cancelled() {
    let model = emitting(Emission::categorical(["x", "y", "z"], [[0.5, 0.5, 0.0]; 2]));
    let error = |sequences: [&str; 2]| Trainer::from_model(model.clone()).fit_with(sequences, &plan).unwrap_err();
    assert_eq!(error(["xy", "xyz"]), hmm_core::Error::Impossible { sequence: 1, position: 3 }.into());
    let place = |error: Error| (error.kind(), error.sequence(), error.position());
    assert_eq!(place(error(["xy", "xyz"])), (ErrorKind::Impossible, Some(1), Some(3)));
    assert_eq!(place(error(["xq", "x"])), (ErrorKind::Observation, Some(0), Some(2)));
    assert_says(&error(["xy", "q"]).to_string(), &["sequence 2", "position 1", "\"q\""]);
    assert_says(&error(["", ""]).to_string(), &["no observations"]);
    let stop =
        |now: hmm_model::Training| if now.total < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let cancelled = Trainer::from_model(weather()).progress(stop).fit_with([ICE_CREAMS], &plan);
    assert_eq!(cancelled.unwrap_err(), Error::Inference(hmm_core::Error::Cancelled));
}
