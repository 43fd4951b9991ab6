//! Per-step scaling backend for hmm-core.
