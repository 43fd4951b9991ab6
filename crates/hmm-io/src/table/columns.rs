//! Finding the columns that are asked for among those of a header.

use std::collections::HashMap;

use hmm_model::spelling::normalised;

use super::header::{Header, Source};
use super::request::Request;
use crate::error::{listed, quoted};

/// An error is the cause and the remedy.
type Found<T> = Result<T, String>;

/// The place in the header of each column that is asked for.
pub(super) struct Columns {
    /// One for each field of the request.
    pub fields: Vec<usize>,
    pub by: Vec<usize>,
    pub keep: Vec<usize>,
    /// A start and an end, or a position, or none.
    pub coordinates: Vec<usize>,
}

impl Columns {
    pub fn locate(header: &Header, request: &Request) -> Found<Self> {
        check_options(request)?;
        let options = &request.options;
        let names = Names::new(&header.names);
        let find = |name: &str| find(header, &names, name);
        let by = match options.by.as_deref() {
            Some(whole) if !names.matching(whole).is_empty() => vec![whole],
            _ => request.by_columns().collect(),
        };
        let coordinates = options.coordinates.iter().flat_map(|coordinates| coordinates.columns());
        let mut columns = Self {
            fields: Vec::new(),
            by: by.into_iter().map(find).collect::<Found<_>>()?,
            keep: options.keep.iter().map(|name| find(name)).collect::<Found<_>>()?,
            coordinates: coordinates.map(find).collect::<Found<_>>()?,
        };

        let wanted: Vec<Option<&str>> = (0..request.fields.len()).map(|field| request.column_of(field)).collect();
        let has_none_of_them = wanted.iter().flatten().all(|name| names.matching(name).is_empty());
        if request.are_states && (has_none_of_them || header.source == Source::Numbers) {
            columns.fields = columns.states_in_order(header, &request.states())?;
            return Ok(columns);
        }
        let takes_any_column = header.is_nameless() && wanted.len() == 1 && options.column.is_none();
        if takes_any_column
            && has_none_of_them
            && let [only] = columns.spare(header, &[], 1)[..]
        {
            columns.fields = vec![only];
            return Ok(columns);
        }
        let named = wanted.iter().flatten().map(|name| find(name)).collect::<Found<Vec<usize>>>()?;
        for name in wanted {
            let place = name.map_or_else(|| columns.only_spare(header, &named), find)?;
            columns.fields.push(place);
        }
        Ok(columns)
    }

    /// The named columns that have no other use, where `needed` are sought. A kept column may be read too.
    fn spare(&self, header: &Header, named: &[usize], needed: usize) -> Vec<usize> {
        let mut spare: Vec<usize> = (0..header.names.len()).filter(|&at| !header.names[at].is_empty()).collect();
        for taken in [&self.by[..], &self.coordinates, named, &self.keep] {
            if spare.len() > needed {
                spare.retain(|at| !taken.contains(at));
            }
        }
        spare
    }

    fn only_spare(&self, header: &Header, named: &[usize]) -> Found<usize> {
        match self.spare(header, named, 1)[..] {
            [only] => Ok(only),
            _ if header.source == Source::Numbers => Err(format!(
                "there is no header, and {} columns; choose one by its number with --column, {}",
                header.names.len(),
                match header.delimiter {
                    b',' => "or give --decimal comma if the comma is a decimal mark",
                    _ => "or write one value on each line",
                }
            )),
            _ => Err(format!(
                "the table has the columns {}; choose one with --column, or name it in the model",
                listed(&header.names)
            )),
        }
    }

