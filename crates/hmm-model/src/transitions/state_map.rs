//! Maps from the states of the chain that runs to those of the model.

use std::borrow::Cow;
use std::sync::Arc;

use hmm_core::{Chain, Counts, Path, Transitions};

use crate::numerics::log_add;

/// Takes each state of a larger chain to the state that it stands for. The states that stand for one are its *members*.
///
/// Under durations the members of a state are its ages, and in Hamilton's form its histories. For most models the map
/// is the identity, and its methods then change and copy nothing.
#[derive(Clone, Debug)]
pub struct StateMap {
    /// The state of each member, unless this is the identity.
    table: Option<Arc<[u32]>>,
    states: usize,
}

impl StateMap {
    /// The map in which each of so many states stands for itself.
    pub fn identity(states: usize) -> Self {
        Self { table: None, states }
    }

    /// The map onto so many `states`, given the state of each member.
    pub fn new(states: usize, table: impl IntoIterator<Item = usize>) -> Self {
        let table: Arc<[u32]> = table.into_iter().map(|state| state as u32).collect();
        let is_identity = table.iter().copied().eq(0..states as u32);
        Self { table: (!is_identity).then_some(table), states }
    }

    /// The map that applies this one and then `next`.
    pub fn then(&self, next: &Self) -> Self {
        match (&self.table, &next.table) {
            (_, None) => self.clone(),
            (None, _) => next.clone(),
            (Some(table), _) => Self::new(next.states, table.iter().map(|&state| next.state(state as usize))),
        }
    }

    /// Whether each state stands for itself.
    #[inline]
    pub fn is_identity(&self) -> bool {
        self.table.is_none()
    }

    /// The state of each member, unless the map is the identity.
    #[inline]
    pub fn table(&self) -> Option<&[u32]> {
        self.table.as_deref()
    }

    /// The number of states that the map leads to.
    #[inline]
    pub fn states(&self) -> usize {
        self.states
    }

    /// The state that a member stands for.
    #[inline]
    pub fn state(&self, member: usize) -> usize {
        self.table().map_or(member, |table| table[member] as usize)
    }

    /// The members of a state, in order: by age, and then by the states that came before.
    pub fn members(&self, state: usize) -> impl Iterator<Item = usize> + '_ {
        let candidates = self.table().map_or(state..state + 1, |table| 0..table.len());
        candidates.filter(move |&member| self.state(member) == state)
    }

    /// Gives each member the value of its state.
    pub fn spread<'a, T: Copy>(&self, values: &'a [T]) -> Cow<'a, [T]> {
        self.table().map_or(values.into(), |table| table.iter().map(|&state| values[state as usize]).collect())
    }

    /// Turns a path of members into a path of states.
    #[inline]
    pub fn path<'a>(&self, path: impl Into<Cow<'a, [u32]>>) -> Cow<'a, [u32]> {
        let Some(table) = self.table() else { return path.into() };
        path.into().iter().map(|&member| table[member as usize]).collect()
    }

    /// Turns a scored path of members into one of states.
    #[inline]
    pub fn scored_path(&self, path: Path) -> Path {
        Path { states: self.path(path.states).into_owned(), ..path }
    }

    /// Sums rows of the members' probabilities into rows of the states'.
    #[inline]
    pub fn probabilities<'a>(&self, rows: impl Into<Cow<'a, [f64]>>) -> Cow<'a, [f64]> {
        let Some(table) = self.table() else { return rows.into() };
        // Rounding could lift a sum above 1.
        self.combine(table, &rows.into(), |run| run.iter().sum(), 0.0, |sum, term| (sum + term).min(1.0)).into()
    }

    /// Sums rows of the members' log probabilities into rows of the states'.
    pub fn logs<'a>(&self, rows: impl Into<Cow<'a, [f64]>>) -> Cow<'a, [f64]> {
        let Some(table) = self.table() else { return rows.into() };
        let total = |run: &[f64]| crate::numerics::log_sum_exp(run.iter().copied());
        self.combine(table, &rows.into(), total, f64::NEG_INFINITY, log_add).into()
    }

    /// Takes the `total` of each run of members of one state, and then `add`s the runs of each state to `zero`.
    fn combine(
        &self,
        table: &[u32],
        rows: &[f64],
        total: impl Fn(&[f64]) -> f64,
        zero: f64,
        add: impl Fn(f64, f64) -> f64,
    ) -> Vec<f64> {
        let runs: Vec<&[u32]> = table.chunk_by(|a, b| a == b).collect();
        let mut combined = vec![zero; rows.len() / table.len() * self.states];
        for (mut row, sums) in rows.chunks_exact(table.len()).zip(combined.chunks_exact_mut(self.states)) {
            for run in &runs {
                let sum = &mut sums[run[0] as usize];
                *sum = add(*sum, total(row.split_off(..run.len()).unwrap_or_default()));
            }
        }
        combined
    }
}

/// A chain for the algorithms to run, and what its states stand for in a smaller chain.
#[derive(Clone, Debug)]
pub struct RunningChain {
    pub(crate) chain: Chain,
    /// The map of the states that emit.
    pub(crate) map: StateMap,
    /// The state that each silent one stands for, if the map is not the identity.
    pub(crate) silent: Arc<[u32]>,
}

impl RunningChain {
    /// A running chain on the model's own states.
    pub fn new(chain: Chain) -> Self {
        Self::expanded(StateMap::identity(chain.states()), chain)
    }

    /// A running chain without silent states, which has several states for some of the model's.
    pub(crate) fn expanded(map: StateMap, chain: Chain) -> Self {
        Self { chain, map, silent: Arc::default() }
    }

    /// The state of the smaller chain that any state stands for, silent or not.
    pub(crate) fn origin(&self, state: usize) -> usize {
        match state.checked_sub(self.chain.states()) {
            Some(silent) => self.silent.get(silent).map_or(state, |&origin| origin as usize),
            None => self.map.state(state),
        }
    }

    /// Sums the counts of an E-step into those of the smaller chain, which has these `moves`.
    pub(crate) fn fold_counts(&self, counts: Counts, moves: &Transitions) -> Counts {
        if self.map.is_identity() && counts.edges.len() == moves.edge_count() {
            return counts;
        }
        let mut edges = vec![0.0; moves.edge_count()];
        for ((from, to, _), count) in self.chain.transitions().edges().zip(&counts.edges) {
            if let Some(edge) = moves.edge_number(self.origin(from), self.origin(to)) {
                edges[edge] += count;
            }
        }
        let by_state = |counts: &[f64]| {
            let mut sums = vec![0.0; moves.states()];
            counts.iter().enumerate().for_each(|(state, count)| sums[self.origin(state)] += count);
            sums
        };
        Counts { start: by_state(&counts.start), edges, end: by_state(&counts.end), ..counts }
    }
}
