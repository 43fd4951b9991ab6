//! A fit that says `converged` is at a maximum.

use hmm_model::{Column, DurationFamily, Durations, Jump, Labels, NoteKind, Smoothing, Status, Template, Topology};

use super::*;

/// Checks that a fit has converged, and that plain EM finds nothing more from there.
#[track_caller]
fn assert_at_maximum(found: &Fit, data: Sequence<'_>) {
    assert_eq!(found.status, Status::Converged);
    assert_never_falls(found, "the history");
    let more = fit(Trainer::from_model(found.model.clone()).tolerance(0.0).iterations(300), [data]);
    assert!(more.log_likelihood < found.log_likelihood + 2e-3, "{} to {}", found.log_likelihood, more.log_likelihood);
}

fn score(model: &Model, data: Sequence<'_>) -> f64 {
    fit(Trainer::from_model(model.clone()).iterations(0), [data]).log_likelihood
}

/// Standard normal noise about these levels.
fn about(levels: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let levels: Vec<f64> = levels.into_iter().collect();
    let noise = simulated(&emitting(Emission::gaussian([0, 0], [1, 1])), levels.len());
    levels.iter().zip(noise).map(|(level, noise)| level + noise).collect()
}

fn alternating(stays: impl IntoIterator<Item = usize>, gap: f64) -> Vec<f64> {
    about(stays.into_iter().enumerate().flat_map(|(at, steps)| vec![gap * (at % 2) as f64; steps]))
}

#[test]
fn a_tiny_value_that_still_grows_is_no_maximum() {
    let data = about((0..900).map(|step| 2.0 * f64::from(step / 15 % 3 == 2)));
    let times: Vec<f64> = (0..900).map(f64::from).collect();
    let timed = [Column::Numbers(&data), Column::Numbers(&times)];
    let wide = || two_states().emission(Emission::gaussian([0, 2], [25, 25]));
    let best = fit(Trainer::new(2).emission(Template::gaussian()).restarts(2), [&data]).log_likelihood;
    for tiny in [1e-8, 1e-30] {
        for (builder, data) in [
            (wide().transitions([[1.0 - tiny, tiny], [tiny, 1.0 - tiny]]), Sequence::from(&data)),
            (wide().jump(Jump::Probability(tiny)), (&data).into()),
            (wide().transition_rates([[0.0, tiny], [tiny, 0.0]]).along("time"), (&timed).into()),
        ] {
            let found = fit(Trainer::from_model(builder.build().unwrap()), [data]);
            assert_at_maximum(&found, data);
            assert!(tiny < 1e-8 || found.log_likelihood > best - 10.0, "{} for {best}", found.log_likelihood);
        }
    }
}

#[test]
fn a_tiny_probability_of_a_symbol_that_still_grows_is_no_maximum() {
    let truth = emitting(Emission::categorical(["x", "y", "z"], [[0.8, 0.15, 0.05], [0.1, 0.3, 0.6]]));
    let data = truth.sample(3000, 1).columns;
    let first = emitting(Emission::categorical(["x", "y", "z"], [[0.8, 0.2, 1e-200], [0.1, 0.3, 0.6]]));
    let found = fit(Trainer::from_model(first), [&data]);
    assert_eq!(found.status, Status::Converged);
    assert_close(&[found.log_likelihood], &[fit(Trainer::from_model(truth), [&data]).log_likelihood], 1e-8, "");
}

#[test]
fn a_start_that_em_rounded_to_zero_comes_back() {
    // The first value is nearer to the lower mean at first, and belongs to the higher state in the end.
    let data = about((0..200).map(|step| if step == 0 { 100.0 } else { 104.0 * f64::from(step / 20 % 2 == 0) }));
    let found = fit(Trainer::from_model(emitting(Emission::gaussian([10, 195], [1, 1]))), [&data]);
    assert_eq!(found.status, Status::Converged);
    assert!(found.model.chain().start()[1] > 0.99, "{}", found.model);
}

#[test]
fn plain_em_is_left_alone_without_a_tolerance() {
    let data = about((0..300).map(|step| 2.0 * f64::from(step / 15 % 3 == 2)));
    let first = two_states().transitions([[1.0, 1e-200], [1e-200, 1.0]]).emission(Emission::gaussian([0, 2], [25, 25]));
    let found = fit(Trainer::from_model(first.build().unwrap()).tolerance(0.0).iterations(8), [&data]);
    assert!(found.status == Status::IterationLimit && transitions(&found.model)[1] < 1e-100, "{found}");
}

