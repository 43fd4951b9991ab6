//! The emission of a phylo-HMM (Siepel and Haussler 2004): a column of an alignment evolves down a phylogeny. A branch
//! is exp(rates × length × scale), and each state has a scale.

mod lanes;
mod newick;
mod pruning;

use std::ops::Range;
use std::sync::OnceLock;

use hmm_core::Tree;
use newick::Newick;
use pruning::{Pruner, Substitution};

use crate::buffer::grown;
use crate::data::{Alphabet, Kind, Sequence};
use crate::error::{Result, shown};
use crate::families::family::Family;
use crate::families::update::Update;
use crate::limits;
use crate::numerics::Generator;
use crate::parameters::{KeyLink, Link, Reader};
use crate::random::{Random, draw};
use crate::scoring::LONGEST_STEP;

/// Enough for codons, and few enough for a set of symbols to be the bits of a `u64`.
const MOST_SYMBOLS: usize = 64;
const SCALES: [f64; 2] = [0.0, 1e30];
/// The step in the log of a scale from which its derivative is taken.
const STEP: f64 = 1e-5;

#[derive(Debug)]
pub(crate) struct Phylogeny {
    model: Substitution,
    scales: Vec<f64>,
    pruner: Pruner,
    /// For training: each scale a step down, and then each a step up.
    neighbours: OnceLock<Pruner>,
}

fn read_rates(reader: &mut Reader<'_>, symbols: usize) -> Result<Generator> {
    const KEY: &str = "substitution_rates";
    let matrix = reader.common_numbers(KEY, &[(symbols, "symbols"), (symbols, "symbols")])?;
    let entries = matrix.iter().enumerate().map(|(at, &rate)| (at / symbols, at % symbols, rate));
    let rates = entries.filter(|rate| rate.0 != rate.1 && rate.2 != 0.0);
    if let Some((from, _, rate)) = rates.clone().find(|rate| !(1e-100..=1e100).contains(&rate.2)) {
        return Err(reader.error(
            KEY,
            None,
            format!("row {} has {}; give 0, or from 1e-100 to 1e100", from + 1, shown(rate)),
        ));
    }
    let is_wrong =
        |(from, row): &(usize, &[f64])| row[*from] != 0.0 && (row.iter().sum::<f64>() / row[*from]).abs() > 1e-3;
    if let Some((from, _)) = matrix.chunks_exact(symbols).enumerate().find(is_wrong) {
        let cause = format!("the diagonal follows from the other rates of its row; give 0 there in row {}", from + 1);
        return Err(reader.error(KEY, None, cause));
    }
    Ok(Generator::new(symbols, &rates.collect::<Vec<_>>()))
}

/// For each digit, the symbols that it stands for, as bits.
fn allowed(alphabet: &Alphabet) -> Vec<u64> {
    let (symbols, specials) = (alphabet.symbols().len() as u32, alphabet.specials() as u32);
    let stands_for = |code: u32, symbol: u32| {
        code == symbol || code == Alphabet::MISSING || code >= symbols && alphabet.members(code).contains(&symbol)
    };
    let bits = |code: u32| (0..symbols).map(|symbol| u64::from(stands_for(code, symbol)) << symbol).sum();
    (0..specials + symbols).map(|digit| bits(digit.wrapping_sub(specials))).collect()
}

