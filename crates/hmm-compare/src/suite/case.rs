//! Recipes for random models and data, chosen to be awkward.

use std::fmt;

use hmm_core::Layout;
use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::sample::select;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The layout that users get, with memory in which a stale number shows.
const DEFAULT_LAYOUT: Layout = Layout {
    block: None,
    chunk: None,
    task: None,
    warm_up: None,
    rescale_interval: None,
    forget_pointers: false,
    single_lane: false,
    dirty_memory: true,
};

/// The pattern of a transition matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Topology {
    Dense,
    Sticky,
    /// Each edge may be missing.
    Holes,
    /// A ring with a chord or two: sparse, from 9 states on.
    Ring,
    LeftToRight,
    Periodic,
    /// Two closed classes.
    Reducible,
    /// Probabilities down to 1e-300.
    Tiny,
    /// All equal, so that paths tie.
    Uniform,
    /// Stay, or else land anywhere.
    Jump,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Emits {
    Symbols,
    SymbolsWithHoles,
    TinySymbols,
    /// Probabilities of ½ and ¼ only, so that paths tie.
    Ties,
    Densities,
    /// Densities whose logs now and then differ by hundreds, by 10¹⁵ or by 10⁹⁹.
    Outliers,
    /// Densities with outliers, in a few columns that the states share.
    SharedColumns,
    /// Every other sequence comes as symbols, and the rest as densities.
    Mixed,
    /// Each state has one of the [`TWO_LOGS`], as in copying from a panel.
    Matches,
}

/// A recipe for a chain and a batch of sequences.
#[derive(Clone)]
pub struct Case {
    pub(super) states: usize,
    pub(super) moves: Topology,
    pub(super) emits: Emits,
    pub(super) ends: bool,
    /// Whether the transitions differ at every step.
    pub(super) varies: bool,
    /// How many silent states there are beside `states`.
    pub(super) silent: usize,
    pub(super) is_tree: bool,
    pub(super) lengths: Vec<usize>,
    /// How the plan under test is to cut its work.
    pub layout: Layout,
    pub(super) seed: u64,
}

impl fmt::Debug for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { states, moves, emits, ends, varies, silent, is_tree, lengths, layout, seed } = self;
        write!(out, "{states} states, moves {moves:?}, emissions {emits:?}, lengths {lengths:?}, seed {seed}")?;
        let silent_states = format!("{silent} silent states");
        let features = [(*silent > 0, &*silent_states), (*ends, "an end"), (*varies, "varying"), (*is_tree, "trees")];
        features.iter().filter(|feature| feature.0).try_for_each(|feature| write!(out, ", {}", feature.1))?;
        if layout.block.is_some() { write!(out, ", {layout:?}") } else { Ok(()) }
    }
}

fn layouts(blocks: &'static [usize]) -> impl Strategy<Value = Layout> {
    let forced = (
        select(blocks),
        select(&[None, Some(0), Some(1), Some(2), Some(5), Some(40)]),
        select(&[None, Some(1), Some(3), Some(35)]),
        select(&[None, Some(0), Some(1), Some(3), Some(30)]),
        0..8,
    );
    let forced = forced.prop_map(|(block, chunk, task, warm_up, odd)| Layout {
        block: Some(block),
        chunk,
        task,
        warm_up,
        rescale_interval: (odd == 0).then_some(3),
        single_lane: odd == 1,
        forget_pointers: odd >= 6,
        dirty_memory: true,
    });
    prop_oneof![1 => Just(DEFAULT_LAYOUT), 4 => forced]
}

impl Case {
    /// Cases with few enough paths to list.
    pub fn short() -> impl Strategy<Value = Case> {
        Self::with(layouts(&[1, 2, 3, 4]), |states, _, random| {
            let longest = (3000f64.ln() / (states as f64).max(1.5).ln()) as usize;
            let count = *[1, 1, 2, 7, 19].choose(random).unwrap_or(&1);
            (0..count).map(|_| longest - random.random_range(0..=longest) * random.random_range(0..2)).collect()
        })
    }

    /// Cases with hundreds or thousands of steps, whose lengths gather around block edges.
    pub fn long() -> impl Strategy<Value = Case> {
        Self::with(layouts(&[1, 2, 7, 16, 50]), |states, layout, random| {
            let block = layout.block.unwrap_or(128 << random.random_range(0..4));
            let count: usize = *[1, 1, 3, 20, 45].choose(random).unwrap_or(&1);
            let budget = if layout.block.is_some() { 12_000 } else { 150_000 } / (count * (states + 4));
            let length =
                |_| (random.random_range(0..=budget / block + 1) * block + random.random_range(0..5)).saturating_sub(2);
            (0..count).map(length).collect()
        })
    }

