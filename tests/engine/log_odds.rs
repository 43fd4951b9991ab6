//! One model's scores against another's.

use super::*;

fn with(emission: Emission) -> Hmm {
    let builder = Model::builder(["a", "b"]).start([0.5, 0.5]).transitions([[0.9, 0.1], [0.2, 0.8]]);
    Hmm::new(builder.emission(emission).build().unwrap())
}

fn gaussian(unit: f64) -> Emission {
    Emission::gaussian([0.0, 3.0 * unit], [unit * unit; 2])
}

const VALUES: [f64; 10] = [1.5, 1.2, -0.3, 0.2, 2.9, f64::NAN, 3.3, 2.5, 0.1, 0.4];

#[test]
fn lags_of_zero_are_no_better_than_none() {
    let (plain, lagged) = (with(gaussian(1.0)), with(gaussian(1.0).lags([[0.0; 3]; 2])));
    assert_close(&lagged.log_odds(&plain, [&VALUES]).unwrap(), &[0.0], 1e-12);
    assert_close(&plain.log_odds(&lagged, [&VALUES]).unwrap(), &[0.0], 1e-12);
}

#[test]
fn odds_between_orders_do_not_depend_on_the_unit() {
    let odds = |unit: f64| {
        let first = with(gaussian(unit).lags([[0.4], [0.1]]).about_means());
        let second = with(gaussian(unit).lags([[0.3, -0.2], [0.1, 0.2]]));
        first.log_odds(&second, [&VALUES.map(|value| value * unit)]).unwrap()
    };
    assert!(odds(1.0)[0].abs() > 0.1);
    assert_close(&odds(1000.0), &odds(1.0), 1e-10);
}

#[test]
fn models_that_score_different_values_are_refused() {
    let refusal = |one: Emission, other: Emission| with(one).comparable_with(&with(other)).unwrap_err().to_string();
    let gamma = || Emission::gamma([1.0, 2.0], [1.0, 1.0]);
    assert!(refusal(gamma(), gaussian(1.0).lags([[0.5], [0.5]])).contains("autoregression"));
    assert!(refusal(gaussian(1.0).columns(["x"]), gaussian(1.0).columns(["log_x"])).contains("same columns"));
    assert!(refusal(gaussian(1.0), gamma().with("zeros", [0.1, 0.2])).contains("zeros"));
    assert!(with(gaussian(1.0)).comparable_with(&with(gamma())).is_ok());
}
