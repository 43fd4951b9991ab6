//! The `markova` binary, run as a user runs it.

mod analyses;
mod annotations;
mod bedtools;
mod compare;
mod coordinates;
mod fitting;
mod known;
#[cfg(unix)]
mod manners;
mod options;
mod parity;
mod plot;
mod profiles;
mod scanning;
mod structures;
mod tables;
mod transcripts;
mod writing;

use std::path::{Path, PathBuf};
use std::process::Command;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A scratch folder that holds the example models and data.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for examples in ["examples/models", "examples/data"] {
            for file in repository().join(examples).read_dir().unwrap().map(Result::unwrap) {
                if file.path().is_file() {
                    std::fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
                }
            }
        }
        Self(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_markova"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// The stdout of a run that must succeed.
    #[track_caller]
    fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The stderr of a run that must succeed.
    #[track_caller]
    fn notes(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// The stderr of a run that must fail with status 1.
    #[track_caller]
    fn fail(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{arguments}");
        String::from_utf8(output.stderr).unwrap()
    }
}

/// One column of a table with a header.
#[track_caller]
fn column<'a>(table: &'a str, name: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|line| line.split('\t'));
    let at = rows.next().unwrap().position(|head| head == name).unwrap_or_else(|| panic!("no column {name}"));
    rows.map(|mut row| row.nth(at).unwrap()).collect()
}

#[track_caller]
fn numbers(table: &str, name: &str) -> Vec<f64> {
    column(table, name).iter().map(|cell| cell.parse().unwrap()).collect()
}
