//! What the recursions ask of a transition matrix.

use std::hint::select_unpredictable;

use super::hub::EvenJumps;
use crate::chain::Direction;
use crate::kernel::Kernel;
use crate::numerics::LongLog;

/// A way to multiply a row by a chain's transition matrix. Each engine has its own clone.
///
/// If the chain [varies](crate::Chain::varying), `weights` has a cell for each of the
/// [step's values](crate::Chain::step_values). Otherwise it is empty.
pub trait Transition<K: Kernel>: Clone + Send + Sync + 'static {
    /// Whether [`Transition::propagate_with_pointers`] writes backpointers.
    const STORES_POINTERS: bool = false;

    /// Whether it is one for chains that have [a whole matrix at each step](crate::Chain::has_step_matrices). Otherwise it is one for [plain](crate::Chain::is_plain) chains.
    const TAKES_STEP_MATRICES: bool = false;

    /// Forward, `to[j] = Σᵢ from[i] · aᵢⱼ`. Backward, `to[i] = Σⱼ aᵢⱼ · from[j]`.
    fn propagate(
        &mut self,
        kernel: &K,
        direction: Direction,
        weights: &[K::Cell],
        from: &[K::Cell],
        to: &mut [K::Cell],
    );

    /// For Viterbi: propagates forward, and writes the backpointers of `to` to `words[word * LANES + lane]`, in the
    /// format of [`Pointers`](crate::Pointers).
    #[inline(always)]
    fn propagate_with_pointers(
        &mut self,
        _kernel: &K,
        _weights: &[K::Cell],
        _from: &[K::Cell],
        _to: &mut [K::Cell],
        _words: &mut [u32],
    ) {
    }

    /// The move, if it is one of even jumps. The engine can then make it together with the next update.
    #[doc(hidden)]
    fn even_jumps(&self) -> Option<EvenJumps<K>> {
        None
    }

    /// If it stores backpointers: how far the leader of a row may sink below log 1 before the row is re-centred.
    fn headroom(&self) -> f64 {
        0.0
    }

    /// For Viterbi: the lowest `i` with the largest `from[i] · aᵢⱼ` in one lane, for `j = state`. Sums never ask for it,
    /// and nor does Viterbi if the transition stores its backpointers.
    fn predecessor(&self, _kernel: &K, _weights: &[K::Cell], _from: &[K::Cell], _lane: usize, _state: u32) -> u32 {
        panic!("a transition for Viterbi must find predecessors, or store its backpointers")
    }

    /// For sums: adds ξₜ(i, j) = `from[t][i] · aᵢⱼ · to[t][j]`, over all rows and lanes, to the count of each edge. If the chain
    /// varies, it also replaces each weight by its ξ.
    ///
    /// `from[t]` is αₜ / Σαβ, and `to[t]` is bₜ₊₁ βₜ₊₁, so this is Rabiner's equation 37.
    fn pairs(
        &mut self,
        _kernel: &K,
        _weights: &mut [K::Cell],
        _from: &[K::Cell],
        _to: &[K::Cell],
        _counts: &mut [f64],
    ) {
        panic!("a transition for sums must count pairs");
    }
}

/// The first of the states whose cell of `from`, times the weight beside it, is the largest in one lane.
#[inline(always)]
pub(super) fn best_edge<K: Kernel>(
    kernel: &K,
    from: &[K::Cell],
    lane: usize,
    edges: impl Iterator<Item = (u32, K::Cell)>,
) -> u32 {
    let mut winner = 0;
    let mut best = LongLog::impossible();
    for (state, weight) in edges {
        let product = kernel.multiply(from[state as usize], weight);
        let head = kernel.value(&product, lane);
        let residue = kernel.residue(&product);
        let is_better = residue.map_or(head > best.head, |tail| LongLog { head, tail } > best);
        winner = select_unpredictable(is_better, state, winner);
        best.tail = select_unpredictable(is_better, residue.unwrap_or(0.0), best.tail);
        best.head = if head > best.head { head } else { best.head };
    }
    winner
}
