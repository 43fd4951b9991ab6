//! Files that R, pandas and NumPy wrote. The scripts that made them are in `written/`.

use hmm_io::{Blank, TableOptions};

use crate::matrices::logs;
use crate::{assert_says, numeric, read, with, words};

const X: &str = "t: 110.5 NaN 100000 -3";

/// What each file shows, the call that wrote it, and its text.
fn files() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    let collections = [include_str!("written/r.txt"), include_str!("written/python.txt")];
    collections.into_iter().flat_map(|all| all.split("=== ").skip(1)).map(|file| {
        let (title, text) = file.split_once('\n').unwrap();
        let (kind, call) = title.split_once(" | ").unwrap();
        (kind, call, text)
    })
}

/// The option that a file needs, if it has two readings.
fn needed_option(kind: &str, call: &str, text: &str) -> Option<(&'static str, TableOptions)> {
    let has = |part: &str| call.contains(part);
    if text.contains("\n\n") {
        Some(("--blank", with(|o| o.blank = Some(Blank::Missing))))
    } else if has("quote = FALSE, row.names = TRUE, na = \"\"") && matches!(kind, "empty_last" | "named") {
        Some(("--row-names", with(|o| o.row_names = Some(true))))
    } else if text.starts_with("0\n") {
        Some(("--header", with(|o| o.header = Some(true))))
    } else {
        None
    }
}

#[test]
fn each_file_gives_its_numbers_or_names_the_option_that_does() {
    let mut wrong = Vec::new();
    for (kind, call, text) in files().filter(|file| file.0 != "logs") {
        let has_one_column = matches!(kind, "single" | "subset" | "series");
        let fields = [numeric(Some("x")), numeric(None)];
        for field in &fields[..1 + usize::from(has_one_column)] {
            for line_end in ["\n", "\r\n", "\r\r\n"] {
                let bytes = text.replace('\n', line_end);
                let mut found = read(&bytes, &[*field], &TableOptions::default());
                if let Some((_, options)) = needed_option(kind, call, text).filter(|(name, _)| found.contains(name)) {
                    found = read(&bytes, &[*field], &options);
                }
                if found != X {
                    wrong.push(format!("{kind}, {call}: {bytes:?}\n    {found}"));
                    break;
                }
            }
        }
    }
    assert!(files().count() > 250);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn text_comes_back_as_it_was() {
    let notes = "t: 5\" disk a, b;\tc two\nlines, or\nthree say \"hi\"";
    for (_, call, text) in files().filter(|file| file.0.starts_with("text")) {
        assert_eq!(read(text, &[words(Some("note"))], &TableOptions::default()), notes, "{call}");
    }
}

#[test]
fn log_likelihoods_need_no_option() {
    let expected = "[-1.0, -2.0, -inf, 0.5]";
    for (_, call, text) in files().filter(|file| file.0 == "logs") {
        assert_eq!(logs(text), expected, "{call}");
    }
    assert_eq!(logs(include_bytes!("written/float64.npy")), expected);
    assert_eq!(logs(include_bytes!("written/big-endian-fortran-float32.npy")), expected);
    assert_eq!(logs(include_bytes!("written/version-2.npy")), expected);
    let sequences = format!("{expected}[-2.0, -3.0, -inf, -0.5][-3.0, -4.0, -inf, -1.5]");
    assert_eq!(logs(include_bytes!("written/sequences.npy")), sequences);
    assert_says(&logs(include_bytes!("written/archive.npz")), &[".npz", "numpy.save"]);
}
