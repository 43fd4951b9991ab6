//! The picture of a decoded sequence or tree.

mod bins;
mod panels;
mod time;
mod track;
mod tree;

use markova::model::Remedy;
use markova::{Hmm, Result, chosen_labels};

use crate::draw::Palette;
use crate::{Figure, Plot, invalid};
use bins::Bins;
pub use track::Track;

impl Plot {
    /// A sequence's data, coloured by decoded label, above its most probable path and its posteriors. A tree is drawn
    /// as a tree.
    ///
    /// Results are binned by pixel as they stream past, so a chromosome takes little memory.
    pub fn sequence<'a>(&self, hmm: &Hmm, track: impl Into<Track<'a>>) -> Result<Figure> {
        let mut track: Track<'a> = track.into();
        let (region, labels) = (track.drawn(), hmm.model().labels());
        let only = chosen_labels(hmm.model(), &track.only)?;
        if region.is_empty() {
            return Err(invalid("there is nothing to draw; give a sequence with observations, and a part of it"));
        }
        if track.intervals.as_ref().is_some_and(|intervals| intervals.len() != track.steps()) {
            return Err(invalid(format!("give coordinates for each of the {} steps", track.steps())));
        }
        let tree = track.observations().filter_map(|piece| piece.sequence()).find(|piece| piece.tree().is_some());
        if let Some(sequence) = tree {
            if !track.only.is_empty() || track.times.is_some() || region.len() != sequence.steps() {
                let remedy =
                    Remedy::new("leave out ").option("only").text(", ").option("time").text(" and any positions");
                return Err(markova::model::Error::remediable("a tree is drawn whole", remedy).into());
            }
            let palette = Palette::new(labels, 0..labels.len());
            let svg = tree::page(hmm, sequence)?.draw(&self.heading(), &palette, self.width);
            return Ok(Figure { svg, notes: Vec::new() });
        }
        if track.intervals.is_none() {
            track.pieces.retain(|(start, piece)| *start < region.end && region.start < start + piece.steps());
        }

        let pixels = panels::track_pixels(self.width).len();
        let mut bins = Bins::decode(hmm, &track, region.clone(), pixels).map_err(|error| track.blame(error))?;
        let named = if track.only.is_empty() { &[] } else { &only[..] };
        let palette = Palette::new(labels, named.iter().copied().chain(bins.commonest_labels()));
        let shown = if named.is_empty() { palette.labels() } else { only };
        bins.add_posteriors(hmm, &track, shown).map_err(|error| track.blame(error))?;
        let time = time::axis(&track, &region, pixels);
        let svg = panels::draw(&bins, labels, &palette, [&self.heading(), &track.name], time, self.width);
        Ok(Figure { svg, notes: Vec::from_iter(bins::note_on_columns(hmm.model())) })
    }
}
