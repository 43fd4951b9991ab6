//! The SIMD backend for `hmm-core`.
//!
//! Like `hmm-scaled` it works on probabilities, under the same guard. It rescales only as often as a
//! bound on their decay requires, and puts many chains, or else the states of one, in the lanes of
//! the widest vectors that the processor has. Where the guard fires, a second kernel takes over, in
//! which each cell has an exponent of its own.
//!
//! ```
//! use hmm_core::{Chain, Symbols, Table, Transitions};
//!
//! let chain = Chain::new(&[0.5, 0.5], Transitions::dense(2, &[0.7, 0.3, 0.3, 0.7])?, None)?;
//! let table = Table::new(2, vec![0.9, 0.2, 0.1, 0.8])?;
//! let paths = hmm_simd::plan(&chain).viterbi(&[&Symbols::new(&table, &[0, 0, 1, 0, 0])?])?;
//! assert_eq!(paths[0].states, [0, 0, 1, 0, 0]);
//! # Ok::<(), hmm_core::Error>(())
//! ```

// Kernels index several rows by one counter, and iterator adapters would risk the inlining rule.
#![allow(clippy::needless_range_loop)]

mod extended;
mod kernel;
mod one_chain;
mod outer_products;
mod pointers;
mod single;
mod states;
mod transpose;
mod wide_rows;

use hmm_core::{Chain, Dense, Plan, Pointers, StepMatrices};
pub use hmm_vector::Isa;
use hmm_vector::{Scalar, Task, Vector};
use kernel::Simd;
use pointers::{StepMatricesWithPointers, WithPointers, can_rank};
use states::StatesInLanes;

/// With up to this many states, even a sparse matrix is quicker to decode whole, in one pass that stores backpointers.
const FEW_SPARSE_STATES: usize = 16;
/// With fewer states than this, a chain that jumps waits for the sum of each row unless it runs in lanes.
const FEW_JUMPING_STATES: usize = 32;
/// The most lanes that a vector has.
const WIDEST: usize = 16;

/// One chain, with the instruction set of the vectors `V`. It serves short inputs, live streams and chains
/// that never forget.
type OneChain<V, const MAX: bool> = Simd<<V as Vector>::Scalar, 1, MAX, V>;

/// Prepares a chain for the fastest instruction set of this processor.
pub fn plan(chain: &Chain) -> Plan {
    plan_for(chain, Isa::best())
}

/// Prepares a chain for one instruction set. Where the guard fires, the kernel of [`extended_plan`] takes over.
pub fn plan_for(chain: &Chain, isa: Isa) -> Plan {
    struct Choose<'a>(&'a Chain);

    impl Task for Choose<'_> {
        type Output = Plan;

        fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) -> Plan {
            plan_in::<Double>(self.0)
        }
    }
    isa.dispatch(Choose(chain))
}

/// [`plan_for`], given the type of the vectors in place of their instruction set.
pub fn plan_in<V: Vector<Scalar = f64>>(chain: &Chain) -> Plan {
    plan_with::<V, V>(chain).with_fallback_plan(&extended::plan::<V>(chain))
}

/// Prepares a chain for the kernel with an exponent for each cell, which needs no guard. Without an instruction set, it
/// uses no vectors. Factors below e^(−10⁹) may need a [fallback](Plan::with_fallback).
pub fn extended_plan(chain: &Chain, isa: Option<Isa>) -> Plan {
    struct ChooseExtended<'a>(&'a Chain);

    impl Task for ChooseExtended<'_> {
        type Output = Plan;

        fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) -> Plan {
            extended::plan::<Double>(self.0)
        }
    }
    isa.map_or_else(|| extended::scalar_plan(chain), |isa| isa.dispatch(ChooseExtended(chain)))
}

/// Prepares a chain to sum with vectors `V`, which may be of `f32`, and to decode with vectors `D`. It has no fallback.
pub fn plan_with<V: Vector, D: Vector<Scalar = f64>>(chain: &Chain) -> Plan {
    let kind = match (chain.varies(), chain.transitions().is_sparse()) {
        _ if !chain.silent_states().is_empty() => "with silent states",
        (true, _) => "varying",
        (false, true) => "sparse",
        (false, false) => "dense",
    };
    let plan = Plan::new(["simd (", V::NAME, "), ", kind].concat(), chain, OneChain::<V, false>::new());
    if chain.states() < FEW_JUMPING_STATES && chain.is_of_jumps() || !chain.is_banded() {
        return with_decoders::<D>(with_sums::<V>(plan));
    }
    let plan = if counts_few_ages(chain) { with_sums::<V>(plan) } else { plan };
    plan.with_kernel(OneChain::<D, true>::new())
}

/// Whether a chain is small, and most of its states last one step, as the ages of a stay do.
///
/// Old ages underflow, so such a chain runs in the fallback. That gains from lanes even where the bands are long.
fn counts_few_ages(chain: &Chain) -> bool {
    let can_stay = |&state: &usize| chain.transitions().edge_number(state, state).is_some();
    chain.states() < extended::MANY_STATES && 4 * (0..chain.states()).filter(can_stay).count() < chain.states()
}

/// Makes a plan sum with vectors `V`, and leaves its decoding as it is.
pub fn with_sums<V: Vector>(plan: Plan) -> Plan {
    // A cell has 64 bytes, and twice that for two states in `f64`. That hides the latency of a step, and is little enough
    // to stay in registers. AVX2 and AVX-512 then have the same lanes, and so cut their work in the same places.
    if const { size_of::<V>() == 64 } { sums::<V, 1, 2>(plan) } else { sums::<V, 2, 4>(plan) }
}

fn with_decoders<D: Vector<Scalar = f64>>(plan: Plan) -> Plan {
    if const { size_of::<D>() == 64 } { decoders::<D, 1>(plan) } else { decoders::<D, 2>(plan) }
}

