//! Assembly gaps: the runs of N that cut a DNA record into separate sequences.

use std::ops::Range;

use crate::model::Model;

static IS_UNKNOWN: [bool; 256] = {
    let mut table = [false; 256];
    table[b'N' as usize] = true;
    table[b'n' as usize] = true;
    table[b'X' as usize] = true;
    table[b'x' as usize] = true;
    table
};

/// Where a DNA record is cut into separate sequences.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// At every run of at least this many N, or X as hard masking writes it.
    AtLeast(usize),
    /// Nowhere: a record is one molecule, and its N are missing letters.
    None,
}

impl Gap {
    /// Ten N, as in genome assemblies.
    pub const USUAL: Self = Self::AtLeast(10);

    /// [`Gap::USUAL`] for a model that can start in any state and has no end probabilities. Any other model describes
    /// a whole molecule, and would begin and end a second time at a cut.
    pub fn for_model(model: &Model) -> Self {
        let chain = if model.silent().is_empty() { model.state_chain() } else { model.chain() };
        let starts_anywhere = chain.start()[..model.states().len()].iter().all(|&probability| probability > 0.0);
        if starts_anywhere && chain.end().is_none() { Self::USUAL } else { Self::None }
    }

    /// The ranges of `letters` between gaps. None is empty.
    pub fn pieces(self, letters: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        std::iter::from_fn(move || {
            while start < letters.len() {
                let gap = self.find(letters, start).unwrap_or(letters.len()..letters.len());
                let piece = start..gap.start;
                start = gap.end;
                if !piece.is_empty() {
                    return Some(piece);
                }
            }
            None
        })
    }

    /// The first gap at or after `from`.
    fn find(self, letters: &[u8], mut from: usize) -> Option<Range<usize>> {
        let Self::AtLeast(shortest) = self else { return None };
        // A `match` on the four letters would begin with a test of their range, which DNA makes unpredictable.
        let is_unknown = |letter: &&u8| IS_UNKNOWN[usize::from(**letter)];
        // A gap holds one of every `shortest` letters, so the others need no look.
        loop {
            let probe = (from..letters.len()).step_by(shortest.max(1)).find(|&at| is_unknown(&&letters[at]))?;
            let start = probe - letters[from..probe].iter().rev().take_while(is_unknown).count();
            let end = probe + letters[probe..].iter().take_while(is_unknown).count();
            if end - start >= shortest {
                return Some(start..end);
            }
            from = end;
        }
    }
}
