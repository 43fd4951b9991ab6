//! The same checks for every family, on the files in `format1/`.
//!
//! Those files must open in every later release: add to them, but never change one. `record.py` writes what
//! scipy and hmmlearn make of them.

use std::path::Path;

use hmm_io::{Input, model_to_json, read_model};
use hmm_model::{Alphabet, Covariance, FamilyType, Kind, Parameter, Statistics, Status, Template};
use serde_json::Value;

use super::*;

pub fn cases() -> Vec<(String, Model, Value)> {
    let recorded: serde_json::Map<String, Value> = serde_json::from_str(include_str!("recorded.json")).unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/model/format1");
    assert_eq!(folder.read_dir().unwrap().count(), recorded.len(), "run record.py");
    let model = |name: &str| read_model(Input::open(folder.join(format!("{name}.json"))).unwrap()).unwrap();
    recorded.into_iter().map(|(name, values)| (name.clone(), model(&name), values)).collect()
}

fn list(values: &Value) -> Vec<f64> {
    values.as_array().unwrap().iter().map(|value| value.as_f64().unwrap_or(f64::NAN)).collect()
}

fn columns(model: &Model, recorded: &Value) -> Vec<Values> {
    let code = |value: f64| if value.is_nan() { Alphabet::MISSING } else { value as u32 };
    let typed = model.inputs().zip(recorded["columns"].as_array().unwrap()).map(|(input, values)| match input.kind {
        Kind::Symbols(_) => Values::Codes(list(values).into_iter().map(code).collect()),
        Kind::Numbers(_) => Values::Numbers(list(values)),
    });
    typed.collect()
}

/// Simulated data with one cell in eleven missing.
pub fn with_holes(model: &Model, steps: usize, seed: u64) -> Vec<Values> {
    let mut columns = model.sample(steps, seed).columns;
    for (column, values) in columns.iter_mut().enumerate() {
        for step in (0..steps).filter(|step| (step * step / 7 + step * column).is_multiple_of(11)) {
            match values {
                Values::Numbers(values) => values[step] = f64::NAN,
                Values::Codes(codes) => codes[step] = Alphabet::MISSING,
                _ => {}
            }
        }
    }
    columns
}

/// A trainer that knows the model's form and none of its numbers.
fn from_scratch(name: &str, model: &Model) -> Trainer {
    let templates = model.parts().iter().map(|part| {
        let kept = part.parameters().iter().filter(|entry| {
            ["symbols", "order"].contains(&entry.0) || entry.0 == "trials" && part.name() != "multinomial"
        });
        let template = Template::new(FamilyType::named(part.name()).unwrap()).columns(part.columns().unwrap());
        kept.fold(template, |template, (key, value)| template.with(key, value.clone()))
    });
    let forms = [("full", Covariance::Full), ("spherical", Covariance::Spherical), ("tied", Covariance::Tied)];
    let form = forms.into_iter().filter(|form| name.ends_with(form.0)).map(|form| form.1);
    form.fold(templates.fold(Trainer::new(2), Trainer::emission), Trainer::covariance)
}

pub fn arrays(model: &Model) -> impl Iterator<Item = (&str, &[f64])> {
    model.parts().iter().flat_map(|part| part.parameters().iter()).filter_map(|(key, value)| match value {
        Parameter::Numbers(array) if !array.shape().is_empty() => Some((key, array.values())),
        _ => None,
    })
}

#[test]
fn every_family_has_a_case() {
    let models: Vec<Model> = cases().into_iter().map(|case| case.1).chain(super::structures::models()).collect();
    for family in FamilyType::built_in() {
        assert!(models.iter().any(|model| model.parts()[0].name() == family.name()), "{}", family.name());
    }
}

#[test]
fn densities_match_scipy() {
    for (name, model, recorded) in cases() {
        assert_close(&logs(&model, &columns(&model, &recorded)), &list(&recorded["log_densities"]), 1e-12, &name);
    }
}

#[test]
fn distribution_functions_match_scipy_and_quantiles_invert_them() {
    for (name, model, recorded) in cases() {
        let data = columns(&model, &recorded);
        let sequence = Sequence::from(&data);
        for (at, wanted) in list(&recorded["cdf"]).into_iter().enumerate().filter(|entry| !entry.1.is_nan()) {
            let step = at % sequence.steps();
            let weights = if at < sequence.steps() { [1.0, 0.0] } else { [0.0, 1.0] };
            let distribution = model.distribution(sequence, step, 0, &weights).unwrap();
            let tails = distribution.tails(sequence.numbers(0)[step]).unwrap();
            let got = [tails.below.exp() + tails.at.exp(), 1.0 - tails.above.exp()];
            assert_close(&got, &[wanted; 2], 1e-9, &name);
            let quantile = distribution.quantile(0.3).unwrap();
            assert!(distribution.cdf(quantile).unwrap() >= 0.3 && distribution.cdf(quantile - 1e-6).unwrap() < 0.3);
        }
    }
}

