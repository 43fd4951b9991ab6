//! Passes that are saved only on long sequences or large chains, beyond the suite's sizes.

use hmm_core::{Chain, Error, Layout, LogLikelihoods, Plan, Source, Span, Sum, Symbols, Table, Transitions};
use hmm_simd::Isa;

use crate::{assert_close, noise};

const STEPS: usize = 300_000;

fn passes(plan: &Plan) -> f64 {
    (plan.activity().lane_steps + plan.activity().single_steps) as f64 / STEPS as f64
}

/// Checks the posteriors and the E-step of a sticky chain against sweeps in both directions, and
/// returns how often the E-step went over the sequence.
fn smooths_as_two_sweeps_do(logs: &[f64]) -> f64 {
    let transitions = Transitions::dense(2, &[0.9999, 0.0001, 0.0002, 0.9998]).unwrap();
    let chain = Chain::new(&[0.3, 0.7], transitions, None).unwrap();
    let sources: [&dyn Source; 1] = [&LogLikelihoods::new(2, logs).unwrap()];
    let swept = hmm_simd::plan(&chain).with_layout(Layout { warm_up: Some(0), ..Layout::default() });
    let mut expected = Vec::new();
    let keep = |own: &mut Vec<f64>| {
        expected.append(own);
        Ok::<_, Error>(())
    };
    swept.stream_posteriors(&sources, Vec::new, |own, _, rows| own.extend(rows), keep).unwrap();
    let mut posteriors = vec![f64::NAN; logs.len()];
    let scores = hmm_simd::plan(&chain).posteriors_into(&sources, &mut posteriors).unwrap();
    assert_close(&posteriors, &expected, 1e-10);
    assert_close(&scores, &swept.score(&sources).unwrap(), 1e-11);

    let (plan, mut runs) = (hmm_simd::plan(&chain), Vec::new());
    let note = |own: &mut Vec<_>, span: Span, rows: &[f64]| own.push((span.start, rows.to_vec()));
    let counts = plan.expect(&sources, Vec::new, note, |own| runs.append(own)).unwrap();
    runs.sort_by_key(|run| run.0);
    assert_close(&runs.into_iter().flat_map(|run| run.1).collect::<Vec<_>>(), &expected, 1e-10);
    assert_close(&counts.edges, &swept.expect(&sources, || (), |(), _, _| {}, |()| {}).unwrap().edges, 1e-10);
    passes(&plan)
}

fn telling_logs() -> Vec<f64> {
    noise(STEPS).iter().flat_map(|&bit| if bit == 0 { [0.0, -4.0] } else { [-4.0, 0.0] }).collect()
}

#[test]
fn a_chain_that_forgets_is_swept_once() {
    assert!(smooths_as_two_sweeps_do(&telling_logs()) < 2.5);
}

#[test]
fn a_gap_that_the_sweep_did_not_meet_is_done_again() {
    let plain = smooths_as_two_sweeps_do(&telling_logs());
    let with_gap = |start: usize| {
        let mut logs = telling_logs();
        logs[2 * start..][..2 * 6000].fill(0.0);
        smooths_as_two_sweeps_do(&logs)
    };
    let costs = [20_000, 26_000, 32_000, 38_000].map(with_gap);
    assert!(costs.iter().any(|&cost| cost > plain + 0.1 && cost < 2.9), "{plain} passes, and with gaps {costs:?}");
}

/// A chain with every edge, whose weights tie often. A third of them are near `exp(lowest)`.
fn tied_chain(states: usize, lowest: f64) -> Chain {
    let bits = noise(2 * states * states);
    let weight = |edge: usize| f64::from(1 + bits[edge]) * if edge % 3 == 1 { lowest.exp() } else { 1.0 };
    let matrix: Vec<f64> = (0..states * states).map(|edge| weight(edge) / (2 * states) as f64).collect();
    Chain::new(&vec![1.0 / states as f64; states], Transitions::dense(states, &matrix).unwrap(), None).unwrap()
}

