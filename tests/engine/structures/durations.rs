use markova::Durations;

use super::*;

const LEVELS: [f64; 3] = [0.0, 1.5, 3.0];
const START: [f64; 3] = [0.5, 0.3, 0.2];
const NEXT: [[f64; 3]; 3] = [[0.0, 0.7, 0.3], [0.4, 0.0, 0.6], [0.9, 0.1, 0.0]];
const MEANS: [f64; 3] = [2.5, 1.4, 4.0];
const SIZES: [f64; 3] = [0.4, 3.0, 20.0];

fn model(durations: Durations) -> Model {
    let builder = Model::builder(["a", "b", "c"]).start(START).transitions(NEXT).durations(durations);
    builder.emission(Emission::gaussian(LEVELS, [1.0; 3])).build().unwrap()
}

/// The log probability that a stay has so many steps after its first.
fn log_stay(extra: usize, mean: f64, size: Option<f64>) -> f64 {
    let (count, mean) = (extra as f64, mean - 1.0);
    let rest = match size {
        None => count * mean.ln() - mean,
        Some(size) => {
            let ways = libm::lgamma(count + size) - libm::lgamma(size);
            ways + size * (size / (size + mean)).ln() + count * (mean / (size + mean)).ln()
        }
    };
    rest - libm::lgamma(count + 1.0)
}

#[test]
fn every_answer_is_that_of_enumerating_the_paths() {
    let values = [0.3, -0.2, 1.9, 2.8, 3.3, 0.9, 0.1];
    for sizes in [None, Some(SIZES)] {
        let stay = |state: usize, extra| log_stay(extra, MEANS[state], sizes.map(|sizes| sizes[state])).exp();
        let joint = |path: &[usize]| {
            let runs: Vec<&[usize]> = path.chunk_by(|a, b| a == b).collect();
            let whole = |pair: &[&[usize]]| stay(pair[0][0], pair[0].len() - 1) * NEXT[pair[0][0]][pair[1][0]];
            let last = runs[runs.len() - 1];
            let censored: f64 = (last.len() - 1..2000).map(|extra| stay(last[0], extra)).sum();
            let emitted: f64 =
                path.iter().zip(values).map(|(&state, value)| normal_density(value, LEVELS[state])).product();
            START[path[0]] * runs.windows(2).map(whole).product::<f64>() * censored * emitted
        };
        let model = model(sizes.map_or(Durations::poisson(MEANS), |sizes| Durations::negative_binomial(MEANS, sizes)));
        assert_enumerated(&model, (&values).into(), joint);
        assert_streams(&model, (&values).into());
        assert_close(&[model.durations().unwrap().probability(2, 3)], &[stay(2, 2)], 1e-14);
    }
}

#[test]
fn a_size_of_one_gives_the_plain_chain() {
    let model = model(Durations::negative_binomial([8.0, 20.0, 3.0], [1.0; 3]));
    let row = |from: usize, mean: f64| {
        std::array::from_fn::<_, 3, _>(|to| NEXT[from][to] / mean + f64::from(from == to) * (1.0 - 1.0 / mean))
    };
    let plain = Model::builder(["a", "b", "c"]).start(START).transitions([row(0, 8.0), row(1, 20.0), row(2, 3.0)]);
    let data = model.sample(6000, 1).columns;
    let plain = plain.emission(Emission::gaussian(LEVELS, [1.0; 3])).build().unwrap();
    let residuals = |model: &Model| {
        let hmm = markova::Hmm::new(model.clone());
        hmm.residuals(Sequence::from(&data).slice(0..300), markova::Residuals::Forecast).unwrap().remove(0).unwrap()
    };
    assert_close(&residuals(&model), &residuals(&plain), 1e-9);
    assert_same_answers(&model, (&data).into(), plain, (&data).into());
}

#[test]
fn a_stay_far_beyond_its_mean_is_not_cut_short() {
    let builder = Model::builder(["a", "b"]).start([1.0, 0.0]).transitions([[0, 1], [1, 0]]);
    let builder = builder.emission(Emission::categorical(["x", "y"], [[1, 0], [0, 1]]));
    let letters = "x".repeat(700) + "y";
    for size in [None, Some(0.3), Some(5.0)] {
        let durations =
            size.map_or(Durations::poisson([3.0; 2]), |size| Durations::negative_binomial([3.0; 2], [size; 2]));
        for hmm in on_each_backend(builder.clone().durations(durations).build().unwrap()) {
            let scores = [hmm.score(letters.as_str()).unwrap(), hmm.viterbi(letters.as_str()).unwrap().log_probability];
            assert_close(&scores, &[log_stay(699, 3.0, size); 2], 1e-11);
        }
    }
}

