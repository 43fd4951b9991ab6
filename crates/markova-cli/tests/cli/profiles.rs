//! Searching with profiles. Figures that are HMMER's come from `hmmsearch --max` of pyhmmer 0.12.

use crate::{Folder, column, numbers, repository};

const WORD: &str = "GATTACAGGCTTGACCATGCAAGT";
const REVERSED: &str = "ACTTGCATGGTCAAGCCTGTAATC";

fn folder() -> Folder {
    let folder = Folder::new();
    for name in ["family.hmm", "members.fa", "shuffled.fa"] {
        std::fs::copy(repository().join("examples/data/profile").join(name), folder.path(name)).unwrap();
    }
    folder.write("word.hmm", spelling("word", WORD));
    folder
}

/// A profile of DNA that all but spells a word, and has no statistics.
fn spelling(name: &str, word: &str) -> String {
    let row = |probabilities: &[f64]| {
        let cost = |&p: &f64| if p == 0.0 { "*".to_owned() } else { format!("{:.5}", p.ln().abs()) };
        probabilities.iter().map(cost).collect::<Vec<_>>().join(" ")
    };
    let (even, moves) = (row(&[0.25; 4]), row(&[0.9, 0.05, 0.05, 0.5, 0.5, 0.5, 0.5]));
    let mut text =
        format!("HMMER3/f\nNAME {name}\nLENG {}\nALPH DNA\nHMM A C G T\nmoves\n{even}\n{moves}\n", word.len());
    for (letter, node) in word.bytes().zip(1..) {
        let letters = row(&b"ACGT".map(|base| if base == letter { 0.997 } else { 0.001 }));
        text += &format!("{node} {letters}\n{even}\n{moves}\n");
    }
    text + "//\n"
}

/// The lines of BED, without the column of bits.
fn domains(bed: &str) -> Vec<String> {
    let without_bits = |line: &str| {
        let cells: Vec<&str> = line.split('\t').collect();
        [&cells[..4], &cells[5..]].concat().join(" ")
    };
    bed.lines().map(without_bits).collect()
}

fn bits_of_domains(bed: &str) -> Vec<f64> {
    bed.lines().map(|line| line.split('\t').nth(4).unwrap().parse().unwrap()).collect()
}

#[test]
fn bias_and_evalues_are_near_those_of_hmmer() {
    let table = folder().run("score family.hmm members.fa");
    assert!(table.starts_with("sequence\tlength\tlog_likelihood\tbits\tprofile\tstrand\tbias\tevalue\n"));
    let hmmer = [1.64, 2.17, 2.89, 0.26, 0.25, 2.96, 0.96, 0.05, 0.41, 0.34, 3.07, 0.5];
    let [bits, bias, evalues] = ["bits", "bias", "evalue"].map(|name| numbers(&table, name));
    assert_eq!(bias.len(), hmmer.len());
    for row in 0..hmmer.len() {
        assert!((bias[row] - hmmer[row]).abs() < 1.5, "{bias:?}");
        let expected = 12.0 * (-0.71892 * (bits[row] - bias[row] + 4.1739)).exp();
        assert!((evalues[row] / expected - 1.0).abs() < 1e-9, "{evalues:?}");
    }
}

#[test]
fn only_members_are_decoded() {
    let folder = folder();
    folder.write("alanines.fa", format!(">alanines\n{}\n>empty\n", "A".repeat(80)));
    let bed = folder.run("decode family.hmm alanines.fa shuffled.fa members.fa");
    assert_eq!(bed, folder.run("decode family.hmm members.fa"));
    // HMMER gives member12 one domain, of 89.7 bits, over all 60 nodes.
    let last = bed.lines().last().unwrap();
    assert!(
        domains(last)[0].starts_with("member12 0 60 family + 1 60 ") && (bits_of_domains(last)[0] - 89.7).abs() < 1.0,
        "{last}"
    );
    assert_eq!(folder.run("decode family.hmm alanines.fa --evalue inf").lines().count(), 1);
    assert_eq!(folder.run("decode family.hmm members.fa --evalue 1e-40"), "");
}

