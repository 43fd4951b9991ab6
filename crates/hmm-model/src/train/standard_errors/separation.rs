//! Effects that have no finite estimate.

use super::estimates::{Caveat, Estimates, Uncertainty};
use super::quantities::Quantity;
use crate::data::Summary;
use crate::error::{Note, NoteKind};
use crate::model::{Model, Part};
use crate::train::constraints::Fixed;
use crate::train::e_step::dataset::Dataset;

/// Names the covariates that decide a move or an outcome, so that a still larger effect would fit as well.
pub(crate) fn separation(model: &Model, data: &dyn Dataset, fixed: &Fixed, columns: &[Summary]) -> Option<Note> {
    // The standard errors are costly, so they are computed only if some effect is this large on the log-odds or the
    // log, over a typical difference in its covariate.
    const LARGE: f64 = 3.0;
    let difference = |name: &str| {
        let at = model.covariates.iter().position(|known| known == name);
        at.map_or(0.0, |at| columns[model.width() + at].typical_difference())
    };
    let has_link = |part: &&Part| !matches!(part.name(), "gaussian" | "student_t");
    let of_parts = model.parts.iter().filter(has_link).flat_map(|part| part.effects());
    let effects = model.transition_effects().chain(of_parts.map(|(name, effects)| (name, effects.values())));
    let large: Vec<(&str, f64)> = effects
        .flat_map(|(name, effects)| effects.iter().map(move |&effect| (name, effect)))
        .filter(|&(name, effect)| effect.abs() * difference(name) > LARGE)
        .collect();
    if large.is_empty() {
        return None;
    }
    let estimates = Estimates::new(model, data, fixed).ok()?;
    // EM can stall on the way to separation. The fit is then at no maximum, and its errors have not grown in full.
    let widest = if estimates.note().is_some() { 1.0 } else { 3.0 };
    let describe = |quantity: &Quantity| {
        let name = quantity.covariate.as_deref()?;
        let Uncertainty { estimate, error, caveat, .. } = quantity.value;
        let is_unbounded =
            caveat == Some(Caveat::NotIdentified) || error.is_some_and(|error| error > widest * estimate.abs());
        let state = quantity.state.as_deref().unwrap_or("any state");
        let outcome = match (&quantity.to, &quantity.column) {
            (Some(to), _) => format!("the move from {state} to {to}"),
            (None, column) => format!("{} in {state}", column.as_deref().unwrap_or("the value")),
        };
        (is_unbounded && large.contains(&(name, estimate))).then(|| format!("{name:?} on {outcome}"))
    };
    let separated: Vec<String> = estimates.quantities().iter().filter_map(describe).collect();
    let text = format!(
        "separation: there is no finite estimate for {}, as the covariate all but decides the outcome; \
         leave it out, merge its levels, or use fewer states",
        separated.join(", or for ")
    );
    (!separated.is_empty()).then(|| Note::new(NoteKind::Separation, text))
}
