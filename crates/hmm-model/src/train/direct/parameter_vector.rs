//! A model as unconstrained numbers, with the gradient of the log-likelihood in them.
//!
//! By Fisher's identity, the gradient of the log-likelihood is that of the function which the M-step maximises,
//! taken at the present model. So it is exact, and costs one E-step.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use crate::error::{Error, Result};
use crate::model::Model;
use crate::model::builder::check_parts;
use crate::parameters::{KeyLink, Link, Sharing};
use crate::scoring::add_scaled;
use crate::train::constraints::Fixed;
use crate::train::e_step::statistics::{Counts, Statistics};
use crate::transitions::{ChainGradient, Slope, rows, stationary};

/// What one list of a model's numbers holds. The lists come in this order.
#[derive(Clone, Debug)]
pub(super) enum List {
    Start,
    /// The [rows] of the state chain.
    Rows,
    /// The parameter with this index among the [chain's](Model::chain_parameters).
    Chain(usize),
    /// A part, and one of its linked keys.
    Emission(usize, Cow<'static, str>),
}

const START: usize = 0;
const ROWS: usize = 1;
const FIRST_OF_KIND: usize = 2;

/// Parameters that one link turns into coordinates together.
#[derive(Clone, Debug)]
pub(super) struct Group {
    pub list: usize,
    pub link: Link,
    /// A range of [`ParameterVector::positions`].
    pub members: Range<usize>,
    /// How far beyond the members the group stands again in its list, if it is tied to others.
    pub repeats: Vec<usize>,
    pub coordinates: Range<usize>,
    /// The least and the greatest value that training gives a member.
    pub range: [f64; 2],
}

impl Group {
    /// The position of a member, and those of its copies.
    pub fn copies(&self, position: usize) -> impl Iterator<Item = usize> + Clone {
        [0].iter().chain(&self.repeats).map(move |distance| position + distance)
    }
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
    pub(super) model: Model,
    pub(super) lists: Vec<Vec<f64>>,
    pub(super) roles: Vec<List>,
    pub(super) groups: Vec<Group>,
    /// Where the members of each group stand in their list.
    pub(super) positions: Vec<usize>,
    /// The coordinates of `model`. Counting them takes no logarithms, so they wait until they are needed.
    point: OnceLock<Vec<f64>>,
}

impl ParameterVector {
    /// The vector of the models that differ from this one only in what is not `fixed`.
    pub fn new(model: &Model, fixed: &Fixed) -> Self {
        let mut vector = Self::of_chain(model, fixed);
        for (index, part) in model.parts.iter().enumerate() {
            for link in part.links() {
                vector.add_key(index, link.clone(), &|state| fixed.is_free(Some(index), &link.key, state));
            }
        }
        vector
    }

    /// The vector of the models that differ from this one only in how their chain moves.
    pub(crate) fn of_chain(model: &Model, fixed: &Fixed) -> Self {
        let chain = &model.chain;
        let mut vector = Self {
            model: model.clone(),
            lists: vec![chain.start().to_vec(), rows::probabilities(chain)],
            roles: vec![List::Start, List::Rows],
            groups: Vec::new(),
            positions: Vec::new(),
            point: OnceLock::new(),
        };
        if !model.stationary {
            let free = (0..chain.states()).filter(|&state| fixed.is_free(None, "start", state));
            vector.add_group(START, Link::Simplex, free.collect(), Vec::new());
        }
        for (state, range) in rows::ranges(chain).into_iter().enumerate().filter(|row| model.kind.estimates_row(row.0))
        {
            let free = range.clone().filter(|&at| fixed.is_free_in_rows(chain, state, &range, at));
            vector.add_group(ROWS, Link::Simplex, free.collect(), Vec::new());
        }
        for (index, parameter) in model.chain_parameters().iter().enumerate() {
            vector.lists.push(parameter.values.to_vec());
            vector.roles.push(List::Chain(index));
            for position in parameter.estimated(&|key, state, to| fixed.is_free_in_chain(key, state, to)) {
                let tie = parameter.tie_of(position).unwrap_or_default();
                if tie.first().is_none_or(|&first| first == position) {
                    let repeats = tie.iter().skip(1).map(|other| other - position).collect();
                    vector.add_group(FIRST_OF_KIND + index, parameter.link, vec![position], repeats);
                }
            }
        }
        vector
    }

