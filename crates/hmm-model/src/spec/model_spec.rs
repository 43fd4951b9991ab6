//! What a user says about a model before the data are seen.

use super::form::Form;
use super::parts::Parts;
use crate::data::spelling::note_on_look_alikes;
use crate::data::{Domain, Labels};
use crate::error::{Error, Note, NoteKind, Result};
use crate::frame::{Content, Field, Frame, Gap, Header, Missing, Role};
use crate::model::Model;
use crate::model::covariates::distinct;
use crate::model::names::{owned, repeated};
use crate::train::{States, Template, Trainer};

/// Gives the words of a column, by its index, in all the data of which a frame is a sample.
pub type Survey<'a> = &'a dyn Fn(usize) -> Result<Vec<String>>;

#[derive(Clone)]
enum KnownLabels {
    Column(String),
    Given(Labels),
}

/// A model to fit to a [`Frame`], in terms of its columns. Symbols and the levels of covariates come from the data.
///
/// ```
/// use hmm_model::{Frame, ModelSpec, Template};
///
/// let frame = Frame::new().column("arm", &["b", "a", "b"]).column("seizures", &[3.0, 0.0, 4.0]);
/// let spec = ModelSpec::new(1..=2).emit(Template::poisson().columns(["seizures"]).on(["arm"]));
/// assert_eq!(spec.form(&frame)?.trainer().covariates(), ["arm=b"]);
/// # Ok::<(), hmm_model::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ModelSpec {
    /// The options that name no column, and any model to improve.
    trainer: Trainer,
    states: States,
    pub(super) templates: Vec<Template>,
    pub(super) transitions_on: Vec<String>,
    pub(super) along: Option<String>,
    labels: Option<KnownLabels>,
    gap: Option<Gap>,
}

impl ModelSpec {
    /// A new model with a number of states, or with the best by BIC of a range such as `2..=5`.
    pub fn new(states: impl Into<States>) -> Self {
        Self::with(Trainer::new(1), states.into())
    }

    /// A model to improve; see [`Trainer::from_model`].
    pub fn from_model(model: Model) -> Self {
        Self::with(Trainer::from_model(model), States::Usual)
    }

    fn with(trainer: Trainer, states: States) -> Self {
        Self {
            trainer,
            states,
            templates: Vec::new(),
            transitions_on: Vec::new(),
            along: None,
            labels: None,
            gap: None,
        }
    }

    /// Adds a part to the emissions. A model's only part reads every column that has no other use, unless it names
    /// its [columns](Template::columns).
    ///
    /// Without any part, numbers are Gaussian, truth values Bernoulli, and text is categorical.
    pub fn emit(mut self, template: Template) -> Self {
        self.templates.push(template);
        self
    }

    /// Lets these columns act on the transitions. Text gets an indicator for each level but the first.
    pub fn transitions_on<S: AsRef<str>>(self, columns: impl IntoIterator<Item = S>) -> Self {
        Self { transitions_on: owned(columns).to_vec(), ..self }
    }

    /// Puts the model in continuous time, along a column of numbers, or of dates that are read as days.
    pub fn along(self, column: &str) -> Self {
        Self { along: Some(column.to_owned()), ..self }
    }

    /// Names the column with the known label of each row. A row whose label is missing may be in any state.
    pub fn labels(self, column: &str) -> Self {
        Self { labels: Some(KnownLabels::Column(column.to_owned())), ..self }
    }

    /// Gives labels that are not in the frame, such as those of a BED file.
    pub fn known_labels(self, labels: Labels) -> Self {
        Self { labels: Some(KnownLabels::Given(labels)), ..self }
    }

    /// Sets options that name no column, as in `.training(|trainer| trainer.stationary().seed(3))`.
    pub fn training(self, options: impl FnOnce(Trainer) -> Trainer) -> Self {
        Self { trainer: options(self.trainer), ..self }
    }

    /// Says where letters of DNA are cut into separate sequences. By default that is at [`Gap::USUAL`], unless the
    /// model has a beginning or an end that a cut would move.
    pub fn gap(self, gap: Gap) -> Self {
        Self { gap: Some(gap), ..self }
    }

    /// The gap, unless it is the usual one or that of a given model.
    fn special_gap(&self) -> Option<Gap> {
        self.gap.or(self.trainer.describes_whole_sequences().then_some(Gap::None))
    }

    /// The labels that the states have before the data are seen, if any.
    pub fn state_labels(&self) -> Vec<String> {
        match (self.trainer.given(), &self.states) {
            (Some(model), _) => model.labels().to_vec(),
            (None, States::Labelled(labels)) => distinct(labels.iter().map(String::as_str)),
            (None, _) => Vec::new(),
        }
    }

    /// The columns that the model is conditional on, in the order in which it will read them.
    pub fn covariate_columns(&self) -> Vec<String> {
        distinct(self.all_covariates())
    }

    fn all_covariates(&self) -> impl Iterator<Item = &str> {
        let of_moves = self.transitions_on.iter().chain(&self.along).map(String::as_str);
        of_moves.chain(self.templates.iter().flat_map(Template::covariates))
    }

