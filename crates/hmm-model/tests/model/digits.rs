//! Densities and gradients against 300-digit arithmetic, at the ends of each family's range and at its caps.

use hmm_model::{Domain, Estimate, FamilyType, Independent, Link, MeanLink, Random, Summary, Univariate};
use serde_json::Value;

use super::*;

/// Enough steps for whole vectors, some that are left over, and a table of small counts.
const STEPS: usize = 37;

fn one_state(emission: Emission) -> Model {
    Model::builder(["only"]).start([1]).transitions([[1]]).emission(emission).build().unwrap()
}

/// The average derivative of the log-density in each of the links of a model with one state.
fn gradient(model: &Model, data: &[Values]) -> Vec<f64> {
    let family = model.parts()[0].family();
    let steps = Sequence::from(data).steps();
    let mut statistics = vec![0.0; family.statistics()];
    family.accumulate(data.into(), 0..steps, &vec![1.0 / steps as f64; steps], &mut statistics, &mut Vec::new());
    family.gradient(&statistics).unwrap().concat()
}

/// Each line of the file that `record_digits.py` writes, with its model and data.
fn cases() -> Vec<(Value, Model, Vec<Values>)> {
    let case = |line: &str| {
        let case: Value = serde_json::from_str(line).unwrap();
        let mut emission = Emission::new(FamilyType::named(case["family"].as_str().unwrap()).unwrap());
        for (key, value) in case["parameters"].as_object().unwrap() {
            let value = value.as_f64().unwrap();
            emission = if key == "trials" { emission.with(key, value) } else { emission.with(key, [value]) };
        }
        let mut data = vec![Values::Numbers(vec![case["value"].as_f64().unwrap(); STEPS])];
        if case["eta"] != 0 {
            emission = emission.effect("x", [case["eta"].as_f64().unwrap()]);
            data.push(Values::Numbers(vec![1.0; STEPS]));
        }
        (case, one_state(emission), data)
    };
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/model/digits.jsonl");
    std::fs::read_to_string(path).unwrap().lines().map(case).collect()
}

/// Whether a number is within `tolerance` × max(`least`, |wanted|) of a recorded one, apart from its recorded rounding.
fn is_close(got: f64, recorded: &Value, tolerance: f64, least: f64) -> bool {
    let [wanted, rounding] = [0, 1].map(|at| recorded[at].as_f64().unwrap());
    (got - wanted).abs() <= tolerance * wanted.abs().max(least) + rounding
}