    fn add_key(&mut self, part: usize, KeyLink { key, link, sharing }: KeyLink, is_free: &dyn Fn(usize) -> bool) {
        let array = self.model.parts[part].parameters().numbers(&key).cloned().unwrap_or_default();
        let length = array.values().len();
        let per_state = array.row_length();
        let last = array.shape().last().copied().unwrap_or(1);
        let list = self.lists.len();
        self.lists.push(array.values);
        // A key that all states share is marked as repeated already.
        let ties = self.model.parts[part].ties.iter().filter(|_| !matches!(sharing, Sharing::Repeated(_)));
        let ties: Vec<Vec<usize>> = ties.filter(|tie| tie.link.key == key).map(|tie| tie.states.clone()).collect();
        self.roles.push(List::Emission(part, key));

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
            let alone = [first / per_state];
            let states = ties.iter().find(|tie| tie.contains(&alone[0])).map_or(&alone[..], Vec::as_slice);
            let of_state =
                |&state: &usize| (0..copies).map(move |copy| (state - states[0]) * per_state + copy * stride);
            let distances = || states.iter().flat_map(of_state);
            if states[0] == alone[0] && distances().all(|distance| is_free((first + distance) / per_state)) {
                self.add_group(list, link, (first..first + size).collect(), distances().skip(1).collect());
            }
        }
    }

    fn add_group(&mut self, list: usize, link: Link, mut members: Vec<usize>, repeats: Vec<usize>) {
        let values = &self.lists[list];
        members.retain(|&at| link.moves(values[at]));
        if link.coordinates(members.len()) == 0 {
            return;
        }
        if link == Link::Simplex {
            // The largest probability is the best-determined reference for the others. Its bits are the largest too.
            let top = members.iter().fold(0, |top, &at| values[at].to_bits().max(top));
            let largest = members.iter().rposition(|&at| values[at].to_bits() == top);
            members[..=largest.unwrap_or(0)].rotate_right(1);
        }
        let [low, high] = match &self.roles[list] {
            List::Emission(part, key) if members.len() == 1 => self.model.parts[*part].family.range(key),
            _ => [f64::MIN, f64::MAX],
        };
        // A value that was given outside the range may stay there.
        let range = [low.min(values[members[0]]), high.max(values[members[0]])];
        let coordinates = self.len()..self.len() + link.coordinates(members.len());
        let first_member = self.positions.len();
        self.positions.extend(members);
        self.groups.push(Group {
            list,
            link,
            members: first_member..self.positions.len(),
            repeats,
            coordinates,
            range,
        });
    }

    /// The number of free parameters.
    pub fn len(&self) -> usize {
        self.groups.last().map_or(0, |group| group.coordinates.end)
    }

    /// The number of free parameters that the likelihood depends on, if no sequence has a second step.
    pub(crate) fn len_without_moves(&self) -> usize {
        let chain = &self.model.chain;
        if chain.end().is_some() || !self.model.silent().is_empty() {
            return self.len();
        }
        let lists = ROWS..FIRST_OF_KIND + self.model.kind.parameters().len();
        let of_moves = self.groups.iter().filter(|group| lists.contains(&group.list));
        let moves: usize = of_moves.map(|group| group.coordinates.len()).sum();
        // The moves still act through a stationary start, which has one weight for each state and covariate.
        let weights = (self.model.states().len() - 1) * (1 + self.model.kind.covariates().len());
        self.len() - moves + if self.model.stationary { weights.min(moves) } else { 0 }
    }

    /// Whether nothing is estimated.
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// The coordinates of the model that the vector was made from.
    pub fn point(&self) -> &[f64] {
        self.point.get_or_init(|| {
            let mut point = Vec::with_capacity(self.len());
            self.groups.iter().for_each(|group| group.link.encode(&self.values(group, &self.lists), &mut point));
            point
        })
    }