#[test]
fn densities_have_the_same_bits_in_any_blocks() {
    for (name, model, _) in cases() {
        let data = with_holes(&model, 300, 1);
        let source = model.bind(&data).unwrap();
        let bits = |length| logs_in_blocks(&source, length).into_iter().map(f64::to_bits).collect::<Vec<_>>();
        [1, 3, 16, 23, 129].into_iter().for_each(|length| assert!(bits(length) == bits(300), "{name} by {length}"));
    }
}

#[test]
fn em_steps_match_hmmlearn() {
    let cases: Vec<_> = cases().into_iter().filter(|case| !case.2["hmmlearn"].is_null()).collect();
    assert_eq!(cases.len(), 8);
    for (name, model, recorded) in cases {
        let (peer, trainer) = (&recorded["hmmlearn"], Trainer::from_model(model.clone()).iterations(3).tolerance(0.0));
        let trainer = if name.starts_with("mixture") { trainer.fix("variances") } else { trainer };
        let data = columns(&model, peer);
        let fit = fit(trainer, [0..25, 25..40].map(|steps| Sequence::from(&data).slice(steps)));
        assert_close(&fit.history[..3], &list(&peer["history"]), 1e-11, &name);
        assert_close(fit.model.chain().start(), &list(&peer["start"]), 1e-10, &name);
        assert_close(&transitions(&fit.model), &list(&peer["transitions"]), 1e-10, &name);
        for (key, values) in peer["parameters"].as_object().unwrap() {
            assert_close(numbers(&fit.model, key), &list(values), 1e-10, &name);
        }
    }
}

#[test]
fn simulated_data_give_the_parameters_back() {
    for (name, model, _) in cases() {
        // After a hole, contexts are averaged evenly, which is not how the simulation drew them.
        let data = if model.look_back() > 0 { model.sample(8000, 2).columns } else { with_holes(&model, 8000, 2) };
        let found = fit(from_scratch(&name, &model).restarts(3), [&data]);
        let near = fit(Trainer::from_model(model.clone()), [&data]);
        assert_eq!((found.status, found.parameters), (Status::Converged, near.parameters), "{name}");
        assert!((found.log_likelihood - near.log_likelihood).abs() < 0.05, "{name}: a new model finds another optimum");
        // Twice the gain over the truth is χ² with as many degrees of freedom as there are parameters.
        assert!(near.log_likelihood - near.history[0] < 6.0 + near.parameters as f64, "{name}");
        assert_close(&transitions(&near.model), &transitions(&model), 0.04, &name);
        for ((key, got), (_, wanted)) in arrays(&near.model).zip(arrays(&model)) {
            let tolerance = if ["probabilities", "weights"].contains(&key) { 0.05 } else { 0.25 };
            assert_close(got, wanted, tolerance, &format!("{name}, {key}"));
        }
    }
}

#[test]
fn the_likelihood_never_falls_and_the_result_loads_back() {
    for (name, model, _) in cases() {
        for seed in 0..6 {
            let data = with_holes(&model, 150, seed);
            let other = model.sample(60, seed + 100).columns;
            let start = fit(from_scratch(&name, &model).restarts(1).iterations(0), [&other]).model;
            let trainer = Trainer::from_model(start).iterations(40).tolerance(0.0);
            let fit = fit(if seed % 2 == 0 { trainer } else { trainer.stationary() }, [&data]);
            assert_never_falls(&fit, &format!("{name}, seed {seed}"));
            let text = model_to_json(&fit.model);
            let loaded = read_model(Input::new("saved", std::io::Cursor::new(text.clone())).unwrap()).unwrap();
            assert_eq!((model_to_json(&loaded), loaded.chain().start()), (text, fit.model.chain().start()), "{name}");
            assert_eq!(logs(&loaded, &data), logs(&fit.model, &data), "{name}");
        }
    }
}

/// A converged fit is a maximum of the likelihood itself, so nudging any parameter that is free loses.
#[test]
fn fits_are_maxima_whatever_is_held_fixed() {
    for (name, model, _) in cases().into_iter().filter(|case| case.1.parts().len() == 1) {
        let data = with_holes(&model, 400, 3);
        let score = |model: &Model| plan(model.chain()).score(&[&model.bind(&data).unwrap()]).unwrap()[0];
        for (held, values) in arrays(&model) {
            let fit = fit(Trainer::from_model(model.clone()).fix_state(held, "b").tolerance(1e-9), [&data]);
            assert_eq!(numbers(&fit.model, held)[values.len() / 2..], values[values.len() / 2..], "{name}, {held}");
            assert!(fit.parameters < super::fit(Trainer::from_model(model.clone()).iterations(0), [&data]).parameters);
            for ((key, values), factor) in arrays(&fit.model).flat_map(|entry| [(entry, 0.999), (entry, 1.001)]) {
                let (part, mut nudged) = (&fit.model.parts()[0], values.to_vec());
                nudged[0] *= factor;
                let array = hmm_model::Array::from_shape(part.parameters().numbers(key).unwrap().shape(), nudged);
                let builder =
                    two_states().start(fit.model.chain().start()).edges(fit.model.chain().transitions().edges());
                // Nudging one of several tied values breaks the constraint, and is refused.
                if let Ok(other) = builder.emission(part.to_emission().with(key, array)).build() {
                    assert!(score(&other) <= fit.log_likelihood + 1e-6, "{name}, {key}");
                }
            }
        }
    }
}

