//! Arrays of numbers under their keys, their checks, and their links to unconstrained numbers.

pub(crate) mod array;
mod keys;
mod link;
pub(crate) mod probabilities;
mod reader;

pub use array::{Array, Numbers};
pub(crate) use keys::{Centres, EFFECTS, is_under};
pub use keys::{Parameter, Parameters};
pub use link::{KeyLink, Link, Sharing};
pub use reader::Reader;
pub(crate) use reader::place;
