//! Direct maximisation: a model as a vector of unconstrained numbers, its exact gradient, and an optimiser.

pub(super) mod boundaries;
pub(super) mod coordinates;
pub(super) mod parameter_vector;
pub(super) mod quasi_newton;
