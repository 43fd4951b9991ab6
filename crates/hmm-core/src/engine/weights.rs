//! The weights of the steps that an engine is working on.
//!
//! Symbols are looked up as the recursion reaches them, so that the loads overlap the arithmetic.
//! Densities are prepared in advance, once for both directions.

use std::ops::Range;

use super::Piece;
use crate::{Block, Buffer, Feed, Kernel, Ledger, Table, Weights};

/// Each lane's symbols are kept in runs of this many, so that all lanes' lie at fixed offsets.
pub(super) const RUN: usize = 64;

pub(super) struct Loaded<K: Kernel> {
    /// The table that all lanes share, and `symbols[step / RUN * LANES + lane][step % RUN]`.
    table: Option<Table>,
    symbols: Vec<[u32; RUN]>,
    /// Without such a table, a row of weights for each step.
    pub rows: Vec<K::Row>,
    buffers: Vec<Buffer>,
}

impl<K: Kernel> Loaded<K> {
    pub fn new() -> Self {
        let buffers = (0..K::LANES.max(2)).map(|_| Buffer::default()).collect();
        Self { table: None, symbols: Vec::new(), rows: Vec::new(), buffers }
    }

    /// Prepares steps `tile`, counted from the start of each piece.
    #[inline(always)]
    pub fn load(&mut self, kernel: &K, states: usize, pieces: &[Piece<'_>], tile: Range<usize>, ledger: &mut Ledger) {
        let (steps, feed) = (tile.len(), Feed { pieces, tile, states });
        let is_shared =
            |table: &&Table| pieces[1..].iter().all(|piece| piece.source.table().is_some_and(|own| own.is(table)));
        let Some(table) = pieces[0].source.table().filter(is_shared) else {
            self.table = None;
            if self.rows.len() < steps {
                self.rows.resize(steps, kernel.row());
            }
            return kernel.load(&feed, &mut self.buffers, &mut self.rows[..steps], ledger);
        };
        // Lanes and steps without an observation keep stale symbols, which must be of this table.
        if !self.table.as_ref().is_some_and(|own| own.is(table)) {
            self.table = Some(table.clone());
            self.symbols.clear();
        }
        if self.symbols.len() * RUN < steps * K::LANES + RUN * K::LANES {
            self.symbols.resize((steps / RUN + 2) * K::LANES, [0; RUN]);
        }
        for lane in 0..pieces.len() {
            ledger.expect_table(lane, table);
            match &feed.block(lane, &mut self.buffers[0]) {
                Some(Block::Indexed { index: [symbol], .. }) => self.symbols[lane][0] = *symbol,
                Some(Block::Indexed { index, .. }) => {
                    let (whole, rest) = index.as_chunks();
                    whole.iter().enumerate().for_each(|(run, symbols)| self.symbols[run * K::LANES + lane] = *symbols);
                    self.symbols[whole.len() * K::LANES + lane][..rest.len()].copy_from_slice(rest);
                }
                Some(Block::Logs { .. }) => panic!("a source that names a table must fill blocks with its rows"),
                None => {}
            }
        }
    }

    /// The log-likelihoods of a table's rows and a lane's symbols from `step` to the end of their run.
    #[inline(always)]
    pub fn symbols(&self, lane: usize, step: usize) -> Option<(&[f64], &[u32])> {
        Some((self.table.as_ref()?.logs(), &self.symbols[step / RUN * K::LANES + lane][step % RUN..]))
    }

    #[inline(always)]
    pub fn view(&self, scratch: K::Row) -> View<'_, K> {
        View { table: self.table.as_ref(), symbols: &self.symbols, rows: &self.rows, scratch }
    }
}

pub(super) struct View<'a, K: Kernel> {
    table: Option<&'a Table>,
    symbols: &'a [[u32; RUN]],
    rows: &'a [K::Row],
    pub scratch: K::Row,
}

impl<K: Kernel> Weights<K> for View<'_, K> {
    #[inline(always)]
    fn weigh(&mut self, kernel: &K, step: usize, carried: &K::Row, weighed: &mut K::Row, ledger: &mut Ledger) {
        if let Some(table) = self.table {
            let symbols = &self.symbols[step / RUN * K::LANES..][..K::LANES];
            // A copy of a small row is free, and need not be kept from step to step.
            let mut copy = (!std::mem::needs_drop::<K::Row>()).then(|| self.scratch.clone());
            let weights = copy.as_mut().unwrap_or(&mut self.scratch);
            kernel.look_up(
                table,
                #[inline(always)]
                |lane| symbols[lane][step % RUN] as usize,
                weights,
            );
            kernel.weigh(carried, weights, weighed, ledger);
        } else {
            kernel.weigh(carried, &self.rows[step], weighed, ledger);
        }
    }
}
