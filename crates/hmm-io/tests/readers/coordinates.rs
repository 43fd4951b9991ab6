//! Tables whose rows lie on a genome.

use std::ops::Range;

use hmm_io::{Batch, Coordinates, TableOptions, collect};

use crate::{assert_says, input, numeric, read, shown, with};

fn at_intervals() -> TableOptions {
    with(|o| o.coordinates = Some(Coordinates::Interval { start: "start".into(), end: "end".into() }))
}

fn batch(name: &str, text: &str, options: &TableOptions) -> Batch {
    collect([input(name, text)], &[numeric(Some("x"))], options).unwrap()
}

fn rows(batch: &Batch) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    for piece in batch.pieces() {
        rows.extend((0..piece.range.len()).map(|row| batch.interval(piece, row..row + 1)));
    }
    rows
}

#[test]
fn rows_get_their_intervals() {
    let text = "start,end,x\n10,20,1\n15,1e+05,2\n200000.0,200001,3\n";
    let intervals = batch("t", text, &at_intervals());
    assert_eq!(rows(&intervals), [10..20, 15..100_000, 200_000..200_001]);
    let piece = &intervals.pieces()[0];
    assert_eq!(intervals.interval(piece, 0..3), 10..200_001);
    assert_eq!(intervals.covered(piece, 0..3).collect::<Vec<_>>(), [10..100_000, 200_000..200_001]);
    for (coordinates, expected) in [
        (Coordinates::Position("start".into()), [9..10, 14..15, 199_999..200_000]),
        (Coordinates::Bins(200.try_into().unwrap()), [0..200, 200..400, 400..600]),
        (Coordinates::Rows, [0..1, 1..2, 2..3]),
    ] {
        assert_eq!(rows(&batch("t", text, &with(|o| o.coordinates = Some(coordinates)))), expected);
    }
    assert_eq!(read(text, &[numeric(None)], &at_intervals()), "t: 1 2 3");
}

#[test]
fn bad_coordinates_are_refused_at_their_cell() {
    for (rows, parts) in [
        ("a,5,9,1\na,4,9,1\n", &["line 3", "sort"][..]),
        ("a,5,9,1\nb,10,19,1\n", &["line 3", "--by chrom"]),
        ("a,9,9,1\n", &["line 2", "half-open"]),
        ("a,-1,9,1\n", &["\"start\"", "whole numbers"]),
        ("a,1,2.5,1\n", &["\"end\"", "whole numbers"]),
        ("a,1,1e30,1\n", &["\"end\"", "1e15"]),
        ("a,NA,9,1\n", &["missing"]),
    ] {
        assert_says(&read(format!("chrom,start,end,x\n{rows}"), &[numeric(Some("x"))], &at_intervals()), parts);
    }
    let at = |coordinates| read("pos,x\n0,1\n", &[numeric(Some("x"))], &with(|o| o.coordinates = Some(coordinates)));
    assert_says(&at(Coordinates::Position("pos".into())), &["line 2", "from 1"]);
    assert_says(&at(Coordinates::Bins(std::num::NonZeroUsize::MAX)), &["limit", "--bin"]);
}

#[test]
fn row_numbers_do_not_pass_for_coordinates() {
    for (header, remedy) in
        [("chromStart,chromEnd", "--at chromStart,chromEnd"), ("POS,y", "--at POS"), ("position,y", "--at position")]
    {
        let text = format!("{header},x\n100,200,1\n");
        let refusal = batch("t", &text, &TableOptions::default()).require_stated_coordinates().unwrap_err();
        assert_says(&refusal.to_string(), &[remedy, "--at rows"]);
        batch("t", &text, &with(|o| o.coordinates = Some(Coordinates::Rows))).require_stated_coordinates().unwrap();
    }
    batch("t", "position,x\n1,5\n2,5\n1,5\n", &TableOptions::default()).require_stated_coordinates().unwrap();
}

#[test]
fn bedgraph_is_read_as_it_is() {
    let lines = "chr1\t0\t100\t0.5\nchr1\t300\t400\t2\nchr2\t50\t60\t-1\n";
    let with_track =
        format!("browser position chr1:1-9\ntrack type=bedGraph name=\"a b\"\n{}", lines.replace('\t', " "));
    for (name, text) in [("t.bedGraph", lines), ("t.bdg.gz", lines), ("stdin", &with_track)] {
        for field in [numeric(None), numeric(Some("log2"))] {
            let batch = collect([input(name, text)], &[field], &TableOptions::default()).unwrap();
            assert_eq!(shown(&batch), "chr1: 0.5 2 | chr2: -1");
            assert_eq!(rows(&batch), [0..100, 300..400, 50..60]);
        }
    }
    let in_bins = with(|o| o.coordinates = Some(Coordinates::Bins(100.try_into().unwrap())));
    assert_says(&read(&with_track, &[numeric(None)], &in_bins), &["bedGraph", "--bin"]);
    let mixed = collect([input("t.bg", lines), input("u", "x\n1\n")], &[numeric(None)], &TableOptions::default());
    assert_says(&mixed.unwrap_err().to_string(), &["coordinates"]);
}

#[test]
fn bedgraph_is_strict_and_wiggle_is_refused() {
    let sections = "browser pack genes\n#bedGraph section\nchr1\t0\t9\t1\n#chr2\t0\t9\t7\nchr2  0 9 2\n";
    assert_eq!(shown(&batch("t.bg", sections, &TableOptions::default())), "chr1: 1 | chr2: 2");
    let refusal =
        |name, text| collect([input(name, text)], &[numeric(None)], &TableOptions::default()).unwrap_err().to_string();
    assert_says(&refusal("t.bg", "chr1\t0\t9\t1\t5\n"), &["line 1", "5 cell", "bedGraph"]);
    for text in ["fixedStep chrom=chr1 start=1 step=9\n0\n", "track type=wiggle_0\nvariableStep chrom=chr1\n5 1\n"] {
        assert_says(&refusal("t", text), &["wiggle", "bedGraph"]);
    }
}

#[test]
fn chromhmm_files_are_read_as_they_are() {
    let marks = batch("K562_chr11_binary.txt", "K562\tchr11\nCTCF\tx\n0\t1\n1\t2\n0\t0\n", &TableOptions::default());
    assert_eq!(shown(&marks), "chr11: 1 NaN 0");
    assert!(marks.notes().is_empty());
    assert_says(&marks.require_stated_coordinates().unwrap_err().to_string(), &["--bin 200"]);
    assert_eq!(shown(&batch("own_binary.txt", "t\tx\n0\t1\n1\t2\n", &TableOptions::default())), "own_binary: 1 2");
}
