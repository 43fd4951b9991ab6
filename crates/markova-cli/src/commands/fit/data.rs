//! Reading what `fit` trains on: the columns that a model or `--emit` names, and their labels.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use markova::io::{Batch, Content, Field, Format, Gap, Input, TableOptions, collect, note_on_look_alikes, read_bed};
use markova::model::FamilyType;
use markova::{Labels, Model, Template, Topology, Trainer};

use crate::messages::note;
use crate::options::{at_least_one, one_of};
use crate::usage;

/// The label of what a BED file leaves uncovered.
const BACKGROUND: &str = "background";
/// The symbol that is added for words that training never saw.
const UNKNOWN: &str = "<unknown>";

#[derive(clap::Args)]
#[command(next_help_heading = "A new model")]
pub struct NewModel {
    /// One part of the emissions: categorical, gaussian, gaussian_mixture, poisson, negative_binomial, bernoulli,
    /// multinomial, gamma, von_mises or student_t. May be repeated; FASTA needs none
    #[arg(long, value_name = "FAMILY[:COLUMN,...]")]
    emit: Vec<String>,
    /// How many symbols before it a symbol depends on [default: 0]
    #[arg(long, value_name = "K")]
    order: Option<usize>,
    /// The components of a mixture in each state [default: 2]
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    components: Option<usize>,
    /// A symbol to stand for all that the data lack [default: <unknown>, with --labels and words that occur once]
    #[arg(long, value_name = "SYMBOL")]
    unknown: Option<String>,
    /// Which transitions there are [default: full]
    #[arg(long, value_parser = one_of(&[
        ("full", Topology::Full), ("ergodic", Topology::Full),
        ("left-to-right", Topology::LeftToRight), ("left-right", Topology::LeftToRight),
    ]))]
    topology: Option<Topology>,
    /// Estimate the probability that a sequence ends after each state
    #[arg(long)]
    end: bool,
}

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
    /// None for a model that was given.
    pub templates: Vec<Template>,
}

/// A part that `--emit` asks for. Its columns are symbols unless it has a template already.
struct Wanted<'a> {
    columns: Vec<&'a str>,
    template: Option<Template>,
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

    if new.end || new.topology == Some(Topology::LeftToRight) {
        options.gap.get_or_insert(Gap::None);
    }

    let wanted = if given.is_some() { Vec::new() } else { new.parts(format)? };
    let mut fields = given.map(Field::of).unwrap_or_default();
    for Wanted { columns, template } in &wanted {
        let content = template.as_ref().map(Template::domain).transpose()?.map_or(Content::Words, Content::Numbers);
        let names = columns.iter().copied().map(Some).chain(columns.is_empty().then_some(None));
        fields.extend(names.map(|name| Field::new(name, content)));
    }
    let batch = collect([Ok(first)].into_iter().chain(paths[1..].iter().map(open)), &fields, &options)?;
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
    let (mut templates, mut column) = (Vec::new(), 0);
    for Wanted { columns, template } in wanted {
        let template = template.map_or_else(|| new.categorical(&batch, column, known.is_some()), Ok)?;
        column += columns.len().max(1);
        templates.push(if columns.is_empty() { template } else { template.columns(columns) });
    }
    Ok(Data { batch, labels: known, templates })
}

fn is_bed(path: &Path) -> bool {
    path.to_string_lossy().to_ascii_lowercase().trim_end_matches(".gz").ends_with(".bed")
}

impl NewModel {
    pub fn apply(&self, trainer: Trainer) -> Trainer {
        let trainer = trainer.topology(self.topology.unwrap_or_default());
        if self.end { trainer.end() } else { trainer }
    }

    fn parts(&self, format: Format) -> Result<Vec<Wanted<'_>>> {
        let mut parts = Vec::new();
        if self.emit.is_empty() {
            ensure!(
                format == Format::Letters,
                "say what the table holds, as in --emit gaussian:COLUMN or --emit categorical:COLUMN; \
                 if it is bare letters, put a line such as \">name\" above them to make it FASTA"
            );
            parts.push(Wanted { columns: Vec::new(), template: None });
        }
        let mut has_mixture = false;
        for emit in &self.emit {
            let (name, columns) = emit.split_once(':').unwrap_or((emit, ""));
            let family = FamilyType::named(&name.replace('-', "_")).context("--emit")?;
            let columns: Vec<&str> = columns.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
            let template = match family.name() {
                "categorical" if columns.len() > 1 => {
                    parts.extend(columns.iter().map(|name| Wanted { columns: vec![name], template: None }));
                    continue;
                }
                "categorical" => None,
                "gaussian_mixture" => Some(Template::mixture(self.components.unwrap_or(2))),
                _ => Some(Template::new(family)),
            };
            has_mixture |= family.name() == "gaussian_mixture";
            parts.push(Wanted { template: template.map(|template| template.width(columns.len().max(1))), columns });
        }
        let has_symbols = parts.iter().any(|part| part.template.is_none());
        usage::require(
            has_symbols || self.order.is_none() && self.unknown.is_none(),
            "--order and --unknown need a categorical part",
        )?;
        usage::require(has_mixture || self.components.is_none(), "--components needs --emit gaussian_mixture")?;
        Ok(parts)
    }

    fn categorical(&self, batch: &Batch, column: usize, labelled: bool) -> Result<Template> {
        let alphabet = batch.alphabet(column).context("a categorical column has no values; leave it out")?;
        let template = self.order.into_iter().fold(Template::categorical(alphabet.symbols()), Template::order);
        let open =
            || labelled && batch.format() == Format::Table && alphabet.has_singletons(&batch.sequences(), column);
        let unknown = self.unknown.as_deref().or_else(|| open().then_some(UNKNOWN));
        Ok(unknown.into_iter().fold(template, Template::unknown))
    }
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
