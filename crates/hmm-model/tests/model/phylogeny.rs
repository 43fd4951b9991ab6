//! Pruning on large trees, against the textbook's recursion in logs under Jukes and Cantor's closed form.

use super::*;

const LEAVES: usize = 1500;
/// More than one tile of lanes.
const COLUMNS: usize = 70;

enum Node {
    Leaf(usize),
    Inner(Vec<Node>),
}

fn balanced(leaves: std::ops::Range<usize>) -> Node {
    let middle = leaves.start.midpoint(leaves.end);
    match leaves.len() {
        1 => Node::Leaf(leaves.start),
        _ => Node::Inner(vec![balanced(leaves.start..middle), balanced(middle..leaves.end)]),
    }
}

fn newick(node: &Node, length: f64) -> String {
    match node {
        Node::Leaf(leaf) => format!("t{leaf}"),
        Node::Inner(children) => {
            let children: Vec<String> =
                children.iter().map(|child| format!("{}:{length:e}", newick(child, length))).collect();
            format!("({})", children.join(","))
        }
    }
}

fn log_sum(logs: [f64; 4]) -> f64 {
    let top = logs.into_iter().fold(f64::MIN, f64::max);
    top + logs.iter().map(|log| (log - top).exp()).sum::<f64>().ln()
}

/// For each base at a node, the log-probability of the letters below it.
fn below(node: &Node, length: f64, letter: &dyn Fn(usize) -> u8) -> [f64; 4] {
    let change = -(-4.0 / 3.0 * length).exp_m1() / 4.0;
    let log = |from: usize, to: usize| if from == to { (-3.0 * change).ln_1p() } else { change.ln() };
    match node {
        Node::Leaf(leaf) => b"ACGT".map(|base| f64::from([base, b'N'].contains(&letter(*leaf))).ln()),
        Node::Inner(children) => children.iter().fold([0.0; 4], |sums, child| {
            let child = below(child, length, letter);
            std::array::from_fn(|from| sums[from] + log_sum(std::array::from_fn(|to| log(from, to) + child[to])))
        }),
    }
}

/// Columns that are conserved, that have two halves which contradict each other, and that are noise with gaps.
fn letter(leaf: usize, column: usize) -> u8 {
    match column % 3 {
        0 => b"ACGT"[column % 4],
        1 => b"AC"[usize::from(leaf > 700 + column)],
        _ => b"ACGTN"[(leaf * leaf / 7 + column * leaf) % 5],
    }
}

#[test]
fn large_trees_of_any_shape_keep_their_digits() {
    let star = Node::Inner((0..LEAVES).map(Node::Leaf).collect());
    let comb = (1..300).fold(Node::Leaf(0), |tree, leaf| Node::Inner(vec![tree, Node::Leaf(leaf)]));
    let rates = [0, 1, 2, 3].map(|from| [0, 1, 2, 3].map(|to| f64::from(from != to) / 3.0));
    let trees = [(balanced(0..LEAVES), LEAVES), (star, LEAVES), (comb, 300), (Node::Leaf(0), 1)];
    for ((tree, leaves), scales) in trees.iter().zip([[1.0, 1e-40], [1.0, 0.0], [3.0, 1e-200], [1.0, 2.0]]) {
        let model = emitting(Emission::phylogeny(["A", "C", "G", "T"], &newick(tree, 0.1), [0.25; 4], rates, scales));
        let letters: Vec<Vec<u8>> =
            (0..*leaves).map(|leaf| (0..COLUMNS).map(|column| letter(leaf, column)).collect()).collect();
        let columns: Vec<_> = letters.iter().map(|letters| hmm_model::Column::Letters(letters)).collect();
        let got = logs(&model, &columns);
        assert_eq!(got, logs_in_blocks(&model.bind(&columns).unwrap(), 23), "in other blocks");
        for (state, column) in (0..2).flat_map(|state| [0, 1, 2, 66, 67, 68].map(|column| (state, column))) {
            let wanted = log_sum(below(tree, 0.1 * scales[state], &|leaf| letter(leaf, column))) - 4f64.ln();
            assert_close(&[got[state * COLUMNS + column]], &[wanted], 1e-12, &format!("{scales:?}, column {column}"));
        }
    }
}
