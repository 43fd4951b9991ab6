//! Where a strategy first leaves the range of its numbers, seen from outside: its lattice is held against that of
//! log space, which has no such range.

use hmm_core::{Direction, Plan, Result, Source};

use super::{Place, Status};

/// The first observation that spoils the forward rows of a sequence, or else its backward rows.
pub(super) fn find(plan: &Plan, sources: &[&dyn Source]) -> Result<Option<(Status, Place)>> {
    let sound = hmm_logspace::plan(plan.chain());
    for (sequence, &source) in sources.iter().enumerate().filter(|(_, source)| source.tree().is_none()) {
        for direction in [Direction::Forward, Direction::Backward] {
            let rows = plan.lattice_rows(source, direction)?.zip(sound.lattice_rows(source, direction)?);
            for (done, (row, sound)) in rows.enumerate() {
                let row = row.map_err(|error| error.in_sequence(sequence))?;
                if let Some(status) = fault(&row, &sound?) {
                    // A row shows what the observation before it did.
                    let position = if direction == Direction::Forward { done } else { source.steps() + 1 - done };
                    return Ok(Some((status, Place { sequence, position: position.clamp(1, source.steps()) })));
                }
            }
        }
    }
    Ok(None)
}

/// Whether some state's share of a row is gone, or wrong by more than drift or rounding can explain.
fn fault(row: &[f64], sound: &[f64]) -> Option<Status> {
    if row.iter().any(|log| log.is_nan() || *log == f64::INFINITY) {
        return Some(Status::Overflow);
    }
    let [top, sound_top] = [row, sound].map(|logs| logs.iter().copied().fold(f64::NEG_INFINITY, f64::max));
    let is_lost = |(&log, &sound): (&f64, &f64)| {
        let allowance = 1.0 + 1e-3 * (sound_top - sound) + 1e-15 * sound.abs();
        sound.is_finite() && (log == f64::NEG_INFINITY || ((log - top) - (sound - sound_top)).abs() > allowance)
    };
    row.iter().zip(sound).any(is_lost).then_some(Status::Underflow)
}
