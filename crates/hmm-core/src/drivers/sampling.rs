//! Forward filtering, backward sampling.

use super::batch::{Batch, Keeps};
use super::checkpoints::Checkpoints;
use super::path::require_room;
use super::stepper::Stepper;
use crate::row::LongLog;
use crate::{Direction, Plan, Result, Source};

impl Plan {
    /// Draws `count` paths from P(path | sequence). `uniform` gives random numbers in [0, 1).
    pub fn sample_paths(
        &self,
        source: &dyn Source,
        count: usize,
        uniform: &mut dyn FnMut() -> f64,
    ) -> Result<Vec<Vec<u32>>> {
        require_room(count, source.steps())?;
        let sources = [source];
        let batch = Batch::new(self, &sources, self.sum.lanes(), Keeps::Lattices, 1)?;
        let forward = Checkpoints::sweep(&batch, &self.sum, &self.sum_ends, Direction::Forward)?;
        let mut paths = vec![vec![0; source.steps()]; count];
        let (mut crew, mut lattice, mut choices, mut shares) = (self.sum.hire(), Vec::new(), Vec::new(), Vec::new());
        for job in (0..=batch.last_job(0).block).rev().map(|block| batch.job(0, block)) {
            let steps = job.start..job.start + job.owned();
            let mut stepper = Stepper::new(forward.entering(&batch, &job).to_row());
            lattice.clear();
            for step in steps.clone() {
                lattice.extend(stepper.weighed(source, step));
                stepper.step(&mut crew, Direction::Forward, source, step).map_err(|_| batch.explain(0, step + 1))?;
            }
            for (step, alpha) in steps.zip(lattice.chunks_exact(batch.states)).rev() {
                for path in &mut paths {
                    choices.clear();
                    match path.get(step + 1).map(|&next| self.chain.transitions().incoming(next as usize)) {
                        Some(edges) => choices.extend(
                            edges
                                .states
                                .iter()
                                .zip(edges.logs)
                                .map(|(&from, &log)| (from, alpha[from as usize].plus(log))),
                        ),
                        None => {
                            choices.extend((0..).zip(
                                alpha.iter().zip(self.sum_ends.end.view().logs()).map(|(log, end)| log.plus(end.0)),
                            ))
                        }
                    }
                    path[step] = draw(&choices, uniform(), &mut shares).ok_or_else(|| batch.explain(0, step + 1))?;
                }
            }
            batch.tick(job.owned())?;
        }
        Ok(paths)
    }
}

/// Picks a state in proportion to the exponential of its log, unless none is possible.
fn draw(choices: &[(u32, LongLog)], uniform: f64, shares: &mut Vec<f64>) -> Option<u32> {
    let top = LongLog::top(choices.iter().map(|choice| choice.1))?;
    shares.clear();
    shares.extend(choices.iter().map(|choice| libm::exp(choice.1.minus(top))));
    let mut left = uniform * shares.iter().sum::<f64>();
    let mut picked = None;
    for (choice, share) in choices.iter().zip(&*shares).filter(|(_, share)| **share > 0.0) {
        (picked, left) = (Some(choice.0), left - share);
        if left < 0.0 {
            break;
        }
    }
    picked
}
