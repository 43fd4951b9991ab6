//! Checking rows of probabilities, and rescaling those that were rounded for print.

use hmm_core::Sum;

use crate::error::{Error, Note, NoteKind, Result, shown};

/// How far from 1 a row that lists every outcome may sum. The excess admits 0.33 three times.
pub(crate) const ROUNDED: f64 = 0.01 + 1e-12;
/// How far from 1 a sparse row may sum, since what it lacks may be a forgotten edge. Rows further off get a note.
pub(crate) const CLOSE: f64 = 1e-6 + 1e-12;
/// A row this close is left alone, so that a saved model loads back bit for bit.
const EXACT: f64 = 1e-12;

/// Rescales the rows of one parameter and sums up what it did in at most one note.
#[derive(Default)]
pub(crate) struct Rescaler {
    first: Option<String>,
    others: usize,
}

impl Rescaler {
    pub(crate) fn rescale(&mut self, row: &mut [f64], slack: f64, place: impl Fn() -> String) -> Result<()> {
        // A row that sums to a number and has no negative entry is sound, and those loops run in vectors.
        let (sum, has_negative) = hmm_vector::fastest(
            #[inline(always)]
            || (Sum::of(row).value(), row.iter().fold(false, |any, &value| any | (value < 0.0))),
        );
        let is_sound = sum.is_finite() && !has_negative;
        if !is_sound && let Some(&value) = row.iter().find(|value| !(0.0..=f64::MAX).contains(*value)) {
            let cause = format!("{} is no probability; give numbers from 0 to 1, not logarithms", shown(value));
            return Err(Error::parameter(place(), cause));
        }
        let off = (sum - 1.0).abs();
        let printed = || shown((sum * 1e10).round() / 1e10);
        if off > slack {
            let remedy =
                if slack < ROUNDED { "look for a forgotten edge, or give more digits" } else { "correct them" };
            return Err(Error::parameter(place(), format!("the probabilities sum to {}, not 1; {remedy}", printed())));
        }
        if off > EXACT {
            row.iter_mut().for_each(|value| *value /= sum);
        }
        if off > CLOSE {
            self.others += usize::from(self.first.is_some());
            self.first.get_or_insert_with(|| format!("{}: rescaled a row that summed to {}", place(), printed()));
        }
        Ok(())
    }

    pub(crate) fn note(self) -> Option<Note> {
        let first = self.first?;
        let text = if self.others == 0 { first } else { format!("{first}, and {} more", self.others) };
        Some(Note::new(NoteKind::Rescaled, text))
    }
}
