//! A kernel that cannot underflow: each cell has a mantissa and an exponent of its own.
//!
//! A product multiplies the mantissas and adds the exponents. A sum first brings its terms to the largest exponent
//! among them. So a step takes no exponential and no logarithm, has no branch, and rounds as plain floats do.
//!
//! It fails only on a factor below e^(−10⁹), and leaves such a block to the next fallback.

mod cell;
mod kernel;
mod states;
mod weights;

use hmm_core::{Chain, Plan};
use hmm_vector::Vector;
use kernel::Exponents;
use states::AlongStates;

/// From this many states, one plain chain fills the vectors, and lanes would only push its lattice out of the cache.
const MANY_STATES: usize = 32;

/// One chain, with the instruction set of the vectors `V`.
type OneChain<V> = Exponents<f64, 1, V>;

/// Prepares a chain for this kernel, without vectors.
pub(crate) fn scalar_plan(chain: &Chain) -> Plan {
    Plan::new("extended", chain, OneChain::<f64>::new())
}

/// Prepares a chain for this kernel, in vectors `V`.
pub(crate) fn plan<V: Vector<Scalar = f64>>(chain: &Chain) -> Plan {
    let mut plan = Plan::new("simd-extended", chain, OneChain::<V>::new());
    if chain.states() >= V::WIDTH {
        plan = plan.with_transition::<0, _, _>(OneChain::<V>::new(), AlongStates::<V>::new);
    }
    if chain.is_plain() && chain.states() >= MANY_STATES {
        return plan;
    }
    // AVX2 and AVX-512 have the same lanes, and so cut their work in the same places.
    if const { size_of::<V>() == 64 } {
        plan.with_kernel(Exponents::<V, 1>::new())
    } else {
        plan.with_kernel(Exponents::<V, 2>::new())
    }
}