#[test]
fn a_mean_stay_moves_when_its_size_is_at_the_cap() {
    let data = alternating((0..30).map(|at| if at % 2 == 0 { 5 + at % 3 } else { 10 + at % 5 }), 4.0);
    let trainer = Trainer::new(2).emission(Template::gaussian()).durations(DurationFamily::NegativeBinomial);
    let found = fit(trainer.restarts(2), [&data]);
    assert_eq!(found.status, Status::Converged);
    let stays = found.model.durations().unwrap();
    assert!(stays.sizes().iter().all(|&size| size > 1e4), "{stays:?}");
    for (state, factor) in [(0, 0.98), (0, 1.02), (1, 0.98), (1, 1.02)] {
        let mut means = stays.means().to_vec();
        means[state] *= factor;
        let moved = found.model.to_builder().durations(Durations::negative_binomial(means, stays.sizes()));
        assert!(score(&moved.build().unwrap(), (&data).into()) < found.log_likelihood);
    }
}

#[test]
fn the_history_of_durations_is_the_log_likelihood() {
    let data = alternating([20, 25, 150, 15, 30, 10, 200, 20], 6.0);
    let builder = two_states().transitions([[0, 1], [1, 0]]).emission(Emission::gaussian([0, 6], [1, 1]));
    for durations in [Durations::poisson([20.0; 2]), Durations::negative_binomial([20.0; 2], [4.0; 2])] {
        let model = builder.clone().durations(durations).build().unwrap();
        let found = fit(Trainer::from_model(model.clone()).tolerance(0.0).iterations(2), [&data]);
        let ends = [found.history[0], found.history[2]];
        assert_close(&ends, &[score(&model, (&data).into()), found.log_likelihood], 1e-12, "the history");
    }
}

#[test]
fn a_fit_follows_separation_to_its_end() {
    let rain = about([0.0; 400]);
    let mut state = 0;
    let mut levels = Vec::new();
    for (step, &rain) in rain.iter().enumerate() {
        state = if state == 0 { usize::from(rain > 0.8) } else { usize::from(step % 4 != 0) };
        levels.push(8.0 * state as f64);
    }
    let values: Vec<f64> = levels.iter().zip(rain.iter().rev()).map(|(level, noise)| level + noise).collect();
    let data = [Column::Numbers(&values), Column::Numbers(&rain)];
    let first = two_states().effect("rain", [[0, 0], [0, 0]]).emission(Emission::gaussian([0, 8], [1, 1]));
    let found = fit(Trainer::from_model(first.build().unwrap()), [&data]);
    assert!(found.notes.iter().any(|note| note.kind() == NoteKind::Separation), "{found}");
    assert_at_maximum(&found, (&data).into());
}

#[test]
fn lifting_zeros_keeps_a_fit_whose_m_step_overshoots() {
    let values = alternating((0..12).map(|at| 3 + at * 7 % 11), 3.0);
    let skewed: Vec<f64> = about(vec![0.0; values.len()]).iter().rev().map(|value| (1.5 * value).exp()).collect();
    let times: Vec<f64> = (0..values.len()).map(|step| step as f64 + 0.4 * (step as f64).sin()).collect();
    let data = [Column::Numbers(&values), Column::Numbers(&skewed), Column::Numbers(&times)];
    let trainer = Trainer::new(2).emission(Template::gaussian()).transitions_on(["x"]).along("time").restarts(4);
    let unlifted = fit(trainer.clone().smoothing(Smoothing::None), [&data]).log_likelihood;
    let lifted = fit(trainer, [&data]);
    assert!(
        lifted.log_likelihood > unlifted - 0.01 && lifted.model.chain().start().iter().all(|&p| p > 1e-9),
        "{lifted}"
    );
}

#[test]
fn a_new_chain_runs_from_left_to_right_with_durations() {
    let lengths = |seed: usize| [6 + seed % 3, 12 + seed % 5, 4 + seed % 2];
    let levels = |seed| lengths(seed).into_iter().zip([0.0, 5.0, -5.0]).flat_map(|(steps, level)| vec![level; steps]);
    let data: Vec<Vec<f64>> = (0..30).map(|seed| about(levels(seed))).collect();
    let trainer = Trainer::new(3).emission(Template::gaussian()).topology(Topology::LeftToRight);
    let trainer = trainer.durations(DurationFamily::Poisson).restarts(2);
    let stays = |found: &Fit| [0, 1, 2].map(|state| found.model.mean_stay(state));
    let (ending, going_on) = (fit(trainer.clone().end(), &data), fit(trainer, &data));
    assert_close(&stays(&ending), &[7.0, 14.0, 4.5], 0.01, "with an end");
    assert_close(&stays(&going_on), &[7.0, 14.0, f64::INFINITY], 0.01, "without one");
    assert_eq!((ending.parameters, going_on.parameters), (9, 8));
}

