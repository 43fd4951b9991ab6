//! The largest models that are accepted. Anything past a limit is refused before memory is set aside for it.

/// States, with sparse transitions.
pub const STATES: usize = hmm_core::Chain::MAX_STATES;
/// States, with transitions given as a matrix.
pub const DENSE_STATES: usize = 2560;
/// Transitions that are not zero.
pub const EDGES: usize = DENSE_STATES * DENSE_STATES;
/// Symbols of one alphabet.
pub const SYMBOLS: usize = 1 << 22;
/// The order of a categorical part.
pub const ORDER: usize = 12;
/// Numbers in one parameter, and states × (symbols + 1)^(order + 1) of a categorical part.
pub const CELLS: usize = 1 << 24;
/// Columns of one part.
pub const COLUMNS: usize = 1 << 16;
/// Columns under one full covariance matrix.
pub const COVARIANCE_COLUMNS: usize = 1024;
/// Covariates of the transitions or of one part, and levels of a column of text.
pub const COVARIATES: usize = 256;
/// The order of an autoregression.
pub const LAGS: usize = 256;
/// Means, effects and lags of a Gaussian regression that are estimated together, and parameters with standard errors.
pub const COEFFICIENTS: usize = 2048;
/// States in continuous time.
pub const RATE_STATES: usize = 256;
/// States with explicit durations.
pub const DURATION_STATES: usize = 1024;
/// Leaves of a phylogeny.
pub const LEAVES: usize = 1 << 16;
/// Nodes of a profile.
pub const PROFILE_NODES: usize = 100_000;
/// states^(order + 1) in Hamilton's form.
pub const HISTORIES: usize = 1 << 14;