/// A cell has `U` vectors, or `MORE` for two states in `f64`.
fn sums<V: Vector, const U: usize, const MORE: usize>(plan: Plan) -> Plan {
    fn small<V: Vector, const STATES: usize, const U: usize>(plan: Plan) -> Plan {
        let plan = plan.with_transition::<STATES, _, _>(OneChain::<V::Narrow, false>::new(), Dense::new);
        plan.with_transition::<STATES, _, _>(Simd::<V, U, false>::new(), Dense::new)
    }
    fn varying<V: Vector, I: Vector<Scalar = V::Scalar>, const STATES: usize, const U: usize>(plan: Plan) -> Plan {
        let plan = plan.with_transition::<STATES, _, _>(OneChain::<I, false>::new(), StepMatrices::<_, STATES>::new);
        plan.with_transition::<STATES, _, _>(Simd::<V, U, false>::new(), StepMatrices::<_, STATES>::new)
    }
    let has_step_matrices = plan.chain().has_step_matrices();
    match (plan.chain().states(), plan.chain().is_plain()) {
        (2, _) if has_step_matrices => varying::<V, V::Narrow, 2, U>(plan),
        (3, _) if has_step_matrices => varying::<V, V::Narrow, 3, U>(plan),
        (4, _) if has_step_matrices => varying::<V, V::Narrow, 4, U>(plan),
        (5, _) if has_step_matrices => varying::<V, V::Narrow, 5, U>(plan),
        (6.., _) if has_step_matrices => varying::<V, V, 0, U>(plan),
        (2, true) if const { V::Scalar::FRACTION_BITS == f64::FRACTION_BITS } => small::<V, 2, MORE>(plan),
        (2, true) => small::<V, 2, U>(plan),
        (3, true) => small::<V, 3, U>(plan),
        (4, true) => small::<V, 4, U>(plan),
        (5, true) => small::<V, 5, U>(plan),
        (6, true) => small::<V, 6, U>(plan),
        (7, true) => small::<V, 7, U>(plan),
        (8, true) => small::<V, 8, U>(plan),
        _ => {
            let plan = plan.with_kernel(OneChain::<V, false>::new()).with_kernel(Simd::<V, U, false>::new());
            with_states_in_lanes::<V, false>(plan)
        }
    }
}

fn decoders<D: Vector<Scalar = f64>, const U: usize>(plan: Plan) -> Plan {
    fn lanes<D: Vector<Scalar = f64>, const STATES: usize, const U: usize>(plan: Plan) -> Plan {
        let kernel = Simd::<D, U, true>::new();
        // With two states, comparing costs less than ranking.
        if const { STATES != 2 } && can_rank(plan.chain().transitions()) {
            plan.with_transition::<STATES, _, _>(kernel, WithPointers::<D, U, true>::new)
        } else {
            plan.with_transition::<STATES, _, _>(kernel, WithPointers::<D, U, false>::new)
        }
    }
    /// One chain waits for each step in turn, and comparing adds nothing to that wait.
    fn one_chain<D: Vector<Scalar = f64>, const STATES: usize>(plan: Plan) -> Plan {
        plan.with_transition::<STATES, _, _>(Simd::new(), WithPointers::<f64, 1, false, D::Narrow>::new)
    }
    let without_pointers = |plan: Plan| {
        let plan = plan.with_kernel(OneChain::<D, true>::new()).with_kernel(Simd::<D, U, true>::new());
        with_states_in_lanes::<D, true>(plan)
    };
    fn varying<D: Vector<Scalar = f64>, const STATES: usize, const U: usize>(plan: Plan) -> Plan {
        let plan = plan.with_transition::<STATES, _, _>(OneChain::<D, true>::new(), |_, _| StepMatricesWithPointers);
        plan.with_transition::<STATES, _, _>(Simd::<D, U, true>::new(), |_, _| StepMatricesWithPointers)
    }
    let has_step_matrices = plan.chain().has_step_matrices();
    match plan.chain().states() {
        2 if has_step_matrices => varying::<D, 2, U>(plan),
        3 if has_step_matrices => varying::<D, 3, U>(plan),
        4..=Pointers::MAX_STATES if has_step_matrices => varying::<D, 0, U>(plan),
        _ if !plan.chain().is_plain() => without_pointers(plan),
        states if states > FEW_SPARSE_STATES && plan.chain().transitions().is_sparse() => without_pointers(plan),
        2 => lanes::<D, 2, U>(one_chain::<D, 2>(plan)),
        3 => lanes::<D, 3, U>(one_chain::<D, 3>(plan)),
        4 => lanes::<D, 4, U>(one_chain::<D, 4>(plan)),
        5 => lanes::<D, 5, U>(one_chain::<D, 5>(plan)),
        6 => lanes::<D, 6, U>(with_states_in_lanes::<D, true>(plan)),
        7 => lanes::<D, 7, U>(with_states_in_lanes::<D, true>(plan)),
        8 => lanes::<D, 8, U>(with_states_in_lanes::<D, true>(plan)),
        ..=Pointers::MAX_STATES => lanes::<D, 0, U>(without_pointers(plan)),
        _ => without_pointers(plan),
    }
}

fn with_states_in_lanes<V: Vector, const MAX: bool>(plan: Plan) -> Plan {
    match plan.chain().states() {
        _ if plan.chain().transitions().is_sparse() => plan,
        states if states >= V::WIDTH => plan.with_transition::<0, _, _>(OneChain::<V, MAX>::new(), StatesInLanes::new),
        _ if const { V::Narrow::WIDTH < V::WIDTH } => with_states_in_lanes::<V::Narrow, MAX>(plan),
        _ => plan,
    }
}
