//! Emission families, training and sampling for hidden Markov models.
