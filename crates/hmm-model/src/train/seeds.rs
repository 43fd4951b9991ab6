//! Starting models.
//!
//! Each comes from a guess at the states in some windows of the data, and one M-step on that guess. Windows of
//! one step find states that differ in single values. Long ones, with sticky transitions, find states such
//! as GC-rich DNA, which show only on average.

use hmm_core::Chain;
use rand::{RngExt, SeedableRng};

use super::clusters::Points;
use super::data::{Data, Tally, Window};
use super::step::{Rules, reweighted};
use crate::emission::Part;
use crate::error::Result;
use crate::kind::Kind;
use crate::model::Model;
use crate::sample::Random;
use crate::update::Smoothing;

/// The most windows, and the most steps in them, that are grouped for one label.
const WINDOWS: usize = 2000;
const WINDOW_STEPS: usize = 1 << 18;
/// The most steps whose weights are held at once.
const BATCH: usize = 256;

/// One start in so many has the states take turns, as the positions of a codon do.
const CYCLE_EVERY: usize = 8;

/// How a start's states follow each other.
#[derive(Clone, Copy)]
enum Rhythm {
    /// A state lasts about this many steps.
    Lasting(f64),
    /// States switch at once, with random preferences.
    Uneven,
    /// Each state mostly leads to the next.
    Cyclic,
}

/// Some states, and the stretches of data that are theirs.
struct Territory {
    states: Vec<usize>,
    stretches: Vec<Window>,
}

pub(super) struct Seeds<'a> {
    base: &'a Model,
    data: &'a Data<'a>,
    rules: Rules<'a>,
    territories: Vec<Territory>,
    /// The lengths of window to try in turn.
    lengths: Vec<usize>,
    only_symbols: bool,
}

/// Whether no edge leads back to an earlier state.
pub(super) fn is_left_to_right(model: &Model) -> bool {
    model.states().len() > 1 && model.chain.transitions().edges().all(|(from, to, _)| to >= from)
}

/// Tiles stretches with windows of up to `length` steps, and picks about `most` of them, evenly spread.
pub(super) fn spread_windows(
    stretches: impl Iterator<Item = Window> + Clone,
    length: usize,
    most: usize,
    random: &mut Random,
) -> Vec<Window> {
    let stride = stretches.clone().map(|stretch| stretch.1.len().div_ceil(length)).sum::<usize>().div_ceil(most).max(1);
    // One tile is drawn from each stride of them, so that no period in the data can hide from the choice.
    let (mut windows, mut passed, mut next) = (Vec::new(), 0, random.random_range(0..stride));
    for (sequence, steps) in stretches {
        let tiles = steps.len().div_ceil(length);
        while next < passed + tiles {
            let start = steps.start + (next - passed) * length;
            windows.push((sequence, start..steps.end.min(start.saturating_add(length))));
            next = windows.len() * stride + random.random_range(0..stride);
        }
        passed += tiles;
    }
    windows
}

fn territories(base: &Model, data: &Data<'_>) -> Vec<Territory> {
    let states = 0..base.states().len();
    let Some(segments) = &data.segments else {
        return vec![Territory { states: states.collect(), stretches: data.wholes().collect() }];
    };
    let mut territories: Vec<_> =
        (0..=base.labels().len()).map(|_| Territory { states: vec![], stretches: vec![] }).collect();
    let rest = base.labels().len();
    for ((sequence, whole), segments) in data.wholes().zip(segments) {
        let mut covered = 0;
        for segment in segments {
            territories[rest].stretches.push((sequence, covered..segment.steps.start));
            territories[segment.label as usize].stretches.push((sequence, segment.steps.clone()));
            covered = segment.steps.end;
        }
        territories[rest].stretches.push((sequence, covered..whole.end));
    }
    // States whose label never occurs share the unlabelled steps.
    for state in states {
        let label = base.state_labels()[state] as usize;
        let owner = if territories[label].stretches.is_empty() { rest } else { label };
        territories[owner].states.push(state);
    }
    territories.retain(|territory| !territory.states.is_empty());
    territories
}

