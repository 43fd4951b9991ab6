//! Scans, against the definition of their scores.

use markova::scan::{Hit, Motif, Options, Scanner, Strand, Threshold, reverse_complement};
use markova::{Emission, Hmm, Model, Planner};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn motif(random: &mut ChaCha8Rng, width: usize) -> Motif {
    let counts: Vec<_> = (0..width).map(|_| [(); 4].map(|()| (3.0 * random.random::<f64>()).powi(3).ceil())).collect();
    Motif::new("m", counts).unwrap()
}

/// Mostly bases in either case, with a few unknown ones.
fn dna(random: &mut ChaCha8Rng, length: usize) -> Vec<u8> {
    let mut letter = || match random.random_range(0..200) {
        rare @ 0..2 => b"NR"[rare],
        other => b"ACGTacgu"[other % 8],
    };
    (0..length).map(|_| letter()).collect()
}

fn independent(frequencies: [f64; 4]) -> Model {
    Model::builder(["any"]).start([1.0]).transitions([[1.0]]).emission(Emission::dna([frequencies])).build().unwrap()
}

fn two_states() -> Model {
    let chain = Model::builder(["rich", "poor"]).start([0.3, 0.7]).transitions([[0.9, 0.1], [0.2, 0.8]]);
    chain
        .emission(Emission::categorical(["T", "G", "C", "A"], [[0.1, 0.5, 0.3, 0.1], [0.4, 0.1, 0.2, 0.3]]))
        .build()
        .unwrap()
}

fn motif_bits(motif: &Motif, word: &[u8]) -> f64 {
    let base = |letter: &u8| b"ACG".iter().position(|base| base.eq_ignore_ascii_case(letter)).unwrap_or(3);
    let term =
        |(counts, letter): (&[f64; 4], _)| ((counts[base(letter)] + 0.25) / (counts.iter().sum::<f64>() + 1.0)).log2();
    motif.counts().iter().zip(word).map(term).sum()
}

fn bits(hmm: &Hmm, word: &[u8]) -> f64 {
    hmm.score(word).unwrap() / std::f64::consts::LN_2
}

type Expected = (usize, Strand, usize, f64);

/// Every window on both strands, one at a time.
fn naive(letters: &[u8], widths: &[usize], step: usize, score: impl Fn(usize, &[u8]) -> f64) -> Vec<Expected> {
    let mut all = Vec::new();
    for start in (0..letters.len()).step_by(step) {
        for strand in [Strand::Forward, Strand::Reverse] {
            for (index, width) in widths.iter().enumerate() {
                let word = letters.get(start..start + width).filter(|word| !word.iter().any(|l| b"NR".contains(l)));
                let word =
                    word.map(|word| if strand == Strand::Forward { word.to_vec() } else { reverse_complement(word) });
                all.extend(word.map(|word| (start, strand, index, score(index, &word))));
            }
        }
    }
    all
}

#[track_caller]
fn assert_same(hits: &[Hit], expected: &[Expected]) {
    assert_eq!(hits.len(), expected.len());
    for (hit, &(start, strand, motif, bits)) in hits.iter().zip(expected) {
        assert_eq!((hit.range.start, hit.strand, hit.motif), (start, strand, motif));
        assert!((hit.bits - bits).abs() < 1e-9, "{hit:?} should score {bits}");
    }
}

#[test]
fn motifs_score_as_defined_against_every_kind_of_background() {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let widths = [1, 3, 4, 5, 8, 8, 13, 70];
    let motifs = widths.map(|width| motif(random, width));
    for (background, length) in
        [(independent([0.25; 4]), 17_000), (independent([0.4, 0.1, 0.2, 0.3]), 999), (two_states(), 999)]
    {
        let options = Options::default().against(background.clone()).threshold(Threshold::Bits(-1.5));
        let (scanner, hmm) = (Scanner::motifs(&motifs, &options).unwrap(), Hmm::new(background));
        for length in [0, 1, 4, 64, 65, length] {
            let letters = dna(random, length);
            let mut expected = naive(&letters, &widths, 1, |at, word| motif_bits(&motifs[at], word) - bits(&hmm, word));
            expected.retain(|hit| hit.3 >= -1.5);
            assert_same(&scanner.scan(&letters).unwrap(), &expected);
        }
    }
}

