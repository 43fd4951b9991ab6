//! Tables as people save them. `docs/inputs.md` states the rules.
//!
//! [`split`] turns lines into cells, [`header`] finds where the table starts, and [`columns`] finds the columns that
//! are asked for. [`layout`] settles from the first rows what the header leaves open, and [`rows`] reads them. It
//! leaves the rows about which there is nothing to decide to [`ordinary`], which is faster.

mod bare_letters;
mod bedgraph;
mod chromhmm;
mod columns;
mod coordinates;
mod empty_rows;
mod header;
mod layout;
mod marks;
mod numbers;
mod options;
mod ordinary;
mod preamble;
mod quotes;
mod request;
mod row_names;
mod rows;
mod sequences;
mod short_numbers;
mod split;
mod totals;

pub use options::{Blank, Coordinates, Decimal, TableOptions, Totals};
pub(crate) use ordinary::OrdinaryRows;
pub(crate) use request::Request;
pub(crate) use rows::{Next, Rows};
pub use split::MAX_COLUMNS;
