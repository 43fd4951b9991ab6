//! What a reader needs in order to repeat a measurement.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

const UNKNOWN: &str = "NA";

/// The name and the value of each fact.
pub fn facts(model: &Path, input: &Path, threads: usize) -> Result<[(&'static str, String); 6]> {
    Ok([
        ("version", env!("CARGO_PKG_VERSION").to_owned()),
        ("processor", processor().unwrap_or_else(|| std::env::consts::ARCH.to_owned())),
        ("instruction_set", hmm_compare::instruction_set().unwrap_or(UNKNOWN).to_owned()),
        ("threads", threads.to_string()),
        ("model_sha256", hash(model)?),
        ("input_sha256", hash(input)?),
    ])
}

/// Its name, where Linux gives one.
fn processor() -> Option<String> {
    let text = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    let line = text.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}

/// A pipe cannot be read a second time, so it has none.
fn hash(path: &Path) -> Result<String> {
    if path == Path::new("-") || !path.is_file() {
        return Ok(UNKNOWN.to_owned());
    }
    let mut hasher = Sha256::new();
    let copied = File::open(path).and_then(|mut file| std::io::copy(&mut file, &mut hasher));
    copied.with_context(|| format!("{}: cannot read it", path.display()))?;
    Ok(format!("{:x}", hasher.finalize()))
}
