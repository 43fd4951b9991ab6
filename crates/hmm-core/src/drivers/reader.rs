//! Posteriors on demand.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::smoother::{Desk, Smoother};
use super::waves::Task;
use crate::error::require;
use crate::{Plan, Result, Source};

/// The posteriors of any steps of a batch, recomputed from checkpoints in bounded memory.
///
/// It remembers the pages that it was last asked for, so reading in order is cheap.
pub struct PosteriorReader<'a> {
    smoother: Smoother<'a>,
    pages: Mutex<Vec<Page>>,
}

/// One block for each lane.
#[derive(Default)]
struct Page {
    /// The sequence, and the page's number within it.
    key: Option<(usize, usize)>,
    rows: Vec<f64>,
    desk: Desk,
}

impl Plan {
    /// Sweeps the sequences in both directions, after which any of their posteriors can be read.
    pub fn posterior_reader<'a>(&'a self, sources: &'a [&'a dyn Source]) -> Result<PosteriorReader<'a>> {
        let (batch, backward) = self.sweep_backward(sources)?;
        Ok(PosteriorReader { smoother: Smoother::new(batch, backward)?, pages: Mutex::default() })
    }
}

impl PosteriorReader<'_> {
    /// Shows `visit` the posteriors of `steps` of one sequence, a row at a time.
    pub fn read(&self, sequence: usize, mut steps: Range<usize>, mut visit: impl FnMut(&[f64])) -> Result<()> {
        let batch = &self.smoother.batch;
        require!(
            sequence < batch.sources.len() && steps.end <= batch.steps(sequence),
            "sequence {sequence} of the batch has no steps {steps:?}"
        );
        let span = batch.lanes * batch.block;
        while !steps.is_empty() {
            let number = (steps.start / batch.block).min(batch.last_job(sequence).block) / batch.lanes;
            let page = self.page(sequence, number)?;
            for row in
                page.rows[(steps.start - number * span) * batch.states..].chunks_exact(batch.states).take(steps.len())
            {
                visit(row);
                steps.start += 1;
            }
            self.pages.lock().unwrap_or_else(PoisonError::into_inner).push(page);
        }
        Ok(())
    }

    fn page(&self, sequence: usize, number: usize) -> Result<Page> {
        let batch = &self.smoother.batch;
        let mut page = {
            let mut pages = self.pages.lock().unwrap_or_else(PoisonError::into_inner);
            match pages.iter().position(|page| page.key == Some((sequence, number))) {
                Some(at) => return Ok(pages.remove(at)),
                None if pages.len() > 2 * batch.plan.threads() => pages.remove(0),
                None => Page::default(),
            }
        };
        let first = batch.job(sequence, number * batch.lanes);
        let last = batch.job(sequence, batch.last_job(sequence).block.min(first.block + batch.lanes - 1));
        let task =
            Task { first, last, blocks: last.block - first.block + 1, steps: last.start + last.owned() - first.start };
        page.rows.resize(task.steps * batch.states, 0.0);
        page.desk.tally.totals.clear();
        self.smoother.work(&task, &mut page.desk, Some(&mut page.rows), &mut |_, _| {})?;
        Ok(Page { key: Some((sequence, number)), ..page })
    }
}
