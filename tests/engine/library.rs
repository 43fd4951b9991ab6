//! The library as its users meet it.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use markova::nalgebra::DMatrix;
use markova::{Backend, Emission, Error, Hmm, Model, Observations, engine};

use crate::{assert_close, levels, noise, on_each_backend, one_way, umbrella};

const DAYS: [&str; 5] = ["umbrella", "umbrella", "none", "umbrella", "umbrella"];

#[test]
fn lattices_hold_the_numbers_worked_by_hand() {
    let plain = |logs: &[f64]| logs.iter().map(|log| log.exp()).collect::<Vec<_>>();
    for hmm in on_each_backend(umbrella()) {
        let days = &DAYS[1..3];
        assert_close(&plain(hmm.forward_lattice(days).unwrap().as_slice()), &[0.45, 0.1, 0.0345, 0.164], 1e-15);
        assert_close(&plain(hmm.backward_lattice(days).unwrap().as_slice()), &[0.31, 0.59, 1.0, 1.0], 1e-15);
        let viterbi = hmm.viterbi_lattice(days).unwrap();
        assert_close(&plain(viterbi.logs.as_slice()), &[0.45, 0.1, 0.0315, 0.108], 1e-15);
        assert_eq!(viterbi.backpointers.as_slice(), [None, None, Some(0), Some(0)]);
    }
}

#[test]
fn all_sequences_of_one_length_sum_to_one() {
    let sequences: Vec<Vec<u32>> = (0..1 << 10).map(|bits| (0..10).map(|at| bits >> at & 1).collect()).collect();
    for hmm in on_each_backend(umbrella()) {
        assert_close(&[hmm.score_all(&sequences).unwrap().iter().map(|score| score.exp()).sum()], &[1.0], 1e-13);
    }
}

#[test]
fn a_batch_gives_what_its_sequences_give_alone() {
    let codes = noise(9000);
    let sequences = [&codes[..], &codes[..0], &codes[5..6], &codes[100..300]];
    for hmm in on_each_backend(umbrella()) {
        let (posteriors, paths) = (hmm.posterior_all(sequences).unwrap(), hmm.viterbi_all(sequences).unwrap());
        for ((sequence, posterior), path) in sequences.into_iter().zip(posteriors).zip(paths) {
            assert_close(
                posterior.probabilities.as_slice(),
                hmm.posterior(sequence).unwrap().probabilities.as_slice(),
                1e-12,
            );
            assert_close(&[posterior.log_likelihood], &[hmm.score(sequence).unwrap()], 1e-12);
            assert_eq!(path.states, hmm.viterbi(sequence).unwrap().states);
        }
        let whole = hmm.posterior(&codes).unwrap().probabilities;
        let mut read = Vec::new();
        hmm.read_posteriors(sequences, |reader| {
            Ok::<_, Error>(reader.read(0, 2500..8700, |row| read.extend_from_slice(row))?)
        })
        .unwrap();
        assert_close(&read, &whole.as_slice()[5000..17400], 1e-12);
    }
}

#[test]
fn own_log_likelihoods_stand_in_for_emissions() {
    let rows = DAYS.map(|day| if day == "none" { [0.1, 0.8] } else { [0.9, 0.2] }.map(f64::ln));
    let matrix = DMatrix::from_row_slice(5, 2, rows.as_flattened());
    for hmm in on_each_backend(umbrella()) {
        for own in [Observations::log_likelihoods(2, rows.as_flattened()), Observations::log_likelihood_matrix(&matrix)]
        {
            let posterior = hmm.posterior(own.unwrap()).unwrap();
            assert_close(&[posterior.log_likelihood], &[-3.3725020443321747], 1e-14);
            assert_close(&[posterior.probabilities.to_matrix()[(2, 0)]], &[0.3074835760066177], 1e-14);
        }
    }
    let message = Observations::log_likelihoods(2, &[0.0, 0.0, 0.0, f64::NAN]).unwrap_err().to_string();
    assert!(message.contains("position 2, column 2"), "{message}");
    let wrong_width = Hmm::new(umbrella()).score(Observations::log_likelihoods(3, &[0.0; 3]).unwrap());
    assert!(wrong_width.unwrap_err().to_string().contains("3 states, but the chain has 2"));
}

#[test]
fn the_guard_hands_over_to_log_space_and_says_so() {
    let codes = [vec![0u32], vec![1; 400], vec![0; 800]].concat();
    let model = one_way([[0.9, 0.1], [0.1, 0.9]]);
    for (backend, hmm) in Backend::available().zip(on_each_backend(model.clone())) {
        assert_close(&[hmm.score(&codes).unwrap()], &[-1131.846442786954], 1e-13);
        assert_eq!(hmm.activity().fallback_steps > 0, backend != Backend::LogSpace);
    }
    for alone in [hmm_scaled::plan(model.chain()), hmm_simd::plan(model.chain()).without_fallbacks()] {
        let refusal = alone.score(&[&model.bind(&codes).unwrap()]);
        assert!(matches!(refusal, Err(engine::Error::LostState { sequence: 0, position: 150..=401 })), "{refusal:?}");
    }
}

