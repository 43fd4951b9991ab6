//! What the entries of the engine's rows stand for, in the model's terms. Nothing else in a saved stream depends on
//! how the running chain is laid out.

use serde::{Deserialize, Serialize};

use crate::Model;

/// A move whose probability differs from step to step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Move {
    /// From one of the model's states to another, by any route.
    Between(u32, u32),
    /// Under `jump`: a jump, wherever it lands.
    Jump,
    /// Under `jump`: no jump.
    NoJump,
    /// Into an exact state, or on within it, at a blank row.
    Unseen(u32, u32),
}

/// The model's state for each state of the running chain.
///
/// Where one state has several entries, they come in the order of their *histories*: by age under durations, and in
/// Hamilton's form by the state before, then by the one before that, and so on. An exact state has a second entry, for
/// having been entered during blank rows.
pub(super) fn model_states(model: &Model) -> Vec<u32> {
    (0..model.chain().states()).map(|state| model.state_map().state(state) as u32).collect()
}

/// The move behind each of the values that the running chain takes at a step.
pub(super) fn moves(model: &Model) -> Vec<Move> {
    let states = model_states(model);
    let mut moves = vec![None; model.chain().step_values()];
    for (chain, is_for_viterbi) in [(model.chain().clone(), false), (model.chain().for_viterbi(), true)] {
        // A silent state that ends a stay belongs to the state whose ages lead to it.
        let emitting = |state: usize| match chain.transitions().incoming(state).states {
            [before, ..] if state >= states.len() => *before as usize,
            _ => state,
        };
        for (edge, (from, to, _)) in chain.transitions().edges().enumerate() {
            let Some(value) = chain.value_of(edge) else { continue };
            moves[value].get_or_insert_with(|| match model.jump() {
                Some(_) if from != to => Move::Jump,
                Some(_) if !is_for_viterbi => Move::NoJump,
                None if model.is_entered_unseen(to) => Move::Unseen(states[from], states[to]),
                _ => Move::Between(states[emitting(from)], states[to]),
            });
        }
    }
    moves.into_iter().map(|step_move| step_move.expect("an edge takes each value of a step")).collect()
}
