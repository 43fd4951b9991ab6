//! `scan` and `evaluate`.

use crate::{Folder, column};

fn places(bed: &str) -> Vec<String> {
    let place = |line: &str| {
        let cell = |cell: &str| {
            cell.parse::<f64>().ok().filter(|_| cell.contains('.')).map_or(cell.into(), |x| format!("{x:.3}"))
        };
        line.split('\t').map(cell).collect::<Vec<_>>().join(" ")
    };
    bed.lines().map(place).collect()
}

#[test]
fn motifs_are_found_on_both_strands_and_never_across_an_unknown_base() {
    let folder = Folder::new();
    folder.write("gat.pfm", "0 9 0\n0 0 0\n9 0 0\n0 0 9\n");
    folder.write("x.fa", ">a\nGATC\n>empty\n>b\nGNTNNNNNNNNNNga\nu\n");
    // Each base has the odds 0.925 / 0.25.
    let hits = ["a 0 3 gat 5.663 +", "a 1 4 gat 5.663 -", "b 13 16 gat 5.663 +"];
    assert_eq!(places(&folder.run("scan gat.pfm x.fa --threshold -1")), hits);
    assert_eq!(places(&folder.run("scan gat.pfm x.fa --rate 0.02 --strand -")), hits[1..2]);
    folder.write("stray.fa", ">a\nGAT\n>b\nGATE\n");
    assert!(folder.fail("scan gat.pfm stray.fa").contains("stray.fa, sequence \"b\": position 4"));
    assert!(folder.fail("scan gat.pfm rolls.csv").contains("not FASTA"));
    assert!(folder.fail("scan gat.pfm x.fa --against casino.json").contains("the background reads"));
    assert!(folder.fail("scan gat.pfm x.fa --window 3").contains("for a model file"));
}

#[test]
fn a_model_scores_windows_as_bed_or_bedgraph() {
    let folder = Folder::new();
    let model = |symbols| {
        format!(
            r#"{{"format": 1, "states": ["s"], "start": [1], "transitions": [[1]], "emissions":
            [{{"family": "categorical", "symbols": {symbols}, "probabilities": [[0.5, 0.25, 0.125, 0.125]]}}]}}"#
        )
    };
    folder.write("m.json", model(r#"["A", "C", "G", "T"]"#));
    folder.write("x.fa", ">a\nAAAATTNTTTTT\n");
    let bed = folder.run("scan m.json x.fa --window 4 --step 2 --threshold 1");
    assert_eq!(places(&bed), ["a 0 4 m 4.000 +", "a 8 12 m 4.000 -"]);
    let graph = folder.run("scan m.json x.fa --window 4 --step 2 --format bedgraph");
    assert_eq!(places(&graph), ["a 1 3 4.000", "a 3 5 0.000", "a 9 11 4.000"]);
    assert!(folder.fail("scan m.json x.fa").contains("--window"));
    folder.write("m.json", model(r#"["H", "E", "L", "P"]"#));
    folder.write("x.fa", ">a\nHE*\n");
    assert_eq!(places(&folder.run("scan m.json x.fa --window 2")), ["a 0 2 m 1.000 ."]);
}

#[test]
fn calls_are_held_against_the_truth() {
    let folder = Folder::new();
    folder.write("truth.bed", "a 10 20 x 0 +\na 30 40 x 0 -\na 35 50 x 0 -\nb 0 10 x 0 +\n");
    folder.write("calls.bed", "a 30 36 y 0 -\na 13 20 y 0 +\na 20 30 y 0 +\nb 0 10 y 0 -\nc 0 2 y 0 +\n");
    let counts = |options: &str| {
        let table = folder.run(&format!("evaluate calls.bed truth.bed {options}"));
        ["truth", "found", "calls", "right"].map(|name| column(&table, name).join("/")).join(" ")
    };
    assert_eq!(counts(""), "4/40 4/23 5/35 3/23");
    assert_eq!(counts("--match stop"), "4/40 2/23 5/35 2/23");
    assert_eq!(counts("--match exact --min-length 7"), "4/40 0/17 3/27 0/17");
    assert_eq!(crate::numbers(&folder.run("evaluate calls.bed truth.bed"), "f1")[0], 2.0 * 0.6 / 1.6);

    folder.write("calls.bed", "a 0 15 background\na 15 18 island\na 18 60 background\n");
    assert!(folder.fail("evaluate calls.bed truth.bed").contains("--only"));
    assert!(folder.fail("evaluate calls.bed truth.bed --only islnd").contains("island"));
    assert_eq!(counts("--only island"), "4/40 1/3 1/3 1/3");
    folder.write("calls.bed", "");
    assert_eq!(column(&folder.run("evaluate calls.bed truth.bed"), "precision"), ["NA", "NA"]);
}

#[test]
fn a_rate_holds_for_a_model_and_for_a_markov_background() {
    let folder = Folder::new();
    let uniform = |rows: &str, order: usize| {
        format!(
            r#"{{"format": 1, "states": ["s"], "start": [1], "transitions": [[1]], "emissions": [{{"family":
            "categorical", "symbols": ["A", "C", "G", "T"], "order": {order}, "probabilities": [{rows}]}}]}}"#
        )
    };
    let row = "[0.25, 0.25, 0.25, 0.25]";
    folder.write("plain.json", uniform(row, 0));
    folder.write("markov.json", uniform(&format!("[{row}, {row}, {row}, {row}]"), 1));
    folder.run("sample plain.json --length 1000000 --format fasta -o x.fa");
    let hits = |arguments: &str| folder.run(arguments).lines().count() as f64;
    let windows = "scan promoter.json x.fa --window 50 --rate 0.01 --strand +";
    assert!((hits(windows) / 10_000.0 - 1.0).abs() < 0.15);
    assert!(folder.notes(&format!("{windows} --verbose")).contains("promoter: the threshold is"));
    let motifs = "scan motifs.jaspar x.fa --rate 1e-3";
    assert!((hits(&format!("{motifs} --against markov.json")) / hits(motifs) - 1.0).abs() < 0.1);
}

#[test]
fn a_p_value_is_the_share_of_words_that_score_as_much() {
    let folder = Folder::new();
    folder.write("gat.pfm", "0 9 0\n0 0 0\n9 0 0\n0 0 9\n");
    folder.write("x.fa", ">a\nGATGAA\n");
    // One of 64 words is GAT, and nine more differ from it in one place.
    let bed = folder.run("scan gat.pfm x.fa --threshold 0 --strand + --p-value");
    let p_values: Vec<&str> = bed.lines().map(|line| line.split('\t').nth(6).unwrap()).collect();
    assert_eq!(p_values, ["0.015625", "0.15625"]);
}
