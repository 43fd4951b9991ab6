//! Covariates, lags, point masses and shared parameters: alone, in pairs, and with every family.

use hmm_io::{Input, model_to_json, read_model};
use hmm_model::{Array, Fixed, Labels, NoteKind, Parameter, Part, Status, Template};

use super::families::cases;
use super::gradients::assert_gradient;
use super::*;

/// Simulated data with some observations missing. Exposures and trials are called `amount`.
pub fn simulate(model: &Model, steps: usize, seed: u64) -> Vec<Values> {
    let column = |(at, covariate): (usize, hmm_model::Covariate<'_>)| {
        let wave = |step: usize| (step as f64 * (0.7 + at as f64) + seed as f64).sin();
        let value = |step| if covariate.name == "amount" { (9.0 + 4.0 * wave(step)).round() } else { 0.3 + wave(step) };
        Values::Numbers((0..steps).map(value).collect())
    };
    let covariates: Vec<Values> = model.covariates().enumerate().map(column).collect();
    let mut sampler = model.sampler(seed);
    let sample = if covariates.is_empty() { sampler.take(steps) } else { sampler.take_given(&covariates).unwrap() };
    let mut columns = sample.columns;
    for (at, values) in columns[..model.width()].iter_mut().enumerate() {
        if let Values::Numbers(values) = values {
            values.iter_mut().skip(5 + at).step_by(17 + at).for_each(|value| *value = f64::NAN);
        }
    }
    columns
}

fn score(model: &Model, data: &[Values]) -> f64 {
    plan(model.chain()).score(&[&model.bind(data).unwrap()]).unwrap()[0]
}

pub fn moving() -> ModelBuilder {
    two_states().effect("x", [[0.0, 1.2], [-0.8, 0.0]]).centre("x", 0.2)
}

/// The first column of a part, with both states' values under the key `same` made equal.
fn first_column(part: &Part, same: Option<&str>) -> Emission {
    let mut emission = part.to_emission().columns(["u"]);
    for (key, array) in part.parameters().iter().filter_map(|(key, _)| Some((key, part.parameters().numbers(key)?))) {
        if array.shape().len() == 2 {
            emission = emission.with(key, [array.row(0)[0], array.row(usize::from(same != Some(key)))[0]]);
        }
    }
    same.into_iter().fold(emission, |emission, key| emission.shared([key]))
}

/// Each family of one number, with each feature that it takes and each pair of them.
fn emissions_with_features() -> Vec<(String, Emission)> {
    let mut all = Vec::new();
    for (name, model, _) in cases() {
        let part = &model.parts()[0];
        let family = hmm_model::FamilyType::named(part.name()).unwrap();
        if !family.has_key("effects") || name == "mixed" || name.starts_with("gaussian") && name != "gaussian_diagonal"
        {
            continue;
        }
        let last_key = part.family().links().pop().unwrap().key;
        let mut features = vec!["effects", "zeros", "shared"];
        features.extend(["exposure", "trials"].into_iter().filter(|key| family.has_key(key)));
        for (a, b) in (0..features.len()).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            let has = |feature: &str| features[a] == feature || features[b] == feature;
            let mut emission = first_column(part, has("shared").then_some(&last_key));
            emission =
                if has("effects") { emission.effect("x", [0.3, -0.4]).effect("z", [0.1, 0.2]) } else { emission };
            emission = if has("zeros") { emission.zeros([0.15, 0.05]) } else { emission };
            emission = if has("exposure") { emission.exposure("amount") } else { emission };
            emission = if has("trials") { emission.trials_in("amount") } else { emission };
            all.push((format!("{name} with {} and {}", features[a], features[b]), emission));
        }
    }
    all
}

