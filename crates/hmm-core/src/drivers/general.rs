//! General chains: any potentials, and a transition matrix that may differ at every step.
//!
//! Each matrix is scaled so that no row sums to more than 1, prepared like any other chain, and run
//! for its one step. So every backend, its guard and its fallback work unchanged.

use super::stepper::{Stepper, kept};
use crate::emissions::is_log;
use crate::engine::Piece;
use crate::error::require;
use crate::row::{LongLog, Row, centre};
use crate::{Chain, Direction, Error, LogLikelihoods, Path, Plan, Result, Source, Sum, Transitions, best_predecessor};

/// The log potentials of a linear chain. A path scores `Σₜ state[t][zₜ] + Σₜ pair[t][zₜ][zₜ₊₁]`.
///
/// Nothing has to be normalised, and −∞ forbids a state or a move. Scores for starting or ending in a
/// state go into the first and last rows of the state potentials.
#[derive(Clone, Copy, Debug)]
pub struct Potentials<'a> {
    states: LogLikelihoods<'a>,
    state_logs: &'a [f64],
    pair_logs: &'a [f64],
}

/// The log-partition value and its gradient.
#[derive(Clone, Debug, PartialEq)]
pub struct Marginals {
    /// `log Z`: the log of the sum over all paths of `exp(score)`.
    pub log_partition: f64,
    /// `P(zₜ = j)`, which is `∂ log Z / ∂ state[t][j]`, in the layout of the state potentials.
    pub states: Vec<f64>,
    /// `P(zₜ = i, zₜ₊₁ = j)`, which is `∂ log Z / ∂ pair[t][i][j]`: a matrix for each step but the last.
    /// For a matrix that all steps share, the gradient is their sum.
    pub pairs: Vec<f64>,
}

impl<'a> Potentials<'a> {
    /// From `state_logs[step * states + state]`, and row-major *from* × *to* matrices in `pair_logs`:
    /// one for each step but the last, or one for all.
    pub fn new(states: usize, state_logs: &'a [f64], pair_logs: &'a [f64]) -> Result<Self> {
        let source = LogLikelihoods::new(states, state_logs)?;
        let (square, moves) = (states.saturating_mul(states), source.steps().saturating_sub(1));
        require!(
            square.saturating_mul(moves) <= super::MAX_CELLS,
            "{moves} matrices of {states} × {states} pass the limit of {} numbers",
            super::MAX_CELLS
        );
        require!(
            [square, square * moves].contains(&pair_logs.len()),
            "pair potentials: {} values are neither one {states} × {states} matrix nor {moves} of them",
            pair_logs.len()
        );
        for (at, &log) in pair_logs.iter().enumerate() {
            let (matrix, from, to) = (at / square + 1, at % square / states + 1, at % states + 1);
            require!(
                is_log(log),
                "pair potentials: matrix {matrix}, row {from}, column {to} has {log:e}; use -inf or a finite number"
            );
        }
        Ok(Self { states: source, state_logs, pair_logs })
    }

    /// The matrix between `step` and the next. The last step has none, which gives an empty slice.
    fn pair(&self, step: usize) -> &[f64] {
        let square = self.states.states().pow(2);
        if step + 1 < self.states.steps() {
            &self.pair_logs[step * square % self.pair_logs.len()..][..square]
        } else {
            &[]
        }
    }

    /// The chain that leaves `step`, and the log that was taken out of its matrix.
    fn chain(&self, step: usize) -> Result<(Chain, Sum)> {
        let (states, logs) = (self.states.states(), self.pair(step));
        let (top, spread) = (centre(logs.iter().copied()), libm::log(states as f64));
        let edges = logs.iter().enumerate().filter(|(_, log)| log.is_finite()).map(|(at, log)| {
            let log = (log - top) - spread;
            (at / states, at % states, libm::exp(log), log)
        });
        Ok((
            Chain::new(&vec![1.0; states], Transitions::build(states, edges)?, None)?,
            [top, spread].into_iter().collect(),
        ))
    }

