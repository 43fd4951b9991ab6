//! Reading what `fit` trains on: the columns that a model or `--emit` names, and their labels.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use markova::io::{Batch, Field, Format, Gap, Input, TableOptions, collect, note_on_look_alikes, read_bed};
use markova::{Labels, Model};

use super::formula::Header;
use super::new_model::{Form, NewModel};
use crate::messages::note;

/// The label of what a BED file leaves uncovered.
const BACKGROUND: &str = "background";

#[derive(clap::Args)]
#[command(next_help_heading = "Labels")]
pub struct LabelArgs {
    /// The known label of each step: a column of the table, or a BED file with labels as names
    #[arg(long, value_name = "COLUMN|FILE.bed")]
    labels: Option<PathBuf>,
    /// Leave what the BED file does not cover unlabelled, in place of calling it background
    #[arg(long, requires = "labels")]
    partial: bool,
    /// One label for every interval of the BED file, whatever its name
    #[arg(long, value_name = "NAME", requires = "labels")]
    label: Option<String>,
}

pub struct Data {
    pub batch: Batch,
    pub labels: Option<Labels>,
    /// Empty for a model that was given.
    pub form: Form,
}

pub fn read(
    paths: &[PathBuf],
    given: Option<&Model>,
    new: &NewModel,
    labels: &LabelArgs,
    mut options: TableOptions,
) -> Result<Data> {
    let encoding = options.encoding;
    let open = |path: &PathBuf| Input::open_encoded(path, encoding);
    let mut first = open(&paths[0])?;
    let format = first.format()?;
    let bed = labels.path().filter(|path| format == Format::Letters || is_bed(path));
    let intervals = bed.map(|path| read_bed(Input::open(path)?)).transpose()?;
    options.keep.extend(labels.path().filter(|_| bed.is_none()).map(|column| column.display().to_string()));

    if new.describes_whole_sequences() {
        options.gap.get_or_insert(Gap::None);
    }

    let wanted = if given.is_some() { Vec::new() } else { new.parts(format, &Header::peek(&mut first, &options))? };
    let fields = given.map_or_else(|| new.fields(&wanted), |model| Ok(Field::of(model)))?;
    let mut batch = collect([Ok(first)].into_iter().chain(paths[1..].iter().map(open)), &fields, &options)?;
    batch.notes().iter().for_each(note);
    ensure!(!batch.pieces().is_empty(), "{}: there are no observations to train on", paths[0].display());

    let known = match bed.zip(intervals) {
        Some((path, intervals)) => Some(labels.of_intervals(path, intervals, &batch, given)?),
        None => labels.path().map(|_| batch.labels_from_column(0, given.map_or(&[], Model::labels), &options)),
    };
    if let Some(text) = known.as_ref().filter(|_| given.is_none()).and_then(|known| note_on_look_alikes(known.names()))
    {
        note(format_args!("the labels {text}"));
    }
    if known.as_ref().is_some_and(|known| !known.is_complete()) && !labels.partial {
        note("rows without a label may be in any state");
    }
    let form = new.form(&wanted, &mut batch, known.is_some())?;
    Ok(Data { batch, labels: known, form })
}

fn is_bed(path: &Path) -> bool {
    path.to_string_lossy().to_ascii_lowercase().trim_end_matches(".gz").ends_with(".bed")
}

impl LabelArgs {
    pub fn path(&self) -> Option<&Path> {
        self.labels.as_deref()
    }

    fn of_intervals(
        &self,
        path: &Path,
        mut intervals: Vec<markova::io::Interval>,
        batch: &Batch,
        given: Option<&Model>,
    ) -> Result<Labels> {
        if self.label.is_some() {
            intervals.iter_mut().for_each(|interval| interval.name = None);
        }
        let others: Vec<&String> =
            given.iter().flat_map(|model| model.labels()).filter(|label| *label != BACKGROUND).collect();
        let unnamed = self.label.as_deref().unwrap_or(if let [only] = others[..] { only } else { "feature" });
        let file = path.display().to_string();
        let labels = batch.labels_from_bed(&file, &intervals, unnamed, (!self.partial).then_some(BACKGROUND))?;
        let records: HashSet<&str> = (0..batch.records()).map(|record| batch.name(record)).collect();
        let elsewhere = intervals.iter().filter(|interval| !records.contains(&*interval.sequence)).count();
        if elsewhere > 0 {
            note(format_args!("{file}: passed over {elsewhere} intervals on sequences that the input lacks"));
        }
        let named = labels.names().iter().filter(|name| *name != BACKGROUND).count();
        if given.is_none() && named > 8 && 2 * named > intervals.len() - elsewhere {
            note(format_args!("{file}: each of its {named} names becomes a state; --label NAME gives them all one"));
        }
        Ok(labels)
    }
}
