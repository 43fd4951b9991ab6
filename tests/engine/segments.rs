//! Segments, posteriors by label, and the pieces between gaps.

use markova::model::{Profile, ProfileNode};
use markova::{Alphabet, Decoding, LabelShares, SegmentFilter};

use super::*;

/// Three states, of which the first two share a label.
fn labelled() -> Model {
    let builder = Model::builder(["a", "b", "c"]).labels(["in", "in", "out"]).start([0.3, 0.3, 0.4]);
    let builder = builder.transitions([[0.5, 0.45, 0.05], [0.45, 0.5, 0.05], [0.05, 0.05, 0.9]]);
    builder.emission(Emission::categorical(["0", "1"], [[0.9, 0.1], [0.6, 0.4], [0.1, 0.9]])).build().unwrap()
}

#[test]
fn streamed_segments_are_the_runs_of_the_whole_path() {
    let symbols: Vec<u32> = noise(3000).into_iter().flat_map(|bit| [bit; 70]).collect();
    let sequences = [&symbols[..], &[], &symbols[..5], &symbols[100..9000]];
    for hmm in on_each_backend(labelled()) {
        let [viterbi, posterior] =
            [Decoding::Viterbi, Decoding::Posterior].map(|it| hmm.decode_all(sequences, it).unwrap());
        for (at, sequence) in sequences.into_iter().enumerate() {
            assert_eq!(viterbi[at], hmm.decode(sequence).unwrap());
            assert_eq!(posterior[at], hmm.segments(&hmm.posterior_path(sequence).unwrap().states));
        }
        assert!(viterbi[0].len() > 1000);
    }
}

#[test]
fn a_labels_posterior_is_the_sum_of_its_states() {
    let (hmm, symbols) = (Hmm::new(labelled()), noise(500));
    let states = hmm.posterior(&symbols).unwrap().probabilities;
    let expected: Vec<f64> = states.rows().flat_map(|row| [row[0] + row[1], row[2]]).collect();
    assert_close(hmm.label_posterior(&symbols).unwrap().probabilities.as_slice(), &expected, 1e-14);

    let segment = &hmm.decode(&symbols).unwrap()[1];
    let mean = hmm.read_posteriors([&symbols], |reader| LabelShares::all(hmm.model()).mean_over(reader, 0, segment));
    let sum: f64 = segment.steps.clone().map(|step| expected[2 * step + segment.label_index]).sum();
    assert_close(&[mean.unwrap()], &[sum / segment.steps.len() as f64], 1e-12);
}

#[test]
fn domains_that_touch_are_apart_in_viterbis_path_and_joined_in_posterior_decoding() {
    const SITE: &str = "ACGGTCATGCTAGGCATC";
    let node = |base: u8| ProfileNode {
        letters: b"ACGT".iter().map(|&letter| if letter == base { 100.0 } else { 1.0 }).collect(),
        from_match: [100.0, 1.0, 1.0],
        from_insert: [2.0, 1.0],
        from_delete: [2.0, 1.0],
    };
    let nodes = SITE.bytes().map(node).collect();
    let hmm = Hmm::new(
        Profile { name: "site".into(), alphabet: Alphabet::dna(), first_match: 0.9, nodes }.to_model().unwrap(),
    );
    let (letters, filter) =
        (format!("TTTTTTTT{SITE}{SITE}TTTTTTTT"), SegmentFilter::new(hmm.model(), &[""; 0]).unwrap());
    let domains = |decoding| {
        let segments = hmm.decode_all([&letters], decoding).unwrap().remove(0).into_iter();
        let kept = segments.filter(|segment| filter.keeps(segment, segment.steps.len()));
        kept.map(|segment| (segment.steps.start, segment.steps.end)).collect::<Vec<_>>()
    };
    assert_eq!(domains(Decoding::Viterbi), [(8, 26), (26, 44)]);
    assert_eq!(domains(Decoding::Posterior), [(8, 44)]);
}
