//! `markova._native`, the extension module of the Python package.
//!
//! The package in `python/markova` turns what users pass into plain arrays, and words the interface. This module only
//! hands those arrays to the library, with the interpreter released. `python/markova/_native.pyi` has its types.

mod alignment;
mod column;
mod command;
mod data;
mod error;
mod estimates;
mod frame;
mod hmm;
mod keys;
mod model;
mod partitions;
mod plot;
mod potentials;
mod priors;
mod profiles;
mod reports;
mod scan;
mod statistics;
mod stream;
mod task;
mod trainer;

/// The compiled part of markova. Its names may change with any release.
#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        alignment::{Vocabulary, align, ctc_losses, frame_times},
        column::{factorise, number_strings},
        command::{run_command, write_file},
        data::Alphabet,
        estimates::{Curves, Estimates, sequence_weights, weighted_total},
        frame::{Reader, allele_text, columns_of, fields_of, find_column, find_parents, group, suggestion},
        hmm::Hmm,
        keys::{Names, model_from_keys},
        model::Model,
        partitions::{count, merge_statistics, merge_summaries, summarise},
        plot::Plot,
        potentials::{chain_marginals, chain_paths},
        priors::{digamma, dirichlet_mode, log_gamma, normal_means, normal_spreads, poisson_rates},
        profiles::{decode_profiles, needs_search, read_models, score_profiles},
        reports::{compare, evaluate, example, segments},
        scan::{read_motifs, read_records, scan_motifs, scan_windows},
        statistics::{accumulate, expect, k_means, log_densities},
        stream::Stream,
        task::{Planner, cores},
        trainer::Form,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
