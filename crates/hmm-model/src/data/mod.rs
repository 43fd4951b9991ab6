//! Observations and what is known about them: columns, sequences, alphabets and labels.

mod allele;
pub(crate) mod alphabet;
pub(crate) mod kind;
pub(crate) mod labels;
mod panel;
pub(crate) mod sequence;
pub mod spelling;
mod strided;
pub(crate) mod summary;
mod texts;

pub use allele::Allele;
pub use alphabet::Alphabet;
pub use kind::{Domain, Kind};
pub use labels::Labels;
pub use panel::Panel;
pub(crate) use panel::STRETCH;
pub(crate) use sequence::CowColumn;
pub use sequence::{Column, Sequence, Values};
pub use strided::Strided;
pub use summary::Summary;
pub use texts::{Numbering, Texts};
