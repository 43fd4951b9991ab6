//! A region of a sequence and its results, reduced to a bin for each pixel while they stream past.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use markova::model::{Domain, Kind};
use markova::{Alphabet, Column, Decoding, Hmm, LabelShares, Model, Result, Segment, Sequence};

use super::Track;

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
    /// For each label that is shown, the sum and the largest of its posteriors.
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

pub struct Bins {
    /// Counted from 0 in the record, and never empty.
    pub region: Range<usize>,
    /// Whether a step is something other than one position.
    pub has_coordinates: bool,
    pub bins: Vec<Bin>,
    /// With their names.
    pub data: Vec<(Option<String>, Data)>,
    /// The labels whose posteriors are kept.
    pub shown: Vec<usize>,
}

impl Bins {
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

    /// Some steps of the record, as the runs of them that lie in each bin.
    fn cut(&self, track: &Track<'_>, steps: Range<usize>) -> Vec<(usize, Range<usize>)> {
        if !self.has_coordinates {
            let within = |bin| self.edge(bin).max(steps.start)..self.edge(bin + 1).min(steps.end);
            return self.bins_under(steps.clone()).map(|bin| (bin, within(bin))).collect();
        }
        let mut runs: Vec<(usize, Range<usize>)> = Vec::new();
        for step in steps {
            for bin in self.bins_under(track.interval(step..step + 1)) {
                match runs.last_mut() {
                    Some((last_bin, run)) if *last_bin == bin && run.end == step => run.end += 1,
                    _ => runs.push((bin, step..step + 1)),
                }
            }
        }
        runs
    }

    /// Decodes a track, and bins the data of a region under their labels.
    pub fn decode(hmm: &Hmm, track: &Track<'_>, region: Range<usize>, pixels: usize) -> Result<Self> {
        let bins = vec![Bin::default(); region.len().min(pixels)];
        let has_data = track.observations().all(|piece| piece.sequence().is_some());
        let columns = if has_data { drawn_columns(hmm.model()) } else { Vec::new() };
        let data = columns.iter().map(|(_, name, kind)| (name.clone(), Data::new(*kind, bins.len()))).collect();
        let mut binned = Self { region, has_coordinates: track.intervals.is_some(), bins, data, shown: Vec::new() };
        hmm.stream_segments(track.observations(), Decoding::Viterbi, |piece, segment| {
            let (start, observations) = track.pieces[piece];
            let Segment { steps, label_index: label, .. } = segment;
            let steps = start + steps.start..start + steps.end;
            if binned.has_coordinates {
                for bin in binned.bins_under(track.interval(steps.clone())) {
                    binned.bins[bin].segment = Some(label);
                }
            }
            for (bin, steps) in binned.cut(track, steps) {
                *binned.bins[bin].decoded.entry(label).or_default() += steps.len();
                let Some(rows) = observations.sequence() else { continue };
                let rows = rows.slice(steps.start - start..steps.end - start);
                for (&(column, _, kind), (_, data)) in columns.iter().zip(&mut binned.data) {
                    data.add(bin, label, rows, column, kind);
                }
            }
            Result::Ok(())
        })?;
        Ok(binned)
    }

    /// The labels that were decoded in the region, the commonest first.
    pub fn commonest_labels(&self) -> Vec<usize> {
        let mut totals = BTreeMap::<usize, usize>::new();
        for (&label, count) in self.bins.iter().flat_map(|bin| &bin.decoded) {
            *totals.entry(label).or_default() += count;
        }
        let mut labels: Vec<usize> = totals.keys().copied().collect();
        labels.sort_by_key(|label| Reverse(totals[label]));
        labels
    }

