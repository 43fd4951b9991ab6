//! Hidden Markov models that are fast and never silently wrong.
