//! Frames are read by name, and a `ModelSpec` finds a model's form in them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hmm_model::{
    Column, Content, DurationFamily, Emission, Field, Fit, Frame, InMemory, ModelSpec, Result, Series, States,
    Template, Words,
};

use super::{assert_says, emitting, plan};

fn fits(spec: &ModelSpec, frame: &Frame<'_>) -> Result<Vec<Fit>> {
    let form = spec.form(frame)?;
    let encoded = frame.read_fields(&form.fields())?;
    let mut data = InMemory::new(encoded.sequences(), &plan)?;
    if let Some(labels) = form.labels() {
        data = data.with_labels(labels.clone())?;
    }
    form.fit(&data)
}

#[track_caller]
fn refusal(spec: &ModelSpec, frame: &Frame<'_>) -> String {
    fits(spec, frame).unwrap_err().to_string()
}

fn y_on_x() -> ModelSpec {
    ModelSpec::new(1).emit(Template::gaussian().columns(["y"]).on(["x"]))
}

fn wavy(rows: usize) -> Vec<f64> {
    (0..rows).map(|row| (row as f64 * 1.7).sin()).collect()
}

fn days<'a>(times: impl Into<Series<'a>>) -> Result<Vec<f64>> {
    let frame = Frame::new().column("t", times);
    Ok(frame.read_fields(&[Field::new(Some("t"), Content::Times)])?.sequences()[0].numbers(0).to_vec())
}

#[test]
fn columns_are_found_by_name_and_numbers_are_not_copied() {
    let model = emitting(Emission::gaussian([[0, 0], [1, 1]], [[1, 1]; 2]).columns(["growth", "rate"]));
    let (rate, growth) = ([5.0, 6.0], [0.5, 0.25]);
    let frame = Frame::new().column("rate", &rate).column("note", &["a", "b"]).column("growth", &growth);
    let encoded = frame.read(&model).unwrap();
    let sequence = encoded.sequences()[0];
    assert!(std::ptr::eq(sequence.numbers(0), &growth[..]) && std::ptr::eq(sequence.numbers(1), &rate[..]));

    let refusal = |frame: Frame<'_>| frame.read(&model).unwrap_err().to_string();
    assert_says(&refusal(Frame::new().column("rate", &rate).column("grwth", &growth)), &["did you mean \"grwth\""]);
    assert_says(&refusal(frame.clone().column("rate", &rate)), &["several columns are called \"rate\""]);
    assert_says(&refusal(frame.column("short", &[1.0])), &["\"short\" has 1 rows"]);
}

#[test]
fn by_gathers_rows_by_several_columns_and_by_value() {
    let model = emitting(Emission::poisson([1, 2]).columns(["n"]));
    let frame = Frame::new()
        .column("site", &["7", "8", "7.0", "7"])
        .column("year", &[1_i64 << 60, 1 << 60, 1 << 60, (1 << 60) + 1]);
    let frame = frame.by(["site", "year"]).unwrap().column("n", &[0.0, 1.0, 2.0, 3.0]);
    assert_eq!(frame.keys(), ["7:1152921504606846976", "8:1152921504606846976", "7:1152921504606846977"]);
    let encoded = frame.read(&model).unwrap();
    let rows: Vec<&[f64]> = encoded.sequences().iter().map(|sequence| sequence.numbers(0)).collect();
    assert_eq!(rows, [&[0.0, 2.0][..], &[1.0], &[3.0]]);

    for ids in [Series::from(&["a", "NA"]), Series::from(&[1.0, f64::NAN])] {
        assert_says(&Frame::new().column("id", ids).by(["id"]).unwrap_err().to_string(), &["missing", "in row 2"]);
    }
}

#[test]
fn a_bad_cell_is_reported_with_its_sequence_and_position() {
    let model = emitting(Emission::poisson([1, 2]).columns(["n"]));
    let frame = Frame::new().column("n", &["1", "2", "3", "many"]).lengths([2, 2]).unwrap();
    assert_says(&frame.read(&model).unwrap_err().to_string(), &["sequence 2: position 2, column \"n\": \"many\""]);
    let frame = frame.na(["many", "3.0"]);
    assert!(frame.read(&model).unwrap().sequences()[1].numbers(0).iter().all(|value| value.is_nan()));
}

