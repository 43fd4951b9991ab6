//! Every backend × operation × states, and beam search against exact Viterbi.
//!
//! `cargo bench --bench backends -- score/simd` runs a part.

use std::cell::{LazyCell, OnceCell};
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use hmm_compare::bench::{Workload, operations};
use hmm_compare::suite::{POSTERIOR_TOLERANCE, Prepare};
use markova::engine::{Chain, Path, Source};
use markova::{Backend, Planner};

fn planner(backend: Backend) -> Planner {
    Planner::default()
        .with_backend(backend)
        .and_then(|planner| planner.with_threads(1))
        .expect("a backend of this build")
}

fn backends(criterion: &mut Criterion) {
    let named = |backend: Backend| (backend.name(), move |chain: &Chain| planner(backend).plan(chain));
    let backends: Vec<_> = Backend::available().map(named).collect();
    let backends: Vec<(&str, Prepare<'_>)> = backends.iter().map(|(name, plan)| (*name, plan as Prepare<'_>)).collect();
    operations(criterion, &backends, POSTERIOR_TOLERANCE);
}

/// 10,000 states with 4 edges each and 64 symbols, on 20 sequences of 300 drawn from the model.
fn beam(criterion: &mut Criterion) {
    const STATES: usize = 10_000;
    const LENGTHS: [usize; 20] = [300; 20];
    let workload = Workload::new(STATES, 4, 64, &LENGTHS).expect("probabilities");
    let (plan, sources) = (planner(Backend::Auto).plan(&workload.chain), workload.sources().expect("symbols"));
    let sources: Vec<&dyn Source> = sources.iter().map(|source| source as &dyn Source).collect();
    let viterbi = || plan.viterbi(&sources).expect("possible sequences");
    let search = |width| -> Vec<Path> {
        sources.iter().map(|source| plan.beam_search(*source, width).expect("no emission is impossible")).collect()
    };
    let exact = LazyCell::new(|| {
        let paths = viterbi();
        let widest = plan.beam_search(sources[0], STATES).expect("a possible sequence");
        assert!(widest.states == paths[0].states, "a beam that holds every state must find Viterbi's path");
        paths
    });

    let steps: usize = LENGTHS.iter().sum();
    let mut group = criterion.benchmark_group("beam");
    group.throughput(Throughput::Elements(steps as u64)).sampling_mode(SamplingMode::Flat);
    group.bench_function("exact", |bencher| {
        LazyCell::force(&exact);
        bencher.iter(viterbi);
    });
    for width in [10, 30, 100, 300, 1000] {
        let checked = OnceCell::new();
        let check = || {
            let (mut paths, mut positions) = (0, 0);
            for (found, best) in search(width).iter().zip(&*exact) {
                assert!(found.log_probability <= best.log_probability + 1e-9, "a beam cannot beat Viterbi");
                paths += usize::from(found.states == best.states);
                positions += found.states.iter().zip(&best.states).filter(|(found, best)| found == best).count();
            }
            println!("\nbeam of {width}: {paths} of {} paths exact, {positions} of {steps} positions", LENGTHS.len());
        };
        group.bench_function(BenchmarkId::new("width", width), |bencher| {
            checked.get_or_init(check);
            bencher.iter(|| search(width));
        });
    }
}

fn main() {
    let criterion = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300));
    let mut criterion = criterion.measurement_time(Duration::from_secs(1)).configure_from_args();
    backends(&mut criterion);
    beam(&mut criterion);
    criterion.final_summary();
}
