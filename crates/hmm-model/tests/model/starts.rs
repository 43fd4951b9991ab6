//! New models under default settings.

use hmm_model::{Column, Covariance, Smoothing, Status, Template, Topology};

use super::*;

fn gaussian(states: usize) -> Trainer {
    Trainer::new(states).emission(Template::gaussian())
}

/// A short series with several local optima, simulated from Zucchini and MacDonald's earthquake model.
#[test]
fn every_seed_reaches_the_same_optimum() {
    let builder = Model::builder(["1", "2", "3"]).stationary().emission(Emission::poisson([13.1, 19.7, 29.7]));
    let truth = builder.transitions([[0.95, 0.03, 0.02], [0.05, 0.9, 0.05], [0.01, 0.19, 0.8]]).build().unwrap();
    let counts = simulated(&truth, 107);
    let poisson = |states| Trainer::new(states).emission(Template::poisson());
    let thorough = fit(poisson(3).restarts(100).seed(99), [&counts]);
    assert!(thorough.starts.agreed < thorough.starts.finished);
    for seed in 0..20 {
        let found = fit(poisson(3).seed(seed), [&counts]);
        assert_close(&[found.log_likelihood], &[thorough.log_likelihood], 1e-7, "optimum");
        assert!(found.status == Status::Converged && numbers(&found.model, "rates").is_sorted());
    }
    let tied = fit(poisson(3).stationary().smoothing(Smoothing::None), [&counts]);
    assert!(tied.log_likelihood >= fit(Trainer::from_model(truth), [&counts]).log_likelihood - 1e-5);
    assert_eq!((thorough.parameters, tied.parameters), (11, 9));
    let deviance = -2.0 * tied.log_likelihood;
    assert_close(&[tied.aic(), tied.bic()], &[deviance + 18.0, deviance + 9.0 * 107f64.ln()], 1e-14, "criteria");
}

#[test]
fn faint_long_stretches_of_dna_are_found_through_a_sample() {
    let emission = Emission::dna([[0.27, 0.21, 0.2, 0.32], [0.245, 0.25, 0.295, 0.21]]);
    let truth = two_states().transitions([[0.9995, 0.0005], [0.0005, 0.9995]]).emission(emission).build().unwrap();
    let data = truth.sample(400_000, 1).columns;
    let found = fit(Trainer::new(2).emission(Template::dna()).restarts(4), [&data]);
    assert!(found.log_likelihood > fit(Trainer::from_model(truth.clone()), [&data]).log_likelihood - 0.01);
    assert_close(numbers(&found.model, "probabilities"), numbers(&truth, "probabilities"), 0.005, "bases");
}

#[test]
fn a_cycle_is_found_and_leaps_never_lose() {
    let builder = Model::builder(["1", "2", "3"]).stationary().transitions([[0, 1, 0], [0, 0, 1], [1, 0, 0]]);
    let codon = Emission::dna([[0.3, 0.2, 0.35, 0.15], [0.3, 0.22, 0.18, 0.3], [0.2, 0.3, 0.25, 0.25]]);
    let truth = builder.emission(codon).build().unwrap();
    let data = truth.sample(3000, 1).columns;
    let found = fit(Trainer::new(3).emission(Template::dna()).restarts(8).iterations(100), [&data]);
    assert!(found.log_likelihood > fit(Trainer::from_model(truth), [&data]).log_likelihood);
    assert_never_falls(&found, "cycle");
}

#[test]
fn units_do_not_matter_and_a_seed_repeats() {
    let values = simulated(&emitting(Emission::gaussian([0, 3], [1, 2])), 300);
    let plain = fit(gaussian(2), [&values]);
    assert_eq!(plain.history, fit(gaussian(2), [&values]).history);
    for (scale, offset) in [(1e-100, 0.0), (1e100, 0.0), (1.0, 1e9)] {
        let other = fit(gaussian(2), [&values.iter().map(|value| value * scale + offset).collect::<Vec<_>>()]);
        let variances: Vec<f64> =
            numbers(&other.model, "variances").iter().map(|value| value / scale / scale).collect();
        assert_close(&variances, numbers(&plain.model, "variances"), 1e-3, "variances");
        assert_eq!(other.status, Status::Converged);
    }
}

#[test]
fn narrow_states_far_apart_keep_their_variances() {
    let fit = fit(gaussian(2), [&simulated(&emitting(Emission::gaussian([0.0, 1e9], [1e-4, 1.0])), 2000)]);
    let variances = numbers(&fit.model, "variances");
    assert_close(&[variances[0] * 1e4, variances[1]], &[1.0, 1.0], 0.15, "variances");
    assert_eq!(fit.status, Status::Converged);
}

#[test]
fn columns_without_a_spread_of_their_own_are_named() {
    let x = simulated(&emitting(Emission::gaussian([0, 4], [1, 1])), 50);
    let double: Vec<f64> = x.iter().map(|value| 2.0 * value + 1.0).collect();
    let named = || Trainer::new(2).emission(Template::gaussian().columns(["x", "y"]));
    let beside = |y| [Column::Numbers(&x), Column::Numbers(y)];
    assert_says(&refusal(named(), &beside(&[0.1; 50])), &["\"y\" is constant (always 0.1)"]);
    assert_says(&refusal(named(), &beside(&[f64::NAN; 50])), &["\"y\" has no values"]);
    assert_says(&refusal(named().covariance(Covariance::Full), &beside(&x)), &["\"y\" is a duplicate"]);
    assert_says(&refusal(named().covariance(Covariance::Full), &beside(&double)), &["\"y\" follows from"]);
    assert_says(&fit(named(), [&beside(&x)]).notes[0].to_string(), &["\"y\" is a duplicate of column \"x\""]);
    assert_says(&refusal(gaussian(2), &[1.0, f64::INFINITY]), &["position 2", "inf"]);
}

#[test]
fn left_to_right_keeps_the_order_of_time() {
    let builder = Model::builder(["1", "2", "3"]).start([1, 0, 0]).end([0.0, 0.0, 0.2]);
    let builder = builder.transitions([[0.9, 0.1, 0.0], [0.0, 0.7, 0.3], [0.0, 0.0, 0.8]]);
    let truth = builder.emission(Emission::gaussian([5, -2, 1], [1, 1, 1])).build().unwrap();
    let data: Vec<_> = (0..200).map(|seed| truth.sample(1000, seed).columns).collect();
    let fit = fit(gaussian(3).topology(Topology::LeftToRight).end(), &data);
    assert_close(numbers(&fit.model, "means"), &[5.0, -2.0, 1.0], 0.1, "means");
    assert_close(&transitions(&fit.model), &transitions(&truth), 0.05, "transitions");
    assert_eq!((fit.parameters, &fit.model.chain().end().unwrap()[..2]), (9, &[0.0, 0.0][..]));
}

#[test]
fn a_symbol_that_only_opens_a_sequence_stays_possible() {
    let fit = fit(Trainer::new(1).emission(Template::dna().order(1)), ["TACGGACA"]);
    assert!(fit.log_likelihood > 8.0 * 0.25f64.ln() && fit.notes.is_empty());
}
