//! The model file: JSON that a person can type, and that loads back bit for bit.

mod chain;
mod json;
mod read;
mod write;

pub use json::Json;
pub use read::{model_from_keys, read_model, read_model_with, read_model_with_kind};
pub use write::model_to_json;

/// The newest `format` that is read, and the one that is written.
const FORMAT: u32 = 1;
