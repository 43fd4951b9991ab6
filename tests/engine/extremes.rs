//! Huge logs, broken sources and huge chains: the right answer, or an error that says where.

use std::ops::Range;

use hmm_core::{Buffer, Chain, Error, Likelihoods, LogLikelihoods, Plan, Source, StreamOptions, Table, Transitions};
use markova::{Backend, Planner};

use crate::assert_close;

fn plans(start: &[f64], matrix: &[f64]) -> impl Iterator<Item = Plan> + use<> {
    let chain = Chain::new(start, Transitions::dense(start.len(), matrix).unwrap(), None).unwrap();
    Backend::available().map(move |backend| Planner::default().with_backend(backend).unwrap().plan(&chain))
}

#[test]
fn viterbi_keeps_the_order_of_states_that_an_outlier_put_far_behind() {
    for outlier in [-1e7, -1e17, -1e200] {
        for gap in [0, 5000] {
            // The third state leads until the last step. The second is then 1.5 times as likely as the first.
            let last = [0.5f64.ln(), 0.25f64.ln(), f64::NEG_INFINITY];
            let logs = [&[outlier, outlier, 0.0][..], &vec![-1.0; 3 * gap], &last].concat();
            let source = LogLikelihoods::new(3, &logs).unwrap();
            for plan in plans(&[0.2, 0.6, 0.2], &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]) {
                let expected = vec![1; gap + 2];
                assert!(plan.viterbi(&[&source as &dyn Source; 9]).unwrap().iter().all(|path| path.states == expected));
                assert!(plan.activity().fallback_steps > 0);
                assert_eq!(plan.beam_search(&source, 3).unwrap().states, expected);
                let ranked = plan.best_paths(&source, 2).unwrap();
                assert_eq!([ranked[0].states[0], ranked[1].states[0]], [1, 0]);
                let mut stream = plan.stream(StreamOptions { lag: None, undecided: Some(10_000) }).unwrap();
                stream.push(&source).unwrap();
                assert_eq!([stream.decided().to_vec(), stream.ending().unwrap().decided].concat(), expected);
            }
        }
    }
}

#[test]
fn huge_logs_that_cancel_leave_the_small_ones() {
    let logs = [1e15, 1e15, -1.3, -1.3, -1e15, -1e15];
    let source = LogLikelihoods::new(2, &logs).unwrap();
    for plan in plans(&[0.5, 0.5], &[0.9, 0.1, 0.1, 0.9]) {
        for count in [1, 16] {
            let sources = vec![&source as &dyn Source; count];
            assert_close(&plan.score(&sources).unwrap(), &vec![-1.3; count], 1e-14);
            assert_close(
                &plan.expect_into(&sources, None, &mut ()).unwrap().log_likelihoods,
                &vec![-1.3; count],
                1e-14,
            );
            assert_close(&[plan.viterbi(&sources).unwrap()[0].log_probability], &[0.405f64.ln() - 1.3], 1e-14);
        }
    }
}

/// Gives a bad value for the second state at one step.
struct Broken {
    steps: usize,
    bad_step: usize,
    bad_value: f64,
}

impl Source for Broken {
    fn states(&self) -> usize {
        2
    }

    fn steps(&self) -> usize {
        self.steps
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        buffer.logs = vec![-1.0; steps.len()];
        buffer.logs.extend(steps.clone().map(|step| if step == self.bad_step { self.bad_value } else { -2.0 }));
        Likelihoods::Logs { logs: &buffer.logs, steps: steps.len() }
    }
}

#[test]
fn a_source_that_gives_no_likelihood_is_named_by_every_call() {
    let good = LogLikelihoods::new(2, &[0.0; 6]).unwrap();
    for (steps, bad_step, bad_value) in [(3, 0, f64::NAN), (50_000, 31_234, f64::NAN), (700, 699, f64::INFINITY)] {
        let broken = Broken { steps, bad_step, bad_value };
        for plan in plans(&[0.5, 0.5], &[0.9, 0.1, 0.1, 0.9]) {
            let both: [&dyn Source; 2] = [&good, &broken];
            let of_the_second = [
                plan.score(&both).err(),
                plan.viterbi(&both).err(),
                plan.expect_into(&both, None, &mut ()).err(),
                plan.posteriors_into(&both, &mut vec![0.0; 6 + 2 * steps]).err(),
            ];
            let of_the_only = [
                plan.best_paths(&broken, 2).err(),
                plan.beam_search(&broken, 2).err(),
                plan.sample_paths(&broken, 1, &mut || 0.5).err(),
                plan.score_path(&broken, vec![0; steps]).err(),
                plan.forward_lattice(&broken).err(),
                plan.viterbi_lattice(&broken).err(),
                plan.stream(StreamOptions::default()).unwrap().push(&broken).err(),
            ];
            for (expected, error) in
                of_the_second.map(|error| (1, error)).into_iter().chain(of_the_only.map(|error| (0, error)))
            {
                let Some(Error::BadSource { sequence, position, cause }) = error else { panic!("{plan}: {error:?}") };
                assert_eq!((sequence, position), (expected, bad_step + 1));
                assert!(cause.contains("state 2"), "{cause}");
            }
        }
    }
}

#[test]
fn a_source_that_leaves_its_table_is_an_error() {
    struct Stray(Table);

    impl Source for Stray {
        fn states(&self) -> usize {
            2
        }

        fn steps(&self) -> usize {
            1
        }

        fn table(&self) -> Option<&Table> {
            Some(&self.0)
        }

        fn fill<'a>(&'a self, _: Range<usize>, _: &'a mut Buffer) -> Likelihoods<'a> {
            Likelihoods::Indexed { table: &self.0, index: &[7] }
        }
    }
    for width in [2, 3] {
        let stray = Stray(Table::new(width, vec![0.5; 6]).unwrap());
        for plan in plans(&[0.5, 0.5], &[0.9, 0.1, 0.1, 0.9]) {
            assert!(matches!(plan.score(&[&stray]), Err(Error::BadSource { position: 1, .. })));
        }
    }
}

#[test]
fn work_that_could_never_finish_is_refused_at_once() {
    let states = Chain::MAX_STATES;
    let ring = Transitions::sparse(states, (0..states).map(|state| (state, (state + 1) % states, 1.0))).unwrap();
    let plan = Planner::default().plan(&Chain::new(&vec![1.0 / states as f64; states], ring, None).unwrap());

    struct Endless(usize, usize);

    impl Source for Endless {
        fn states(&self) -> usize {
            self.0
        }

        fn steps(&self) -> usize {
            self.1
        }

        fn fill<'a>(&'a self, _: Range<usize>, _: &'a mut Buffer) -> Likelihoods<'a> {
            panic!("the call should have been refused")
        }
    }
    let error = plan.best_paths(&Endless(states, 1000), 100).unwrap_err();
    assert!(error.to_string().contains("ask for fewer paths"), "{error}");
    // This would take 2⁴⁷ bytes, which is more than a process can address.
    let error = plan.expect_into(&[&Endless(states, 1 << 42)], None, &mut ()).unwrap_err();
    assert!(error.to_string().contains("more memory than there is"), "{error}");
}
