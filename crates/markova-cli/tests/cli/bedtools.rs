//! Our BED and bedGraph, read by bedtools.

use std::io::Write;
use std::process::Command;

use crate::Folder;

fn bedtools(folder: &Folder, arguments: &str) -> String {
    let output = Command::new("bedtools").args(arguments.split(' ')).current_dir(folder.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn bedtools_reads_our_coordinates_and_values() {
    if Command::new("bedtools").arg("--version").output().is_err() {
        assert!(std::env::var_os("CI").is_none(), "bedtools must be installed in CI");
        // The test harness would hide `eprintln!`.
        return writeln!(std::io::stderr(), "\nWARNING: bedtools is not installed; BED output was NOT CHECKED\n")
            .unwrap();
    }
    let folder = Folder::new();
    let (rich, poor) = ("GC".repeat(15), "AT".repeat(15));
    folder.write("x.fa", format!(">a\n{poor}{rich}NNNNNNNNNN{rich}\n>b\n{rich}\n"));
    for options in ["", "--mean-posterior", "--top 1", "--top 1 --mean-posterior"] {
        folder.run(&format!("decode promoter.json x.fa --only promoter -o x.bed {options}"));
        let cut = bedtools(&folder, "getfasta -fi x.fa -bed x.bed -tab").replace(&rich, "GC");
        assert_eq!(cut, "a:30-60\tGC\na:70-100\tGC\nb:0-30\tGC\n");
    }
    folder.run("decode promoter.json x.fa --only promoter --mean-posterior -o x.bed");
    for (options, tolerance) in [("--digits 2", 0.005), ("", 1e-9)] {
        folder.run(&format!("posterior promoter.json x.fa --format bedgraph --only promoter -o x.bg {options}"));
        assert_eq!(bedtools(&folder, "merge -i x.bg"), "a\t0\t60\na\t70\t100\nb\t0\t30\n");
        let overlaps = bedtools(&folder, "intersect -a x.bed -b x.bg -wo -sorted");
        let rows: Vec<Vec<&str>> = overlaps.lines().map(|line| line.split('\t').collect()).collect();
        let number = |row: &Vec<&str>, at: usize| row[at].parse::<f64>().unwrap();
        for segment in rows.chunk_by(|one, other| one[..3] == other[..3]) {
            let mean = segment.iter().map(|row| number(row, 8) * number(row, 9)).sum::<f64>() / 30.0;
            assert!((mean - number(&segment[0], 4)).abs() <= tolerance, "{segment:?}");
        }
    }
}
