//! Sampled paths, ranked paths and beam search.

use std::array::from_fn;
use std::collections::HashMap;
use std::f64::consts::TAU;

use hmm_compare::Enumeration;
use markova::engine::{self, Layout};
use markova::{Emission, Error, Hmm, Model, Sequence};

use crate::{assert_close, noise, on_each_backend, one_way};

/// Three states, with a forbidden move and end probabilities.
fn triangle() -> Model {
    let builder = Model::builder(["a", "b", "c"]).start([0.5, 0.3, 0.2]).end([0.1, 0.0, 0.3]);
    let builder = builder.transitions([[0.5, 0.4, 0.0], [0.2, 0.3, 0.5], [0.3, 0.1, 0.3]]);
    builder.emission(Emission::categorical(["0", "1"], [[0.8, 0.2], [0.5, 0.5], [0.3, 0.7]])).build().unwrap()
}

#[test]
fn whole_paths_are_drawn_as_often_as_they_are_probable() {
    const DRAWS: usize = 40_000;
    let (model, codes) = (triangle(), [0u32, 1, 1, 0]);
    let oracle = Enumeration::new(model.chain(), &model.bind(&codes).unwrap());
    for hmm in on_each_backend(model.clone()) {
        let mut tally = HashMap::new();
        hmm.sample_paths(&codes, DRAWS, 11)
            .unwrap()
            .into_iter()
            .for_each(|path| *tally.entry(path).or_insert(0.0) += 1.0);
        let mut chi_square = 0.0;
        for (path, share) in oracle.weighted() {
            let expected = share * DRAWS as f64;
            chi_square += (tally.remove(path).unwrap_or(0.0) - expected).powi(2) / expected;
        }
        assert!(tally.is_empty(), "impossible paths were drawn: {tally:?}");
        let freedom = oracle.ranked().len() as f64 - 1.0;
        assert!(
            chi_square < freedom + 4.0 * (2.0 * freedom).sqrt(),
            "χ² = {chi_square} on {freedom} degrees of freedom"
        );
    }
}

#[test]
fn a_seed_draws_the_same_paths_on_every_backend_and_layout() {
    let (codes, hmm) = (noise(3000), Hmm::new(triangle()));
    let expected = hmm.sample_paths(&codes, 3, 5).unwrap();
    assert_ne!(hmm.sample_paths(&codes, 3, 6).unwrap(), expected);
    on_each_backend(triangle()).for_each(|hmm| assert_eq!(hmm.sample_paths(&codes, 3, 5).unwrap(), expected));
    let [whole, cut] = [4000, 7].map(|block| {
        let plan = hmm.plan().clone().with_layout(Layout { block: Some(block), ..Layout::default() });
        let mut uniforms = (0..).map(|at| (f64::from(at) * 0.618_033_988_749).fract());
        plan.sample_paths(&hmm.model().bind(&codes).unwrap(), 2, &mut || uniforms.next().unwrap()).unwrap()
    });
    assert_eq!(whole, cut);
}

#[test]
fn sampling_keeps_the_state_that_scaling_drops() {
    let codes = [vec![0u32], vec![1; 400], vec![0; 800]].concat();
    for hmm in on_each_backend(one_way([[0.9, 0.1], [0.1, 0.9]])) {
        assert!(hmm.sample_paths(&codes, 5, 1).unwrap().iter().all(|path| path[..1000] == [0; 1000]));
    }
}

#[test]
fn long_sequences_rank_their_paths_and_a_wide_beam_finds_the_first() {
    let codes = noise(5000);
    let expected = Hmm::new(triangle()).best_paths(&codes, 6).unwrap();
    assert!(expected.is_sorted_by(|a, b| a.log_probability >= b.log_probability && a.states != b.states));
    for hmm in on_each_backend(triangle()) {
        assert_eq!(hmm.best_paths(&codes, 6).unwrap(), expected);
        let (viterbi, beam) = (hmm.viterbi(&codes).unwrap(), hmm.beam_search(&codes, 3).unwrap());
        assert!(viterbi.states == expected[0].states && beam.states == viterbi.states);
        assert_close(&[beam.log_probability], &[viterbi.log_probability], 1e-13);
    }
}

#[test]
fn a_narrow_beam_is_approximate_and_says_when_it_runs_out() {
    let hmm = Hmm::new(one_way([[0.95, 0.05], [0.1, 0.9]]));
    let codes = [0u32, 1, 0, 0, 0];
    assert_eq!(hmm.viterbi(&codes).unwrap().states, [0; 5]);
    assert_eq!(hmm.beam_search(&codes, 1).unwrap().states, [0, 1, 1, 1, 1]);
    let exhausted = Hmm::new(one_way([[0.95, 0.05], [0.0, 1.0]])).beam_search(&codes, 1);
    assert!(matches!(exhausted, Err(Error::Inference(engine::Error::BeamExhausted { position: 3 }))), "{exhausted:?}");
}

#[test]
fn a_gaussian_path_scores_the_densities_of_its_own_states() {
    const STATES: usize = 5;
    const COLUMNS: usize = 7;
    let means: [[f64; COLUMNS]; STATES] = from_fn(|state| from_fn(|column| ((state * 3 + column) % 4) as f64));
    let variances: [[f64; COLUMNS]; STATES] = from_fn(|state| from_fn(|column| 1.0 + (state + column) as f64 / 8.0));
    let matrices: [[[f64; COLUMNS]; COLUMNS]; STATES] =
        from_fn(|state| from_fn(|i| from_fn(|j| if i == j { variances[state][i] } else { 0.0 })));
    let mut rows: Vec<f64> = noise(3 * 2000 * COLUMNS).chunks(3).map(|bits| bits.iter().sum::<u32>().into()).collect();
    rows[1234] = f64::NAN;
    let density = |state: u32, row: &[f64]| -> f64 {
        let terms = row.iter().zip(means[state as usize]).zip(variances[state as usize]);
        let terms = terms.map(|((x, mean), variance)| -((x - mean).powi(2) / variance + (TAU * variance).ln()) / 2.0);
        terms.filter(|term| !term.is_nan()).sum()
    };
    for emission in [Emission::gaussian(means, variances), Emission::full_gaussian(means, matrices)] {
        let builder = Model::builder(["a", "b", "c", "d", "e"]).start([0.2; STATES]);
        let emission = emission.columns((0..COLUMNS).map(|column| format!("x{column}")));
        let hmm = Hmm::new(builder.transitions([[0.2; STATES]; STATES]).emission(emission).build().unwrap());
        let path = hmm.viterbi(Sequence::from_rows(&rows, COLUMNS)).unwrap();
        let terms = path.states.iter().zip(rows.chunks(COLUMNS)).map(|(&state, row)| density(state, row) + 0.2f64.ln());
        assert_close(&[path.log_probability], &[terms.sum()], 1e-12);
    }
}
