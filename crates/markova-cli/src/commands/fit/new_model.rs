//! The options of `fit` that say what a new model is made of.

use anyhow::{Context, Result, ensure};
use markova::io::{Batch, Content, Field, Format};
use markova::model::Domain;
use markova::{DurationFamily, Template, Topology, Trainer};

use super::formula::{Formula, Header};
use crate::messages::note;
use crate::options::{at_least_one, one_of};
use crate::usage;

/// The symbol that is added for words that training never saw.
const UNKNOWN: &str = "<unknown>";

#[derive(clap::Args)]
#[command(next_help_heading = "A new model")]
pub struct NewModel {
    /// One part of the emissions: categorical, gaussian, gaussian_mixture, student_t, gamma, lognormal, weibull,
    /// exponential, beta, poisson, negative_binomial, bernoulli, binomial, beta_binomial, multinomial, von_mises or
    /// wrapped_cauchy. Add /TRIALS for a binomial, and ~A+B for covariates. May be repeated; FASTA needs none
    #[arg(long, value_name = "FAMILY[:COLUMN,...]")]
    emit: Vec<String>,
    /// Covariates that act on the transitions; a row's values drive the move into that row
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    transitions_on: Vec<String>,
    /// Estimate rates in continuous time, along this column of times or positions
    #[arg(long, value_name = "COLUMN")]
    along: Option<String>,
    /// An absorbing state whose time of entry is known, by its label or as state1, state2...; may be repeated
    #[arg(long, value_name = "STATE", requires = "along")]
    exact: Vec<String>,
    /// Give each state's stay, less 1, a distribution of this family
    #[arg(long, value_name = "FAMILY", conflicts_with = "along", value_parser = one_of(&[
        ("negative_binomial", DurationFamily::NegativeBinomial), ("poisson", DurationFamily::Poisson),
    ]))]
    durations: Option<DurationFamily>,
    /// A column that multiplies the mean, such as the time at risk
    #[arg(long, value_name = "COLUMN")]
    exposure: Option<String>,
    /// Give these columns a point mass at 0 [default: those with zeros where the family has no density]
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    zeros: Vec<String>,
    /// Give all states the same values under these keys, such as variances, lags, effects or effects.NAME
    #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
    share: Vec<String>,
    /// How many symbols before it a symbol depends on; without symbols, the order of a Gaussian autoregression [default: 0]
    #[arg(long, value_name = "K")]
    order: Option<usize>,
    /// Hamilton's form of the autoregression: each earlier value has the mean of its own state taken off
    #[arg(long, requires = "order")]
    about_means: bool,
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

/// What the options come to, once the data have shown their symbols and levels.
#[derive(Default)]
pub struct Form {
    templates: Vec<Template>,
    transitions_on: Vec<String>,
    /// The covariates that are text, with their levels.
    levels: Vec<(String, Vec<String>)>,
}

impl Form {
    pub fn apply(&self, trainer: Trainer) -> Trainer {
        let trainer =
            self.templates.iter().cloned().fold(trainer, Trainer::emission).transitions_on(&self.transitions_on);
        self.levels.iter().fold(trainer, |trainer, (column, levels)| trainer.levels(column, levels))
    }

    /// The model's names for some columns: each one's own, or those of its indicators.
    fn covariates_of<'a>(&self, columns: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let names = |column: &str| match self.levels.iter().find(|entry| entry.0 == column) {
            Some((_, levels)) => levels[1..].iter().map(|level| format!("{column}={level}")).collect(),
            None => vec![column.to_owned()],
        };
        columns.into_iter().flat_map(names).collect()
    }
}

impl NewModel {
    pub fn apply(&self, trainer: Trainer) -> Trainer {
        let mut trainer = trainer.topology(self.topology.unwrap_or_default());
        trainer = self.along.as_deref().into_iter().fold(trainer, Trainer::along);
        trainer = self.exact.iter().map(String::as_str).fold(trainer, Trainer::exact);
        trainer = self.durations.into_iter().fold(trainer, Trainer::durations);
        if self.end { trainer.end() } else { trainer }
    }

    /// Whether the model has a beginning or an end that cutting a sequence would move.
    pub fn describes_whole_sequences(&self) -> bool {
        self.end || self.topology == Some(Topology::LeftToRight)
    }

