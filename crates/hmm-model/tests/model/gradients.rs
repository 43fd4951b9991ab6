//! The parameter vector, and its gradient against differences of the likelihood.

use hmm_model::{Covariance, Fixed, Labels, ParameterVector, Statistics, Status, Template};

use super::families::{arrays, cases, with_holes};
use super::*;

#[track_caller]
pub fn assert_gradient(model: &Model, fixed: &Fixed, data: &[Vec<Values>], labels: Option<&Labels>, about: &str) {
    let vector = ParameterVector::new(model, fixed);
    let statistics = |point: &[f64]| Statistics::count(&vector.model(point).unwrap(), data, labels, &plan).unwrap();
    // Away from the vector's own model, so that nothing holds only there.
    let point: Vec<f64> = vector.point().iter().enumerate().map(|(at, x)| x + 0.05 * (at as f64 + 1.0).sin()).collect();
    let difference = |at: usize| {
        let moved = |step: f64| {
            let mut moved = point.clone();
            moved[at] += step;
            statistics(&moved).log_likelihood()
        };
        (moved(1e-5) - moved(-1e-5)) / 2e-5
    };
    let differences: Vec<f64> = (0..vector.len()).map(difference).collect();
    assert_close(&vector.gradient(&point, &statistics(&point)).unwrap(), &differences, 2e-6, about);
}

#[test]
fn a_model_comes_back_from_its_point() {
    for (name, model, _) in cases() {
        let vector = ParameterVector::new(&model, &Fixed::default());
        let back = vector.model(vector.point()).unwrap();
        assert_close(&transitions(&back), &transitions(&model), 1e-14, &name);
        arrays(&back).zip(arrays(&model)).for_each(|(a, b)| assert_close(a.1, b.1, 1e-13, &name));
        assert!(vector.model(&vec![f64::NAN; vector.len()]).is_err() && vector.model(&[]).is_err());
    }
}

#[test]
fn the_gradient_is_exact_for_every_family_and_form_of_chain() {
    for (name, model, _) in cases() {
        let data = [with_holes(&model, 60, 1), with_holes(&model, 9, 2)];
        let ending = || model.to_builder().transitions([[0.7, 0.2], [0.35, 0.6]]).end([0.1, 0.05]);
        for builder in [model.to_builder(), model.to_builder().stationary(), ending(), ending().stationary()] {
            assert_gradient(&builder.build().unwrap(), &Fixed::default(), &data, None, &name);
        }
    }
}

#[test]
fn the_gradient_is_exact_with_fixed_values_labels_and_tied_mixtures() {
    let matrix = [[2.0, 0.5], [0.5, 1.0]];
    let mixture = Emission::full_mixture([[0.3, 0.7]; 2], [[[0, 1], [2, 0]], [[3, 3], [4, 1]]], [[matrix; 2]; 2]);
    let builder = two_states().transitions([[0.7, 0.2], [0.35, 0.6]]).end([0.1, 0.05]);
    let model =
        builder.emission(mixture.with("constraint", hmm_model::Parameter::Word("tied".into()))).build().unwrap();
    let data = [with_holes(&emitting(model.parts()[0].to_emission()), 40, 1)];
    let mut labels = Labels::new();
    labels.push_partial((0..40).map(|step| (step % 7 == 0).then_some(["a", "b"][step % 2])));

    let mut fixed = Fixed::default();
    // The start, two rows with their ends, two weights, eight means and one matrix.
    assert_eq!(ParameterVector::new(&model, &fixed).len(), 1 + 4 + 2 + 8 + 3);
    assert_gradient(&model, &fixed, &data, Some(&labels), "labels");
    fixed.add(&model, "end", Some("a")).unwrap();
    fixed.add(&model, "covariances", Some("b")).unwrap();
    assert_eq!(ParameterVector::new(&model, &fixed).len(), 1 + 3 + 2 + 8);
    assert_gradient(&model, &fixed, &data, None, "fixed");
}

#[test]
fn the_length_is_the_textbook_count_of_parameters() {
    let data = emitting(Emission::gaussian([[0, 0, 0], [3, 3, 3]], [[1; 3]; 2])).sample(50, 1).columns;
    let forms = [(Covariance::Diagonal, 6), (Covariance::Full, 12), (Covariance::Spherical, 2), (Covariance::Tied, 6)];
    for (form, spreads) in forms {
        let trainer = Trainer::new(2).emission(Template::gaussian()).covariance(form).restarts(1).iterations(0);
        assert_eq!(fit(trainer, [&data]).parameters, 1 + 2 + 6 + spreads, "{form:?}");
    }
    let with_zeros = emitting(Emission::bernoulli([[0.0, 0.3], [0.5, 1.0]]));
    assert_eq!(ParameterVector::new(&with_zeros, &Fixed::default()).len(), 3 + 2);
}

#[test]
fn a_slow_climb_is_finished_by_direct_maximisation() {
    let truth = two_states().transitions([[0.7, 0.3], [0.4, 0.6]]).emission(Emission::gaussian([0.0, 1.0], [1, 1]));
    let values = simulated(&truth.build().unwrap(), 3000);
    let trainer = || Trainer::new(2).emission(Template::gaussian()).stationary().restarts(1);
    let found = fit(trainer().iterations(120), [&values]);
    assert_eq!(found.status, Status::Converged);
    assert_never_falls(&found, "direct");

    let start = fit(trainer().iterations(0), [&values]).model;
    let plain = fit(Trainer::from_model(start).iterations(120), [&values]);
    assert!(plain.status == Status::IterationLimit && plain.log_likelihood < found.log_likelihood);
    let further = fit(Trainer::from_model(found.model).iterations(200).tolerance(0.0), [&values]);
    assert!(further.log_likelihood < found.log_likelihood + 1e-3);
}
