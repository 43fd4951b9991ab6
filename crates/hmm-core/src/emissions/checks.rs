//! Checking what a [`Source`] gives, before a kernel sees it.

use std::ops::Range;

use super::{Buffer, Likelihoods, Source};
use crate::error::{Error, Result, require};

/// Fails unless a source is a sequence, and has this many states.
#[inline]
pub(crate) fn require_sequence(source: &dyn Source, states: usize) -> Result<()> {
    let given = source.states();
    require!(given == states, "the emissions have {given} states, but the chain has {states}");
    require!(
        source.tree().is_none(),
        "this needs a sequence; a tree can be scored, decoded, smoothed, sampled and fitted, in a batch of trees"
    );
    Ok(())
}

/// [`Source::fill`], with a check of what it gives.
#[inline(always)]
pub(crate) fn read<'a>(source: &'a dyn Source, steps: Range<usize>, buffer: &'a mut Buffer) -> Result<Likelihoods<'a>> {
    let (states, named_table) = (source.states(), source.table());
    let likelihoods = source.fill(steps.clone(), buffer);
    let cause = match likelihoods {
        Likelihoods::Indexed { table, index } => {
            let highest = index.iter().fold(0, |highest, &row| row.max(highest));
            let is_named_table = table.states() == states && named_table.is_none_or(|named| named.is(table));
            if is_named_table && index.len() == steps.len() && (highest as usize) < table.rows() {
                return Ok(likelihoods);
            }
            "a source must give a row of its own table for each step"
        }
        Likelihoods::Logs { logs, steps: count } => {
            if named_table.is_none() && count == steps.len() && logs.len() >= count * states {
                check_logs(&logs[..count * states], steps, Likelihoods::MAX_LOG, "log-likelihood of state")?;
                return Ok(Likelihoods::Logs { logs: &logs[..count * states], steps: count });
            }
            "a source must give rows of the table that it names, or else a log-likelihood for each step and state"
        }
        Likelihoods::Shared { logs, steps: count, column_of } => {
            let columns = column_of.iter().fold(0, |highest, &column| column.max(highest)) as usize + 1;
            let has_shape = count == steps.len() && column_of.len() == states && logs.len() >= count * columns;
            if named_table.is_none() && has_shape {
                let logs = &logs[..count * columns];
                check_logs(logs, steps, Likelihoods::MAX_LOG, "log-likelihood of column")?;
                return Ok(Likelihoods::Shared { logs, steps: count, column_of });
            }
            "a source that shares columns must give a column for each state, and a log-likelihood for each step and column"
        }
    };
    Err(Error::BadSource { sequence: 0, position: steps.start + 1, cause: cause.into() })
}

/// Fails unless each log is −∞, or lies between −[`Likelihoods::MAX_LOG`] and `highest`. Steps vary fastest.
#[inline(always)]
pub(crate) fn check_logs(logs: &[f64], steps: Range<usize>, highest: f64, what: &str) -> Result<()> {
    if are_usable(logs, highest) { Ok(()) } else { Err(first_fault(logs, steps, highest, what)) }
}

#[inline(always)]
fn are_usable(logs: &[f64], highest: f64) -> bool {
    // Without an early exit, these loops vectorise. The first is the quicker, and will do unless a log is −∞.
    let is_in_range = |log: f64| (log <= highest) & (log >= -Likelihoods::MAX_LOG);
    logs.iter().fold(u64::MAX, |all, &log| all & if is_in_range(log) { u64::MAX } else { 0 }) != 0
        || logs.iter().fold(0u64, |faults, &log| faults | u64::from(!is_usable(log, highest))) == 0
}

#[inline(always)]
fn is_usable(log: f64, highest: f64) -> bool {
    (log <= highest) & ((log >= -Likelihoods::MAX_LOG) | (log == f64::NEG_INFINITY))
}

#[cold]
fn first_fault(logs: &[f64], steps: Range<usize>, highest: f64, what: &str) -> Error {
    let unusable = (0..logs.len()).filter(|&at| !is_usable(logs[at], highest));
    let at = unusable.min_by_key(|at| at % steps.len()).unwrap_or(0);
    let cause = format!(
        "the {what} {} is {:e}; use -inf or a number from {:e} to {highest:e}",
        at / steps.len() + 1,
        logs[at],
        -Likelihoods::MAX_LOG
    );
    Error::BadSource { sequence: 0, position: steps.start + at % steps.len() + 1, cause }
}

/// The place of the first number that the recursions cannot take as a logarithm.
pub(crate) fn first_non_log(logs: &[f64]) -> Option<usize> {
    let is_log = |log: f64| is_usable(log, Likelihoods::MAX_LOG);
    if are_usable(logs, Likelihoods::MAX_LOG) { None } else { logs.iter().position(|&log| !is_log(log)) }
}