#[test]
fn simulated_stays_have_their_distribution() {
    let states = model(Durations::negative_binomial(MEANS, SIZES)).sample(200_000, 1).states;
    for state in 0..3 {
        let stays: Vec<usize> =
            states.chunk_by(|a, b| a == b).filter(|run| run[0] == state as u32).map(<[u32]>::len).collect();
        for extra in 0..4 {
            let share = stays.iter().filter(|&&steps| steps == extra + 1).count() as f64 / stays.len() as f64;
            assert!((share - log_stay(extra, MEANS[state], Some(SIZES[state])).exp()).abs() < 0.012);
        }
    }
}

/// The probability of a path whose stays are Poisson with the means `MEANS`, less the factor of its last stay.
fn before_last_stay(path: &[usize], next: [[f64; 3]; 3]) -> f64 {
    let runs: Vec<&[usize]> = path.chunk_by(|a, b| a == b).collect();
    let stay = |run: &[usize]| log_stay(run.len() - 1, MEANS[run[0]], None).exp();
    runs.windows(2).map(|pair| stay(pair[0]) * next[pair[0][0]][pair[1][0]]).product()
}

fn last_stay(path: &[usize]) -> (usize, usize) {
    let run = path.chunk_by(|a, b| a == b).next_back().unwrap();
    (run[0], run.len() - 1)
}

fn emitted(path: &[usize], values: &[f64]) -> f64 {
    path.iter().zip(values).map(|(&state, &value)| normal_density(value, LEVELS[state])).product()
}

#[test]
fn left_to_right_goes_with_durations_and_an_end() {
    let values = [0.3, -0.2, 1.9, 1.1, 3.3, 2.9, 2.1];
    let builder = Model::builder(["a", "b", "c"]).start([1, 0, 0]).durations(Durations::poisson(MEANS));
    let builder = builder.emission(Emission::gaussian(LEVELS, [1.0; 3]));

    let (next, end) = ([[0.0, 0.8, 0.2], [0.0, 0.0, 0.9], [0.0; 3]], [0.0, 0.1, 1.0]);
    let ending = builder.clone().transitions(next).end(end).build().unwrap();
    assert_enumerated(&ending, (&values).into(), |path| {
        let (state, extra) = last_stay(path);
        let last = log_stay(extra, MEANS[state], None).exp() * end[state];
        f64::from(path[0] == 0) * before_last_stay(path, next) * last * emitted(path, &values)
    });
    let lengths = (0..4000).map(|seed| ending.sample(1000, seed).states.len() as f64 / 4000.0);
    assert_close(&[lengths.sum()], &[2.5 + 0.8 * 1.4 + 0.92 * 4.0], 0.02);

    let next = [[0.0, 0.8, 0.2], [0.0, 0.0, 1.0], [0.0, 0.0, 1.0]];
    let absorbed = builder.transitions(next).build().unwrap();
    assert_enumerated(&absorbed, (&values).into(), |path| {
        let (state, extra) = last_stay(path);
        let censored: f64 = (extra..200).map(|extra| log_stay(extra, MEANS[state], None).exp()).sum();
        let last = if state == 2 { 1.0 } else { censored };
        f64::from(path[0] == 0) * before_last_stay(path, next) * last * emitted(path, &values)
    });
    assert_streams(&absorbed, (&[[0.0, 1.5].as_slice(), &[3.0; 1100]].concat()).into());
}

#[test]
fn durations_go_with_silent_states() {
    let edges = [(0, 3, 1.0), (1, 0, 0.4), (1, 2, 0.6), (2, 0, 0.9), (2, 1, 0.1), (3, 1, 0.7), (3, 2, 0.3)];
    let builder = model(Durations::poisson(MEANS)).to_builder().silent(["hub"]);
    let data = model(Durations::poisson(MEANS)).sample(3000, 1).columns;
    let by_hub = builder.clone().edges(edges).build().unwrap();
    assert_same_answers(&by_hub, (&data).into(), model(Durations::poisson(MEANS)), (&data).into());
    let returning = builder.edges(edges[..6].iter().copied().chain([(3, 0, 0.3)])).build();
    assert!(returning.unwrap_err().to_string().contains("cannot follow itself"));
}

#[test]
fn durations_go_with_hamiltons_form() {
    let values = [0.3, -0.2, 1.9, 2.8, 3.3, 0.9];
    let emission = Emission::gaussian(LEVELS, [1.0; 3]).lags([[0.5]; 3]).about_means();
    let builder = Model::builder(["a", "b", "c"]).start(START).transitions(NEXT).durations(Durations::poisson(MEANS));
    let model = builder.emission(emission).build().unwrap();
    assert_enumerated(&model, (&values).into(), |path| {
        let (state, extra) = last_stay(path);
        let censored: f64 = (extra..200).map(|extra| log_stay(extra, MEANS[state], None).exp()).sum();
        let mean = |step: usize| LEVELS[path[step]] + 0.5 * (values[step - 1] - LEVELS[path[step - 1]]);
        let emitted: f64 = (1..values.len()).map(|step| normal_density(values[step], mean(step))).product();
        START[path[0]] * before_last_stay(path, NEXT) * censored * emitted
    });
    assert_streams(&model, (&values).into());
}
