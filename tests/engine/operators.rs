//! Transitions of other shapes, written once over any kernel from public items, against the matrices that they stand for.

use hmm_core::{
    Chain, Dense, Direction, Domain, Kernel, LogLikelihoods, MaxPlus, Plan, Sparse, Transition, Transitions,
};
use hmm_logspace::LogSpace;
use hmm_scaled::Scaled;

use crate::{assert_close, noise};

const STATES: usize = 5;
const JUMP: f64 = 0.1;
const LANDINGS: [f64; STATES] = [0.1, 0.3, 0.2, 0.25, 0.15];

fn weight<K: Kernel>(kernel: &K, probability: f64) -> K::Number {
    kernel.weight(probability, libm::log(probability))
}

fn logs(steps: usize) -> Vec<f64> {
    noise(3 * steps * STATES).chunks(3).map(|bits| -f64::from(bits[0] + 2 * bits[1] + 4 * bits[2]) / 3.0).collect()
}

fn chain(probability: impl Fn(usize, usize) -> f64) -> Chain {
    let matrix: Vec<f64> = (0..STATES * STATES).map(|at| probability(at / STATES, at % STATES)).collect();
    Chain::new(&[0.2; STATES], Transitions::dense(STATES, &matrix).unwrap(), None).unwrap()
}

fn assert_same_sums(plan: &Plan) {
    let logs = logs(3000);
    let source = LogLikelihoods::new(STATES, &logs).unwrap();
    let [(got, got_score), (expected, expected_score)] = [plan, &hmm_logspace::plan(plan.chain())].map(|plan| {
        let mut posteriors = vec![0.0; logs.len()];
        let score = plan.posteriors_into(&[&source], &mut posteriors).unwrap();
        (posteriors, score)
    });
    assert_close(&got, &expected, 1e-10);
    assert_close(&got_score, &expected_score, 1e-11);
}

/// A diagonal plus an outer product, at O(N) a step: stay, or else land anywhere.
#[derive(Clone)]
struct Jump<K: Kernel> {
    stays: Vec<K::Number>,
    landings: Vec<K::Number>,
    matrix: Dense<K>,
}

impl<K: Kernel> Jump<K> {
    fn new(kernel: &K, transitions: &Transitions) -> Self {
        // A sum adds the landing on the same state to the stay. A maximum would pick one of the two.
        let stay = |landing: f64| 1.0 - JUMP + if K::DOMAIN == Domain::MaxPlus { JUMP * landing } else { 0.0 };
        Self {
            stays: LANDINGS.iter().map(|&landing| weight(kernel, stay(landing))).collect(),
            landings: LANDINGS.iter().map(|landing| weight(kernel, JUMP * landing)).collect(),
            matrix: Dense::new(kernel, transitions),
        }
    }
}

impl<K: Kernel> Transition<K> for Jump<K> {
    fn propagate(&mut self, kernel: &K, direction: Direction, _: &[K::Cell], from: &[K::Cell], to: &mut [K::Cell]) {
        let (ones, landings) =
            (vec![weight(kernel, 1.0).into(); STATES], self.landings.iter().map(|&p| p.into()).collect());
        let (leaving, arriving): (Vec<_>, Vec<_>) =
            if direction == Direction::Forward { (ones, landings) } else { (landings, ones) };
        let jumping = kernel.dot(from, &leaving);
        for state in 0..STATES {
            let staying = kernel.multiply(from[state], self.stays[state].into());
            to[state] = kernel.multiply_add(jumping, arriving[state], staying);
        }
    }

    fn predecessor(&self, kernel: &K, weights: &[K::Cell], from: &[K::Cell], lane: usize, state: u32) -> u32 {
        self.matrix.predecessor(kernel, weights, from, lane, state)
    }
}

#[test]
fn a_diagonal_plus_an_outer_product_serves_both_semirings() {
    let chain = chain(|from, to| JUMP * LANDINGS[to] + if from == to { 1.0 - JUMP } else { 0.0 });
    let plan = hmm_scaled::plan(&chain);
    assert_same_sums(&plan.clone().with_transition::<0, _, _>(Scaled::<f64>::new(), Jump::new));
    assert_same_sums(&plan.clone().with_transition::<STATES, _, _>(LogSpace::<f64>::new(), Jump::new));

    let logs = logs(3000);
    let source = LogLikelihoods::new(STATES, &logs).unwrap();
    let jumping = plan.clone().with_transition::<0, _, _>(MaxPlus, Jump::new);
    assert_eq!(jumping.viterbi(&[&source]).unwrap(), plan.viterbi(&[&source]).unwrap());
}