#[test]
fn evalues_count_the_sequences_of_all_inputs() {
    let folder = folder();
    let [alone, among] = ["members.fa", "members.fa shuffled.fa"]
        .map(|files| numbers(&folder.run(&format!("score family.hmm {files}")), "evalue")[0]);
    assert!((among / alone - 2.0).abs() < 1e-12);
}

#[test]
fn dna_is_read_on_both_strands() {
    let folder = folder();
    folder.write("contig.fa", format!(">contig\nCCCCC{REVERSED}TTTTTTT{WORD}CC\n"));
    let bed = folder.run("decode word.hmm contig.fa");
    assert_eq!(domains(&bed), ["contig 5 29 word - 1 24 24M", "contig 36 60 word + 1 24 24M"]);
    let table = folder.run("score word.hmm contig.fa");
    assert_eq!((column(&table, "strand"), column(&table, "evalue")), (vec!["+", "-"], vec!["NA"; 2]));
    // Each strand has one domain, and its score adds only the paths that find more.
    assert!(
        bits_of_domains(&bed)
            .iter()
            .zip(numbers(&table, "bits"))
            .all(|(domain, strand)| (0.0..2.0).contains(&(strand - domain)))
    );
    assert_eq!(domains(&folder.run("decode word.hmm contig.fa --strand -")), domains(&bed)[..1]);
    assert!(folder.fail("score family.hmm members.fa --strand both").contains("reverse strand"));
    assert!(folder.fail("decode word.hmm contig.fa --evalue 1").contains("STATS LOCAL FORWARD"));
}

#[test]
fn a_domain_has_its_nodes_and_alignment() {
    let folder = folder();
    folder.write(
        "x.fa",
        format!(">inserted\n{}AA{}\n>deleted\n{}{}\n", &WORD[..9], &WORD[9..], &WORD[2..12], &WORD[14..]),
    );
    let expected = ["inserted 0 26 word + 1 24 9M2I15M", "deleted 0 20 word + 3 24 10M2D10M"];
    assert_eq!(domains(&folder.run("decode word.hmm x.fa --strand +")), expected);
    let by_posterior =
        folder.run("decode word.hmm x.fa --strand + --method posterior --mean-posterior --min-length 21");
    assert!(
        domains(&by_posterior).len() == 1 && domains(&by_posterior)[0].starts_with("inserted 0 26 word + . . . 0.9")
    );
}

#[test]
fn a_file_may_hold_several_profiles() {
    let folder = folder();
    let other = "CCGGAATTCGCGTATAGGACTCTG";
    folder.write("two.hmm", spelling("word", WORD) + &spelling("other", other));
    folder.write("x.fa", format!(">both\n{other}NNNNNNNNNNNN{WORD}\n>one\n{WORD}\n"));
    let table = folder.run("score two.hmm x.fa --strand +");
    assert_eq!(column(&table, "sequence"), ["both", "both", "one", "one"]);
    assert_eq!(column(&table, "profile"), ["word", "other", "word", "other"]);
    let expected = ["both 0 24 other + 1 24 24M", "both 36 60 word + 1 24 24M", "one 0 24 word + 1 24 24M"];
    assert_eq!(domains(&folder.run("decode two.hmm x.fa --strand + --min-length 20")), expected);
    assert_eq!(domains(&folder.run("decode two.hmm x.fa --strand + --min-length 20 --gap 10")), expected);
    assert_eq!(domains(&folder.run("decode two.hmm x.fa --strand + --min-length 20 --only word")), expected[1..]);
    folder.write("mixed.hmm", spelling("word", WORD) + &folder.read("family.hmm"));
    assert!(folder.fail("score mixed.hmm x.fa").contains("different letters"));
}

#[test]
fn a_stop_inside_a_protein_matches_no_node() {
    let folder = folder();
    let member = "AKDLEQMRLAWRCMLYHICMAMIQFNRISFTWFIVEFHGYTDEQFTLPNERRFYEICADHMWTDVYDFR";
    folder.write("x.fa", format!(">stop\n{}*{}\n", &member[..20], &member[21..]));
    let bits = numbers(&folder.run("score family.hmm x.fa"), "bits")[0];
    assert!((bits - 42.86).abs() < 0.05, "{bits}");
}
