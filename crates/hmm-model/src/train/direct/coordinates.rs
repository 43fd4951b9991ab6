//! What each coordinate of a parameter vector measures, and so how far it is sensible to move it.

use super::parameter_vector::{EFFECTS, FIRST_KEY, Group, ParameterVector, TIMING};
use crate::data::Summary;
use crate::error::Result;
use crate::parameters::Link;
use crate::train::e_step::statistics::{Counts, Occupancy, Statistics};
use crate::train::timing;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Coordinate {
    pub link: Link,
    /// A change that matters to a single observation, in any units of the data.
    pub unit: f64,
    /// A rough standard error if the states were known.
    pub scale: f64,
    /// Whether its state has any data to speak of.
    pub has_data: bool,
    /// Whether it is a spread that the column's [floor](Summary::floor) holds.
    pub is_held: bool,
}

impl ParameterVector {
    /// Measuring steps in these makes an optimiser's first step much like one of EM.
    pub(crate) fn scales(&self, counts: &Counts, columns: &[Summary]) -> Result<Vec<f64>> {
        Ok(self.describe(counts, columns)?.iter().map(|coordinate| coordinate.scale).collect())
    }

    /// Each coordinate, from the statistics under the vector's own model.
    pub(crate) fn coordinates(&self, statistics: &Statistics) -> Result<Vec<Coordinate>> {
        self.describe(&statistics.counts, &statistics.columns)
    }

    fn describe(&self, counts: &Counts, columns: &[Summary]) -> Result<Vec<Coordinate>> {
        let slopes = self.slopes(&self.model, counts)?;
        let occupancy = counts.occupancy(&self.model);
        let of_timing = timing::slopes(&self.model, counts);
        let mut coordinates = Vec::with_capacity(self.len());
        for group in &self.groups {
            let members = &self.positions[group.members.clone()];
            if group.list == EFFECTS {
                coordinates.push(self.of_transition_effect(members[0], counts, columns));
            } else if group.list == TIMING {
                let scale = 1.0 / of_timing[members[0]][1].max(1.0).sqrt();
                let has_data = occupancy[members[0] % occupancy.len()].steps >= 0.5 || self.model.jump().is_some();
                coordinates.push(Coordinate { link: group.link, unit: 1.0, scale, has_data, is_held: false });
            } else if group.link == Link::Simplex {
                let values = &self.lists[group.list];
                let count = |at: usize| values[at] * slopes[group.list][at];
                let total: f64 = members.iter().map(|&at| count(at)).sum();
                coordinates.extend(members[1..].iter().map(|&at| {
                    let scale = 1.0 / count(at).max(total.max(1.0) * values[at]).max(1e-12).sqrt();
                    Coordinate { link: group.link, unit: 1.0, scale, has_data: total >= 0.5, is_held: false }
                }));
            } else {
                let coordinate = self.of_emission(group, &occupancy, columns);
                coordinates.extend(group.coordinates.clone().map(|_| coordinate));
            }
        }
        Ok(coordinates)
    }

    fn of_transition_effect(&self, at: usize, counts: &Counts, columns: &[Summary]) -> Coordinate {
        let model = &self.model;
        let states = model.states().len();
        let covariate = at / (states * states);
        let centre = model.covariate_keys.centres.of(&model.covariates[covariate]);
        let unit = 1.0 / columns[model.width() + covariate].distance_from(centre);
        let edge = model.chain.transitions().edge_number(at / states % states, at % states);
        let moves = edge.map_or(0.0, |edge| counts.edges[edge]);
        Coordinate { link: Link::Identity, unit, scale: unit / moves.max(1.0).sqrt(), has_data: true, is_held: false }
    }

    fn of_emission(&self, group: &Group, occupancy: &[Occupancy], columns: &[Summary]) -> Coordinate {
        let (part, key) = &self.keys[group.list - FIRST_KEY];
        let part = &self.model.parts[*part];
        let values = &self.lists[group.list];
        let first = self.positions[group.members.start];
        let per_state = (values.len() / occupancy.len()).max(1);
        let state = first / per_state;
        // A single number holds for all states.
        let (copies, stride) = if values.len() == 1 { (occupancy.len(), 1) } else { (group.copies, group.stride) };
        let steps: f64 = (0..copies).map(|copy| occupancy[(first + copy * stride) / per_state].steps).sum();
        let column = first % part.span.len();
        let summary = &columns[part.span.start + column];
        let spread = part.family.spread(state, column);
        let value = values[first];
        let unit = match group.link {
            Link::Location => spread.unwrap_or(summary.spread()).sqrt(),
            Link::Sqrt => value.max(1.0).sqrt(),
            Link::Identity => part.family.unit(key, state, first % per_state, &part.summaries(columns)).unwrap_or(1.0),
            _ => 1.0,
        };
        let information = if group.link == Link::Logit { steps * value * (1.0 - value) } else { steps };
        let is_spread = matches!(group.link, Link::Log | Link::Sqrt) && part.amounts().count() == 0;
        Coordinate {
            link: group.link,
            unit,
            scale: unit / information.max(1.0).sqrt(),
            has_data: steps >= 0.5,
            is_held: is_spread && spread.is_some_and(|spread| (spread / summary.floor() - 1.0).abs() < 1e-6),
        }
    }
}
