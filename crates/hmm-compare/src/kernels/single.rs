//! The backends in `f32`. Their guards fall back to log space in `f32`.

use hmm_core::{Chain, Domain, Kernel, Plan};

pub(super) fn logspace(chain: &Chain) -> Plan {
    hmm_logspace::plan_with::<f32>("logspace-f32", chain).with_kernel(SingleMaxPlus)
}

#[cfg(feature = "scaled")]
pub(super) fn scaled(chain: &Chain) -> Plan {
    let plan = Plan::new("scaled-f32", chain, hmm_scaled::Scaled::<f32>::new());
    plan.with_kernel(SingleMaxPlus).with_fallback(hmm_logspace::LogSpace::<f32>::new())
}

/// Only the sums are in `f32`: the vector kernels decode in `f64`.
#[cfg(feature = "simd")]
pub(super) fn simd(chain: &Chain) -> Plan {
    use hmm_vector::{Isa, Task, Vector};

    struct InSingles<'a>(&'a Chain);

    impl Task for InSingles<'_> {
        type Output = Plan;

        fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) -> Plan {
            hmm_simd::with_sums::<Single>(hmm_simd::plan(self.0).without_fallbacks())
        }
    }
    Isa::best().dispatch(InSingles(chain)).with_fallback(hmm_logspace::LogSpace::<f32>::new())
}

/// Viterbi with re-centred rows of `f32`, which is too coarse to keep ties and near ties.
#[derive(Clone, Copy)]
struct SingleMaxPlus;

impl Kernel for SingleMaxPlus {
    type Number = f32;
    type Cell = f32;

    const DOMAIN: Domain = Domain::MaxPlus;

    #[inline(always)]
    fn number(&self, log: f64) -> f32 {
        log as f32
    }

    #[inline(always)]
    fn value(&self, log: &f32, _lane: usize) -> f64 {
        (*log).into()
    }

    #[inline(always)]
    fn add(&self, a: f32, b: f32) -> f32 {
        if a > b { a } else { b }
    }

    #[inline(always)]
    fn multiply(&self, a: f32, b: f32) -> f32 {
        a + b
    }

    #[inline(always)]
    fn reciprocal(&self, log: f32) -> f32 {
        -self.add(log, f32::MIN)
    }
}
