use hmm_io::{read_alignment, read_motifs};

use crate::{assert_says, gzip, input};

pub const BRACKETED: &str = ">one first\nA [ 3 0 ]\nC [1 0]\nG  [ 0 2 ]\nT[0 2]\n\n>two\n1\n2\n3\n4\n";
pub const MINIMAL: &str = "MEME version 4\n\nALPHABET= ACGT\n\nstrands: + -\n\nBackground letter frequencies\n\
    A 0.3 C 0.2 G 0.2 T 0.3\n\nMOTIF one first\nletter-probability matrix: alength= 4 w= 2 nsites= 4 E= 1e-9\n\
    0.75 0.25 0 0\n 0 0 .5 .5\nURL none\n\nMOTIF two\nletter-probability matrix: nsites=10\n0.1 0.2 0.3 0.4\n";
pub const HOMER: &str =
    ">AK\tone(Zf)/Homer\t5.2\t-10\t0\tT:9\n0.75\t0.25\t0\t0\n0\t0\t0.5\t0.5\n>N\ttwo\t1\n.1 .2 .3 .4\n";
pub const STOCKHOLM: &str = "# STOCKHOLM 1.0\n#=GF ID x\n\na AC.\nb -cD\n#=GC RF xx.\n\na E\nb F\n//\n";

/// `name: counts counts | ...`, or else the error.
fn read(bytes: impl AsRef<[u8]>) -> String {
    let shown = |motif: &hmm_model::Motif| {
        let counts: Vec<_> =
            motif.counts().iter().flatten().map(|count| format!("{}", (count * 1e6).round() / 1e6)).collect();
        format!("{}: {}", motif.name(), counts.join(" "))
    };
    let motifs = input("t.pfm", bytes).and_then(read_motifs);
    motifs.map_or_else(|error| error.to_string(), |motifs| motifs.iter().map(shown).collect::<Vec<_>>().join(" | "))
}

#[test]
fn both_formats_give_the_same_counts_however_they_are_saved() {
    for text in [BRACKETED, MINIMAL] {
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let windows = format!("\u{feff}\n# a comment\n{}", text.trim_end()).replace('\n', " \r\n");
        for bytes in [text.into(), windows.into(), text.replace('\n', "\n\n").into(), utf16, gzip(text)] {
            assert_eq!(read(bytes), "one: 3 1 0 0 0 0 2 2 | two: 1 2 3 4");
        }
    }
}

#[test]
fn jaspar_rows_may_be_bare_or_in_any_order() {
    assert_eq!(read("1\t5\n2\t6\n3\t7\n4.00\t8\n"), "t: 1 2 3 4 5 6 7 8");
    assert_eq!(read("> x\nu | 4\ng: 3\nA 1\nC 2\n"), "x: 1 2 3 4");
}

#[test]
fn frequencies_stand_for_twenty_sites_unless_told_otherwise() {
    assert_eq!(read("0.5\n0.25\n0.25\n0\n"), "t: 10 5 5 0");
    assert_eq!(read("1\n0\n0\n0\n"), "t: 1 0 0 0");
    assert_eq!(
        read("MEME version 5\nMOTIF x\nletter-probability matrix:\n.33 .33 .33 0\n"),
        "x: 6.666667 6.666667 6.666667 0"
    );
}

#[test]
fn the_full_output_of_meme_is_read() {
    let text = "****\nMEME - Motif discovery tool\nALPHABET= ACGT\n****\nMOTIF AC MEME-1\twidth = 1 sites = 8\n\
        BL   MOTIF AC width=1\nlog-odds matrix: alength= 4 w= 1\n 100 100 -900 -900\n-----\n\
        letter-probability matrix: alength= 4 w= 1 nsites= 8 E= 0\n0.5 0.5 0 0\n-----\nSUMMARY OF MOTIFS\n";
    assert_eq!(read(text), "AC: 4 4 0 0");
}

#[test]
fn homer_has_a_row_for_each_position() {
    assert_eq!(read(HOMER), "one(Zf)/Homer: 15 5 0 0 0 0 10 10 | two: 2 4 6 8");
}

#[test]
fn four_positions_are_read_where_rows_can_only_be_bases() {
    let counts = "t: 9 0 0 0 9 0 0 0 0 9 0 0 0 0 0 9";
    assert_eq!(read("9 9 0 0\n0 0 9 0\n0 0 0 0\n0 0 0 9\n"), counts);
    assert_eq!(read("A 0 9 0 0\nC 0 0 9 0\nG 0 0 0 9\nT 9 0 0 0\n"), "t: 0 0 0 9 9 0 0 0 0 9 0 0 0 0 9 0");
}

