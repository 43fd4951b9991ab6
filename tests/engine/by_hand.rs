//! The numbers of `docs/by-hand.md`.

use markova::{Hmm, Lattice};

const PAGE: &str = include_str!("../../docs/by-hand.md");
const LETTERS: &str = "ACCTA";

/// Holds the two rows of the table with this heading against `value(step, state)`, to the digits shown.
fn check_table(heading: &str, value: impl Fn(usize, usize) -> f64) {
    let table = PAGE.lines().skip_while(|line| !line.starts_with(&format!("| {heading} |")));
    let rows: Vec<Vec<&str>> =
        table.skip(2).take(2).map(|row| row.split_whitespace().skip(3).step_by(2).collect()).collect();
    assert_eq!(rows.concat().len(), 2 * LETTERS.len(), "{heading}");
    for (state, row) in rows.iter().enumerate() {
        for (step, shown) in row.iter().enumerate() {
            let digits = shown.split_once('.').unwrap().1.len();
            assert_eq!(format!("{:.digits$}", value(step, state)), *shown, "{heading} at step {step}");
        }
    }
}

fn exp(logs: Lattice) -> impl Fn(usize, usize) -> f64 {
    move |step, state| logs[(step, state)].exp()
}

#[test]
fn the_worked_example_has_the_numbers_that_the_library_computes() {
    let hmm = Hmm::open("examples/models/promoter.json").unwrap();
    let delta = hmm.viterbi_lattice(LETTERS).unwrap();
    let gamma = hmm.posterior(LETTERS).unwrap().probabilities;
    check_table("α", exp(hmm.forward_lattice(LETTERS).unwrap()));
    check_table("β", exp(hmm.backward_lattice(LETTERS).unwrap()));
    check_table("δ", |step, state| delta.logs[(step, state)]);
    check_table("γ", |step, state| gamma[(step, state)]);

    let score = hmm.score(LETTERS).unwrap();
    assert!(PAGE.contains(&format!("likelihood, {:.6}. Its log, {score:.4},", score.exp())));
    let path = hmm.viterbi(LETTERS).unwrap();
    assert_eq!(path.states, [1; 5]);
    assert!(PAGE.contains(&format!("holds {:.0}% of", 100.0 * (path.log_probability - score).exp())));
    assert!((1..5).all(|step| (0..2).all(|state| delta.backpointers[(step, state)] == Some(state as u32))));
}
