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

/// A Markov chain with uneven rows, whose symbols are in an order of their own. Its rows sum to 1.0004.
fn markov(order: usize) -> Model {
    let random = &mut ChaCha8Rng::seed_from_u64(9);
    let mut row = || {
        let weights = [(); 4].map(|()| 0.3 + random.random::<f64>());
        weights.map(|weight| 1.0004 * weight / weights.iter().sum::<f64>())
    };
    let rows: Vec<[f64; 4]> = (0..4usize.pow(order as u32)).map(|_| row()).collect();
    let emission = Emission::categorical(["G", "T", "A", "C"], [rows]).order(order);
    Model::builder(["any"]).start([1.0]).transitions([[1.0]]).emission(emission).build().unwrap()
}

/// A state for each base, which emits that base alone.
fn spelled() -> Model {
    let transitions = [[0.1, 0.2, 0.3, 0.4], [0.4, 0.4, 0.1, 0.1], [0.25; 4], [0.6, 0.1, 0.2, 0.1]];
    let emissions: [[f64; 4]; 4] = std::array::from_fn(|state| std::array::from_fn(|base| f64::from(state == base)));
    let chain = Model::builder(["a", "c", "g", "t"]).start([0.25; 4]).transitions(transitions);
    chain.emission(Emission::dna(emissions)).build().unwrap()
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
    for (background, length) in [
        (independent([0.25; 4]), 17_000),
        (independent([0.4, 0.1, 0.2, 0.3]), 999),
        (two_states(), 999),
        (markov(1), 17_000),
        (markov(4), 999),
        (spelled(), 999),
    ] {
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

/// Every word of a motif's width, with its score and its probability under the background.
fn every_word(motif: &Motif, background: &Model) -> Vec<(f64, f64)> {
    let width = motif.counts().len();
    let word = |number: usize| (0..width).map(|at| b"ACGT"[number >> (2 * at) & 3]).collect();
    let words: Vec<Vec<u8>> = (0..1 << (2 * width)).map(word).collect();
    let logs = Hmm::new(background.clone()).score_all(words.iter().map(Vec::as_slice)).unwrap();
    let scored = |(word, log): (&Vec<u8>, f64)| (motif_bits(motif, word) - log / std::f64::consts::LN_2, log.exp());
    words.iter().zip(logs).map(scored).collect()
}

#[test]
fn rates_and_p_values_of_motifs_are_those_of_all_words() {
    let random = &mut ChaCha8Rng::seed_from_u64(5);
    let letters = dna(random, 3000);
    // All 4⁷ words are scored, 4⁹ are sampled, and independent bases are convolved.
    for (background, width, error) in [
        (markov(2), 7, 0.001),
        (markov(2), 9, 0.1),
        (two_states(), 9, 0.1),
        (independent([0.4, 0.1, 0.2, 0.3]), 9, 0.01),
    ] {
        let motifs = [motif(random, width)];
        let words = every_word(&motifs[0], &background);
        let share = |bar: f64| words.iter().filter(|word| word.0 >= bar).map(|word| word.1).sum::<f64>();
        let scanner = |options: Options| Scanner::motifs(&motifs, &options.against(background.clone())).unwrap();
        for rate in [1e-4, 1e-3, 0.01, 0.3] {
            let options = Options::default().threshold(Threshold::FalsePositiveRate(rate));
            let bar = scanner(options.clone()).thresholds()[0];
            assert!(share(bar) <= rate * (1.0 + error) && share(bar - 0.051) > rate * (1.0 - error), "{width} {rate}");
            assert_eq!(scanner(options.p_values()).thresholds(), [bar]);
        }
        let hits = scanner(Options::default().threshold(Threshold::Bits(2.0)).p_values()).scan(&letters).unwrap();
        assert!(hits.len() > 50);
        for hit in hits {
            let exact = share(hit.bits - 1e-9);
            assert!((hit.p_value.unwrap() / exact - 1.0).abs() < error, "{hit:?} should have {exact}");
        }
    }
}

/// The chance of at least `least` successes.
fn binomial_tail(trials: usize, chance: f64, least: usize) -> f64 {
    let log_factorial = |n: usize| (1..=n).map(|k| (k as f64).ln()).sum::<f64>();
    let log_ways = |k: usize| log_factorial(trials) - log_factorial(k) - log_factorial(trials - k);
    (least..=trials)
        .map(|k| (log_ways(k) + k as f64 * chance.ln() + (trials - k) as f64 * (1.0 - chance).ln()).exp())
        .sum()
}

#[test]
fn rare_scores_of_wide_windows_follow_the_binomial_distribution() {
    // The score rises with the number of G and C alone. The model's own windows score far above the threshold.
    let (width, rate) = (300, 1e-5);
    let score = |strong: usize| strong as f64 * (0.4f64 / 0.2).log2() + (width - strong) as f64 * (0.1f64 / 0.3).log2();
    let options = Options::default().against(independent([0.3, 0.2, 0.2, 0.3]));
    let options = options.threshold(Threshold::FalsePositiveRate(rate));
    let bar = Scanner::windows(independent([0.1, 0.4, 0.4, 0.1]), width, 1, &options).unwrap().thresholds()[0];
    let least = (0..width).find(|&strong| score(strong) >= bar).unwrap();
    let shares = [least, least - 1].map(|least| binomial_tail(width, 0.4, least));
    assert!(shares[0] < 1.3 * rate && shares[1] > rate / 1.3, "{shares:?}");
}

#[test]
fn windows_and_wide_motifs_have_as_many_hits_as_their_rate_allows() {
    let (width, count, rate) = (40, 50_000, 0.02);
    let motifs = [motif(&mut ChaCha8Rng::seed_from_u64(6), width)];
    for (model, background) in [(two_states(), markov(2)), (markov(1), two_states())] {
        let symbols = background.alphabet().unwrap().symbols().concat().into_bytes();
        let mut sampler = background.sampler(7);
        let mut word = || {
            sampler.restart();
            let markova::Values::Codes(codes) = &sampler.take(width).columns[0] else { panic!("no codes") };
            codes.iter().map(|&code| symbols[code as usize]).collect::<Vec<u8>>()
        };
        let letters = (0..count).map(|_| word()).collect::<Vec<_>>().concat();
        let options = Options::default().against(background.clone()).strand(Strand::Forward);
        let options = options.threshold(Threshold::FalsePositiveRate(rate));
        for scanner in [Scanner::windows(model, width, width, &options), Scanner::motifs(&motifs, &options)] {
            let hits = scanner.unwrap().scan(&letters).unwrap();
            let hits = hits.iter().filter(|hit| hit.range.start % width == 0).count();
            assert!((850..1150).contains(&hits), "{hits} hits, where 1000 are allowed");
        }
    }
}

#[test]
fn rna_has_one_strand_unless_both_are_asked_for() {
    let motifs = [Motif::new("AAC", [[9.0, 0.0, 0.0, 0.0], [9.0, 0.0, 0.0, 0.0], [0.0, 9.0, 0.0, 0.0]]).unwrap()];
    let emission = Emission::categorical(["A", "C", "G", "U"], [[0.97, 0.01, 0.01, 0.01]]);
    let model = Model::builder(["any"]).start([1.0]).transitions([[1.0]]).emission(emission).build().unwrap();
    let options = Options::default().threshold(Threshold::Bits(5.0));
    for (options, expected) in [(options.clone(), 1), (options.both_strands(), 2)] {
        let count = |scanner: markova::Result<Scanner>| scanner.unwrap().scan("AAACUGUUU").unwrap().len();
        assert_eq!(count(Scanner::motifs(&[motifs[0].clone().rna()], &options)), expected);
        assert_eq!(count(Scanner::motifs(&motifs, &options)), 2);
        assert_eq!(count(Scanner::windows(model.clone(), 3, 1, &options)), expected);
    }
}

#[test]
fn windows_score_as_whole_sequences_on_any_threads() {
    let letters = dna(&mut ChaCha8Rng::seed_from_u64(4), 9000);
    for (model, background, width, step) in [
        (two_states(), independent([0.4, 0.1, 0.2, 0.3]), 20, 3),
        (two_states(), markov(2), 5, 11),
        (markov(3), two_states(), 40, 1),
        (markov(3), markov(1), 2, 1),
        (two_states(), markov(1), 9001, 1),
    ] {
        let hmm = Hmm::new(model.clone());
        let background = Hmm::new(background);
        let scan =
            |options: Options| Scanner::windows(model.clone(), width, step, &options).unwrap().scan(&letters).unwrap();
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
