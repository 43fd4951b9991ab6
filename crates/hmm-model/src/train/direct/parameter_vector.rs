//! A model as unconstrained numbers, with the gradient of the log-likelihood in them.
//!
//! By Fisher's identity, the gradient of the log-likelihood is that of the function which the M-step maximises,
//! taken at the present model. So it is exact, and costs one E-step.

use std::borrow::Cow;
use std::ops::Range;

use hmm_core::Chain;
use nalgebra::{DMatrix, DVector};

use crate::error::{Error, Result};
use crate::model::Model;
use crate::model::builder::check_parts;
use crate::parameters::{KeyLink, Link, Sharing};
use crate::train::chain_rows;
use crate::train::constraints::Fixed;
use crate::train::e_step::statistics::{Counts, Statistics};
use crate::train::timing;
use crate::train::transition_scoring;

/// The lists of a model's numbers are its start, its [rows](chain_rows), their effects, its
/// [timing](crate::model::dynamics::Dynamics::timing), and then each linked key of each part.
const START: usize = 0;
const ROWS: usize = 1;
pub(crate) const EFFECTS: usize = 2;
pub(crate) const TIMING: usize = 3;
pub(crate) const FIRST_KEY: usize = 4;

/// Parameters that one link turns into coordinates together.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub list: usize,
    pub link: Link,
    /// A range of [`ParameterVector::positions`].
    pub members: Range<usize>,
    /// How often the group stands in its list, and how far apart.
    pub copies: usize,
    pub stride: usize,
    pub coordinates: Range<usize>,
}

/// The estimated parameters of a model, as numbers that may take any value.
///
/// Fixed values, zeros, and all but one copy of a shared value are left out, as is a stationary start. The length is
/// therefore the count of parameters for AIC and BIC.
///
/// ```
/// use hmm_model::{Emission, Fixed, Model, ParameterVector};
///
/// let builder = Model::builder(["low", "high"]).stationary().transitions([[0.9, 0.1], [0.2, 0.8]]);
/// let model = builder.emission(Emission::poisson([1.0, 8.0])).build()?;
/// let vector = ParameterVector::new(&model, &Fixed::default());
/// let mut point = vector.point().to_vec();
/// assert_eq!(point.len(), 4);
/// point[3] += 2f64.ln();
/// assert!((vector.model(&point)?.parts()[0].rates().unwrap().values()[1] - 16.0).abs() < 1e-12);
/// # Ok::<(), hmm_model::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ParameterVector {
    pub(crate) model: Model,
    pub(crate) lists: Vec<Vec<f64>>,
    /// The part and the key of each list from [`FIRST_KEY`] on.
    pub(crate) keys: Vec<(usize, Cow<'static, str>)>,
    pub(crate) groups: Vec<Group>,
    /// Where the members of each group stand in their list.
    pub(crate) positions: Vec<usize>,
    /// The coordinates of `model`.
    point: Vec<f64>,
}

impl ParameterVector {
    /// The vector of the models that differ from this one only in what is not `fixed`.
    pub fn new(model: &Model, fixed: &Fixed) -> Self {
        let mut vector = Self::of_chain(model, fixed);
        vector.add_transition_effects(model, fixed);
        for at in 0..vector.lists[TIMING].len() {
            let (key, state, link) = model.dynamics.describe_timing(at, model.states().len());
            if fixed.is_free(None, key, state) {
                vector.add_group(TIMING, link, vec![at], 1, 0);
            }
        }
        for (index, part) in model.parts.iter().enumerate() {
            for link in part.links() {
                vector.add_key(index, link.clone(), &|state| fixed.is_free(Some(index), &link.key, state));
            }
        }
        vector
    }

    /// The same for the start, the transitions and the end alone.
    pub(crate) fn of_chain(model: &Model, fixed: &Fixed) -> Self {
        let chain = &model.chain;
        let mut vector = Self {
            model: model.clone(),
            lists: vec![
                chain.start().to_vec(),
                chain_rows::probabilities(chain),
                model.effect_values().to_vec(),
                model.dynamics.timing(),
            ],
            keys: Vec::new(),
            groups: Vec::new(),
            positions: Vec::new(),
            point: Vec::new(),
        };
        if !model.stationary {
            let free = (0..chain.states()).filter(|&state| fixed.is_free(None, "start", state));
            vector.add_group(START, Link::Simplex, free.collect(), 1, 0);
        }
        for (state, range) in chain_rows::ranges(chain).into_iter().enumerate().filter(|row| model.estimates_row(row.0))
        {
            let free = range.clone().filter(|&at| fixed.is_free(None, chain_rows::key(chain, &range, at), state));
            vector.add_group(ROWS, Link::Simplex, free.collect(), 1, 0);
        }
        vector
    }

