//! `fit` and simulation.

use super::{Folder, column, numbers};

fn model(folder: &Folder, name: &str) -> serde_json::Value {
    serde_json::from_str(&folder.read(name)).unwrap()
}

#[test]
fn every_seed_finds_the_change_in_the_nile_and_the_figures_are_the_files() {
    let folder = Folder::new();
    for seed in 0..5 {
        let table = folder.run(&format!("fit nile.csv --states 1..3 --emit gaussian:volume --seed {seed} -o m.json"));
        assert_eq!(column(&table, "parameters"), ["2", "7", "14"]);
        assert!((numbers(&table, "log_likelihood")[1] + 629.8045).abs() < 1e-3);
        assert_eq!(
            column(&folder.run("score m.json nile.csv"), "log_likelihood")[0],
            column(&table, "log_likelihood")[1]
        );
    }
    assert_eq!(column(&folder.run("decode m.json nile.csv"), "state")[27..29], ["state2", "state1"]);
}

#[test]
fn threads_change_no_byte_and_the_history_is_written() {
    let folder = Folder::new();
    folder.run("sample promoter.json --length 400000 --format fasta -o x.fa");
    let fitted = |threads| {
        folder.run(&format!("fit x.fa --from promoter.json --iterations 2 --threads {threads} --history h.tsv -o -"))
    };
    assert_eq!(fitted(1), fitted(2));
    assert_eq!(column(&folder.read("h.tsv"), "iteration"), ["0", "1", "2"]);
}

#[test]
fn simulated_labels_train_the_model_back_from_a_column_or_a_bed_file() {
    let folder = Folder::new();
    folder.run("sample promoter.json --length 5000 --sequences 4 --seed 3 -o x.tsv");
    folder.run("sample promoter.json --length 5000 --sequences 4 --seed 3 --format fasta --bed x.bed -o x.fa");
    folder.run("fit x.tsv --by sequence --labels state --emit categorical:value -o table.json");
    folder.run("fit x.fa --labels x.bed -o letters.json");
    let (table, letters, truth) =
        (model(&folder, "table.json"), model(&folder, "letters.json"), model(&folder, "promoter.json"));
    assert_eq!((&table["transitions"], &table["states"][1]), (&letters["transitions"], &truth["states"][0]));
    let gc =
        |model: &serde_json::Value, state: usize| model["emissions"][0]["probabilities"][state][1].as_f64().unwrap();
    assert!((gc(&letters, 1) - gc(&truth, 0)).abs() < 0.03);
}

#[test]
fn bed_labels_keep_the_coordinates_of_a_record_with_a_gap() {
    let folder = Folder::new();
    folder.write("x.fa", ">x\nATATNNNNNNNNNNGCGCATAT\n");
    folder.write("x.bed", "x\t10\t18\tisland\nother\t0\t5\tisland\n");
    folder.run("fit x.fa --labels x.bed --pseudocount 0 -o m.json");
    assert_eq!(model(&folder, "m.json")["emissions"][0]["probabilities"].to_string(), "[[0.5,0,0,0.5],[0,0.5,0.5,0]]");
    folder.run("fit x.fa --labels x.bed --partial --states 2 -o m.json");
    assert_eq!(folder.run("decode m.json x.fa --only island"), "x\t14\t18\tisland\n");
    for (bed, wanted) in
        [("x\t0\t3\ta\nx\t2\t4\tb\n", "position 3"), ("x\t0\t23\ta\n", "line 1"), ("chrx\t0\t3\ta\n", "no interval")]
    {
        folder.write("x.bed", bed);
        assert!(folder.fail("fit x.fa --labels x.bed -o m.json").contains(wanted));
    }
}

#[test]
fn a_tagger_reads_words_that_it_never_saw() {
    let folder = Folder::new();
    folder.write("train.tsv", "word\ttag\nthe\tD\ncat\tN\nthe\tD\ndog\tN\n");
    folder.write("test.tsv", "word\nowl\nthe\nemu\n");
    folder.run("fit train.tsv --labels tag --emit categorical:word -o m.json");
    assert_eq!(column(&folder.run("decode m.json test.tsv"), "state")[1..], ["D", "N"]);
}