    /// Columns that lack the states' names are taken in the states' order, unless their names say something else.
    fn states_in_order(&self, header: &Header, states: &[&str]) -> Found<Vec<usize>> {
        let places = self.spare(header, &[], states.len());
        let all = listed(&header.names);
        if places.len() != states.len() {
            return Err(format!("the table's columns are {all}; it needs one for each of the {} states", states.len()));
        }
        let names: Vec<&str> = places.iter().map(|&at| header.names[at].as_str()).collect();
        let are_named_in_order = names.iter().zip(states).all(|(name, state)| mentions(name, state));
        let are_numbered = is_numbered(&names) && (is_numbered(states) || !states.iter().all(|s| ends_in_digit(s)));
        if are_named_in_order || are_numbered || header.source == Source::Numbers {
            return Ok(places);
        }
        Err(format!(
            "the columns {all} are not named after the states {}; rename them, \
             or give --header with --names, and the state of each column",
            listed(states)
        ))
    }
}

fn check_options(request: &Request) -> Found<()> {
    let options = &request.options;
    if options.by.is_some() && options.sequence.is_some() {
        return Err("--by and --sequence both name the sequences; give one of them".to_owned());
    }
    let Some(column) = &options.column else { return Ok(()) };
    let names: Vec<&str> = request.fields.iter().filter_map(|field| field.name).collect();
    if names.len() < request.fields.len() || matches!(names[..], [only] if fold(only) == fold(column)) {
        return Ok(());
    }
    Err(format!(
        "--column is for a model that names no column, and this one reads {}; leave it out, or rename the column",
        listed(names)
    ))
}

fn find(header: &Header, names: &Names, name: &str) -> Found<usize> {
    let shown = quoted(name);
    match names.matching(name) {
        &[column] => Ok(column),
        [] if header.source == Source::Numbers => {
            Err(format!("there is no header, and so no column {shown}; add one, or give --names"))
        }
        [] if str::from_utf8(&header.row.text).is_err() => Err(format!(
            "the header is not UTF-8, so the column {shown} cannot be found; \
             give the file's encoding, as in --encoding windows-1252, or save it as UTF-8"
        )),
        [] => Err(format!(
            "there is no column {shown}; the header has {}. Rename a column, or give --names if there is no header, \
             or --delimiter if cells are not separated by commas, tabs or semicolons",
            listed(&header.names)
        )),
        _ => Err(format!("several columns are called {shown}; rename all but one")),
    }
}

/// Whether a column's name has a state's name as one of its words, as `logp_a` has `a`.
pub(super) fn mentions(name: &str, state: &str) -> bool {
    let words = |text: &str| format!(" {} ", text.to_lowercase().replace(|mark: char| !mark.is_alphanumeric(), " "));
    words(name).contains(&words(state))
}

fn ends_in_digit(name: &str) -> bool {
    name.ends_with(|last: char| last.is_ascii_digit())
}

/// Whether names only count their columns from 0 or 1, as R's `V1`, `V2` and pandas' `0`, `1` do.
fn is_numbered(names: &[&str]) -> bool {
    let stem = names[0].trim_end_matches(|last: char| last.is_ascii_digit());
    let number = |name: &str| name.strip_prefix(stem)?.parse::<usize>().ok();
    [0, 1].into_iter().any(|first| names.iter().zip(first..).all(|(name, at)| number(name) == Some(at)))
}

/// A header's columns by name. An exact match wins over one in another case or with spaces for underscores.
pub(super) struct Names {
    exact: HashMap<String, Vec<usize>>,
    folded: HashMap<String, Vec<usize>>,
}

impl Names {
    pub fn new(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut index = Self { exact: HashMap::new(), folded: HashMap::new() };
        for (column, name) in names.into_iter().enumerate() {
            let name = name.as_ref();
            index.exact.entry(name.to_owned()).or_default().push(column);
            index.folded.entry(fold(name)).or_default().push(column);
        }
        index
    }

    pub fn matching(&self, name: &str) -> &[usize] {
        self.exact.get(name).or_else(|| self.folded.get(&fold(name))).map_or(&[], Vec::as_slice)
    }
}

/// A header that is written as a comment, such as `#chrom`, is known with and without its `#`.
fn fold(name: &str) -> String {
    normalised(name.trim_start_matches('#').trim()).to_lowercase().replace([' ', '\n'], "_")
}
