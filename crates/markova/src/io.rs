//! Model files, FASTA and FASTQ, tables, motifs and BED.
//!
//! | To read | Call |
//! |---|---|
//! | A model or a profile | [`read_model`], and [`model_to_json`] to write one |
//! | A table, by the names of its columns | [`read_frame`] |
//! | Any input for a model, whole or in batches | [`read_all`], [`Reader`] |
//! | Records, an alignment, motifs, intervals | [`Records`], [`read_alignment`], [`read_motifs`], [`read_bed`] |

pub use hmm_io::{Agreement, Interval, Match, read_bed};
pub use hmm_io::{Batch, Content, Field, Gap, Piece, Reader, collect, read_all, read_frame};
pub use hmm_io::{Blank, Coordinates, Decimal, Encoding, MAX_COLUMNS, TableOptions, Totals};
pub use hmm_io::{Error, Format, Input, Line, MAX_LINE, Place, Result};
pub use hmm_io::{
    ProfileEntry, is_profile_file, model_to_json, read_model, read_model_with, read_model_with_kind, read_profile,
    read_profiles,
};
pub use hmm_io::{Record, Records, read_alignment, read_motifs};
// The command and the Python package use these. They may change with any release.
#[doc(hidden)]
pub use hmm_io::{Cells, Json, NumberedLines, model_from_keys, open_bytes};