    /// Adds the posteriors of the labels that are `shown`.
    pub fn add_posteriors(&mut self, hmm: &Hmm, track: &Track<'_>, shown: Vec<usize>) -> Result<()> {
        let names: Vec<&String> = shown.iter().map(|&label| &hmm.model().labels()[label]).collect();
        let mut shares = LabelShares::new(hmm.model(), &names)?;
        self.bins.iter_mut().for_each(|bin| bin.posteriors = vec![(0.0, 0.0); shown.len()]);
        self.shown = shown;
        hmm.read_posteriors(track.observations(), |reader| {
            for (piece, &(start, observations)) in track.pieces.iter().enumerate() {
                for (bin, steps) in self.cut(track, start..start + observations.steps()) {
                    reader.read(piece, steps.start - start..steps.end - start, |row| {
                        for ((sum, top), share) in self.bins[bin].posteriors.iter_mut().zip(shares.each(row)) {
                            (*sum, *top) = (*sum + share, share.max(*top));
                        }
                    })?;
                }
            }
            Ok(())
        })
    }
}

/// Says how many columns get no panel, unless all do.
pub fn note_on_columns(model: &Model) -> Option<String> {
    let columns = model.inputs().filter(|input| !is_allele(input.kind)).count();
    let drawn = drawn_columns(model).len();
    let room = format!("there is room for {MOST_COLUMNS}, each with at most {MOST_SYMBOLS} symbols");
    (drawn < columns).then(|| format!("drawing {drawn} of {columns} data columns, as {room}"))
}

/// The index, the name and the kind of each column that gets a panel. Several columns without names are numbered.
fn drawn_columns(model: &Model) -> Vec<(usize, Option<String>, Kind<'_>)> {
    let is_drawn = |kind: Kind<'_>| match kind {
        Kind::Numbers(_) => !is_allele(kind),
        Kind::Symbols(alphabet) => alphabet.symbols().len() <= MOST_SYMBOLS,
    };
    let drawn = model.inputs().enumerate().filter(|(_, input)| is_drawn(input.kind)).take(MOST_COLUMNS);
    let numbered = |column: usize| (model.width() > 1).then(|| format!("value{}", column + 1));
    drawn.map(|(column, input)| (column, input.name.map(str::to_owned).or(numbered(column)), input.kind)).collect()
}

fn is_allele(kind: Kind<'_>) -> bool {
    matches!(kind, Kind::Numbers(domain) if domain == Domain::ALLELE)
}

impl Data {
    fn new(kind: Kind<'_>, bins: usize) -> Self {
        let Kind::Symbols(alphabet) = kind else { return Self::Numbers(vec![BTreeMap::new(); bins]) };
        let symbols = alphabet.symbols().to_vec();
        Self::Symbols { counts: vec![vec![0; symbols.len()]; bins], symbols, is_dna: alphabet.is_dna() }
    }

    /// Missing values and ambiguous letters are left out.
    fn add(&mut self, bin: usize, label: usize, rows: Sequence<'_>, column: usize, kind: Kind<'_>) {
        match (self, kind) {
            (Self::Symbols { counts, .. }, Kind::Symbols(alphabet)) => {
                count_symbols(&mut counts[bin], alphabet, rows.column(column));
            }
            (Self::Numbers(bins), _) => {
                for value in rows.values(column).filter(|value| value.is_finite()) {
                    let (low, high) = bins[bin].entry(label).or_insert((value, value));
                    (*low, *high) = (value.min(*low), value.max(*high));
                }
            }
            _ => {}
        }
    }
}

fn count_symbols(counts: &mut [usize], alphabet: &Alphabet, column: Column<'_>) {
    let count = |code: u32| counts.get_mut(code as usize).into_iter().for_each(|count| *count += 1);
    let code_of = |&letter: &u8| alphabet.letter_codes()[usize::from(letter)];
    match column {
        Column::Letters(letters) => letters.iter().map(code_of).map(u32::from).for_each(count),
        Column::ByteCodes(codes) => codes.iter().copied().map(u32::from).for_each(count),
        Column::Codes(codes) => codes.iter().copied().for_each(count),
        Column::Words(words) => words.iter().filter_map(|word| alphabet.code(word)).for_each(count),
        _ => {}
    }
}