#[test]
fn a_failure_names_its_place_and_leaves_the_old_file() {
    let folder = Folder::new();
    folder.write("m.json", "old");
    folder.write("x.csv", "id,x,k\nfine,0,1\nfine,1,1\nodd,1.5,1\nodd,0,1\n");
    folder.write(
        "onward.json",
        r#"{"format": 1, "states": ["a", "b"], "start": [1, 0], "transitions": [[0.9, 0.1], [0, 1]], "emissions":
        [{"family": "categorical", "columns": ["x"], "symbols": [0, 1, 1.5], "probabilities": [[1, 0, 0], [0, 0.5, 0.5]]}]}"#,
    );
    for (options, wanted) in [
        ("--by id --from onward.json", "\"odd\": the sequence is impossible"),
        ("--states 2 --emit poisson:x", "line 4"),
        ("--states 2 --emit gaussian:x,k", "\"k\" is constant"),
        ("--states 2 --emit gausian:x", "did you mean \"gaussian\""),
        ("--states 2", "--emit"),
        ("--states 2 --emit gaussian:x --fix means", "begin from a model"),
    ] {
        let message = folder.fail(&format!("fit x.csv {options} -o m.json"));
        assert!(message.contains(wanted), "{message}");
    }
    assert_eq!(folder.read("m.json"), "old");
    assert!(folder.fail("sample casino.json").contains("--length"));
}

#[test]
fn a_pseudocount_needs_no_tuning() {
    let table = Folder::new().run("fit rolls.csv --states 2 --emit categorical:roll --pseudocount 2 -o m.json");
    assert_eq!(column(&table, "status"), ["converged"]);
}

#[test]
fn verbose_reports_the_guard() {
    let folder = Folder::new();
    // The first state falls far out of range during the ones, and is needed again at the end.
    folder.write("x.csv", format!("x\n{}0\n", "1\n".repeat(2000)));
    folder.write(
        "m.json",
        r#"{"format": 1, "states": ["a", "b"], "start": [1, 0], "transitions": [[0.5, 0.5], [0, 1]],
        "emissions": [{"family": "bernoulli", "probabilities": [0.01, 1]}]}"#,
    );
    let notes = folder.notes("fit x.csv --from m.json --iterations 1 --verbose -o out.json");
    assert!(notes.contains("guard: fell back to log space"), "{notes}");
    let notes = folder.notes("fit rolls.csv --from casino.json --iterations 1 --verbose -o out.json");
    assert!(notes.contains("guard: no fallback"), "{notes}");
}

#[test]
fn starts_side_by_side_give_the_same_file() {
    let folder = Folder::new();
    let fitted =
        |threads| folder.run(&format!("fit nile.csv --states 2..4 --emit gaussian:volume --threads {threads} -o -"));
    assert_eq!(fitted(1), fitted(3));
}

#[test]
fn more_states_never_score_lower() {
    let folder = Folder::new();
    for options in ["--restarts 1", "--restarts 1 --stationary", "--restarts 2 --topology left-to-right"] {
        let table = folder.run(&format!("fit rolls.csv --states 1..6 --emit categorical:roll {options} -o m.json"));
        let scores = numbers(&table, "log_likelihood");
        assert!(scores.windows(2).all(|pair| pair[1] > pair[0] - 1e-9), "{options}: {scores:?}");
    }
}

