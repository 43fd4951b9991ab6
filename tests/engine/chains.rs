//! General chains: unnormalised potentials that differ at each step.

use markova::{Backend, Planner, Potentials};

use crate::assert_close;

const STATES: usize = 3;
const STEPS: usize = 5;

fn planners() -> impl Iterator<Item = Planner> {
    Backend::available().map(|backend| Planner::default().with_backend(backend).unwrap())
}

/// State and pair potentials of about this size, with one move forbidden.
fn potentials(size: f64) -> (Vec<f64>, Vec<f64>) {
    let values =
        |count: usize, phase: f64| (0..count).map(|at| size * (phase * (at * at) as f64).sin()).collect::<Vec<_>>();
    let mut pairs = values((STEPS - 1) * STATES * STATES, 0.77);
    pairs[10] = f64::NEG_INFINITY;
    (values(STEPS * STATES, 1.3), pairs)
}

#[test]
fn marginals_are_the_gradient_of_the_log_partition() {
    let (states, pairs) = potentials(2.0);
    for planner in planners() {
        let marginals = |all: &[f64]| {
            let (states, pairs) = all.split_at(STEPS * STATES);
            planner.marginals(&Potentials::new(STATES, states, pairs).unwrap()).unwrap()
        };
        let all = [states.clone(), pairs.clone()].concat();
        let slope = |at: usize| {
            let [low, high] = [-1e-5, 1e-5].map(|nudge| {
                let mut nudged = all.clone();
                nudged[at] += nudge;
                marginals(&nudged).log_partition
            });
            (high - low) / 2e-5
        };
        let exact = marginals(&all);
        assert_close(&[exact.states, exact.pairs].concat(), &(0..all.len()).map(slope).collect::<Vec<_>>(), 1e-8);
    }
}

#[test]
fn agrees_with_every_path_even_far_out_of_range() {
    for size in [2.0, 900.0, 1e4] {
        let (states, pairs) = potentials(size);
        let path = |number: usize| (0..STEPS as u32).map(move |step| number / STATES.pow(step) % STATES);
        let cells = |number| path(number).enumerate().map(|(step, state)| step * STATES + state);
        let moves = |number| cells(number).zip(path(number).skip(1)).map(|(cell, next)| cell * STATES + next);
        let score = |number| cells(number).map(|at| states[at]).chain(moves(number).map(|at| pairs[at])).sum::<f64>();
        let all = 0..STATES.pow(STEPS as u32);
        let best = all.clone().max_by(|&a, &b| score(a).total_cmp(&score(b))).unwrap();
        let log_partition =
            score(best) + all.clone().map(|number| (score(number) - score(best)).exp()).sum::<f64>().ln();
        let (mut in_state, mut in_pair) = (vec![0.0; states.len()], vec![0.0; pairs.len()]);
        for number in all {
            let share = (score(number) - log_partition).exp();
            cells(number).for_each(|at| in_state[at] += share);
            moves(number).for_each(|at| in_pair[at] += share);
        }
        for planner in planners() {
            let chain = Potentials::new(STATES, &states, &pairs).unwrap();
            let (marginals, top) = (planner.marginals(&chain).unwrap(), planner.best_path(&chain).unwrap());
            assert_close(&[marginals.log_partition, top.log_probability], &[log_partition, score(best)], 1e-11);
            assert_close(&marginals.states, &in_state, 1e-10);
            assert_close(&marginals.pairs, &in_pair, 1e-10);
            assert!(top.states.iter().map(|&state| state as usize).eq(path(best)));
        }
    }
}

#[test]
fn one_matrix_can_serve_every_step_and_a_huge_mask_forbids() {
    let (states, _) = potentials(1.0);
    let [masked, forbidden] = [-1e30, f64::NEG_INFINITY].map(|mask| [0.3, mask, 0.1, 0.0, 1.0, mask, mask, 2.0, -1.0]);
    for planner in planners() {
        let shared = planner.marginals(&Potentials::new(STATES, &states, &masked).unwrap()).unwrap();
        let each = planner.marginals(&Potentials::new(STATES, &states, &forbidden.repeat(STEPS - 1)).unwrap()).unwrap();
        assert_close(&[shared.log_partition], &[each.log_partition], 1e-11);
        let summed = |at: usize| each.pairs[at..].iter().step_by(masked.len()).sum();
        assert_close(&shared.pairs, &(0..masked.len()).map(summed).collect::<Vec<_>>(), 1e-10);
    }
}

