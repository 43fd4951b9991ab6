//! Lines with marks.

use plotters::element::DashedPathElement;
use plotters::prelude::{Circle, Color, Cross, RGBColor, Rectangle, WHITE};

use super::canvas::{Canvas, Point};

#[derive(Clone, Copy)]
pub enum Mark {
    Dot,
    Square,
    Cross,
    /// A ring, on a dashed line.
    Ring,
}

/// How a series looks. Marks and dashes tell series apart where colour alone would not.
#[derive(Clone, Copy)]
pub struct Pen(pub RGBColor, pub Mark);

impl Pen {
    pub fn mark(self, canvas: &Canvas<'_>, (x, y): Point, size: i32) {
        match self.1 {
            Mark::Dot => canvas.put(&Circle::new((x, y), size, self.0.filled())),
            Mark::Square => canvas.put(&Rectangle::new([(x - size, y - size), (x + size, y + size)], self.0.filled())),
            Mark::Cross => canvas.put(&Cross::new((x, y), size + 1, self.0.stroke_width(2))),
            Mark::Ring => {
                canvas.put(&Circle::new((x, y), size, WHITE.filled()));
                canvas.put(&Circle::new((x, y), size, self.0.stroke_width(2)));
            }
        }
    }

    pub fn line(self, canvas: &Canvas<'_>, points: &[Point]) {
        match self.1 {
            Mark::Ring => canvas.put(&DashedPathElement::new(points.to_vec(), 6, 4, self.0.stroke_width(2))),
            Mark::Cross => canvas.line(points.to_vec(), self.0, 1),
            _ => canvas.line(points.to_vec(), self.0, 2),
        }
    }

    pub fn sample(self, canvas: &Canvas<'_>, (x, y): Point) {
        self.line(canvas, &[(x - 12, y), (x + 12, y)]);
        self.mark(canvas, (x, y), 3);
    }
}
