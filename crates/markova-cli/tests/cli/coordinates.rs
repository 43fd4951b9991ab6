//! Tables with coordinates, in every command that speaks of positions.

use crate::{Folder, column};

const BINS: &str = "chrom\tstart\tend\tx\nchr1\t1000\t2000\t0\nchr1\t2000\t3000\t0\nchr1\t5000\t6000\t0\n\
                    chr1\t5900\t7000\t9\nchr2\t100\t200\t9\n";
const SEGMENTS: &str = "chr1\t1000\t6000\tlo\nchr1\t5900\t7000\thi\nchr2\t100\t200\thi\n";
const AT: &str = "bins.tsv --by chrom --at start,end";

fn folder() -> Folder {
    let folder = Folder::new();
    let model = r#"{"format": 1, "states": ["lo", "hi"], "start": [0.5, 0.5], "transitions": [[0.9, 0.1], [0.1, 0.9]],
        "emissions": [{"family": "gaussian", "columns": ["x"], "means": [0, 9], "variances": [1, 1]}]}"#;
    folder.write("m.json", model);
    folder.write("bins.tsv", BINS);
    folder.write("points.csv", "pos,x\n101,0\n150,0\n900,9\n905,9\n");
    folder.write("segments.bed", SEGMENTS);
    folder
}

#[test]
fn segments_run_from_their_first_row_to_their_last() {
    let folder = folder();
    let bed = |input: &str| folder.run(&format!("decode m.json {input} --format bed"));
    assert_eq!(bed(AT), SEGMENTS);
    assert_eq!(bed(&format!("{AT} --method posterior")), SEGMENTS);
    assert_eq!(bed(&format!("{AT} --beam 2")), SEGMENTS);
    assert_eq!(bed(&format!("{AT} --min-length 1101")), "chr1\t1000\t6000\tlo\n");
    assert_eq!(bed("points.csv --at pos"), "points\t100\t150\tlo\npoints\t899\t905\thi\n");
    assert_eq!(bed("points.csv --bin 200 --sequence chr1"), "chr1\t0\t400\tlo\nchr1\t400\t800\thi\n");
    assert_eq!(bed("points.csv --at rows"), "points\t0\t2\tlo\npoints\t2\t4\thi\n");
    folder.write("bins.bedgraph", BINS.split_once('\n').unwrap().1);
    assert_eq!(bed("bins.bedgraph"), SEGMENTS);

    let rows = folder.run(&format!("decode m.json {AT} --min-length 1100 --keep start"));
    assert_eq!(column(&rows, "start"), ["1000", "2000", "5000", "5900"]);
}

#[test]
fn a_track_has_values_only_where_there_are_rows() {
    let folder = folder();
    let track = format!("posterior m.json {AT} --format bedgraph --only hi");
    let intervals =
        |text: &str| text.lines().map(|line| line.rsplit_once('\t').unwrap().0.to_owned()).collect::<Vec<_>>();
    assert_eq!(intervals(&folder.run(&track)), intervals(BINS)[1..]);
    let rounded = "chr1\t1000\t3000\t0.0\nchr1\t5000\t6000\t0.0\nchr1\t5900\t7000\t1.0\nchr2\t100\t200\t1.0\n";
    assert_eq!(folder.run(&format!("{track} --digits 2")), rounded);
}

#[test]
fn row_numbers_never_pass_for_coordinates() {
    let folder = folder();
    folder.write("plain.csv", "x\n0\n");
    for command in [
        "decode m.json bins.tsv --by chrom --format bed",
        "decode m.json plain.csv bins.tsv --format bed",
        "posterior m.json bins.tsv --by chrom --format bedgraph --only hi",
        "fit bins.tsv --by chrom --emit gaussian:x --labels segments.bed -o out.json",
    ] {
        assert!(folder.fail(command).contains("--at start,end"), "{command}");
    }
    assert!(folder.fail("decode cpg.json Z69719.fa --bin 200").contains("for tables"));
}

#[test]
fn a_row_takes_the_label_at_its_middle() {
    let folder = folder();
    folder.write("bins.tsv", "start\tend\tx\n0\t1000\t1\n100\t200\t20\n1000\t2000\t3\n2000\t3000\t40\n3000\t4000\t8\n");
    folder.write("marks.bed", "chr1\t0\t300\thi\nchr1\t1900\t3100\thi\n");
    folder.run("fit bins.tsv --at start,end --sequence chr1 --emit poisson:x --labels marks.bed -o out.json");
    let model: serde_json::Value = serde_json::from_str(&folder.read("out.json")).unwrap();
    assert_eq!(model["states"], serde_json::json!(["background", "hi"]));
    let rates = model["emissions"][0]["rates"].to_string();
    assert_eq!(rates.replace(['[', ']'], ""), "4,30");
}

#[test]
fn plots_are_drawn_along_the_coordinates() {
    let folder = folder();
    let ticks = |options: &str| {
        let svg = folder.run(&format!("plot m.json {options}"));
        let picture = roxmltree::Document::parse(&svg).unwrap();
        let numbers = picture.descendants().filter_map(|node| node.text()?.trim().replace(',', "").parse().ok());
        let positions: Vec<u64> = numbers.filter(|&number| number > 50).collect();
        [*positions.iter().min().unwrap(), *positions.iter().max().unwrap()]
    };
    assert_eq!(ticks(AT), [2000, 7000]);
    assert_eq!(ticks(&format!("{AT} --region chr1:5,000-5,800")), [5000, 5800]);
    assert_eq!(ticks("points.csv --bin 1000000 --region 1,000,000-3,000,000"), [1_000_000, 3_000_000]);
    assert!(folder.fail(&format!("plot m.json {AT} --region chr1:1-5")).contains("start at position 1001"));
    assert!(folder.fail(&format!("plot m.json {AT} --region chr2:201-")).contains("only 200"));
}