    /// Whether a column holds times, exposures or trials, and so cannot be text.
    pub(super) fn is_amount(&self, column: &str) -> bool {
        let mut amounts = self.templates.iter().flat_map(Template::amounts);
        self.along.as_deref() == Some(column) || amounts.any(|amount| amount == column)
    }

    /// What to read from a file, so that the reader can report a bad cell with its line. The labels are not among it.
    pub fn fields(&self) -> Result<Vec<Field<'_>>> {
        if let Some(model) = self.trainer.given() {
            return Ok(Field::of(model));
        }
        let mut fields = Vec::new();
        for template in &self.templates {
            let content = match template.reads_symbols() {
                true => Content::Words,
                false => Content::Numbers(template.by_column()[0].domain()?),
            };
            let names = template.column_names();
            let names = names.iter().map(|name| Some(name.as_str())).chain(names.is_empty().then_some(None));
            fields.extend(names.map(|name| Field { name, content, gap: self.special_gap().unwrap_or(Gap::USUAL) }));
        }
        let observed = fields.len();
        for column in self.all_covariates() {
            let content = match column {
                _ if fields[observed..].iter().any(|field| field.name == Some(column)) => continue,
                _ if self.along.as_deref() == Some(column) => Content::Times,
                _ if self.is_amount(column) => Content::Numbers(Domain::COVARIATE),
                _ => Content::Any,
            };
            fields.push(Field::new(Some(column), content));
        }
        Ok(fields)
    }

    /// The indices of the columns that a new model reads: those of each part in turn, and then the covariates.
    pub fn select(&self, header: &Header) -> Result<Vec<usize>> {
        let mut header = header.clone();
        if let Some(KnownLabels::Column(name)) = &self.labels {
            header.reserve(name)?;
        }
        let covariates = self.covariate_columns();
        let rest = header.free_columns().saturating_sub(covariates.len()).max(1);
        let mut names: Vec<Option<&str>> = Vec::new();
        for template in &self.templates {
            match template.column_names() {
                [] => names.extend(vec![None; self.unnamed_width(template, rest)]),
                given => names.extend(given.iter().map(|name| Some(name.as_str()))),
            }
        }
        if self.templates.is_empty() {
            names = vec![None; rest];
        }
        let named: Vec<String> = names.iter().flatten().map(|&name| name.to_owned()).collect();
        if let Some(name) = repeated(&named) {
            let problem = format!("the column {name:?} has several families, and would count twice; give it one");
            return Err(Error::Invalid(problem));
        }
        names.extend(covariates.iter().map(|name| Some(name.as_str())));
        header.select(&names)
    }

    /// How many columns a part without names reads, when `rest` columns have no other use.
    pub(super) fn unnamed_width(&self, template: &Template, rest: usize) -> usize {
        template.given_width().unwrap_or(if self.templates.len() == 1 { rest } else { 1 })
    }

    /// Settles the model's form from the data.
    pub fn form(&self, frame: &Frame<'_>) -> Result<Form> {
        self.form_of_sample(frame, &|_| Ok(Vec::new()))
    }

    /// As [`ModelSpec::form`], where the frame is a sample that may lack some symbols.
    pub fn form_of_sample(&self, frame: &Frame<'_>, survey: Survey<'_>) -> Result<Form> {
        let mut notes = Vec::new();
        let (trainer, gap) = (self.trainer.clone(), self.special_gap());
        let labels = self.read_labels(frame)?;
        if let Some(labels) = &labels {
            let look_alikes = note_on_look_alikes(labels.names()).filter(|_| trainer.given().is_none());
            notes.extend(look_alikes.map(|text| Note::new(NoteKind::Column, format!("the labels {text}"))));
            if !labels.is_complete() && matches!(self.labels, Some(KnownLabels::Column(_))) {
                notes.push(Note::new(NoteKind::Reading, "rows without a label may be in any state"));
            }
        }
        if trainer.given().is_some() {
            if self.all_covariates().next().is_some() || !self.templates.is_empty() {
                let problem = "a starting model brings its own emissions and covariates; change them there";
                return Err(Error::Invalid(problem.into()));
            }
            return Ok(Form { trainer, states: States::Usual, parts: Parts::default(), labels, gap, notes });
        }
        let parts = Parts::find(self, frame, survey, labels.is_some(), &mut notes)?;
        Ok(Form { trainer: parts.add_to(trainer, self), states: self.states.clone(), parts, labels, gap, notes })
    }

    fn read_labels(&self, frame: &Frame<'_>) -> Result<Option<Labels>> {
        match &self.labels {
            None => Ok(None),
            Some(KnownLabels::Given(labels)) => Ok(Some(labels.clone())),
            Some(KnownLabels::Column(name)) => self.labels_in(frame, name).map(Some),
        }
    }

    /// Reads labels for this model from a column of any frame, for [`known_labels`](Self::known_labels).
    pub fn labels_in(&self, frame: &Frame<'_>, column: &str) -> Result<Labels> {
        let known = self.state_labels();
        if self.trainer.given().is_none() && !known.is_empty() {
            // A `None` that no state is named after still has its two readings.
            let literal = [&known, frame.missing().literal].concat();
            let missing = Missing { literal: &literal, ..frame.missing() };
            frame.get(column)?.words().vocabulary(Some(column), Role::Label, missing)?;
        }
        frame.labels(column, &known)
    }
}
