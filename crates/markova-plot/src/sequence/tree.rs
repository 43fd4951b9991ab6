//! A tree whose nodes have the colours of their decoded labels.

use markova::{Hmm, Result, Sequence, Tree};

use crate::draw::chart::{Chart, Layer, Page};
use crate::draw::{Axis, extent};
use crate::invalid;

const MOST_NODES: usize = 20_000;

pub fn page(hmm: &Hmm, sequence: Sequence<'_>) -> Result<Page> {
    let tree = sequence.tree().ok_or_else(|| invalid("the rows are not a tree"))?;
    if tree.nodes() > MOST_NODES {
        return Err(invalid(format!("a picture has room for {MOST_NODES} nodes, not {}; decode it", tree.nodes())));
    }
    let path = hmm.viterbi(sequence).map_err(|error| error.relocated(0, 0))?;
    let places = places(tree);
    let label = |node: usize| hmm.model().state_labels()[path.states[node] as usize] as usize;
    let branches = (0..tree.nodes()).filter_map(|node| Some([places[tree.parent(node)?], places[node]]));
    let nodes = (0..tree.nodes()).map(|node| (label(node), places[node]));
    let widest = extent(places.iter().map(|place| place.0)).end;
    let deepest = extent(places.iter().map(|place| place.1)).end;
    let chart = Chart {
        heading: String::new(),
        x: Axis::whole("leaf", 0.5..widest + 0.5, 10),
        y: Axis::whole("depth", -0.5..deepest + 0.5, 6).reversed(),
        layers: vec![Layer::Branches(branches.collect()), Layer::Nodes(nodes.collect())],
    };
    let caption = "The most probable assignment of states.".to_owned();
    Ok(Page { charts: vec![chart], columns: 1, has_legend: true, caption })
}

/// For each node, the middle of its leaves and its depth. The leaves are numbered from 1, and no branches cross.
fn places(tree: &Tree) -> Vec<(f64, f64)> {
    let mut leaves = vec![0_usize; tree.nodes()];
    for node in tree.top_down().iter().rev().map(|&node| node as usize) {
        leaves[node] = leaves[node].max(1);
        tree.parent(node).into_iter().for_each(|parent| leaves[parent] += leaves[node]);
    }
    let mut places = vec![(0.0, 0.0); tree.nodes()];
    // The first leaf that no child of each node has taken yet, and the same for the roots.
    let (mut free, mut free_for_roots) = (vec![0; tree.nodes()], 1);
    for node in tree.top_down().iter().map(|&node| node as usize) {
        let next = tree.parent(node).map_or(&mut free_for_roots, |parent| &mut free[parent]);
        let first = *next;
        *next += leaves[node];
        free[node] = first;
        let depth = tree.parent(node).map_or(0.0, |parent| places[parent].1 + 1.0);
        places[node] = (first as f64 + (leaves[node] - 1) as f64 / 2.0, depth);
    }
    places
}
