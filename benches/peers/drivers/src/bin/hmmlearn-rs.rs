//! Times hmmlearn-rs. The variant is `scaling` or `log`.

use drivers::{SYMBOLS, Work};
use hmmlearn::core::{EmissionModel, Fitted, Implementation};
use hmmlearn::covariance::CovarStore;
use hmmlearn::models::{CategoricalHmm, GaussianHmm};
use hmmlearn::ndarray::{Array2, Array3, ArrayView2};

fn matrix(columns: usize, values: &[f64]) -> Array2<f64> {
    Array2::from_shape_vec((values.len() / columns, columns), values.to_vec()).unwrap()
}

fn covariances(work: &Work) -> CovarStore {
    let full = Array3::from_shape_vec((work.states, work.columns, work.columns), work.covariances.clone()).unwrap();
    if work.full {
        return CovarStore::Full(full);
    }
    CovarStore::Diag(Array2::from_shape_fn((work.states, work.columns), |(state, at)| full[[state, at, at]]))
}

/// `fit` takes one iteration from the `given` model.
fn time<E: EmissionModel>(work: &Work, given: Fitted<E>, fit: impl Fn(ArrayView2<f64>, &[usize]) -> Fitted<E>) {
    let width = work.columns.max(1);
    let lengths: Vec<usize> = work.sequences.iter().map(|rows| rows.len() / width).collect();
    let data = matrix(width, &work.sequences.concat());
    let (data, split) = (data.view(), Some(&lengths[..]));
    match work.operation.as_str() {
        "score" => work.time(|| given.score(data, split).unwrap(), |score| score),
        "viterbi" => work.time(|| given.decode(data, split, None).unwrap(), |(score, _)| score),
        "posterior" => work.time(|| given.predict_proba(data, split).unwrap(), |rows| rows.column(0).sum()),
        _ => work.time(|| fit(data, &lengths), |next| next.trans_mat()[[0, 0]] + 2.0 * next.trans_mat()[[0, 1]]),
    }
}

fn main() {
    let work = Work::from_arguments();
    let implementation = if work.variant == "log" { Implementation::Log } else { Implementation::Scaling };
    // The two builders share these methods, but no trait.
    macro_rules! run {
        ($builder:expr) => {{
            let model = || {
                let chain = $builder.start_prob(work.start.clone().into());
                let chain = chain.trans_mat(matrix(work.states, &work.transitions));
                chain.implementation(implementation).init_params("").n_iter(1)
            };
            time(&work, model().into_fitted().unwrap(), |data, lengths| model().fit(data, Some(lengths)).unwrap())
        }};
    }
    if work.columns == 0 {
        run!(CategoricalHmm::new(work.states).n_features(SYMBOLS).emissionprob(matrix(SYMBOLS, &work.emissions)));
    } else {
        let kind = covariances(&work).covariance_type();
        let gaussian = || GaussianHmm::new(work.states).covariance_type(kind).covars_prior(0.0);
        run!(gaussian().means(matrix(work.columns, &work.emissions)).covars(covariances(&work)));
    }
}
