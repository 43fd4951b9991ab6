//! CTC on every backend: against enumeration, and at length against the whole trellis in log space.

use std::ops::ControlFlow;

use markova::alignment::{Frames, Utterance, Vocabulary};
use markova::engine::{Error as Inference, Layout};
use markova::{Backend, Error, ErrorKind, Planner};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const NONE: f64 = f64::NEG_INFINITY;

fn planners() -> Vec<Planner> {
    let backends = [Backend::LogSpace, Backend::Scaled, Backend::Simd];
    let mut planners = backends.map(|backend| Planner::default().with_backend(backend).unwrap()).to_vec();
    let dirty = Layout { dirty_memory: true, ..Layout::default() };
    for isa in hmm_simd::Isa::available() {
        planners.push(Planner::default().with_strategy(move |chain| {
            with_log_space_behind(hmm_simd::plan_for(chain, isa), chain).with_layout(dirty)
        }));
    }
    planners
}

fn with_log_space_behind(plan: markova::engine::Plan, chain: &markova::engine::Chain) -> markova::engine::Plan {
    plan.with_fallback_plan(&Planner::default().with_backend(Backend::LogSpace).unwrap().plan(chain))
}

fn log_add(a: f64, b: f64) -> f64 {
    if a.min(b) == NONE { a.max(b) } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

fn spelled(path: &[u32], blank: u32) -> Vec<u32> {
    path.chunk_by(u32::eq).map(|run| run[0]).filter(|&symbol| symbol != blank).collect()
}

struct Case {
    symbols: usize,
    logs: Vec<f64>,
    target: Vec<u32>,
    blank: u32,
}

/// The right answers. A *place* is a state of the usual chain: odd ones are the target's symbols, even ones blanks.
struct Expected {
    log_likelihood: f64,
    best_path: f64,
    /// By frame and place.
    posteriors: Vec<Vec<f64>>,
}

impl Case {
    fn utterance(&self) -> Utterance<'_> {
        Utterance::new(Frames::new(self.symbols, &self.logs[..]).unwrap(), &self.target, self.blank).unwrap()
    }

    fn frames(&self) -> usize {
        self.logs.len() / self.symbols
    }

    fn symbol_at(&self, place: usize) -> u32 {
        if place % 2 == 1 { self.target[place / 2] } else { self.blank }
    }

    fn score(&self, path: &[u32]) -> f64 {
        path.iter().enumerate().map(|(frame, &symbol)| self.logs[frame * self.symbols + symbol as usize]).sum()
    }

    fn enumerated(&self) -> Expected {
        let mut posteriors = vec![vec![0.0; 2 * self.target.len() + 1]; self.frames()];
        let path_of = |number: usize| -> Vec<u32> {
            (0..self.frames()).map(|frame| (number / self.symbols.pow(frame as u32) % self.symbols) as u32).collect()
        };
        let all = (0..self.symbols.pow(self.frames() as u32)).map(path_of);
        let paths: Vec<_> = all.filter(|path| spelled(path, self.blank) == self.target).collect();
        let log_likelihood = paths.iter().map(|path| self.score(path)).fold(NONE, log_add);
        for path in &paths {
            for frame in 0..path.len() {
                let place = 2 * spelled(&path[..=frame], self.blank).len() - usize::from(path[frame] != self.blank);
                posteriors[frame][place] += (self.score(path) - log_likelihood).exp();
            }
        }
        Expected {
            log_likelihood,
            best_path: paths.iter().map(|path| self.score(path)).fold(NONE, f64::max),
            posteriors,
        }
    }

    /// The rows of Graves's recursion with their emissions, each less its largest log, and the total.
    fn trellis(&self, is_reversed: bool, add: fn(f64, f64) -> f64) -> (Vec<Vec<f64>>, f64) {
        let places = 2 * self.target.len() + 1;
        let turned = |index: usize, count: usize| if is_reversed { count - 1 - index } else { index };
        let symbols: Vec<u32> = (0..places).map(|place| self.symbol_at(turned(place, places))).collect();
        let mut row = vec![NONE; places];
        row[0] = 0.0;
        let (mut rows, mut scale) = (Vec::new(), 0.0);
        for frame in 0..self.frames() {
            let logs = &self.logs[turned(frame, self.frames()) * self.symbols..];
            let entering = |place: usize| {
                let skips = place >= 2 && symbols[place] != symbols[place - 2];
                row[place.saturating_sub(1 + usize::from(skips))..=place].iter().copied().fold(NONE, add)
            };
            row = (0..places).map(|place| entering(place) + logs[symbols[place] as usize]).collect();
            let top = row.iter().copied().fold(NONE, f64::max);
            row.iter_mut().for_each(|log| *log -= top);
            scale += top;
            rows.push(row.clone());
        }
        (rows, scale + add(row[places - 1], row[places - 2]))
    }

    fn on_the_whole_trellis(&self) -> Expected {
        let (alphas, log_likelihood) = self.trellis(false, log_add);
        let betas = self.trellis(true, log_add).0;
        let row = |(frame, (alphas, betas)): (usize, (&Vec<f64>, &Vec<f64>))| {
            let emission = |place: usize| self.logs[frame * self.symbols + self.symbol_at(place) as usize];
            let products = alphas.iter().zip(betas.iter().rev()).enumerate();
            let logs: Vec<f64> = products.map(|(place, (alpha, beta))| alpha + beta - emission(place)).collect();
            let total = logs.iter().copied().fold(NONE, log_add);
            logs.iter().map(|log| (log - total).exp()).collect()
        };
        let posteriors = alphas.iter().zip(betas.iter().rev()).enumerate().map(row).collect();
        Expected { log_likelihood, best_path: self.trellis(false, f64::max).1, posteriors }
    }

    fn check(&self, planner: &Planner, expected: &Expected) {
        let close =
            |actual: f64, wanted: f64| actual == wanted || (actual - wanted).abs() < 1e-10 + 1e-13 * wanted.abs();
        let utterances = [self.utterance()];
        let mut gradient = [vec![0.0; self.logs.len()]];
        let write = |gradient: &mut Vec<f64>, frame: usize, symbols: &[u32], posteriors: &[f64]| {
            for (&symbol, posterior) in symbols.iter().zip(posteriors) {
                gradient[frame * self.symbols + symbol as usize] += posterior;
            }
        };
        let losses = [planner.ctc_losses(&utterances), planner.ctc_gradients(&utterances, &mut gradient, write)];
        for loss in losses.map(|losses| losses.unwrap()[0]) {
            assert!(close(-loss, expected.log_likelihood), "{loss} for {}", expected.log_likelihood);
        }
        if expected.log_likelihood == NONE {
            assert!(gradient[0].iter().all(|&posterior| posterior == 0.0));
            assert_eq!(planner.align(&utterances[0]).unwrap_err().kind(), ErrorKind::Impossible);
            return;
        }
        for (by_symbol, by_place) in gradient[0].chunks_mut(self.symbols).zip(&expected.posteriors) {
            by_place.iter().enumerate().for_each(|(place, share)| by_symbol[self.symbol_at(place) as usize] -= share);
            assert!(by_symbol.iter().all(|&left| close(left, 0.0)), "{by_symbol:?}");
        }
        let found = planner.align(&utterances[0]).unwrap();
        assert_eq!(spelled(&found.path, self.blank), self.target);
        assert!(close(found.log_likelihood, expected.log_likelihood));
        assert!(close(found.best_path, expected.best_path) && close(self.score(&found.path), expected.best_path));
        assert_eq!(found.spans.len(), self.target.len());
        for (index, span) in found.spans.iter().enumerate() {
            assert!(found.path[span.start..span.end].iter().all(|&symbol| symbol == self.target[index]));
            let sum: f64 = expected.posteriors[span.start..span.end].iter().map(|row| row[2 * index + 1]).sum();
            assert!(close(span.posterior, sum / (span.end - span.start) as f64));
        }
    }
}

