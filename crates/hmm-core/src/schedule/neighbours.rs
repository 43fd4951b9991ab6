//! Forward-backward over a *group* of consecutive blocks, one in each lane, without checkpoints between them.
//!
//! The weights of the group are loaded once. Each block's last few steps, run from a row of ones, give a guess at the α
//! with which the next block begins. The forward pass then shows whether every guess was right, and is repeated from its
//! own results if one was not. The same is done for β, from each block's first few steps.
//!
//! So the group's results are exact, given α before its first block and β after its last. `groups.rs` answers for those.

use super::fallback::Engines;
use super::forward_rows::Group;
use super::lanes::{GuardedEngine, Outcome};
use crate::chain::Direction;
use crate::engine::{Block, Keep};
use crate::numerics::{Limits, Row, RowView, Sum};

/// The most forward passes over one group. A chain that needs more forgets too slowly for this to pay.
const MOST_ROUNDS: usize = 4;

/// The rows at the seams of one group after another.
pub(crate) struct Neighbours<'a> {
    ones: RowView<'a>,
    limits: Limits,
    /// The steps that a guess is warmed up on, until one turns out wrong.
    pub(super) warm_up: usize,
    /// α predicted for the first step of the group, and β at the step after it.
    pub(super) entry: Row,
    pub(super) exit: Row,
    /// The α that each block is taken to end with, and the β that it is taken to begin with.
    alphas: Vec<Outcome>,
    betas: Vec<Outcome>,
    /// The β that each block did begin with.
    pub(super) found_betas: Vec<Outcome>,
    /// If the seams of the latest group held: the log of the factor by which they scaled α.
    pub(super) seam_scale: Option<Sum>,
}

impl<'a> Neighbours<'a> {
    pub(super) fn new(ones: RowView<'a>, limits: Limits, lanes: usize, warm_up: usize) -> Self {
        let rows = || vec![Outcome::default(); lanes];
        let (entry, exit) = Default::default();
        Self {
            ones,
            limits,
            warm_up,
            entry,
            exit,
            alphas: rows(),
            betas: rows(),
            found_betas: rows(),
            seam_scale: None,
        }
    }

