//! A motif of DNA or RNA, as counts of the bases at each of its positions.

use crate::error::{Error, Result};

/// A position frequency matrix. It is valid by construction.
#[derive(Clone, Debug, PartialEq)]
pub struct Motif {
    name: String,
    counts: Vec<[f64; 4]>,
    is_rna: bool,
}

impl Motif {
    /// The most positions that a motif may have.
    pub const MAX_WIDTH: usize = 500;
    /// What is added to every count, so that no word is impossible.
    pub const PSEUDOCOUNT: f64 = 0.25;

    /// From the counts of A, C, G and T at each position.
    pub fn new(name: impl Into<String>, counts: impl Into<Vec<[f64; 4]>>) -> Result<Self> {
        let (name, counts) = (name.into(), counts.into());
        let refuse = |cause: String| Err(Error::parameter(format!("motif {name:?}"), cause));
        if !(1..=Self::MAX_WIDTH).contains(&counts.len()) {
            return refuse(format!("give from 1 to the limit of {} positions, not {}", Self::MAX_WIDTH, counts.len()));
        }
        if let Some(at) = counts.iter().position(|column| !column.iter().all(|count| (0.0..1e15).contains(count))) {
            return refuse(format!("position {} holds a value that is no count; give counts, not scores", at + 1));
        }
        if counts.iter().flatten().all(|&count| count == 0.0) {
            return refuse("every count is 0; give the counts of the known sites".into());
        }
        Ok(Self { name, counts, is_rna: false })
    }

    /// Marks it as a motif of RNA, which has one strand. The counts of T are those of U.
    #[must_use]
    pub fn rna(self) -> Self {
        Self { is_rna: true, ..self }
    }

    /// Whether it is a motif of RNA.
    pub fn is_rna(&self) -> bool {
        self.is_rna
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The counts of A, C, G and T at each position.
    pub fn counts(&self) -> &[[f64; 4]] {
        &self.counts
    }

    /// The probabilities of A, C, G and T at each position, after the [pseudocount](Self::PSEUDOCOUNT).
    pub fn probabilities(&self) -> impl Iterator<Item = [f64; 4]> {
        self.counts.iter().map(|column| {
            let smoothed = column.map(|count| count + Self::PSEUDOCOUNT);
            smoothed.map(|count| count / smoothed.iter().sum::<f64>())
        })
    }
}