#[test]
fn shards_counted_apart_give_the_same_step() {
    for (name, model, _) in cases() {
        let shards = [with_holes(&model, 300, 4), with_holes(&model, 77, 5)];
        let sent = |shard| serde_json::to_string(&Statistics::count(&model, [shard], None, &plan).unwrap()).unwrap();
        let [mut merged, other] =
            shards.each_ref().map(|shard| serde_json::from_str::<Statistics>(&sent(shard)).unwrap());
        merged.merge(&other).unwrap();
        let trainer = Trainer::from_model(model.clone()).iterations(1);
        let (stepped, together) = (trainer.maximise(&merged).unwrap(), fit(trainer, &shards));
        assert_close(&[merged.log_likelihood()], &together.history[..1], 1e-13, &name);
        assert_close(&transitions(&stepped), &transitions(&together.model), 1e-12, &name);
        arrays(&stepped).zip(arrays(&together.model)).for_each(|(a, b)| assert_close(a.1, b.1, 1e-9, &name));

        let later = Statistics::count(&stepped, [&shards[0]], None, &plan).unwrap();
        assert_says(&merged.merge(&later).unwrap_err().to_string(), &["another model"]);
        assert!(Trainer::from_model(stepped).maximise(&merged).is_err());
    }
}

/// The values come from 60-digit arithmetic.
#[test]
fn densities_keep_their_digits_where_plain_formulas_cancel() {
    let check = |family: &str, parameters: &[(&str, f64)], value: f64, wanted: f64| {
        let empty = Emission::new(FamilyType::named(family).unwrap());
        let model = emitting(parameters.iter().fold(empty, |emission, &(key, value)| emission.with(key, [value; 2])));
        assert_close(&logs(&model, &[value])[..1], &[wanted], 1e-12, family);
    };
    check("poisson", &[("rates", 1_000_031_623.0)], 1e9, -11.78056797536228);
    check("poisson", &[("rates", 1e15 + 1e8)], 1e15, -23.18832639732671);
    check("poisson", &[("rates", 500.0)], 511.0, -4.157408707568894);
    check("poisson", &[("rates", 500.0)], 512.0, -4.181125234186211);
    check("poisson", &[("rates", 0.0)], 0.0, 0.0);
    check("poisson", &[("rates", 0.0)], 1.0, f64::NEG_INFINITY);
    check("poisson", &[("rates", 0.0)], 1e6, f64::NEG_INFINITY);
    check("negative_binomial", &[("means", 1e9), ("sizes", 1e12)], 1e9 + 5e4, -12.52982664223732);
    check("negative_binomial", &[("means", 1e12), ("sizes", 2.5)], 3e12, -31.477058723710165);
    check("negative_binomial", &[("means", 2.0), ("sizes", 1e14)], 3.0, -1.712317927548229);
    check("negative_binomial", &[("means", 0.0), ("sizes", 2.0)], 3.0, f64::NEG_INFINITY);
    check("gamma", &[("shapes", 1e12), ("scales", 1.0)], 1e12 + 1e6, -15.234449757835447);
    check("student_t", &[("locations", 0.0), ("scales", 1.0), ("degrees_of_freedom", 1e12)], 2.0, -2.918938533202923);
    check("von_mises", &[("means", 0.0), ("concentrations", 1e10)], 1e-5, 10.093986931757222);
}

#[test]
fn typed_constructors_and_accessors_use_the_keys_of_the_file() {
    let rows = [[0.25, 0.75], [0.5, 0.5]];
    let pairs = [
        (Emission::negative_binomial([1, 2], [3, 4]), Template::negative_binomial()),
        (Emission::bernoulli([0.1, 0.2]), Template::bernoulli()),
        (Emission::multinomial(5, rows), Template::multinomial()),
        (Emission::gamma([1, 2], [3, 4]), Template::gamma()),
        (Emission::von_mises([1, 2], [3, 4]), Template::von_mises()),
        (Emission::student_t([1, 2], [3, 4], [5, 6]), Template::student_t()),
        (Emission::mixture(rows, [[1, 2], [3, 4]], [[5, 6], [7, 8]]), Template::mixture(2)),
    ];
    let mut seconds = Vec::new();
    for (emission, template) in pairs {
        let model = emitting(emission);
        let part = &model.parts()[0];
        let fitted = fit(Trainer::new(1).emission(template), [&model.sample(200, 1).columns]);
        assert_eq!(fitted.model.parts()[0].name(), part.name());
        let text = fitted.to_string();
        assert_says(&text, &["log-likelihood", "1 state", &format!("Emissions: {}", part.name())]);
        let last = [
            part.sizes(),
            part.probabilities(),
            part.degrees_of_freedom(),
            part.scales(),
            part.concentrations(),
            part.variances(),
        ];
        seconds.push(last.into_iter().flatten().next().unwrap().values()[1]);
    }
    assert_eq!(seconds, [4.0, 0.2, 0.75, 4.0, 4.0, 6.0, 6.0]);
}