#[test]
fn dates_are_days_however_they_are_held() {
    // 2020-02-28 is 18,320 days after 1970-01-01, and 2020 is a leap year.
    let expected = [18_320.0, 18_322.0, 18_322.75];
    assert_eq!(days(&["2020-02-28", "2020-03-01", "2020-03-01 18:00:00"]).unwrap(), expected);
    assert_eq!(days(&["2020-02-28T01:00+01:00", "2020-03-01T00:00Z", "2020-03-01T13:00-05:00"]).unwrap(), expected);
    let hours = expected.map(|day| (day * 24.0) as i64);
    assert_eq!(days(Series::Times { ticks: hours[..].into(), nanoseconds: 3_600_000_000_000 }).unwrap(), expected);
    assert_eq!(days(&["-1.5", "1e-3", "2"]).unwrap(), [-1.5, 0.001, 2.0]);

    for other in ["01/03/2020", "1.3.2020", "1 March 2020", "2020-02-30", "Sep 1, 2020"] {
        assert_says(&days(&[other]).unwrap_err().to_string(), &[other, "ISO 8601"]);
    }
    assert_says(&days(&["2020-03-01", "2021"]).unwrap_err().to_string(), &["position 2", "write all alike"]);
    assert_says(&days(&["2020-03-01T10:00Z", "2020-03-02T10:00"]).unwrap_err().to_string(), &["without a time zone"]);
}

#[test]
fn none_has_two_readings_among_labels_symbols_and_levels() {
    let y = wavy(30);
    for word in ["None", "null", "NULL"] {
        let x = [word, "low", "high"].repeat(10);
        let frame = Frame::new().column("y", &y).column("x", &x);
        let labelled = ModelSpec::new(States::Usual).labels("x");
        let symbols = ModelSpec::new(1).emit(Template::symbols().columns(["x"]));
        for (spec, role) in [(&labelled, "a label"), (&symbols, "a symbol"), (&y_on_x(), "a level")] {
            assert_says(&refusal(spec, &frame), &["\"x\"", word, role, "`na([", "`literal(["]);
        }
        let states = |frame: Frame<'_>| fits(&labelled, &frame).unwrap()[0].model.states().len();
        assert_eq!([states(frame.clone().literal([word])), states(frame.clone().na([word]))], [3, 2]);

        let naming =
            |labels: &[&str]| ModelSpec::new(States::Labelled(labels.iter().map(|&label| label.into()).collect()));
        assert!(fits(&naming(&[word, "low", "high"]).labels("x"), &frame).is_ok());
        assert_says(&refusal(&naming(&["low", "high"]).labels("x"), &frame), &["`literal(["]);
    }
}

#[test]
fn numbers_with_a_few_words_are_refused_wherever_the_words_stand() {
    let y = wavy(40);
    for (numbers, row) in [(&["0", "1"][..], 0), (&["1", "2", "5", "10"], 39)] {
        let mut x: Vec<&str> = numbers.iter().copied().cycle().take(40).collect();
        (x[row], x[7]) = ("n.d.", "<LOD");
        let frame = Frame::new().column("y", &y).column("x", &x);
        let as_observed = ModelSpec::new(1).emit(Template::poisson().columns(["x"]));
        for spec in [y_on_x(), as_observed, ModelSpec::new(1)] {
            assert_says(&refusal(&spec, &frame), &["\"x\" holds numbers", "`na([\"<LOD\", \"n.d.\"])`"]);
        }
        assert_eq!(y_on_x().form(&frame.na(["n.d.", "<LOD"])).unwrap().trainer().covariates(), ["x"]);
    }
    let children = ["0", "1", "2+", "2+"].repeat(10);
    let frame = Frame::new().column("y", &y).column("x", &children);
    assert_eq!(y_on_x().form(&frame).unwrap().trainer().covariates(), ["x=1", "x=2+"]);
}

