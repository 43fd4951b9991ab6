//! The emissions and the covariates of a new model, once the data have shown their columns, symbols and levels.

use super::model_spec::{ModelSpec, Survey};
use crate::data::spelling::{note_on_look_alikes, symbols_of};
use crate::data::{Alphabet, Domain};
use crate::error::{Error, Note, NoteKind, Result};
use crate::frame::{Content, Field, Frame, Role, Series, described};
use crate::model::Indicator;
use crate::remedy::Remedy;
use crate::train::{Template, Trainer};

/// The symbol that is added for words that training never saw.
const UNKNOWN: &str = "<unknown>";
/// Text with more levels is more likely a date, a name, or numbers that could not be read.
const MOST_LEVELS: usize = 64;

/// A column that a part describes.
#[derive(Clone, Debug)]
struct Observed {
    name: Option<String>,
    /// Its symbols, unless it holds numbers.
    alphabet: Option<Alphabet>,
}

/// A column that the model is conditional on.
#[derive(Clone, Debug)]
struct Given {
    name: String,
    is_time: bool,
    /// Its levels if it is text, with the reference first.
    levels: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Parts {
    templates: Vec<Template>,
    observed: Vec<Observed>,
    covariates: Vec<Given>,
}

/// The data that a form is found from.
struct Evidence<'a> {
    frame: &'a Frame<'a>,
    survey: Survey<'a>,
    is_labelled: bool,
    /// Whether numbered columns keep their numbers as names, because the model finds a covariate by its number.
    keeps_numbers: bool,
    notes: &'a mut Vec<Note>,
}

impl Parts {
    pub fn find<'a>(
        spec: &ModelSpec,
        frame: &'a Frame<'a>,
        survey: Survey<'a>,
        is_labelled: bool,
        notes: &'a mut Vec<Note>,
    ) -> Result<Self> {
        let covariates = spec.covariate_columns();
        let selected = spec.select(frame.header())?;
        let (mut observed, given) = selected.split_at(selected.len() - covariates.len());
        let keeps_numbers = covariates.iter().any(|name| name.parse::<usize>().is_ok());
        let mut evidence = Evidence { frame, survey, is_labelled, keeps_numbers, notes };

        let mut parts = Self::default();
        for (name, &column) in covariates.into_iter().zip(given) {
            let levels = if spec.is_amount(&name) { Vec::new() } else { evidence.levels(&name, column)? };
            parts.covariates.push(Given { is_time: spec.along.as_ref() == Some(&name), name, levels });
        }
        let templates =
            if spec.templates.is_empty() { evidence.usual_families(observed)? } else { spec.templates.clone() };
        let rest = observed.len();
        for mut template in templates {
            let width = spec.unnamed_width(&template, rest);
            if template.column_names().is_empty() {
                let names: Option<Vec<&str>> =
                    observed[..width].iter().map(|&column| evidence.name_of(column)).collect();
                template = match names {
                    Some(names) => template.columns(names),
                    None => template.width(width),
                };
            }
            for part in template.split() {
                let columns = observed.split_off(..part.given_width().unwrap_or(1)).unwrap_or_default();
                parts.add(part, columns, &mut evidence)?;
            }
        }
        Ok(parts)
    }

    fn add(&mut self, template: Template, columns: &[usize], evidence: &mut Evidence<'_>) -> Result<()> {
        let mut template = template.with_covariates_renamed(|column| self.names_of(column));
        let mut alphabet = None;
        if template.reads_symbols() {
            template = evidence.with_symbols(template, columns[0])?;
            alphabet = Some(template.alphabet()?);
        } else {
            columns.iter().try_for_each(|&column| evidence.refuse_stray_words(column))?;
        }
        let name = |index: usize| template.column_names().get(index).cloned();
        self.observed
            .extend((0..columns.len()).map(|index| Observed { name: name(index), alphabet: alphabet.clone() }));
        self.templates.push(template);
        Ok(())
    }

    /// The model's names for a covariate: the column's, or for text those of its indicators.
    fn names_of(&self, column: &str) -> Vec<String> {
        match self.covariates.iter().find(|given| given.name == column).map(|given| &given.levels[..]) {
            Some([_, others @ ..]) => others.iter().map(|level| format!("{column}={level}")).collect(),
            _ => vec![column.to_owned()],
        }
    }

    pub fn add_to(&self, mut trainer: Trainer, spec: &ModelSpec) -> Trainer {
        trainer = self.templates.iter().cloned().fold(trainer, Trainer::emission);
        trainer = trainer.transitions_on(spec.transitions_on.iter().flat_map(|column| self.names_of(column)));
        if let Some(column) = &spec.along {
            trainer = trainer.along(column);
        }
        for given in self.covariates.iter().filter(|given| !given.levels.is_empty()) {
            trainer = trainer.levels(&given.name, &given.levels);
        }
        trainer
    }

    /// The columns in the order in which the trainer reads them.
    pub fn fields(&self) -> Vec<Field<'_>> {
        let mut fields = Vec::new();
        for Observed { name, alphabet } in &self.observed {
            let content = alphabet.as_ref().map_or(Content::Numbers(Domain::REAL), Content::Symbols);
            fields.push(Field::new(name.as_deref(), content));
        }
        for Given { name, is_time, levels } in &self.covariates {
            let indicators = (1..levels.len()).map(|level| Content::Indicator(Indicator::new(name, levels, level)));
            let numbers = if *is_time { Content::Times } else { Content::Numbers(Domain::COVARIATE) };
            let contents = indicators.chain(levels.is_empty().then_some(numbers));
            fields.extend(contents.map(|content| Field::new(Some(name), content)));
        }
        fields
    }
}

