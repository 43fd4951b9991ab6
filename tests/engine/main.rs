//! Tests of the recursions, the backends and the library's inference.

mod equivalence;
