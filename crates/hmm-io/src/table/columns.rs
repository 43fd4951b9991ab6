//! Finding the columns that are asked for among those of a header.

use std::collections::HashMap;

use super::TableOptions;
use super::header::{Layout, Request, Wanted};
use crate::error::{listed, quoted};

/// Fills in the places of the columns that are asked for.
pub(super) fn locate(layout: &mut Layout, options: &TableOptions, request: &Request) -> Result<(), String> {
    let wanted = &request.columns;
    let is_named = layout.has_header || !options.names.is_empty();
    let names = Names::new(&layout.names);
    let column = |name: &String| match names.matching(name) {
        &[column] => Ok(column),
        [] if is_named => Err(format!(
            "there is no column {}; the header has {}. Rename a column, or give --names if there is no header, \
                 or --delimiter if cells are not separated by commas, tabs or semicolons",
            quoted(name),
            listed(&layout.names)
        )),
        [] => Err(format!("there is no header, and so no column {}; add one, or give --names", quoted(name))),
        _ => Err(format!("several columns are called {}; rename all but one", quoted(name))),
    };
    layout.by = options.by.as_ref().map(column).transpose()?;
    layout.keep = options.keep.iter().map(column).collect::<Result<_, _>>()?;

    let name_of = |wanted: &'_ Wanted| wanted.name.clone().or_else(|| options.column.clone());
    let is_absent = |wanted: &Wanted| name_of(wanted).is_none_or(|name| names.matching(&name).is_empty());
    let is_bare_column = !is_named && layout.names.len() == 1 && wanted.len() == 1;
    let in_order = is_bare_column || request.or_in_order && (!is_named || wanted.iter().all(is_absent));
    let places = wanted.iter().map(|wanted| name_of(wanted).filter(|_| !in_order).as_ref().map(column).transpose());
    let places = places.collect::<Result<Vec<Option<usize>>, _>>()?;

    let needed = if in_order { wanted.len() } else { usize::from(places.contains(&None)) };
    let mut spare: Vec<usize> = (0..layout.names.len()).filter(|&at| !layout.names[at].is_empty()).collect();
    for taken in [layout.by.into_iter().collect(), places.iter().flatten().copied().collect(), layout.keep.clone()] {
        if needed > 0 && spare.len() > needed {
            spare.retain(|at| !taken.contains(at));
        }
    }
    if needed > 0 && spare.len() != needed {
        let (count, all) = (layout.names.len(), listed(&layout.names));
        return Err(match (request.or_in_order, is_named) {
            (true, _) => format!("the table's columns are {all}; it needs one for each of the {needed} states"),
            (_, true) => {
                format!("the table has the columns {all}; choose one with --column, or name it in the model")
            }
            (_, false) => format!(
                "there is no header, and {count} columns; choose one by its number with --column, \
                     or give --decimal comma if the comma is a decimal mark"
            ),
        });
    }
    let place = |(at, place): (usize, &Option<usize>)| place.unwrap_or_else(|| spare[if in_order { at } else { 0 }]);
    layout.wanted = places.iter().enumerate().map(place).collect();
    Ok(())
}

/// A header's columns by name. An exact match wins over one in another case or with other marks between words.
pub(super) struct Names {
    exact: HashMap<String, Vec<usize>>,
    folded: HashMap<String, Vec<usize>>,
}

impl Names {
    pub fn new(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let (mut exact, mut folded) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (column, name) in names.into_iter().enumerate() {
            let name = name.as_ref();
            exact.entry(name.to_owned()).or_default().push(column);
            // BED-like files and NumPy write the header as a comment.
            folded
                .entry(fold(name.strip_prefix('#').filter(|_| column == 0).unwrap_or(name)))
                .or_default()
                .push(column);
        }
        Self { exact, folded }
    }

    pub fn matching(&self, name: &str) -> &[usize] {
        self.exact.get(name).or_else(|| self.folded.get(&fold(name))).map_or(&[], Vec::as_slice)
    }
}

fn fold(name: &str) -> String {
    name.trim().to_lowercase().replace(' ', "_")
}
