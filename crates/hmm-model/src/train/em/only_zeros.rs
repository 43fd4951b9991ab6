//! Saving a state of zeros from collapse.
//!
//! A state that emits only zeros has no use for its density. EM spends it on a stray value or two at the edge of a stay,
//! and it collapses onto them, often from every start. The sound fit gives that state's point mass all the probability.

use super::baum_welch::Iterate;
use super::m_step::MStep;
use crate::families::Narrow;
use crate::model::Model;

/// A state is one of zeros if at most this share of its values are others.
const MOST_STRAYS: f64 = 0.5;

/// If the collapsed state emits mostly zeros, the model in which it emits nothing else. Its density is that of `first`.
pub(super) fn without_strays(current: &Iterate, first: &Model, m_step: &MStep<'_>) -> Option<Model> {
    let Narrow { state, column, .. } = current.narrow.collapsed?;
    let model = &current.model;
    let part = model.parts.iter().position(|part| part.span.contains(&column))?;
    let share = model.share_off_zero_mass(state, column);
    if !m_step.is_new || share == 0.0 || share > MOST_STRAYS || !m_step.fixed.is_row_free(Some(part), "zeros", state) {
        return None;
    }
    let original = &first.parts[part];
    let updated = m_step.update_parts(model, &mut |index, _, update| {
        if index != part {
            return;
        }
        for link in original.family.links() {
            if let Some((row, values)) = update.row(&link.key, state).zip(original.parameters().numbers(&link.key)) {
                row.copy_from_slice(values.row(state));
            }
        }
        if let Some([zero]) = update.row("zeros", state) {
            *zero = 1.0;
        }
    });
    Some(model.with_parts(updated.ok()?.0))
}
