//! Simulating states and observations.

use std::fmt;
use std::ops::Range;

use rand::SeedableRng;

use super::definition::Model;
use super::emission::Part;
use crate::data::kind::Kind;
use crate::data::sequence::{Sequence, Values};
use crate::error::{Error, Result};
use crate::families::{Fault, RowSampler};
use crate::random::{Random, Urns, draw};
use crate::transitions::{Matrix, draw_step, stationary};

/// One simulated sequence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The state at each step.
    pub states: Vec<u32>,
    /// One entry for each of [`Model::inputs`], and then of [`Model::covariates`]. `&sample.columns` serves as a
    /// sequence.
    pub columns: Vec<Values>,
}

/// Simulates sequences, some steps at a time. Made by [`Model::sampler`].
#[derive(Clone, Debug)]
pub struct Sampler<'a> {
    model: &'a Model,
    random: Random,
    /// The [history](Model::histories) at the latest step.
    history: usize,
    has_begun: bool,
    /// The state of the next step, unless the sequence has ended. Covariates may still change it.
    next: Option<usize>,
    /// The steps that the present stay has left, with the latest, before the chain may move.
    remaining: u64,
    /// The latest step's place [along](Model::along) the model's column.
    position: f64,
    /// Each part's latest rows, with its covariates, oldest first.
    rows: Vec<Vec<f64>>,
    plain: Option<PlainDraws<'a>>,
}

/// What draws the steps of a model in which a state alone decides its observation and the next state, and no sequence ends.
#[derive(Clone)]
struct PlainDraws<'a> {
    /// The rows of the transitions.
    moves: Urns,
    /// Each part's columns, and what fills them.
    parts: Vec<(Range<usize>, RowSampler<'a>)>,
}

impl fmt::Debug for PlainDraws<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("PlainDraws").finish_non_exhaustive()
    }
}

impl Model {
    /// Simulates `steps` observations, or fewer if the model's end probabilities stop the sequence.
    ///
    /// Covariates stay at their centres, exposures and trials at 1, and the steps are a distance of 1 apart.
    /// [`Sampler::take_given`] takes their values.
    pub fn sample(&self, steps: usize, seed: u64) -> Sample {
        self.sampler(seed).take(steps)
    }

    /// Starts a simulation, for many sequences or for one too long to hold.
    pub fn sampler(&self, seed: u64) -> Sampler<'_> {
        let random = Random::seed_from_u64(seed);
        let mut sampler = Sampler {
            model: self,
            random,
            history: 0,
            has_begun: false,
            next: None,
            remaining: 0,
            position: 0.0,
            rows: Vec::new(),
            plain: self.plain_draws(),
        };
        sampler.restart();
        sampler
    }

    fn plain_draws(&self) -> Option<PlainDraws<'_>> {
        let (chain, transitions) = (&self.chain, self.chain.transitions());
        let all_emit = transitions.states() == self.states().len();
        let is_plain = self.kind_as::<Matrix>().is_some() && all_emit && chain.end().is_none();
        let is_unconditional = self.covariates.is_empty() && self.look_back() == 0 && self.memory == 0;
        let rows =
            (0..chain.states()).map(|state| transitions.outgoing(state)).map(|edges| (edges.states, edges.weights));
        let parts = self.parts.iter().map(|part| (part.span.clone(), part.family.sampler()));
        (is_plain && is_unconditional).then(|| PlainDraws { moves: Urns::new(rows), parts: parts.collect() })
    }

    /// Checks that every simulated sequence stops by itself.
    pub fn check_ends(&self) -> Result<()> {
        let Some(end) = self.chain.end() else { return Err(Error::Invalid("the model has no end".into())) };
        let reachable = |direction, roots: &[f64]| {
            let mut marked = vec![false; roots.len()];
            for root in (0..roots.len()).filter(|&state| roots[state] > 0.0) {
                stationary::mark(self.chain.transitions(), direction, root, &mut marked);
            }
            marked
        };
        let reached = reachable(hmm_core::Direction::Backward, self.chain.start());
        let ends = reachable(hmm_core::Direction::Forward, end);
        match (0..end.len()).find(|&state| reached[state] && !ends[state]) {
            Some(state) => Err(Error::Invalid(format!("no path from state {:?} ends", self.names.with_silent[state]))),
            None => Ok(()),
        }
    }
}

