//! Inference on a sequence that is still arriving: filtering, forecasts, smoothing with a lag and online Viterbi.

mod filter;
mod lag;
mod matrices;
mod online_viterbi;
mod saved;
mod state;
mod survivors;
mod window;

pub use filter::{Ending, Stream};
pub use saved::{SavedDecoding, SavedLag, SavedRow, SavedRows, SavedRun, SavedStep, SavedStream};
pub use state::StreamOptions;
