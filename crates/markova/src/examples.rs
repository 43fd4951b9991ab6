//! The ready models.

use hmm_io::{Input, read_model};
use hmm_model::suggestion;

use crate::{Model, Result};

/// A model that comes with markova.
///
/// ```
/// let hmm = markova::Hmm::new(markova::Example::named("promoter")?.model());
/// assert_eq!(hmm.decode("GCGCGCGCATATATAT")?[0].label, "promoter");
/// # Ok::<(), markova::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Example {
    /// Its name.
    pub name: &'static str,
    /// What it is for, in a line.
    pub description: &'static str,
    /// The text of its model file.
    pub file: &'static str,
}

macro_rules! example {
    ($name:literal, $description:literal) => {
        Example {
            name: $name,
            description: $description,
            file: include_str!(concat!("../../../examples/models/", $name, ".json")),
        }
    };
}

impl Example {
    /// Every ready model.
    pub const ALL: &[Example] = &[
        example!("cpg", "CpG islands in human DNA, labelled island and background"),
        example!("cpg-durbin", "The 8-state CpG model of Durbin, Eddy, Krogh and Mitchison (1998)"),
        example!("promoter", "A two-state toy: GC-rich promoter and AT-rich background"),
        example!("casino", "A fair and a loaded die, for a table with the column roll"),
    ];

    /// The ready model with this name.
    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|example| example.name == name).ok_or_else(|| {
            let names: Vec<&str> = Self::ALL.iter().map(|example| example.name).collect();
            hmm_model::Error::Invalid(format!("there is no example {name:?}; {}", suggestion(name, &names))).into()
        })
    }

    /// Reads its file.
    pub fn model(&self) -> Model {
        Input::new(self.name, self.file.as_bytes()).and_then(read_model).expect("the ready models are valid")
    }
}
