//! The portable kernels, from a crate that is small enough to be built and run for another processor.

use hmm_compare::suite::Suite;
use hmm_simd::Isa;

#[test]
fn portable_simd_with_its_fallback_passes_the_suite() {
    let outcome = Suite::default().run(&|chain| hmm_logspace::as_fallback(hmm_simd::plan_for(chain, Isa::PORTABLE)));
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
