//! The probabilities of labels, from those of states.

use std::ops::Range;

use hmm_model::{Remedy, suggestion};

use crate::segments::stretches::{self, Joiner, Stretch};
use crate::{Error, Hmm, Lattice, Model, Observations, Posterior, PosteriorReader, Result, Segment, Span};

/// The indices in [`Model::labels`] of the labels that `only` names, without repeats, or of all if it names none.
pub fn chosen_labels(model: &Model, only: &[impl AsRef<str>]) -> Result<Vec<usize>> {
    let labels = model.labels();
    if only.is_empty() {
        return Ok((0..labels.len()).collect());
    }
    let mut chosen = Vec::new();
    for name in only.iter().map(AsRef::as_ref) {
        let Some(label) = labels.iter().position(|label| label == name) else {
            let remedy = Remedy::new("for ").option("only").text(", ").text(&suggestion(name, labels));
            return Err(hmm_model::Error::remediable(format!("the model has no label {name:?}"), remedy).into());
        };
        if !chosen.contains(&label) {
            chosen.push(label);
        }
    }
    Ok(chosen)
}

impl Hmm {
    /// [`Hmm::posterior`] with a column for each of the model's [labels](Model::labels), and not for each state.
    pub fn label_posterior<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<Posterior> {
        let Posterior { probabilities, log_likelihood } = self.posterior(sequence)?;
        let mut shares = LabelShares::all(self.model());
        let values = shares.each_in(probabilities.as_slice()).to_vec();
        Ok(Posterior { probabilities: Lattice::new(shares.width(), values), log_likelihood })
    }

    /// Streams the posterior of the chosen labels together, rounded to at most 9 `digits`, in bounded memory.
    ///
    /// `visit` gets the index of a sequence, a longest run of steps with one value, and that value.
    pub fn stream_rounded_posterior<'a, E: From<Error>>(
        &self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
        shares: &LabelShares<'_>,
        digits: u32,
        mut visit: impl FnMut(usize, Range<usize>, f64) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (scale, mut joiner) = (f64::from(10u32.pow(digits.min(9))), Joiner::default());
        let find = |(found, shares): &mut (Vec<Stretch>, LabelShares<'_>), span: Span, rows: &[f64]| {
            stretches::find(found, span, shares.together_in(rows).iter().map(|share| (share * scale + 0.5) as u32));
        };
        let mut whole = |Stretch { sequence, steps, value }| visit(sequence, steps, f64::from(value) / scale);
        let commit = |(found, _): &mut (Vec<Stretch>, _)| joiner.push(found, &mut whole);
        self.stream_posteriors(sequences, || (Vec::new(), shares.clone()), find, commit)?;
        joiner.finish(whole)
    }
}

/// Adds up the probabilities of the states that share a label, for some or all of the labels.
#[derive(Clone, Debug)]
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
    /// For every label.
    pub fn all(model: &'a Model) -> Self {
        let mut members = vec![Vec::new(); model.labels().len()];
        for (state, &label) in model.state_labels().iter().enumerate() {
            members[label as usize].push(state);
        }
        let (chosen, sums) = ((0..members.len()).collect(), vec![0.0; members.len()]);
        Self { model, chosen, members, sums, columns: Vec::new(), totals: Vec::new(), shares: Vec::new() }
    }

    /// For the labels that `only` names, or for all if it names none.
    pub fn new(model: &'a Model, only: &[impl AsRef<str>]) -> Result<Self> {
        Ok(Self { chosen: chosen_labels(model, only)?, ..Self::all(model) })
    }

    /// The chosen labels.
    pub fn labels(&self) -> impl Iterator<Item = &'a str> {
        self.chosen.iter().map(|&label| self.model.labels()[label].as_str())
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
        self.shares.iter_mut().zip(&self.totals).for_each(|(share, total)| *share = (*share / total).min(1.0));
        &self.shares
    }

    /// [`add_up`] for many rows, a state at a time, which needs no short inner loop.
    fn add_up_rows(&mut self, rows: &[f64]) {
        let states = self.model.states().len();
        let (steps, is_one_to_one) = (rows.len() / states, self.members.len() == states);
        self.columns.resize(self.members.len() * steps, 0.0);
        self.totals.clear();
        self.totals.resize(steps, f64::from(is_one_to_one));
        for (label, sums) in self.columns.chunks_exact_mut(steps.max(1)).enumerate() {
            if is_one_to_one && !self.chosen.contains(&label) {
                continue;
            }
            sums.fill(0.0);
            for &state in &self.members[label] {
                sums.iter_mut().zip(rows.chunks_exact(states)).for_each(|(sum, row)| *sum += row[state]);
            }
            if !is_one_to_one {
                add(&mut self.totals, sums);
            }
        }
    }

    /// The mean posterior of a segment's label over its steps, whether or not that label was chosen.
    pub fn mean_over(&mut self, reader: &PosteriorReader<'_>, sequence: usize, segment: &Segment<'_>) -> Result<f64> {
        let mut sum = 0.0;
        reader.read(sequence, segment.steps.clone(), |row| {
            let (sums, total) = add_up(&self.members, &mut self.sums, row);
            sum += sums.get(segment.label_index).map_or(0.0, |share| share / total);
        })?;
        Ok(sum / segment.steps.len() as f64)
    }
}

/// Each label's sum, and the total. The total is 1 but for rounding, and dividing by it keeps a sum from passing 1.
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
