use hmm_io::{Blank, Content, Decimal, Field, TableOptions};
use hmm_model::Alphabet;

use crate::{assert_says, column_x, gzip, numeric, only_column, read, with, words};

#[test]
fn every_saved_form_reads_like_the_clean_file() {
    let clean = "t,x\n1,0.5\n2,-3\n3,1200\n";
    let utf16 =
        |order: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect::<Vec<_>>();
    let forms = [
        clean,
        "t\tx\n1\t0.5\n2\t-3\n3\t1200",
        "t;x\n1;0,5\n2;-3\n3;1200,0\n",
        "t;x\n1;0,5\n2;\u{2212}3\n3;1.200,0\n",
        "t;x\n1;0,5\n2;-3\n3;1\u{a0}200\n",
        "t,x\n1,\"0,5\"\n2,-3\n3,1200\n",
        "t,x\n1,.5\n2,-3.0\n3,\"1,200.0\"\n",
        "\u{feff}x,t\r\n0.5,1\r\n-3,2\r\n1.2e3,3\r\n",
        "t,x\r1,0.5\r2,-3\r3,1200\r",
        "\"t\",\"x\"\n\"a,\"\"b\"\"\",\"0.5\"\n\"two\nlines\",\"-3\"\n\"\",\"+1200\"\n",
        " t , X \n 1 , 0.5 \n2, \"-3\"\n3,\u{a0}1200\n",
        "Report of 2020,\n,\n# made by hand\nt,x\n1,0.5\n2,-3\n3,1200\n",
        "sep=|\nt|x\n1|0.5\n2|-3\n3|1200\n",
        "\nt,x,,\n1,0.5,,\n\n,,,\n2,-3\n3,1200,,\n,,,\n  \n",
        "\"\",\"x\"\n\"1\",0.5\n\"2\",-3\n\"3\",1200\n",
        "\"t\",\"x\"\n\"1\",7,0.5\n\"2\",8,-3\n\"3\",9,1200\n",
        "t\tx\na\t7\t0.5\nb\t8\t-3\nc\t9\t1200\n",
        "\"t\" \"x\"\n\"1\" 7 0.5\n\"2\" 8 -3\n\"3\" 9 1200\n",
        "#x\tt\n0.5\t1\n-3\t2\n1200\t3\n",
        "0.5\n-3\n1200\n",
    ];
    let encoded = [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), gzip(clean)];
    for form in forms.iter().map(|form| form.as_bytes()).chain(encoded.iter().map(Vec::as_slice)) {
        assert_eq!(column_x(form), "t: 0.5 -3 1200", "{:?}", String::from_utf8_lossy(form));
    }
}

#[test]
fn the_only_column_needs_no_name() {
    for form in [
        "flow\n0.5\n2\n",
        "0.5\n2\n",
        "0.5\n2\n\n\n",
        "flow\n0,5\n2\n",
        "flow,\n0.5,\n2,\n",
        "# flow\n0.5\n2\n",
        "# made today\n# by hand\nflow\n0.5\n2\n",
        "River report\n\nflow\n0.5\n2\n",
        ",flow\n0,0.5\n1,2\n",
        "\"flow\"\n\"1\" 0.5\n\"2\" 2\n",
    ] {
        assert_eq!(only_column(form), "t: 0.5 2", "{form:?}");
    }
    assert_eq!(only_column("NA\n2\n"), "t: NaN 2");
    assert_says(&only_column("a,b\n1,2\n"), &["line 1", "\"a\", \"b\"", "--column"]);
    assert_says(&only_column("1,5\n2,5\n"), &["no header", "--decimal comma"]);
    assert_eq!(read("1,5\n2,5\n", &[numeric(None)], &with(|o| o.decimal = Some(Decimal::Comma))), "t: 1.5 2.5");
    assert_eq!(read("1,5\n2,6\n", &[numeric(None)], &with(|o| o.column = Some("2".into()))), "t: 5 6");
    assert_eq!(read("a,b\n1,2\n", &[numeric(None)], &with(|o| o.column = Some("b".into()))), "t: 2");
    assert_eq!(read("0\n7\n", &[numeric(None)], &with(|o| o.header = Some(true))), "t: 7");
}

