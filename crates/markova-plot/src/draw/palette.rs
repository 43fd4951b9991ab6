//! Okabe and Ito's colours, which readers with any common form of colour blindness can tell apart.

use plotters::style::RGBColor;

use super::canvas::{Canvas, Legend, Point, printable};

pub const BLUE: RGBColor = RGBColor(0x00, 0x72, 0xB2);
pub const ORANGE: RGBColor = RGBColor(0xE6, 0x9F, 0x00);
pub const GREEN: RGBColor = RGBColor(0x00, 0x9E, 0x73);
pub const PURPLE: RGBColor = RGBColor(0xCC, 0x79, 0xA7);
pub const SKY: RGBColor = RGBColor(0x56, 0xB4, 0xE9);
pub const VERMILION: RGBColor = RGBColor(0xD5, 0x5E, 0x00);
pub const BLACK: RGBColor = RGBColor(0, 0, 0);
pub const GREY: RGBColor = RGBColor(0xBB, 0xBB, 0xBB);
const YELLOW: RGBColor = RGBColor(0xF0, 0xE4, 0x42);

pub const COLOURS: [RGBColor; 8] = [BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, BLACK, YELLOW];

/// A colour for each label. Grey is for the label `background`, or for all those that the colours do not reach.
pub struct Palette {
    /// The labels that the legend names.
    named: Vec<(usize, String, RGBColor)>,
    has_others: bool,
}

impl Palette {
    /// Where there are too many labels, the first of `preferred` get the colours.
    pub fn new(labels: &[String], preferred: impl IntoIterator<Item = usize>) -> Self {
        let has_others = labels.len() > COLOURS.len();
        let mut chosen = if has_others { Vec::new() } else { (0..labels.len()).collect() };
        for label in preferred {
            if chosen.len() < COLOURS.len() && !chosen.contains(&label) {
                chosen.push(label);
            }
        }
        chosen.sort_unstable();
        let mut colours = COLOURS.into_iter();
        let entry = |label: usize| {
            let colour = if labels[label] == "background" && !has_others { None } else { colours.next() };
            (label, printable(&labels[label], 30), colour.unwrap_or(GREY))
        };
        Self { named: chosen.into_iter().map(entry).collect(), has_others }
    }

    /// The labels that the legend names.
    pub fn labels(&self) -> Vec<usize> {
        self.named.iter().map(|entry| entry.0).collect()
    }

    pub fn colour(&self, label: usize) -> RGBColor {
        self.named.iter().find(|entry| entry.0 == label).map_or(GREY, |entry| entry.2)
    }

    pub fn legend(&self, width: i32) -> Legend {
        let others = self.has_others.then(|| "other labels".to_owned());
        Legend::new(self.named.iter().map(|entry| entry.1.clone()).chain(others), width)
    }

    pub fn draw(&self, canvas: &Canvas<'_>, legend: &Legend, corner: Point) {
        legend.draw(canvas, corner, |index, (x, y)| {
            canvas.fill(x - 12..x + 12, y - 6..y + 6, self.named.get(index).map_or(GREY, |entry| entry.2));
        });
    }
}
