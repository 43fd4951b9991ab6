//! A model that is to be fitted, described by the names of columns.
//!
//! A `model_spec` and a frame make a `form`, once `parts` has found each family's columns, symbols and levels.

mod form;
mod model_spec;
mod parts;

pub use form::Form;
pub use model_spec::{ModelSpec, Survey};