#[test]
fn an_ambiguous_mark_needs_evidence_or_an_option() {
    assert_says(&column_x("t;x\n1;1,234\n"), &["line 2", "1234 or 1.234", "--decimal"]);
    assert_says(&column_x("t;x\n1;1.234\n"), &["line 2", "--decimal"]);
    assert_eq!(column_x("t,x\n1,0.5\n2,\"1,200\"\n"), "t: 0.5 1200");
    assert_eq!(column_x("x;y\n1.000;2\n1,5;3\n"), "t: 1000 1.5");
    assert_eq!(column_x("x;y\n1.000;2,5\n"), "t: 1000");
    assert_eq!(column_x("x;y\n1 000,5;2\n"), "t: 1000.5");
    assert_says(&column_x("t;x\n1;0,5\n2;0.5\n"), &["line 3", "one decimal mark"]);
    assert_eq!(column_x("t;x\n1;1,234\n2;0,5\n"), "t: 1.234 0.5");
    assert_eq!(column_x("t\tx\n1\t1.234\n"), "t: 1.234");
    let point = with(|o| o.decimal = Some(Decimal::Point));
    assert_eq!(read("t;x\n1;1,234\n", &[numeric(Some("x"))], &point), "t: 1234");
}

#[test]
fn what_would_be_misread_is_refused() {
    for (text, parts) in [
        ("t,x\n1,0,5\n", &["line 2", "3 cell"][..]),
        ("t,x\n1,2\n3\n", &["line 3", "1 cell"]),
        ("t,x\n1,2\n2,12 kg\n", &["line 3", "column \"x\"", "\"12 kg\"", "NA"]),
        ("t,x\n1,inf\n", &["line 2", "finite"]),
        ("x,t\n1,\"a\n2,b\n3,c\"\n", &["line 2", "quote"]),
        ("x,t\n1,\"a\n2,\"b\"\n", &["line 2", "quote"]),
        ("x,t\n1,\"a\n", &["line 2", "quote"]),
        ("t,x\n1,2\n2,3\nTotal,5\n", &["line 4", "totals"]),
        ("t,y\n1,2\n", &["no column \"x\"", "\"t\", \"y\""]),
        ("x,x\n1,2\n", &["several columns"]),
        ("1,2\n3,4\n", &["no header", "--names"]),
        ("", &["empty"]),
        ("PK\x03\x04", &["workbook"]),
        ("t\0,\0x\0\n\0", &["UTF-16"]),
    ] {
        assert_says(&column_x(text), parts);
    }
    assert_eq!(column_x("X,x\n1,2\n"), "t: 2");
    assert_says(&read(b"w\ncaf\xe9\n", &[words(None)], &TableOptions::default()), &["line 2", "UTF-8"]);
}

#[test]
fn missing_values_and_empty_rows() {
    assert_eq!(column_x("t,x\n1,\n2,NA\n3,NaN\n4,1\n"), "t: NaN NaN NaN 1");
    assert_eq!(column_x("x\n1\n\"\"\n2\n"), "t: 1 NaN 2");
    let text = "x\n1\n\n\n2\n\n";
    assert_says(&column_x(text), &["line 3", "--blank"]);
    for (blank, expected) in
        [(Blank::Missing, "t: 1 NaN NaN 2 NaN"), (Blank::Split, "t:1: 1 | t:2: 2"), (Blank::Skip, "t: 1 2")]
    {
        assert_eq!(read(text, &[numeric(None)], &with(|o| o.blank = Some(blank))), expected);
    }
}

#[test]
fn by_starts_sequences_and_keep_carries_text() {
    let options = with(|o| (o.by, o.keep) = (Some("id".into()), vec!["day".into()]));
    assert_eq!(read("id,day,v\na,Mon,1\na,Tue,2\nb,Wed,3\n", &[numeric(None)], &options), "a: 1/Mon 2/Tue | b: 3/Wed");
    let returning = read("id,day,v\na,Mon,1\nb,Tue,2\na,Wed,3\n", &[numeric(None)], &options);
    assert_says(&returning, &["line 4", "line 2", "\"a\"", "sort"]);
}

