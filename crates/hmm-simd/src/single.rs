//! Logs on their way into vectors of `f32`.

use hmm_core::Likelihoods;

/// Each lane's logs, state by state, with each step's largest moved to `shifts` unless that is empty.
///
/// This comes before rounding, or an offset that all states share would swallow the digits of their differences. A log
/// beyond the range of `f32` stays finite, so that the guard does not take it for a true zero.
pub(crate) fn centred(lanes: &[Likelihoods<'_>], width: usize, stride: usize, shifts: &mut [f64]) -> Vec<Vec<f64>> {
    shifts.fill(0.0);
    let centre_lane = |(lane, given): (usize, &Likelihoods<'_>)| {
        let steps = given.steps();
        let mut logs = Vec::with_capacity(width * steps);
        let mut tops = vec![f64::NEG_INFINITY; steps];
        for state in 0..width {
            logs.extend((0..steps).map(|step| given.log(step, state)));
            tops.iter_mut().zip(&logs[state * steps..]).for_each(|(top, &log)| *top = top.max(log));
        }
        tops.iter_mut().filter(|top| shifts.is_empty() || top.is_infinite()).for_each(|top| *top = 0.0);
        shifts.iter_mut().skip(lane).step_by(stride).zip(&tops).for_each(|(shift, &top)| *shift = top);
        for column in logs.chunks_exact_mut(steps.max(1)) {
            for (log, top) in column.iter_mut().zip(&tops).filter(|(log, _)| log.is_finite()) {
                *log = (*log - top).max(f32::MIN.into());
            }
        }
        logs
    };
    lanes.iter().enumerate().map(centre_lane).collect()
}
