//! Models with covariates and lags through every question, against their formula and across backends.

use markova::model::Distribution;
use markova::{Observations, Sequence, StreamOptions, Values};

use super::*;

const MEANS: [f64; 2] = [-1.0, 1.5];
const VARIANCES: [f64; 2] = [0.8, 1.7];
const SLOPES: [f64; 2] = [0.5, -0.3];
const LAGS: [[f64; 2]; 2] = [[0.5, -0.2], [0.1, 0.3]];
const LEAVING: [f64; 2] = [0.1, 0.2];
const EFFECTS: [f64; 2] = [1.2, -0.8];
const CENTRE: f64 = 0.4;

fn lagged(about_means: bool) -> Emission {
    let emission = Emission::gaussian(MEANS, VARIANCES).lags(LAGS);
    if about_means { emission.about_means() } else { emission }
}

fn model(about_means: bool) -> Model {
    let builder = Model::builder(["a", "b"]).stationary().centre("x", CENTRE);
    let builder = builder.transitions([[1.0 - LEAVING[0], LEAVING[0]], [LEAVING[1], 1.0 - LEAVING[1]]]);
    let builder = builder.effect("x", [[0.0, EFFECTS[0]], [EFFECTS[1], 0.0]]);
    builder.emission(lagged(about_means).effect("x", SLOPES)).build().unwrap()
}

fn data(model: &Model, steps: usize) -> Vec<Values> {
    let x: Vec<f64> = (0..steps).map(|step| 2.0 * (1.0 + step as f64 * 0.9).sin()).collect();
    model.sampler(1).take_given(&x).unwrap().columns
}

/// P(path, data), straight from the manual's formulas.
fn joint(about_means: bool, data: Sequence<'_>, path: &[u32]) -> f64 {
    let y = data.numbers(0);
    let x = |step: usize| data.numbers(1)[step] - CENTRE;
    let state = |step: usize| path[step] as usize;
    let leaving = |step: usize, from: usize| {
        let odds = LEAVING[from] / (1.0 - LEAVING[from]) * (EFFECTS[from] * x(step)).exp();
        odds / (1.0 + odds)
    };
    let level = |step: usize| MEANS[state(step)] + SLOPES[state(step)] * x(step);
    let mut probability = leaving(0, 1 - state(0)) / (leaving(0, 0) + leaving(0, 1));
    for step in 1..path.len() {
        let leaves = leaving(step, state(step - 1));
        probability *= if path[step] == path[step - 1] { 1.0 - leaves } else { leaves };
    }
    for step in 2..path.len() {
        let earlier = |ago: usize| y[step - ago] - if about_means { level(step - ago) } else { 0.0 };
        let [first, second] = LAGS[state(step)];
        let residual = y[step] - level(step) - first * earlier(1) - second * earlier(2);
        let variance = VARIANCES[state(step)];
        probability *= (-residual * residual / (2.0 * variance)).exp() / (std::f64::consts::TAU * variance).sqrt();
    }
    probability
}

#[test]
fn every_answer_is_that_of_enumerating_the_paths() {
    const STEPS: usize = 8;
    for about_means in [false, true] {
        let data = data(&model(about_means), STEPS);
        let path = |bits: u32| (0..STEPS).map(|step| bits >> step & 1).collect::<Vec<u32>>();
        let mut paths: Vec<(Vec<u32>, f64)> =
            (0..1 << STEPS).map(|bits| (path(bits), joint(about_means, (&data).into(), &path(bits)))).collect();
        paths.sort_by(|a, b| b.1.total_cmp(&a.1));
        let total: f64 = paths.iter().map(|path| path.1).sum();
        let share = |holds: &dyn Fn(&[u32]) -> bool| {
            paths.iter().filter(|path| holds(&path.0)).map(|path| path.1).sum::<f64>() / total
        };
        let posteriors: Vec<f64> = (0..2 * STEPS).map(|at| share(&|path| path[at / 2] as usize == at % 2)).collect();
        let moves = [[0, 0], [0, 1], [1, 0], [1, 1]]
            .map(|pair| (1..STEPS).map(|step| share(&|path| path[step - 1..=step] == pair)).sum());

        for hmm in on_each_backend(model(about_means)) {
            assert_close(&[hmm.score(&data).unwrap()], &[total.ln()], 1e-12);
            assert_close(hmm.posterior(&data).unwrap().probabilities.as_slice(), &posteriors, 1e-12);
            assert_close(hmm.posterior_all([&data, &data]).unwrap()[1].probabilities.as_slice(), &posteriors, 1e-12);
            assert_close(&hmm.expected_counts([&data]).unwrap().edges, &moves, 1e-12);
            let mut read = Vec::new();
            let reading =
                hmm.read_posteriors([&data], |reader| Ok(reader.read(0, 0..STEPS, |row| read.extend_from_slice(row))?));
            assert_eq!(reading.map_err(|error: markova::Error| error.to_string()), Ok(()));
            assert_close(&read, &posteriors, 1e-12);
            let last: Vec<f64> = hmm
                .forward_lattice(&data)
                .unwrap()
                .row(STEPS - 1)
                .unwrap()
                .iter()
                .map(|log| log.exp() / total)
                .collect();
            assert_close(&last, &posteriors[2 * STEPS - 2..], 1e-12);

            assert_eq!(hmm.viterbi(&data).unwrap().states, paths[0].0);
            assert_eq!(hmm.beam_search(&data, 8).unwrap().states, paths[0].0);
            let likeliest: Vec<u32> = posteriors.chunks(2).map(|row| u32::from(row[1] > row[0])).collect();
            assert_eq!(hmm.posterior_path(&data).unwrap().states, likeliest);
            for (found, (path, probability)) in hmm.best_paths(&data, 5).unwrap().iter().zip(&paths) {
                assert_eq!(found.states, *path);
                assert_close(
                    &[found.log_probability, hmm.score_path(&data, path).unwrap()],
                    &[probability.ln(); 2],
                    1e-9,
                );
            }
            let drawn = hmm.sample_paths(&data, 2000, 1).unwrap();
            assert!((drawn.iter().filter(|path| path[3] == 0).count() as f64 / 2000.0 - posteriors[6]).abs() < 0.04);
            assert!(hmm.score(Observations::log_likelihoods(2, &[0.0; 4]).unwrap()).is_err());
        }
    }
}