fn autoregressions() -> Vec<(String, Emission)> {
    let one = || Emission::gaussian([-1.0, 1.5], [0.5, 0.8]).lags([[0.5, -0.2], [0.1, 0.3]]);
    let matrices = [[[1.0, 0.4], [0.4, 0.7]], [[0.6, -0.2], [-0.2, 0.9]]];
    let lags = [[[[0.5, 0.1], [-0.2, 0.3]]], [[[0.2, -0.3], [0.1, 0.4]]]];
    let two = || Emission::full_gaussian([[-1.0, 0.0], [1.5, 2.0]], matrices).lags(lags);
    let common = || Emission::gaussian([-1.0, 1.5], [0.5; 2]).lags([[0.5, -0.2]; 2]).effect("z", [0.4; 2]);
    let plain = [
        ("one column", one()),
        ("one column on x", one().effect("x", [0.5, -0.3])),
        ("two columns", two()),
        ("two columns on z", two().effect("z", [[0.5, 0.0], [-0.3, 0.6]])),
        ("two diagonal columns", Emission::gaussian([[-1, 0], [2, 2]], [[1, 2], [2, 1]]).lags(lags)),
        ("shared", common().shared(["lags", "variances", "effects"])),
    ];
    let both = |(name, emission): (&str, Emission)| {
        [(name.to_owned(), emission.clone()), (format!("{name}, about the means"), emission.about_means())]
    };
    plain.into_iter().flat_map(both).collect()
}

#[test]
fn the_gradient_is_exact_for_every_feature_and_pair() {
    for (at, (name, emission)) in emissions_with_features().into_iter().chain(autoregressions()).enumerate() {
        for builder in [two_states(), if at % 2 == 0 { moving() } else { moving().stationary() }] {
            let model = builder.emission(emission.clone()).build().unwrap();
            let data = [simulate(&model, 40, 1), simulate(&model, 7, 2)];
            assert_gradient(&model, &Fixed::default(), &data, None, &name);
        }
    }
}

#[test]
fn the_gradient_is_exact_with_effects_on_sparse_rows_ends_and_labels() {
    let effects = [[0.0, 0.7, 0.0], [-0.5, 0.0, 0.4], [0.3, 0.9, 0.0]];
    let builder = Model::builder(["a", "b", "c"]).start([0.5, 0.3, 0.2]).effect("x", effects).effect("z", effects);
    let builder = builder.transitions([[0.8, 0.19, 0.0], [0.1, 0.6, 0.28], [0.6, 0.39, 0.0]]).end([0.01, 0.02, 0.01]);
    let hamilton = Emission::gaussian([0, 2, 4], [1; 3]).lags([[0.3]; 3]).about_means();
    for builder in [builder.clone(), builder.stationary()] {
        let model = builder.emission(Emission::poisson([1, 4, 9])).emission(hamilton.clone()).build().unwrap();
        let data = [simulate(&model, 600, 3)];
        let mut labels = Labels::new();
        labels.push_partial((0..Sequence::from(&data[0]).steps()).map(|step| (step % 9 == 4).then_some("b")));
        assert_gradient(&model, &Fixed::default(), &data, Some(&labels), "labels");
    }
}

#[test]
fn em_never_falls_and_ends_where_the_gradient_vanishes() {
    for (at, (name, emission)) in emissions_with_features().into_iter().chain(autoregressions()).enumerate() {
        let builder = if at % 2 == 0 { two_states() } else { moving() };
        let model = builder.stationary().emission(emission).build().unwrap();
        let data = simulate(&model, 250, 4);
        let found = fit(Trainer::from_model(model).iterations(25), [&data]);
        assert_never_falls(&found, &name);
        assert!(found.log_likelihood > found.history[0], "{name}");
        if found.status == Status::Converged {
            let trainer = Trainer::from_model(found.model.clone());
            let dataset = trainer.dataset(vec![(&data).into()], &plan).unwrap();
            assert_eq!(trainer.estimates(&found.model, &dataset).unwrap().note(), None, "{name}");
        }
        let text = model_to_json(&found.model);
        let loaded = read_model(Input::new("saved", std::io::Cursor::new(text.clone())).unwrap()).unwrap();
        assert_eq!((model_to_json(&loaded), score(&loaded, &data)), (text, score(&found.model, &data)), "{name}");
    }
}