#[test]
fn short_utterances_agree_with_enumeration() {
    let (mut random, planners) = (ChaCha8Rng::seed_from_u64(0), planners());
    for _ in 0..150 {
        let (frames, blank) = (random.random_range(0..7), random.random_range(0..3));
        let target = (0..random.random_range(0..5)).map(|_| (blank + random.random_range(1..3)) % 3).collect();
        let spread = [1.0, 30.0, 2000.0][random.random_range(0..3)];
        let log = |_| if random.random_bool(0.1) { NONE } else { spread * random.random_range(-1.0..0.2) };
        let case = Case { symbols: 3, logs: (0..3 * frames).map(log).collect(), target, blank };
        let expected = case.enumerated();
        planners.iter().for_each(|planner| case.check(planner, &expected));
    }
}

/// Scores in which each symbol that was said has a frame at which it leads by `margin`, and the blank leads elsewhere.
fn speech(said: &[u32], frames: usize, margin: f64, random: &mut ChaCha8Rng) -> Vec<f64> {
    let mut logs: Vec<f64> = (0..frames * 8).map(|_| random.random_range(-2.0..0.0) - margin).collect();
    let mut leaders = vec![0; frames];
    said.iter().enumerate().for_each(|(index, &symbol)| leaders[index * frames / said.len()] = symbol);
    leaders.iter().enumerate().for_each(|(frame, &symbol)| logs[frame * 8 + symbol as usize] += margin);
    logs
}

