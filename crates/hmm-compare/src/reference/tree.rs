//! The reference for a tree, node by node. It does not cut the tree into paths, as the backends do.

use hmm_core::{Direction, Tree};

use super::moves::{Move, Semiring, WideRow, products, winner};
use super::wide::Wide;
use super::{Factors, Trellis};

pub(super) struct Upward<'a> {
    tree: &'a Tree,
    /// Each node's emissions have been multiplied by the messages of its children.
    factors: Factors<'a>,
    messages: Vec<WideRow>,
    start: WideRow,
    semiring: Semiring,
}

impl<'a> Upward<'a> {
    pub fn new(trellis: &'a Trellis<'a>, tree: &'a Tree, semiring: Semiring) -> Self {
        let factors = trellis.factors(0..tree.nodes());
        let messages = factors.emissions.clone();
        let mut upward = Self { tree, factors, messages, start: trellis.start(semiring), semiring };
        for node in tree.top_down().iter().rev().map(|&node| node as usize) {
            let Some(parent) = tree.parent(node) else { continue };
            let mut message = std::mem::take(&mut upward.messages[node]);
            upward.move_into(node).propagate(Direction::Backward, &upward.factors.emissions[node], &mut message);
            upward.factors.emissions[parent] = products(&upward.factors.emissions[parent], &message).collect();
            upward.messages[node] = message;
        }
        upward
    }

    fn move_into(&self, node: usize) -> Move<'_> {
        self.factors.move_from(Direction::Backward, node, self.semiring)
    }

    fn total(&self, root: usize) -> Wide {
        products(&self.start, &self.factors.emissions[root]).fold(Wide::ZERO, Wide::plus)
    }

    pub fn likelihood(&self) -> Wide {
        let roots = (0..self.tree.nodes()).filter(|&node| self.tree.parent(node).is_none());
        roots.fold(Wide::of(1.0), |product, root| product.times(&self.total(root)))
    }

    pub fn posteriors(&self) -> Vec<WideRow> {
        let mut rows = vec![WideRow::new(); self.tree.nodes()];
        let divided = |a: &Wide, b: &Wide| if b.is_zero() { Wide::ZERO } else { a.times(&b.reciprocal()) };
        for node in self.tree.top_down().iter().map(|&node| node as usize) {
            let mut predicted = self.start.clone();
            if let Some(parent) = self.tree.parent(node) {
                let outside = rows[parent].iter().zip(&self.messages[node]).map(|(a, b)| divided(a, b)).collect();
                self.move_into(node).propagate(Direction::Forward, &outside, &mut predicted);
            } else {
                let total = self.total(node);
                predicted.iter_mut().for_each(|entry| *entry = divided(entry, &total));
            }
            rows[node] = products(&predicted, &self.factors.emissions[node]).collect();
        }
        rows
    }

    pub fn best_assignment(&self) -> Vec<u32> {
        let mut states = vec![0; self.tree.nodes()];
        for node in self.tree.top_down().iter().map(|&node| node as usize) {
            let from_parent = |parent: usize| self.move_into(node).line(Direction::Forward, states[parent]);
            let predicted = self.tree.parent(node).map_or_else(|| self.start.clone(), from_parent);
            states[node] = winner((0..).zip(products(&predicted, &self.factors.emissions[node])));
        }
        states
    }
}
