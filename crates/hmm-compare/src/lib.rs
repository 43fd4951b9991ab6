//! Oracles, an equivalence suite and experimental kernels for comparing HMM numerics.
