//! The kernels of AVX-512, through portable vectors of the same width, so that any processor tests them.

use hmm_compare::suite::Suite;

#[test]
fn the_widest_kernels_pass_the_suite() {
    let plan = |chain: &_| hmm_logspace::as_fallback(hmm_simd::plan_in::<wide::f64x8>(chain));
    Suite::default().cases(100).run(&plan).unwrap_or_else(|failure| panic!("{failure}"));
}
