//! The kernels for vectors of 512 bits: through portable vectors everywhere, and AVX-512 where the processor has it.

use hmm_compare::suite::Suite;
use hmm_simd::Isa;

#[test]
fn the_widest_kernels_pass_the_suite() {
    let real = Isa::available().into_iter().find(|isa| isa.name() == "AVX-512");
    if real.is_none() {
        println!("This processor has no AVX-512, so its instructions were NOT tested.");
    }
    for isa in [Isa::WIDE_PORTABLE].into_iter().chain(real) {
        let outcome =
            Suite::default().cases(100).run(&|chain| hmm_logspace::as_fallback(hmm_simd::plan_for(chain, isa)));
        outcome.unwrap_or_else(|failure| panic!("{}: {failure}", isa.name()));
        println!("{} passes the suite.", isa.name());
    }
}
