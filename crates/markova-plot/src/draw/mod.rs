//! Axes, colours, lines and charts. Nothing here knows a model.

pub mod axis;
pub mod canvas;
pub mod chart;
pub mod heatmap;
pub mod lines;
pub mod palette;

pub use axis::{Axis, extent, padded};
pub use canvas::printable;
pub use palette::Palette;
