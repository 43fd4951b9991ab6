//! Adds a kind of chain, and gets fitting, standard errors, simulation and a model file for it.
//!
//! Along a chromosome, markers that lie close together tend to share their copy number. Over a distance d this chain
//! keeps its state with the probability ρ = exp(−d / length), and otherwise draws the next from its row:
//!
//! ```text
//! P(i, j) = ρ [i = j] + (1 − ρ) aᵢⱼ
//! ```
//!
//! Run it with `cargo run --example custom_chain`.

use std::io::Cursor;
use std::sync::Arc;

use markova::engine::{Buffer, Chain, Transitions};
use markova::io::{Input, model_to_json, read_model_with_kind};
use markova::model::{
    ChainCounts, ChainGradient, ChainParameter, Error, Layout, Link, Parameters, Result, RunningChain, Slope, Steps,
    TransitionModel,
};
use markova::{Emission, Estimates, Fit, Hmm, Model, Trainer};

#[derive(Debug)]
struct Decay {
    length: f64,
}

impl Decay {
    /// Makes the kind from its keys in a model file.
    fn read(_name: &str, keys: &Parameters) -> Result<Arc<dyn TransitionModel>> {
        match keys.numbers("length").map(|array| array.values()) {
            Some(&[length]) if length > 0.0 => Ok(Arc::new(Self { length })),
            _ => Err(Error::Invalid("kind.length: give one number above 0".into())),
        }
    }

    /// Splits the probability of an edge over a distance in two: keeping the state, and drawing from the row.
    fn routes(&self, (from, to, probability): (usize, usize, f64), distance: f64) -> [f64; 2] {
        let draws = -(-distance / self.length).exp_m1();
        [if from == to { 1.0 - draws } else { 0.0 }, draws * probability]
    }
}

impl TransitionModel for Decay {
    fn name(&self) -> &'static str {
        "decay"
    }

    fn parameters(&self) -> Vec<ChainParameter<'_>> {
        vec![ChainParameter::new("length", Link::Log, Layout::Single, std::slice::from_ref(&self.length))]
    }

    fn with_parameters(&self, _: &mut Chain, values: &[Vec<f64>]) -> Result<Arc<dyn TransitionModel>> {
        Ok(Arc::new(Self { length: values[0][0] }))
    }

    fn needs_distances(&self) -> bool {
        true
    }

    fn transitions_at(&self, chain: &Chain, _: &[f64], distance: f64) -> Result<Transitions> {
        let edges = chain.transitions().edges().map(|edge| (edge.0, edge.1, self.routes(edge, distance).iter().sum()));
        Ok(Transitions::sparse(chain.states(), edges)?)
    }

    fn running_chain(&self, chain: &Chain) -> Result<RunningChain> {
        if (0..chain.states()).any(|state| chain.transitions().edge_number(state, state).is_none()) {
            return Err(Error::Invalid("transitions: under decay the diagonal must be above 0".into()));
        }
        Ok(RunningChain::new(Chain::new(chain.start(), self.transitions_at(chain, &[], 1.0)?, None)?.varying()))
    }

    fn mean_stay(&self, running: &Chain, state: usize) -> f64 {
        // The running chain is for a distance of 1, over which 1 − ρ of the row is drawn from.
        let leaving = -running.transitions().log(state, state).exp_m1() / -(-1.0 / self.length).exp_m1();
        self.length / leaving
    }

    fn write_logs(&self, chain: &Chain, steps: &Steps<'_>, buffer: &mut Buffer) {
        buffer.logs.clear();
        for edge in chain.transitions().edges() {
            buffer.logs.extend(steps.distances().map(|distance| self.routes(edge, distance).iter().sum::<f64>().ln()));
        }
    }

    /// The draws along each edge, and then the score and the information of the log of the length.
    fn statistics(&self, chain: &Chain) -> usize {
        chain.transitions().edge_count() + 2
    }

    fn accumulate(&self, chain: &Chain, steps: &Steps<'_>, pairs: &[f64], sums: &mut [f64], _: &mut Vec<f64>) {
        let (draws, of_length) = sums.split_at_mut(chain.transitions().edge_count());
        let each_step = steps.distances().zip(pairs.chunks_exact(draws.len()));
        for (distance, pairs) in each_step.filter(|(distance, _)| *distance > 0.0) {
            let lengths = distance / self.length;
            let odds_of_keeping = 1.0 / lengths.exp_m1();
            for ((edge, pair), draws) in chain.transitions().edges().zip(pairs).zip(&mut *draws) {
                let [kept, drawn] = self.routes(edge, distance);
                let drew = pair * drawn / (kept + drawn);
                *draws += drew;
                of_length[0] += lengths * (pair - drew - drew * odds_of_keeping);
            }
            of_length[1] += lengths * lengths * odds_of_keeping;
        }
    }

    fn edge_counts(&self, moves: Vec<f64>, sums: &[f64]) -> Vec<f64> {
        sums[..moves.len()].to_vec()
    }

    fn gradient(&self, counts: &ChainCounts<'_>) -> ChainGradient {
        let of_length = &counts.sums[counts.edges.len()..];
        let mut gradient = ChainGradient::of_rows(counts);
        gradient.parameters.push(vec![Slope { derivative: of_length[0] / self.length, information: of_length[1] }]);
        gradient
    }
}

