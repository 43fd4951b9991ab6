//! Leaving a local optimum by splitting one state and merging two (after Ueda and others, 2000).
//!
//! At a poor optimum one state typically covers two regimes, while two states share another. EM cannot move a state
//! that far. So every state is split in several ways, and EM briefly runs on the larger models. In the best of them
//! the two states that differ least are merged, and EM runs again. The result is kept if it is better.

use rand::SeedableRng;

use super::resize::Responsibilities;
use super::split_rules::Rule;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::random::Random;
use crate::train::e_step::in_memory::InMemory;
use crate::train::em::baum_welch::Iterate;
use crate::train::em::problem::{Problem, optional};
use crate::train::em::run::Run;
use crate::transitions::rows::is_left_to_right;

/// The most splits that are tried for one move.
const MOST_SPLITS: usize = 128;
/// Every split gets a few iterations, the most promising ones get more, and the best of those go on to be merged.
const FIRST_ITERATIONS: usize = 2;
const PROMISING_SPLITS: usize = 6;
const MORE_ITERATIONS: usize = 10;
const BEST_SPLITS: usize = 3;
/// A move is unlikely to gain if the best split gains less than this share of what the cheapest merge would lose.
const WORTH_A_MERGE: f64 = 0.02;
/// The merges that are scored in each larger model, and those that EM then runs from.
const SCORED_MERGES: usize = 6;
const BEST_MERGES: usize = 2;

/// A run in which a state was split. Its twin is the next state.
struct Split {
    state: usize,
    run: Run,
}

pub(crate) struct SplitMerge<'a> {
    pub data: &'a InMemory<'a>,
    /// The problem on those data.
    pub problem: &'a Problem<'a>,
    pub seed: u64,
}

