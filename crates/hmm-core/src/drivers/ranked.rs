//! The k best paths, exactly.
//!
//! Seen from the end, every path follows a better one for a while, takes one worse predecessor, and
//! then follows Viterbi's backpointers. So the next best path is always one such detour from a path
//! already found, and its loss can be read off the Viterbi lattice. That is k passes in the memory
//! of one.

use std::collections::BTreeSet;

use super::batch::{Batch, Keeps};
use super::checkpoints::Checkpoints;
use super::path::require_room;
use crate::maxplus::best;
use crate::row::Row;
use crate::{Direction, Path, Plan, Result, Source, on_grid};

/// A path that leaves the `parent`-th best at `step`, for `state`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Detour {
    /// The bits of the loss against the best path. It is not negative, so they sort as it does.
    loss: u64,
    parent: usize,
    step: usize,
    state: u32,
}

impl Plan {
    /// The `count` most probable paths, best first, or all possible ones if there are fewer.
    pub fn best_paths(&self, source: &dyn Source, count: usize) -> Result<Vec<Path>> {
        require_room(count, source.steps())?;
        let sources = [source];
        let batch = Batch::new(self, &sources, self.max.lanes(), Keeps::Lattices, count.max(1))?;
        if source.steps() == 0 {
            return Ok(vec![Path::default(); count.min(1)]);
        }
        let forward = Checkpoints::sweep(&batch, &self.max, &self.max_ends, Direction::Forward)?;
        let (mut crew, mut row, mut choices) = (self.max.hire(), Row::default(), Vec::new());
        let mut paths: Vec<Path> = Vec::new();
        let mut detours = BTreeSet::from([Detour { step: source.steps(), ..Detour::default() }]);
        while let Some(detour) = detours.pop_first().filter(|_| paths.len() < count) {
            let mut states =
                paths.get(detour.parent).map_or_else(|| vec![0; source.steps()], |path| path.states.clone());
            if let Some(state) = states.get_mut(detour.step) {
                *state = detour.state;
            }
            let room = count - paths.len() - 1;
            for job in (0..=batch.last_job(0).block)
                .rev()
                .map(|block| batch.job(0, block))
                .filter(|job| job.start < detour.step)
            {
                let piece = [forward.piece(&batch, &job)];
                let (engine, outcomes) = crew.engine(&piece);
                engine.fill(&piece, outcomes);
                for step in (job.start..detour.step.min(job.start + job.owned())).rev() {
                    engine.row(0, step - job.start, &mut row);
                    self.choices(&row.values, states.get(step + 1).copied(), &mut choices);
                    let (chosen, top) = best(choices.iter().copied());
                    if top == f64::NEG_INFINITY {
                        return Err(batch.explain(0, step));
                    }
                    states[step] = chosen;
                    for &(state, score) in choices.iter().filter(|choice| choice.0 != chosen && choice.1.is_finite()) {
                        let loss = (f64::from_bits(detour.loss) + (top - score)).to_bits();
                        let next = Detour { loss, parent: paths.len(), step, state };
                        if detours.len() < room || detours.last().is_some_and(|worst| next < *worst) {
                            detours.insert(next);
                        }
                        if detours.len() > room {
                            detours.pop_last();
                        }
                    }
                }
                batch.tick(job.steps)?;
            }
            let mut path = self.score_path(source, states)?;
            // Paths that tie are summed in different orders, which must not show as a rise.
            path.log_probability =
                paths.last().map_or(f64::INFINITY, |last| last.log_probability).min(path.log_probability);
            paths.push(path);
        }
        Ok(paths)
    }

    /// Each state of a Viterbi row, with its score on the way to `next` or else to the end.
    fn choices(&self, row: &[f64], next: Option<u32>, choices: &mut Vec<(u32, f64)>) {
        choices.clear();
        match next.map(|next| self.chain.transitions().incoming(next as usize)) {
            Some(edges) => choices.extend(
                edges.states.iter().zip(edges.logs).map(|(&from, &log)| (from, row[from as usize] + on_grid(log))),
            ),
            None => {
                choices.extend((0..).zip(row.iter().zip(&self.max_ends.end.values).map(|(score, end)| score + end)))
            }
        }
    }
}