    fn add_transition_effects(&mut self, model: &Model, fixed: &Fixed) {
        let Some(effects) = &model.effects else { return };
        for (covariate, name) in effects.names.iter().enumerate() {
            for (from, to, _) in model.chain.transitions().edges() {
                if Some(to) != transition_scoring::reference(model, from)
                    && transition_scoring::is_free(fixed, name, from)
                {
                    self.add_group(EFFECTS, Link::Identity, vec![effects.index(covariate, from, to)], 1, 0);
                }
            }
        }
    }

    fn add_key(&mut self, part: usize, KeyLink { key, link, sharing }: KeyLink, is_free: &dyn Fn(usize) -> bool) {
        let array = self.model.parts[part].parameters().numbers(&key).cloned().unwrap_or_default();
        let length = array.values().len();
        let per_state = array.row_length();
        let last = array.shape().last().copied().unwrap_or(1);
        let list = self.lists.len();
        self.lists.push(array.values);
        self.keys.push((part, key));

        let size = match link {
            Link::Simplex => last,
            Link::Cholesky => last * last,
            _ => 1,
        };
        // Where the first copy of each group begins, the number of copies, and their distance.
        let (firsts, copies, stride) = match sharing {
            Sharing::None => ((0..length).step_by(size), 1, 0),
            Sharing::AlongLastIndex => ((0..length).step_by(last), last, 1),
            Sharing::Repeated(period) => ((0..period).step_by(size), length / period, period),
        };
        for first in firsts {
            if (0..copies).all(|copy| is_free((first + copy * stride) / per_state)) {
                self.add_group(list, link, (first..first + size).collect(), copies, stride);
            }
        }
    }

    fn add_group(&mut self, list: usize, link: Link, mut members: Vec<usize>, copies: usize, stride: usize) {
        let values = &self.lists[list];
        members.retain(|&at| link.moves(values[at]));
        if link.coordinates(members.len()) == 0 {
            return;
        }
        if link == Link::Simplex {
            // The largest probability is the best-determined reference for the others.
            let largest = (0..members.len()).max_by(|&a, &b| values[members[a]].total_cmp(&values[members[b]]));
            members[..=largest.unwrap_or(0)].rotate_right(1);
        }
        let first_coordinate = self.point.len();
        link.encode(&members.iter().map(|&at| values[at]).collect::<Vec<_>>(), &mut self.point);
        let first_member = self.positions.len();
        self.positions.extend(members);
        self.groups.push(Group {
            list,
            link,
            members: first_member..self.positions.len(),
            copies,
            stride,
            coordinates: first_coordinate..self.point.len(),
        });
    }

    /// The number of free parameters.
    pub fn len(&self) -> usize {
        self.point.len()
    }

    /// Whether nothing is estimated.
    pub fn is_empty(&self) -> bool {
        self.point.is_empty()
    }

    /// The coordinates of the model that the vector was made from.
    pub fn point(&self) -> &[f64] {
        &self.point
    }

    /// The model at a point. It is an error if a parameter leaves its family's range, as by overflow.
    pub fn model(&self, point: &[f64]) -> Result<Model> {
        let mut lists = self.lists_at(point)?;
        let model =
            chain_rows::with_probabilities_and_timing(&self.model, &lists[START], &lists[ROWS], &lists[TIMING])?;
        let model = model.with_effects(std::mem::take(&mut lists[EFFECTS]));
        if self.keys.is_empty() {
            return Ok(model);
        }
        let mut emissions: Vec<_> = model.parts.iter().map(|part| part.to_emission()).collect();
        for ((part, key), values) in self.keys.iter().zip(lists.drain(FIRST_KEY..)) {
            if let Some(array) = emissions[*part].parameters.numbers_mut(key) {
                array.values = values;
            }
        }
        Ok(model.with_parts(check_parts(emissions, model.states(), &mut Vec::new())?))
    }

    /// The gradient of the log-likelihood at a point, from the statistics under [its model](Self::model).
    pub fn gradient(&self, point: &[f64], statistics: &Statistics) -> Result<Vec<f64>> {
        let model = self.model(point)?;
        statistics.check(&model)?;
        self.gradient_from_counts(point, &model, &statistics.counts)
    }

    /// As [`ParameterVector::gradient`], for a caller that has the point's model.
    pub(crate) fn gradient_from_counts(&self, point: &[f64], model: &Model, counts: &Counts) -> Result<Vec<f64>> {
        let lists = self.lists_at(point)?;
        let slopes = self.slopes(model, counts)?;
        let mut gradient = Vec::with_capacity(self.len());
        for group in &self.groups {
            let over_copies =
                |&at: &usize| (0..group.copies).map(|copy| slopes[group.list][at + copy * group.stride]).sum();
            let own: Vec<f64> = self.positions[group.members.clone()].iter().map(over_copies).collect();
            group.link.chain_rule(&point[group.coordinates.clone()], &self.values(group, &lists), &own, &mut gradient);
        }
        Ok(gradient)
    }

