use hmm_io::{Interval, Line, read_bed};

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
    ] {
        let [Interval { sequence, range, name, strand, .. }] = &bed(form).unwrap()[..] else { panic!("{form:?}") };
        assert_eq!((&**sequence, range, name.as_deref(), *strand), ("chr1", &(0..100_000), Some("gene"), Some('-')));
    }
    assert_eq!(bed("track\t1\t2\tCpG: 30\n").unwrap()[0].name.as_deref(), Some("CpG: 30"));
}

#[test]
fn faults_name_the_line() {
    assert_says(&bed("a\t1\t2\na\t5\t3\n").unwrap_err(), &["line 2", "after the end"]);
    assert_says(&bed("a\t-1\t2\n").unwrap_err(), &["line 1", "\"-1\""]);
    assert_says(&bed("a\t1.5\t2\n").unwrap_err(), &["\"1.5\""]);
    assert_says(&bed("a,1,2\n").unwrap_err(), &["not BED"]);
}

#[test]
fn written_text_stays_in_its_cell_and_numbers_read_back() {
    let mut text = Vec::new();
    Line::new(&mut text).texts(["a\tb\nc", "\"", ""]).numbers([f64::NEG_INFINITY, -0.0, 0.1 + 0.2, 5e-324]).end();
    assert_eq!(str::from_utf8(&text).unwrap(), "a\\tb\\nc\t\"\"\"\"\t\t-inf\t0.0\t0.30000000000000004\t5e-324\n");
}