    /// Runs both passes over a group, and says whether its seams held. Only then is `collect` shown the engine.
    ///
    /// The rows of the blocks are not read. All blocks report as many steps, but the last of a sequence may have more.
    pub fn smooth(
        &mut self,
        engines: &mut Engines,
        blocks: &[Block<'_>],
        keep: Keep,
        mut collect: impl FnMut(&mut GuardedEngine, &[usize]),
    ) -> bool {
        let (entry, exit) = (std::mem::take(&mut self.entry), std::mem::take(&mut self.exit));
        let mut group = Group::new();
        group.extend(blocks.iter().map(|&block| Block { entry: entry.view(), exit: exit.view(), ..block }));
        let (mut warm_up_steps, mut seam_steps) = (0, 0);
        self.seam_scale = None;
        engines.run_with_fallback(&group, |engine, blocks, members, outcomes| {
            // No block can do without its neighbours, so they are lost together.
            if blocks.len() == group.len() {
                warm_up_steps += 2 * self.warm_up.min(blocks[0].steps) * (blocks.len() - 1);
                let rounds = self.settle(engine, blocks, keep, outcomes);
                seam_steps += (rounds - 1) * blocks.len() * blocks[0].steps;
            }
            if blocks.len() < group.len() || is_any_lost(outcomes) {
                outcomes.iter_mut().for_each(|outcome| outcome.lost_at = outcome.lost_at.or(Some(blocks[0].steps)));
            } else if self.seam_scale.is_some() {
                collect(engine, members);
            }
        });
        drop(group);
        (self.entry, self.exit) = (entry, exit);
        engines.activity.warm_up_steps += warm_up_steps as u64;
        engines.activity.seam_steps += seam_steps as u64;
        self.seam_scale.is_some()
    }

    /// Repeats the passes until the seams hold, a lane is lost or it does not pay. Returns the number of rounds.
    fn settle(
        &mut self,
        engine: &mut GuardedEngine,
        blocks: &[Block<'_>],
        keep: Keep,
        outcomes: &mut [Outcome],
    ) -> usize {
        let (seams, length) = (blocks.len() - 1, blocks[0].reported_steps());
        if seams == 0 {
            engine.forward(blocks, Keep::Lattice, outcomes);
            engine.backward(blocks, keep, outcomes);
            self.seam_scale = (!is_any_lost(outcomes)).then(Sum::default);
            return 1;
        }
        engine.load(Direction::Forward, Keep::Lattice, blocks, outcomes);
        let first_warm_up = self.warm_up.min(length - 1);
        engine.guess(Direction::Forward, length - first_warm_up..length, self.ones, &mut self.alphas[..seams]);
        let mut has_betas = false;
        for round in 1..=MOST_ROUNDS {
            engine.run_forward(&joined(blocks, &self.alphas, &self.betas), Keep::Lattice, outcomes);
            if is_any_lost(outcomes) {
                return round;
            }
            let alphas = &mut self.alphas[..seams];
            let Some(seam_scale) = log_ratios(outcomes, alphas, self.limits).try_fold(Sum::default(), add) else {
                // Errors shrink geometrically, so their size after the warm-up shows what a whole block would leave.
                let tolerance =
                    libm::pow(self.limits.tolerance, first_warm_up as f64 / (first_warm_up + length) as f64);
                let hopeful = log_ratios(outcomes, alphas, Limits { tolerance, ..self.limits }).flatten().count();
                if 2 * hopeful < seams {
                    return round;
                }
                alphas.iter_mut().zip(&mut *outcomes).for_each(|(guess, found)| take_row(guess, found));
                self.warm_up = length.min(2 * self.warm_up);
                continue;
            };
            if !std::mem::replace(&mut has_betas, true) {
                let steps = 1..1 + self.warm_up.min(length - 1);
                engine.guess(Direction::Backward, steps, self.ones, &mut self.betas[..=seams]);
            }
            let found = &mut self.found_betas[..=seams];
            engine.backward_keeping_first_rows(&joined(blocks, &self.alphas, &self.betas), keep, outcomes, found);
            if is_any_lost(outcomes) {
                return round;
            }
            if log_ratios(&found[1..], &self.betas[1..], self.limits).all(|log| log.is_some()) {
                self.seam_scale = Some(seam_scale);
                return round;
            }
            // The backward pass has rescaled the lattice of α, whose guard then no longer holds. So that is run again too.
            self.betas.iter_mut().zip(found).for_each(|(guess, found)| take_row(guess, found));
            self.warm_up = length.min(2 * self.warm_up);
        }
        MOST_ROUNDS
    }
}

/// The blocks, each with the rows of its neighbours.
#[inline(always)]
fn joined<'a>(blocks: &[Block<'a>], alphas: &'a [Outcome], betas: &'a [Outcome]) -> Group<Block<'a>> {
    let join = |(lane, &block): (usize, &Block<'a>)| Block {
        entry: if lane > 0 { alphas[lane - 1].predicted.view() } else { block.entry },
        exit: if lane + 1 < blocks.len() { betas[lane + 1].predicted.view() } else { block.exit },
        ..block
    };
    blocks.iter().enumerate().map(join).collect()
}

/// For each seam that holds, the log of the factor between the row that was found and the guess.
fn log_ratios<'a>(found: &'a [Outcome], guesses: &'a [Outcome], limits: Limits) -> impl Iterator<Item = Option<f64>> {
    found
        .iter()
        .zip(guesses)
        .map(move |(found, guess)| found.predicted.view().log_ratio(guess.predicted.view(), limits))
}

fn add(mut sum: Sum, term: Option<f64>) -> Option<Sum> {
    sum += term?;
    Some(sum)
}

fn take_row(guess: &mut Outcome, found: &mut Outcome) {
    std::mem::swap(&mut guess.predicted, &mut found.predicted);
}

fn is_any_lost(outcomes: &[Outcome]) -> bool {
    outcomes.iter().any(|outcome| outcome.lost_at.is_some())
}