    /// Cases long enough for the default layout to take its fast paths. Their lengths lie on both sides of each
    /// threshold, and some leave a last block of only a few steps.
    pub fn large() -> Vec<Case> {
        use {Emits::*, Topology::*};
        let recipes: &[(usize, Topology, Emits, &[usize])] = &[
            // From 4 to 16 blocks for each lane, blocks become shorter.
            (5, Dense, Densities, &[5119, 5122]),
            (9, Holes, SymbolsWithHoles, &[5122]),
            (2, Dense, Symbols, &[10_238]),
            (2, Sticky, Densities, &[10_242]),
            // From here the forward rows of a posterior are guessed, if the chain forgets soon enough.
            (13, Dense, Densities, &[20_470]),
            (13, Dense, Densities, &[20_810]),
            (16, Dense, Densities, &[48_010]),
            (17, Dense, Symbols, &[24_003]),
            (7, Sticky, Mixed, &[30_001, 2, 0, 26_404]),
            (15, Ring, Densities, &[33_000]),
            (8, Uniform, Ties, &[45_005]),
            (3, Dense, Outliers, &[70_000]),
            // The chains of 6 and 45 states vary.
            (6, Dense, Densities, &[41_003]),
            (6, Uniform, Ties, &[150, 150, 10, 150, 3397, 150, 150, 150]),
            (6, Holes, Symbols, &[3000, 900, 161, 2500]),
            (40, Jump, Densities, &[21_000]),
            (6, Jump, Symbols, &[9000, 700, 30]),
            // The chains of ten states have silent ones too.
            (10, Dense, Symbols, &[21_000]),
            (10, LeftToRight, Densities, &[300; 20]),
            // Chains that never forget their start.
            (11, LeftToRight, Symbols, &[21_000]),
            (4, Periodic, Densities, &[9000, 8000, 7000, 6000]),
            // From here one sequence makes several tasks, without lanes and with them.
            (3, Sticky, Symbols, &[65_400]),
            (4, Dense, Symbols, &[66_600]),
            (3, Dense, Symbols, &[530_003]),
            // Two diagonals, where an odd number of states has three.
            (24, LeftToRight, SymbolsWithHoles, &[6000, 40, 700]),
            (20, Ring, SharedColumns, &[12_000, 300]),
            // An odd number of states are landed in alike.
            (75, Jump, Matches, &[4000, 90]),
            (45, Jump, Matches, &[1500]),
        ];
        let case = |(seed, &(states, moves, emits, lengths)): (u64, &(usize, Topology, Emits, &[usize]))| Case {
            states,
            moves,
            emits,
            ends: seed % 4 == 3,
            varies: matches!(states, 6 | 45),
            silent: if states == 10 { 4 } else { 0 },
            is_tree: false,
            lengths: lengths.to_vec(),
            layout: DEFAULT_LAYOUT,
            seed,
        };
        (0..).zip(recipes).map(case).collect()
    }

    fn with(
        layouts: impl Strategy<Value = Layout>,
        lengths: impl Fn(usize, Layout, &mut ChaCha8Rng) -> Vec<usize>,
    ) -> impl Strategy<Value = Case> {
        use {Emits::*, Topology::*};
        let states = prop_oneof![3 => 1..=4usize, 2 => 5..=8usize, 3 => 1..=33usize];
        let moves = select(&[Dense, Sticky, Holes, Ring, LeftToRight, Periodic, Reducible, Tiny, Uniform, Jump]);
        let emits =
            select(&[Symbols, SymbolsWithHoles, TinySymbols, Ties, Densities, Outliers, SharedColumns, Mixed, Matches]);
        let silent = prop_oneof![4 => Just(0), 1 => 1..=4usize];
        (states, moves, emits, any::<bool>(), proptest::bool::weighted(0.2), silent, layouts, any::<u64>()).prop_map(
            move |(states, moves, emits, ends, varies, silent, layout, seed)| {
                let lengths = lengths(states, layout, &mut ChaCha8Rng::seed_from_u64(seed));
                Case { states, moves, emits, ends, varies, silent, is_tree: false, lengths, layout, seed }
            },
        )
    }

    /// Adapts the case to trees, whose chains have no end.
    pub(super) fn for_trees(self) -> Self {
        Self { ends: false, is_tree: true, ..self }
    }

    /// Whether two parts of a tree may each all but rule out the states that the other allows.
    pub(super) fn may_contradict_on_a_tree(&self) -> bool {
        let has_deep_moves = self.varies && self.moves == Topology::Tiny;
        self.is_tree && (has_deep_moves || self.has_outliers() && !self.has_every_move())
    }

    pub(super) fn has_every_move(&self) -> bool {
        matches!(self.moves, Topology::Dense | Topology::Sticky | Topology::Uniform | Topology::Jump)
    }

    /// Whether no state can come near the end of a float's range, so that a guard has no excuse to fire.
    pub fn is_benign(&self) -> bool {
        self.has_every_move() && self.emits != Emits::TinySymbols && !self.has_outliers()
    }
}
