//! Rates, durations, copying, profiles and trees from the command line.

use crate::{Folder, column, numbers, repository};

const JOBS: [(&str, &str); 5] = [
    ("disease.json", "visits.csv --by patient"),
    ("sleep.json", "sleep.csv"),
    ("copying.json", "haplotypes.csv"),
    ("conservation.json", "alignment.fa"),
    ("family.hmm", "members.fa"),
];

fn folder() -> Folder {
    let folder = Folder::new();
    for name in ["family.hmm", "members.fa"] {
        std::fs::copy(repository().join("examples/data/profile").join(name), folder.path(name)).unwrap();
    }
    folder
}

#[test]
fn scores_are_those_of_hmmer_and_phastcons() {
    let folder = folder();
    // From HMMER 3.3.2: `hmmsearch --max --nonull2`.
    let wanted = [58.7, 86.7, 80.4, 62.6, 84.5, 93.7, 71.6, 71.9, 67.0, 56.1, 85.2, 89.9];
    let bits = numbers(&folder.run("score family.hmm members.fa"), "bits");
    assert!(bits.len() == 12 && bits.iter().zip(wanted).all(|(got, wanted)| (got - wanted).abs() <= 0.05), "{bits:?}");
    // From `phastCons --transitions 0.015,0.005 --rho 0.2`.
    assert!(
        (numbers(&folder.run("score conservation.json alignment.fa"), "log_likelihood")[0] + 3119.836).abs() < 1e-4
    );
    let elements = folder.run("decode conservation.json alignment.fa --only conserved");
    assert_eq!(elements, "alignment\t408\t473\tconserved\nalignment\t774\t798\tconserved\n");
}

#[test]
fn every_command_takes_every_model() {
    let folder = folder();
    for (model, input) in JOBS.into_iter().chain([("lineage.json", "lineage.csv --tree cell,mother")]) {
        let total =
            |model: &str| numbers(&folder.run(&format!("score {model} {input}")), "log_likelihood").iter().sum::<f64>();
        for (iterations, check) in [(0, f64::eq as fn(&f64, &f64) -> bool), (3, f64::gt)] {
            folder.run(&format!("fit {input} --from {model} --iterations {iterations} -o saved.json"));
            assert!(check(&total("saved.json"), &total(model)), "{model} after {iterations} iterations");
        }
        let rows = column(&folder.run(&format!("posterior {model} {input}")), "position").len();
        assert_eq!(column(&folder.run(&format!("sample {model} --given {input}")), "position").len(), rows);
        assert!(folder.run(&format!("show {model}")).contains("states"));
        for picture in [format!("plot {model}"), format!("plot {model} {input}")] {
            let svg = folder.run(&picture);
            assert!(roxmltree::Document::parse(&svg).is_ok() && !svg.contains("NaN"), "{picture}");
        }
    }
}

#[test]
fn a_filter_ends_at_the_posterior() {
    let folder = folder();
    for (model, input) in &JOBS[..4] {
        let last_value = |command: &str| -> f64 {
            folder.run(&format!("{command} {model} {input}")).trim_end().rsplit('\t').next().unwrap().parse().unwrap()
        };
        assert!((last_value("filter") - last_value("posterior")).abs() < 1e-10, "{model}");
    }
}