#[test]
fn states_that_an_outlier_left_far_behind_keep_their_odds() {
    // Only `c` explains the outlier, and then it cannot emit the last value.
    let model = Model::builder(["a", "b", "c"])
        .start([0.2, 0.6, 0.2])
        .transitions(DMatrix::<f64>::identity(3, 3))
        .build()
        .unwrap();
    for outlier in [-1e9, -1e17, -5e73] {
        let logs = [[outlier, outlier, 0.0], [0.5f64.ln(), 0.25f64.ln(), f64::NEG_INFINITY]];
        for hmm in on_each_backend(model.clone()) {
            let posterior = hmm.posterior(Observations::log_likelihoods(3, logs.as_flattened()).unwrap()).unwrap();
            assert_close(posterior.probabilities.as_slice(), &[0.4, 0.6, 0.0, 0.4, 0.6, 0.0], 1e-12);
        }
    }
}

#[test]
fn an_impossible_sequence_is_named_with_its_position() {
    for hmm in on_each_backend(one_way([[1.0, 0.0], [0.0, 1.0]])) {
        let sequences = [&[0u32, 1][..], &[0, 1, 0, 0]];
        assert_eq!(hmm.score_all(sequences).unwrap()[1], f64::NEG_INFINITY);
        for error in
            [hmm.viterbi_all(sequences).err(), hmm.posterior_all(sequences).err(), hmm.expected_counts(sequences).err()]
        {
            assert!(
                matches!(error, Some(Error::Inference(engine::Error::Impossible { sequence: 1, position: 3 }))),
                "{error:?}"
            );
        }
    }
}

#[test]
fn states_that_share_a_label_make_one_segment() {
    let builder = Model::builder(["x", "y", "z"]).labels(["in", "in", "out"]).start([1.0, 0.0, 0.0]);
    let emission = Emission::categorical(["x", "y", "z"], DMatrix::<f64>::identity(3, 3));
    let hmm = Hmm::new(builder.transitions([[0.4, 0.3, 0.3]; 3]).emission(emission).build().unwrap());
    let segments: Vec<_> =
        hmm.decode("xyxzzy").unwrap().into_iter().map(|segment| (segment.steps, segment.label)).collect();
    assert_eq!(segments, [(0..3, "in"), (3..5, "out"), (5..6, "in")]);
}

#[test]
fn a_backend_that_was_left_out_names_its_feature() {
    let built = [
        (Backend::LogSpace, true),
        (Backend::Scaled, cfg!(feature = "scaled")),
        (Backend::Simd, cfg!(feature = "simd")),
    ];
    for (backend, is_built) in built {
        match Hmm::new(umbrella()).with_backend(backend) {
            Ok(hmm) => assert!(is_built && hmm.plan().to_string().starts_with(backend.name())),
            Err(error) => assert!(!is_built && error.to_string().contains(&format!("feature `{backend}`"))),
        }
    }
    let fastest = Backend::available().last().unwrap();
    assert!(Hmm::new(umbrella()).plan().to_string().starts_with(fastest.name()));
}

#[test]
fn progress_rises_and_can_cancel() {
    let (codes, seen) = (noise(400_000), Arc::new(Mutex::new(Vec::new())));
    let log = Arc::clone(&seen);
    let hmm = Hmm::new(umbrella()).with_threads(1).unwrap().with_progress(move |done| {
        log.lock().unwrap().push(done);
        if done < 0.8 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    assert!(matches!(hmm.posterior(&codes), Err(Error::Inference(engine::Error::Cancelled))));
    let seen = seen.lock().unwrap();
    assert!(seen.len() > 5 && seen.is_sorted() && seen[seen.len() - 2] < 0.8, "{seen:?}");
}

#[test]
fn unreadable_input_is_an_error_on_every_call() {
    let hmm = Hmm::new(levels());
    for sequence in
        [Observations::from(&[1.0, f64::INFINITY]), Observations::from("ACGT"), Observations::from(&[1e200])]
    {
        let errors = [
            hmm.score(sequence).err(),
            hmm.viterbi(sequence).err(),
            hmm.posterior(sequence).err(),
            hmm.best_paths(sequence, 2).err(),
        ];
        assert!(errors.iter().all(|error| matches!(error, Some(Error::Model(_)))), "{errors:?}");
    }
    assert!(hmm.score_path(&[1.0], &[2]).is_err() && hmm.score_path(&[1.0], &[]).is_err());
    assert!(hmm.best_paths(&[1.0], usize::MAX).is_err() && hmm.sample_paths(&[1.0], usize::MAX, 0).is_err());
    assert!(hmm.beam_search(&[1.0], 0).is_err() && hmm.clone().with_threads(usize::MAX).is_err());
}
