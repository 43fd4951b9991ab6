//! `markova plot`

use crate::{Folder, column};

/// All the text of a picture, which must be well-formed XML.
#[track_caller]
pub fn texts(svg: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(svg).unwrap();
    assert!(!svg.contains("NaN") && document.root_element().has_tag_name("svg"));
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.filter_map(|node| Some(node.text()?.trim().to_owned())).collect()
}

#[track_caller]
fn assert_says(svg: &str, expected: &[&str]) {
    let texts = texts(svg);
    expected.iter().for_each(|words| assert!(texts.iter().any(|text| text == words), "{words}: {texts:?}"));
}

#[test]
fn the_ribbon_shows_the_decoded_path() {
    let folder = Folder::new();
    // 870 pixels for 145 positions: 6 each, from x = 90.
    let svg = folder.run("plot casino.json rolls.csv --by game --region second:6-150");
    assert_says(&svg, &["position in second", "fair", "loaded", "probability", "symbol"]);
    let document = roxmltree::Document::parse(&svg).unwrap();
    let ribbon = document.descendants().filter(|node| node.attribute("height") == Some("22"));
    let drawn = ribbon.flat_map(|node| {
        let label = if node.attribute("fill") == Some("#0072B2") { "fair" } else { "loaded" };
        std::iter::repeat_n(label, node.attribute("width").unwrap().parse::<usize>().unwrap() / 6)
    });
    assert_eq!(
        drawn.collect::<Vec<_>>(),
        column(&folder.run("decode casino.json rolls.csv --by game"), "state")[155..]
    );
}

#[test]
fn a_long_sequence_is_binned_and_a_short_feature_stays_visible() {
    let folder = Folder::new();
    let desert = "ATATTTAA".repeat(40_000);
    folder.write("long.fa", format!(">a:1\n{desert}{}{}{desert}\n", "GC".repeat(15), "N".repeat(90_000)));
    let svg = folder.run("plot promoter.json long.fa --region a:1");
    assert_says(&svg, &["G+C (%)", "600,000", "promoter"]);
    assert!(svg.len() < 100_000);
    let document = roxmltree::Document::parse(&svg).unwrap();
    let marks = document.descendants().filter(|node| node.attribute("fill") == Some("#0072B2"));
    let marks: Vec<_> =
        marks.filter(|node| node.attribute("width") == Some("1")).map(|node| node.attribute("x")).collect();
    assert_eq!(marks, [Some("471")], "320,000 of 730,030 positions along 870 pixels");
    assert_says(&folder.run("plot promoter.json long.fa --region a:1:330,000-330,010"), &["330,000"]);
}

#[test]
fn names_stay_text() {
    let folder = Folder::new();
    let model = r#"{"format": 1, "states": ["<script>&\"", "b]]>"], "start": [0.5, 0.5], "end": [0.1, 0.1],
        "transitions": [[0.8, 0.1], [0.1, 0.8]], "emissions": [
        {"family": "gaussian", "columns": ["<x>"], "means": [[0], [3]], "variances": [[1], [1e-6]]},
        {"family": "poisson", "columns": ["n&"], "rates": [[0], [30]]},
        {"family": "categorical", "columns": ["s"], "symbols": ["</a>", "é"], "probabilities": [[1, 0], [0.5, 0.5]]}]}"#;
    folder.write("odd.json", model);
    folder.write("a&b.csv", "<x>,n&,s\n0.5,0,</a>\nNA,28,é\n3,NA,NA\n");
    for arguments in ["plot odd.json --title <b>\u{1}", "plot odd.json a&b.csv --title <b>\u{1}"] {
        assert_says(&folder.run(arguments), &["<script>&\"", "b]]>", "<x>", "n&", "</a>", "<b>\\u{1}"]);
    }
}

#[test]
fn a_model_shows_its_numbers_and_a_history_its_fits() {
    let folder = Folder::new();
    assert_says(&folder.run("plot umbrella.json"), &["umbrella", "from", "to", "(start)", "0.70", "0.90"]);
    folder.write("history.tsv", "states\titeration\tlog_likelihood\n1\t0\t-9\n2\t0\t-8\n2\t1\t-5\n2\t2\t-5\n");
    assert_says(&folder.run("plot --history history.tsv"), &["1 state", "2 states", "iteration", "log-likelihood"]);
    assert!(folder.fail("plot --history rolls.csv").contains("fit --history"));
}

#[test]
fn a_bad_region_names_the_remedy_and_writes_nothing() {
    let folder = Folder::new();
    let fail =
        |region: &str| folder.fail(&format!("plot casino.json rolls.csv --by game -o out.svg --region {region}"));
    assert!(fail("third").contains("such as \"first\""));
    assert!(fail("second:151-160").contains("only 150 positions"));
    assert!(fail("0-5").contains("counted from 1") && fail("first:9-5").contains("START at most END"));
    assert!(!folder.path("out.svg").exists());
}