#[test]
fn long_sequences_get_the_same_answers_in_lanes_and_as_streams() {
    const STEPS: usize = 30_000;
    for about_means in [false, true] {
        let data = data(&model(about_means), STEPS);
        let plain = Hmm::new(model(about_means)).with_backend(Backend::LogSpace).unwrap();
        let posterior = plain.posterior(&data).unwrap();
        let path = plain.viterbi(&data).unwrap().states;
        for hmm in on_each_backend(model(about_means)) {
            assert_close(
                hmm.posterior(&data).unwrap().probabilities.as_slice(),
                posterior.probabilities.as_slice(),
                1e-9,
            );
            assert_eq!(hmm.viterbi(&data).unwrap().states, path);
            assert!(hmm.plan().lanes() == 1 || hmm.activity().lane_steps > 0);

            let mut stream =
                hmm.stream_with(StreamOptions { undecided: Some(1000), ..StreamOptions::default() }).unwrap();
            let mut decided = Vec::new();
            for steps in [0..1, 1..2, 2..3, 3..700, 700..STEPS] {
                stream = hmm.resume(&stream.save()).unwrap();
                stream.push(Sequence::from(&data).slice(steps)).unwrap();
                decided.extend_from_slice(stream.decided());
            }
            decided.extend(stream.ending().unwrap().decided);
            assert_eq!(decided, path);
            assert_close(&[stream.log_likelihood()], &[posterior.log_likelihood], 1e-12);
            assert_close(stream.filtered(), posterior.probabilities.row(STEPS - 1).unwrap(), 1e-9);
            let error = stream.push(Sequence::row(&[1.0, f64::NAN])).unwrap_err();
            assert_eq!(error.position(), Some(STEPS + 1));
        }
    }
}

#[test]
fn a_forecast_is_the_distribution_that_scores_the_next_value() {
    for about_means in [false, true] {
        let builder = Model::builder(["a", "b"]).stationary().transitions([[0.9, 0.1], [0.2, 0.8]]);
        let hmm = Hmm::new(builder.emission(lagged(about_means)).build().unwrap());
        let mut stream = hmm.stream().unwrap();
        stream.push(&[0.3, -1.0, 2.0, 1.1]).unwrap();
        let saved = stream.save();
        let after = |value: f64| {
            let mut stream = hmm.resume(&saved).unwrap();
            stream.push(&[value]).unwrap();
            (stream.log_predictive().exp(), stream.forecast_mean(1).unwrap()[0].unwrap())
        };
        let next: Distribution<'_> = stream.forecast_observations(1).unwrap().remove(0).unwrap();
        assert_close(&[(next.cdf(0.5001).unwrap() - next.cdf(0.4999).unwrap()) / 0.0002], &[after(0.5).0], 1e-6);
        // Two steps on, the mean is that one step after each possible next value, weighted by its density.
        let integral: f64 =
            (-100..100).map(|at| after(f64::from(at) / 10.0)).map(|(density, mean)| density * mean / 10.0).sum();
        assert!((stream.forecast_mean(2).unwrap()[0].unwrap() - integral).abs() < 0.06);
    }
}
