//! The transition probabilities and long-run shares as one covariate varies.

mod route;
mod ties;

use hmm_model::Uncertainty;

use crate::{Hmm, Model, Result, Sequence};
use route::Route;

/// How the transitions depend on one covariate; see [`Hmm::curves`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Curves {
    /// The covariate's levels, if it holds text.
    pub levels: Vec<String>,
    /// The points, in increasing order of the covariate.
    pub points: Vec<CurvePoint>,
    /// The covariates that move with it, because the data fix them from it.
    pub following: Vec<String>,
    /// The covariates that are held at their means.
    pub held: Vec<String>,
    /// What the user should hear about.
    pub notes: Vec<String>,
}

/// The chain at one value of a covariate, with pointwise 95% intervals.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CurvePoint {
    /// The covariate's value, or the index of its level.
    pub value: f64,
    /// The transition probabilities, as `[from * states + to]`. Under rates they are over a distance of 1.
    pub transitions: Vec<Uncertainty>,
    /// Each state's long-run share. The estimates are NaN if the chain has no single such distribution.
    pub shares: Vec<Uncertainty>,
}

impl Hmm {
    /// The transitions over the range or the levels of a covariate, given the data that the model was fitted to.
    ///
    /// A covariate that the data fix from this one, such as its square or its product with a third, moves with it. The
    /// others are held at their means.
    pub fn curves<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
        covariate: &str,
    ) -> Result<Curves> {
        let sequences: Vec<Sequence<'a>> = sequences.into_iter().map(Into::into).collect();
        crate::observations::bind_all(self.model(), sequences.iter().map(Into::into))?;
        let Route { levels, places, following, held } = Route::new(self.model(), &sequences, covariate)?;
        let estimates = self.estimates(&sequences)?;
        let point = |(value, covariates): (f64, Vec<f64>)| {
            let mut transitions = estimates.probabilities(|model| probabilities(model, &covariates));
            let shares = transitions.split_off(self.model().states().len().pow(2));
            CurvePoint { value, transitions, shares }
        };
        let mut notes: Vec<String> = estimates.note().iter().map(ToString::to_string).collect();
        let moves = |other| format!("the data fix {other:?} from {covariate:?}, so it moves with it along the curves");
        notes.extend(following.iter().map(moves));
        Ok(Curves { levels, points: places.into_iter().map(point).collect(), following, held, notes })
    }
}

/// The transition matrix row by row, and then the long-run shares. NaN stands for what does not exist.
fn probabilities(model: &Model, covariates: &[f64]) -> Vec<f64> {
    let states = model.states().len();
    let mut all = vec![f64::NAN; states * states];
    if let Ok(transitions) = model.transitions_at(covariates) {
        all.fill(0.0);
        transitions.edges().for_each(|(from, to, probability)| all[from * states + to] = probability);
    }
    all.extend(model.stationary_distribution_at(covariates).unwrap_or_else(|_| vec![f64::NAN; states]));
    all
}