    /// The log-partition value and the marginals. `prepare` is a backend's `plan` function.
    pub fn marginals(&self, prepare: &dyn Fn(&Chain) -> Plan) -> Result<Marginals> {
        let (source, states, steps) = (&self.states, self.states.states(), self.states.steps());
        let pairs = vec![0.0; steps.saturating_sub(1) * states * states];
        let mut marginals = Marginals { log_partition: 0.0, states: vec![0.0; steps * states], pairs };
        if steps == 0 {
            return Ok(marginals);
        }
        let free = Row::new(crate::row::Form::Linear, vec![1.0; states]);
        let (mut forward, mut entries) = (Stepper::new(free.clone()), Vec::with_capacity(steps));
        for step in 0..steps {
            let weighed = forward.weighed(source, step);
            let top = LongLog::top(weighed.clone()).ok_or(Error::Impossible { sequence: 0, position: step + 1 })?;
            if step + 1 == steps {
                let last = &mut marginals.states[step * states..];
                last.iter_mut().zip(weighed).for_each(|(share, log)| *share = libm::exp(log.minus(top)));
                let total: f64 = last.iter().sum();
                last.iter_mut().for_each(|share| *share /= total);
                forward.scale += [top.0, top.1, libm::log(total)].into_iter().collect::<Sum>();
                break;
            }
            drop(weighed);
            let (chain, shift) = self.chain(step)?;
            entries.push(forward.carried.clone());
            forward.step(&mut prepare(&chain).sum.recruit(), Direction::Forward, source, step)?;
            forward.scale += shift;
        }
        marginals.log_partition = forward.scale.value();

        let mut backward = Stepper::new(free);
        for (step, entry) in entries.iter().enumerate().rev() {
            let (chain, _) = self.chain(step)?;
            let (mut crew, mut counts) = (prepare(&chain).sum.recruit(), vec![0.0; chain.transitions().edge_count()]);
            let piece =
                [Piece { exit: backward.carried.view(), ..Piece::onward(source, step..step + 2, entry.view()) }];
            let target = step * states..(step + 1) * states;
            crew.run(&piece, |engine, _, outcomes| {
                engine.smooth(
                    &piece,
                    outcomes,
                    std::slice::from_ref(&target),
                    &mut marginals.states,
                    Some(&mut counts),
                );
            });
            kept(&crew.outcomes[0], step)?;
            for ((from, to, _), count) in chain.transitions().edges().zip(counts) {
                marginals.pairs[(step * states + from) * states + to] = count;
            }
            backward.step(&mut crew, Direction::Backward, source, step + 1)?;
        }
        Ok(marginals)
    }

    /// The path with the highest score, which takes the place of its log probability.
    pub fn best_path(&self, prepare: &dyn Fn(&Chain) -> Plan) -> Result<Path> {
        let (source, count, steps) = (&self.states, self.states.states(), self.states.steps());
        let (mut carried, mut rows) = (Row::new(crate::row::Form::Log, vec![0.0; count]), Vec::with_capacity(steps));
        for step in 0..steps {
            let mut crew = prepare(&self.chain(step)?.0).max.recruit();
            let outcome = std::mem::take(
                &mut crew.advance(Direction::Forward, &[Piece::onward(source, step..step + 1, carried.view())])[0],
            );
            if outcome.weighed.view().is_dead() {
                return Err(Error::Impossible { sequence: 0, position: step + 1 });
            }
            carried = outcome.carried;
            rows.push(outcome.weighed.values);
        }
        let (mut states, mut score) = (vec![0; steps], Sum::default());
        for (step, row) in rows.iter().enumerate().rev() {
            let next = states.get(step + 1).map(|&next| next as usize);
            states[step] = match next {
                Some(next) => best_predecessor(self.chain(step)?.0.transitions(), next, |from| row[from]).0,
                None => crate::maxplus::best((0..).zip(row.iter().copied())).0,
            };
            score += self.state_logs[step * count + states[step] as usize];
            score += next.map_or(0.0, |next| self.pair(step)[states[step] as usize * count + next]);
        }
        Ok(Path { states, log_probability: score.value() })
    }
}