#[test]
fn a_score_equal_to_the_threshold_is_a_hit() {
    let random = &mut ChaCha8Rng::seed_from_u64(2);
    let (motifs, letters) = ([motif(random, 30)], dna(random, 200));
    let scan =
        |bits| Scanner::motifs(&motifs, &Options::default().threshold(Threshold::Bits(bits))).unwrap().scan(&letters);
    let all = scan(f64::NEG_INFINITY).unwrap();
    assert!(all.len() > 100 && all.iter().all(|hit| scan(hit.bits).unwrap().contains(hit)));
}

#[test]
fn a_rate_gives_the_lowest_threshold_that_keeps_to_it() {
    let random = &mut ChaCha8Rng::seed_from_u64(3);
    let (motifs, background) = ([motif(random, 7)], independent([0.4, 0.1, 0.2, 0.3]));
    let hmm = Hmm::new(background.clone());
    let words = (0..1 << 14).map(|number: usize| [0, 2, 4, 6, 8, 10, 12].map(|shift| b"ACGT"[number >> shift & 3]));
    let words: Vec<_> = words.map(|word| (motif_bits(&motifs[0], &word), bits(&hmm, &word))).collect();
    let share = |bar| words.iter().filter(|(own, rival)| own - rival >= bar).map(|word| word.1.exp2()).sum::<f64>();
    for rate in [1e-5, 1e-4, 0.01, 0.5] {
        let options = Options::default().against(background.clone()).threshold(Threshold::FalsePositiveRate(rate));
        let bar = Scanner::motifs(&motifs, &options).unwrap().thresholds()[0];
        assert!(share(bar) <= rate && share(bar - 0.051) > rate, "{rate}");
    }
    let short = Scanner::motifs(&[motif(random, 12), motif(random, 6)], &Options::default()).unwrap();
    assert_eq!(short.out_of_reach().collect::<Vec<_>>(), [1]);
}

#[test]
fn windows_score_as_whole_sequences_on_any_threads() {
    let letters = dna(&mut ChaCha8Rng::seed_from_u64(4), 9000);
    let (hmm, background) = (Hmm::new(two_states()), Hmm::new(independent([0.4, 0.1, 0.2, 0.3])));
    for (width, step) in [(20, 3), (5, 11), (9001, 1)] {
        let scan =
            |options: Options| Scanner::windows(two_states(), width, step, &options).unwrap().scan(&letters).unwrap();
        let on = |threads| Options::default().planner(Planner::default().with_threads(threads).unwrap());
        assert_same(&scan(on(1)), &naive(&letters, &[width], step, |_, word| bits(&hmm, word) + 2.0 * width as f64));
        assert_eq!(scan(on(1)), scan(on(3)));
        let expected = naive(&letters, &[width], step, |_, word| bits(&hmm, word) - bits(&background, word));
        assert_same(&scan(on(1).against(background.model().clone())), &expected);
    }
}

#[test]
fn zeros_give_no_infinite_score() {
    let no_t = independent([0.5, 0.25, 0.25, 0.0]);
    let forward = Options::default().strand(Strand::Forward);
    let hits = Scanner::windows(no_t.clone(), 2, 1, &forward).unwrap().scan("AATCA").unwrap();
    assert_same(&hits, &[(0, Strand::Forward, 0, 2.0), (3, Strand::Forward, 0, 1.0)]);
    let error = Scanner::windows(two_states(), 2, 1, &forward.against(no_t)).unwrap().scan("AATCA").unwrap_err();
    assert!(error.to_string().contains("position 2: the window from here is impossible"), "{error}");
}

#[test]
fn the_reverse_complement_keeps_case_and_ambiguity() {
    assert_eq!(reverse_complement(b"ACgtuRYKMBDHVNSW-"), b"-WSNBDHVKMRYaacGT");
}
