//! A profile of a family of proteins or of DNA, as a model that finds its domains in a sequence (Eddy 2008).
//!
//! A domain may begin and end at any node, and a sequence may have several:
//!
//! ```text
//! start → N → B → M₁ … Mₘ → E → C → end        N, J and C are flanks, which emit the background
//!             ↑ ─────── J ←─┘                  B, E and the delete states are silent
//! ```
//!
//! HMMER gives every match and delete state an exit to E of weight 1, on top of its other edges. Here node k, with
//! n = m − k + 1, is entered n times as often, and left with 1/n. Each path keeps its weight, and every row sums to 1.

use super::definition::Model;
use super::emission::Emission;
use super::names::owned;
use crate::data::Alphabet;
use crate::error::{Error, Result};
use crate::families::{FamilyType, Residues};
use crate::limits;
use crate::parameters::Parameter;

/// The frequencies of the amino acids in Swiss-Prot 50.8, as HMMER has them.
const AMINO_ACIDS: [f64; 20] = [
    0.0787945, 0.01516, 0.0535222, 0.0668298, 0.0397062, 0.0695071, 0.0229198, 0.0590092, 0.0594422, 0.0963728,
    0.0237718, 0.0414386, 0.0482904, 0.0395639, 0.0540978, 0.0683364, 0.0540687, 0.0673417, 0.0114135, 0.0304133,
];
/// The flanks of the model's own edges are for sequences of this length.
const USUAL_LENGTH: f64 = 400.0;
const FLANKS: [&str; 3] = ["N", "J", "C"];

/// One column of a profile. Each row of probabilities is scaled to sum to 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProfileNode {
    /// The probability of each letter in the match state.
    pub letters: Vec<f64>,
    /// From the match state: to the next match, to this node's insert, and to the next delete.
    pub from_match: [f64; 3],
    /// From the insert state: to the next match, and to itself.
    pub from_insert: [f64; 2],
    /// From the delete state: to the next match, and to the next delete.
    pub from_delete: [f64; 2],
}

/// A profile, as a file of HMMER's holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// The label of its domains.
    pub name: String,
    /// [`Alphabet::protein`], which gets the background of Swiss-Prot, or any other, which gets an even one.
    pub alphabet: Alphabet,
    /// The probability that an alignment to the whole profile does not delete the first node.
    pub first_match: f64,
    /// The nodes in order.
    pub nodes: Vec<ProfileNode>,
}

fn normalised(row: &[f64]) -> Vec<f64> {
    let total: f64 = row.iter().sum();
    row.iter().map(|p| p / total).collect()
}

impl Profile {
    /// The model whose scores are those of `hmmsearch --max --nonull2`.
    pub fn to_model(&self) -> Result<Model> {
        let count = self.nodes.len();
        if !(1..=limits::PROFILE_NODES).contains(&count) {
            return Err(Error::Invalid(format!("a profile needs 1 to {} nodes, not {count}", limits::PROFILE_NODES)));
        }
        let symbols = self.alphabet.symbols();
        let is_protein = symbols == Alphabet::protein().symbols();
        let background = normalised(&if is_protein { AMINO_ACIDS.to_vec() } else { vec![1.0; symbols.len()] });
        // An insert state that nothing leads to would only be a zero for the guard to wonder about.
        let inserts: Vec<usize> = (0..count - 1).filter(|&node| self.nodes[node].from_match[1] > 0.0).collect();

        let mut states: Vec<String> = (1..=count).map(|node| format!("M{node}")).collect();
        states.extend(inserts.iter().map(|node| format!("I{}", node + 1)));
        let flank_label = if self.name == "background" { "flank" } else { "background" };
        let mut labels = vec![self.name.as_str(); states.len()];
        states.extend(FLANKS.map(|flank| format!("{flank}.letter")));
        labels.extend([flank_label; 3]);
        let mut rows: Vec<Vec<f64>> = self.nodes.iter().map(|node| normalised(&node.letters)).collect();
        rows.resize(states.len(), background.clone());
        let mut silent: Vec<String> = FLANKS.into_iter().chain(["B", "E"]).map(str::to_owned).collect();
        silent.extend((2..=count).map(|node| format!("D{node}")));

        let first_silent = states.len();
        let leaving = 3.0 / (USUAL_LENGTH + 3.0);
        let mut start = vec![0.0; first_silent + silent.len()];
        let mut end = start.clone();
        start[first_silent] = 1.0;
        end[first_silent + 2] = leaving;
        let emission = Emission::new(FamilyType::of::<Residues>()).with("symbols", Parameter::Words(owned(symbols)));
        let emission = emission.with("background", background).with("probabilities", rows);
        let builder = Model::builder(states).labels(labels).silent(silent).flanks(FLANKS).start(start).end(end);
        builder.edges(self.edges(&inserts, leaving)).emission(emission).build()
    }

    /// The states are the matches, the `inserts` and the flanks' letters, and then N, J, C, B, E and the deletes.
    fn edges(&self, inserts: &[usize], leaving: f64) -> Vec<(usize, usize, f64)> {
        let count = self.nodes.len();
        let first_letter = count + inserts.len();
        let [n, j, c, b, e] = std::array::from_fn(|at| first_letter + 3 + at);
        let delete = |node: usize| e + node;
        let mut edges = vec![(n, b, leaving), (j, b, leaving), (e, j, 0.5), (e, c, 0.5)];
        for (letter, flank) in (first_letter..).zip([n, j, c]) {
            edges.extend([(flank, letter, 1.0 - leaving), (letter, flank, 1.0)]);
        }
        // How often an alignment to the whole profile uses each match state.
        let mut occupancy = self.first_match;
        let mut entries = Vec::with_capacity(count);
        for (at, node) in self.nodes.iter().enumerate() {
            let (from_match, from_delete) = (normalised(&node.from_match), normalised(&node.from_delete));
            entries.push(occupancy * (count - at) as f64);
            occupancy = occupancy * (from_match[0] + from_match[1]) + (1.0 - occupancy) * from_delete[0];
            let exit = 1.0 / (count - at) as f64;
            edges.push((at, e, exit));
            edges.extend((at > 0).then_some((delete(at), e, exit)));
            if at + 1 == count {
                break;
            }
            let goes_on = 1.0 - exit;
            edges.extend([(at, at + 1, goes_on * from_match[0]), (at, delete(at + 1), goes_on * from_match[2])]);
            if at > 0 {
                edges.extend([
                    (delete(at), at + 1, goes_on * from_delete[0]),
                    (delete(at), delete(at + 1), goes_on * from_delete[1]),
                ]);
            }
            if let Ok(place) = inserts.binary_search(&at) {
                let (insert, from_insert) = (count + place, normalised(&node.from_insert));
                edges.extend([
                    (at, insert, goes_on * from_match[1]),
                    (insert, at + 1, from_insert[0]),
                    (insert, insert, from_insert[1]),
                ]);
            }
        }
        edges.extend(normalised(&entries).into_iter().enumerate().map(|(at, entry)| (b, at, entry)));
        edges
    }
}