#[test]
fn noted_backpointers_give_the_scalar_path_at_every_width() {
    // Each size is tried just inside and outside the range of edges in which its pointers are exact.
    for (states, reach) in [(16, 256.0), (17, 128.0), (64, 64.0), (65, 32.0), (256, 16.0), (257, 16.0f64)] {
        let symbols: Vec<u32> = noise(1200);
        let weights = noise(2 * states).into_iter().enumerate();
        let weights = weights.map(|(at, bit)| if at % 5 == 0 { 1e-200 } else { 0.25 * f64::from(1 + bit) });
        let table = Table::new(states, weights.collect()).unwrap();
        let sources: [&dyn Source; 1] = [&Symbols::new(&table, &symbols).unwrap()];
        for lowest in [0.0, 1.01 - reach + (2.0 * states as f64).ln(), -reach] {
            let chain = tied_chain(states, lowest);
            let expected = hmm_scaled::plan(&chain).viterbi(&sources).unwrap();
            for isa in Isa::available() {
                let layout = Layout { block: Some(20), chunk: Some(8), ..Layout::default() };
                let paths = hmm_simd::plan_for(&chain, isa).with_layout(layout).viterbi(&sources).unwrap();
                assert_eq!(paths[0].states, expected[0].states, "{states} states, edges of {lowest}");
                assert_close(&[paths[0].log_probability], &[expected[0].log_probability], 1e-11);
            }
        }
    }
}

#[test]
fn tasks_join_up_to_the_whole_path_across_a_gap_in_which_the_paths_do_not_meet() {
    let transitions = Transitions::dense(2, &[0.9, 0.1, 0.1, 0.9]).unwrap();
    let chain = Chain::new(&[0.3, 0.7], transitions, None).unwrap();
    let table = Table::new(2, vec![0.9, 0.1, 0.1, 0.9, 1.0, 1.0]).unwrap();
    let mut symbols = noise(20_000);
    symbols[5000..9000].fill(2);
    let sources: [&dyn Source; 1] = [&Symbols::new(&table, &symbols).unwrap()];
    let expected = hmm_scaled::plan(&chain).viterbi(&sources).unwrap().remove(0);

    let plan = hmm_simd::plan(&chain).with_layout(Layout {
        block: Some(50),
        chunk: Some(4),
        task: Some(10),
        ..Layout::default()
    });
    let mut path = Vec::new();
    let note = |own: &mut Vec<_>, span: Span, states: &[u32]| own.extend((span.start..).zip(states.iter().copied()));
    let keep = |own: &mut Vec<_>| {
        path.append(own);
        Ok::<_, Error>(())
    };
    let scores = plan.stream_paths(&sources, Vec::new, note, keep).unwrap();
    assert!(path.into_iter().eq(expected.states.into_iter().enumerate()));
    assert_close(&scores, &[expected.log_probability], 1e-11);
    let traced = plan.activity().pointer_steps;
    assert!((23_000..26_000).contains(&traced), "only the tasks in the gap are traced twice: {traced} steps");
}

#[test]
fn an_impossible_sequence_keeps_its_number_in_a_later_task() {
    let table = Table::new(2, vec![0.9, 0.1, 0.0, 0.0]).unwrap();
    let [possible, impossible] = [&[0, 0, 0], &[0, 0, 1]].map(|symbols| Symbols::new(&table, symbols).unwrap());
    let plan =
        hmm_simd::plan(&tied_chain(2, 0.0)).with_layout(Layout { block: Some(1), task: Some(1), ..Layout::default() });
    let error = plan.viterbi(&[&possible, &possible, &impossible]).unwrap_err();
    assert_eq!(error, Error::Impossible { sequence: 2, position: 3 });
}

/// Numbers below 4 that look random.
fn bases(length: usize) -> Vec<u32> {
    noise(2 * length).as_chunks().0.iter().map(|[high, low]| 2 * high + low).collect()
}

/// A table whose weights tie often.
fn tied_table(states: usize, rows: usize, scale: f64) -> Table {
    Table::new(states, bases(states * rows).iter().map(|&base| scale * f64::from(1 + base) / 4.0).collect()).unwrap()
}

