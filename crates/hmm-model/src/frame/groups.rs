//! Dividing rows into sequences by the values of some columns.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::missing::Missing;
use super::series::Series;
use crate::data::Numbering;
use crate::data::spelling::{key_of, normalised};
use crate::error::{Error, Result};
use crate::remedy::Remedy;

/// The rows that agree in some columns, in order of first appearance. They need not stand together.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Groups {
    /// The number of rows of each group.
    pub lengths: Vec<usize>,
    /// The first row of each group.
    pub firsts: Vec<usize>,
    /// The rows, group by group, unless they are in that order already.
    pub order: Option<Vec<usize>>,
}

impl Groups {
    /// Groups the rows of columns that have the same length. A missing value is an error, and `7.0` is `7`.
    pub fn of(columns: &[&Series<'_>], missing: Missing<'_>) -> Result<Self> {
        let mut keys = columns.iter().map(|column| keys_of(column, missing));
        let mut groups =
            keys.next().ok_or_else(|| Error::Invalid("name a column that tells sequences apart".into()))??;
        for next in keys {
            groups = numbered(groups.into_iter().zip(next?));
        }
        let (mut lengths, mut firsts) = (Vec::new(), Vec::new());
        let mut row = 0;
        for run in groups.chunk_by(u32::eq) {
            if run[0] as usize == lengths.len() {
                lengths.push(0);
                firsts.push(row);
            }
            lengths[run[0] as usize] += run.len();
            row += run.len();
        }
        let order = (!groups.is_sorted()).then(|| counting_sort(&groups, &lengths));
        Ok(Self { lengths, firsts, order })
    }
}

/// A number for each row, which counts the column's values in order of first appearance.
fn keys_of(column: &Series<'_>, missing: Missing<'_>) -> Result<Vec<u32>> {
    if let Series::Integers(values) = column
        && missing.na.is_empty()
    {
        // No whole number is missing or has a second spelling, so none need be spelled.
        return Ok(numbered(values.iter()));
    }
    let words = column.words();
    let mut known = Numbering::with_capacity(words.distinct().len());
    let mut key_of_code = vec![None; words.distinct().len()];
    let mut keys = Vec::with_capacity(words.codes().len());
    for run in words.codes().chunk_by(u32::eq) {
        let (row, code) = (keys.len(), run[0]);
        let slot = key_of_code.get_mut(code as usize).ok_or_else(|| no_key(row))?;
        let key = match *slot {
            Some(key) => key,
            None => {
                let word = &words.distinct()[code as usize];
                if missing.is_no_word(word) && !words.is_declared {
                    return Err(Error::Invalid(format!(
                        "the name of the sequence is {word:?} in row {}, which means missing; drop the row, or if it \
                         is a name, make the column categorical",
                        row + 1
                    )));
                }
                *slot.insert(known.number(&normalised(key_of(word))))
            }
        };
        keys.resize(row + run.len(), key);
    }
    Ok(keys)
}

fn no_key(row: usize) -> Error {
    let remedy = Remedy::new("give every row a sequence under ").option("by").text(", or drop it");
    Error::remediable(format!("the name of the sequence is missing in row {}", row + 1), remedy)
}

/// Numbers keys in order of first appearance.
fn numbered<K: Copy + Eq + Hash>(keys: impl Iterator<Item = K>) -> Vec<u32> {
    let mut known = FxHashMap::default();
    let mut latest = None;
    let number = |key| match latest {
        // The rows of a sequence usually stand together.
        Some((before, number)) if before == key => number,
        _ => {
            let next = known.len() as u32;
            latest.insert((key, *known.entry(key).or_insert(next))).1
        }
    };
    keys.map(number).collect()
}

/// The rows in order of their groups, and within a group as they stand.
fn counting_sort(groups: &[u32], lengths: &[usize]) -> Vec<usize> {
    let mut next: Vec<usize> =
        lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length))).collect();
    let mut order = vec![0; groups.len()];
    for (row, &group) in groups.iter().enumerate() {
        order[next[group as usize]] = row;
        next[group as usize] += 1;
    }
    order
}
