//! From JSON to a model. The checks of the numbers are the model builder's.

use std::io::{BufRead, Read};
use std::sync::Arc;

use hmm_model::{
    Emission, FamilyType, Model, ModelBuilder, Parameter, Parameters, Term, TransitionModel, limits, suggestion,
};

use super::json::{Json, MAX_BYTES};
use super::{FORMAT, chain};
use crate::error::{Place, Result, quoted};
use crate::hmmer;
use crate::input::Input;

const KEYS: [&str; 21] = [
    "format",
    "states",
    "labels",
    "silent",
    "flanks",
    "start",
    "transitions",
    "transition_rates",
    "jump",
    "along",
    "exact",
    "durations",
    "kind",
    "effects",
    "shared",
    "start_effects",
    "end",
    "centres",
    "levels",
    "terms",
    "emissions",
];

/// The most keys of a part or a kind of chain. Setting one searches those before it.
const MOST_KEYS: usize = 64;

/// An error is the key, the cause and the remedy.
pub(super) type Parsed<T> = std::result::Result<T, String>;

type MakeKind<'a> = &'a dyn Fn(&str, &Parameters) -> hmm_model::Result<Arc<dyn TransitionModel>>;

/// Reads a model file, or a profile in the format of HMMER 3. [`Model::notes`] says which rounded rows were rescaled.
pub fn read_model(input: Input) -> Result<Model> {
    read_model_with(input, &[])
}

/// Reads a model file that may use a caller's own families beside the built-in ones.
pub fn read_model_with(input: Input, families: &[FamilyType]) -> Result<Model> {
    read_model_with_kind(input, families, &unknown_kind)
}

fn unknown_kind(name: &str, _: &Parameters) -> hmm_model::Result<Arc<dyn TransitionModel>> {
    let problem = format!("kind: {} is not built in; open the file in the program that wrote it", quoted(name));
    Err(hmm_model::Error::Invalid(problem))
}

/// Builds a model from the keys of a model file that a program already holds as values.
pub fn model_from_keys(keys: Json) -> hmm_model::Result<Model> {
    builder(keys, &with_built_in(&[]), &unknown_kind).map_err(hmm_model::Error::Invalid)?.build()
}

fn with_built_in(families: &[FamilyType]) -> Vec<FamilyType> {
    [families, &FamilyType::built_in(), &[FamilyType::log_likelihoods()]].concat()
}

/// Reads a model file that may use a caller's own families, and a kind of chain of the caller's own. `make_kind` gets the
/// kind's name and its parameters.
pub fn read_model_with_kind(mut input: Input, families: &[FamilyType], make_kind: MakeKind<'_>) -> Result<Model> {
    let start = input.fill_buf().map(|bytes| bytes.trim_ascii_start().first().copied());
    let problem = match start.map_err(|cause| input.read_error(cause))? {
        Some(b'{') | None => None,
        Some(b'H') if input.buffered().trim_ascii_start().starts_with(b"HMMER") => return hmmer::read_model(input),
        Some(b'/') => Some("a model file is JSON, which has no comments; remove the text above the {"),
        Some(_) => {
            Some("this is not a model file, which is JSON and opens with {, or a profile as `hmmconvert -a` writes it")
        }
    };
    if let Some(problem) = problem {
        return Err(input.error(Place::File, problem));
    }
    let mut text = String::new();
    input.by_ref().take(MAX_BYTES as u64 + 1).read_to_string(&mut text).map_err(|cause| input.read_error(cause))?;
    if text.len() > MAX_BYTES {
        return Err(input.error(Place::File, format!("the model passes the limit of {} MiB", MAX_BYTES >> 20)));
    }
    let tree = Json::parse(&text).map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |parts| parts.0);
        let kind = if error.is_data() { "" } else { "this is not valid JSON: " };
        input.error(Place::Line(error.line() as u64), format!("{kind}{cause} (at character {})", error.column()))
    })?;
    drop(text);
    builder(tree, &with_built_in(families), make_kind)
        .and_then(|builder| builder.build().map_err(|error| error.to_string()))
        .map_err(|problem| input.error(Place::File, problem))
}

fn builder(tree: Json, families: &[FamilyType], make_kind: MakeKind<'_>) -> Parsed<ModelBuilder> {
    let Json::Object(entries) = tree else { return Err("a model file must hold one JSON object".into()) };
    let get = |key: &str| entries.iter().find(|entry| entry.0 == key).map(|entry| &entry.1);
    let required = |key: &str| get(key).ok_or_else(|| format!("{key}: this key is missing"));
    if let Some(&Json::Number(format)) = get("format")
        && format > f64::from(FORMAT)
    {
        return Err(format!("format: {format} is newer than this release, which reads {FORMAT}; upgrade markova"));
    }
    if let Some((key, _)) = entries.iter().find(|entry| !KEYS.contains(&&*entry.0)) {
        return Err(format!("there is no key {}; {}", quoted(key), suggestion(key, &KEYS)));
    }
    if !matches!(get("format"), Some(&Json::Number(format)) if format == f64::from(FORMAT)) {
        return Err(format!("format: a model file needs \"format\": {FORMAT}, with no quotes around the number"));
    }
    let states = names("states", required("states")?)?;
    let mut builder = Model::builder(&states);
    if let Some(labels) = get("labels") {
        builder = builder.labels(names("labels", labels)?);
    }
    builder = chain::read(builder, &states, &get)?;
    if let Some(kind) = get("kind") {
        builder = builder.kind(custom_kind(kind, make_kind)?);
    }
    for (name, centre) in by_name("centres", get("centres"))? {
        let &Json::Number(centre) = centre else { return Err(format!("centres.{name}: this must be one number")) };
        builder = builder.centre(name, centre);
    }
    for (column, levels) in by_name("levels", get("levels"))? {
        builder = builder.levels(column, names(&format!("levels.{column}"), levels)?);
    }
    for (text, keys) in by_name("terms", get("terms"))? {
        builder = builder.term(term(text, keys)?);
    }
    let parts = match get("emissions") {
        Some(Json::List(parts)) => parts.as_slice(),
        Some(Json::Numbers(numbers)) if numbers.is_empty() => &[],
        None => &[],
        _ => return Err("emissions: give a list of parts, as in [{\"family\": ...}]".into()),
    };
    for (index, part) in parts.iter().enumerate() {
        builder = builder.emission(emission(&format!("emissions[{index}]"), part, families)?);
    }
    Ok(builder)
}