#[test]
fn four_symbols_are_looked_up_together_and_any_other_alone() {
    let mut symbols: Vec<u32> = bases(120_000).iter().map(|base| base + 2).collect();
    symbols[70_000] = 0;
    symbols[119_990] = 1;
    let reads = (0..200).map(|read| &symbols[read * 600..][..50 + 2 * read]);
    let sequences: Vec<&[u32]> = reads.chain([&symbols[..]]).collect();
    for states in 2..=8 {
        let chain = tied_chain(states, -2.0);
        let (scalar, plans) = (hmm_scaled::plan(&chain), Isa::available().into_iter());
        let plans: Vec<Plan> = plans.map(|isa| hmm_simd::plan_for(&chain, isa)).collect();
        // The second table meets engines that have joined the symbols of the first.
        for table in [tied_table(states, 6, 1.0), tied_table(states, 6, 0.3)] {
            let sources: Vec<Symbols> = sequences.iter().map(|index| Symbols::new(&table, index).unwrap()).collect();
            let sources: Vec<&dyn Source> = sources.iter().map(|source| source as &dyn Source).collect();
            let answers = |plan: &Plan| {
                let mut posteriors = vec![0.0; plan.cells(&sources).unwrap()];
                let scores = plan.posteriors_into(&sources, &mut posteriors).unwrap();
                (scores, posteriors, plan.viterbi(&sources).unwrap())
            };
            let (scores, posteriors, paths) = answers(&scalar);
            for found in plans.iter().map(answers) {
                assert_close(&found.0, &scores, 1e-11);
                assert_close(&found.1, &posteriors, 1e-11);
                assert!(found.2.iter().zip(&paths).all(|(a, b)| a.states == b.states), "{states} states");
            }
        }
    }
}

#[test]
fn a_long_path_scores_the_sum_of_its_terms() {
    let (chain, table, symbols) = (tied_chain(3, -2.0), tied_table(3, 4, 1.0), bases(20_000));
    let path = hmm_simd::plan(&chain).viterbi(&[&Symbols::new(&table, &symbols).unwrap()]).unwrap().remove(0);
    let states: Vec<usize> = path.states.iter().map(|&state| state as usize).collect();
    let moves = states.windows(2).map(|pair| chain.transitions().log(pair[0], pair[1]));
    let emissions = symbols.iter().zip(&states).map(|(&symbol, state)| table.logs()[3 * symbol as usize + state]);
    let expected: Sum = moves.chain(emissions).chain([chain.start_logs()[states[0]]]).collect();
    assert_close(&[path.log_probability], &[expected.value()], 1e-14);
}

#[test]
fn rows_that_are_seldom_re_centred_give_the_scalar_path() {
    let symbols = bases(30_000);
    for states in (2..=8).chain([11]) {
        let weights = |edge: usize| if edge % states == (edge / states + 1) % states { 0.5 } else { 0.25 / 16.0 };
        let mut matrix: Vec<f64> = (0..states * states).map(weights).collect();
        matrix[0] = 0.0;
        let mut start = vec![1e-300; states];
        start[0] = 1.0;
        let lacking_an_edge = Chain::new(&start, Transitions::dense(states, &matrix).unwrap(), None).unwrap();
        let chains = [0.0, -30.0, -250.0, -500.0].map(|lowest| tied_chain(states, lowest));
        // Steps that cost from a little to most of the range in which sums are exact.
        for (chain, scale) in chains.iter().chain([&lacking_an_edge]).flat_map(|c| [1.0, 1e-4, 1e-250].map(|s| (c, s)))
        {
            let table = tied_table(states, 4, scale);
            let sources: [&dyn Source; 1] = [&Symbols::new(&table, &symbols).unwrap()];
            let expected = hmm_scaled::plan(chain).viterbi(&sources).unwrap();
            for isa in Isa::available() {
                let paths = hmm_simd::plan_for(chain, isa).viterbi(&sources).unwrap();
                assert!(paths[0].states == expected[0].states, "{states} states, emissions of {scale:e}");
            }
        }
    }
}