impl Family for Phylogeny {
    fn name() -> &'static str {
        "phylogeny"
    }

    fn keys() -> &'static [&'static str] {
        &["symbols", "tree", "root", "substitution_rates", "scales"]
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let alphabet =
            Alphabet::checked(reader.words("symbols")?, None).map_err(|(key, cause)| reader.error(key, None, cause))?;
        let symbols = alphabet.symbols().len();
        let text = reader.word("tree")?.ok_or_else(|| reader.error("tree", None, "this key is missing"))?;
        let newick = Newick::parse(&text).map_err(|cause| reader.error("tree", None, cause))?;
        if symbols > MOST_SYMBOLS || reader.states() * newick.parents.len() * symbols * symbols > limits::CELLS {
            let cause =
                format!("the limits are {MOST_SYMBOLS} symbols, and {} for states × nodes × symbols²", limits::CELLS);
            return Err(reader.error("tree", None, cause));
        }
        let scales = reader.numbers("scales", &[])?;
        if let Some(state) = scales.iter().position(|scale| !(SCALES[0]..=SCALES[1]).contains(scale)) {
            return Err(reader.error("scales", Some(state), format!("{} is not from 0 to 1e30", shown(scales[state]))));
        }
        let mut leaf_of = vec![None; newick.parents.len()];
        newick.leaves.iter().enumerate().for_each(|(leaf, &node)| leaf_of[node] = Some(leaf));
        let model = Substitution {
            tree: Tree::new(newick.parents.iter().copied())?,
            root: reader.common_distribution("root", (symbols, "symbols"))?,
            rates: read_rates(reader, symbols)?,
            allowed: allowed(&alphabet),
            alphabet: alphabet.aligned(),
            leaf_of,
            newick,
        };
        Ok(Self { pruner: Pruner::new(&model, &scales), model, scales, neighbours: OnceLock::new() })
    }

    fn width(&self) -> usize {
        self.model.newick.leaves.len()
    }

    fn kind(&self, _: usize) -> Kind<'_> {
        Kind::Symbols(&self.model.alphabet)
    }

    fn column_names(&self) -> &[String] {
        &self.model.newick.names
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], _: &mut Vec<f64>) {
        self.pruner.write_logs(&self.model, sequence.slice(steps), logs);
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn sample(&self, state: usize, _: &[f64], random: &mut Random, row: &mut [f64]) {
        let Substitution { newick, root, .. } = &self.model;
        let mut symbols: Vec<usize> = Vec::with_capacity(newick.parents.len());
        for (parent, branch) in newick.parents.iter().zip(&self.pruner.log_branches[state]) {
            symbols.push(match parent {
                Some(parent) => {
                    draw(branch[symbols[*parent] * root.len()..][..root.len()].iter().copied().map(libm::exp), random)
                }
                None => draw(root.iter().copied(), random),
            });
        }
        row.iter_mut().zip(&newick.leaves).for_each(|(value, &node)| *value = symbols[node] as f64);
    }

    /// For each state: the sums of the derivative in the log of its scale, and of that derivative's square.
    fn statistics(&self) -> usize {
        2 * self.scales.len()
    }

    fn accumulate(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        posteriors: &[f64],
        sums: &mut [f64],
        scratch: &mut Vec<f64>,
    ) {
        let moved = |step: f64| self.scales.iter().map(move |scale| scale * libm::exp(step));
        let neighbours = self
            .neighbours
            .get_or_init(|| Pruner::new(&self.model, &moved(-STEP).chain(moved(STEP)).collect::<Vec<_>>()));
        let (states, count) = (self.scales.len(), steps.len());
        let logs = grown(scratch, 2 * states * count);
        neighbours.write_logs(&self.model, sequence.slice(steps), logs);
        for (at, &weight) in posteriors.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            let (step, state) = (at / states, at % states);
            let slope = (logs[(states + state) * count + step] - logs[state * count + step]) / (2.0 * STEP);
            sums[2 * state] += weight * slope;
            sums[2 * state + 1] += weight * slope * slope;
        }
    }

    /// One step of scoring. The tree, the root and the rates stay as they are.
    fn maximise(&self, sums: &[f64], update: &mut Update<'_>) {
        for (state, sums) in sums.chunks_exact(2).enumerate().filter(|(_, sums)| sums[1] > 0.0) {
            let step = (sums[0] / sums[1]).clamp(-LONGEST_STEP, LONGEST_STEP);
            update
                .row("scales", state)
                .into_iter()
                .for_each(|scale| scale[0] = SCALES[1].min(scale[0] * libm::exp(step)));
        }
    }

    fn may_overshoot(&self) -> bool {
        true
    }

    fn links(&self) -> Vec<KeyLink> {
        vec![KeyLink::new("scales", Link::Log)]
    }

    fn range(&self, _: &str) -> [f64; 2] {
        SCALES
    }

    fn gradient(&self, sums: &[f64]) -> Option<Vec<Vec<f64>>> {
        Some(vec![sums.chunks_exact(2).zip(&self.scales).map(|(sums, scale)| sums[0] / scale).collect()])
    }
}
