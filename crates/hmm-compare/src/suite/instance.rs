//! The chain and the sequences of a case, in each form that a source can have.

use std::ops::Range;

use hmm_core::{Buffer, Chain, Form, Likelihoods, LogLikelihoods, Source, Symbols, Table};

/// The log-likelihoods of a mismatch and of a match.
pub(super) const TWO_LOGS: [f64; 2] = [-7.0, 0.25];

/// What a [`Case`](super::Case) describes.
pub struct Instance {
    /// The chain.
    pub chain: Chain,
    pub(super) table: Table,
    pub(super) sequences: Vec<Result<Vec<u32>, Vec<f64>>>,
    /// If the chain varies: a few matrices, each with the log of every value.
    pub(super) matrices: Vec<Vec<f64>>,
    /// Whether those also come [in rows](Source::write_move_rows).
    pub(super) has_move_rows: bool,
    /// Whether a kernel is to ask for those rows as logs.
    pub(super) holds_moves_as_logs: bool,
    pub(super) has_two_logs: bool,
    /// If states share columns: the column of each. The sequences take turns among these maps.
    pub(super) column_maps: Vec<Vec<u32>>,
}

/// A sequence in which each state reads the densities of one of the first few states.
struct Sharing<'a> {
    columns: Box<dyn Source + 'a>,
    column_of: &'a [u32],
}

impl Source for Sharing<'_> {
    fn states(&self) -> usize {
        self.column_of.len()
    }

    fn steps(&self) -> usize {
        self.columns.steps()
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        match self.columns.fill(steps, buffer) {
            Likelihoods::Logs { logs, steps } => Likelihoods::Shared { logs, steps, column_of: self.column_of },
            symbols => symbols,
        }
    }
}

/// A sequence whose log-likelihoods are all among the [`TWO_LOGS`].
struct Matching<'a>(LogLikelihoods<'a>, &'a [f64]);

impl Source for Matching<'_> {
    fn states(&self) -> usize {
        self.0.states()
    }

    fn steps(&self) -> usize {
        self.0.steps()
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        self.0.fill(steps, buffer)
    }

    fn two_logs(&self) -> Option<[f64; 2]> {
        Some(TWO_LOGS.map(|log| log - 2.0))
    }

    fn write_choices(&self, steps: Range<usize>, bits: &mut [u8], offsets: &mut [f64]) {
        let rows = self.1[steps.start * self.states()..].chunks(self.states());
        for (byte, logs) in bits.iter_mut().zip(rows.flat_map(|row| row.chunks(8))) {
            *byte = logs.iter().rev().fold(0, |byte, &log| byte << 1 | u8::from(log == TWO_LOGS[1]));
        }
        offsets.fill(2.0);
    }
}

/// A sequence whose steps take turns among some matrices, in an order without a short period.
struct Varying<'a> {
    emissions: Box<dyn Source + 'a>,
    matrices: &'a [Vec<f64>],
    has_rows: bool,
    holds_logs: bool,
}

impl Varying<'_> {
    fn matrix(&self, step: usize) -> &[f64] {
        &self.matrices[(step + step.count_ones() as usize + self.steps()) % self.matrices.len()]
    }
}

impl Source for Varying<'_> {
    fn states(&self) -> usize {
        self.emissions.states()
    }

    fn steps(&self) -> usize {
        self.emissions.steps()
    }

    fn table(&self) -> Option<&Table> {
        self.emissions.table()
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        self.emissions.fill(steps, buffer)
    }

    fn two_logs(&self) -> Option<[f64; 2]> {
        self.emissions.two_logs()
    }

    fn write_choices(&self, steps: Range<usize>, bits: &mut [u8], offsets: &mut [f64]) {
        self.emissions.write_choices(steps, bits, offsets);
    }

    fn fill_transitions<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> &'a [f64] {
        buffer.logs.clear();
        for edge in 0..self.matrices[0].len() {
            buffer.logs.extend(steps.clone().map(|step| self.matrix(step)[edge]));
        }
        &buffer.logs
    }

    fn has_move_rows(&self) -> bool {
        self.has_rows
    }

    fn holds_moves_as_logs(&self) -> bool {
        self.holds_logs
    }

    fn write_move_rows(&self, steps: Range<usize>, form: Form, rows: &mut [f64]) {
        for (slot, &log) in rows.iter_mut().zip(steps.flat_map(|step| self.matrix(step))) {
            *slot = match form {
                Form::Log => log,
                Form::Linear if log.is_finite() => log.exp().max(f64::MIN_POSITIVE),
                Form::Linear => 0.0,
            };
        }
    }
}

impl Instance {
    /// The sequences.
    pub fn sources(&self) -> Vec<Box<dyn Source + '_>> {
        let source = |sequence| -> Box<dyn Source + '_> {
            match Result::<Vec<u32>, Vec<f64>>::as_ref(sequence) {
                Ok(index) => Box::new(Symbols::new(&self.table, index).expect("drawn from the table")),
                Err(logs) => {
                    let given = LogLikelihoods::new(self.chain.states(), logs).expect("finite or −∞");
                    if self.has_two_logs { Box::new(Matching(given, logs)) } else { Box::new(given) }
                }
            }
        };
        let with_moves = |emissions| -> Box<dyn Source + '_> {
            let (matrices, has_rows, holds_logs) = (&self.matrices[..], self.has_move_rows, self.holds_moves_as_logs);
            if self.chain.varies() {
                Box::new(Varying { emissions, matrices, has_rows, holds_logs })
            } else {
                emissions
            }
        };
        let mut maps = self.column_maps.iter().cycle();
        let with_columns = |columns| -> Box<dyn Source + '_> {
            if let Some(column_of) = maps.next() { Box::new(Sharing { columns, column_of }) } else { columns }
        };
        self.sequences.iter().map(source).map(with_columns).map(with_moves).collect()
    }
}
