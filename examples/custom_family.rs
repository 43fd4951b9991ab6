//! Adds a family from outside the library: exponential waiting times.
//!
//! It then works as the built-in ones do, in simulation, training, decoding and the model file.
//!
//! ```sh
//! cargo run --release --example custom_family
//! ```

use std::io::Cursor;

use markova::io::{Input, model_to_json, read_model_with};
use markova::model::{Domain, Estimate, FamilyType, Independent, Link, Random, Summary, Univariate};
use markova::{Emission, Hmm, Model, Template, Trainer};
use rand::RngExt;

#[derive(Debug)]
struct Exponential {
    rate: f64,
}

impl Univariate for Exponential {
    const NAME: &'static str = "exponential";
    const KEYS: &'static [&'static str] = &["rates"];
    const LINKS: &'static [Link] = &[Link::Log];
    const DOMAIN: Domain = Domain::POSITIVE;

    type Sums = [f64; 1];

    fn new(parameters: &[f64]) -> Result<Self, (&'static str, &'static str)> {
        if parameters[0] > 0.0 { Ok(Self { rate: parameters[0] }) } else { Err(("rates", "above 0")) }
    }

    fn log_density(&self, wait: f64, _: f64) -> f64 {
        self.rate.ln() - self.rate * wait
    }

    fn mean(&self) -> Option<f64> {
        Some(1.0 / self.rate)
    }

    fn sample(&self, random: &mut Random) -> f64 {
        -random.sample::<f64, _>(rand::distr::Open01).ln() / self.rate
    }

    fn guess(column: &Summary) -> Vec<f64> {
        vec![if column.mean > 0.0 { 1.0 / column.mean } else { 1.0 }]
    }

    fn terms(&self, wait: f64) -> [f64; 1] {
        [wait]
    }

    fn maximise(&self, [mean]: [f64; 1], estimate: &mut Estimate<'_, '_>) {
        estimate.set("rates", 1.0 / mean);
    }

    fn gradient(&self, [mean]: [f64; 1]) -> Option<Vec<f64>> {
        Some(vec![1.0 / self.rate - mean])
    }
}

/// Fits a model to simulated waits. Returns its file, and the share of states that it decodes rightly.
fn recover() -> markova::Result<(String, f64)> {
    let family = FamilyType::of::<Independent<Exponential>>();
    let truth = Model::builder(["busy", "quiet"])
        .stationary()
        .transitions([[0.98, 0.02], [0.05, 0.95]])
        .emission(Emission::new(family).with("rates", [5.0, 0.5]))
        .build()?;
    let sample = truth.sample(5000, 1);

    let fit = markova::fit(&Trainer::new(2).emission(Template::new(family)), [&sample.columns])?;
    let file = model_to_json(&fit.model);
    let loaded = read_model_with(Input::new("waits.json", Cursor::new(file.clone()))?, &[family])?;

    let path = Hmm::new(loaded).viterbi(&sample.columns)?;
    let right = path.states.iter().zip(&sample.states).filter(|(found, drawn)| found == drawn).count();
    Ok((file, right as f64 / sample.states.len() as f64))
}

fn main() -> markova::Result<()> {
    let (file, accuracy) = recover()?;
    println!("{file}{:.1}% of the states are decoded rightly", 100.0 * accuracy);
    Ok(())
}

#[test]
fn the_fitted_model_finds_the_states() {
    assert!(recover().unwrap().1 > 0.95);
}

#[test]
fn a_density_that_overflows_is_an_error() {
    let emission = Emission::new(FamilyType::of::<Independent<Exponential>>()).with("rates", [1e200]);
    let model = Model::builder(["only"]).start([1]).transitions([[1]]).emission(emission).build().unwrap();
    assert!(Hmm::new(model).score(&[1.0, 1e100]).unwrap_err().to_string().contains("position 2"));
}
