//! What is written, and where: quoting, names in BED, gzip, and options that must not be ignored.

use std::io::Read;

use crate::{Folder, column};

fn unpacked(folder: &Folder, name: &str) -> String {
    let mut text = String::new();
    let bytes = std::fs::read(folder.path(name)).unwrap();
    flate2::read::GzDecoder::new(&bytes[..]).read_to_string(&mut text).unwrap();
    text
}

#[test]
fn tables_are_quoted_and_read_back() {
    let folder = Folder::new();
    folder.write("x.csv", "id,roll\n\"a\"\"1\",6\n\"b\tc\",6\n\"d\ne\",6\n");
    let table = folder.run("decode casino.json x.csv --by id --keep roll -o out.tsv") + &folder.read("out.tsv");
    let rows = ["\"a\"\"1\"", "\"b\tc\"", "\"d\ne\""].map(|name| format!("{name}\t1\tloaded\t6\n"));
    assert_eq!(table, format!("sequence\tposition\tstate\troll\n{}", rows.concat()));
    assert_eq!(folder.run("decode casino.json out.tsv --by sequence --keep roll"), table);
}

#[test]
fn names_with_quotes_survive_bed_and_fitting() {
    let folder = Folder::new();
    folder.write("m.json", folder.read("promoter.json").replace("\"promoter\"", r#""\"rich\"""#));
    folder.write("x.fa", ">\"a\nGCGCGCGCGCGC\n>b\"1\nATATATATATAT\n");
    folder.run("decode m.json x.fa -o x.bed");
    assert_eq!(folder.read("x.bed"), "\"a\t0\t12\t\"rich\"\nb\"1\t0\t12\tbackground\n");
    folder.run("fit x.fa --labels x.bed -o fitted.json");
    assert_eq!(folder.run("decode fitted.json x.fa"), folder.read("x.bed"));
    assert!(folder.run("posterior m.json x.fa --format bedgraph --only background").starts_with("\"a\t0\t1\t"));
}

#[test]
fn names_that_bed_cannot_tell_apart_are_noted_or_refused() {
    let folder = Folder::new();
    folder.write("twice.fa", ">s\nGCGC\n>t\nAT\n>s\nATAT\n");
    folder.write("hash.fa", ">#1\nGCGC\n");
    for command in
        ["decode promoter.json", "posterior promoter.json --format bedgraph --only promoter", "scan motifs.jaspar"]
    {
        assert!(folder.notes(&format!("{command} twice.fa")).contains("\"s\" is repeated"), "{command}");
        assert!(folder.fail(&format!("{command} hash.fa")).contains("comments"), "{command}");
    }
    assert_eq!(column(&folder.run("decode promoter.json hash.fa --format tsv"), "sequence")[0], "#1");
    folder.write("x.bed", "s\t0\t2\tx\n");
    assert!(folder.fail("fit twice.fa --labels x.bed -o m.json").contains("the same name"));
}

#[test]
fn a_name_that_ends_in_gz_gets_gzip() {
    let folder = Folder::new();
    folder.write("none.fa", ">a\nATAT\n");
    for command in ["posterior cpg.json Z69719.fa", "example cpg", "decode cpg.json none.fa --only island"] {
        folder.run(&format!("{command} -o out.gz"));
        assert_eq!(unpacked(&folder, "out.gz"), folder.run(command), "{command}");
    }
}

#[test]
fn a_bad_command_line_has_status_2_and_writes_nothing() {
    let folder = Folder::new();
    for (arguments, cause) in [
        ("posterior casino.json rolls.csv --digits 2", "--format bedgraph"),
        ("decode casino.json rolls.csv --top 2 --method posterior", "--top"),
        ("scan motifs.jaspar Z69719.fa --rate 0", "--rate"),
        ("scan motifs.jaspar Z69719.fa --threshold nan", "--threshold"),
        ("score casino.json rolls.csv --threads 1025", "1024"),
        ("score casino.json - -", "stdin"),
        ("sample casino.json --length 3 -o out --bed ./out", "different files"),
        ("sample casino.json --length 3 --bed -", "different files"),
        ("sample casino.json --length 3 --paths 2", "--given"),
        ("sample casino.json --length 3 --keep roll", "--keep needs --given"),
        ("sample casino.json --length 3 --by game", "--by needs --given"),
        ("sample casino.json --length 3 --log-likelihoods", "--given"),
        ("fit nile.csv --states 2 --emit poisson:volume --order 1 -o out", "categorical"),
        ("plot casino.json -o out.png", "SVG"),
        ("plot casino.json rolls.csv -o out.PDF", "SVG"),
        ("compare casino.json rolls.csv --plot out.png", "SVG"),
    ] {
        let output = folder.command(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(cause), "{arguments}: {output:?}");
        assert!(["out", "out.png", "out.PDF"].iter().all(|name| !folder.path(name).exists()));
    }
}