#[test]
fn by_takes_several_columns_and_goes_by_value() {
    let by = |names: &str, text: &str| read(text, &[numeric(Some("x"))], &with(|o| o.by = Some(names.into())));
    assert_eq!(by("site,id", "site,id,x\na,7,1\na,7.0,2\na,8,3\nb,8,4\n"), "a:7: 1 2 | a:8: 3 | b:8: 4");
    assert_eq!(by("a,b", "a,b,x\np:q,r,1\np,q:r,2\n"), "p:q:r: 1 | p:q:r: 2");
    assert_eq!(by("a,b", "\"a,b\",x\np,1\nq,2\n"), "p: 1 | q: 2");
    assert_eq!(by("id", "id,x\n9007199254740992,1\n9007199254740993,2\n"), "9007199254740992: 1 | 9007199254740993: 2");
    for missing in ["", "NA", "NaN"] {
        assert_says(&by("site,id", &format!("site,id,x\na,1,1\na,{missing},2\n")), &["line 3", "\"id\"", "missing"]);
    }
}

#[test]
fn a_header_that_comes_again_is_no_row() {
    for again in ["id,move", "\u{feff}id,move"] {
        let joined =
            read(format!("id,move\na,up\n{again}\nb,down\n"), &[words(Some("move"))], &TableOptions::default());
        assert_says(&joined, &["line 3", "header"]);
    }
    let alleles = Alphabet::new(["A", "B"], None).unwrap();
    let fields = ["A", "B"].map(|name| Field::new(Some(name), Content::Symbols(&alleles)));
    assert!(hmm_io::collect([crate::input("t", "A,B\nB,B\nA,B\n")], &fields, &TableOptions::default()).is_ok());
}

#[test]
fn a_corpus_keeps_its_quotes_and_commas() {
    let options = with(|o| (o.names, o.blank) = (vec!["word".into(), "tag".into()], Some(Blank::Split)));
    let corpus = "\"\tP\nHi\tX\n,\tP\n#\tS\n\n\"No\tX\n5\"\tN\n\"\t\"\n,\t,\n\n";
    let fields = [words(Some("word")), words(Some("tag"))];
    assert_eq!(read(corpus, &fields, &options), "t:1: \"/P Hi/X ,/P #/S | t:2: \"No/X 5\"/N \"/\" ,/,");
    let split = with(|o| o.blank = Some(Blank::Split));
    assert_eq!(read("word\n\"\nHi\n,\n\nNo\n", &[words(None)], &split), "t:1: \" Hi , | t:2: No");
}

#[test]
fn quoted_cells_keep_their_line_ends_and_backslashes() {
    let note = |text: &str| read(text, &[words(Some("note"))], &TableOptions::default());
    assert_eq!(note("x,note\n0,\"one\ntwo, more\nthree\"\n1,b\n"), "t: one\ntwo, more\nthree b");
    assert_eq!(note("x\tnote\n0\t\"one\n\ntwo\"\n1\tb\n"), "t: one\n\ntwo b");
    assert_eq!(note("x, note\n0, \"a, b\"\n"), "t: a, b");
    assert_eq!(note("x,note\n0,\"C:\\dir\\\"\n1,\"a\\\"\"b\"\n"), "t: C:\\dir\\ a\\\"b");
}

#[test]
fn symbols_are_found_and_checked() {
    let found = hmm_io::collect([crate::input("t", "x\n10\n2.0\n2\nNA\n")], &[words(None)], &TableOptions::default());
    assert_eq!(found.unwrap().alphabet(0).unwrap().symbols(), ["2", "10"]);
    let coin = Alphabet::new(["H", "T"], None).unwrap();
    let toss = |text| read(text, &[Field::new(None, Content::Symbols(&coin))], &TableOptions::default());
    assert_says(&toss("H\nT\n"), &["line 1", "--no-header"]);
    assert_says(&toss("toss\nH\nE\n"), &["line 3", "\"E\""]);
}

#[test]
fn a_column_without_values_gets_a_note() {
    let batch =
        hmm_io::collect([crate::input("t", "t,x\n1,\n2,NA\n")], &[numeric(Some("x"))], &TableOptions::default());
    assert_eq!(batch.unwrap().notes(), ["t: every value of column \"x\" is missing"]);
}

#[test]
fn limits_are_refused() {
    assert_says(&only_column(&"a,".repeat(hmm_io::MAX_COLUMNS + 5)), &["limit", "columns"]);
    assert_says(&only_column(&"a".repeat(9 << 20)), &["line 1", "limit of 8 MiB"]);
    let endless = hmm_io::Input::new("t", std::io::repeat(b'a')).unwrap().line().map(|_| ());
    assert_says(&endless.unwrap_err().to_string(), &["line 1", "limit"]);
}
