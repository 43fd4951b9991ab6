//! Improving the best starts by moves from one optimum to a better one.
//!
//! A *climb* makes moves until none gains: it [reopens zeros](super::reopen), which is cheap, and when that fails it
//! [splits and merges](super::split_merge) states. The best start always climbs. Unless its optimum has then been
//! reached twice, the next-best starts climb too, since a likelihood with many optima needs more than one try.

use super::reopen;
use super::split_merge::SplitMerge;
use crate::error::Result;
use crate::model::Model;
use crate::train::em::run::Run;
use crate::train::fit::Starts;
use crate::train::progress::Stage;

/// The most starts that climb.
const MOST_CLIMBS: usize = 8;

pub(crate) struct LocalSearch<'a> {
    pub moves: SplitMerge<'a>,
    /// The form of the model.
    pub base: &'a Model,
    /// The form with one more state, if states may be split.
    pub larger: Option<&'a Model>,
    /// The most rounds of moves, in all climbs together.
    pub rounds: usize,
}

impl LocalSearch<'_> {
    /// Takes distinct runs and gives them back improved, both times with the best first. Adds to the record of `starts`.
    pub fn improve(&self, runs: Vec<Run>, starts: &mut Starts) -> Result<Vec<Run>> {
        let problem = self.moves.problem;
        let mut waiting = runs.into_iter();
        let mut done: Vec<Run> = Vec::new();
        let mut round = 0;
        // How often the best optimum so far has been reached.
        let mut reached = starts.agreed;
        for run in waiting.by_ref().take(MOST_CLIMBS) {
            let is_first = done.is_empty();
            let (run, moves) = self.climb(run, is_first && reached > 1, &mut round)?;
            if !is_first && run.agrees_with(&done[0], problem) {
                reached += 1;
            } else if moves > 0 && (is_first || run.rank(&done[0]).is_lt()) {
                reached = 1;
                starts.improvements = moves;
            }
            done.push(run);
            done.sort_by(Run::rank);
            if reached > 1 || round == self.rounds || problem.monitor.is_interrupted() {
                break;
            }
        }
        done.extend(waiting);
        done.dedup_by(|run, better| run.agrees_with(better, problem));
        Ok(done)
    }

    /// Gives the run that the moves lead to, and their number. `is_confirmed` says that several starts reached `run`.
    fn climb(&self, mut run: Run, is_confirmed: bool, round: &mut usize) -> Result<(Run, usize)> {
        let problem = self.moves.problem;
        let mut moves = 0;
        while *round < self.rounds {
            *round += 1;
            // Most searches end after one round, and those that go on give no sign of when they will end.
            problem.monitor.begin(Stage::SplitMerge, if *round == 1 { 0.3 } else { 0.05 });
            let better = match (reopen::improve(&run, problem)?, self.larger) {
                (None, Some(larger)) => {
                    self.moves.improve(&run, self.base, larger, *round, is_confirmed && moves == 0)?
                }
                (better, _) => better,
            };
            problem.monitor.set_done(1.0);
            let Some(better) = better else { break };
            run = better;
            moves += 1;
        }
        Ok((run, moves))
    }
}