#[test]
fn densities_and_transitions_have_the_same_bits_in_any_blocks() {
    for (name, emission) in emissions_with_features().into_iter().step_by(5).chain(autoregressions()) {
        let model = moving().stationary().emission(emission).build().unwrap();
        let data = simulate(&model, 70, 1);
        let source = model.bind(&data).unwrap();
        assert!([1, 3, 23].into_iter().all(|length| logs_in_blocks(&source, length) == logs(&model, &data)), "{name}");
        let whole = source.fill_transitions(0..70, &mut Buffer::default()).to_vec();
        for step in 0..70 {
            let alone = source.fill_transitions(step..step + 1, &mut Buffer::default()).to_vec();
            assert!(alone.iter().eq(whole[step..].iter().step_by(70)), "{name}");
        }
    }
}

#[test]
fn shared_keys_reach_the_maximum_from_scratch() {
    let symbols = || Emission::categorical(["p", "q", "r"], [[0.2, 0.3, 0.5]; 2]).shared(["probabilities"]);
    let pairs = [
        (Emission::gamma([3, 3], [0.5, 2.0]).shared(["shapes"]), Template::gamma().shared(["shapes"])),
        (Emission::gaussian([1, 1], [0.3, 4.0]).shared(["means"]), Template::gaussian().shared(["means"])),
        (
            Emission::poisson([2, 9]).effect("x", [0.5; 2]).shared(["effects"]),
            Template::poisson().on(["x"]).shared(["effects.x"]),
        ),
        (Emission::weibull([2, 2], [1, 4]).shared(["shapes"]), Template::weibull().shared(["shapes"])),
    ];
    for (emission, template) in pairs {
        let truth = two_states().stationary().emission(emission).emission(symbols()).build().unwrap();
        let data = simulate(&truth, 500, 1);
        let trainer = Trainer::new(2).stationary().restarts(4).emission(template);
        let trainer = trainer.emission(Template::categorical(["p", "q", "r"]).shared(["probabilities"]));
        let found = fit(trainer.clone(), [&data]);
        assert_eq!((found.status, found.parameters), (Status::Converged, 2 + 3 + 2));
        assert!(found.log_likelihood > score(&truth, &data));
        let dataset = trainer.dataset(vec![(&data).into()], &plan).unwrap();
        assert_eq!(trainer.estimates(&found.model, &dataset).unwrap().note(), None);
    }
}

#[test]
fn covariates_in_any_units_give_the_same_fit() {
    let truth = moving().emission(Emission::poisson([2, 9]).effect("x", [0.5, -0.2])).build().unwrap();
    let data = simulate(&truth, 400, 1);
    let sequence = Sequence::from(&data);
    let trainer = Trainer::new(2).transitions_on(["x"]).emission(Template::poisson().on(["x"])).restarts(3);
    let plain = fit(trainer.clone(), [&data]);
    for (factor, offset) in [(1e-9, 0.0), (1e3, 1.7e9), (-5.0, 1990.0)] {
        let moved = [data[0].clone(), Values::Numbers(sequence.values(1).map(|x| offset + factor * x).collect())];
        let found = fit(trainer.clone(), [&moved]);
        assert!((found.log_likelihood - plain.log_likelihood).abs() < 1e-3, "{factor}");
        let effects: Vec<f64> = found.model.transition_effects().next().unwrap().1.iter().map(|b| b * factor).collect();
        assert_close(&effects, plain.model.transition_effects().next().unwrap().1, 5e-3, "effects");
    }
}

