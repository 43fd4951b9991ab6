//! Hidden Markov trees: the upward-downward algorithm (Crouse, Nowak and Baraniuk 1998), which is sum-product on a tree
//! as forward-backward is on a chain. With max in place of Σ it finds the best assignment of states.
//!
//! ```text
//! upward      mᵥ(i) = Σⱼ aᵢⱼ bⱼ(xᵥ) Π m_c(j)         over the children c of v
//!             P(x)  = Σⱼ πⱼ bⱼ(x_root) Π m_c(j)
//! downward    γᵥ(j) = Σᵢ [γᵤ(i) / mᵥ(i)] aᵢⱼ bⱼ(xᵥ) Π m_c(j)    where u is the parent of v
//! ```
//!
//! There is no second recursion here. A [`Tree`](crate::Tree) is cut into paths, and a path is a chain once the
//! messages m of the paths that hang from it have been multiplied into its emissions. The upward pass is then the
//! backward pass over each path, the lowest paths first. The downward pass is forward-backward, Viterbi or sampling
//! over each path, the highest first, after one extra step that stands for its parent.

mod downward;
mod forest;
mod upward;

pub(super) use forest::{are_trees, first_steps};