#[test]
fn log_densities_have_twelve_digits() {
    let mut wrong = Vec::new();
    for (case, model, data) in cases() {
        let got = logs(&model, &data).into_iter().find(|&log| !is_close(log, &case["log_density"], 1e-12, 1.0));
        wrong.extend(got.map(|log| format!("{log:e} for {case}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn gradients_have_ten_digits_in_the_coordinates_of_training() {
    let mut wrong = Vec::new();
    for (case, model, data) in cases() {
        let links = model.parts()[0].family().links();
        for (at, got) in gradient(&model, &data).into_iter().enumerate() {
            let key = &*links[at].key;
            let value = numbers(&model, key)[0];
            let is_dispersion = ["sizes", "degrees_of_freedom"].contains(&key) || case["family"] == "beta_binomial";
            let unit = match links[at].link {
                // The slope in a large dispersion parameter is tiny, but must still say which way is up.
                Link::Log if is_dispersion && value > 1e13 => value * value,
                Link::Log | Link::Sqrt => value,
                Link::Logit => value * (1.0 - value),
                _ => 1.0,
            };
            if !is_close(got, &case["slopes"][at], 1e-10, 1.0 / unit) {
                wrong.push(format!("{got:e} in {key} of {case}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn gradients_are_finite_where_an_outcome_is_ruled_out() {
    let cases = [
        (Emission::bernoulli([0]), 0.0),
        (Emission::bernoulli([1]), 1.0),
        (Emission::poisson([0]), 0.0),
        (Emission::negative_binomial([0], [2]), 0.0),
        (Emission::poisson([2]).zeros([0]), 0.0),
        (Emission::gamma([2], [1]).zeros([1]), 0.0),
        (Emission::gamma([2], [1]).zeros([0]), 1.0),
        (Emission::new(FamilyType::named("binomial").unwrap()).with("probabilities", [1]).with("trials", 3), 3.0),
    ];
    for (emission, value) in cases {
        for model in [one_state(emission.clone()), one_state(emission.effect("x", [0.5]))] {
            let data = vec![Values::Numbers(vec![value; STEPS]); 1 + model.covariates().len()];
            assert!(gradient(&model, &data).iter().all(|slope| slope.is_finite()), "{model}");
        }
    }
}

/// Halving such a parameter gains next to nothing, which once passed for convergence.
#[test]
fn a_dispersion_parameter_comes_back_from_its_cap() {
    let beta_binomial = Emission::new(FamilyType::named("beta_binomial").unwrap()).with("trials", 30);
    let cases = [
        (Emission::negative_binomial([8], [3]), "sizes", 1e30),
        (Emission::student_t([0], [1], [4]), "degrees_of_freedom", 1e15),
        (beta_binomial.with("probabilities", [0.3]).with("precisions", [6]), "precisions", 1e15),
    ];
    for (emission, key, cap) in cases {
        let data = simulated(&one_state(emission.clone()), 500);
        let best = fit(Trainer::from_model(one_state(emission.clone())), [&data]).log_likelihood;
        for start in [1e4, 1e9, cap] {
            let fit = fit(Trainer::from_model(one_state(emission.clone().with(key, [start]))), [&data]);
            assert_close(&[fit.log_likelihood], &[best], 1e-6, &format!("{key} from {start}"));
            assert_never_falls(&fit, key);
        }
    }
}

#[test]
fn a_mean_moves_while_a_dispersion_parameter_is_at_its_cap() {
    let counts = [4.0, 5.0, 6.0].repeat(50);
    let cases = [
        (Emission::negative_binomial([2], [1e30]), "means", Emission::poisson([5])),
        (Emission::student_t([2], [1], [1e15]), "locations", Emission::gaussian([5], [2.0 / 3.0])),
    ];
    for (emission, key, limit) in cases {
        let fit = fit(Trainer::from_model(one_state(emission)), [&counts]);
        assert_close(numbers(&fit.model, key), &[5.0], 1e-6, key);
        assert_close(&[fit.log_likelihood], &[logs(&one_state(limit), &counts).iter().sum()], 1e-7, key);
    }
}

/// The Poisson family as a user might write it, with nothing that serves speed.
#[derive(Debug)]
struct PlainPoisson(f64);

impl Univariate for PlainPoisson {
    const NAME: &'static str = "plain_poisson";
    const KEYS: &'static [&'static str] = &["rates"];
    const LINKS: &'static [Link] = &[Link::Log];
    const DOMAIN: Domain = Domain::COUNT;
    const MEAN: Option<(usize, MeanLink)> = Some((0, MeanLink::Multiply));

    type Sums = [f64; 1];

    fn new(parameters: &[f64]) -> Result<Self, (&'static str, &'static str)> {
        Ok(Self(parameters[0]))
    }

    fn log_density(&self, count: f64, _: f64) -> f64 {
        assert!(count >= 0.0, "a family is given no missing value");
        count * self.0.ln() - self.0 - (1..=count as u32).map(|factor| f64::from(factor).ln()).sum::<f64>()
    }

    fn mean(&self) -> Option<f64> {
        Some(self.0)
    }

    fn sample(&self, _: &mut Random) -> f64 {
        self.0.round()
    }

    fn guess(column: &Summary) -> Vec<f64> {
        vec![column.mean]
    }

    fn terms(&self, count: f64) -> [f64; 1] {
        [count]
    }

    fn maximise(&self, [mean]: [f64; 1], estimate: &mut Estimate<'_, '_>) {
        estimate.set("rates", mean);
    }

    fn gradient(&self, [mean]: [f64; 1]) -> Option<Vec<f64>> {
        Some(vec![mean / self.0 - 1.0])
    }

    fn information(&self) -> f64 {
        self.0
    }
}

#[test]
fn a_family_without_the_methods_for_speed_gives_the_same_regression() {
    let families = [FamilyType::named("poisson").unwrap(), FamilyType::of::<Independent<PlainPoisson>>()];
    let [built_in, plain] = families.map(|family| {
        emitting(
            Emission::new(family).with("rates", [0.3, 1.5]).effect("x", [0.4, -0.2]).exposure("amount").zeros([0.1; 2]),
        )
    });
    let data = super::covariates::simulate(&built_in, 700, 1);
    let [built_in, plain] =
        [built_in, plain].map(|model| fit(Trainer::from_model(model).iterations(5).tolerance(0.0), [&data]));
    assert_close(&plain.history, &built_in.history, 1e-12, "history");
}

#[test]
fn a_count_has_the_same_bits_whether_it_is_computed_or_looked_up() {
    let trials = hmm_model::Parameter::Word("amount".into());
    let beta_binomial = Emission::new(FamilyType::named("beta_binomial").unwrap()).with("trials", trials);
    let emissions =
        [Emission::negative_binomial([300], [3]), beta_binomial.with("probabilities", [0.3]).with("precisions", [6])];
    for emission in emissions {
        let model = one_state(emission.clone());
        let data = super::covariates::simulate(&model, 5000, 1);
        let few: Vec<Values> = super::covariates::simulate(&model, 9, 2);
        // A new model has met too few counts for a table to pay. The other one has filled its tables.
        let fresh = one_state(emission);
        logs(&model, &data);
        gradient(&model, &data);
        assert_eq!((logs(&fresh, &few), gradient(&fresh, &few)), (logs(&model, &few), gradient(&model, &few)));
    }
}

#[test]
fn columns_of_counts_add_up_alike_whichever_of_them_have_tables() {
    // Counts near a million get no table. Five states need more than one vector.
    for scales in [[2.0, 7.0, 30.0], [2.0, 1e6, 30.0], [1e6, 7.0, 30.0]] {
        let model_of = |scales: &[f64]| {
            let rates: Vec<Vec<f64>> =
                (1..=5).map(|state| scales.iter().map(|scale| scale * f64::from(state)).collect()).collect();
            let builder = Model::builder(["a", "b", "c", "d", "e"]).start([0.2; 5]).transitions([[0.2; 5]; 5]);
            builder.emission(Emission::poisson(rates)).build().unwrap()
        };
        let model = model_of(&scales);
        let data = model.sample(2003, 1).columns;
        let mut sums = vec![0.0; 5 * 2003];
        for (column, scale) in data.chunks(1).zip(scales) {
            sums.iter_mut().zip(logs(&model_of(&[scale]), &column.to_vec())).for_each(|(sum, log)| *sum += log);
        }
        for block in [1, 7, 8, 13, 1000] {
            assert_eq!(super::logs_in_blocks(&model.bind(&data).unwrap(), block), sums, "{scales:?} by {block}");
        }
    }
}

#[test]
fn a_block_of_no_counts_leaves_the_next_one_right() {
    let model = one_state(Emission::poisson(vec![vec![3.0]]));
    let (family, data) = (model.parts()[0].family(), [Values::Numbers(vec![0.0])]);
    let (mut logs, mut scratch) = ([f64::NAN], Vec::new());
    family.log_densities(data[..].into(), 0..0, &mut [], &mut scratch);
    family.log_densities(data[..].into(), 0..1, &mut logs, &mut scratch);
    assert!((logs[0] + 3.0).abs() < 1e-14, "{logs:?}");
}