    /// The sum of the logs of all the probabilities that are estimated.
    pub(crate) fn sum_of_log_probabilities(&self) -> f64 {
        let of_group = |group: &Group| {
            let values = self.values(group, &self.lists);
            match group.link {
                Link::Simplex => values.into_iter().map(libm::log).sum(),
                Link::Logit => libm::log(values[0]) + libm::log1p(-values[0]),
                _ => 0.0,
            }
        };
        self.groups.iter().map(of_group).sum()
    }

    fn values(&self, group: &Group, lists: &[Vec<f64>]) -> Vec<f64> {
        self.positions[group.members.clone()].iter().map(|&at| lists[group.list][at]).collect()
    }

    fn lists_at(&self, point: &[f64]) -> Result<Vec<Vec<f64>>> {
        if point.len() != self.len() || !point.iter().all(|value| value.is_finite()) {
            return Err(Error::Invalid(format!("a point of this parameter vector is {} finite numbers", self.len())));
        }
        let mut lists = self.lists.clone();
        for group in &self.groups {
            let mut values = self.values(group, &self.lists);
            group.link.decode(&point[group.coordinates.clone()], &mut values);
            for (&at, value) in self.positions[group.members.clone()].iter().zip(values) {
                (0..group.copies).for_each(|copy| lists[group.list][at + copy * group.stride] = value);
            }
        }
        Ok(lists)
    }

    /// The derivatives in every number of every list.
    pub(crate) fn slopes(&self, model: &Model, counts: &Counts) -> Result<Vec<Vec<f64>>> {
        let chain = &model.chain;
        let mut in_edges: Vec<f64> =
            chain.transitions().edges().zip(&counts.edges).map(|(edge, count)| count / edge.2).collect();
        let mut in_effects = Vec::new();
        if !counts.moves.is_empty() {
            [in_edges, in_effects] = transition_scoring::slopes(model, counts);
        } else if model.stationary && model.dynamics.key().is_none() {
            add_stationary_slopes(chain, &counts.start, &mut in_edges)?;
        }
        let ratios =
            |counts: &[f64], row: &[f64]| counts.iter().zip(row).map(|(count, p)| count / p).collect::<Vec<_>>();
        let in_end = ratios(&counts.end, chain.end().unwrap_or_default());
        let in_timing = timing::slopes(model, counts).into_iter().map(|[slope, _]| slope).collect();
        let in_rows = chain_rows::join(chain, &in_edges, &in_end);
        let mut slopes = vec![ratios(&counts.start, chain.start()), in_rows, in_effects, in_timing];
        if !self.keys.is_empty() {
            for (part, statistics) in model.parts.iter().zip(&counts.parts) {
                let absent = || Error::Invalid(format!("the {} family gives no gradient; fit it by EM", part.name()));
                slopes.extend(part.family.gradient(statistics).ok_or_else(absent)?);
            }
        }
        Ok(slopes)
    }
}

/// Adds the derivatives of Σ sᵢ log πᵢ, where s counts the starts and π is the stationary distribution.
///
/// With Q the transitions scaled so that rows sum to 1, the derivative in Qᵢⱼ is πᵢ hⱼ, where (I − Q + 1π) h = s / π.
pub(crate) fn add_stationary_slopes(chain: &Chain, starts: &[f64], slopes: &mut [f64]) -> Result<()> {
    let transitions = chain.transitions();
    let shares = chain.start();
    let states = chain.states();
    let totals: Vec<f64> = (0..states).map(|state| transitions.outgoing(state).weights.iter().sum()).collect();
    let mut system = DMatrix::from_fn(states, states, |row, column| f64::from(row == column) + shares[column]);
    transitions.edges().for_each(|(from, to, p)| system[(from, to)] -= p / totals[from]);
    let ratios =
        DVector::from_fn(states, |state, _| if shares[state] > 0.0 { starts[state] / shares[state] } else { 0.0 });
    let singular =
        || Error::Invalid("the chain mixes too slowly for a stationary start; estimate the start instead".into());
    let h = system.lu().solve(&ratios).ok_or_else(singular)?;

    let mut averages = vec![0.0; states];
    transitions.edges().for_each(|(from, to, p)| averages[from] += p / totals[from] * h[to]);
    for ((from, to, _), slope) in transitions.edges().zip(slopes) {
        *slope += shares[from] * (h[to] - averages[from]) / totals[from];
    }
    Ok(())
}
