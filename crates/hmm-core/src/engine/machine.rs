//! Takes lanes of unequal length through a recursion, and moves rows into and out of a kernel.

use std::ops::Range;
use std::sync::Arc;

use super::weights::Loaded;
use super::{Outcome, Piece};
use crate::row::{Form, LongLog, Row, RowView};
use crate::{Direction, Domain, Extent, Front, Kernel, Ledger, Transitions, Visitor, recur};

pub(super) struct Machine<K: Kernel> {
    pub kernel: Arc<K>,
    pub states: usize,
    pub ledger: Ledger,
    pub weights: Loaded<K>,
    blank: K::Row,
    /// Passed to the recursion by value, so that small rows stay in registers.
    front: Option<Front<K::Row>>,
    /// For the weights of one step, likewise.
    scratch: Option<K::Row>,
    values: Vec<f64>,
}

impl<K: Kernel> Machine<K> {
    const FORM: Form = if matches!(K::DOMAIN, Domain::Linear(_)) { Form::Linear } else { Form::Log };

    pub fn new(kernel: Arc<K>, transitions: &Transitions, longest_interval: usize) -> Self {
        Self {
            states: transitions.states(),
            ledger: Ledger::new(transitions, K::DOMAIN, K::LANES, longest_interval.min(K::LONGEST_INTERVAL)),
            weights: Loaded::new(),
            blank: kernel.row(),
            front: None,
            scratch: Some(kernel.row()),
            values: vec![0.0; transitions.states()],
            kernel,
        }
    }

    /// Makes sure that `rows` has at least `steps` rows.
    #[inline]
    pub fn grow(&self, rows: &mut Vec<K::Row>, steps: usize) {
        if rows.len() < steps {
            rows.resize(steps, self.blank.clone());
        }
    }

    #[inline]
    fn front(&mut self) -> &mut Front<K::Row> {
        self.front.get_or_insert_with(|| Front { carried: self.blank.clone(), weighed: self.blank.clone() })
    }

    /// Empties every lane, ready for a pass.
    #[inline(always)]
    pub fn clear(&mut self) {
        self.ledger.clear();
        self.front();
        self.turn();
    }

    /// Empties every lane for a second pass over the same weights.
    #[inline]
    pub fn turn(&mut self) {
        self.ledger.since = 0;
        if let (Some(front), true) = (&mut self.front, K::LANES > 1) {
            front.carried.clone_from(&self.blank);
        }
    }

