//! A matrix of probabilities, with a row for each state.

use std::collections::BTreeMap;

use plotters::style::{RGBColor, WHITE};

use super::axis::Axis;
use super::canvas::{Canvas, FOOT, HPos, INK, printable, text_width};

/// A larger matrix is drawn in blocks, each with its largest entry.
const MOST_CELLS: usize = 128;
const ROW: i32 = 26;
const SCALE_WIDTH: i32 = 90;

pub struct Heatmap {
    pub heading: String,
    /// What the rows are, and their names.
    pub rows: (&'static str, Vec<String>),
    pub columns: (String, Vec<String>),
    /// The row, the column and the probability of each entry, where zeros may be left out.
    pub entries: Vec<(usize, usize, f64)>,
}

/// From pale to dark blue. The power sets small probabilities apart, and only zero is white.
pub fn shade(probability: f64) -> RGBColor {
    let mix = |pale: f64, dark: f64| (pale + (dark - pale) * probability.powf(0.75)) as u8;
    RGBColor(mix(232.0, 0.0), mix(242.0, 72.0), mix(250.0, 135.0))
}

/// Two digits of a probability, or of what it lacks of 1.
fn short(probability: f64) -> String {
    match probability {
        1.0.. => "1".to_owned(),
        0.99995.. => "≈1".to_owned(),
        0.995.. => format!("{probability:.4}").trim_end_matches('0').to_owned(),
        0.095.. => format!("{probability:.2}"),
        0.0095.. => format!("{probability:.3}"),
        _ => format!("{probability:.1e}"),
    }
}

impl Heatmap {
    fn depth(&self) -> i32 {
        (self.rows.1.len().min(20) as i32 * ROW).max(3 * ROW)
    }

    pub fn height(&self) -> i32 {
        self.depth() + FOOT + 46
    }

    pub fn draw(&self, canvas: &Canvas<'_>, top: i32, margin: i32, width: i32) {
        let (rows, columns) = (&self.rows.1, &self.columns.1);
        let (left, down) = (14 + margin, top + 34..top + 34 + self.depth());
        let name = |column: usize| printable(&columns[column], 14);
        let widest = (0..columns.len()).map(|column| text_width(&name(column)) + 6).max().unwrap_or(1);
        let span = (columns.len().min(100) as i32 * widest.max(64)).min(width - left - SCALE_WIDTH - 20);
        let x = Axis::named(self.columns.0.clone(), columns.len(), (span / widest) as usize, name);
        let y = Axis::named(self.rows.0, rows.len(), down.len() / 14, |row| printable(&rows[row], 20)).reversed();
        canvas.heading(&self.heading, (left, top + 16), 13);
        let panel = canvas.panel(left..left + span, down.clone(), margin, x, y);
        canvas.fill(left..left + span + 1, down.start..down.end + 1, WHITE);

        let (tall, wide) = (rows.len().div_ceil(MOST_CELLS), columns.len().div_ceil(MOST_CELLS));
        let mut blocks = BTreeMap::new();
        for &(row, column, probability) in self.entries.iter().filter(|entry| entry.2 > 0.0) {
            let block = blocks.entry((row / tall * tall, column / wide * wide)).or_insert(0.0);
            *block = probability.max(*block);
        }
        let has_numbers = span as usize >= 44 * columns.len() && down.len() >= 16 * rows.len();
        for ((row, column), probability) in blocks {
            let (x0, y0) = panel.at(column as f64 - 0.5, row as f64 - 0.5);
            let (x1, y1) = panel.at((column + wide) as f64 - 0.5, (row + tall) as f64 - 0.5);
            let gap = i32::from(has_numbers);
            canvas.fill(x0 + gap..x1.max(x0 + 1), y0 + gap..y1.max(y0 + 1), shade(probability));
            if has_numbers {
                let ink = if probability > 0.5 { WHITE } else { INK };
                canvas.text(&short(probability), ((x0 + x1) / 2, (y0 + y1) / 2 + 1), HPos::Center, ink);
            }
        }
        scale(canvas, left + span + 24, down.start);
    }
}

/// The key to the shades.
pub fn scale(canvas: &Canvas<'_>, left: i32, top: i32) {
    for (y, probability) in (top..).step_by(16).zip([1.0, 0.5, 0.2, 0.05, 0.001]) {
        canvas.fill(left..left + 16, y..y + 16, shade(probability));
        canvas.text(&probability.to_string(), (left + 22, y + 9), HPos::Left, INK);
    }
}
