//! Repeated values, and zeros that the data do not prove.

use hmm_model::{Column, Covariance, NoteKind, Smoothing, Status, Template, Topology};

use super::*;

fn gaussian(states: usize) -> Trainer {
    Trainer::new(states).emission(Template::gaussian())
}

fn kinds(fit: &Fit) -> Vec<NoteKind> {
    fit.notes.iter().map(|note| note.kind()).collect()
}

#[test]
fn five_zeros_and_five_values_near_two_are_two_regimes() {
    let fit = fit(gaussian(2), [&[0.0, 0.0, 0.0, 0.0, 0.0, 2.1, 1.9, 2.0, 2.2, 1.8]]);
    assert_close(numbers(&fit.model, "means"), &[0.0, 2.0], 1e-9, "means");
    assert_close(numbers(&fit.model, "variances"), &[0.01 / 12.0, 0.02], 1e-9, "variances");
    assert_eq!((fit.status, kinds(&fit)), (Status::Converged, vec![NoteKind::AtBound]));
}

#[test]
fn a_stuck_sensor_gets_a_state_in_every_family_that_can_shrink() {
    let mut values = simulated(&emitting(Emission::gaussian([2.0, 4.0], [0.04, 0.04])), 300);
    values[100..130].fill(2.1);
    for template in [Template::gaussian(), Template::student_t(), Template::gamma(), Template::von_mises()] {
        let fit = fit(Trainer::new(3).emission(template).restarts(6), [&values]);
        let name = fit.model.parts()[0].name();
        assert_eq!((fit.status, kinds(&fit)), (Status::Converged, vec![NoteKind::AtBound]), "{name}");
        let path = plan(fit.model.chain()).viterbi(&[&fit.model.bind(&values).unwrap()]).unwrap().remove(0).states;
        assert!((0..300).all(|step| (path[step] == path[100]) == (100..130).contains(&step)), "{name}");
    }
}

#[test]
fn one_of_several_correlated_columns_may_stick() {
    let mut x = simulated(&emitting(Emission::gaussian([0, 0], [1, 1])), 400);
    let y: Vec<f64> = x.iter().zip(x.iter().rev()).map(|(a, b)| a + 0.5 * b).collect();
    x[50..120].fill(0.25);
    let fit = fit(gaussian(2).covariance(Covariance::Full), [&[Column::Numbers(&x), Column::Numbers(&y)]]);
    assert_eq!((fit.status, kinds(&fit)), (Status::Converged, vec![NoteKind::AtBound]));
    assert_says(&fit.notes[0].to_string(), &["column 1", "0.25"]);
    assert_never_falls(&fit, "full");
}

#[test]
fn scattered_zeros_take_no_state_and_volatilities_come_out_in_order() {
    for (seed, means) in [[0.05, -0.1], [-0.05, 0.1]].into_iter().enumerate() {
        let sticky = two_states().transitions([[0.99, 0.01], [0.01, 0.99]]);
        let mut returns = simulated(&sticky.emission(Emission::gaussian(means, [0.36, 4.0])).build().unwrap(), 1500);
        (0..1500).filter(|step| step % 17 == 3 || step % 29 == 0).for_each(|step| returns[step] = 0.0);
        let sound = fit(gaussian(2).seed(seed as u64), [&returns]);
        assert_close(numbers(&sound.model, "variances"), &[0.33, 3.7], 0.15, "variances");
        assert_eq!((sound.status, kinds(&sound)), (Status::Converged, vec![]));

        let on_zeros = emitting(Emission::gaussian([0.0, 0.0], [1e-6, 2.0]));
        let collapsed = fit(Trainer::from_model(on_zeros), [&returns]);
        assert!(collapsed.status == Status::Degenerate && collapsed.log_likelihood > sound.log_likelihood);
        assert_eq!(Fit::best(&[collapsed, sound]).unwrap().status, Status::Converged);
    }
}

#[test]
fn the_floor_widens_neither_a_given_model_nor_a_column_that_hardly_varies() {
    let mut ratings = vec![5.0; 200];
    ratings[17] = 4.0;
    assert_close(numbers(&fit(gaussian(1), [&ratings]).model, "variances"), &[0.005 * 0.995], 1e-12, "variance");

    ratings.extend([1.0, 3.0, 2.0, 4.0, 1.0, 2.0, 3.0, 3.0].repeat(10));
    let narrow = emitting(Emission::gaussian([2.0, 5.0], [1.0, 0.001]));
    assert_never_falls(&fit(Trainer::from_model(narrow), [&ratings]), "narrow");
}

#[test]
fn zeros_are_lifted_at_almost_no_cost() {
    let truth = two_states().emission(Emission::bernoulli([[0.0, 0.9, 1.0], [0.9, 0.0, 0.0]]));
    let truth = truth.emission(Emission::poisson([0, 3])).emission(Emission::categorical(["x", "y"], [[1, 0], [0, 1]]));
    let data = truth.build().unwrap().sample(200, 1).columns;
    let templates = [Template::bernoulli().width(3), Template::poisson(), Template::categorical(["x", "y", "z"])];
    let trainer = templates.into_iter().fold(Trainer::new(2).restarts(4), Trainer::emission);
    let smallest = |fit: &Fit| {
        let emissions = super::families::arrays(&fit.model).flat_map(|(_, values)| values);
        emissions.chain(fit.model.chain().start()).fold(1.0, |least: f64, &value| least.min(value))
    };
    for trainer in [trainer.clone(), trainer.stationary()] {
        let lifted = fit(trainer.clone(), [&data]);
        let plain = fit(trainer.smoothing(Smoothing::None), [&data]);
        assert!(smallest(&lifted) > 1e-7 && smallest(&plain) < 1e-12);
        assert!((0.0..=0.001).contains(&(plain.log_likelihood - lifted.log_likelihood)));
        assert!(numbers(&lifted.model, "probabilities").iter().all(|p| *p < 1.0 - 1e-7));
    }
}

#[test]
fn structural_zeros_are_not_lifted() {
    let values = [0.1, -0.2, 0.3, 0.0, 5.1, 4.7, 5.3, 4.9];
    let model = fit(gaussian(2).topology(Topology::LeftToRight), [&values]).model;
    assert_eq!((model.chain().start(), transitions(&model).len()), (&[1.0, 0.0][..], 3));
}

#[test]
fn a_gamma_state_at_its_bound_never_lowers_the_likelihood() {
    let model = emitting(Emission::gamma([10.0, 10.0], [0.45, 0.2]));
    let ratings = [5.0, 5.0, 5.0, 5.0, 4.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 1.0, 3.0, 4.0, 2.0];
    let fit = fit(Trainer::from_model(model).iterations(50).tolerance(0.0), [&ratings]);
    assert_never_falls(&fit, "gamma");
    assert_eq!(kinds(&fit), [NoteKind::AtBound]);
}
