//! Sequence files, tables, motifs, BED and the model file of markova.

mod agreement;
mod alignment;
mod batch;
mod bed;
mod coordinates;
mod error;
mod frame;
mod gzip;
mod hmmer;
mod input;
mod labels;
mod line;
mod model_file;
mod motifs;
mod numbered;
mod reader;
mod records;
mod table;
mod text;

pub use agreement::{Agreement, Match};
pub use alignment::read_alignment;
pub use batch::{Batch, Piece};
pub use bed::{Interval, read_bed};
pub use error::{Error, Place, Result};
pub use frame::read_frame;
pub use hmm_model::{Content, Field, Gap};
pub use hmmer::{ProfileEntry, is_profile_file, read_profile, read_profiles};
pub use input::{Format, Input, MAX_LINE, open_bytes};
pub use line::{Cells, Line};
pub use model_file::{Json, model_from_keys, model_to_json, read_model, read_model_with, read_model_with_kind};
pub use motifs::read_motifs;
pub use numbered::NumberedLines;
pub use reader::{Reader, collect, read_all};
pub use records::{Record, Records};
pub use table::{Blank, Coordinates, Decimal, MAX_COLUMNS, TableOptions, Totals};
pub use text::Encoding;
