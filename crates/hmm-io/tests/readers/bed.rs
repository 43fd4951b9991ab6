use hmm_io::{Interval, Line, NumberedLines, read_bed};

use crate::{assert_says, input};

fn bed(text: &str) -> Result<Vec<Interval>, String> {
    read_bed(input("t", text).unwrap()).map_err(|error| error.to_string())
}

#[test]
fn every_saved_form_reads_like_the_clean_file() {
    for form in [
        "chr1\t0\t100000\tgene\t0\t-\n",
        "browser hide all\ntrack name=x\n# note\n\nchr1 0  100000 gene 0 -",
        "\u{feff}chrom\tchromStart\tchromEnd\r\nchr1\t0.0\t1e+05\tgene\t.\t-\t1\t2\r\n",
        "chr1\t0\t100000\tgene 0 -\n",
        "chr1\t0\t100000 gene 0 -\n",
        "chr1\t\t0\t\t100000\t\tgene\t\t0\t\t-\n",
        "chr1\t0\t100000\t\tgene\t0\t-1\n",
        "0\t1\t2\t3\t4\t5\nchr1\t0\t100000\tgene\t0\t-1.0\n",
        "\t0\t1\t2\t3\t4\t5\n0\tchr1\t0\t100000\tgene\t0\t-\n",
        "\tchrom\tstart\tend\tname\tstrand\n7\tchr1\t0\t100000\tgene\t-\n",
        "\"V1\" \"V2\" \"V3\" \"V4\" \"V5\" \"V6\"\n\"1\" \"chr1\" 0 1e+05 \"gene\" 0 \"-\"\n",
        "\"\"\t\"chr\"\t\"start\"\t\"end\"\t\"name\"\t\"strand\"\n\"1\"\t\"chr1\"\t0\t1e+05\t\"gene\"\t\"-\"\n",
        "chr1\t0\t100000\tgene\t0\t-\t0\t0\t0\t1\t100000,\t0,\n",
    ] {
        let [Interval { sequence, range, name, strand, .. }] = &bed(form).unwrap()[..] else { panic!("{form:?}") };
        assert_eq!((&**sequence, range, name.as_deref(), *strand), ("chr1", &(0..100_000), Some("gene"), Some('-')));
    }
    assert_eq!(bed("track\t1\t2\tCpG: 30\n").unwrap()[0].name.as_deref(), Some("CpG: 30"));
    assert_eq!(bed("\"s\" 1 2 \"CpG: 30\" 0 \"+\"\n").unwrap()[0].name.as_deref(), Some("CpG: 30"));
}

fn places(text: &str) -> String {
    let place = |interval: &Interval| {
        format!("{}:{:?}{}", interval.sequence, interval.range, interval.strand.unwrap_or(' ')).trim().to_owned()
    };
    bed(text).map_or_else(|error| error, |intervals| intervals.iter().map(place).collect::<Vec<_>>().join(" "))
}

#[test]
fn row_numbers_are_not_sequences() {
    assert_eq!(places("\tchrom\tstart\tend\n0\t1\t40\t60\n1\t1\t400\t600\n"), "1:40..60 1:400..600");
    assert_eq!(places("chrom start end\n1 2 40 60\n"), "2:40..60");
    assert_says(&places("0\t1\t40\t60\n1\t1\t400\t600\n"), &["line 1", "row number"]);
    assert_says(&places("0\tchr1\t40\t60\n"), &["line 1", "index=False"]);
    assert_eq!(places("1\t1\t40\t60\n1\t50\t60\t70\n"), "1:1..40 1:50..60");
    assert_says(&places("0\t1\t2\n0\t5\t9\n"), &["line 1", "header or an interval"]);
}