#[test]
fn a_title_may_stand_above_meme_version() {
    assert_eq!(read(format!("MOTIF collection, 2020\nby the lab\n\n{MINIMAL}")), read(MINIMAL));
}

#[test]
fn a_u_marks_a_motif_of_rna() {
    let are_rna = |text: &str| -> Vec<bool> {
        input("t", text).and_then(read_motifs).unwrap().iter().map(|motif| motif.is_rna()).collect()
    };
    assert_eq!(are_rna(MINIMAL), [false, false]);
    assert_eq!(are_rna(&MINIMAL.replace("ACGT", "ACGU")), [true, true]);
    assert_eq!(are_rna(&BRACKETED.replace("T[", "U[")), [true, false]);
    assert_eq!(are_rna(&HOMER.replace("AK", "AU")), [true, false]);
}

#[test]
fn wrong_motifs_are_refused_with_their_line() {
    for (text, parts) in [
        ("", &["no motif"][..]),
        ("1 2\n3 4\n5 6\n", &["line 3", "3 rows"]),
        ("1 2\n3\n", &["line 2", "1 counts"]),
        ("1 2 3 4\n1 2 3 4\n1 2 3 4\n1 2 3 4\n1 2 3 4\n", &["line 5", "fifth row"]),
        ("1\n-2\n", &["line 2", "not scores"]),
        ("0,5\n", &["line 1", "not a number"]),
        ("0\n0\n0\n0\n", &["every count is 0"]),
        (">x\nA [1\n", &["line 2", "cut short"]),
        (">x\nA 1\nA 1\n", &["line 3", "second row for A"]),
        (">x\n>y\n1\n1\n1\n1\n", &["\"x\" has 0 rows"]),
        (">chr1\nACGT\n", &["line 2", "JASPAR, MEME or HOMER"]),
        (".1 .9 .1\n.8 0 .8\n.05 .05 .05\n.02 .05 .05\n", &["position 1", "sums to 0.97"]),
        (".1 1.9 .1\n.8 0 .8\n.05 .05 .05\n.05 .05 .05\n", &["position 2", "sums to 2.0"]),
        (">x\n9 0 0 1\n0 9 1 0\n0 0 10 0\n0 0 10 0\n", &["may be a base or a position"]),
        ("0 9 0 0\n0 0 9 0\n0 0 0 9\n9 0 0 0\n", &["may be a base or a position"]),
        (&HOMER.replace("0.75", "0.7"), &["line 2", "sums to 0.95"]),
        (&HOMER.replace("\ttwo\t1", ""), &["line 4", "no header of HOMER's"]),
        (&format!("{}\n", "1 ".repeat(501)).repeat(4), &["limit of 500"]),
        (&MINIMAL.replace("w= 2", "w= 3"), &["2 rows", "w= 3"]),
        (&MINIMAL.replace("w= 2", "w= 1"), &["2 rows", "w= 1"]),
        (&MINIMAL.replace("0.75", "0.5"), &["line 12", "sums to 0.75"]),
        (&MINIMAL.replace("ACGT", "ACDEFGHIKLMNPQRSTVWY"), &["line 3", "only motifs of DNA"]),
        (&MINIMAL.replace("MOTIF two\n", ""), &["no name"]),
        (&format!("{MINIMAL}NaN 0 0 1\n"), &["line 19", "NaN"]),
        (&format!("{MINIMAL}MOTIF three\n"), &["\"three\" has no"]),
    ] {
        assert_says(&read(text), parts);
    }
}

#[test]
fn alignments_are_read_or_refused() {
    let read = |text: &str| match input("t", text).and_then(read_alignment) {
        Ok(rows) => rows.iter().map(|row| format!("{} {};", row.name, row.letters.escape_ascii())).collect(),
        Err(error) => error.to_string(),
    };
    assert_eq!(read(STOCKHOLM), "a AC-E;b -CDF;");
    assert_eq!(read(">a\nAC.\nE\n>b\n-cDF\n"), "a AC-E;b -CDF;");
    assert_says(&read(">a\nAC\n>b\nA\n"), &["record \"b\"", "1 columns"]);
    assert_says(&read(&STOCKHOLM.replace("//", "")), &["cut short"]);
    assert_says(&read(&STOCKHOLM.repeat(2)), &["line 11", "second alignment"]);
}