impl Sampler<'_> {
    /// Begins a new sequence.
    pub fn restart(&mut self) {
        self.has_begun = false;
        let first = draw(self.model.chain.start().iter().copied(), &mut self.random);
        let emitting = self.model.states().len();
        self.next = if first < emitting {
            Some(first)
        } else {
            draw_step(&self.model.chain, emitting, first, &mut self.random)
        };
        let absent = |part: &Part| vec![f64::NAN; (part.family.look_back() + 1) * part.row_length()];
        self.rows = self.model.parts.iter().map(absent).collect();
    }

    /// Whether the model's end probabilities have stopped the sequence.
    pub fn has_ended(&self) -> bool {
        self.next.is_none()
    }

    /// The next `steps` of the sequence, or as many as it has left. See [`Model::sample`] about covariates.
    pub fn take(&mut self, steps: usize) -> Sample {
        let model = self.model;
        if self.plain.is_some() {
            return self.take_plainly(steps);
        }
        let is_amount = |name: &str| model.parts.iter().any(|part| part.amounts().any(|amount| amount == name));
        let usual = model.covariates().map(|covariate| if is_amount(covariate.name) { 1.0 } else { covariate.centre });
        let mut row: Vec<f64> = std::iter::repeat_n(f64::NAN, model.width()).chain(usual).collect();
        let mut states = Vec::new();
        let mut columns = vec![Vec::new(); row.len()];
        while let Some(mut state) = self.next.filter(|_| states.len() < steps) {
            if let Some(&(_, column)) = model.along.as_ref() {
                row[column] = if self.has_begun { self.position + 1.0 } else { 0.0 };
            }
            if model.along.is_some() || model.has_custom_kind() {
                state = self.redraw(state, &mut row).unwrap_or(state);
            }
            states.push(state as u32);
            self.emit(state, &mut row);
            columns.iter_mut().zip(&row).for_each(|(column, value)| column.push(*value));
        }
        self.typed(states, columns)
    }

    /// [`Sampler::take`] for a model that has [`PlainDraws`]. It draws the same numbers, with less to look up.
    fn take_plainly(&mut self, steps: usize) -> Sample {
        let width = self.model.width();
        let mut states = vec![0; steps];
        let mut rows = vec![f64::NAN; steps * width];
        if let (Some(PlainDraws { moves, parts }), Some(next)) = (&self.plain, &mut self.next) {
            let mut state = *next;
            for (step, slot) in states.iter_mut().enumerate() {
                *slot = state as u32;
                for (span, draw) in parts {
                    draw(state, &mut self.random, &mut rows[step * width..][span.clone()]);
                }
                state = moves.draw(state, &mut self.random) as usize;
            }
            *next = state;
        }
        let column = |column: usize| rows.iter().skip(column).step_by(width).copied().collect();
        let columns = if width == 1 { vec![rows] } else { (0..width).map(column).collect() };
        self.typed(states, columns)
    }

    /// The next steps of the sequence, one for each row of `covariates`, whose columns are the model's
    /// [`covariates`](Model::covariates). If the rows are the nodes of a [tree](Sequence::on_tree), it draws them all.
    ///
    /// A step into an [exact](Model::exact) state is moved back to the time of entry, and ends the sequence.
    pub fn take_given<'b>(&mut self, covariates: impl Into<Sequence<'b>>) -> Result<Sample> {
        let model = self.model;
        let covariates = covariates.into();
        let width = model.width();
        let given: Vec<Vec<f64>> = (0..covariates.width()).map(|column| covariates.values(column).collect()).collect();
        if given.len() != model.covariates.len() || given.iter().any(|column| column.len() != covariates.steps()) {
            let names = model.covariates.join(", ");
            return Err(Error::Invalid(format!("give one column of numbers for each of the covariates: {names}")));
        }
        // Binding the covariates beside missing observations checks their values.
        let mut columns = vec![vec![f64::NAN; covariates.steps()]; width];
        columns.extend(given);
        let unobserved = self.typed(Vec::new(), columns.clone()).columns;
        let unobserved = covariates.tree().into_iter().fold(Sequence::from(&unobserved), Sequence::on_tree);
        model.bind_after(unobserved, usize::from(self.has_begun && covariates.tree().is_none()))?;

        let mut states = vec![0; covariates.steps()];
        let mut taken = 0;
        while taken < states.len() {
            let step = covariates.tree().map_or(taken, |tree| tree.top_down()[taken] as usize);
            match covariates.tree().map(|tree| tree.parent(step)) {
                Some(Some(parent)) => {
                    let position = model.along.as_ref().map_or(0.0, |(_, column)| columns[*column][parent]);
                    self.go_on_from(states[parent] as usize, position);
                }
                Some(None) => self.restart(),
                None => {}
            }
            let Some(state) = self.next else { break };
            let mut row: Vec<f64> = columns.iter().map(|column| column[step]).collect();
            let is_move = self.has_begun || model.stationary;
            let of_moves = width..width + model.kind.covariates().len();
            let is_needed = |column: &usize| {
                let is_of_part = model.parts.iter().any(|part| part.covariate_columns.contains(column));
                is_of_part || is_move && of_moves.contains(column)
            };
            if let Some(column) = (width..row.len()).filter(|&column| row[column].is_nan()).find(is_needed) {
                return Err(model.refused(Fault::missing(step, column)));
            }
            let state = self.redraw(state, &mut row).map_err(|error| match error {
                Error::Observation { column, cause, .. } => Error::Observation { position: step + 1, column, cause },
                other => other,
            })?;
            states[step] = state as u32;
            self.emit(state, &mut row);
            columns.iter_mut().zip(&row).for_each(|(column, value)| column[step] = *value);
            taken += 1;
        }
        states.truncate(taken);
        columns.iter_mut().for_each(|column| column.truncate(taken));
        Ok(self.typed(states, columns))
    }

    /// Makes a node of a tree the latest step.
    fn go_on_from(&mut self, state: usize, position: f64) {
        self.history = state;
        self.position = position;
        self.has_begun = true;
        self.next = self.draw_next(state).or(Some(state));
    }

    /// Draws the next state again under the covariates of its row, if they matter, given that the sequence goes on.
    fn redraw(&mut self, drawn: usize, row: &mut [f64]) -> Result<usize> {
        let model = self.model;
        let (observed, covariates) = row.split_at_mut(model.width());
        if !self.has_begun && model.start_varies() {
            return Ok(draw(model.start_at(covariates)?.into_iter(), &mut self.random));
        }
        if !self.has_begun || self.remaining > 0 || !(model.moves_read_columns() || model.has_custom_kind()) {
            return Ok(drawn);
        }
        let along = model.along.as_ref().map(|(_, column)| column - observed.len());
        let given = along.map_or(1.0, |along| covariates[along] - self.position);
        if let Some(along) = along.filter(|_| given < 0.0) {
            let cause = "this value is below the one before; sort the rows by this column".to_owned();
            return Err(model.refused(Fault { step: 0, column: observed.len() + along, cause }));
        }
        let mut distance = given;
        let acting = &covariates[..model.kind.covariates().len()];
        let state = model.kind.draw_given(&model.chain, self.state(), acting, &mut distance, &mut self.random)?;
        if let Some(along) = along.filter(|_| distance != given) {
            covariates[along] = self.position + distance;
        }
        Ok(state)
    }

    /// The state at the latest step.
    fn state(&self) -> usize {
        self.history / self.model.histories().pasts()
    }

    /// Draws the state after this one, unless the sequence ends.
    fn draw_next(&mut self, state: usize) -> Option<usize> {
        let model = self.model;
        self.remaining = self.remaining.saturating_sub(1);
        if self.remaining > 0 {
            return Some(state);
        }
        model.kind.draw_next(&model.chain, model.states().len(), state, &mut self.random)
    }

    /// Moves to `state`, draws the observations of a row whose covariates are given, and draws the state after it.
    fn emit(&mut self, state: usize, row: &mut [f64]) {
        let model = self.model;
        if !self.has_begun || self.state() != state {
            self.remaining = 1 + model.kind.draw_stay(state, &mut self.random);
        }
        let histories = model.histories();
        self.position = model.along.as_ref().map_or(0.0, |(_, column)| row[*column]);
        self.history = if self.has_begun { histories.next(self.history, state) } else { histories.first(state) };
        self.has_begun = true;
        for (part, rows) in model.parts.iter().zip(&mut self.rows) {
            rows.rotate_left(part.row_length());
            let (earlier, latest) = rows.split_at_mut(part.family.look_back() * part.row_length());
            latest[part.span.len()..].iter_mut().zip(&part.covariate_columns).for_each(|(slot, &at)| *slot = row[at]);
            let unread = model.column_map().states() / model.part_map(part).states();
            part.family.sample(self.history / unread, earlier, &mut self.random, latest);
            row[part.span.clone()].copy_from_slice(&latest[..part.span.len()]);
        }
        self.next = self.draw_next(state);
    }

    fn typed(&self, states: Vec<u32>, columns: Vec<Vec<f64>>) -> Sample {
        let mut inputs = self.model.inputs();
        let code = |&code: &f64| if code.is_nan() { crate::Alphabet::MISSING } else { code as u32 };
        let typed = |values: Vec<f64>| match inputs.next().map(|input| input.kind) {
            Some(Kind::Symbols(_)) => Values::Codes(values.iter().map(code).collect()),
            _ => Values::Numbers(values),
        };
        Sample { states, columns: columns.into_iter().map(typed).collect() }
    }
}
