//! A kernel that cannot underflow: each cell has a mantissa and an exponent of its own.
//!
//! A product multiplies the mantissas and adds the exponents. A sum first brings its terms to the largest exponent
//! among them. So a step takes no exponential and no logarithm, has no branch, and rounds as plain floats do.
//!
//! A factor below e^(−10⁹) is raised to that. Where this could change a result, the block goes to the next fallback.

mod cell;
mod kernel;
mod levelled;
mod states;
mod weights;

use hmm_core::{Chain, Plan, Unrolled};
use hmm_vector::Vector;
use kernel::Exponents;
use states::AlongStates;

/// From this many states, lanes would push even a few rows out of the cache.
pub(crate) const MANY_STATES: usize = 512;
/// With this many edges for each state, one chain fills the vectors as well as lanes do, and needs no guess at a seam.
const MANY_EDGES: usize = 16;

/// One chain, with the instruction set of the vectors `V`.
type OneChain<V> = Exponents<f64, 1, V>;

/// Prepares a chain for this kernel, without vectors.
pub(crate) fn scalar_plan(chain: &Chain) -> Plan {
    Plan::new("extended", chain, OneChain::<f64>::new())
}

/// Prepares a chain for this kernel, in vectors `V`.
pub(crate) fn plan<V: Vector<Scalar = f64>>(chain: &Chain) -> Plan {
    let kernel = OneChain::<V>::new();
    let plan = Plan::new("simd-extended", chain, kernel.clone());
    let plan = match chain.states() {
        // With few states, loops of unknown length would cost more than the arithmetic.
        2 => plan.with_transition::<2, _, _>(kernel, Unrolled::<_, 2>::new),
        3 => plan.with_transition::<3, _, _>(kernel, Unrolled::<_, 3>::new),
        4 => plan.with_transition::<4, _, _>(kernel, Unrolled::<_, 4>::new),
        states if states >= V::WIDTH => plan.with_transition::<0, _, _>(kernel, AlongStates::<V>::new),
        _ => plan,
    };
    let is_dense = chain.is_plain() && chain.transitions().edge_count() >= MANY_EDGES * chain.states();
    if chain.states() >= MANY_STATES || is_dense {
        return plan;
    }
    // AVX2 and AVX-512 have the same lanes, and so cut their work in the same places.
    if const { size_of::<V>() == 64 } {
        plan.with_kernel(Exponents::<V, 1>::new())
    } else {
        plan.with_kernel(Exponents::<V, 2>::new())
    }
}
