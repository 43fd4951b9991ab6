//! Small cases with known answers, on every backend.
//!
//! A line of `known.jsonl` has a model, an input as runs of `[text, times]`, and commands. Each expects `lines`,
//! runs of `states`, or `cells` as `[row, column, value, tolerance]`.

use markova::Backend;
use serde_json::Value;

use crate::{Folder, column, numbers};

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn expanded(runs: &Value) -> Vec<&str> {
    list(runs).iter().flat_map(|run| std::iter::repeat_n(text(&run[0]), run[1].as_u64().unwrap() as usize)).collect()
}

fn verify(output: &str, expected: &Value, context: &str) {
    if expected["lines"].is_array() {
        assert_eq!(output.lines().collect::<Vec<_>>(), list(&expected["lines"]), "{context}");
    } else if expected["states"].is_array() {
        assert_eq!(column(output, "state"), expanded(&expected["states"]), "{context}");
    } else {
        assert!(!list(&expected["cells"]).is_empty(), "{context} expects nothing");
        for cell in list(&expected["cells"]) {
            let found = numbers(output, text(&cell[1]))[cell[0].as_u64().unwrap() as usize - 1];
            let error = (found - cell[2].as_f64().unwrap()).abs();
            assert!(error <= cell[3].as_f64().unwrap(), "{context}: {found} is not {cell}");
        }
    }
}

/// Writes each case in turn to `model.json` and `input`.
fn cases(folder: &Folder) -> impl Iterator<Item = Value> {
    include_str!("known.jsonl").lines().map(|line| {
        let case: Value = serde_json::from_str(line).unwrap();
        folder.write("model.json", case["model"].to_string());
        folder.write("input", expanded(&case["input"]).concat());
        case
    })
}

#[test]
fn the_reference_gives_the_known_scores_and_vouches_for_the_backends() {
    let (folder, mut scored) = (Folder::new(), 0);
    for case in cases(&folder) {
        let output = folder.command("compare model.json input --repeats 1 --verbose").output().unwrap();
        let [table, notes] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        let reference: f64 = notes.split_whitespace().last().unwrap().parse().expect(&notes);
        let cells = list(&case["runs"]).iter().flat_map(|run| list(&run["cells"]));
        let known: Vec<f64> =
            cells.filter(|cell| cell[1] == "log_likelihood").map(|cell| cell[2].as_f64().unwrap()).collect();
        let tolerance = 1e-14 * reference.abs().max(1.0);
        if !known.is_empty() {
            assert!((reference - known.iter().sum::<f64>()).abs() <= tolerance, "{}: {reference}", case["name"]);
            scored += 1;
        }
        for (row, strategy) in column(&table, "strategy").into_iter().enumerate() {
            let errors = ["error", "posterior_error", "path_differences"].map(|name| column(&table, name)[row].parse());
            let is_right = matches!(errors, [Ok(error), Ok(0.0..1e-12), Ok(0.0)] if error <= tolerance);
            assert!(
                is_right || !["logspace", "scaled", "simd", "simd-portable"].contains(&strategy),
                "{}: {table}",
                case["name"]
            );
        }
    }
    assert!(scored >= 15, "{scored}");
}

#[test]
fn every_backend_gives_the_known_answers() {
    let folder = Folder::new();
    for case in cases(&folder) {
        for (run, backend) in list(&case["runs"]).iter().flat_map(|run| Backend::available().map(move |b| (run, b))) {
            let arguments = format!("{} model.json input --backend {backend}", text(&run["run"]));
            verify(&folder.run(&arguments), run, &format!("{}: {arguments}", case["name"]));
        }
    }
}
