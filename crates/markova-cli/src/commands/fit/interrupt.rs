//! Training that was interrupted or came out degenerate: its model is kept, but never in place of the target.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use markova::io::model_to_json;
use markova::{Model, Status};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// Gives a flag that the first signal sets. A second signal ends the program at once.
pub fn listen() -> Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, Arc::clone(&interrupted))?;
        flag::register(signal, Arc::clone(&interrupted))?;
    }
    Ok(interrupted)
}

/// Writes a model to a new file beside `target`, named after the status as in `model.interrupted.json`, and gives its name.
pub fn keep_beside(target: &Path, status: Status, model: &Model) -> Result<PathBuf> {
    // Stdout and devices have no place beside them, so the current folder serves.
    let is_stream = target == "-" || target.starts_with("/dev") || target.starts_with("/proc");
    let target = if is_stream { Path::new("model.json") } else { target };
    let mut number = 1;
    loop {
        let suffix = if number == 1 { String::new() } else { format!("-{number}") };
        let path = target.with_extension(format!("{status}{suffix}.json"));
        match File::create_new(&path).and_then(|mut file| file.write_all(model_to_json(model).as_bytes())) {
            Ok(()) => return Ok(path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(error).with_context(|| format!("{}: cannot write it", path.display())),
        }
    }
}
