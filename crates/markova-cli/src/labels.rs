//! The probabilities of labels, from those of states.

use anyhow::Result;
use markova::Model;

use crate::options::chosen_labels;
use crate::output::Output;

/// Adds up the states that share a label, for the labels that are shown.
#[derive(Clone)]
pub struct LabelShares<'a> {
    model: &'a Model,
    chosen: Vec<usize>,
    /// The states of each label.
    members: Vec<Vec<usize>>,
    sums: Vec<f64>,
}

impl<'a> LabelShares<'a> {
    /// For the labels that `--only` names, or for all.
    pub fn new(model: &'a Model, only: &[String]) -> Result<Self> {
        let mut members = vec![Vec::new(); model.labels().len()];
        for (state, &label) in model.state_labels().iter().enumerate() {
            members[label as usize].push(state);
        }
        Ok(Self { model, chosen: chosen_labels(model, only)?, members, sums: vec![0.0; model.labels().len()] })
    }

    /// The header of a table with a column for each chosen label.
    pub fn write_header(&self, output: &mut Output, extra: &[String], keep: &[String]) -> Result<()> {
        let labels = self.chosen.iter().map(|&label| self.model.labels()[label].as_str());
        output.header(
            ["sequence", "position"].into_iter().chain(labels).chain(extra.iter().chain(keep).map(String::as_str)),
        )
    }

    /// The share of each chosen label in a row of the states' probabilities.
    #[inline]
    pub fn each<'b>(&'b mut self, row: &'b [f64]) -> impl Iterator<Item = f64> {
        let (sums, total) = add_up(&self.members, &mut self.sums, row);
        self.chosen.iter().map(move |&label| sums[label] / total)
    }

    /// The share of the chosen labels together.
    #[inline]
    pub fn together(&mut self, row: &[f64]) -> f64 {
        let (sums, total) = add_up(&self.members, &mut self.sums, row);
        self.chosen.iter().map(|&label| sums[label]).sum::<f64>() / total
    }

    /// The share of any one label.
    #[inline]
    pub fn of(&mut self, label: u32, row: &[f64]) -> f64 {
        let (sums, total) = add_up(&self.members, &mut self.sums, row);
        sums[label as usize] / total
    }
}

/// Each label's sum, and the total. That is 1 but for rounding, and dividing by it keeps a sum from passing 1.
#[inline]
fn add_up<'a>(members: &[Vec<usize>], sums: &'a mut [f64], row: &'a [f64]) -> (&'a [f64], f64) {
    if sums.len() == row.len() {
        return (row, 1.0);
    }
    let mut total = 0.0;
    for (sum, states) in sums.iter_mut().zip(members) {
        *sum = states.iter().fold(0.0, |sum, &state| sum + row[state]);
        total += *sum;
    }
    (sums, total)
}
