//! Nothing is allocated per step, per block or per push.

use markova::engine::{Error, Layout, Source};
use markova::{Sequence, StreamOptions};

use crate::{levels, noise, on_each_backend, umbrella};

fn allocations(work: impl FnOnce()) -> u64 {
    allocation_counter::measure(work).count_total
}

fn inputs(steps: usize) -> (Vec<u32>, Vec<f64>) {
    (noise(steps), noise(steps).iter().map(|&bit| 3.0 * f64::from(bit)).collect())
}

#[test]
fn ten_times_the_blocks_take_no_more_allocations() {
    let (codes, numbers) = inputs(16 * 3200 + 2);
    for (model, sequence) in [(umbrella(), Sequence::from(&codes)), (levels(), Sequence::from(&numbers))] {
        // The E-step sweeps both ways without a warm-up, and is a relay with one.
        for (hmm, warm_up) in
            [0, 8].into_iter().flat_map(|blocks| on_each_backend(model.clone()).map(move |hmm| (hmm, blocks)))
        {
            let [short, long] = [320, 3200].map(|blocks| {
                let bound = hmm.model().bind(sequence.slice(0..16 * blocks + 2)).unwrap();
                let sources: [&dyn Source; 1] = [&bound];
                let layout = Layout {
                    block: Some(16),
                    chunk: Some(blocks / 16),
                    task: Some(32),
                    warm_up: Some(warm_up),
                    ..Layout::default()
                };
                let plan = hmm.plan().clone().with_layout(layout);
                // Viterbi keeps a state for each task, and a task is a million steps by default.
                let decoder = plan.clone().with_layout(Layout { task: Some(blocks), ..layout });
                let count = || {
                    [
                        allocations(|| drop(plan.score(&sources).unwrap())),
                        allocations(|| {
                            drop(plan.stream_posteriors::<_, Error>(&sources, || (), |_, _, _| {}, |_| Ok(())).unwrap())
                        }),
                        allocations(|| drop(plan.expect(&sources, || (), |_, _, _| {}, |_| {}).unwrap())),
                        allocations(|| {
                            drop(decoder.stream_paths::<_, Error>(&sources, || (), |_, _, _| {}, |_| Ok(())).unwrap())
                        }),
                    ]
                };
                count();
                count()
            });
            assert!(long.iter().zip(&short).all(|(long, short)| long <= short), "{}: {short:?}, {long:?}", hmm.plan());
        }
    }
}

#[test]
fn a_push_allocates_nothing() {
    let (codes, numbers) = inputs(3000);
    for (model, sequence) in [(umbrella(), Sequence::from(&codes)), (levels(), Sequence::from(&numbers))] {
        for hmm in on_each_backend(model) {
            let mut stream = hmm.stream_with(StreamOptions { lag: Some(5), undecided: Some(100) }).unwrap();
            let mut push = |step: usize| {
                stream.push(sequence.slice(step..step + 1)).unwrap();
                assert!(stream.filtered()[0] > 0.0 && stream.log_predictive() < 0.0 && stream.forecast(3).is_ok());
            };
            (0..10).for_each(&mut push);
            assert_eq!(allocations(|| (10..3000).for_each(push)), 0, "{}", hmm.plan());
        }
    }
}