#[test]
fn the_sixth_column_is_a_strand_on_every_line_or_on_none() {
    assert_eq!(places("s 0 1 x 0 1\ns 1 2 x 0 -1\ns 2 3 x 0 .\n"), "s:0..1+ s:1..2- s:2..3");
    assert_eq!(places("s 0 1 x 0 1\ns 1 2 x 0 2\n"), "s:0..1 s:1..2");
    assert_says(&places("s 0 1 x 0 +\ns 1 2 x 0 minus\n"), &["line 2", "\"minus\" is no strand"]);
}

#[test]
fn a_line_of_bed12_is_its_blocks() {
    assert_eq!(places("s 10 22 g 0 - 10 22 0 2 4,4 0,8"), "s:10..14- s:18..22-");
    assert_eq!(places("s 10 22 m 5 + 10 22 255,0,0 30 50.0 15"), "s:10..22+");
    assert_says(&places("s 10 22 g 0 - 10 22 0 3 4,4 0,8"), &["3 blocks", "2 sizes"]);
    assert_says(&places("s 10 22 g 0 - 10 22 0 2 4,4 10,18"), &["pass the end"]);
}

#[test]
fn faults_name_the_line() {
    assert_says(&bed("a\t1\t2\na\t5\t3\n").unwrap_err(), &["line 2", "after the end"]);
    assert_says(&bed("a\t-1\t2\n").unwrap_err(), &["line 1", "\"-1\""]);
    assert_says(&bed("a\t1.5\t2\n").unwrap_err(), &["\"1.5\""]);
    assert_says(&bed("chrom start end\na 1 2\nTotal 1 2\n").unwrap_err(), &["line 3", "totals"]);
    assert_says(&bed("a,1,2\n").unwrap_err(), &["not BED"]);
}

#[test]
fn written_text_stays_in_its_cell_and_numbers_read_back() {
    let mut text = Vec::new();
    Line::new(&mut text).texts(["a\tb\nc", "\"", ""]).numbers([f64::NEG_INFINITY, -0.0, 0.1 + 0.2, 5e-324]).end();
    assert_eq!(str::from_utf8(&text).unwrap(), "\"a\tb\nc\"\t\"\"\"\"\t\t-inf\t0.0\t0.30000000000000004\t5e-324\n");
    text.clear();
    Line::bed(&mut text).texts(["a\tb\nc", "\"a", "b\"1"]).end();
    assert_eq!(str::from_utf8(&text).unwrap(), "a\\tb\\nc\t\"a\tb\"1\n");
}

#[test]
fn numbered_lines_are_those_that_are_formatted_afresh() {
    let names = (0..70).map(|length| "9".repeat(length)).chain(["a\t\"9".to_owned()]);
    for (name, first) in names.flat_map(|name| [0, 95, 999, 99_999_990].map(|first| (name.clone(), first))) {
        let mut rows = NumberedLines::rows(&name, Some(9), first);
        let mut intervals = NumberedLines::bed(&name, first);
        let mut counted = Vec::new();
        let mut afresh = Vec::new();
        for at in first..first + 120 {
            rows.start(&mut counted).text("\"").end();
            intervals.start(&mut counted).text("\"").end();
            Line::new(&mut afresh).text(&name).count(9).count(at).text("\"").end();
            Line::bed(&mut afresh).text(&name).count(at).count(at + 1).text("\"").end();
        }
        assert_eq!(counted, afresh, "{name} {first}");
    }
}

#[test]
fn many_numbered_lines_of_numbers_are_those_written_one_by_one() {
    let numbers: Vec<f64> = (0..3 * 1100).map(|at| 1.0 / f64::from(1 + at)).collect();
    let (mut text, mut expected) = (Vec::new(), String::new());
    NumberedLines::bed("chr", 0).write_numbers(&mut text, 3, &numbers);
    for (at, [a, b, c]) in numbers.as_chunks().0.iter().enumerate() {
        expected += &format!("chr\t{at}\t{}\t{a:?}\t{b:?}\t{c:?}\n", at + 1);
    }
    assert_eq!(String::from_utf8(text).unwrap(), expected);
}
