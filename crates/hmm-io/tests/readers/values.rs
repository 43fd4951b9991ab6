//! Missing values, empty rows, totals, and the spellings of symbols and labels.

use hmm_io::{Blank, Content, Field, TableOptions, Totals, collect};
use hmm_model::{Alphabet, Column, Domain, ModelSpec};

use crate::{assert_says, column_x, input, numeric, only_column, read, with, words};

fn codes(text: &str, symbols: &[&str], options: &TableOptions) -> Vec<u32> {
    let alphabet = Alphabet::new(symbols, None).unwrap();
    let batch = collect([input("t", text)], &[Field::new(Some("x"), Content::Symbols(&alphabet))], options).unwrap();
    let Column::Codes(codes) = batch.sequences()[0].column(0) else { panic!("a table has wide codes") };
    codes.to_vec()
}

#[test]
fn bare_delimiters_are_a_step_unless_a_column_says_what_each_row_is() {
    for (text, expected) in [
        ("x,y\n,\n1.5,0.2\n,\n6,-1\n,\n,\n", "t: NaN 1.5 NaN 6"),
        ("x\ty\n1\t7\n\t\n\n2\t7\n", "t: 1 NaN 2"),
        ("x,note\n1,late\n,\n2,\n", "t: 1 NaN 2"),
        ("x,y\n1,1\n,\n2,2\n3,3\n4,0\n", "t: 1 NaN 2 3 4"),
        ("day,x\n2024-01-01,1\n,\n2024-01-02,6\n", "t: 1 6"),
        ("x,site\n,\n1,a\n,\n6,a\n", "t: 1 6"),
        ("year;x\n2020;1\n;\n2020;6\n2021;2\n", "t: 1 6 2"),
    ] {
        assert_eq!(column_x(text), expected, "{text:?}");
    }
    let both = [words(Some("x")), numeric(Some("y"))];
    assert_eq!(read("x,y\na,1\n,\nb,2\n", &both, &TableOptions::default()), "t: a/1 ?/NaN b/2");
    let text = "t,x\n1,0\n,\n3,5\n,\n,\n";
    assert_eq!(read(text, &[numeric(Some("x"))], &with(|o| o.blank = Some(Blank::Missing))), "t: 0 NaN 5 NaN NaN");
    assert_eq!(read("x,y\n1,1\n,\n2,0\n", &[numeric(Some("x"))], &with(|o| o.blank = Some(Blank::Skip))), "t: 1 2");
}

#[test]
fn missing_values_at_the_ends_of_a_column_stay() {
    assert_eq!(only_column("\"\"\n\"\"\n0.0\n10.0\n\"\"\n"), "t: NaN NaN 0 10 NaN");
    for text in ["\"x\"\n\n10\n\n", "\n10\n\n"] {
        assert_says(&only_column(text), &["--blank"]);
        assert_eq!(read(text, &[numeric(None)], &with(|o| o.blank = Some(Blank::Missing))), "t: NaN 10 NaN");
    }
}

#[test]
fn one_list_of_missing_spellings_serves_numbers_symbols_and_labels() {
    let options = with(|o| o.na = vec!["-999".into(), "?".into()]);
    for word in ["NA", "N/A", "n/a", "<NA>", "#N/A", "nan", "-nan", "null", "NULL", "None", "1.#QNAN", "?", "-999.0"] {
        let text = format!("x,t\n{word},1\n2,2\n{word},3\n");
        assert_eq!(read(&text, &[numeric(Some("x"))], &options), "t: NaN 2 NaN", "{word}");
        assert_eq!(codes(&text, &["2"], &options), [Alphabet::MISSING, 0, Alphabet::MISSING], "{word}");
        assert_eq!(codes(&text, &["2", word], &options), [1, 0, 1], "{word}");

        let (plain, options) = (options.clone(), TableOptions { keep: vec!["x".into()], ..options.clone() });
        let batch = collect([input("t", &text)], &[numeric(Some("t"))], &options).unwrap();
        match batch.frame(&options).labels("x", &[]) {
            Ok(labels) => {
                assert_eq!(labels.names(), ["2"], "{word}");
                assert_eq!(read(&text, &[words(Some("x"))], &plain), "t: ? 2 ?", "{word}");
            }
            Err(error) => {
                assert!(["null", "NULL", "None"].contains(&word), "{word}");
                assert_says(&error.to_string(), &[word, "`na(", "`literal("]);
            }
        }
        let options = TableOptions { na: Vec::new(), literal: vec![word.into()], ..options };
        assert_eq!(batch.frame(&options).labels("x", &["2".into(), word.into()]).unwrap().names(), [word, "2"]);
    }
    assert_eq!(read("x;t\n-999,0;1\n2,5;2\n", &[numeric(Some("x"))], &options), "t: NaN 2.5");
    assert_eq!(column_x("x\n.\n1\n"), "t: NaN 1");
    assert_eq!(read("x\n.\na\n", &[words(Some("x"))], &options), "t: . a");
}