    /// What `--emit` asks for. Every other option must have a part to act on.
    pub fn parts(&self, format: Format, header: &Header) -> Result<Vec<Formula<'_>>> {
        ensure!(
            !self.emit.is_empty() || format == Format::Letters,
            "say what the table holds, as in --emit gaussian:COLUMN or --emit categorical:COLUMN; \
             if it is bare letters, put a line such as \">name\" above them to make it FASTA"
        );
        let texts = self.emit.iter().map(String::as_str).chain(self.emit.is_empty().then_some("categorical"));
        let parts = texts.map(|text| Formula::parse(text, header)).collect::<Result<Vec<_>>>()?;
        let has = |name: &str| parts.iter().any(|part| part.family.name() == name);
        let takes = |key: &str| parts.iter().any(|part| part.family.has_key(key));
        usage::require(has("categorical") || self.unknown.is_none(), "--unknown needs a categorical part")?;
        usage::require(takes("order") || self.order.is_none(), "--order needs a categorical or a gaussian part")?;
        usage::require(has("gaussian") || !self.about_means, "--about-means needs a gaussian part")?;
        usage::require(
            has("gaussian_mixture") || self.components.is_none(),
            "--components needs --emit gaussian_mixture",
        )?;
        let problem = "--exposure needs a poisson, negative_binomial, gamma, lognormal, weibull or exponential part";
        usage::require(takes("exposure") || self.exposure.is_none(), problem)?;
        for column in &self.zeros {
            let is_read = parts.iter().any(|part| !part.is_categorical() && part.columns.contains(&column.as_str()));
            usage::require(is_read, format_args!("--zeros {column}: no --emit names a numeric column of this name"))?;
        }
        for key in &self.share {
            let is_used = parts.iter().any(|part| self.can_share(part, key));
            usage::require(
                is_used,
                format_args!("--share {key}: no part has this key; give one of the model file, such as variances"),
            )?;
        }
        Ok(parts)
    }

    fn can_share(&self, part: &Formula<'_>, key: &str) -> bool {
        match key.strip_prefix("effects.") {
            Some(covariate) => part.covariates.contains(&covariate),
            None if key == "effects" => !part.covariates.is_empty(),
            None if key == "lags" => part.family.has_key(key) && self.order.is_some(),
            None if key == "zeros" => self.has_zeros(part),
            None => part.family.has_key(key),
        }
    }

    fn has_zeros(&self, part: &Formula<'_>) -> bool {
        self.zeros.iter().any(|column| part.columns.contains(&column.as_str()))
    }

    fn exposure_of(&self, part: &Formula<'_>) -> Option<&str> {
        self.exposure.as_deref().filter(|_| part.family.has_key("exposure"))
    }

    /// The columns of all covariates, in the order in which the model will read them.
    fn covariate_columns<'a>(&'a self, parts: &[Formula<'a>]) -> Vec<&'a str> {
        let of_part = |part: &Formula<'a>| {
            part.covariates.clone().into_iter().chain(self.exposure_of(part)).chain(part.trials_column())
        };
        let mut columns = Vec::new();
        for column in self
            .transitions_on
            .iter()
            .map(|name| name.trim())
            .chain(self.along.as_deref())
            .chain(parts.iter().flat_map(of_part))
        {
            if !columns.contains(&column) {
                columns.push(column);
            }
        }
        columns
    }

    /// The columns to read.
    pub fn fields<'a>(&'a self, parts: &[Formula<'a>]) -> Result<Vec<Field<'a>>> {
        let mut fields = Vec::new();
        for part in parts.iter().cloned().flat_map(Formula::by_column) {
            let content =
                if part.is_categorical() { Content::Words } else { Content::Numbers(self.numeric(&part).domain()?) };
            let names = part.columns.iter().copied().map(Some).chain(part.columns.is_empty().then_some(None));
            fields.extend(names.map(|name| Field::new(name, content)));
        }
        for column in self.covariate_columns(parts) {
            let is_amount = parts.iter().any(|part| {
                [self.exposure_of(part), part.trials_column(), self.along.as_deref()].contains(&Some(column))
            });
            fields.push(Field::new(
                Some(column),
                if is_amount { Content::Numbers(Domain::COVARIATE) } else { Content::Covariate },
            ));
        }
        Ok(fields)
    }

    /// Completes the model's form from the data, whose covariates of text become indicators.
    pub fn form(&self, parts: &[Formula<'_>], batch: &mut Batch, is_labelled: bool) -> Result<Form> {
        let mut form = Form { levels: self.make_indicators(parts, batch)?, ..Form::default() };
        form.transitions_on = form.covariates_of(self.transitions_on.iter().map(|column| column.trim()));
        let has_symbols = parts.iter().any(Formula::is_categorical);
        let mut first = 0;
        for whole in parts {
            let is_split = self.needs_one_column(whole, batch, first)?;
            for part in if is_split { whole.clone().by_column() } else { vec![whole.clone()] } {
                let mut template = if part.is_categorical() {
                    self.categorical(batch, first, is_labelled)?
                } else {
                    self.numeric(&part).on(form.covariates_of(part.covariates.iter().copied()))
                };
                if part.family.has_key("lags") && (self.about_means || !has_symbols) {
                    template = self.with_lags(template);
                }
                let shared = self.shared_keys(&part, &form);
                if !shared.is_empty() {
                    template = template.shared(shared);
                }
                if !part.columns.is_empty() {
                    template = template.columns(&part.columns);
                }
                first += part.columns.len().max(1);
                form.templates.push(template);
            }
        }
        Ok(form)
    }

    /// Replaces each covariate of text by its indicators, and gives its levels.
    fn make_indicators(&self, parts: &[Formula<'_>], batch: &mut Batch) -> Result<Vec<(String, Vec<String>)>> {
        let mut all = Vec::new();
        let mut next: usize = parts.iter().map(|part| part.columns.len().max(1)).sum();
        for column in self.covariate_columns(parts) {
            let Some(levels) = batch.make_indicators(next) else {
                next += 1;
                continue;
            };
            let [reference, others @ ..] = &levels[..] else { continue };
            ensure!(!others.is_empty(), "the covariate {column:?} is constant, so it can have no effect; leave it out");
            let (numbers, words): (Vec<_>, Vec<_>) = levels.iter().partition(|level| level.parse::<f64>().is_ok());
            ensure!(
                numbers.len() < 4 || words.len() > 2,
                "the covariate {column:?} holds numbers, and also {words:?}; give --na for what means missing, \
                 or put a letter before each number to make them levels"
            );
            note(format_args!("{column:?} is text, so the effects of {others:?} are measured against {reference:?}"));
            next += others.len();
            all.push((column.to_owned(), levels));
        }
        Ok(all)
    }

    fn with_lags(&self, template: Template) -> Template {
        match self.order {
            Some(order) if self.about_means => template.order(order).about_means(),
            Some(order) => template.order(order),
            None => template,
        }
    }

    /// The keys of `--share` that a part has. The effect of a column of text is those of all its indicators.
    fn shared_keys(&self, part: &Formula<'_>, form: &Form) -> Vec<String> {
        let keys = |key: &String| match key.strip_prefix("effects.") {
            Some(column) => form.covariates_of([column]).iter().map(|name| format!("effects.{name}")).collect(),
            None => vec![key.clone()],
        };
        self.share.iter().filter(|key| self.can_share(part, key)).flat_map(keys).collect()
    }

    /// Whether a part, whose columns begin at `first`, uses something that only a part of one column can have.
    fn needs_one_column(&self, part: &Formula<'_>, batch: &Batch, first: usize) -> Result<bool> {
        let is_conditional = !part.covariates.is_empty() || part.trials.is_some() || self.exposure_of(part).is_some();
        if part.is_categorical() || is_conditional || self.has_zeros(part) {
            return Ok(true);
        }
        let has_zero =
            |column| batch.sequences().iter().any(|sequence| sequence.values(column).any(|value| value == 0.0));
        Ok(!self.numeric(part).domain()?.admits(0.0) && (first..first + part.columns.len()).any(has_zero))
    }

    /// A numeric part, apart from its effects, lags and shared keys.
    fn numeric(&self, part: &Formula<'_>) -> Template {
        let mut template = match part.family.name() {
            "gaussian_mixture" => Template::mixture(self.components.unwrap_or(2)),
            _ => Template::new(part.family),
        };
        template = self.exposure_of(part).into_iter().fold(template, Template::exposure);
        template = part.trials_column().into_iter().fold(template, Template::trials_in);
        template = part.trials.and_then(|trials| trials.parse().ok()).into_iter().fold(template, Template::trials);
        template = template.width(part.columns.len().max(1));
        if self.has_zeros(part) { template.zeros() } else { template }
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