#[test]
fn the_first_declared_level_that_occurs_is_the_reference() {
    let levels = ["unused", "placebo", "None", "10"].map(String::from);
    let frame = Frame::new().column("y", wavy(6)).column("x", Words::declared(&levels, vec![3, 2, 1, 1, 2, 3]));
    assert_eq!(y_on_x().form(&frame).unwrap().trainer().covariates(), ["x=None", "x=10"]);
}

#[test]
fn truth_values_are_bernoulli_unless_a_family_is_named() {
    let flags = [true, false, false, true].repeat(10);
    let frame = Frame::new().column("y", wavy(40)).column("x", &flags);
    let model = fits(&ModelSpec::new(1), &frame).unwrap().remove(0).model;
    assert_eq!(model.parts().iter().map(|part| part.name()).collect::<Vec<_>>(), ["gaussian", "bernoulli"]);
    assert_eq!(y_on_x().form(&frame).unwrap().trainer().covariates(), ["x"]);
}

#[test]
fn numbers_are_symbols_by_value_or_else_indices() {
    let codes = |symbols: [&str; 2], column: Series<'_>| {
        let model = emitting(Emission::categorical(symbols, [[0.5; 2]; 2]));
        match Frame::new().column("x", column).read(&model).map_err(|error| error.to_string())?.sequences()[0].column(0)
        {
            Column::Codes(codes) => Ok(codes.to_vec()),
            other => Err(format!("{other:?}")),
        }
    };
    assert_eq!(codes(["2000", "0.1"], (&[0.1_f32, 2000.0]).into()), Ok(vec![1, 0]));
    assert_eq!(codes(["sun", "rain"], (&[1_i64, 0]).into()), Ok(vec![1, 0]));
    assert_eq!(codes(["FALSE", "TRUE"], (&[true, false]).into()), Ok(vec![1, 0]));
    assert_says(&codes(["sun", "rain"], (&[2.0]).into()).unwrap_err(), &["2 is no index"]);
}

#[test]
fn rows_become_trees_by_name() {
    let frame = Frame::new().column("node", &["b", "a", "a", "b"]).column("parent", &["a", "", "b", "NA"]);
    let frame = frame.lengths([2, 2]).unwrap();
    assert_eq!(frame.parents(Some("node"), "parent").unwrap(), [Some(1), None, Some(1), None]);
    let apart = Frame::new().column("node", &["a", "b"]).column("parent", &["", "a"]).lengths([1, 1]).unwrap();
    assert_says(&apart.tree("node", "parent").unwrap_err().to_string(), &["sequence 2", "\"a\" is no row's node"]);
}

#[test]
fn a_range_past_a_limit_is_refused_before_any_iteration() {
    let times: Vec<f64> = (0..40).map(f64::from).collect();
    let labels = ["a", "b"].repeat(20);
    let frame = Frame::new().column("y", wavy(40)).column("t", &times).column("label", &labels);
    let spec = |states| ModelSpec::new(states).emit(Template::gaussian().columns(["y"]));
    let hamilton = Template::gaussian().columns(["y"]).order(4).about_means();
    for (spec, words) in [
        (spec(1..=3000), "2560"),
        (spec(1..=usize::MAX), "2560"),
        (spec(2..=300).along("t"), "256"),
        (spec(2..=1100).training(|trainer| trainer.durations(DurationFamily::Poisson)), "1024"),
        (ModelSpec::new(2..=8).emit(hamilton), "16384"),
        (spec(2..=4).labels("label"), "shared equally"),
    ] {
        let iterations = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&iterations);
        let spec = spec.training(|trainer| {
            trainer.progress(move |_| {
                counter.fetch_add(1, Ordering::Relaxed);
                std::ops::ControlFlow::Break(())
            })
        });
        assert_says(&refusal(&spec, &frame), &[words]);
        assert_eq!(iterations.load(Ordering::Relaxed), 0, "{words}");
    }
}

#[test]
fn one_null_among_other_missing_values_is_missing_with_a_note() {
    let form = |words: &[&str]| ModelSpec::new(1).form(&Frame::new().column("x", words));
    assert_says(&form(&["a", "", "b", "null"]).unwrap().notes()[0].to_string(), &["\"null\"", "missing value"]);
    assert!(form(&["a", "b", "null"]).is_err() && form(&["a", "", "null", "null"]).is_err());
}