#[test]
fn numbers_and_truth_values_match_by_value() {
    let plain = TableOptions::default();
    assert_eq!(codes("x\n1.0\n1e+05\n0.50\n", &["1", "100000", "0.5"], &plain), [0, 1, 2]);
    assert_eq!(codes("x\nTRUE\nFalse\ntrue\n", &["false", "true"], &plain), [1, 0, 1]);
    assert_eq!(codes("x\n1.10\n1.1\n", &["1.1", "1.10"], &plain), [1, 0]);
    assert_eq!(read("x\n1e+05\n100000\n2.0\n", &[words(None)], &plain), "t: 100000 100000 2");
    assert_eq!(read("x\nTRUE\nTrue\nFALSE\n", &[words(None)], &plain), "t: TRUE TRUE FALSE");
    assert_eq!(read("x\n007\n7\n", &[words(None)], &plain), "t: 007 7");
    assert_eq!(read("x\ncafé\ncafe\u{301}\n", &[words(Some("x"))], &plain), "t: café café");
    let binary = Field::new(None, Content::Numbers(Domain::BINARY));
    assert_eq!(read("TRUE\nFalse\n1\n", &[binary], &plain), "t: 1 0 1");
    assert_says(&column_x("x\nTRUE\n"), &["not a number"]);

    let options = with(|o| o.keep = vec!["label".into()]);
    let batch = collect([input("t", "x,label\n1,1\n2,1.0\n3,2.0\n")], &[numeric(Some("x"))], &options).unwrap();
    assert_eq!(batch.frame(&options).labels("label", &[]).unwrap().names(), ["1", "2"]);
    assert_eq!(batch.frame(&options).labels("label", &["1.0".into(), "2.0".into()]).unwrap().names(), ["1.0", "2.0"]);
}

#[test]
fn words_that_look_alike_are_joined_or_noted() {
    let by_site = with(|o| o.by = Some("site".into()));
    assert_eq!(read("site,x\nthe bank,ａ1\nthe\u{a0}bank,a１\n", &[words(None)], &by_site), "the bank: a1 a1");
    assert_eq!(read("x\nm²\nm2\n", &[words(None)], &TableOptions::default()), "t: m² m2");
    let batch = collect([input("t", "site,x\nNorth,wet\nnorth,wet.\n")], &[words(None)], &by_site).unwrap();
    assert_says(&batch.notes().join("\n"), &["\"North\" and \"north\"", "line 3"]);
    let form = ModelSpec::new(1).form(&batch.frame(&by_site)).unwrap();
    assert_says(&form.notes()[0].to_string(), &["\"wet\" and \"wet.\""]);
}

#[test]
fn totals_are_no_data() {
    for text in [
        "id,x\na,1.4\nb,2.4\nc,2.4\nTotal,6.3\n",
        "id,x\na,1\nb,2\nc,2\nTOTAL:,6\n",
        "x,id\n1,a\n2,b\n3,c\n6,Total\n",
        "n,id,x\n1,a,1\n2,b,2\n3,c,3\n,Grand total,6\n",
        "id,x\na,1\nb,2\nc,3\nAll,6\n",
        "id,x\na,1\nb,2\nc,3\nAll,2.2\n\n",
        "id,x,y\na,1,1\nb,2,1\nc,3,1\nTotal,,3\n",
    ] {
        assert_says(&column_x(text), &["line 5", "--totals"]);
        let count =
            |totals| read(text, &[numeric(Some("x"))], &with(|o| o.totals = Some(totals))).split(' ').count() - 1;
        assert_eq!([count(Totals::Skip), count(Totals::Keep)], [3, 4]);
    }
    let by_site = with(|o| o.by = Some("site".into()));
    let subtotal = "site,day,x\na,1,50\nb,1,1\nb,2,2\nb,Total,3\nc,1,1\n";
    assert_says(&read(subtotal, &[numeric(Some("x"))], &by_site), &["line 5", "--totals"]);
    assert_says(&read("id,x\na,1\nb,2\nTotal,3\n", &[words(Some("x"))], &TableOptions::default()), &["--totals"]);
    let both = [words(Some("sky")), numeric(Some("x"))];
    assert_says(&read("sky,x\nsun,1\nfog,2\nTotal,3\n", &both, &TableOptions::default()), &["--totals"]);
    // The label decides, whatever the numbers are, unless nothing stands above it or no number is read.
    assert_says(&column_x("id,x\na,1\nb,2\nTotal,50\n"), &["line 4", "--totals"]);
    assert_eq!(column_x("series,x\nTotal,1\nTotal,2\nTotal,3\n"), "t: 1 2 3");
    assert_eq!(read("word,tag\nthe,D\ntotal,N\n", &[words(Some("tag"))], &TableOptions::default()), "t: D N");
    assert_eq!(column_x("who,x\nmen,1\nwomen,3\nall,2\nmen,1\nall,2\n"), "t: 1 3 2 1 2");
}