#[test]
fn collinear_constant_and_separating_covariates_are_named() {
    let column = |value: &dyn Fn(f64) -> f64| Values::Numbers((0..200).map(|step| value(step.into())).collect());
    let is_late = |step: f64| f64::from(step % 40.0 >= 20.0);
    let values = column(&|step| 8.0 * is_late(step) + (step * 1.3).sin());
    let trainer = |names: &[&str]| Trainer::new(2).emission(Template::gaussian()).transitions_on(names).restarts(2);
    let data = [
        values.clone(),
        column(&f64::sin),
        column(&f64::cos),
        column(&f64::sqrt),
        column(&|t| 3.0 - t.sin() + t.sqrt()),
    ];
    assert_says(&refusal(trainer(&["a", "b", "c", "d"]), &data), &["collinear", "\"d\" follows from \"a\" and \"c\""]);
    assert_says(&refusal(trainer(&["a"]), &[values.clone(), column(&|_| 0.1)]), &["\"a\"", "constant"]);

    let found = fit(trainer(&["late"]), [&[values, column(&is_late)]]);
    let note = found.notes.iter().find(|note| note.kind() == NoteKind::Separation).unwrap();
    assert_says(&note.to_string(), &["\"late\" on the move from state1 to state2"]);
}

#[test]
fn a_missing_covariate_is_an_error_only_where_it_is_needed() {
    let nan = f64::NAN;
    let error = |model: &Model, columns: [[f64; 3]; 2]| {
        model.bind(&columns.map(|column| Values::Numbers(column.to_vec()))).err().map(|error| error.to_string())
    };
    let counts = || Emission::poisson([1, 5]);
    let free = moving().emission(counts()).build().unwrap();
    assert_eq!(error(&free, [[1.0; 3], [nan, 0.0, 0.0]]), None);
    assert_says(&error(&free, [[1.0; 3], [0.0, 0.0, nan]]).unwrap(), &["position 3, column \"x\"", "missing"]);
    let stationary = free.to_builder().stationary().build().unwrap();
    assert_says(&error(&stationary, [[1.0; 3], [nan, 0.0, 0.0]]).unwrap(), &["position 1"]);

    let regression = emitting(counts().effect("x", [1, 2]));
    assert_eq!(error(&regression, [[1.0, nan, 1.0], [0.0, nan, 0.0]]), None);
    assert_says(&error(&regression, [[1.0; 3], [0.0, nan, 0.0]]).unwrap(), &["position 2"]);
    assert_says(&error(&regression, [[1.0; 3], [0.0, 1e4, 0.0]]).unwrap(), &["position 2", "out of the range"]);
    let lagged = || Emission::gaussian([0, 1], [1, 1]).lags([[0.5]; 2]).effect("x", [1, 2]);
    assert_eq!(error(&emitting(lagged()), [[1.0; 3], [nan, 0.0, 0.0]]), None);
    assert_says(&error(&emitting(lagged().about_means()), [[1.0; 3], [nan, 0.0, 0.0]]).unwrap(), &["position 1"]);

    let exposed = emitting(counts().exposure("t"));
    assert_eq!(error(&exposed, [[1.0, 0.0, 1.0], [2.0, 0.0, 2.0]]), None);
    assert_says(&error(&exposed, [[1.0; 3], [2.0, 0.0, 2.0]]).unwrap(), &["\"t\"", "exposure of 0"]);
    let binomial = emitting(Emission::binomial([0.2, 0.5]).trials_in("n"));
    assert_says(&error(&binomial, [[1.0, 5.0, 1.0], [4.0; 3]]).unwrap(), &["5 is more than the 4 trials"]);
}

