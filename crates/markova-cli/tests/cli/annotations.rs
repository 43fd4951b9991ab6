//! FASTA with masked letters, and the BED files that `evaluate` and `fit --labels` read.

use crate::{Folder, column, numbers};

/// Reads A and C, then G and T, and ends.
const MOLECULE: &str = r#"{"format": 1, "states": ["lo", "hi"], "start": [1, 0], "end": [0, 0.01],
    "transitions": [[0.99, 0.01], [0, 0.99]], "emissions": [{"family": "categorical",
    "symbols": ["A", "C", "G", "T"], "probabilities": [[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]]}]}"#;

#[test]
fn a_model_with_a_beginning_and_an_end_sees_one_molecule() {
    let folder = Folder::new();
    folder.write("m.json", MOLECULE);
    folder.write("x.fa", ">s\nACACNNNNNNNNNNACGTGT\n");
    // One path has 10 letters, 18 stays, a switch and the end.
    let expected = 10.0 * 0.5f64.ln() + 18.0 * 0.99f64.ln() + 2.0 * 0.01f64.ln();
    let score = |options: &str| numbers(&folder.run(&format!("score m.json x.fa {options}")), "log_likelihood")[0];
    assert!((score("") - expected).abs() < 1e-12);
    assert_eq!(score("--gap 10"), f64::NEG_INFINITY);
    let odds = numbers(&folder.run("score promoter.json x.fa --against m.json"), "log_odds")[0];
    let uncut = numbers(&folder.run("score promoter.json x.fa --gap none"), "log_likelihood")[0];
    assert!((odds - (uncut - expected)).abs() < 1e-12);
    assert!(numbers(&folder.run("fit x.fa --from m.json -o out.json"), "log_likelihood")[0] >= expected);
    for (options, length) in [("", "10"), ("--gap 11", "20"), ("--gap none", "20")] {
        assert_eq!(column(&folder.run(&format!("score promoter.json x.fa {options}")), "length"), [length]);
    }
}

/// How many true intervals the calls find, or else the error.
fn found(calls: &str, truth: &str, options: &str) -> String {
    let folder = Folder::new();
    folder.write("calls.bed", calls);
    folder.write("truth.bed", truth);
    let output = folder.command(&format!("evaluate calls.bed truth.bed {options}")).output().unwrap();
    match output.status.success() {
        true => column(str::from_utf8(&output.stdout).unwrap(), "found")[0].to_owned(),
        false => String::from_utf8(output.stderr).unwrap(),
    }
}

#[test]
fn an_unknown_strand_matches_either() {
    for rule in ["--match exact", "--match stop"] {
        for (call, count) in [("s 2 8", "1"), ("s 2 8 x 0 .", "1"), ("s 2 8 x 0 -1", "1"), ("s 2 8 x 0 +", "0")] {
            assert_eq!(found(call, "s 2 8 x 0 -", rule), count, "{call} {rule}");
            assert_eq!(found("s 2 8 x 0 -", call, rule), count, "{call} {rule}");
        }
    }
    assert_eq!(found("s 2 9", "s 2 8 x 0 -", "--match stop"), "1");
    assert_eq!(found("s 1 8", "s 2 8 x 0 -", "--match stop"), "0");
}

#[test]
fn a_whole_labelling_is_refused_and_features_that_touch_are_not() {
    let reads = "a 0 12 rich\nb 0 12 poor\n";
    let sorted_by_label = "a 0 5 poor\na 9 20 poor\na 5 9 rich\n";
    let rows_with_gaps = "a 10 50 poor\na 52 70 rich\na 75 99 poor\n";
    for calls in [reads, sorted_by_label, rows_with_gaps, "a 0 12 background\n"] {
        assert!(found(calls, "a 0 12", "").contains("calls.bed: it labels every position"), "{calls}");
    }
    assert_eq!(found("a 10 20 x\na 52 70 y\na 175 199 x\n", "a 0 12", ""), "1");
    assert_eq!(found(reads, "a 0 12", "--only rich"), "1");
    assert!(found("a 0 12 rich", reads, "").contains("truth.bed: it labels every position"));
    assert!(found("a 0 12", sorted_by_label, "").contains("truth.bed: it labels every position"));
    assert_eq!(found("s 4 6 island", "s 0 5 peak1\ns 5 15 peak2\n", ""), "2");
}

#[test]
fn introns_and_empty_intervals_label_nothing() {
    let folder = Folder::new();
    folder.write("x.fa", ">c\nGGGGAAAAGGGGTTTT\n");
    folder.write("gene.bed", "c\t0\t12\texon\t0\t+\t0\t12\t0\t2\t4,4,\t0,8,\n");
    folder.run("fit x.fa --labels gene.bed --pseudocount 0 -o m.json");
    assert_eq!(folder.run("decode m.json x.fa --only exon"), "c\t0\t4\texon\nc\t8\t12\texon\n");
    folder.write("empty.bed", "c\t0\t4\texon\nc\t9\t9\tsite\n");
    assert!(folder.fail("fit x.fa --labels empty.bed -o m.json").contains("line 2: the interval is empty"));
    assert!(folder.notes("evaluate gene.bed empty.bed").contains("1 empty interval(s), the first at line 2"));
}

#[test]
fn an_empty_record_has_its_true_probability() {
    let folder = Folder::new();
    let model = r#"{"format": 1, "states": ["a"], "silent": ["skip"], "start": {"a": 0.75, "skip": 0.25},
        "transitions": {"a": {"a": 0.5}}, "end": {"a": 0.5, "skip": 1},
        "emissions": [{"family": "categorical", "symbols": ["H", "T"], "probabilities": [[0.5, 0.5]]}]}"#;
    folder.write("m.json", model);
    folder.write("x.fa", ">empty\n>one\nH\n");
    let table = folder.run("score m.json x.fa --best-path");
    for name in ["log_likelihood", "best_path"] {
        assert!((numbers(&table, name)[0] - 0.25_f64.ln()).abs() < 1e-9, "{table}");
    }
    folder.write("x.fa", ">empty\n>one\nA\n");
    assert_eq!(numbers(&folder.run("score promoter.json x.fa"), "log_likelihood")[0], 0.0);
}
