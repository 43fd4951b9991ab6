//! Parameters that all states have in common: a part's key `shared`.
//!
//! A family may take care of such a key itself, and says so in its [links](crate::Family::links). For any other, the
//! M-step pools what the family would make of each state alone.

use std::f64::consts::TAU;

use super::emission::Part;
use crate::error::{Result, suggestion};
use crate::families::{Family, Update};
use crate::parameters::{KeyLink, Link, Reader, Sharing, is_under};

/// Checks that each name is that of estimated numbers, and that those are the same in every state.
pub(super) fn check(family: &dyn Family, reader: &mut Reader<'_>) -> Result<()> {
    let names = reader.words("shared")?;
    let links = family.links();
    if let Some(name) = names.iter().find(|name| !links.iter().any(|link| is_under(&link.key, name))) {
        let known: Vec<&str> = links.iter().map(|link| &*link.key).collect();
        return Err(reader.error("shared", None, format!("the part has no {name:?}; {}", suggestion(name, &known))));
    }
    for link in links.iter().filter(|link| reader.parameters.is_shared(&link.key)) {
        let Some(array) = reader.parameters.numbers(&link.key) else { continue };
        if let Some(state) = (1..reader.states()).find(|&state| array.row(state) != array.row(0)) {
            return Err(reader.error(
                &link.key,
                Some(state),
                "this key is shared, so give every state the same values",
            ));
        }
        let can_be_pooled = link.link != Link::Cholesky && family.gradient(&vec![0.0; family.statistics()]).is_some();
        if !can_be_pooled && !matches!(link.sharing, Sharing::Repeated(_)) {
            let cause =
                format!("this family cannot share its {}; for a mixture, use the constraint \"tied\"", link.key);
            return Err(reader.error("shared", None, cause));
        }
    }
    Ok(())
}

impl Part {
    /// Whether a key is shared, and the family does not take care of that.
    fn pools(&self, link: &KeyLink) -> bool {
        self.parameters().is_shared(&link.key) && !matches!(link.sharing, Sharing::Repeated(_))
    }

    /// The family's links, with the shared keys marked.
    pub(crate) fn links(&self) -> Vec<KeyLink> {
        let marked = |link: KeyLink| match self.parameters().numbers(&link.key).filter(|_| self.pools(&link)) {
            Some(_) if link.sharing == Sharing::AlongLastIndex => link.shared(Sharing::Repeated(1)),
            Some(array) => link.shared(Sharing::Repeated(array.row_length())),
            None => link,
        };
        self.family.links().into_iter().map(marked).collect()
    }

    /// Whether the M-step can go so far that it lowers the likelihood.
    pub(crate) fn may_overshoot(&self) -> bool {
        let has_shared = self.parameters().get("shared").is_some();
        self.family.may_overshoot() || has_shared && self.family.links().iter().any(|link| self.pools(link))
    }

    /// The M-step.
    pub(crate) fn maximise(&self, statistics: &[f64], states: usize, update: &mut Update<'_>) {
        if self.parameters().get("shared").is_none() {
            return self.family.maximise(statistics, update);
        }
        let links = self.family.links();
        let gradient = self.family.gradient(statistics).unwrap_or_default();
        let is_free = update.is_free;
        for (link, slopes) in links.iter().zip(&gradient).filter(|(link, _)| self.pools(link)) {
            if !(0..states).all(|state| is_free(&link.key, state)) {
                continue;
            }
            let mut proposed = self.parameters().clone();
            let only_this = |key: &str, _: usize| key == link.key;
            let mut alone = Update { parameters: &mut proposed, is_free: &only_this, narrow: Vec::new(), ..*update };
            self.family.maximise(statistics, &mut alone);
            if let (Some(array), Some(proposed)) =
                (update.parameters.numbers_mut(&link.key), proposed.numbers(&link.key))
            {
                let row = match link.link {
                    Link::Simplex => pooled_counts(array.row(0), slopes, array.shape()[array.shape().len() - 1]),
                    _ => pooled_proposals(link, array.row(0), proposed.values(), slopes),
                };
                array.values = row.repeat(states);
            }
        }
        let is_left =
            |key: &str, state| is_free(key, state) && !links.iter().any(|link| link.key == key && self.pools(link));
        let mut rest = Update { parameters: update.parameters, is_free: &is_left, narrow: Vec::new(), ..*update };
        self.family.maximise(statistics, &mut rest);
        update.narrow = rest.narrow;
    }
}

/// Rows of probabilities, in proportion to all states' counts. A count is the probability times its derivative.
fn pooled_counts(present: &[f64], slopes: &[f64], outcomes: usize) -> Vec<f64> {
    let count = |(at, &p): (usize, &f64)| {
        if p > 0.0 { (p * slopes[at..].iter().step_by(present.len()).sum::<f64>()).max(1e-100) } else { 0.0 }
    };
    let mut counts: Vec<f64> = present.iter().enumerate().map(count).collect();
    for row in counts.chunks_mut(outcomes) {
        let total: f64 = row.iter().sum();
        row.iter_mut().for_each(|count| *count /= total);
    }
    counts
}

/// The average of the states' proposals for each number, weighted by curvature: a state's slope over the change that
/// it proposes. That leaves a number where it is exactly when the slopes sum to 0.
fn pooled_proposals(link: &KeyLink, present: &[f64], proposed: &[f64], slopes: &[f64]) -> Vec<f64> {
    let wrapped = |value: f64| if link.link == Link::Angle { libm::remainder(value, TAU) } else { value };
    // Spherical variances are one number for all columns.
    let period = if link.sharing == Sharing::AlongLastIndex { 1 } else { present.len() };
    let slope_at = |at: usize| match link.sharing {
        Sharing::AlongLastIndex => slopes[at - at % present.len()..][..present.len()].iter().sum(),
        _ => slopes[at],
    };
    let pooled = |(cell, &value): (usize, &f64)| {
        let mut total = 0.0;
        let mut weighted = 0.0;
        let mut least = f64::INFINITY;
        let mut most = f64::NEG_INFINITY;
        for at in (cell % period..proposed.len()).step_by(period) {
            let change = wrapped(proposed[at] - value);
            let curvature = slope_at(at) / change;
            if curvature.is_finite() && curvature > 0.0 {
                let proposal = if link.link == Link::Angle { value + change } else { proposed[at] };
                total += curvature;
                weighted += curvature * proposal;
                least = least.min(proposal);
                most = most.max(proposal);
            }
        }
        // Every proposal is within the key's range, and rounding must not take their average out of it.
        if total > 0.0 { wrapped((weighted / total).clamp(least, most)) } else { value }
    };
    present.iter().enumerate().map(pooled).collect()
}
