//! What the options do, checked against the plain commands.

use crate::{Folder, column, numbers};

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-10), "{found:?} is not {expected:?}");
}

#[test]
fn threads_never_change_a_byte() {
    let folder = Folder::new();
    let bases: String = folder.read("Z69719.fa").lines().skip(1).collect();
    let reads: String = (0..300).map(|at| format!(">r{at}\n{}\n", &bases[at * 100..][..at])).collect();
    folder.write("x.fa", format!("{reads}>long\n{}\n", bases.repeat(5)));
    for command in ["score --best-path", "decode --mean-posterior", "posterior"] {
        let with = |threads| folder.run(&format!("{command} cpg.json x.fa --threads {threads}"));
        assert!(with(1) == with(3), "{command}");
    }
}

#[test]
fn segments_are_joined_across_blocks_and_filtered_whole() {
    let folder = Folder::new();
    folder.write("x.fa", format!(">x\n{}{}{}\n", "AT".repeat(50_000), "GC".repeat(20), "AT".repeat(10)));
    for method in ["viterbi", "posterior"] {
        let long = folder.run(&format!("decode promoter.json x.fa --min-length 40 --method {method}"));
        assert_eq!(long, "x\t0\t100000\tbackground\nx\t100000\t100040\tpromoter\n");
    }
    let rows = folder.run("decode promoter.json x.fa --format tsv --only promoter");
    assert_eq!(numbers(&rows, "position"), (100_001..=100_040).map(f64::from).collect::<Vec<_>>());
}

#[test]
fn log_odds_do_not_depend_on_the_order_of_symbols() {
    let folder = Folder::new();
    folder.write("x.fa", ">x\nAACRNNNNNNNNNNG\n>empty\n");
    for (symbols, row) in [(r#""A","C","G","T""#, "0.4,0.3,0.2,0.1"), (r#""T","G","C","A""#, "0.1,0.2,0.3,0.4")] {
        let part = format!(r#"{{"family":"categorical","symbols":[{symbols}],"probabilities":[[{row}]]}}"#);
        folder.write(
            "null.json",
            format!(r#"{{"format":1,"states":["s"],"start":[1],"transitions":[[1]],"emissions":[{part}]}}"#),
        );
        let table = folder.run("score promoter.json x.fa --against null.json");
        let null = f64::ln(0.4 * 0.4 * 0.3 * 0.6 * 0.2);
        assert_close(&numbers(&table, "log_odds"), &[numbers(&table, "log_likelihood")[0] - null, 0.0]);
        assert_eq!(column(&table, "length"), ["5", "0"]);
    }
}

#[test]
fn all_paths_add_up_to_the_likelihood() {
    let folder = Folder::new();
    let score = folder.run("score umbrella.json umbrella.csv --best-path");
    let paths: Vec<f64> = numbers(&folder.run("decode umbrella.json umbrella.csv --top 99"), "log_probability");
    assert_eq!(paths.len(), 32 * 5);
    assert_close(&paths[..1], &numbers(&score, "best_path"));
    assert_close(&[paths.iter().step_by(5).map(|log| log.exp()).sum::<f64>().ln()], &numbers(&score, "log_likelihood"));
    assert_eq!(folder.run("decode cpg.json Z69719.fa --beam 999"), folder.run("decode cpg.json Z69719.fa"));
}

#[test]
fn drawn_paths_follow_the_posterior_and_the_seed() {
    let folder = Folder::new();
    let draw = |seed| folder.run(&format!("sample umbrella.json --given umbrella.csv --paths 4000 --seed {seed}"));
    let drawn = draw(1);
    assert!(drawn.starts_with("sequence\tpath\tposition\tstate\n") && drawn == draw(1) && drawn != draw(2));
    let rainy = column(&drawn, "state").into_iter().skip(2).step_by(5).filter(|state| *state == "rain").count();
    assert!((rainy as f64 / 4000.0 - 0.3075).abs() < 0.03);
}

#[test]
fn filter_meets_posterior_and_score() {
    let folder = Folder::new();
    let run = |command: &str| folder.run(&format!("{command} casino.json rolls.csv --by game"));
    let (lagged, smoothed) = (run("filter --lag 150 --keep die"), run("posterior --keep die"));
    assert_close(&numbers(&lagged, "loaded"), &numbers(&smoothed, "loaded"));
    for name in ["sequence", "position", "die"] {
        assert_eq!(column(&run("filter --lag 7 --keep die"), name), column(&smoothed, name));
    }
    let filtered = run("filter --predictive");
    assert_close(&numbers(&run("filter"), "loaded"), &numbers(&filtered, "loaded"));
    let sums: Vec<f64> = numbers(&filtered, "log_predictive").chunks(150).map(|game| game.iter().sum()).collect();
    assert_close(&sums, &numbers(&run("score"), "log_likelihood"));
    let later = |loaded: f64| 1.0 / 3.0 + (loaded - 1.0 / 3.0) * 0.85f64.powi(10);
    let expected: Vec<f64> = numbers(&filtered, "loaded").into_iter().map(later).collect();
    assert_close(&numbers(&run("filter --ahead 10"), "loaded"), &expected);
}

#[test]
fn a_matrix_of_log_likelihoods_stands_in_for_the_emissions() {
    let folder = Folder::new();
    let row = |[dry, rain]: [f64; 2]| format!("{},{}\n", dry.ln(), rain.ln());
    let (seen, none) = (row([0.2, 0.9]), row([0.8, 0.1]));
    folder.write("logs.csv", format!("dry,rain\n{seen}{seen}{none}{seen}{seen}"));
    for (command, name) in [("score", "log_likelihood"), ("posterior", "rain"), ("filter", "rain")] {
        let expected = numbers(&folder.run(&format!("{command} umbrella.json umbrella.csv")), name);
        assert_close(
            &numbers(&folder.run(&format!("{command} umbrella.json logs.csv --log-likelihoods")), name),
            &expected,
        );
    }
}

#[test]
fn kept_text_neither_breaks_a_row_nor_hides_a_column() {
    let folder = Folder::new();
    folder.write("x.csv", "state,seen\n\"a\tb\nc\",umbrella\n");
    assert_eq!(
        folder.run("decode umbrella.json x.csv --keep state"),
        "sequence\tposition\tstate\tstate.1\nx\t1\train\t\"a\tb\nc\"\n"
    );
}
