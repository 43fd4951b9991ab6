//! A small vector trait with run-time dispatch, for markova's kernels.
