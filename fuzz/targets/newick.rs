//! Phylogenies in Newick's format. A tree that loads must be simulated, and read what it drew.
#![no_main]

use hmm_model::{Emission, Model};

libfuzzer_sys::fuzz_target!(|tree: &str| {
    let emission = Emission::phylogeny(["0", "1"], tree, [0.5, 0.5], [[0, 1], [1, 0]], [1]);
    let Ok(model) = Model::builder(["s"]).start([1]).transitions([[1]]).emission(emission).build() else { return };
    let columns = model.sample(2, 1).columns;
    assert_eq!(columns.len(), model.width());
    assert!(model.bind(&columns).is_ok());
});
