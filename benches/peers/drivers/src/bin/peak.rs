//! Prints the processor's peak rate of f64 multiply-adds per second, on one core.

use std::hint::black_box;
use std::time::Instant;

use hmm_vector::{Isa, Pack, Task, Vector};

/// Independent sums: more than latency × ports on any current processor.
const CHAINS: usize = 12;
const ROUNDS: usize = 2_000_000;

struct Peak;

impl Task for Peak {
    type Output = f64;

    fn run<V: Vector<Scalar = f64>, S: Vector<Scalar = f32>>(self) -> f64 {
        let started = Instant::now();
        V::enter(
            #[inline(always)]
            || {
                let (factor, term) = (Pack::splat(black_box(0.5)), Pack::splat(black_box(0.25)));
                let mut sums = black_box(Pack::<V, CHAINS>::splat(1.0));
                for _ in 0..ROUNDS {
                    sums = sums.mul_add(factor, term);
                }
                black_box(sums);
            },
        );
        (ROUNDS * CHAINS * V::WIDTH) as f64 / started.elapsed().as_secs_f64()
    }
}

fn main() {
    println!("{:e}", (0..50).map(|_| Isa::best().dispatch(Peak)).fold(0.0, f64::max));
}