#[test]
fn long_utterances_agree_with_the_whole_trellis() {
    let (mut random, planners) = (ChaCha8Rng::seed_from_u64(1), planners());
    let said: Vec<u32> = (0..500).map(|_| random.random_range(1..8)).collect();
    let unsaid: Vec<u32> = (0..120).map(|_| random.random_range(1..8)).collect();
    let cases = [
        (said.clone(), 1300, 15.0),
        (said.clone(), 1280, 0.0),
        // There is hardly a frame to spare.
        (said.clone(), 590, 3.0),
        // The beam loses the best path where the text lacks a passage, or has one too many.
        ([&said[..100], &said[200..]].concat(), 1300, 25.0),
        ([&said[..100], &unsaid, &said[100..]].concat(), 1300, 25.0),
    ];
    for (target, frames, margin) in cases {
        let case = Case { symbols: 8, logs: speech(&said, frames, margin, &mut random), target, blank: 0 };
        let expected = case.on_the_whole_trellis();
        planners.iter().for_each(|planner| case.check(planner, &expected));
    }
}

#[test]
fn scores_that_mask_with_a_huge_number_are_as_good_as_zeros() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let said: Vec<u32> = (0..400).map(|index| 1 + index % 7).collect();
    let logs = speech(&said, 900, 9.0, &mut random);
    let masked = |mask: f64| Case {
        symbols: 8,
        logs: logs.iter().map(|&log| if log < -10.5 { mask } else { log }).collect(),
        target: said.clone(),
        blank: 0,
    };
    for planner in planners() {
        let [exact, huge] = [NONE, f32::MIN.into()].map(|mask| planner.align(&masked(mask).utterance()).unwrap());
        assert_eq!(exact.path, huge.path);
        assert!((exact.log_likelihood - huge.log_likelihood).abs() < 1e-10);
        assert!(exact.spans.iter().zip(&huge.spans).all(|(a, b)| (a.posterior - b.posterior).abs() < 1e-12));
    }
}

#[test]
fn errors_have_their_place() {
    let mut logs = vec![-1.0; 300 * 3];
    logs[200 * 3..][..2].fill(NONE);
    let frames = Frames::new(3, &logs[..]).unwrap();
    let utterance = |target: &[u32]| Utterance::new(frames, target, 0).unwrap();
    let failure = |target: &[u32]| match Planner::default().align_all(&[utterance(&[2]), utterance(target)]) {
        Err(Error::Inference(error)) => error,
        other => panic!("{other:?}"),
    };
    assert_eq!(failure(&[1, 1]), Inference::Impossible { sequence: 1, position: 201 });
    assert_eq!(failure(&[2; 151]), Inference::TooFewFrames { sequence: 1, frames: 300, needed: 301 });
    let stopping = Planner::default().with_progress(|_| ControlFlow::Break(()));
    assert!(matches!(stopping.align(&utterance(&[2])), Err(Error::Inference(Inference::Cancelled))));
}

#[test]
fn a_text_is_spelled_by_its_longest_symbols() {
    let vocabulary = Vocabulary::new(["|", "t", "th", "é", "_"]).unwrap().blank_symbol("_").unwrap();
    assert_eq!(vocabulary.encode("thé\ntt ").unwrap(), [2, 3, 0, 1, 1, 0]);
    assert!(vocabulary.encode("téT").unwrap_err().to_string().contains(r#"letter 3 of the text, 'T'"#));
    assert!(vocabulary.encode("t_").unwrap_err().to_string().contains("it is the blank"));
    assert_eq!(Vocabulary::new(["-", "|", " "]).unwrap().encode(" |").unwrap(), [2, 1]);
}
