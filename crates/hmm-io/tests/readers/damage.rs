use hmm_io::{Blank, Records, TableOptions, read_bed};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{gzip, input, numeric, read, words};

/// A sample with a few bytes inserted, replaced or removed, mostly those that mean something to a parser.
fn damaged(samples: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![4 => prop::sample::select(&b",;\t\"\\\n\r >@+#*.-N0e"[..]), 1 => any::<u8>()];
    let edits = prop::collection::vec((any::<prop::sample::Index>(), 0..7, byte), 1..5);
    (prop::sample::select(samples), edits).prop_map(|(mut bytes, edits)| {
        for (place, kind, byte) in edits {
            let at = place.index(bytes.len() + 1);
            let next = bytes.len().min(at + 1);
            match kind {
                0 => bytes.truncate(at),
                1 | 2 => bytes.insert(at, byte),
                3 | 4 => drop(bytes.drain(at..next)),
                _ => drop(bytes.splice(at..next, [byte])),
            }
        }
        bytes
    })
}

fn samples(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).chain([gzip(texts[0])]).collect()
}

/// A result, or an error that opens with the file's name and stays on one line.
fn is_sound(outcome: hmm_io::Result<()>) -> bool {
    outcome
        .err()
        .map(|error| error.to_string())
        .is_none_or(|message| message.starts_with('t') && !message.contains('\n'))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() })]

    #[test]
    fn tables(
        bytes in damaged(samples(&["id,x\na,1.5\n\"b\",2\n", "Title\n\nx\n1,5\n\n2\n", "\"id\"\t\"x\"\n\"1\"\ta\t1\n", "sep=;\nid;x\na;1.000,5\n",
            "# id x\n1 2\n3  4\n", "x\n1,5\n2,\"a\\\"\nb\"\n", ",v\n,x\nid,\n1,2\n2,3\nAll,5\n", "track type=bedGraph\nc\t0\t5\t1\n"])),
        blank in prop::option::of(prop::sample::select(&[Blank::Missing, Blank::Split][..])),
        by in prop::option::of(Just("id".to_owned())),
    ) {
        let options = TableOptions { blank, by, ..TableOptions::default() };
        for field in [numeric(Some("x")), numeric(None), words(None)] {
            let batch = hmm_io::collect([input("t", &bytes)], &[field], &options);
            prop_assert!(is_sound(batch.map(|batch| drop(crate::shown(&batch)))));
        }
    }

    #[test]
    fn records(bytes in damaged(samples(&[">a b\nACNNNNNNNNNNGT\nAC\n>c\nA*\n", "@a\nACGT\n+\nIIII\n@b\nA\n+\nI\n"]))) {
        prop_assert!(is_sound(input("t", &bytes).and_then(|input| Records::new(input).try_for_each(|r| r.map(drop)))));
        let batch = hmm_io::collect([input("t", &bytes)], &[words(None)], &TableOptions::default());
        prop_assert!(is_sound(batch.map(|batch| drop(crate::shown(&batch)))));
    }

    #[test]
    fn bed(bytes in damaged(samples(&["track x\nchr1\t0\t15\tname\t0\t+\nchr2 1e3 2000\n", "\"c\" start end\n1 \"c\" 0 9\n", "c 0 9 g 0 -1 0 9 0 2 2,3, 0,6\n"]))) {
        let intervals = input("t", &bytes).and_then(read_bed);
        prop_assert!(intervals.iter().flatten().all(|interval| interval.range.start <= interval.range.end));
        prop_assert!(is_sound(intervals.map(drop)));
    }

    #[test]
    fn motifs(bytes in damaged(samples(&[crate::motifs::BRACKETED, crate::motifs::MINIMAL, crate::motifs::HOMER, ".5 1\n.5 0\n0 0\n0 0\n"]))) {
        let motifs = input("t", &bytes).and_then(hmm_io::read_motifs);
        prop_assert!(motifs.iter().flatten().flat_map(|motif| motif.probabilities()).flatten().all(|p| p > 0.0 && p <= 1.0));
        prop_assert!(is_sound(motifs.map(drop)));
    }

    #[test]
    fn alignments(bytes in damaged(samples(&[crate::motifs::STOCKHOLM, ">a\nAC-\n>b\nA.D\n"]))) {
        let rows = input("t", &bytes).and_then(hmm_io::read_alignment);
        prop_assert!(rows.iter().all(|rows| rows.iter().all(|row| row.letters.len() == rows[0].letters.len())));
        prop_assert!(is_sound(rows.map(drop)));
    }

    #[test]
    fn arrays(bytes in damaged(vec![crate::matrices::npy("<f4", "True", "(2, 1, 2)", [0; 16]), b"a,b\n-1,-inf\n".to_vec()])) {
        let outcome = crate::matrices::logs(bytes);
        prop_assert!(outcome.starts_with('t') || !outcome.contains("NaN"));
    }

    #[test]
    fn quoted_text_comes_back(cells in prop::collection::vec("[a\",;\t]{0,4}(\n\")?b", 1..5), delimiter in "[,;]") {
        let rows: String = cells.iter().map(|cell| format!("\"a{}\"{delimiter}1\n", cell.replace('"', "\"\""))).collect();
        let expected: Vec<String> = cells.iter().map(|cell| format!("a{cell}")).collect();
        let found = read(format!("w{delimiter}x\n{rows}"), &[words(Some("w"))], &TableOptions::default());
        prop_assert_eq!(found, format!("t: {}", expected.join(" ")));
    }
}
