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
    /// Scratch memory for many rows: `columns[label * steps + step]`, their total at each step, and the result.
    columns: Vec<f64>,
    totals: Vec<f64>,
    shares: Vec<f64>,
}

impl<'a> LabelShares<'a> {
    /// For the labels that `--only` names, or for all.
    pub fn new(model: &'a Model, only: &[String]) -> Result<Self> {
        let mut members = vec![Vec::new(); model.labels().len()];
        for (state, &label) in model.state_labels().iter().enumerate() {
            members[label as usize].push(state);
        }
        let (chosen, sums) = (chosen_labels(model, only)?, vec![0.0; model.labels().len()]);
        Ok(Self { model, chosen, members, sums, columns: Vec::new(), totals: Vec::new(), shares: Vec::new() })
    }

    /// The header of a table with a column for each chosen label.
    pub fn write_header(&self, output: &mut Output, extra: &[String], keep: &[String]) -> Result<()> {
        let labels = self.chosen.iter().map(|&label| self.model.labels()[label].as_str());
        output.header(
            ["sequence", "position"].into_iter().chain(labels).chain(extra.iter().chain(keep).map(String::as_str)),
        )
    }

    /// The number of chosen labels.
    pub fn width(&self) -> usize {
        self.chosen.len()
    }

    /// The share of each chosen label in a row of the states' probabilities.
    #[inline]
    pub fn each<'b>(&'b mut self, row: &'b [f64]) -> impl Iterator<Item = f64> {
        let (sums, total) = add_up(&self.members, &mut self.sums, row);
        self.chosen.iter().map(move |&label| sums[label] / total)
    }

    /// For consecutive rows: the shares of the chosen labels, row by row.
    pub fn each_in<'b>(&'b mut self, rows: &'b [f64]) -> &'b [f64] {
        let states = self.model.states().len();
        if self.chosen.iter().copied().eq(0..states) {
            return rows;
        }
        self.add_up_rows(rows);
        let (steps, width) = (self.totals.len(), self.chosen.len());
        self.shares.resize(steps * width, 0.0);
        for (column, &label) in self.chosen.iter().enumerate() {
            let parts = self.columns[label * steps..].iter().zip(&self.totals);
            self.shares.chunks_exact_mut(width).zip(parts).for_each(|(row, (sum, total))| row[column] = sum / total);
        }
        &self.shares
    }

    /// For each of some consecutive rows: the share of the chosen labels together.
    pub fn together_in(&mut self, rows: &[f64]) -> &[f64] {
        self.add_up_rows(rows);
        let steps = self.totals.len();
        self.shares.clear();
        self.shares.resize(steps, 0.0);
        self.chosen.iter().for_each(|&label| add(&mut self.shares, &self.columns[label * steps..]));
        self.shares.iter_mut().zip(&self.totals).for_each(|(share, total)| *share /= total);
        &self.shares
    }

    /// [`add_up`] for many rows, a state at a time, which needs no short inner loop.
    fn add_up_rows(&mut self, rows: &[f64]) {
        let states = self.model.states().len();
        let (steps, has_own_labels) = (rows.len() / states, self.members.len() == states);
        self.columns.resize(self.members.len() * steps, 0.0);
        self.totals.clear();
        self.totals.resize(steps, f64::from(has_own_labels));
        for (label, sums) in self.columns.chunks_exact_mut(steps).enumerate() {
            if has_own_labels && !self.chosen.contains(&label) {
                continue;
            }
            sums.fill(0.0);
            for &state in &self.members[label] {
                sums.iter_mut().zip(rows.chunks_exact(states)).for_each(|(sum, row)| *sum += row[state]);
            }
            if !has_own_labels {
                add(&mut self.totals, sums);
            }
        }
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

fn add(sums: &mut [f64], terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}