fn term(text: &str, keys: &Json) -> Parsed<Term> {
    let mut term = Term::new(text);
    let [knots, origin] = chain::fields(&format!("terms.{text}"), keys, ["knots", "origin"])?;
    match knots {
        Some(Json::Numbers(knots)) => term.knots = knots.to_vec(),
        Some(_) => return Err(format!("terms.{text}.knots: give a list of numbers")),
        None => {}
    }
    match origin {
        Some(&Json::Number(origin)) => term.origin = origin,
        Some(_) => return Err(format!("terms.{text}.origin: this must be one number")),
        None => {}
    }
    Ok(term)
}

fn custom_kind(value: &Json, make_kind: MakeKind<'_>) -> Parsed<Arc<dyn TransitionModel>> {
    let entries = if let Json::Object(entries) = value { &entries[..] } else { &[] };
    let Some((_, Json::Text(name))) =
        entries.iter().find(|entry| entry.0 == "name").filter(|_| entries.len() <= MOST_KEYS)
    else {
        return Err("kind: give an object with a name and the parameters, as in {\"name\": ...}".into());
    };
    let mut parameters = Parameters::default();
    for (key, values) in entries.iter().filter(|entry| entry.0 != "name") {
        parameters = parameters.with(key, numeric(&format!("kind.{key}"), values)?);
    }
    make_kind(name, &parameters).map_err(|error| error.to_string())
}

/// The entries of an object whose keys are covariates, if it is there.
pub(super) fn by_name<'a>(place: &str, value: Option<&'a Json>) -> Parsed<&'a [(String, Json)]> {
    match value {
        None => Ok(&[]),
        Some(Json::Object(entries)) if entries.len() <= limits::COVARIATES => Ok(entries),
        Some(Json::Object(_)) => Err(format!("{place}: more than the limit of {} covariates", limits::COVARIATES)),
        Some(_) => Err(format!("{place}: give an entry for each covariate by name, as in {{\"rain\": ...}}")),
    }
}

pub(super) fn names(place: &str, value: &Json) -> Parsed<Vec<String>> {
    value.names().ok_or_else(|| format!("{place}: this must be a list of names"))
}

pub(super) fn numeric<'a>(place: &str, value: &'a Json) -> Parsed<&'a Json> {
    value
        .is_numeric()
        .then_some(value)
        .ok_or_else(|| format!("{place}: this must hold only numbers: no quotes, and no null"))
}

fn emission(place: &str, part: &Json, families: &[FamilyType]) -> Parsed<Emission> {
    let Json::Object(entries) = part else { return Err(format!("{place}: a part must be an object with a family")) };
    let known: Vec<&str> = families.iter().map(FamilyType::name).collect();
    let Some((_, Json::Text(name))) = entries.iter().find(|entry| entry.0 == "family") else {
        return Err(format!("{place}: the key \"family\" must name one of {}", known.join(", ")));
    };
    let unknown = || format!("{place}.family: there is no family {}; {}", quoted(name), suggestion(name, &known));
    let mut emission = Emission::new(*families.iter().find(|family| family.name() == name).ok_or_else(unknown)?);
    if entries.len() > MOST_KEYS {
        return Err(format!("{place}: no family has {} keys", entries.len()));
    }
    for (key, value) in entries.iter().filter(|entry| entry.0 != "family") {
        let place = format!("{place}.{key}");
        emission = match (key.as_str(), value) {
            ("columns", Json::Text(only)) => emission.columns([only]),
            ("columns", _) => emission.columns(names(&place, value)?),
            ("effects" | "spread_effects", _) => {
                let add = |emission: Emission, (name, effects): &(String, Json)| {
                    numeric(&format!("{place}.{name}"), effects)
                        .map(|effects| emission.with(&format!("{key}.{name}"), effects))
                };
                by_name(&place, Some(value))?.iter().try_fold(emission, add)?
            }
            ("shared", Json::Text(only)) => emission.shared([only]),
            (_, &Json::Truth(flag)) => emission.with(key, Parameter::Flag(flag)),
            (_, Json::Names(words)) => emission.with(key, Parameter::Words(Arc::clone(words))),
            (_, Json::Text(word)) => emission.with(key, Parameter::Word(word.clone())),
            _ if !value.is_numeric()
                && let Some(words) = value.names() =>
            {
                emission.with(key, Parameter::Words(words.into()))
            }
            _ => emission.with(key, numeric(&place, value)?),
        };
    }
    Ok(emission)
}