#[test]
fn a_batch_gives_what_its_sequences_do_alone() {
    let lengths = [100, 1, 37, 0, 2, 900, 100, 64, 65, 3, 2000, 17];
    let values = |count: usize| (0..count).map(|at| 3.0 * (0.37 * (at * at % 1009) as f64).sin()).collect::<Vec<_>>();
    let moves: usize = lengths.iter().map(|length: &usize| length.saturating_sub(1)).sum();
    let (states, square) = (values(lengths.iter().sum::<usize>() * STATES), STATES * STATES);
    let alone = Planner::default().with_backend(Backend::LogSpace).unwrap();
    for pairs in [values(square), values(moves * square)] {
        let is_shared = pairs.len() == square;
        let (mut state_rest, mut pair_rest) = (&states[..], &pairs[..]);
        let (mut scores, mut in_state, mut in_pair, mut paths) = (vec![], vec![], vec![], vec![]);
        for length in lengths {
            let own_pairs =
                if is_shared { &pairs } else { pair_rest.split_off(..length.saturating_sub(1) * square).unwrap() };
            let chain = Potentials::new(STATES, state_rest.split_off(..length * STATES).unwrap(), own_pairs).unwrap();
            let marginals = alone.marginals(&chain).unwrap();
            scores.push(marginals.log_partition);
            in_state.extend(marginals.states);
            in_pair.extend(marginals.pairs);
            paths.push(alone.best_path(&chain).unwrap().states);
        }
        if is_shared {
            in_pair = (0..square).map(|at| in_pair[at..].iter().step_by(square).sum()).collect();
        }
        for planner in planners() {
            let batch = Potentials::batch(STATES, &states, &pairs, &lengths).unwrap();
            let marginals = planner.marginals(&batch).unwrap();
            assert_close(&marginals.log_partitions, &scores, 1e-11);
            assert_close(&marginals.states, &in_state, 1e-10);
            assert_close(&marginals.pairs, &in_pair, 1e-10);
            assert!(planner.best_paths(&batch).unwrap().iter().map(|path| &path.states).eq(&paths));
        }
    }
}

#[test]
fn short_and_malformed_chains() {
    let planner = Planner::default();
    assert_eq!(planner.marginals(&Potentials::new(2, &[], &[]).unwrap()).unwrap().log_partition, 0.0);
    let single = planner.marginals(&Potentials::new(2, &[0.0, 3f64.ln()], &[]).unwrap()).unwrap();
    assert_close(&[single.log_partition, single.states[1]], &[4f64.ln(), 0.75], 1e-15);
    let message = |states, pairs: &[f64]| Potentials::new(states, &[0.0; 6], pairs).unwrap_err().to_string();
    assert!(message(2, &[0.0; 5]).contains("neither one 2 × 2 matrix nor 2 of them"));
    assert!(message(2, &[0.0, 0.0, f64::NAN, 0.0]).contains("matrix 1, row 2, column 1 has NaN"));
    assert!(message(0, &[]).contains("0 states"));
    let blocked = Potentials::new(2, &[0.0; 6], &[f64::NEG_INFINITY; 4]).unwrap();
    assert!(planner.marginals(&blocked).unwrap_err().to_string().contains("position 2"));
    assert!(planner.best_path(&blocked).unwrap_err().to_string().contains("position 2"));
}

#[test]
fn copies_of_one_matrix_give_what_sharing_it_gives() {
    // The sentences fill lanes, the long sequence is cut at seams, and the huge potentials make the guard fire.
    let batches = [(0..70).map(|at| at % 9 * 4).collect(), vec![9000, 1, 3]];
    for (lengths, size) in batches.iter().flat_map(|lengths: &Vec<usize>| [(lengths, 2.0), (lengths, 900.0)]) {
        let (steps, moves) = (lengths.iter().sum::<usize>(), lengths.iter().map(|steps| steps.saturating_sub(1)).sum());
        let states: Vec<f64> = (0..steps * STATES).map(|at| size * (1.3 * (at * at) as f64).sin()).collect();
        let matrix = &potentials(size).1[STATES * STATES..][..STATES * STATES];
        let copies = matrix.repeat(moves);
        for planner in planners() {
            let [shared, copied] = [matrix, &copies]
                .map(|pairs| planner.marginals(&Potentials::batch(STATES, &states, pairs, lengths).unwrap()).unwrap());
            let total = |edge: usize| copied.pairs.iter().skip(edge).step_by(matrix.len()).sum::<f64>();
            let totals: Vec<f64> = (0..matrix.len()).map(total).collect();
            let pairs = [
                (&copied.states, &shared.states),
                (&copied.log_partitions, &shared.log_partitions),
                (&totals, &shared.pairs),
            ];
            for (got, wanted) in pairs.into_iter().flat_map(|(got, wanted)| got.iter().zip(wanted)) {
                assert!((got - wanted).abs() <= 1e-10 * wanted.abs().max(1.0), "{got} is not {wanted}, at size {size}");
            }
        }
    }
}
