//! SIMD backend for hmm-core.
