//! Every number of states has its own panels, tiles and leftovers, which differ between instruction sets.

use hmm_core::{Chain, LogLikelihoods, Plan, Source, Symbols, Table, Transitions};
use hmm_simd::Isa;
use markova::model::Array;
use markova::{Emission, Hmm, Model, Planner, Sequence, Trainer, Values};

use crate::{assert_close, noise};

/// Numbers below 2 to the power of `bits` that look random.
fn numbers(bits: usize, length: usize) -> Vec<u32> {
    noise(bits * length).chunks(bits).map(|bits| bits.iter().fold(0, |number, bit| 2 * number + bit)).collect()
}

/// Rows that each sum to 1.
fn distributions(rows: usize, columns: usize) -> Vec<f64> {
    let mut weights: Vec<f64> = numbers(7, rows * columns).iter().map(|&number| f64::from(number + 1)).collect();
    for row in weights.chunks_mut(columns) {
        let total: f64 = row.iter().sum();
        row.iter_mut().for_each(|weight| *weight /= total);
    }
    weights
}

#[test]
fn every_number_of_states_agrees_with_the_scalar_backend() {
    let symbols = numbers(2, 4096 * 21);
    for states in (2..=35).chain([49, 53]) {
        let transitions = Transitions::dense(states, &distributions(states, states)).unwrap();
        let chain = Chain::new(&distributions(1, states), transitions, None).unwrap();
        let table = Table::new(states, distributions(4, states)).unwrap();
        // Up to 20 states, the long sequence is enough for its symbols to be looked up together.
        let long = &symbols[..if states <= 20 { 4096 * (states + 1) } else { 8000 }];
        let reads = (0..21).map(|read| &symbols[read * 100..][..31 + 3 * read]).collect();
        for sequences in [vec![long], reads, vec![&symbols[..77]]] {
            let sources: Vec<Symbols> = sequences.iter().map(|index| Symbols::new(&table, index).unwrap()).collect();
            let sources: Vec<&dyn Source> = sources.iter().map(|source| source as &dyn Source).collect();
            let answers = |plan: Plan| {
                let mut posteriors = vec![f64::NAN; plan.cells(&sources).unwrap()];
                plan.posteriors_into(&sources, &mut posteriors).unwrap();
                let counts = plan.expect(&sources, || (), |(), _, _| {}, |()| {}).unwrap();
                (plan.score(&sources).unwrap(), posteriors, counts.edges, plan.viterbi(&sources).unwrap())
            };
            let (scores, posteriors, edges, paths) = answers(hmm_scaled::plan(&chain));
            for isa in Isa::available() {
                let found = answers(hmm_simd::plan_for(&chain, isa));
                assert_close(&found.0, &scores, 1e-11);
                assert_close(&found.1, &posteriors, 1e-11);
                assert_close(&found.2, &edges, 1e-11);
                let is_same = found.3.iter().zip(&paths).all(|(a, b)| a.states == b.states);
                assert!(is_same, "{states} states on {}", isa.name());
            }
        }
    }
}

#[test]
fn dense_states_that_fell_far_behind_come_back_with_all_their_digits() {
    const STEPS: usize = 80;
    for (states, early) in [(12, 5), (16, 8), (21, 11), (33, 13)] {
        // The early states lead to the late ones, and nothing leads back.
        let mut matrix = distributions(states, states);
        matrix.chunks_mut(states).skip(early).for_each(|row| row[..early].fill(0.0));
        let chain = Chain::new(&distributions(1, states), Transitions::dense(states, &matrix).unwrap(), None).unwrap();
        for gap in [20.0, 23.0, 26.0, 500.0] {
            let log = |cell: usize| match (cell % states < early, cell / states < STEPS / 2) {
                (true, true) => -gap,
                (false, false) => -gap - 1.0,
                _ => 0.0,
            };
            let logs: Vec<f64> = (0..STEPS * states).map(log).collect();
            let source = LogLikelihoods::new(states, &logs).unwrap();
            let answers = |plan: &Plan| {
                let mut posteriors = vec![f64::NAN; logs.len()];
                plan.posteriors_into(&[&source], &mut posteriors).unwrap();
                (plan.score(&[&source]).unwrap(), posteriors)
            };
            let (score, posteriors) = answers(&hmm_logspace::plan(&chain));
            assert!(posteriors[(STEPS - 1) * states..][..early].iter().sum::<f64>() > 0.5);
            for isa in Isa::available() {
                let plan = hmm_simd::plan_for(&chain, isa);
                let found = answers(&plan);
                assert!(plan.activity().fallback_steps > 0);
                assert_close(&found.0, &score, 1e-12);
                assert_close(&found.1, &posteriors, 1e-12);
            }
        }
    }
}

#[test]
fn the_counts_of_symbols_are_the_sums_of_their_posteriors() {
    let symbols = numbers(2, 20_003);
    let columns = vec![Values::ByteCodes(symbols.iter().map(|&symbol| symbol as u8).collect())];
    let sequence = Sequence::from(&columns);
    for states in (2..=9).chain([16]) {
        let model = |emissions: Vec<f64>| {
            Model::builder((0..states).map(|state| state.to_string()))
                .start(distributions(1, states))
                .transitions(Array::from_shape(&[states, states], distributions(states, states)))
                .emission(Emission::dna(Array::from_shape(&[states, 4], emissions)))
                .build()
                .unwrap()
        };
        let before = model(distributions(states, 4));
        let posteriors = Hmm::new(before.clone()).posterior(sequence).unwrap().probabilities;
        let mut expected = vec![0.0; states * 4];
        for (row, &symbol) in posteriors.as_slice().chunks(states).zip(&symbols) {
            (0..states).for_each(|state| expected[4 * state + symbol as usize] += row[state]);
        }
        for row in expected.chunks_mut(4) {
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|count| *count /= total);
        }
        let statistics = Planner::default().count(&before, [sequence], None).unwrap();
        let after = Trainer::from_model(before).maximise(&statistics).unwrap();
        assert_close(after.parts()[0].parameters().numbers("probabilities").unwrap().values(), &expected, 1e-11);
    }
}
