//! Pipes, full disks and output files.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use crate::Folder;

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::new();
    let mut child =
        folder.command("posterior cpg.json Z69719.fa").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = Folder::new().command("score cpg.json Z69719.fa").stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("No space left"));
}

#[test]
fn a_failure_leaves_the_old_output_and_nothing_else() {
    let folder = Folder::new();
    folder.write("bad.fa", ">bad\nAC!\n");
    folder.write("out", "old");
    let files = || folder.path("").read_dir().unwrap().count();
    let before = files();
    for output in ["out", "new"] {
        folder.fail(&format!("posterior cpg.json Z69719.fa bad.fa -o {output}"));
    }
    assert_eq!((folder.read("out").as_str(), files()), ("old", before));
}

#[test]
fn an_input_is_never_overwritten() {
    let folder = Folder::new();
    std::os::unix::fs::symlink("Z69719.fa", folder.path("link")).unwrap();
    for output in ["./Z69719.fa", "link", "cpg.json", "promoter.json"] {
        assert!(
            folder
                .fail(&format!("score cpg.json Z69719.fa --against promoter.json -o {output}"))
                .contains("also an input")
        );
    }
    let before = folder.read("Z69719.fa");
    std::os::unix::fs::symlink("Z69719.fa/", folder.path("slash")).unwrap();
    for output in ["Z69719.fa/", "Z69719.fa/.", "Z69719.fa//", "slash"] {
        assert!(folder.fail(&format!("score cpg.json Z69719.fa -o {output}")).contains("name of a folder"));
    }
    assert_eq!(folder.read("Z69719.fa"), before);
    let redirected =
        folder.command("score cpg.json - -o link").stdin(File::open(folder.path("Z69719.fa")).unwrap()).output();
    assert_eq!(redirected.unwrap().status.code(), Some(1));
}

#[test]
fn output_goes_through_links_and_descriptors() {
    let folder = Folder::new();
    let expected = folder.run("example casino");
    assert_eq!(folder.run("example casino -o /dev/stdout"), expected);
    assert_eq!(folder.run("example casino -o /dev/fd/1"), expected);
    std::os::unix::fs::symlink("target", folder.path("link")).unwrap();
    folder.run("example casino -o link");
    assert!(folder.path("link").is_symlink() && folder.read("target") == expected);
}

#[test]
fn filter_answers_each_row_while_the_pipe_is_open() {
    let folder = Folder::new();
    for lag in [0, 2] {
        let mut command = folder.command(&format!("filter umbrella.json --lag {lag}"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut pipe, stdout) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        let (sender, answers) = mpsc::channel();
        std::thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
        let answer = || answers.recv_timeout(Duration::from_secs(60)).expect("an answer before the next row");
        writeln!(pipe, "seen").unwrap();
        assert_eq!(answer(), "sequence\tposition\train\tdry");
        for row in 1..=4 {
            writeln!(pipe, "umbrella").unwrap();
            if row > lag {
                assert!(answer().starts_with(&format!("stdin\t{}\t", row - lag)));
            }
        }
        drop(pipe);
        assert!(child.wait().unwrap().success());
        assert_eq!(answers.iter().count(), lag);
    }
}

#[test]
fn live_rows_are_in_the_file_when_filter_is_killed() {
    let folder = Folder::new();
    for name in ["out.tsv", "out.tsv.gz"] {
        let lines = || {
            let Ok(mut input) = markova::io::Input::open(folder.path(name)) else { return 0 };
            let mut text = String::new();
            input.read_to_string(&mut text).map_or(0, |_| text.lines().count())
        };
        let mut child =
            folder.command(&format!("filter umbrella.json -o {name}")).stdin(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        writeln!(pipe, "seen").unwrap();
        for row in 1..=3 {
            writeln!(pipe, "umbrella").unwrap();
            let has_arrived = (0..6000).any(|_| {
                std::thread::sleep(Duration::from_millis(10));
                lines() == row + 1
            });
            assert!(has_arrived, "row {row} of {name}");
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(lines(), 4);
    }
}

#[test]
fn filter_keeps_the_old_file_until_it_has_a_row() {
    let folder = Folder::new();
    folder.write("out", "old");
    folder.write("wrong.csv", "other\n1\n");
    let wrong = File::open(folder.path("wrong.csv")).unwrap();
    assert!(!folder.command("filter umbrella.json -o out").stdin(wrong).output().unwrap().status.success());
    folder.fail("filter umbrella.json umbrella.csv wrong.csv -o out");
    assert_eq!(folder.read("out"), "old");
}

#[test]
fn the_tail_in_the_help_of_filter_passes_the_header() {
    let folder = Folder::new();
    let help = folder.run("filter --help");
    let example = help.lines().find_map(|line| line.trim().strip_prefix("tail ")).unwrap();
    let options = example.split(" -f ").next().unwrap().split(' ');
    let tail = std::process::Command::new("tail").args(options).arg(folder.path("rolls.csv")).output().unwrap();
    assert_eq!(tail.stdout, folder.read("rolls.csv").into_bytes());
}