/// Where to cut the unit interval into `parts`: evenly, or at random.
fn cuts(parts: usize, even: bool, random: &mut Random) -> Vec<f64> {
    let cut = |at: usize| if even { at as f64 / parts as f64 } else { random.random_range(0.03..0.97) };
    let mut cuts: Vec<f64> = (1..parts).map(cut).collect();
    cuts.sort_unstable_by(f64::total_cmp);
    cuts
}

impl<'a> Seeds<'a> {
    /// Seeds keep the zeros and the fixed parameters of `base`.
    pub fn new(base: &'a Model, data: &'a Data<'a>, rules: Rules<'a>) -> Self {
        let longest = data.sequences.iter().map(|sequence| sequence.steps()).max().unwrap_or(0);
        let longest = (2 * longest).min(data.steps() / (4 * base.states().len()));
        let mut lengths: Vec<usize> =
            [4, 16, 64, 256, 1024, 4096].into_iter().filter(|&length| length <= longest).collect();
        let only_symbols = base.inputs().all(|input| matches!(input.kind, Kind::Symbols(_)));
        // Single numbers say much about the state, and single symbols little.
        lengths = if only_symbols {
            lengths.into_iter().rev().chain([1]).collect()
        } else {
            lengths.iter().take(4).flat_map(|&length| [1, length]).collect()
        };
        lengths.push(1);
        let rules = Rules { smoothing: Smoothing::Unseen, ..rules };
        Self { base, data, rules, territories: territories(base, data), lengths, only_symbols }
    }

    /// The start with this index. The first few are the plainest.
    pub fn start(&self, index: usize, seed: u64) -> Result<Model> {
        let mut random = Random::seed_from_u64(seed);
        random.set_stream(index as u64);
        let (states, unlabelled) = (self.base.states().len(), self.data.segments.is_none());
        let (guesses, rhythm, doubt) = if unlabelled && is_left_to_right(self.base) {
            let duration = (self.data.steps() / self.data.sequences.len() / states).max(2);
            (self.in_order(index == 0, &mut random), Rhythm::Lasting(duration as f64), 0.0)
        } else if unlabelled && (index + 1).is_multiple_of(CYCLE_EVERY) {
            (self.in_turn(&mut random), Rhythm::Cyclic, 0.1)
        } else {
            let index = index - index / CYCLE_EVERY;
            let (length, plain) = (self.lengths[index % self.lengths.len()], index < self.lengths.len());
            let guesses = self
                .territories
                .iter()
                .flat_map(|territory| self.grouped(territory, length, plain, &mut random))
                .collect();
            let doubt = if self.only_symbols && length < 16 { random.random_range(0.1..0.7) } else { 0.0 };
            (guesses, self.rhythm(length, plain, &mut random), doubt)
        };
        let model =
            Model { chain: self.chain(rhythm, &mut random)?, ..self.base.with_parts(self.parts(&guesses, doubt)?) };
        let (parts, _) = self.rules.update_parts(&model, |_, part, update| part.family.perturb(&mut random, update))?;
        Ok(model.with_parts(parts))
    }

    /// Cuts each sequence into one stretch for each state: the flat start of speech recognition.
    fn in_order(&self, even: bool, random: &mut Random) -> Vec<(Window, usize)> {
        let edges = [vec![0.0], cuts(self.base.states().len(), even, random), vec![1.0]].concat();
        let mut guesses = Vec::new();
        for (sequence, whole) in self.data.wholes() {
            let step = |share: f64| (share * whole.len() as f64).round() as usize;
            guesses.extend(edges.windows(2).map(|pair| (sequence, step(pair[0])..step(pair[1]))).zip(0..));
        }
        guesses
    }

    /// Deals the steps of one stretch to the states in turn. A short stretch suits a cycle that often slips.
    fn in_turn(&self, random: &mut Random) -> Vec<(Window, usize)> {
        let states = self.base.states().len();
        let stretches = spread_windows(self.data.wholes(), states << random.random_range(5..10), 1, random);
        let steps =
            stretches.into_iter().flat_map(|(sequence, steps)| steps.map(move |step| (sequence, step..step + 1)));
        steps.zip((0..states).cycle()).collect()
    }