    /// Prepares the weights of steps `tile`, counted from the start of each piece.
    #[inline(always)]
    pub fn load(&mut self, pieces: &[Piece<'_>], tile: Range<usize>) {
        self.ledger.forget_weights();
        self.weights.load(&self.kernel, self.states, pieces, tile, &mut self.ledger);
        self.ledger.schedule();
    }

    /// Runs forward over the loaded tile, and reports each lane as it ends.
    #[inline]
    pub fn forward(
        &mut self,
        pieces: &[Piece<'_>],
        tile: Range<usize>,
        outcomes: &mut [Outcome],
        visitor: &mut impl Visitor<K::Row>,
    ) {
        if tile.start == 0 {
            pieces.iter().enumerate().for_each(|(lane, piece)| self.open(lane, piece.entry));
        }
        let mut at = tile.start;
        while at < tile.end {
            let stop = |piece: &Piece<'_>| piece.steps - usize::from(piece.hands_over && piece.steps - 1 > at);
            let next = pieces.iter().map(stop).filter(|&steps| steps > at).fold(tile.end, usize::min);
            self.run(Direction::Forward, tile.start, at..next, visitor);
            self.report(pieces, outcomes, next, |piece| piece.steps == next);
            for (lane, _) in pieces.iter().enumerate().filter(|(_, piece)| piece.hands_over && piece.steps - 1 == next)
            {
                self.carry(lane, next, &mut outcomes[lane]);
            }
            at = next;
        }
    }

    /// Runs backward over the loaded tile. Each lane joins in at its own last step.
    #[inline]
    pub fn backward(&mut self, pieces: &[Piece<'_>], tile: Range<usize>, visitor: &mut impl Visitor<K::Row>) {
        let mut at = tile.end;
        while at > tile.start {
            for (lane, piece) in pieces.iter().enumerate().filter(|(_, piece)| piece.steps == at) {
                self.open(lane, piece.exit);
            }
            let next = pieces.iter().map(|piece| piece.steps).filter(|&steps| steps < at).fold(tile.start, usize::max);
            self.run(Direction::Backward, tile.start, next..at, visitor);
            at = next;
        }
    }

    fn run(&mut self, direction: Direction, origin: usize, steps: Range<usize>, visitor: &mut impl Visitor<K::Row>) {
        self.ledger.step = origin;
        K::enter(
            #[inline(always)]
            || self.recur(direction, steps.start - origin..steps.end - origin, visitor),
        );
    }

    #[inline(always)]
    fn recur(&mut self, direction: Direction, steps: Range<usize>, visitor: &mut impl Visitor<K::Row>) {
        if let (Some(front), Some(scratch)) = (self.front.take(), self.scratch.take()) {
            let mut weights = self.weights.view(scratch);
            self.front = Some(recur(&*self.kernel, direction, &mut weights, steps, front, &mut self.ledger, visitor));
            self.scratch = Some(weights.scratch);
        }
    }

    /// Rescales now, which brings the guard up to date.
    pub fn check(&mut self, step: usize) {
        let Self { kernel, front: Some(front), ledger, .. } = self else { return };
        if ledger.since > 0 {
            ledger.step = step;
            K::enter(
                #[inline(always)]
                || kernel.rescale(&mut front.carried, ledger),
            );
            ledger.since = 0;
        }
    }

    #[inline(always)]
    fn open(&mut self, lane: usize, row: RowView<'_>) {
        let Self { kernel, front: Some(front), ledger, values, .. } = self else { return };
        let mut smallest = 1.0;
        match (row.form, Self::FORM) {
            (Form::Linear, Form::Linear) => {
                smallest = Extent::of(row.values.iter().copied()).smallest_nonzero;
                kernel.set(&mut front.carried, lane, row.values);
            }
            (Form::Log, Form::Log) => {
                if K::LARGEST_LOG.is_finite()
                    && row.values.iter().any(|log| log.is_finite() && log.abs() > K::LARGEST_LOG)
                {
                    ledger.give_up(lane);
                }
                kernel.set(&mut front.carried, lane, row.values);
                kernel.set_residues(&mut front.carried, lane, row.residues);
            }
            (Form::Linear, Form::Log) => {
                values.iter_mut().zip(row.logs()).for_each(|(value, log)| *value = log.0);
                kernel.set(&mut front.carried, lane, values);
            }
            (Form::Log, Form::Linear) => {
                let top = LongLog::top(row.logs()).unwrap_or(LongLog(0.0, 0.0));
                for (value, log) in values.iter_mut().zip(row.logs()) {
                    *value = libm::exp(log.minus(top));
                    // A share that underflows here counts as non-zero, so that the guard knows of it.
                    smallest = if log.0 > f64::NEG_INFINITY { value.min(smallest) } else { smallest };
                }
                ledger.credit(lane, top.0);
                ledger.credit(lane, top.1);
                kernel.set(&mut front.carried, lane, values);
            }
        }
        ledger.open(lane, smallest);
    }

    #[inline(always)]
    pub fn save(&self, from: &K::Row, lane: usize, row: &mut Row) {
        row.form = Self::FORM;
        if row.values.len() != self.states {
            row.values.resize(self.states, 0.0);
        }
        row.residues.clear();
        self.kernel.get(from, lane, &mut row.values);
        self.kernel.get_residues(from, lane, &mut row.residues);
    }

    /// One step forward in the only lane: what `clear`, `load` and `forward` come to, in a straight line.
    pub fn step(&mut self, piece: &Piece<'_>, outcome: &mut Outcome) {
        K::enter(
            #[inline(always)]
            || {
                self.clear();
                self.load(std::slice::from_ref(piece), 0..1);
                self.open(0, piece.entry);
                self.ledger.step = 1;
                self.recur(Direction::Forward, 0..1, &mut ());
                let Some(mut front) = self.front.take() else { return };
                self.save(&front.weighed, 0, &mut outcome.weighed);
                outcome.weighed_scale = self.ledger.scale(0);
                self.kernel.rescale(&mut front.carried, &mut self.ledger);
                self.save(&front.carried, 0, &mut outcome.carried);
                outcome.carried_scale = self.ledger.scale(0);
                outcome.lost_at = self.ledger.lost_at(0).map(|step| piece.start + step);
                self.front = Some(front);
            },
        );
    }

    /// Fills in the outcomes of the pieces that have `ended`, at `step`.
    #[inline]
    pub fn report(
        &mut self,
        pieces: &[Piece<'_>],
        outcomes: &mut [Outcome],
        step: usize,
        ended: impl Fn(&Piece<'_>) -> bool,
    ) {
        let lanes = || pieces.iter().enumerate().filter(|(_, piece)| ended(piece));
        for (lane, _) in lanes() {
            self.front.iter().for_each(|front| self.save(&front.weighed, lane, &mut outcomes[lane].weighed));
            outcomes[lane].weighed_scale = self.ledger.scale(lane);
        }
        for (lane, piece) in lanes() {
            let outcome = &mut outcomes[lane];
            let mut lost_at = None;
            if !piece.closes && !piece.hands_over {
                self.carry(lane, step, outcome);
            } else if piece.closes && K::DOMAIN != Domain::MaxPlus && !self.close(lane, piece, outcome) {
                lost_at = Some(step);
            }
            outcome.lost_at = self.ledger.lost_at(lane).or(lost_at).map(|step| piece.start + step);
        }
    }

    /// Saves the row that is carried into `step`, once the guard has seen it.
    #[inline]
    fn carry(&mut self, lane: usize, step: usize, outcome: &mut Outcome) {
        self.check(step);
        self.front.iter().for_each(|front| self.save(&front.carried, lane, &mut outcome.carried));
        outcome.carried_scale = self.ledger.scale(lane);
    }

    /// Adds the sum over final states to `weighed_scale`, unless underflow may have spoilt it.
    #[inline]
    fn close(&mut self, lane: usize, piece: &Piece<'_>, outcome: &mut Outcome) -> bool {
        let weighed = outcome.weighed.view();
        if Self::FORM == Form::Linear {
            let total: f64 = weighed.values.iter().zip(piece.exit.values).map(|(share, end)| share * end).sum();
            if total >= self.ledger.trusted() {
                outcome.weighed_scale += libm::log(total);
                return true;
            }
            self.check(piece.steps);
            if !self.ledger.is_exact(lane) {
                return false;
            }
        }
        outcome.weighed_scale +=
            LongLog::total(weighed.logs().zip(piece.exit.logs()).map(|(log, end)| log.plus(end.0)));
        true
    }
}
