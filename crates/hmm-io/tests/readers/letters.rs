use hmm_io::{Content, Field, Gap, Records, TableOptions, collect};
use hmm_model::Alphabet;

use crate::{assert_says, input, read, words};

fn letters(text: &str) -> String {
    read(text, &[words(None)], &TableOptions::default())
}

#[test]
fn every_saved_form_reads_like_the_clean_file() {
    for form in [
        ">a\nACG\n>b\nT\n",
        "\n; note\n> a first\n\nA\ncg\n\n>empty\n>b\tsecond\nU",
        "\u{feff}>a\r\nA C\t\r\nG \r\n>b\r\nT\r\n",
        ">a\rAC\rG\r>b\rT\r",
        ">a\n; about a\nAC\n;\nG\n; the next\n>b\nT\n; the end",
        ">a\nACG*\n>b\nT*\n",
        "@a x\nACG\n+\nIII\n@b\nT\n+b\nI",
        "@a\nAC\nG\n+\n@I\n+\n\n@empty\n\n+\n\n@b\nT\n+\n@\n",
    ] {
        assert_eq!(letters(form), "a: A C G | b: T", "{form:?}");
    }
}

#[test]
fn ten_n_make_a_gap_in_dna_alone() {
    let (nine, ten) = ("N".repeat(9), "nN".repeat(5));
    let pieces =
        |text: String| Gap::USUAL.pieces(text.as_bytes()).map(|piece| (piece.start, piece.end)).collect::<Vec<_>>();
    assert_eq!(pieces(format!("A{nine}C")), [(0, 11)]);
    assert_eq!(pieces(format!("{ten}AC{ten}G{ten}")), [(10, 12), (22, 23)]);
    assert_eq!(pieces(ten.clone()), []);
    assert_eq!(letters(&format!(">a\nAC{ten}G\n")), "a: A C | a@12: G");
    let protein = Alphabet::protein();
    let field = Field::new(None, Content::Symbols(&protein));
    let batch = collect([input("t", format!(">p\nM{ten}K*\n>none\n"))], &[field], &TableOptions::default()).unwrap();
    assert_eq!((batch.pieces().len(), batch.pieces()[0].range.end), (1, 12));
    assert_says(&batch.notes()[0], &["\"none\"", "empty"]);
}

#[test]
fn faults_name_the_record_and_position() {
    let long = "ACGT".repeat(25);
    assert_says(&letters(&format!(">a\n{long}NNNNNNNNNN\n{long}!{long}\n")), &["record \"a\", position 211", "\"!\""]);
    assert_says(&letters(&format!(">a\n{long}-A\n")), &["position 101", "alignment"]);
    assert_says(&letters(">a\nAC>b\nGT\n"), &["position 3", "line of its own"]);
    assert_says(&letters(">\nAC\n"), &["line 1", "no name"]);
    assert_says(&letters("@a\nACG\n+\nII"), &["\"a\"", "quality"]);
    assert_says(&letters("@a\nACG\n"), &["\"a\"", "cut short"]);
    assert_says(&letters("@a\nACG\n+\nIII\nACG\n"), &["\"a\"", "no header"]);
}

#[test]
fn lines_and_line_ends_may_straddle_reads() {
    let text = format!(">a\r\n{}>b\r\n{}", "ACGTA\r\n".repeat(100_000), "C".repeat(600_000));
    let lengths = Records::new(input("t", text).unwrap()).map(|record| record.unwrap().letters.len());
    assert_eq!(lengths.collect::<Vec<_>>(), [500_000, 600_000]);
}

#[test]
fn an_alphabet_is_found_across_files() {
    let size = |texts: [&str; 2]| {
        let batch = collect(texts.map(|text| input("t", text)), &[words(None)], &TableOptions::default()).unwrap();
        batch.alphabet(0).unwrap().symbols().len()
    };
    assert_eq!(size([">a\nAACC\n", ">b\nGGGGGGGR\n"]), 4);
    assert_eq!(size([">a\nACGTRYKMSWBDHV\n", ">b\nRYKMSW\n"]), 4);
    assert_eq!(size([">a\nACGTXXXXXX\n", ">b\nX\n"]), 4);
    assert_eq!(size([">a\nABC\n", ">b\nCBA\n"]), 3);
    assert_eq!(size([">a\nMVHLTPEEK\n", ">b\nSAVWGNDF*\n"]), 20);
    assert_eq!(size([">a\nHHH\n", ">b\nTth\n"]), 2);
}

#[test]
fn masked_and_uncalled_bases_are_missing() {
    assert_eq!(letters(">a\nACxGT\n"), "a: A C ? G T");
    assert_eq!(letters("@a\nAC.GT\n+\nII.II\n"), "a: A C ? G T");
    assert_eq!(letters(">a\nACXXXXXXXXXXGT\n"), "a: A C | a@12: G T");
}

#[test]
fn a_gap_is_found_wherever_it_starts() {
    for shortest in [1, 2, 3, 10] {
        for before in 1..25 {
            let short_run = "N".repeat(shortest - 1);
            let text = format!("{}{short_run}C{short_run}NG", "A".repeat(before));
            let pieces: Vec<_> = Gap::AtLeast(shortest).pieces(text.as_bytes()).collect();
            assert_eq!(pieces, [0..before + shortest, text.len() - 1..text.len()], "{text}");
            assert_eq!(Gap::None.pieces(text.as_bytes()).count(), 1);
        }
    }
}

#[test]
fn a_stray_letter_is_found_at_its_position_however_far_in() {
    for before in [100, 511, 512, 513, 5000] {
        let text = format!(">a\n{}-{}\n", "A".repeat(before), "CGT".repeat(400));
        assert_says(&letters(&text), &[&format!("position {}", before + 1), "marks a gap"]);
    }
}
