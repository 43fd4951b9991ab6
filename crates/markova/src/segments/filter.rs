//! Which segments are reported.

use super::Segment;
use crate::labels::chosen_labels;
use crate::{Model, Result};

/// Chooses segments by their label and length. Of a profile it keeps only the domains, unless labels are named.
#[derive(Clone, Debug)]
pub struct SegmentFilter {
    is_label_kept: Vec<bool>,
    keeps_flanks: bool,
    min_length: usize,
}

impl SegmentFilter {
    /// Keeps the labels that `only` names, or all if it names none.
    pub fn new(model: &Model, only: &[impl AsRef<str>]) -> Result<Self> {
        let mut is_label_kept = vec![false; model.labels().len()];
        chosen_labels(model, only)?.into_iter().for_each(|label| is_label_kept[label] = true);
        Ok(Self { is_label_kept, keeps_flanks: !only.is_empty(), min_length: 0 })
    }

    /// Leaves out shorter segments.
    pub fn min_length(self, min_length: usize) -> Self {
        Self { min_length, ..self }
    }

    /// Keeps the flanks of a profile too.
    pub fn with_flanks(self) -> Self {
        Self { keeps_flanks: true, ..self }
    }

    /// Whether a segment is kept. Its `length` is its number of steps, unless the steps have coordinates.
    pub fn keeps(&self, segment: &Segment<'_>, length: usize) -> bool {
        self.is_label_kept.get(segment.label_index) == Some(&true)
            && length >= self.min_length
            && (self.keeps_flanks || !segment.is_flank)
    }

    /// Whether every segment of any path is kept.
    pub fn keeps_all(&self) -> bool {
        self.keeps_flanks && self.min_length <= 1 && !self.is_label_kept.contains(&false)
    }
}
