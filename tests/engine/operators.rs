//! A transition of a user's own, written once over any kernel from public items, against the matrix that it stands for.

use hmm_core::{Chain, Dense, Direction, Domain, Kernel, LogLikelihoods, MaxPlus, Plan, Transition, Transitions};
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
