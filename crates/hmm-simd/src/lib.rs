//! The SIMD backend for `hmm-core`.
//!
//! Like `hmm-scaled` it works on probabilities, under the same guard. It rescales only as often as a
//! bound on their decay requires, and puts many chains, or else the states of one, in the lanes of
//! the widest vectors that the processor has.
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

mod lanes;
mod semiring;
mod shape;
mod states;

use hmm_core::{Chain, Plan, SumKernel, Transitions};
pub use hmm_vector::Isa;
use hmm_vector::{Task, Vector};
use lanes::{Dense, Lanes, Pointing, Sparse, can_point};
use shape::{Any, Fixed, Shape};
use states::States;

/// The most lanes that a vector has.
const WIDEST: usize = 8;

/// Prepares a chain for the fastest instruction set of this processor.
pub fn plan(chain: &Chain) -> Plan {
    plan_for(chain, Isa::best())
}

/// Prepares a chain for one instruction set.
pub fn plan_for(chain: &Chain, isa: Isa) -> Plan {
    struct Choose<'a>(&'a Chain);

    impl Task for Choose<'_> {
        type Output = Plan;

        fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) -> Plan {
            plan_with::<Double, Double>(self.0)
        }
    }
    isa.dispatch(Choose(chain))
}

/// Prepares a chain to sum with vectors `V`, which may be of `f32`, and to decode with vectors `D`.
pub fn plan_with<V: Vector, D: Vector<Scalar = f64>>(chain: &Chain) -> Plan {
    let name = format!("simd ({}), {}", V::NAME, if chain.transitions().is_sparse() { "sparse" } else { "dense" });
    with_decoders::<D>(with_sums::<V>(Plan::new(name, chain, one_sparse_chain::<V::Scalar>)))
}

fn one_sparse_chain<V: Vector>(matrix: &Transitions) -> impl SumKernel + use<V> {
    Lanes::<V, _, Sparse<_>, 1, false>::new(Any(matrix.states()), matrix)
}

/// Makes a plan sum with vectors `V`, and leaves its decoding as it is.
pub fn with_sums<V: Vector>(plan: Plan) -> Plan {
    fn dense<V: Vector, S: Shape, const U: usize>(plan: Plan, shape: S) -> Plan {
        plan.with_sum_kernel(move |matrix| Lanes::<V, S, Dense<_>, U, false>::new(shape, matrix))
    }
    let states = plan.chain().states();
    if plan.chain().transitions().is_sparse() {
        let plan = plan.with_sum_kernel(one_sparse_chain::<V::Scalar>);
        return plan.with_sum_kernel(move |matrix| Lanes::<V, _, Sparse<_>, 2, false>::new(Any(states), matrix));
    }
    // For one chain of very few states, shuffling lanes takes longer than scalar arithmetic.
    let plan = match (states, states.div_ceil(V::WIDTH)) {
        (2, _) => dense::<V::Scalar, _, 1>(plan, Fixed::<2>),
        (_, 1) => plan.with_sum_kernel(|matrix| States::<V, _, false>::new(Fixed::<1>, matrix)),
        (_, 2) => plan.with_sum_kernel(|matrix| States::<V, _, false>::new(Fixed::<2>, matrix)),
        (_, cells) => plan.with_sum_kernel(move |matrix| States::<V, _, false>::new(Any(cells), matrix)),
    };
    // Enough vectors to hide the latency of a step, and few enough to stay in registers.
    match states {
        2 => dense::<V, _, 4>(plan, Fixed::<2>),
        3 => dense::<V, _, 2>(plan, Fixed::<3>),
        4 => dense::<V, _, 2>(plan, Fixed::<4>),
        8 => dense::<V, _, 2>(plan, Fixed::<8>),
        _ => dense::<V, _, 2>(plan, Any(states)),
    }
}

fn with_decoders<D: Vector<Scalar = f64>>(plan: Plan) -> Plan {
    fn dense<D: Vector<Scalar = f64>, S: Shape, const U: usize>(plan: Plan, shape: S) -> Plan {
        let plan = plan.with_max_kernel(move |matrix| Lanes::<D, S, Dense<_>, U, true>::new(shape, matrix));
        if can_point(plan.chain().transitions()) {
            plan.with_pointing_kernel(move |matrix| Pointing::<D, S, U>::new(shape, matrix))
        } else {
            plan
        }
    }
    let states = plan.chain().states();
    if plan.chain().transitions().is_sparse() {
        return plan.with_max_kernel(move |matrix| Lanes::<D, _, Sparse<_>, 2, true>::new(Any(states), matrix));
    }
    let plan = match states {
        2 => plan.with_max_kernel(|matrix| Lanes::<f64, _, Dense<_>, 1, true>::new(Fixed::<2>, matrix)),
        3 => plan.with_max_kernel(|matrix| Lanes::<f64, _, Dense<_>, 1, true>::new(Fixed::<3>, matrix)),
        4 => plan.with_max_kernel(|matrix| Lanes::<f64, _, Dense<_>, 1, true>::new(Fixed::<4>, matrix)),
        _ => plan.with_max_kernel(move |matrix| States::<D, _, true>::new(Any(states.div_ceil(D::WIDTH)), matrix)),
    };
    match states {
        2 => dense::<D, _, 4>(plan, Fixed::<2>),
        3 => dense::<D, _, 2>(plan, Fixed::<3>),
        4 => dense::<D, _, 2>(plan, Fixed::<4>),
        8 => dense::<D, _, 2>(plan, Fixed::<8>),
        _ => dense::<D, _, 2>(plan, Any(states)),
    }
}

/// Adds `products[i * stride + j] · aᵢⱼ` to the count of each edge.
fn add_edge_counts(transitions: &Transitions, products: &[f64], stride: usize, mut counts: &mut [f64]) {
    for (from, products) in products.chunks(stride).take(transitions.states()).enumerate() {
        let edges = transitions.outgoing(from);
        let own = counts.split_off_mut(..edges.states.len()).unwrap_or_default();
        for ((count, &to), weight) in own.iter_mut().zip(edges.states).zip(edges.weights) {
            *count += weight * products[to as usize];
        }
    }
}