/// What a column is taken for when no family is named.
#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Numbers,
    Truths,
    Text,
}

impl<'a> Evidence<'a> {
    fn name_of(&self, column: usize) -> Option<&'a str> {
        self.frame.header().name_of(column, self.keeps_numbers)
    }

    fn refuse_stray_words(&self, column: usize) -> Result<()> {
        match self.frame.series(column)? {
            Series::Words(words) => words.refuse_stray_words(self.name_of(column), self.frame.missing()),
            _ => Ok(()),
        }
    }

    fn sort(&self, column: usize) -> Result<Sort> {
        self.refuse_stray_words(column)?;
        Ok(match self.frame.series(column)? {
            Series::Words(words) if words.are_truths(self.frame.missing()) => Sort::Truths,
            Series::Words(words) if words.are_numbers_with_gaps(self.frame.missing()) => Sort::Numbers,
            series if series.is_text() => Sort::Text,
            _ => Sort::Numbers,
        })
    }

    /// A part for each run of columns of one sort.
    fn usual_families(&self, columns: &[usize]) -> Result<Vec<Template>> {
        let sorts: Vec<Sort> = columns.iter().map(|&column| self.sort(column)).collect::<Result<_>>()?;
        // Text beside numbers is more often a name or a date than an observation.
        if let Some(text) = sorts.iter().position(|&sort| sort == Sort::Text).filter(|_| sorts.contains(&Sort::Numbers))
        {
            let name = &self.frame.header().names()[columns[text]];
            let remedy = Remedy::new("say what each holds, with ").option("emit");
            return Err(Error::remediable(format!("the column {name:?} is text, and others are numbers"), remedy));
        }
        let part = |run: &[Sort]| match run[0] {
            Sort::Numbers => Template::gaussian().width(run.len()),
            Sort::Truths => Template::bernoulli().width(run.len()),
            Sort::Text => Template::symbols().width(run.len()),
        };
        Ok(sorts.chunk_by(|sort, next| sort == next).map(part).collect())
    }

    /// The levels of a covariate that is text. One of numbers or truth values has none.
    fn levels(&mut self, name: &str, column: usize) -> Result<Vec<String>> {
        if self.sort(column)? != Sort::Text {
            return Ok(Vec::new());
        }
        let levels = self.frame.series(column)?.words().vocabulary(Some(name), Role::Level, self.frame.missing())?;
        let problem = match &levels[..] {
            [] | [_] => "is constant, so it can have no effect; leave it out".to_owned(),
            _ if levels.len() > MOST_LEVELS => {
                format!("is text with over {MOST_LEVELS} levels; write it as numbers, or merge some levels")
            }
            [reference, others @ ..] => {
                let text = format!("{name:?} is text, so the effects of {others:?} are measured against {reference:?}");
                self.notes.push(Note::new(NoteKind::Reading, text));
                self.note_look_alikes(Some(name), &levels);
                return Ok(levels);
            }
        };
        Err(Error::Invalid(format!("the covariate {name:?} {problem}")))
    }

    /// Gives a categorical part the symbols of its column, unless it lists its own.
    fn with_symbols(&mut self, template: Template, column: usize) -> Result<Template> {
        if template.has_symbols() {
            return Ok(template);
        }
        let series = self.frame.series(column)?;
        let alphabet = match series {
            Series::Coded(alphabet, _) => Some(Alphabet::clone(alphabet)),
            Series::Letters(letters) => Alphabet::of_text(letters),
            _ => None,
        };
        if let Some(alphabet) = alphabet {
            return Ok(template.with_symbols(alphabet.symbols()));
        }
        let (name, missing) = (self.name_of(column), self.frame.missing());
        let words = series.words();
        let mut symbols = words.vocabulary(name, Role::Symbol, missing)?;
        if let Some(word) = words.stray_gap(missing) {
            let text = format!("in {}, the one {word:?} is read as a missing value, like the others", described(name));
            self.notes.push(Note::new(NoteKind::Column, text));
        }
        let elsewhere = (self.survey)(column)?;
        if !elsewhere.is_empty() {
            let others = Series::from(&elsewhere).words().vocabulary(name, Role::Symbol, missing)?;
            symbols = symbols_of(symbols.iter().chain(&others).map(String::as_str));
        }
        if symbols.is_empty() {
            return Err(Error::Invalid(format!("{} has no values; leave it out", described(name))));
        }
        let template = template.with_symbols(&symbols);
        if matches!(series, Series::Letters(_)) {
            return Ok(template);
        }
        self.note_look_alikes(name, &symbols);
        // Words that occur once are a sign that new data will bring new ones.
        let is_open = self.is_labelled && words.counts(missing).iter().any(|&(_, count)| count == 1);
        Ok(if is_open && template.alphabet()?.unknown().is_none() { template.unknown(UNKNOWN) } else { template })
    }

    fn note_look_alikes(&mut self, column: Option<&str>, words: &[String]) {
        let note = |text| Note::new(NoteKind::Column, format!("in {}, {text}", described(column)));
        self.notes.extend(note_on_look_alikes(words).map(note));
    }
}
