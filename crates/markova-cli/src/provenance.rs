//! The hashes by which a measurement names its files.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use hmm_compare::Cell;
use sha2::{Digest, Sha256};

/// The SHA-256 of a file. A pipe cannot be read a second time, so it has none.
pub fn hash(path: &Path) -> Result<Cell> {
    if path == Path::new("-") || !path.is_file() {
        return Ok(Cell::Missing);
    }
    let mut hasher = Sha256::new();
    let copied = File::open(path).and_then(|mut file| std::io::copy(&mut file, &mut hasher));
    copied.with_context(|| format!("{}: cannot read it", path.display()))?;
    Ok(Cell::Text(format!("{:x}", hasher.finalize())))
}