#[test]
fn keys_that_do_not_combine_are_refused_by_name() {
    let refusal = |builder: ModelBuilder| builder.build().unwrap_err().to_string();
    let of_part = |emission| refusal(two_states().emission(emission));
    let normal = || Emission::gaussian([0, 1], [1, 2]);
    assert_says(&of_part(normal().exposure("t")), &["exposure", "gaussian"]);
    assert_says(&of_part(Emission::dna([[0.25; 4]; 2]).effect("x", [1, 2])), &["effects.x", "categorical"]);
    assert_says(&of_part(normal().lags([[0.5]; 2]).zeros([0.1; 2])), &["zeros", "order"]);
    assert_says(&of_part(normal().shared(["variances"])), &["variances, state \"b\"", "shared"]);
    assert_says(&of_part(normal().shared(["variance"])), &["did you mean \"variances\""]);
    assert_says(&of_part(normal().with("about_means", Parameter::Flag(true))), &["order"]);
    assert_says(&of_part(normal().lags(Array::new([[0.0; 40]; 2])).about_means()), &["limit"]);
    assert_says(&of_part(Emission::binomial([0.2, 0.5])), &["trials"]);
    assert_says(&refusal(two_states().effect("x", [[1, 2], [0, 0]])), &["effects.x, state \"a\"", "must be 0"]);
    assert_says(&refusal(moving().centre("y", 1.0)), &["centres.y", "no such covariate"]);
}

/// The data with their covariates, from column `first` on, moved up by `offset`.
fn with_offset(mut data: Vec<Values>, first: usize, offset: f64) -> Vec<Values> {
    for values in &mut data[first..] {
        if let Values::Numbers(values) = values {
            values.iter_mut().for_each(|value| *value += offset);
        }
    }
    data
}

#[test]
fn a_year_as_a_covariate_needs_no_centre() {
    let counts = [[1.0, 2.0, 3.0, 2.0].repeat(10), [7.0, 8.0, 9.0, 8.0].repeat(10)].concat();
    let data = vec![Values::Numbers(counts), Values::Numbers([[2019.0; 40], [2020.0; 40]].concat())];
    let emission = Emission::poisson([5]).effect("year", [0]);
    let model = Model::builder(["all"]).start([1]).transitions([[1]]).emission(emission).build().unwrap();
    let fit = fit(Trainer::from_model(model), [&data]);
    // The rates are the two years' means, 2 and 8.
    assert_close(&[fit.log_likelihood, score(&fit.model, &data)], &[-136.269_416_987_510_23; 2], 1e-8, "year");
    assert_close(numbers(&fit.model, "rates"), &[4.0], 1e-4, "the rate between the years");
    assert_says(&fit.notes[0].to_string(), &["year = 2019.5"]);
}

#[test]
fn a_fit_is_the_same_wherever_a_covariate_lies() {
    let emissions = [
        Emission::gaussian([0, 3], [1, 1]),
        Emission::gaussian([0, 3], [1, 1]).with("order", 1).with("lags", [0.2, 0.3]),
        Emission::student_t([0, 4], [1, 1], [4, 4]),
        Emission::poisson([2, 20]).zeros([0.1, 0.2]),
        Emission::gamma([5, 5], [1, 6]),
        Emission::von_mises([0, 3], [5, 5]),
    ];
    for emission in emissions {
        let model = |on_moves: f64, on_means: f64| {
            let builder = two_states().effect("x", [[0.0, on_moves], [-on_moves, 0.0]]);
            builder.emission(emission.clone().effect("x", [on_means, -on_means])).build().unwrap()
        };
        let data = simulate(&model(0.5, 0.3), 600, 1);
        let near = fit(Trainer::from_model(model(0.0, 0.0)).tolerance(1e-8), [&data]);
        for offset in [10.0, 2020.0, 1.7e9] {
            let about = format!("{} at {offset}", near.model.parts()[0].name());
            let data = with_offset(data.clone(), 1, offset);
            let far = fit(Trainer::from_model(model(0.0, 0.0)).tolerance(1e-8), [&data]);
            assert_close(&[far.log_likelihood, score(&far.model, &data)], &[near.log_likelihood; 2], 1e-7, &about);
            assert_eq!(far.model.covariates().all(|covariate| covariate.centre == 0.0), offset == 10.0, "{about}");
        }
    }
}

