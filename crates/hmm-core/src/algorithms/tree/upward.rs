//! The upward pass, and the likelihood of a tree.

use super::forest::{Branch, Forest};
use crate::chain::Direction;
use crate::emissions::Source;
use crate::error::{Error, Result};
use crate::numerics::{LongLog, Sum};
use crate::plan::Plan;
use crate::schedule::{Batch, Checkpoints, EnginePool};

/// A forest whose nodes have been given the messages of all paths that hang from them.
pub(super) struct Upward<'a> {
    pub forest: Forest<'a>,
    pub levels: Vec<Vec<Branch<'a>>>,
    /// For each level, the message of each of its paths, whose largest log is 0. The first level has none.
    pub messages: Vec<Vec<LongLog>>,
    /// The plan for paths that begin with a step for their parent.
    pub below: Plan,
}

/// Takes the largest log out of a row, and returns it.
pub(super) fn centre(row: &mut [LongLog]) -> LongLog {
    let top = LongLog::top(row.iter().copied());
    row.iter_mut().for_each(|log| *log = log.plus(top.negated()));
    top
}

impl<'a> Upward<'a> {
    /// For the sums over all assignments.
    pub fn of_sums(plan: &Plan, sources: &'a [&'a dyn Source]) -> Result<Self> {
        Self::new(plan, &plan.sums, Forest::new(plan.chain(), sources, false)?)
    }

    /// For the best assignment.
    pub fn of_maxima(plan: &Plan, sources: &'a [&'a dyn Source]) -> Result<Self> {
        Self::new(plan, &plan.backward_maxima(), Forest::new(plan.chain(), sources, true)?)
    }

    fn new(plan: &Plan, pool: &EnginePool, mut forest: Forest<'a>) -> Result<Self> {
        let states = forest.states;
        let levels = forest.levels();
        let mut messages = vec![Vec::new(); levels.len()];
        for (level, branches) in levels.iter().enumerate().skip(1).rev() {
            let rows = &mut messages[level];
            rows.resize(branches.len() * states, LongLog::impossible());
            let mut scales = vec![Sum::default(); branches.len()];
            forest.with_sequences(branches, &[], |sources| {
                let batch = &Batch::new(&plan.schedule, pool, sources, 1, 0)?;
                Checkpoints::sweep(batch, Direction::Backward)?.first_rows(batch, &mut |sequence, beta, scale| {
                    rows[sequence * states..].iter_mut().zip(beta.logs()).for_each(|(slot, log)| *slot = log);
                    scales[sequence] = scale;
                })
            })?;
            for ((branch, message), scale) in branches.iter().zip(rows.chunks_exact_mut(states)).zip(scales) {
                forest.scales[branch.tree] += scale;
                forest.scales[branch.tree] += centre(message);
                let parent = &mut forest.logs[branch.parent.unwrap_or(0) * states..][..states];
                parent.iter_mut().zip(&*message).for_each(|(log, &term)| *log = log.plus(term));
                // A factor that all states share could swallow their differences.
                forest.scales[branch.tree] += centre(parent);
            }
        }
        Ok(Self { forest, levels, messages, below: plan.with_chain(&plan.chain().starting_anywhere()) })
    }

    /// The log-likelihood of each tree, given that of each path from a root.
    pub fn totals(&self, roots: &[f64]) -> Vec<f64> {
        let mut totals = self.forest.scales.clone();
        self.levels[0].iter().zip(roots).for_each(|(branch, &score)| totals[branch.tree] += score);
        totals.into_iter().map(Sum::value).collect()
    }

    /// Moves the error of an impossible tree from where it showed to the lowest path that is impossible by itself.
    pub fn explain(&self, error: Error) -> Error {
        let Error::Impossible { sequence, .. } = error else { return error };
        let levels = self.levels.iter().zip(&self.messages).rev();
        let mut all =
            levels.flat_map(|(branches, messages)| branches.iter().zip(messages.chunks_exact(self.forest.states)));
        let dead =
            all.find(|(branch, message)| branch.tree == sequence && !message.iter().any(|log| log.is_possible()));
        let check = |sources: &[&dyn Source]| self.below.check_possible(sources[0]);
        dead.and_then(|(&branch, _)| self.forest.with_sequences(&[branch], &[], check).err()).unwrap_or(error)
    }
}

impl Plan {
    /// [`Plan::score`] for trees.
    pub(crate) fn score_trees(&self, sources: &[&dyn Source]) -> Result<Vec<f64>> {
        let upward = Upward::of_sums(self, sources)?;
        let roots = upward.forest.with_sequences(&upward.levels[0], &[], |sources| self.score(sources))?;
        Ok(upward.totals(&roots))
    }
}