fn copy_number(length: f64, transitions: [[f64; 2]; 2]) -> Result<Model> {
    Model::builder(["normal", "gain"])
        .start([0.5, 0.5])
        .transitions(transitions)
        .along("position")
        .kind(Arc::new(Decay { length }))
        .emission(Emission::gaussian([0.0, 0.6], [0.04, 0.04]))
        .build()
}

/// Fits a rough model to markers that were simulated with a length of 40. The fitted model passes through its file.
fn recover() -> markova::Result<(Fit, Estimates)> {
    let positions: Vec<f64> =
        (0..8000).map(|marker| f64::from(marker / 4 * 200 + [0, 5, 15, 50][marker as usize % 4])).collect();
    let truth = copy_number(40.0, [[0.8, 0.2], [0.6, 0.4]])?;
    let markers = truth.sampler(1).take_given(&positions)?.columns;

    let fit = markova::fit(&Trainer::from_model(copy_number(300.0, [[0.5, 0.5]; 2])?), [&markers])?;
    let file = Input::new("copy-number.json", Cursor::new(model_to_json(&fit.model)))?;
    let loaded = read_model_with_kind(file, &[], &Decay::read)?;
    Ok((fit, Hmm::new(loaded).estimates([&markers])?))
}

fn main() -> markova::Result<()> {
    let (fit, estimates) = recover()?;
    println!("{fit}");
    for quantity in estimates.quantities().iter().filter(|quantity| quantity.parameter == "length") {
        println!("length {:.1}, with the interval {:.1?}", quantity.value.estimate, quantity.value.interval);
    }
    Ok(())
}

#[test]
fn the_length_is_recovered_with_its_interval() {
    let (fit, estimates) = recover().unwrap();
    assert_eq!((fit.status, fit.parameters), (markova::Status::Converged, 8));
    let length = estimates.quantities().iter().find(|quantity| quantity.parameter == "length").unwrap().value;
    let [low, high] = length.interval.unwrap();
    assert!(estimates.note().is_none() && low < 40.0 && 40.0 < high && high < 1.5 * low, "{length:?}");
}

#[test]
fn a_reader_that_lacks_the_kind_says_so() {
    let file = model_to_json(&copy_number(40.0, [[0.5, 0.5]; 2]).unwrap());
    let error = markova::io::read_model(Input::new("m.json", Cursor::new(file)).unwrap()).unwrap_err();
    assert!(error.to_string().contains("\"decay\" is not built in"), "{error}");
}

#[test]
fn stays_are_distances_and_an_end_is_refused() {
    let model = copy_number(0.04, [[0.8, 0.2], [0.6, 0.4]]).unwrap();
    assert!((model.mean_stay(0) - 0.2).abs() < 1e-12);
    let ending = model.to_builder().transitions([[0.7, 0.2], [0.6, 0.3]]).end([0.1, 0.1]).build();
    assert!(ending.unwrap_err().to_string().contains("no end"));
}