/// The edges of a profile in topological order. States from `STATES` on are silent: the one numbered `STATES + k`
/// skips state `k`.
fn profile_edges() -> Vec<(usize, usize, f64)> {
    let mut edges = vec![(STATES - 1, STATES - 1, 1.0)];
    for state in 0..STATES - 1 {
        edges.extend([(state, state, 0.5), (state, state + 1, 0.3), (state, STATES + state + 1, 0.2)]);
    }
    for skipped in 1..STATES - 1 {
        edges.extend([(STATES + skipped, skipped + 1, 0.6), (STATES + skipped, STATES + skipped + 1, 0.4)]);
    }
    edges
}

/// Passes through silent states within the step.
#[derive(Clone)]
struct Silent;

impl<K: Kernel> Transition<K> for Silent {
    fn propagate(&mut self, kernel: &K, direction: Direction, _: &[K::Cell], from: &[K::Cell], to: &mut [K::Cell]) {
        let mut edges = profile_edges();
        if direction == Direction::Backward {
            edges =
                edges.into_iter().rev().map(|(source, target, probability)| (target, source, probability)).collect();
        }
        let mut cells = [kernel.cell(K::DOMAIN.zero()); 2 * STATES];
        for (source, target, probability) in edges {
            let share = if source < STATES { from[source] } else { cells[source] };
            cells[target] = kernel.multiply_add(share, weight(kernel, probability).into(), cells[target]);
        }
        to.copy_from_slice(&cells[..STATES]);
    }
}

#[test]
fn silent_states_are_passed_within_a_step() {
    let chain = chain(|from, to| match to.checked_sub(from) {
        None => 0.0,
        Some(0) if from + 1 == STATES => 1.0,
        Some(0) => 0.5,
        Some(1) => 0.3,
        Some(distance) => 0.2 * 0.4f64.powi(distance as i32 - 2) * 0.6,
    });
    let plan = hmm_logspace::as_fallback(hmm_scaled::plan(&chain));
    assert_same_sums(&plan.clone().with_transition::<0, _, _>(Scaled::<f64>::new(), |_, _| Silent));
    assert_same_sums(&plan.with_transition::<0, _, _>(LogSpace::<f64>::new(), |_, _| Silent));
}

/// The sum, or the maximum, over all assignments of a tree whose nodes come after their parents.
fn upward<K: Kernel>(kernel: &K, chain: &Chain, parents: &[usize], logs: &[f64]) -> f64 {
    let cells =
        |probabilities: Vec<f64>| probabilities.into_iter().map(|p| weight(kernel, p).into()).collect::<Vec<K::Cell>>();
    let mut rows: Vec<_> = logs.chunks(STATES).map(|row| cells(row.iter().map(|log| log.exp()).collect())).collect();
    let mut transition = Sparse::new(kernel, chain.transitions());
    let mut message = rows[0].clone();
    for (node, &parent) in parents.iter().enumerate().skip(1).rev() {
        transition.propagate(kernel, Direction::Backward, &[], &rows[node], &mut message);
        rows[parent].iter_mut().zip(&message).for_each(|(cell, &factor)| *cell = kernel.multiply(*cell, factor));
    }
    kernel.probability(&kernel.dot(&rows[0], &cells(chain.start().to_vec())))
}

#[test]
fn a_tree_needs_only_the_same_two_operations() {
    let (chain, parents) = (chain(|from, to| LANDINGS[(from + 2 * to) % STATES]), [0, 0, 0, 1, 1, 2]);
    let logs = logs(parents.len());
    let probability = |assignment: usize| {
        let state = |node: usize| assignment / STATES.pow(node as u32) % STATES;
        let moves = (1..parents.len()).map(|node| chain.transitions().log(state(parents[node]), state(node)));
        0.2 * moves.chain((0..parents.len()).map(|node| logs[node * STATES + state(node)])).sum::<f64>().exp()
    };
    let all = (0..STATES.pow(parents.len() as u32)).map(probability);
    let (sum, best) = (all.clone().sum::<f64>(), all.fold(0.0, f64::max));
    let ratios = [
        upward(&Scaled::<f64>::new(), &chain, &parents, &logs) / sum,
        upward(&LogSpace::<f64>::new(), &chain, &parents, &logs) / sum,
        upward(&MaxPlus, &chain, &parents, &logs) / best,
    ];
    assert_close(&ratios, &[1.0; 3], 1e-10);
}
