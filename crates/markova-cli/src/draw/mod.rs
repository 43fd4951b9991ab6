//! Pictures, as SVG.

mod axis;
mod canvas;
pub mod chart;
mod densities;
mod heatmap;
mod lines;
mod model;
mod palette;
mod study;
mod timing;
mod tracks;

pub use axis::{Axis, extent, padded};
pub use canvas::printable;
pub use lines::{Series, history};
pub use model::model;
pub use palette::Palette;
pub use study::study;
pub use tracks::{track_pixels, tracks};