#[test]
fn sequences_of_one_step_are_not_charged_for_moves() {
    let values = alternating([60, 40], 5.0);
    let trainer = Trainer::new(2).emission(Template::gaussian()).restarts(2);
    assert_eq!(fit(trainer.clone(), values.chunks(1)).parameters, 5);
    assert_eq!(fit(trainer.clone().stationary(), values.chunks(1)).parameters, 5);
    assert_eq!(fit(trainer, values.chunks(2)).parameters, 7);
}

#[test]
fn a_column_of_two_values_is_refused_under_a_gaussian() {
    let values = alternating([30; 8], 2.0);
    let flags: Vec<f64> = values.iter().map(|value| f64::from((value * 1e3).sin() > 0.4)).collect();
    let trainer = Trainer::new(2).emission(Template::gaussian()).restarts(2);
    let message = refusal(trainer, &[Column::Numbers(&values), Column::Numbers(&flags)]);
    assert_says(&message, &["column 2", "bernoulli"]);
}

/// Yearly visits, in a `unit` of time, with a marker that is 6 when ill. Gives the marker, the deaths and the times.
fn patients(unit: f64) -> Vec<Vec<Values>> {
    let noise = about([0.0; 400]);
    let patient = |id: usize| {
        let states =
            [vec![0.0; 1 + id % 3], vec![6.0; id % 4], vec![f64::NAN; usize::from(!id.is_multiple_of(6))]].concat();
        let died: Vec<f64> = states.iter().map(|level| f64::from(level.is_nan())).collect();
        let times =
            died.iter().zip(0..).map(|(died, visit)| (f64::from(visit) - died * 0.01 * id as f64) * unit).collect();
        let marker = states.iter().zip(&noise[6 * id..]).map(|(level, noise)| level + noise / 2.0).collect();
        vec![Values::Numbers(marker), Values::Numbers(died), Values::Numbers(times)]
    };
    (0..60).map(patient).collect()
}

#[test]
fn the_unit_of_time_does_not_decide_who_has_died() {
    let trainer = Trainer::new(3).emission(Template::gaussian()).emission(Template::bernoulli());
    let trainer = trainer.along("time").exact("state3").restarts(3);
    let in_years = |unit: f64| {
        let found = fit(trainer.clone(), &patients(unit));
        assert_eq!(found.model.parts()[1].probabilities().unwrap().values(), [0.0, 0.0, 1.0]);
        found.log_likelihood + 50.0 * unit.ln()
    };
    assert_close(&[in_years(8766.0), in_years(1e-3)], &[in_years(1.0); 2], 1e-5, "the likelihood in years");
}

#[test]
fn an_exact_state_that_nothing_shows_is_refused_or_labelled() {
    let data: Vec<Vec<Values>> = patients(1.0).into_iter().map(|rows| vec![rows[0].clone(), rows[2].clone()]).collect();
    let trainer = Trainer::new(3).emission(Template::gaussian()).along("time").restarts(2);
    let message = trainer.exact("state3").fit_with(&data, &plan).unwrap_err().to_string();
    assert_says(&message, &["exact state", "bernoulli"]);

    // A row with a label is no blank one, and a row with neither changes nothing.
    let labelled = |rows: &[(f64, Option<&str>, f64)]| {
        let mut labels = Labels::new();
        labels.push_partial(rows.iter().map(|row| row.1));
        let (values, times) = rows.iter().map(|row| (row.0, row.2)).unzip();
        let model = Model::builder(["alive", "dead"]).start([1, 0]).transition_rates([[0.0, 0.3], [0.0, 0.0]]);
        let model = model.along("time").exact(["dead"]).emission(Emission::gaussian([0, 0], [1, 1])).build().unwrap();
        let data = vec![Values::Numbers(values), Values::Numbers(times)];
        hmm_model::Statistics::count(&model, [&data], Some(&labels), &plan).unwrap().log_likelihood()
    };
    let rows = [(f64::NAN, Some("alive"), 0.0), (f64::NAN, None, 1.0), (f64::NAN, Some("dead"), 2.5)];
    assert_close(&[labelled(&rows), labelled(&[rows[0], rows[2]])], &[0.3f64.ln() - 0.75; 2], 1e-13, "a known death");
}

#[test]
fn a_value_that_means_censoring_is_not_taken_for_a_death() {
    let visits = |id: usize| {
        let statuses = [vec![0; 2 + id % 3], vec![if id.is_multiple_of(3) { 1 } else { 2 }]].concat();
        let times = (0..statuses.len()).map(|visit| visit as f64).collect();
        vec![Values::Codes(statuses), Values::Numbers(times)]
    };
    let data: Vec<Vec<Values>> = (0..60).map(visits).collect();
    let trainer = Trainer::new(2).emission(Template::categorical(["alive", "dead", "censored"])).along("time");
    assert_says(&trainer.exact("state2").fit_with(&data, &plan).unwrap_err().to_string(), &["last rows", "labels"]);
}
