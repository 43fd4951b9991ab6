//! A region of a sequence and its results, reduced to a bin for each pixel while they stream past.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use markova::io::{Batch, Piece};
use markova::model::{Domain, Kind};
use markova::{Column, Span};

use crate::labels::LabelShares;
use crate::run::{Run, locate, sequence_of};
use crate::stretches::{self, Stretch};

/// Further columns are not drawn, and nor are columns with more symbols.
const MOST_COLUMNS: usize = 6;
const MOST_SYMBOLS: usize = 26;

/// Consecutive positions. One that lies in an assembly gap, or between the rows of a table, is empty.
#[derive(Clone, Default)]
pub struct Bin {
    /// How many steps were decoded as each label. A row with coordinates counts in every bin that it reaches.
    pub decoded: BTreeMap<usize, usize>,
    /// The label of a segment that reaches across this bin, between two of its rows.
    pub segment: Option<usize>,
    /// For each track, the sum and the largest of its posteriors.
    pub posteriors: Vec<(f64, f64)>,
}

impl Bin {
    pub fn positions(&self) -> usize {
        self.decoded.values().sum()
    }

    pub fn commonest(&self) -> Option<usize> {
        self.decoded.iter().max_by_key(|entry| entry.1).map(|entry| *entry.0)
    }
}

/// One column of the data, bin by bin.
pub enum Data {
    /// The least and the greatest value under each label.
    Numbers(Vec<BTreeMap<usize, (f64, f64)>>),
    /// How often each symbol occurs.
    Symbols { symbols: Vec<String>, is_dna: bool, counts: Vec<Vec<usize>> },
}

pub struct Summary {
    /// Counted from 0 in the record, and never empty.
    pub region: Range<usize>,
    /// Whether a step is something other than one position.
    pub has_coordinates: bool,
    pub bins: Vec<Bin>,
    /// With their names.
    pub data: Vec<(Option<String>, Data)>,
    /// The labels whose posteriors are kept.
    pub tracks: Vec<usize>,
}

impl Summary {
    /// The position, from 0, at which a bin starts.
    fn edge(&self, bin: usize) -> usize {
        self.region.start + (bin as u128 * self.region.len() as u128).div_ceil(self.bins.len() as u128) as usize
    }

    /// The bins that an interval reaches.
    fn bins_under(&self, interval: Range<usize>) -> Range<usize> {
        let start = interval.start.max(self.region.start);
        let end = interval.end.min(self.region.end);
        let bin = |at: usize| (at - self.region.start) as u128 * self.bins.len() as u128 / self.region.len() as u128;
        if start < end { bin(start) as usize..bin(end - 1) as usize + 1 } else { 0..0 }
    }

    /// Some steps of a piece, as the runs of them that lie in each bin.
    fn cut(&self, batch: &Batch, piece: &Piece, steps: Range<usize>) -> Vec<(usize, Range<usize>)> {
        if !self.has_coordinates {
            let interval = batch.interval(piece, steps);
            let offset = piece.range.start;
            let within =
                |bin| self.edge(bin).max(interval.start) - offset..self.edge(bin + 1).min(interval.end) - offset;
            return self.bins_under(interval.clone()).map(|bin| (bin, within(bin))).collect();
        }
        let mut runs: Vec<(usize, Range<usize>)> = Vec::new();
        for step in steps {
            for bin in self.bins_under(batch.interval(piece, step..step + 1)) {
                match runs.last_mut() {
                    Some((last_bin, run)) if *last_bin == bin && run.end == step => run.end += 1,
                    _ => runs.push((bin, step..step + 1)),
                }
            }
        }
        runs
    }
}

/// The pieces of a record that reach into a region. Each is run whole, so a region shows what the other commands say.
pub struct Subject<'a> {
    run: &'a Run<'a>,
    batch: &'a Batch,
    pieces: Vec<&'a Piece>,
    region: Range<usize>,
}

impl<'a> Subject<'a> {
    pub fn new(run: &'a Run<'a>, batch: &'a Batch, record: usize, region: Range<usize>) -> Self {
        // A table's record is one piece, whatever its coordinates.
        let is_met = |piece: &&Piece| {
            batch.has_coordinates() || piece.range.start < region.end && region.start < piece.range.end
        };
        let pieces = batch.pieces().iter().filter(|piece| piece.record == record).filter(is_met).collect();
        Self { run, batch, pieces, region }
    }

