//! The picture of a forced alignment: its spans, over the scores that they were found in.

use std::ops::Range;

use markova::alignment::{Frames, SymbolSpan};
use plotters::prelude::{Color, Rectangle};

use crate::draw::Axis;
use crate::draw::canvas::{FOOT, HPos, INK, printable, render, text_width};
use crate::draw::heatmap::{scale, shade};
use crate::draw::palette::ORANGE;
use crate::{Figure, Plot, invalid};

/// A frame narrower than this many pixels could not be seen.
const NARROWEST_FRAME: usize = 3;
const MOST_ROWS: usize = 60;
const ROW: i32 = 16;
const BARS: Range<i32> = 76..166;
/// Fainter probabilities are left white.
const FAINTEST: f64 = 0.001;

impl Plot {
    /// Each span with its posterior, and below them the probability of each of their symbols at each frame.
    ///
    /// `names` has one for each symbol. Of the frames that are `shown`, it draws as many as fit.
    pub fn alignment(
        &self,
        frames: &Frames<'_>,
        spans: &[SymbolSpan],
        names: &[String],
        shown: Range<usize>,
    ) -> markova::Result<Figure> {
        let wanted = shown.start..shown.end.min(frames.count());
        if wanted.is_empty()
            || names.len() != frames.symbols()
            || spans.iter().any(|span| span.symbol as usize >= names.len())
        {
            return Err(invalid(
                "there is nothing to draw; give the frames that were aligned, and some of them to show",
            ));
        }
        let shown = wanted.start..wanted.end.min(wanted.start + (self.width as usize - 200) / NARROWEST_FRAME);
        let mut notes = Vec::new();
        if shown != wanted {
            notes.push(format!("the picture has room only for frames {} to {}", shown.start, shown.end));
        }
        let spans: Vec<_> = spans.iter().filter(|span| span.start < shown.end && span.end > shown.start).collect();
        let mut rows: Vec<u32> = Vec::new();
        for span in &spans {
            if !rows.contains(&span.symbol) && rows.len() < MOST_ROWS {
                rows.push(span.symbol);
            }
        }
        let name = |symbol: u32| printable(&names[symbol as usize], 10);
        let margin = 34 + rows.iter().map(|&symbol| text_width(&name(symbol))).fold(text_width("0.0"), i32::max);
        let across = 14 + margin..self.width - 100;
        let down = BARS.end + FOOT..BARS.end + FOOT + ROW * rows.len().max(5) as i32;
        let x = |title: &str| Axis::whole(title, shown.start as f64..shown.end as f64, 10);
        let edges = |span: &SymbolSpan| [span.start.max(shown.start) as f64, span.end.min(shown.end) as f64];

        let svg = render(self.width, down.end + FOOT + 12, |canvas| {
            canvas.heading(&self.heading(), (20, 22), 16);
            let bars = canvas.panel(across.clone(), BARS, margin, x(""), Axis::linear("posterior", 0.0..1.0, 3));
            for span in &spans {
                let [start, end] = edges(span);
                let (corner, opposite) = (bars.at(start, span.posterior), bars.at(end, 0.0));
                canvas.fill(corner.0..opposite.0 - 1, corner.1..opposite.1, ORANGE);
                canvas.text(&name(span.symbol), ((corner.0 + opposite.0) / 2, BARS.start - 12), HPos::Center, INK);
            }

            let y = Axis::named("symbol", rows.len().max(1), MOST_ROWS, |row| {
                rows.get(row).map_or_else(String::new, |&symbol| name(symbol))
            });
            let panel = canvas.panel(across.clone(), down.clone(), margin, x("frame"), y.reversed());
            let cell = |[start, end]: [f64; 2], row: usize| {
                [panel.at(start, row as f64 - 0.5), panel.at(end, row as f64 + 0.5)]
            };
            for (row, &symbol) in rows.iter().enumerate() {
                for frame in shown.clone() {
                    let probability = frames.log(frame, symbol).exp().min(1.0);
                    if probability >= FAINTEST {
                        canvas.put(&Rectangle::new(
                            cell([frame as f64, frame as f64 + 1.0], row),
                            shade(probability).filled(),
                        ));
                    }
                }
                for span in spans.iter().filter(|span| span.symbol == symbol) {
                    canvas.put(&Rectangle::new(cell(edges(span), row), ORANGE.stroke_width(2)));
                }
            }
            scale(canvas, across.end + 24, down.start);
        });
        Ok(Figure { svg, notes })
    }
}
