//! The shape of a hidden Markov tree, cut into paths along which it is a chain.
//!
//! Each path goes on from a node to the child with the most descendants (Sleator and Tarjan's heavy paths). Any other
//! child has at most half of them, so paths hang from paths to a depth of at most log₂ n.

use std::ops::Range;

use crate::error::{Error, Result, require};

/// The parent of a root.
const NONE: u32 = u32::MAX;

/// Which node is the parent of each. There may be several roots.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    parents: Vec<u32>,
    /// Every node, path after path, each from its top. The paths from the roots come first, and then those that hang
    /// from them, and so on.
    order: Vec<u32>,
    /// The paths of each such level, as ranges of `order`.
    levels: Vec<Vec<Range<u32>>>,
}

impl Tree {
    /// From the parent of each node, or `None` for a root. The nodes may come in any order.
    pub fn new(parents: impl IntoIterator<Item = Option<usize>>) -> Result<Self> {
        let parents: Vec<Option<usize>> = parents.into_iter().collect();
        let nodes = parents.len();
        require!(nodes < NONE as usize, "a tree is limited to {} nodes", NONE - 1);
        let mut waiting = vec![0u32; nodes];
        for (node, parent) in parents.iter().enumerate().filter_map(|(node, parent)| Some((node, (*parent)?))) {
            require!(parent < nodes, "the parent of node {node} is {parent}, but there are only {nodes} nodes");
            waiting[parent] += 1;
        }

        // From the leaves up, each node once all its children are done.
        let mut upward: Vec<usize> = (0..nodes).filter(|&node| waiting[node] == 0).collect();
        let mut sizes = vec![1u32; nodes];
        let mut heaviest: Vec<Option<usize>> = vec![None; nodes];
        let mut done = 0;
        while let Some(&node) = upward.get(done) {
            done += 1;
            let Some(parent) = parents[node] else { continue };
            sizes[parent] += sizes[node];
            if heaviest[parent].is_none_or(|other| sizes[other] < sizes[node]) {
                heaviest[parent] = Some(node);
            }
            waiting[parent] -= 1;
            if waiting[parent] == 0 {
                upward.push(parent);
            }
        }
        if let Some(node) = (0..nodes).find(|&node| waiting[node] > 0) {
            return Err(Error::cycle(node, |node| parents[node].unwrap_or(node)));
        }

        let is_top = |node: usize| parents[node].is_none_or(|parent| heaviest[parent] != Some(node));
        let mut depths = vec![0u8; nodes];
        for &node in upward.iter().rev() {
            depths[node] = parents[node].map_or(0, |parent| depths[parent] + u8::from(is_top(node)));
        }
        let mut tops: Vec<usize> = (0..nodes).filter(|&node| is_top(node)).collect();
        tops.sort_by_key(|&node| depths[node]);
        let mut order = Vec::with_capacity(nodes);
        let mut path = |&top: &usize| {
            let first = order.len() as u32;
            order.extend(std::iter::successors(Some(top), |&node| heaviest[node]).map(|node| node as u32));
            first..order.len() as u32
        };
        let by_depth = tops.chunk_by(|&a, &b| depths[a] == depths[b]);
        let levels = by_depth.map(|tops| tops.iter().map(&mut path).collect()).collect();
        let parents = parents.into_iter().map(|parent| parent.map_or(NONE, |parent| parent as u32)).collect();
        Ok(Self { parents, order, levels })
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.parents.len()
    }

    /// The parent of a node, unless it is a root. Panics if there is no such node.
    #[inline]
    pub fn parent(&self, node: usize) -> Option<usize> {
        (self.parents[node] != NONE).then_some(self.parents[node] as usize)
    }

    /// All nodes, each after its parent.
    pub fn top_down(&self) -> &[u32] {
        &self.order
    }

    pub(crate) fn levels(&self) -> usize {
        self.levels.len()
    }

    /// The nodes of each path of a level.
    pub(crate) fn paths(&self, level: usize) -> impl Iterator<Item = &[u32]> {
        let paths = self.levels.get(level).into_iter().flatten();
        paths.map(|path| &self.order[path.start as usize..path.end as usize])
    }
}
