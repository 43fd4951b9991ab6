//! Searching sequences with profiles: scores that rank truly, and the domains of the sequences that pass.
//!
//! ```
//! # #[cfg(feature = "io")] {
//! use markova::io::Input;
//! use markova::profiles::{Options, Query, Search};
//!
//! let queries = Query::read_all(Input::open("examples/data/profile/family.hmm")?)?;
//! let mut search = Search::for_domains(queries, Options::default())?;
//! search.add(["AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"])?;
//! assert!(search.hits().is_empty());
//! # }
//! # Ok::<(), markova::Error>(())
//! ```

mod alignment;
mod composition;
mod hit;
mod letters;
mod options;
mod query;
mod search;

pub use alignment::Alignment;
pub use hit::{Domain, Hit, in_order};
pub use options::Options;
pub use query::{Calibration, Query};
pub use search::Search;
