//! Pictures of hidden Markov models, their paths and their fits, as SVG.
//!
//! A [`Plot`] holds the title and the width, and has a method for each kind of picture.
//!
//! ```
//! use markova::{Emission, Hmm, Model};
//! use markova_plot::{Plot, Track};
//!
//! let states = Model::builder(["low", "high"]).start([0.5, 0.5]).transitions([[0.9, 0.1], [0.2, 0.8]]);
//! let hmm = Hmm::new(states.emission(Emission::gaussian([0, 3], [1, 1])).build()?);
//! let values = [0.1, -0.4, 0.3, 2.9, 3.2, 2.5];
//! let figure = Plot::new().title("Levels").sequence(&hmm, Track::new(&values).only(["high"]))?;
//! assert!(figure.svg().contains("Posterior of high"));
//! # Ok::<(), markova::Error>(())
//! ```
//!
//! The feature `compare` adds the pictures of a comparison of numerical strategies.

mod alignment;
mod checks;
mod draw;
mod history;
mod model;
mod sequence;
#[cfg(feature = "compare")]
mod study;

use std::ops::RangeInclusive;
use std::path::Path;
use std::{fs, io};

pub use draw::printable;
pub use history::History;
pub use sequence::Track;

/// The title and the width of pictures.
#[derive(Clone, Debug)]
pub struct Plot {
    title: String,
    width: i32,
}

impl Default for Plot {
    fn default() -> Self {
        Self { title: String::new(), width: 1000 }
    }
}

impl Plot {
    /// The widths that a picture may have, in pixels.
    pub const WIDTHS: RangeInclusive<u16> = 600..=10_000;

    /// Pictures of 1,000 pixels, without a title.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the heading.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Sets the width to the nearest of the [`WIDTHS`](Self::WIDTHS).
    pub fn width(self, pixels: u16) -> Self {
        Self { width: pixels.clamp(*Self::WIDTHS.start(), *Self::WIDTHS.end()).into(), ..self }
    }

    /// As much of the title as fits.
    fn heading(&self) -> String {
        printable(&self.title, self.width as usize / 11)
    }
}

/// A finished picture.
#[derive(Clone, Debug)]
#[must_use]
pub struct Figure {
    svg: String,
    notes: Vec<String>,
}

impl Figure {
    /// The text of its SVG file.
    pub fn svg(&self) -> &str {
        &self.svg
    }

    /// What the user should hear about, such as columns that were left out.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Writes it as an SVG file.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        fs::write(path, &self.svg)
    }
}

fn invalid(problem: impl Into<String>) -> markova::Error {
    markova::model::Error::Invalid(problem.into()).into()
}
