//! Where a table starts, and whether its first line and its first cells are names.

use hmm_io::{Content, Decimal, Field, Input, TableOptions, collect};
use hmm_model::Alphabet;

use crate::{assert_says, column_x, numeric, only_column, read, shown, with, words};

fn names(list: &str) -> TableOptions {
    with(|o| o.names = list.split(',').map(str::to_owned).collect())
}

#[test]
fn row_numbers_are_never_part_of_a_number() {
    for (text, delimiter) in [("x\n1 110\n2 100\n3 120\n", b' '), ("x\n1,110\n2,100\n3,120\n", b',')] {
        assert_says(&column_x(text), &["line 2", "--row-names", "--delimiter"]);
        for options in [with(|o| o.row_names = Some(true)), with(|o| o.delimiter = Some(delimiter))] {
            assert_eq!(read(text, &[numeric(None)], &options), "t: 110 100 120");
        }
    }
    assert_eq!(read("x\n1,5\n2,5\n", &[numeric(None)], &with(|o| o.decimal = Some(Decimal::Comma))), "t: 1.5 2.5");
    assert_eq!(read("x\n1 110\n2 100\n", &[numeric(None)], &with(|o| o.row_names = Some(false))), "t: 1110 2100");
    assert_eq!(column_x("x\n1 0\n2 10\n"), "t: 0 10");
    assert_says(&column_x("x\n7 110\n3 100\n"), &["line 2", "--delimiter space"]);
    assert_says(&read("1,0\n2,10\n", &[numeric(None)], &names("x")), &["line 1", "--row-names"]);
    assert_says(&only_column("110 120 130 140 150\n"), &["5 columns", "one value on each line"]);
    assert_says(&only_column("x y\n1 2\n2 4\n"), &["--delimiter space"]);
}

#[test]
fn a_spare_delimiter_is_no_row_name() {
    assert_eq!(column_x("x,t\n0.5,1,\n2,2,\n"), "t: 0.5 2");
    let text = "t,x\n1,0.5,\n2,3,\n";
    assert_says(&column_x(text), &["line 2", "--row-names or --no-row-names"]);
    assert_eq!(read(text, &[numeric(Some("x"))], &with(|o| o.row_names = Some(false))), "t: 0.5 3");
    assert_says(&column_x("\"t\",\"x\"\n\"1\",\"5\",\n\"2\",\"6\",\n"), &["--no-row-names"]);
    let spaced = "x y z\n1 5  7\n2 6  8\n";
    assert_says(&column_x(spaced), &["--row-names"]);
    assert_eq!(read(spaced, &[numeric(Some("x"))], &with(|o| o.row_names = Some(true))), "t: 5 6");
    assert_eq!(column_x("x\ty\n1\t0\t\n2\t10\t4\n"), "t: 0 10");
    assert_says(&column_x("t,x\n1,0,5\n2,3\n"), &["line 2", "3 cell"]);
}

#[test]
fn a_first_line_that_may_be_a_value_needs_an_option() {
    for first in ["inf", "0", "12 kg", "<5", "#DIV/0!", "?", "$5"] {
        assert_says(&only_column(&format!("{first}\n2.5\n3\n")), &["line 1", "--header or --no-header"]);
    }
    assert_eq!(only_column("#N/A\n2.5\n"), "t: NaN 2.5");
    assert_eq!(read("0\n2.5\n", &[numeric(None)], &with(|o| o.header = Some(false))), "t: 0 2.5");
    assert_says(&read("1,2\n3,4\n", &[numeric(None)], &with(|o| o.column = Some("2".into()))), &["--no-header"]);
    assert_eq!(read("2019,2020\n3,4\n", &[numeric(Some("2020"))], &TableOptions::default()), "t: 4");

    let text = "foo\nbar\nfoo\nbar\n";
    assert_says(&read(text, &[words(None)], &TableOptions::default()), &["line 1", "--no-header"]);
    assert_eq!(read(text, &[words(None)], &with(|o| o.header = Some(false))), "t: foo bar foo bar");
    let batch = collect([crate::input("t", "sky\nsun\nfog\n")], &[words(None)], &TableOptions::default()).unwrap();
    assert_eq!(shown(&batch), "t: sun fog");
    assert_says(&batch.notes()[0], &["\"sky\"", "--no-header"]);
}

