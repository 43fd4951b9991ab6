//! The emissions of a new model, once the data have shown their columns, symbols and levels.

use std::sync::Arc;

use super::extension::no_such_spread;
use super::model_spec::{ModelSpec, Survey};
use super::templates::expanded;
use crate::data::spelling::{note_on_look_alikes, symbols_of};
use crate::data::{Alphabet, Domain};
use crate::error::{Error, Note, NoteKind, Result};
use crate::frame::{Content, Field, Frame, Role, Series, described};
use crate::model::covariates::CovariateKeys;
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
    alphabet: Option<Arc<Alphabet>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Parts {
    templates: Vec<Template>,
    observed: Vec<Observed>,
    keys: CovariateKeys,
    /// The names of the model's covariates, in order.
    covariates: Vec<String>,
    along: Option<String>,
}

/// The data that a form is found from.
pub(super) struct Evidence<'a> {
    pub frame: &'a Frame<'a>,
    pub survey: Survey<'a>,
    pub is_labelled: bool,
    /// Whether numbered columns keep their numbers as names, because the model finds a covariate by its number.
    pub keeps_numbers: bool,
    pub notes: &'a mut Vec<Note>,
}

impl Parts {
    /// Finds the parts that read the `observed` columns, and the trainer that has them. `given` has the other columns.
    pub fn find(
        spec: &ModelSpec,
        mut observed: &[usize],
        given: &[(&str, usize)],
        evidence: &mut Evidence<'_>,
    ) -> Result<(Self, Trainer)> {
        let mut parts = Self { along: spec.along.clone(), ..Self::default() };
        let may_be_text: Vec<_> = given.iter().copied().filter(|(name, _)| !spec.is_amount(name)).collect();
        evidence.add_covariates(&mut parts.keys, &spec.terms().collect::<Vec<_>>(), &may_be_text)?;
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
            for part in spec.with_spreads(template).into_iter().flat_map(Template::split) {
                let columns = observed.split_off(..part.given_width().unwrap_or(1)).unwrap_or_default();
                parts.add(part, columns, evidence)?;
            }
        }
        let is_observed = |column: &String| parts.observed.iter().any(|it| it.name.as_ref() == Some(column));
        if let Some((column, _)) = spec.spreads.iter().find(|(column, _)| !is_observed(column)) {
            return Err(no_such_spread(column));
        }
        let mut trainer = parts.trainer(spec)?;
        trainer.covariate_keys = parts.keys.clone();
        parts.covariates = trainer.covariates();
        let derived = parts.covariates.iter().map(String::as_str).filter(|name| parts.keys.derived.contains_key(*name));
        evidence.centre(&mut trainer.covariate_keys, &parts.keys.with_sources(derived), given)?;
        Ok((parts, trainer))
    }

    fn add(&mut self, template: Template, columns: &[usize], evidence: &mut Evidence<'_>) -> Result<()> {
        let mut template = template.expanded(&self.keys)?;
        let mut alphabet = None;
        if template.reads_symbols() {
            template = evidence.with_symbols(template, columns[0])?;
            alphabet = Some(template.settle_alphabet()?);
        } else {
            columns.iter().try_for_each(|&column| evidence.refuse_stray_words(column))?;
        }
        let name = |index: usize| template.column_names().get(index).cloned();
        self.observed
            .extend((0..columns.len()).map(|index| Observed { name: name(index), alphabet: alphabet.clone() }));
        self.templates.push(template);
        Ok(())
    }

    fn trainer(&self, spec: &ModelSpec) -> Result<Trainer> {
        let mut trainer = spec.trainer.clone();
        let mut templates = self.templates.clone();
        for entry in &spec.shared {
            let keys = self.keys.keys_of(entry);
            let mut sharing = templates.iter_mut().filter(|it| keys.iter().all(|key| it.can_share(key))).peekable();
            if sharing.peek().is_none() {
                trainer = trainer.share(entry);
            }
            sharing.for_each(|it| *it = it.clone().shared(it.emission.parameters.shared().iter().chain(&keys)));
        }
        trainer = templates.into_iter().fold(trainer, Trainer::emission);
        trainer = trainer.transitions_on(expanded(&spec.transitions_on, &self.keys)?);
        trainer = trainer.start_on(expanded(&spec.start_on, &self.keys)?);
        if let Some(column) = &spec.along {
            trainer = trainer.along(column);
        }
        Ok(trainer)
    }

    /// The columns in the order in which the trainer reads them.
    pub fn fields(&self) -> Vec<Field<'_>> {
        let mut fields = Vec::new();
        for Observed { name, alphabet } in &self.observed {
            let content = alphabet.as_deref().map_or(Content::Numbers(Domain::REAL), Content::Symbols);
            fields.push(Field::new(name.as_deref(), content));
        }
        let covariates = self.covariates.iter().map(|name| self.keys.describe(name, Domain::COVARIATE));
        fields.extend(covariates.map(|covariate| Field::of_covariate(covariate, self.along.as_deref())));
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
    pub fn levels(&mut self, name: &str, column: usize) -> Result<Vec<String>> {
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
        Ok(if is_open && template.word("unknown").is_none() { template.unknown(UNKNOWN) } else { template })
    }

    fn note_look_alikes(&mut self, column: Option<&str>, words: &[String]) {
        let note = |text| Note::new(NoteKind::Column, format!("in {}, {text}", described(column)));
        self.notes.extend(note_on_look_alikes(words).map(note));
    }
}