#[test]
fn a_fault_is_named_with_its_place() {
    let folder = folder();
    let tree = "score lineage.json x --tree cell,mother";
    let profile = folder.read("family.hmm");
    let phylogeny = folder.read("conservation.json");
    let cycle = r#"{"format": 1, "states": ["a"], "silent": ["p", "q"], "start": {"a": 1},
        "transitions": {"a": {"p": 1}, "p": {"q": 1}, "q": {"p": 0.5, "a": 0.5}}}"#;
    for (command, text, wanted) in [
        (tree, "cell,mother,marker\na,,1\nb,z,2\n".to_owned(), ["row 2", "\"z\""]),
        (tree, "cell,mother,marker\na,,1\na,a,2\n".to_owned(), ["rows 1 and 2", "\"a\""]),
        (tree, "cell,mother,marker\na,,1\nb,c,2\nc,b,2\n".to_owned(), ["row 2", "cycle"]),
        ("score disease.json x", "years,result\n2,negative\n1,negative\n".to_owned(), ["position 2", "sort"]),
        ("score disease.json x", "years,result\n2,negative\nNA,negative\n".to_owned(), ["position 2", "missing"]),
        ("show x", cycle.to_owned(), ["\"p\"", "\"q\""]),
        ("show x", profile[..profile.len() / 2].to_owned(), ["line", "again"]),
        ("show x", profile.replacen("1.17841", "0.17841", 1), ["line 21", "node 1 sum to"]),
        ("show x", profile.repeat(2), ["line 202", "hmmfetch"]),
        ("show x", phylogeny.replace("rat:0.08)", "rat:0.08"), ["tree", "character"]),
        ("score conservation.json x", ">human\nAC\n>mouse\nAC\n>rat\nA\n>cow\nAC\n".to_owned(), ["x", "\"rat\""]),
        ("score conservation.json x", ">human\nAC\n>mouse\nAC\n>cow\nAC\n".to_owned(), ["x", "\"rat\""]),
    ] {
        folder.write("x", text);
        let message = folder.fail(command);
        assert!(wanted.iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn a_row_without_a_result_is_no_time_of_death() {
    let folder = folder();
    folder.write("x.csv", "years,result\n0,negative\n5,NA\n");
    let (well, ill) = ((-0.23_f64 * 5.0).exp(), (-0.25_f64 * 5.0).exp());
    let dead = 1.0 - well - 0.2 * (well - ill) / 0.02;
    assert!((numbers(&folder.run("posterior disease.json x.csv"), "dead")[1] - dead).abs() < 1e-12);
    assert!((numbers(&folder.run("score disease.json x.csv"), "log_likelihood")[0] - 0.95_f64.ln()).abs() < 1e-12);

    // A label makes it one.
    folder.write("x.csv", "years,result,known\n0,negative,\n5,NA,dead\n");
    let fit = "fit x.csv --from disease.json --labels known --iterations 0 -o y.json --history h.tsv";
    folder.run(fit);
    let density = well * 0.03 + 0.2 * (well - ill) / 0.02 * 0.25;
    assert!((numbers(&folder.read("h.tsv"), "log_likelihood")[0] - (0.95 * density).ln()).abs() < 1e-12);
    // A blank row before it changes nothing.
    folder.write("x.csv", "years,result,known\n0,negative,\n2,NA,\n5,NA,dead\n");
    folder.run(fit);
    assert!((numbers(&folder.read("h.tsv"), "log_likelihood")[0] - (0.95 * density).ln()).abs() < 1e-12);
}

#[test]
fn a_profile_keeps_its_domains_whole_and_its_background() {
    let folder = folder();
    assert_eq!(folder.run("decode family.hmm members.fa --method posterior").lines().count(), 12);
    folder.run("fit members.fa --from family.hmm --iterations 3 -o trained.json");
    let [before, after] = ["family.hmm", "trained.json"].map(|model| {
        let table = folder.run(&format!("score {model} members.fa"));
        numbers(&table, "log_likelihood")[0] - numbers(&table, "bits")[0] * std::f64::consts::LN_2
    });
    assert!((before - after).abs() < 1e-9, "the null model went from {before} to {after}");
}

#[test]
fn long_alleles_are_sampled_whole() {
    let folder = folder();
    folder.write("x.csv", "pos,h1,h2,h3,h4\n1,ACGTACGTA,ACGTACGTA,ACGTACGTA,ACGTACGTA\n");
    let sample = folder.run("sample copying.json --covariates x.csv");
    assert_eq!(["query", "h4"].map(|name| column(&sample, name)[0]), ["ACGTACGTA"; 2]);
}

#[test]
fn odds_need_the_same_rows_of_an_alignment() {
    let folder = folder();
    assert!(folder.fail("score conservation.json alignment.fa --against promoter.json").contains("same leaves"));
    assert_eq!(
        numbers(&folder.run("score conservation.json alignment.fa --against conservation.json"), "log_odds"),
        [0.0]
    );
}