    fn ask<T>(&self, question: impl FnOnce(Vec<markova::Observations<'a>>) -> markova::Result<T>) -> Result<T> {
        let observations = self.pieces.iter().map(|piece| self.run.observe(self.batch, piece, 0..piece.range.len()));
        observations.collect::<markova::Result<_>>().and_then(question).map_err(|error| match sequence_of(&error) {
            Some(at) => locate(error, self.batch, self.pieces[at], self.pieces[at].range.start),
            None => error.into(),
        })
    }

    /// Decodes, and bins the data under their labels.
    pub fn decode(&self, pixels: usize) -> Result<Summary> {
        let (model, bins) = (self.run.model(), vec![Bin::default(); self.region.len().min(pixels)]);
        let empty = |(column, input): (usize, markova::model::Input<'_>)| {
            let data = match input.kind {
                Kind::Numbers(Domain::ALLELE) => return None,
                Kind::Numbers(_) => Data::Numbers(vec![BTreeMap::new(); bins.len()]),
                Kind::Symbols(alphabet) if alphabet.symbols().len() > MOST_SYMBOLS => return None,
                Kind::Symbols(alphabet) => {
                    let (symbols, is_dna) = (alphabet.symbols().to_vec(), alphabet.is_dna());
                    Data::Symbols { counts: vec![vec![0; symbols.len()]; bins.len()], symbols, is_dna }
                }
            };
            Some((column, (input.name.map(str::to_owned), data)))
        };
        let drawn = model.inputs().enumerate().filter_map(empty).filter(|_| !self.run.reads_logs());
        let (columns, data): (Vec<usize>, _) = drawn.take(MOST_COLUMNS).unzip();
        let has_coordinates = self.batch.has_coordinates();
        let mut summary = Summary { region: self.region.clone(), has_coordinates, bins, data, tracks: Vec::new() };

        let visit = |found: &mut Vec<Stretch>, span: Span, states: &[u32]| {
            stretches::find(found, span, states.iter().map(|&state| model.state_labels()[state as usize]));
        };
        // The label and the end of the stretch before, which a block's edge may have cut from the next.
        let mut before = None;
        let commit = |found: &mut Vec<Stretch>| {
            for Stretch { piece, steps, value } in found.drain(..) {
                let piece = self.pieces[piece];
                let label = value as usize;
                if has_coordinates {
                    let mut segment = self.batch.interval(piece, steps.clone());
                    if let Some((_, end)) = before.replace((label, segment.end)).filter(|before| before.0 == label) {
                        segment.start = segment.start.min(end);
                    }
                    for bin in summary.bins_under(segment) {
                        summary.bins[bin].segment = Some(label);
                    }
                }
                for (bin, steps) in summary.cut(self.batch, piece, steps) {
                    *summary.bins[bin].decoded.entry(label).or_default() += steps.len();
                    for (&column, (_, data)) in columns.iter().zip(&mut summary.data) {
                        data.add(bin, label, self.batch.sequence(piece).slice(steps.clone()).column(column));
                    }
                }
            }
            Ok(())
        };
        self.ask(|observations| self.run.hmm.stream_states(observations, Vec::new, visit, commit))?;
        Ok(summary)
    }

    /// Adds the posteriors of these labels.
    pub fn smooth(&self, summary: &mut Summary, tracks: Vec<usize>) -> Result<()> {
        let model = self.run.model();
        let names: Vec<String> = tracks.iter().map(|&label| model.labels()[label].clone()).collect();
        let mut shares = LabelShares::new(model, &names)?;
        summary.bins.iter_mut().for_each(|bin| bin.posteriors = vec![(0.0, 0.0); tracks.len()]);
        summary.tracks = tracks;
        self.ask(|observations| {
            self.run.hmm.read_posteriors(observations, |reader| {
                for (sequence, piece) in self.pieces.iter().enumerate() {
                    for (bin, steps) in summary.cut(self.batch, piece, 0..piece.range.len()) {
                        reader.read(sequence, steps, |row| {
                            for ((sum, top), share) in summary.bins[bin].posteriors.iter_mut().zip(shares.each(row)) {
                                (*sum, *top) = (*sum + share, share.max(*top));
                            }
                        })?;
                    }
                }
                Ok(())
            })
        })
    }
}

impl Data {
    /// Missing values and ambiguous letters are left out.
    fn add(&mut self, bin: usize, label: usize, values: Column<'_>) {
        fn tally(counts: &mut [usize], codes: impl Iterator<Item = usize>) {
            codes.for_each(|code| counts.get_mut(code).into_iter().for_each(|count| *count += 1));
        }
        match (self, values) {
            (Self::Numbers(bins), Column::Numbers(values)) => {
                for &value in values.iter().filter(|value| value.is_finite()) {
                    let (low, high) = bins[bin].entry(label).or_insert((value, value));
                    (*low, *high) = (value.min(*low), value.max(*high));
                }
            }
            (Self::Symbols { counts, .. }, Column::ByteCodes(codes)) => {
                tally(&mut counts[bin], codes.iter().map(|&code| code.into()));
            }
            (Self::Symbols { counts, .. }, Column::Codes(codes)) => {
                tally(&mut counts[bin], codes.iter().map(|&code| code as usize));
            }
            _ => {}
        }
    }
}
