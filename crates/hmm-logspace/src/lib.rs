//! The log-sum-exp backend for `hmm-core`.
//!
//! Rows hold logs, with log 0 = −∞, so no state is ever lost. Each log has two floats, so that an
//! outlier swallows no digits, and each row is re-centred on its largest entry.
//!
//! A step needs `log Σᵢ exp(xᵢ + log aᵢⱼ)` for every `j`. Taking the row's largest entry out of all of
//! these sums at once leaves N exponentials, a plain matrix product and N logarithms. A sum that comes
//! out too small to trust is done again around its own largest term.
//!
//! ```
//! use hmm_core::{Chain, LogLikelihoods, Transitions};
//!
//! // The second state falls e⁻⁹⁰⁰ behind, and then wins.
//! let chain = Chain::new(&[0.5, 0.5], Transitions::dense(2, &[1.0, 0.0, 0.0, 1.0])?, None)?;
//! let logs = LogLikelihoods::new(2, &[0.0, -900.0, -2000.0, 0.0])?;
//! let scores = hmm_logspace::plan(&chain).score(&[&logs])?;
//! assert!((scores[0] - (0.5f64.ln() - 900.0)).abs() < 1e-12);
//! # Ok::<(), hmm_core::Error>(())
//! ```

mod kernel;
mod product;
mod split;

use hmm_core::{Chain, Float, Plan};
pub use kernel::{LogCell, LogSpace};
use product::Product;
use split::SplitLog;

/// Prepares a chain for this backend.
pub fn plan(chain: &Chain) -> Plan {
    plan_with::<f64>("logspace", chain)
}

/// Prepares a chain for log space in floats `F`, for experiments.
pub fn plan_with<F: Float>(name: &str, chain: &Chain) -> Plan {
    let kernel = LogSpace::<F>::new();
    Plan::new(name, chain, kernel).with_transition::<0, _, _>(kernel, |_, transitions| Product::new(transitions))
}

/// A plan on the kernel that is otherwise the first fallback. It takes no exponential or logarithm in a step, which
/// pays where edges are followed one by one, as they are in a chain that varies.
pub fn split_plan(chain: &Chain) -> Plan {
    Plan::new("logspace-split", chain, SplitLog).with_fallback(LogSpace::<f64>::new())
}

/// Makes a plan carry on in log space wherever its guard fires, so that it never loses a state.
pub fn as_fallback(plan: Plan) -> Plan {
    // With few states, loops of unknown length would cost more than the arithmetic.
    let plan = match plan.chain().states() {
        2 => plan.with_fallback_for::<2, _>(SplitLog),
        3 => plan.with_fallback_for::<3, _>(SplitLog),
        4 => plan.with_fallback_for::<4, _>(SplitLog),
        _ => plan.with_fallback(SplitLog),
    };
    let last_resort = self::plan(plan.chain());
    plan.with_fallback_plan(&last_resort)
}
