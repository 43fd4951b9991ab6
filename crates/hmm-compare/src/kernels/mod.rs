//! The strategies that come with the laboratory, and the kernels that no backend may use.

mod naive;
mod single;
mod textbook_logs;
mod unguarded;

use hmm_core::{Chain, Layout, Plan};
pub use unguarded::Unguarded;

/// A named way to prepare a chain.
#[derive(Clone, Copy, Debug)]
pub struct Strategy {
    /// The name of its row.
    pub name: &'static str,
    /// Its `plan` function.
    pub prepare: fn(&Chain) -> Plan,
}

/// The rows of a comparison. Only `logspace`, `scaled`, `simd`, `simd-portable`, `extended` and `simd-extended` are safe.
pub const STRATEGIES: &[Strategy] = &[
    Strategy { name: "naive", prepare: |chain| in_order(Plan::new("naive", chain, naive::Naive)) },
    Strategy { name: "logspace", prepare: hmm_logspace::plan },
    Strategy { name: "logspace-textbook", prepare: |chain| in_order(textbook_logs::plan(chain)) },
    #[cfg(feature = "scaled")]
    Strategy { name: "scaled", prepare: |chain| hmm_logspace::as_fallback(hmm_scaled::plan(chain)) },
    Strategy { name: "scaled-unguarded", prepare: |chain| in_order(Plan::new("scaled-unguarded", chain, Unguarded)) },
    #[cfg(feature = "simd")]
    Strategy { name: "simd", prepare: |chain| hmm_logspace::as_fallback(hmm_simd::plan(chain)) },
    #[cfg(feature = "simd")]
    Strategy {
        name: "simd-portable",
        prepare: |chain| hmm_logspace::as_fallback(hmm_simd::plan_for(chain, hmm_simd::Isa::PORTABLE)),
    },
    #[cfg(feature = "simd")]
    Strategy { name: "extended", prepare: |chain| hmm_logspace::as_fallback(hmm_simd::extended_plan(chain, None)) },
    #[cfg(feature = "simd")]
    Strategy {
        name: "simd-extended",
        prepare: |chain| hmm_logspace::as_fallback(hmm_simd::extended_plan(chain, Some(hmm_simd::Isa::best()))),
    },
    Strategy { name: "logspace-f32", prepare: single::logspace },
    #[cfg(feature = "scaled")]
    Strategy { name: "scaled-f32", prepare: single::scaled },
    #[cfg(feature = "simd")]
    Strategy { name: "simd-f32", prepare: single::simd },
];

/// The name of the instruction set that `simd` runs on, if this build has that backend.
pub fn instruction_set() -> Option<&'static str> {
    cfg_select! {
        feature = "simd" => Some(hmm_simd::Isa::best().name()),
        _ => None,
    }
}

/// A chunk that starts from a guess starts afresh, which would hide the faults that these strategies are here to show.
fn in_order(plan: Plan) -> Plan {
    plan.with_layout(Layout { chunk: Some(0), ..Layout::default() })
}
