//! The kernels for vectors of 512 bits: through portable vectors everywhere, and AVX-512 where the processor has it.

use hmm_compare::suite::Suite;
use hmm_simd::Isa;

#[test]
fn the_widest_kernels_pass_the_suite() {
    let widest: Vec<Isa> =
        Isa::available().into_iter().filter(|isa| ![Isa::PORTABLE, Isa::best()].contains(isa)).collect();
    assert_eq!(widest[0].name(), "wide portable");
    if widest.len() == 1 {
        println!("This processor has no AVX-512, so its instructions were NOT tested.");
    }
    for isa in widest {
        let outcome =
            Suite::default().cases(100).run(&|chain| hmm_logspace::as_fallback(hmm_simd::plan_for(chain, isa)));
        outcome.unwrap_or_else(|failure| panic!("{}: {failure}", isa.name()));
        println!("{} passes the suite.", isa.name());
    }
}