#[test]
fn an_effect_is_fitted_through_a_distant_fixed_intercept() {
    let data = vec![Values::Numbers([7.0, 9.0].repeat(20)), Values::Numbers([2019.9, 2020.1].repeat(20))];
    let emission = Emission::poisson([1]).effect("year", [0]);
    let model = Model::builder(["all"]).start([1]).transitions([[1]]).emission(emission).build().unwrap();
    let fit = fit(Trainer::from_model(model).fix("rates"), [&data]);
    assert_close(&[2020.0 * numbers(&fit.model, "effects.year")[0]], &[8f64.ln()], 1e-4, "effect");
}

#[test]
fn a_shared_value_reaches_the_end_of_its_range() {
    for share in (1..50).map(|fiftieths| f64::from(fiftieths) / 50.0) {
        let cases = [
            (Emission::gamma([1, 3], [1, 1]).zeros([share; 2]), "zeros", 1.5, 0.0),
            (Emission::poisson([share; 2]), "rates", 0.0, 0.0),
            (Emission::bernoulli([share; 2]), "probabilities", 0.0, 0.0),
            (Emission::bernoulli([share; 2]), "probabilities", 1.0, 1.0),
        ];
        for (emission, key, value, wanted) in cases {
            let builder = two_states().emission(emission.shared([key])).emission(Emission::gaussian([0, 2], [1, 1]));
            let wave = |scale: f64| (0..60).map(move |step| scale * f64::from(step).sin());
            let first = wave(f64::from(key == "zeros")).map(|change| value + change).collect();
            let data = vec![Values::Numbers(first), Values::Numbers(wave(2.0).collect())];
            let fit = fit(Trainer::from_model(builder.build().unwrap()).iterations(3), [&data]);
            assert_eq!(numbers(&fit.model, key), [wanted; 2], "{key} from {share}");
        }
    }
}

#[test]
fn ten_states_of_ten_columns_get_each_states_least_squares() {
    const SIZE: usize = 10;
    let wave = |at: usize, scale: f64| scale * (at as f64 * at as f64).sin();
    let array = |shape: &[usize], scale: f64| {
        Parameter::Numbers(Array::from_shape(shape, (0..shape.iter().product()).map(|at| wave(at, scale)).collect()))
    };
    let emission = Emission::gaussian([[0; SIZE]; SIZE], [[1; SIZE]; SIZE]).with("order", 2);
    let emission = emission.with("means", array(&[SIZE; 2], 3.0)).with("lags", array(&[SIZE, 2, SIZE, SIZE], 0.1));
    let builder = Model::builder((0..SIZE).map(|state| format!("s{state}"))).start([0.1; SIZE]);
    let model = builder.transitions([[0.1; SIZE]; SIZE]).emission(emission).build().unwrap();
    let sample = model.sample(1500, 1);
    let mut labels = Labels::new();
    labels.push(sample.states.iter().map(|&state| &model.states()[state as usize]));
    let fit = fit(Trainer::from_model(model).labels(labels).iterations(1), [&sample.columns]);

    // Column 3 of state 7, by nalgebra's singular value decomposition.
    let data = Sequence::from(&sample.columns);
    let steps: Vec<usize> = (2..1500).filter(|&step| sample.states[step] == 7).collect();
    let design = nalgebra::DMatrix::from_fn(steps.len(), 1 + 2 * SIZE, |row, at| match at {
        0 => 1.0,
        _ => data.numbers((at - 1) % SIZE)[steps[row] - 1 - (at - 1) / SIZE],
    });
    let values = nalgebra::DVector::from_fn(steps.len(), |row, _| data.numbers(3)[steps[row]]);
    let wanted = design.svd(true, true).solve(&values, 0.0).unwrap();
    let lag = |ago: usize| &numbers(&fit.model, "lags")[((7 * 2 + ago) * SIZE + 3) * SIZE..][..SIZE];
    let got = [&[numbers(&fit.model, "means")[7 * SIZE + 3]], lag(0), lag(1)].concat();
    assert_close(&got, wanted.as_slice(), 1e-9, "coefficients");
}