#[test]
fn bare_letters_are_no_empty_table() {
    let dna = Alphabet::dna();
    for name in [None, Some("base")] {
        let fields = [Field::new(name, Content::Symbols(&dna))];
        for text in ["GGCGCGATAT\n", "ggcgn", "GGCG\nCGAT\n"] {
            assert_says(&read(text, &fields, &TableOptions::default()), &["line 1", "FASTA"]);
        }
    }
    assert_eq!(read("dna\nA\nC\n", &[Field::new(None, Content::Symbols(&dna))], &TableOptions::default()), "t: ? ?");
    assert_says(&read("ACGT".repeat(15), &[words(None)], &TableOptions::default()), &["FASTA"]);
}

#[test]
fn comments_are_passed_over() {
    assert_eq!(column_x("# x, sampled at 1 Hz\nt,x\n1,5\n2,6\n"), "t: 5 6");
    assert_eq!(column_x("# x, sampled at 1 Hz\n5\n6\n"), "t: 5 6");
    assert_eq!(column_x("t,x\n1,5\n# recalibrated, twice\n2,6\n"), "t: 5 6");
    assert_eq!(column_x("t,x\n# 1,5\n#2,6\n"), "t: 5 6");
    assert_eq!(only_column("#made by logger\nx\n5\n6\n"), "t: 5 6");
    assert_eq!(only_column("#made by logger\n5\n6\n"), "t: 5 6");
    assert_eq!(read("# x y\n5 1\n6 2\n", &[numeric(Some("x"))], &with(|o| o.delimiter = Some(b' '))), "t: 5 6");
    for top in ["# comment", "#t,x", "# made, today", "track type=bedGraph name=\"a b\""] {
        assert_eq!(read(format!("{top}\n1,5\n2,6\n"), &[numeric(Some("x"))], &names("t,x")), "t: 5 6", "{top}");
    }
    let corpus = "# sent_id = 1\n#\tSYM\nHi\tX\n\n# sent_id = 2\n# text = \"No\n#tag\tX\n";
    let options = TableOptions { blank: Some(hmm_io::Blank::Split), ..names("word,tag") };
    assert_eq!(read(corpus, &[words(Some("word"))], &options), "t:1: # Hi | t:2: #tag");
}

#[test]
fn a_header_may_span_lines() {
    for delimiter in [",", ";", "\t"] {
        for header in ["x|\"temp\n(C)\"", "x|\"a\nb\"|c", "Title\n\nx|\"a,\n\nb\""] {
            let rest = "|7".repeat(header.matches('|').count());
            assert_eq!(column_x(format!("{header}\n1{rest}\n2{rest}\n").replace('|', delimiter)), "t: 1 2", "{header}");
        }
    }
}

#[test]
fn the_name_of_an_index_is_no_step() {
    assert_eq!(column_x(",v\n,x\ng,\n1,0.0\n2,5\n"), "t: 0 5");
    assert_eq!(column_x(",v\n,x\n0,\n1,5\n"), "t: NaN 5");
    assert_says(&column_x(",v\n,x\ng,\na,5\n"), &["line 3", "--skip 3", "--skip 1"]);
}

#[test]
fn a_row_is_not_taken_for_the_header() {
    assert_says(&column_x("t,y\n1,a\n2,x\n3,4\n"), &["line 1", "no column \"x\""]);
    assert_eq!(column_x("Values of x today\nt,x\n1,2\n"), "t: 2");
}

#[test]
fn another_encoding_is_named_and_read() {
    let bytes = b"jour;d\xe9bit\n1;2,5\n";
    assert_says(&read(bytes, &[numeric(Some("débit"))], &TableOptions::default()), &["UTF-8", "--encoding"]);
    let utf16: Vec<u8> = "débit\n2.5\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let marked = "\u{feff}de\u{301}bit\n2.5\n".as_bytes();
    for (bytes, encoding) in [(&bytes[..], "windows-1252"), (&utf16, "utf-16le"), (marked, "latin1")] {
        let input = Input::encoded("t", std::io::Cursor::new(bytes.to_vec()), Some(encoding.parse().unwrap()));
        assert_eq!(shown(&collect([input], &[numeric(Some("débit"))], &TableOptions::default()).unwrap()), "t: 2.5");
    }
}

#[test]
fn column_is_for_a_model_that_names_none() {
    let column = |name: &str| read("x,y\n1,2\n", &[numeric(Some("x"))], &with(|o| o.column = Some(name.into())));
    assert_says(&column("y"), &["--column", "\"x\""]);
    assert_eq!(column("x"), "t: 1");
    assert_says(&read(">a\nAC\n", &[words(None)], &with(|o| o.column = Some("x".into()))), &["FASTA", "--column"]);
}
