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

/// A call can be cancelled about once in this many draws.
const DRAWS: usize = 1 << 16;
/// More choices than this are searched by halves.
const FEW_CHOICES: usize = 16;

impl Plan {
    /// Draws `count` paths from P(path | sequence). `uniform` gives random numbers in [0, 1).
    pub fn sample_paths(
        &self,
        source: &dyn Source,
        count: usize,
        uniform: &mut dyn FnMut() -> f64,
    ) -> Result<Vec<Vec<u32>>> {
        require_room(count, source.steps())?;
        self.check_empty_sequences(&[source])?;
        if self.needs_solvers(&[source]) {
            return self.solve_samples(source, count, uniform);
        }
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
        let mut choices = vec![Choices::default(); self.chain().states()];
        let mut states = vec![0; count];
        let mut draws = 0;
        for place in batch.places.iter().rev() {
            let block = batch.block(place, alphas.entering(&batch, place));
            let (engine, outcome) = engines.run_one(block, GuardedEngine::forward_guarding_each_row)?;
            if place.is_last && outcome.total.value() == f64::NEG_INFINITY {
                return Err(place.lost(0));
            }
            let moves = Moves::new(self.chain(), source, place.steps_from(0), &mut buffer)?;
            for step in (place.start..place.start + place.steps).rev() {
                engine.lattice_row(step - place.start, &mut alpha);
                for (path, state) in paths.iter_mut().zip(&mut states) {
                    let choices = &mut choices[*state as usize];
                    if choices.step.replace(step) != Some(step) {
                        if step + 1 == source.steps() {
                            let ends = (0..).zip(self.sums.end.view().logs().map(|log| log.head));
                            alpha.view().shares(ends, &mut choices.shares);
                        } else {
                            moves.predecessors(alpha.view(), step - place.start, *state, &mut choices.shares);
                        }
                        choices.add_up();
                    }
                    let drawn = choices.draw(uniform());
                    // One path would wait for each draw. Behind a branch, the processor guesses that the state stays.
                    if count > 1 || drawn != *state {
                        *state = std::hint::black_box(drawn);
                    }
                    path[step] = *state;
                }
                draws += count;
                if draws >= DRAWS {
                    draws = 0;
                    batch.tick(0)?;
                }
            }
            batch.tick(place.steps)?;
        }
        Ok(paths)
    }
}

/// The states from which one state may have been reached, which all paths through it share.
#[derive(Clone, Default)]
struct Choices {
    /// The step of those states.
    step: Option<usize>,
    /// Each state with its share, or after [`Choices::add_up`] with the sum of the shares up to it.
    shares: Vec<(u32, f64)>,
}

impl Choices {
    #[inline]
    fn add_up(&mut self) {
        let mut sum = 0.0;
        for (_, share) in &mut self.shares {
            sum += *share;
            *share = sum;
        }
    }

    /// Picks a state in proportion to its share.
    #[inline]
    fn draw(&self, uniform: f64) -> u32 {
        let total = self.shares.last().map_or(0.0, |last| last.1);
        // Rounding must not lead past the last state that has a share.
        let bound = uniform.min(1.0 - 4.0 * f64::EPSILON) * total;
        let is_passed = |share: &(u32, f64)| share.1 <= bound;
        let passed = match self.shares.len() {
            // Counting has no branch, and no comparison waits for another.
            ..=FEW_CHOICES => self.shares.iter().map(|share| usize::from(is_passed(share))).sum(),
            _ => self.shares.partition_point(is_passed),
        };
        self.shares.get(passed).map_or(0, |share| share.0)
    }
}