#[test]
fn the_remedies_in_the_warnings_work() {
    let folder = Folder::new();
    let status = |options: &str| column(&folder.run(&format!("fit {options} -o m.json")), "status")[0].to_owned();
    let says = |options: &str, words: &str| {
        let notes = folder.notes(&format!("fit {options} -o m.json"));
        assert!(notes.contains(words), "{options}: {notes}");
    };

    folder.write("x.csv", "x\n0.3\n-1.1\n0.8\n0.1\n-0.4\n1.6\n-0.9\n9999\n0.2\n0.5\n-0.6\n0.9\n-1.4\n0\n");
    let refusal = folder.fail("fit x.csv --states 2 --emit gaussian:x -o m.json");
    assert!(refusal.contains("(near 9999), so the likelihood means little; use fewer states, or make"), "{refusal}");
    assert_eq!(status("x.csv --states 1 --emit gaussian:x"), "converged");
    assert_eq!(status("x.csv --states 2 --emit gaussian:x --na 9999"), "converged");

    folder.write("x.csv", "x\n0\n0\n0\n0\n0\n2.1\n1.9\n2.0\n2.2\n1.8\n");
    says("x.csv --states 2 --emit gaussian:x", "held at a lower bound");
    assert!(!folder.notes("fit x.csv --states 2 --emit categorical:x -o m.json").contains("bound"));

    says("nile.csv --states 2 --emit gaussian:volume --restarts 1 --iterations 2", "carry on from this model");
    std::fs::rename(folder.path("m.json"), folder.path("early.json")).unwrap();
    assert_eq!(status("nile.csv --from early.json"), "converged");

    folder.write("x.csv", "x,y\n1,3\n2,5\n4,9\n7,15\n3,7\n");
    assert!(folder.fail("fit x.csv --states 1 --emit gaussian:x,y --covariance full -o m.json").contains("diagonal"));
    assert_eq!(status("x.csv --states 1 --emit gaussian:x,y --covariance diagonal"), "converged");
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_keeps_the_best_model_beside_the_target() {
    use std::process::{Command, Stdio};

    let folder = Folder::new();
    folder.write("m.json", "good");
    for (signal, kept) in [("-INT", "m.interrupted.json"), ("-TERM", "m.interrupted-2.json")] {
        let endless = "fit nile.csv --states 2 --emit gaussian:volume --tolerance 0 --iterations 1000000000 -o m.json";
        let child = folder.command(endless).stderr(Stdio::piped()).spawn().unwrap();
        // The kernel lists the signals that a process catches, as a mask in which SIGTERM is bit 14.
        let catches_signals = || {
            let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
            let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
            u64::from_str_radix(mask.trim(), 16).unwrap() >> 14 & 1 == 1
        };
        while !catches_signals() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        assert!(Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap().success());
        let output = child.wait_with_output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && message.contains(&format!("--from {kept}")), "{message}");
        assert_eq!(folder.read("m.json"), "good");
        let table = folder.run(&format!("fit nile.csv --from {kept} -o later.json"));
        assert!((numbers(&table, "log_likelihood")[0] + 629.8045).abs() < 1e-3);
    }
}

#[test]
fn a_degenerate_fit_fails_and_leaves_the_target_alone() {
    let folder = Folder::new();
    folder.write("few.csv", "x\n1.5\n2.5\n2.6\n3.1\n0.2\n1.1\n900\n");
    folder.write("m.json", "kept");
    let message = folder.fail("fit few.csv --states 3 --emit gaussian:x -o m.json");
    assert!(message.contains("is degenerate") && message.contains("m.degenerate.json"), "{message}");
    assert_eq!(folder.read("m.json"), "kept");
    assert_eq!(numbers(&folder.run("score m.degenerate.json few.csv"), "length"), [7.0]);
}

#[test]
fn doubtful_words_are_refused_with_flags_that_work() {
    let folder = Folder::new();
    let row = |row: usize| {
        let dose = if row == 9 { "<LOD".to_owned() } else { (row % 5).to_string() };
        format!("{},{},{dose}\n", (row as f64 * 1.7).sin(), ["None", "mild", "severe"][row / 4 % 3])
    };
    folder.write("t.csv", format!("y,event,dose\n{}", (0..48).map(row).collect::<String>()));
    let labelled = "fit t.csv --labels event --emit gaussian:y -o m.json";
    let refusal = folder.fail(labelled);
    assert!(refusal.contains("give --na None if it is missing, or --literal None if it is a label"), "{refusal}");
    assert_eq!(numbers(&folder.run(&format!("{labelled} --literal None")), "states"), [3.0]);
    assert_eq!(numbers(&folder.run(&format!("{labelled} --na None")), "states"), [2.0]);

    let refusal = folder.fail("fit t.csv --states 1 --emit gaussian:y~dose -o m.json");
    assert!(refusal.contains("\"dose\" holds numbers") && refusal.contains("--na '<LOD'"), "{refusal}");
}

#[test]
fn dates_fit_as_their_days_do() {
    let folder = Folder::new();
    let row = |day: usize| format!("2024-02-{day:02},{day},{}\n", day / 10 % 2 * 5 + day % 3);
    folder.write("t.csv", format!("date,day,n\n{}", (1..30).filter(|day| day % 4 > 0).map(row).collect::<String>()));
    let fitted = |column| folder.run(&format!("fit t.csv --states 2 --emit poisson:n --along {column} -o m.json"));
    assert_eq!(fitted("day"), fitted("date"));
    folder.write("t.csv", "date,n\n01/02/2024,1\n");
    assert!(folder.fail("score m.json t.csv").contains("line 2, column \"date\": \"01/02/2024\" is not a date"));
}
