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
