//! The stationary distribution, as a start and as a constraint.

use super::*;

fn stationary(states: usize, edges: impl IntoIterator<Item = (usize, usize, f64)>) -> hmm_model::Result<Model> {
    Model::builder((0..states).map(|state| format!("s{state}"))).stationary().edges(edges).build()
}

#[test]
fn sticky_periodic_and_transient_states() {
    let check = |edges: &[(usize, usize, f64)], wanted: &[f64]| {
        assert_close(stationary(wanted.len(), edges.to_vec()).unwrap().chain().start(), wanted, 1e-13, "start");
    };
    check(&[(0, 0, 1.0), (0, 1, 3e-200), (1, 0, 1e-200), (1, 1, 1.0)], &[0.25, 0.75]);
    check(&[(0, 1, 1.0), (1, 0, 0.5), (1, 2, 0.5), (2, 1, 1.0)], &[0.25, 0.5, 0.25]);
    check(&[(0, 1, 1.0), (1, 1, 1.0), (2, 0, 1.0)], &[0.0, 1.0, 0.0]);
    let split = stationary(3, [(0, 0, 1.0), (1, 0, 0.5), (1, 2, 0.5), (2, 2, 1.0)]);
    assert_says(&split.unwrap_err().to_string(), &["start", "unique", "s0", "s2"]);
}

#[test]
fn large_sparse_chains_are_in_balance() {
    let check = |states: usize, targets: &dyn Fn(usize) -> [usize; 3]| {
        let mut edges = std::collections::BTreeMap::new();
        for (from, (to, p)) in
            (0..states).flat_map(|from| targets(from).into_iter().zip([0.5, 0.3, 0.2]).map(move |edge| (from, edge)))
        {
            *edges.entry((from, to % states)).or_insert(0.0) += p;
        }
        let model = stationary(states, edges.iter().map(|(&(from, to), &p)| (from, to, p))).unwrap();
        let (start, mut next) = (model.chain().start(), vec![0.0; states]);
        edges.iter().for_each(|(&(from, to), p)| next[to] += start[from] * p);
        assert!(start.iter().zip(&next).all(|(a, b)| (a - b).abs() <= 1e-10 * a + 1e-300), "{states} states");
        assert_close(&[start.iter().sum()], &[1.0], 1e-12, "sum");
    };
    check(10_000, &|from| [(from + 1).min(9999), from.saturating_sub(1), from]);
    check(9_999, &|from| [from + 1, from + 4, from + 7]);
    check(300, &|from| [from + 1, from * from, from * 7]);
    check(16_001, &|from| [from + 1, from * from + 5, from * 7919]);
}

/// Many short sequences make the start weigh as much as the transitions.
#[test]
fn the_constraint_is_maximised_not_imposed_afterwards() {
    let truth = two_states().start([0.1, 0.9]).emission(Emission::poisson([1, 8])).build().unwrap();
    let data: Vec<_> = (0..200).map(|seed| truth.sample(3, seed).columns).collect();
    let fit = fit(Trainer::from_model(truth).stationary().tolerance(1e-9), &data);
    assert_never_falls(&fit, "stationary");
    assert_eq!((fit.parameters, fit.status), (4, hmm_model::Status::Converged));
    let [_, a, b, _] = transitions(&fit.model)[..] else { panic!("four edges") };
    for (a, b) in [(a * 1.002, b), (a * 0.998, b), (a, b * 1.002), (a, b * 0.998)] {
        let nudged = fit.model.to_builder().transitions([[1.0 - a, a], [b, 1.0 - b]]).build().unwrap();
        assert!(super::fit(Trainer::from_model(nudged).iterations(0), &data).log_likelihood < fit.log_likelihood);
    }
}
