//! The backends in `f32`. Their guards fall back to log space in `f32`.

use hmm_core::{Chain, Direction, Domain, Kernel, Ledger, MaxKernel, Plan, Step, Transitions};
use hmm_logspace::LogSpace;
use hmm_scaled::Scaled;
use hmm_vector::{Isa, Task, Vector};

pub(super) fn logspace(chain: &Chain) -> Plan {
    Plan::new("logspace-f32", chain, LogSpace::<f32>::new).with_max_kernel(SingleMaxPlus::new)
}

pub(super) fn scaled(chain: &Chain) -> Plan {
    let plan = Plan::new("scaled-f32", chain, Scaled::<f32>::new);
    plan.with_max_kernel(SingleMaxPlus::new).with_fallback(LogSpace::<f32>::new)
}

/// Only the sums are in `f32`: the vector kernels decode in `f64`.
pub(super) fn simd(chain: &Chain) -> Plan {
    struct InSingles<'a>(&'a Chain);

    impl Task for InSingles<'_> {
        type Output = Plan;

        fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) -> Plan {
            hmm_simd::with_sums::<Single>(hmm_simd::plan(self.0))
        }
    }
    Isa::best().dispatch(InSingles(chain)).with_fallback(LogSpace::<f32>::new)
}

/// Viterbi with re-centred rows of `f32`, which is too coarse to keep ties and near ties.
struct SingleMaxPlus(Transitions);

type Row = Vec<f32>;

impl SingleMaxPlus {
    fn new(transitions: &Transitions) -> Self {
        Self(transitions.clone())
    }

    /// The first of the best ways into a state, and its score.
    #[inline]
    fn best_way(&self, state: usize, weighed: &Row) -> (u32, f32) {
        let edges = self.0.incoming(state);
        let ways = edges.states.iter().zip(edges.logs).map(|(&from, &log)| (from, weighed[from as usize] + log as f32));
        ways.fold((0, f32::NEG_INFINITY), |best, way| if way.1 > best.1 { way } else { best })
    }
}

impl Step for SingleMaxPlus {
    type Row = Row;

    #[inline]
    fn weigh(&self, carried: &Row, weights: &Row, weighed: &mut Row, _: &mut Ledger) {
        let top = carried.iter().zip(weights).map(|(score, weight)| score + weight).fold(f32::MIN, f32::max);
        for (sum, (score, weight)) in weighed.iter_mut().zip(carried.iter().zip(weights)) {
            *sum = score + (weight - top);
        }
    }

    #[inline]
    fn propagate(&self, _: Direction, weighed: &Row, carried: &mut Row) {
        carried.iter_mut().enumerate().for_each(|(state, score)| *score = self.best_way(state, weighed).1);
    }
}

impl Kernel for SingleMaxPlus {
    const DOMAIN: Domain = Domain::MaxPlus;

    fn row(&self) -> Row {
        vec![f32::NEG_INFINITY; self.0.states()]
    }

    fn set(&self, row: &mut Row, _: usize, values: &[f64]) {
        row.iter_mut().zip(values).for_each(|(score, &value)| *score = value as f32);
    }

    fn get(&self, row: &Row, _: usize, values: &mut [f64]) {
        values.iter_mut().zip(row).for_each(|(value, &score)| *value = score.into());
    }
}

impl MaxKernel for SingleMaxPlus {
    fn entry(&self, row: &Row, _: usize, state: usize) -> f64 {
        row[state].into()
    }

    #[inline]
    fn predecessors(&self, _: &Transitions, weighed: &Row, states: &mut [u32]) {
        states[0] = self.best_way(states[0] as usize, weighed).0;
    }
}