    /// The model at a point. It is an error if a parameter leaves its family's range, as by overflow.
    pub fn model(&self, point: &[f64]) -> Result<Model> {
        let mut lists = self.lists_at(point)?;
        let first_key = self.first_emission_list();
        let model = self.model.with_rows(&lists[START], &lists[ROWS], &lists[FIRST_OF_KIND..first_key])?;
        if first_key == lists.len() {
            return Ok(model);
        }
        let mut emissions: Vec<_> = model.parts.iter().map(|part| part.to_emission()).collect();
        for (role, values) in self.roles[first_key..].iter().zip(lists.drain(first_key..)) {
            if let List::Emission(part, key) = role
                && let Some(array) = emissions[*part].parameters.numbers_mut(key)
            {
                array.values = values;
            }
        }
        Ok(model.with_parts(check_parts(emissions, model.states(), &mut Vec::new())?))
    }

    /// The gradient of the log-likelihood at a point, from the statistics under [its model](Self::model).
    pub fn gradient(&self, point: &[f64], statistics: &Statistics) -> Result<Vec<f64>> {
        let model = self.model(point)?;
        statistics.check(&model)?;
        self.gradient_from_counts(point, &model, &statistics.counts, 0.0)
    }

    /// The gradient at a point whose model the caller has, with that of the prior which a `pseudocount` stands for.
    pub(crate) fn gradient_from_counts(
        &self,
        point: &[f64],
        model: &Model,
        counts: &Counts,
        pseudocount: f64,
    ) -> Result<Vec<f64>> {
        let lists = self.lists_at(point)?;
        let derivatives = self.derivatives(model, counts)?;
        let mut gradient = Vec::with_capacity(self.len());
        for group in &self.groups {
            let values = self.values(group, &lists);
            let derivative = |(&at, &value): (&usize, &f64)| {
                let copies = group.copies(at).map(|copy| derivatives[group.list][copy]);
                let of_prior = match group.link {
                    Link::Simplex if pseudocount > 0.0 => pseudocount / value,
                    Link::Logit if pseudocount > 0.0 => pseudocount / value - pseudocount / (1.0 - value),
                    _ => 0.0,
                };
                copies.sum::<f64>() + of_prior
            };
            let of_group: Vec<f64> =
                self.positions[group.members.clone()].iter().zip(&values).map(derivative).collect();
            group.link.chain_rule(&point[group.coordinates.clone()], &values, &of_group, &mut gradient);
        }
        Ok(gradient)
    }

    fn first_emission_list(&self) -> usize {
        self.roles.partition_point(|role| !matches!(role, List::Emission(..)))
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
                let value = value.clamp(group.range[0], group.range[1]);
                group.copies(at).for_each(|copy| lists[group.list][copy] = value);
            }
        }
        Ok(lists)
    }

    /// The derivatives in every number of every list.
    pub(super) fn derivatives(&self, model: &Model, counts: &Counts) -> Result<Vec<Vec<f64>>> {
        let chain = &model.chain;
        let ratios =
            |counts: &[f64], row: &[f64]| counts.iter().zip(row).map(|(count, p)| count / p).collect::<Vec<_>>();
        let of_chain = chain_gradient(model, counts)?;
        let in_end = ratios(&counts.end, chain.end().unwrap_or_default());
        let in_start = model.start_effects.start_derivatives(chain.start(), &counts.start, &counts.start_effects);
        let mut derivatives = vec![in_start, rows::join(chain, &of_chain.edges, &in_end)];
        let without_information = |slopes: &Vec<Slope>| slopes.iter().map(|slope| slope.derivative).collect();
        derivatives.extend(of_chain.parameters.iter().map(without_information));
        if self.first_emission_list() < self.lists.len() {
            for (part, statistics) in model.parts.iter().zip(&counts.parts) {
                let absent = || Error::Invalid(format!("the {} family gives no gradient; fit it by EM", part.name()));
                derivatives.extend(part.family.gradient(statistics).ok_or_else(absent)?);
            }
        }
        Ok(derivatives)
    }
}

/// The gradient in a model's edges, and in its [chain's parameters](Model::chain_parameters).
pub(super) fn chain_gradient(model: &Model, counts: &Counts) -> Result<ChainGradient> {
    let mut gradient = model.kind.gradient(&counts.of_chain(model));
    // A kind that has statistics has added a stationary start to them.
    if model.stationary && counts.moves.is_empty() {
        add_scaled(&mut gradient.edges, 1.0, &stationary::start_slopes(model.chain.transitions(), &counts.start)?);
    }
    gradient.parameters.extend(model.start_effects.slopes(&counts.start, &counts.start_effects));
    Ok(gradient)
}
