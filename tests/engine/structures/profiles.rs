use hmm_compare::Lab;
use hmm_core::{Layout, Source};
use markova::Alphabet;
use markova::model::{Profile, ProfileNode};

use super::*;

/// The reference takes edges one by one, and reads every step as the source gives it.
#[test]
fn long_bands_and_the_table_of_letters_agree_with_the_reference() {
    for nodes in [3, 101] {
        let node = |at: usize| ProfileNode {
            letters: (0..4).map(|letter| 1.0 + ((at * at + letter) % 4).pow(3) as f64).collect(),
            from_match: [10.0, (at % 5) as f64, 1.0],
            from_insert: [2.0, 1.0],
            from_delete: [1.0, 1.0 + (at % 3) as f64],
        };
        let nodes = (0..nodes).map(node).collect();
        let model =
            Profile { name: "site".into(), alphabet: Alphabet::dna(), first_match: 0.9, nodes }.to_model().unwrap();
        let letters: Vec<u8> = noise(1200)
            .chunks(4)
            .map(|bits| b"ACGTACGTACGTACRN"[bits.iter().fold(0, |at, &bit| 2 * at + bit as usize)])
            .collect();
        let bound = [300, 1, 2, 3, 40, 41, 170].map(|length| model.bind(&letters[..length]).unwrap());
        let sources: Vec<&dyn Source> = bound.iter().map(|bound| bound as _).collect();
        let mut lab = Lab::empty().repeats(0);
        for backend in Backend::available() {
            for block in [None, Some(1), Some(20)] {
                let planner = markova::Planner::default().with_backend(backend).unwrap();
                let prepare = move |chain: &_| planner.plan(chain).with_layout(Layout { block, ..Layout::default() });
                lab = lab.with(format!("{backend} {block:?}"), prepare);
            }
        }
        for row in lab.compare(model.chain(), &sources).unwrap().rows {
            assert!(row.error < 1e-10 && row.posterior_error < 1e-11 && row.path_differences == Some(0), "{row:?}");
        }
    }
}
