//! What the package takes from the command line.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use pyo3::prelude::*;

/// Runs the `markova` command in this process, and gives its exit status.
#[pyfunction]
pub fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| markova_cli::run(arguments))
}

/// Writes a file whole or not at all.
#[pyfunction]
pub fn write_file(py: Python<'_>, path: PathBuf, bytes: &[u8]) -> io::Result<()> {
    py.detach(|| markova_cli::write_file(&path, bytes)).map_err(|error| {
        let kind = error.downcast_ref().map_or(io::ErrorKind::Other, io::Error::kind);
        io::Error::new(kind, format!("{error:#}"))
    })
}
