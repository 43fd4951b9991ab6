//! Log-sum-exp backend for hmm-core.