    fn grouped(&self, territory: &Territory, length: usize, plain: bool, random: &mut Random) -> Vec<(Window, usize)> {
        let groups = territory.states.len();
        let most = (WINDOW_STEPS / length).min(WINDOWS).max(8 * groups);
        let windows = spread_windows(territory.stretches.iter().cloned(), length, most, random);
        if windows.is_empty() {
            return Vec::new();
        }
        let in_spread = !plain && random.random_bool(if length > 1 { 0.4 } else { 0.1 });
        let points = Points::new(self.base, self.data, self.rules.columns, &windows, in_spread);
        let assigned = match if plain { 0 } else { random.random_range(0..6) } {
            0 => points.k_means(groups, 8, random),
            1 => points.k_means(groups, 0, random),
            2 => points.ranked().k_means(groups, 2, random),
            3 => points.quantiles(&cuts(groups, true, random), random),
            _ => points.quantiles(&cuts(groups, false, random), random),
        };
        windows.into_iter().zip(assigned.into_iter().map(|group| territory.states[group])).collect()
    }

    /// Estimates the emissions, with the share `doubt` of each window spread over all states.
    fn parts(&self, guesses: &[(Window, usize)], doubt: f64) -> Result<Vec<Part>> {
        let (states, mut tally, mut weights) = (self.base.states().len(), Tally::new(self.base), Vec::new());
        for ((sequence, steps), guess) in guesses {
            let row = (0..states).map(|state| doubt / states as f64 + if state == *guess { 1.0 - doubt } else { 0.0 });
            weights.clear();
            weights.extend(row.cycle().take(steps.len().min(BATCH) * states));
            for first in steps.clone().step_by(BATCH) {
                tally.add(
                    self.base,
                    self.data.sequences[*sequence],
                    first,
                    &weights[..(steps.end - first).min(BATCH) * states],
                );
            }
        }
        match self
            .rules
            .update_parts(self.base, |index, part, update| part.family.maximise(&tally.parts[index], update))?
        {
            (_, Some(_)) if doubt == 0.0 => self.parts(guesses, 0.1),
            (parts, _) => Ok(parts),
        }
    }

    /// States last about as long as a window, or longer.
    fn rhythm(&self, length: usize, plain: bool, random: &mut Random) -> Rhythm {
        match (length, plain) {
            // Symbols that switch quickly are told apart by what follows them, so their transitions must differ.
            (1, _) if self.only_symbols => Rhythm::Uneven,
            (1, true) => Rhythm::Lasting(5.0),
            (1, false) if random.random_bool(0.2) => Rhythm::Uneven,
            (1, false) => Rhythm::Lasting([1.0, 3.0, 10.0, 50.0][random.random_range(0..4)]),
            _ => Rhythm::Lasting(length as f64 * if plain || random.random() { 1.0 } else { 4.0 }),
        }
    }

    /// Other probabilities on the same edges.
    fn chain(&self, rhythm: Rhythm, random: &mut Random) -> Result<Chain> {
        let (chain, mut weights) = (&self.base.chain, Vec::new());
        for from in 0..chain.states() {
            let edges = chain.transitions().outgoing(from);
            if !self.rules.fixed.is_free(None, "transitions", from) {
                weights.extend(edges.weights);
                continue;
            }
            let others = edges.states.len() as f64 - 1.0;
            let odds = |&to: &u32| match rhythm {
                Rhythm::Lasting(steps) if to as usize == from => ((steps - 1.0) * others).max(1.0),
                Rhythm::Cyclic if to as usize == (from + 1) % chain.states() => (30.0 * others).max(1.0),
                Rhythm::Uneven => libm::exp(random.random_range(0.0..3.0)),
                _ => 1.0,
            };
            let odds: Vec<f64> = edges.states.iter().map(odds).collect();
            let scale = edges.weights.iter().sum::<f64>() / odds.iter().sum::<f64>();
            weights.extend(odds.iter().map(|odds| odds * scale));
        }
        let transitions = reweighted(chain.transitions(), &weights)?;
        let stationary = self
            .base
            .stationary
            .then(|| crate::stationary::distribution(&transitions, self.base.states()))
            .transpose()?;
        Ok(Chain::new(stationary.as_deref().unwrap_or(chain.start()), transitions, chain.end())?)
    }
}