impl SplitMerge<'_> {
    /// A run that is better than `best`, if one move finds it. `base` has the form of its model, and `larger` one more
    /// state. Each `round` splits in other random ways. If `best` `is_confirmed` by several starts, the move
    /// ends early when no split looks worth a merge.
    pub fn improve(
        &self,
        best: &Run,
        base: &Model,
        larger: &Model,
        round: usize,
        is_confirmed: bool,
    ) -> Result<Option<Run>> {
        let problem = self.problem;
        if base.states().len() == 1 || problem.monitor.is_interrupted() {
            return Ok(None);
        }
        let Some(all) = Responsibilities::new(&best.current, self.data)? else { return Ok(None) };
        let splits = self.promising_splits(&all, larger, round)?;
        let gain = splits.first().map_or(0.0, |split| split.run.objective() - best.objective());
        if is_confirmed && !best.has_collapsed() && gain < WORTH_A_MERGE * cheapest_merge(&all) {
            return Ok(None);
        }
        let splits = self.best_splits(splits)?;
        problem.monitor.set_done(0.5);
        let merged = optional(problem.attempt(splits, &|split: Split| self.best_merges(&split, base)))?;
        let merged: Vec<Run> = merged.into_iter().flatten().flatten().collect();
        // Any sound fit is better than one that has collapsed.
        let target = if best.has_collapsed() { f64::NEG_INFINITY } else { best.objective() + problem.agreement() };
        let runs = optional(problem.attempt(merged, &|run: Run| run.pursue(target, problem)))?;
        Ok(Run::best_above(runs.unwrap_or_default(), target))
    }

    /// Runs of the form of `base`, from the best splits of a model with one state fewer.
    pub fn grow(&self, smaller: &Model, base: &Model) -> Result<Vec<Run>> {
        let Some(iterate) = optional(Iterate::new(smaller.clone(), self.problem))? else { return Ok(Vec::new()) };
        let Some(all) = Responsibilities::new(&iterate, self.data)? else { return Ok(Vec::new()) };
        let splits = self.best_splits(self.promising_splits(&all, base, 0)?)?;
        Ok(splits.into_iter().map(|split| split.run).collect())
    }

    /// Splits every state in every way, and keeps those that lead after a few iterations, the best first.
    fn promising_splits(&self, all: &Responsibilities<'_>, larger: &Model, round: usize) -> Result<Vec<Split>> {
        let problem = self.problem;
        let rules = Rule::all(is_left_to_right(&larger.chain));
        let ways = rules.iter().flat_map(|&rule| (0..all.states()).map(move |state| (rule, state)));
        let ways: Vec<(usize, (Rule, usize))> = ways.take(MOST_SPLITS).enumerate().collect();
        let splits = problem.attempt(ways, &|(index, (rule, state))| {
            let mut random = Random::seed_from_u64(self.seed);
            // The streams from 0 up belong to the starts.
            random.set_stream(!((round * MOST_SPLITS + index) as u64));
            let moved = (!problem.monitor.is_interrupted()).then(|| rule.apply(all, state, &mut random)).flatten();
            let moved = moved.ok_or_else(|| Error::Invalid("there is nothing to split".into()))?;
            let run = Run::new(all.split(state, &moved, larger, &problem.m_step)?, problem)?;
            Ok(Split { state, run: run.advance(FIRST_ITERATIONS, problem)? })
        });
        Ok(best_distinct(optional(splits)?.unwrap_or_default(), PROMISING_SPLITS.min(all.states()), problem))
    }

    fn best_splits(&self, promising: Vec<Split>) -> Result<Vec<Split>> {
        let problem = self.problem;
        let count = BEST_SPLITS.min(promising.len().div_ceil(2));
        let splits = problem.attempt(promising, &|Split { state, run }| {
            Ok(Split { state, run: run.advance(MORE_ITERATIONS, problem)? })
        });
        Ok(best_distinct(optional(splits)?.unwrap_or_default(), count, problem))
    }

    fn best_merges(&self, split: &Split, base: &Model) -> Result<Vec<Run>> {
        let Some(all) = Responsibilities::new(&split.run.current, self.data)? else { return Ok(Vec::new()) };
        let states = all.states();
        let losses = all.replacement_losses();
        let loss = |&(dropped, kept): &(usize, usize)| losses[dropped * states + kept];
        let mut pairs = Vec::new();
        for b in 1..states {
            let partners = if is_left_to_right(&base.chain) { b - 1..b } else { 0..b };
            // Merging the twins would only undo the split.
            for a in partners.filter(|&a| (a, b) != (split.state, split.state + 1)) {
                pairs.push(if loss(&(a, b)) < loss(&(b, a)) { (a, b) } else { (b, a) });
            }
        }
        pairs.sort_by(|a, b| loss(a).total_cmp(&loss(b)));
        // A state with few steps is cheap to merge with any other, and must not fill the list.
        let mut is_dropped = vec![false; states];
        pairs.retain(|&(dropped, _)| !std::mem::replace(&mut is_dropped[dropped], true));

        let mut runs = Vec::new();
        for &(dropped, kept) in pairs.iter().take(SCORED_MERGES) {
            let merged = all.merge(dropped, kept, base, &self.problem.m_step);
            runs.extend(optional(merged.and_then(|model| Run::new(model, self.problem)))?);
        }
        runs.sort_by(Run::rank);
        runs.truncate(BEST_MERGES.min(base.states().len() - 1));
        Ok(runs)
    }
}

/// The least that any state would lose under the emissions of another.
fn cheapest_merge(all: &Responsibilities<'_>) -> f64 {
    let states = all.states();
    let between_two = all.replacement_losses().into_iter().enumerate().filter(|(at, _)| at / states != at % states);
    between_two.map(|(_, loss)| loss).fold(f64::INFINITY, f64::min)
}

/// The best `count` sound splits that have not found the same model.
fn best_distinct(mut splits: Vec<Split>, count: usize, problem: &Problem<'_>) -> Vec<Split> {
    splits.retain(|split| !split.run.has_collapsed());
    splits.sort_by(|a, b| a.run.rank(&b.run));
    splits.dedup_by(|split, better| split.run.agrees_with(&better.run, problem));
    // One state's many good splits must leave room for other states'.
    let mut kept: Vec<Split> = Vec::new();
    for split in splits {
        if kept.len() < count && kept.iter().filter(|other| other.state == split.state).count() < 2 {
            kept.push(split);
        }
    }
    kept
}
