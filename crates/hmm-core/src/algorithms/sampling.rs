//! Drawing paths from the posterior, by forward filtering and backward sampling (Chib 1996). It is Viterbi's way
//! back with a random draw in place of the arg max, over α in place of δ.
//!
//! ```text
//! P(z_T = j | x)          ∝ α_T(j) eⱼ
//! P(zₜ = i | zₜ₊₁ = j, x) ∝ αₜ(i) aᵢⱼ
//! ```

use super::path::require_room;
use crate::chain::Direction;
use crate::emissions::{Buffer, Source};
use crate::error::Result;
use crate::moves::Moves;
use crate::numerics::Row;
use crate::plan::Plan;
use crate::schedule::{Batch, Checkpoints, GuardedEngine};
use crate::traceback::trace_back;

/// Random numbers are drawn about this many at a time.
const DRAWS: usize = 1 << 16;

impl Plan {
    /// Draws `count` paths from P(path | sequence). `uniform` gives random numbers in [0, 1).
    pub fn sample_paths(
        &self,
        source: &dyn Source,
        count: usize,
        uniform: &mut dyn FnMut() -> f64,
    ) -> Result<Vec<Vec<u32>>> {
        require_room(count, source.steps())?;
        if source.tree().is_some() {
            return self.sample_tree(source, count, uniform);
        }
        self.check_empty_sequences(&[source])?;
        self.sample(source, count, uniform).map_err(|error| self.explain(&[source], error))
    }

    fn sample(&self, source: &dyn Source, count: usize, uniform: &mut dyn FnMut() -> f64) -> Result<Vec<Vec<u32>>> {
        let sources = [source];
        let batch = Batch::new(&self.schedule, &self.sums, &sources, 1, 1)?;
        let alphas = Checkpoints::sweep(&batch, Direction::Forward)?;

        let mut paths = vec![vec![0; source.steps()]; count];
        let mut engines = self.sums.take();
        let mut buffer = Buffer::default();
        let mut alpha = Row::default();
        let mut shares = Vec::new();
        let mut draws = Vec::new();
        for place in batch.places.iter().rev() {
            let block = batch.block(place, alphas.entering(&batch, place));
            let (engine, outcome) = engines.run_one(block, GuardedEngine::forward_guarding_each_row)?;
            if place.is_last && outcome.total.value() == f64::NEG_INFINITY {
                return Err(place.lost(0));
            }
            let moves = Moves::new(self.chain(), source, place.steps_from(0), &mut buffer)?;
            let stride = DRAWS.div_ceil(count.max(1));
            for first in (0..place.steps).step_by(stride).rev() {
                let steps = place.start + first..place.start + place.steps.min(first + stride);
                // The numbers go to the last step of every path first, so that the blocks do not decide where they go.
                draws.clear();
                draws.extend(std::iter::repeat_with(&mut *uniform).take(steps.len() * count));
                for (number, path) in paths.iter_mut().enumerate() {
                    let next = path.get(steps.end).copied().unwrap_or(0);
                    trace_back(&mut path[steps.clone()], next, |step, state| {
                        engine.lattice_row(first + step, &mut alpha);
                        if steps.start + step + 1 == source.steps() {
                            alpha
                                .view()
                                .shares((0..).zip(self.sums.end.view().logs().map(|log| log.head)), &mut shares);
                        } else {
                            moves.predecessors(alpha.view(), first + step, state, &mut shares);
                        }
                        draw(&shares, draws[(steps.len() - 1 - step) * count + number])
                    });
                }
            }
            batch.tick(place.steps)?;
        }
        Ok(paths)
    }
}

/// Picks a state in proportion to its share.
fn draw(shares: &[(u32, f64)], uniform: f64) -> u32 {
    let mut left = uniform * shares.iter().map(|(_, share)| share).sum::<f64>();
    let mut picked = 0;
    for &(state, share) in shares.iter().filter(|(_, share)| *share > 0.0) {
        picked = state;
        left -= share;
        if left < 0.0 {
            break;
        }
    }
    picked
}
