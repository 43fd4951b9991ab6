//! What the Rust drivers share. Usage: `DRIVER WORK_FILE OPERATION SECONDS [VARIANT]`.

use std::time::Instant;

/// The alphabet of the categorical workloads.
pub const SYMBOLS: usize = 4;

/// Anything quicker than this is run at least three times, and the rest twice.
const SLOW_SECONDS: f64 = 1.5;

/// A file written by `workloads.py`, and what to do with it.
pub struct Work {
    pub operation: String,
    pub variant: String,
    budget: f64,
    pub states: usize,
    /// 0 for symbols.
    pub columns: usize,
    pub full: bool,
    pub start: Vec<f64>,
    pub transitions: Vec<f64>,
    /// Probabilities, or means.
    pub emissions: Vec<f64>,
    pub covariances: Vec<f64>,
    /// Each sequence, row by row.
    pub sequences: Vec<Vec<f64>>,
}

impl Work {
    pub fn from_arguments() -> Self {
        let arguments: Vec<String> = std::env::args().collect();
        let bytes = std::fs::read(&arguments[1]).expect("a work file");
        let mut numbers = bytes.as_chunks().0.iter().map(|bytes| f64::from_ne_bytes(*bytes));
        let mut take = |count: usize| numbers.by_ref().take(count).collect::<Vec<f64>>();
        let header = take(4);
        let (states, columns) = (header[0] as usize, header[1] as usize);
        Self {
            operation: arguments[2].clone(),
            budget: arguments[3].parse().expect("seconds"),
            variant: arguments.get(4).cloned().unwrap_or_default(),
            states,
            columns,
            full: header[2] > 0.0,
            start: take(states),
            transitions: take(states * states),
            emissions: take(states * if columns > 0 { columns } else { SYMBOLS }),
            covariances: take(states * columns * columns),
            sequences: take(header[3] as usize).iter().map(|&steps| take(steps as usize * columns.max(1))).collect(),
        }
    }

    /// Repeats `run` until the time is spent, and prints the shortest time and the `answer`.
    pub fn time<T>(&self, mut run: impl FnMut() -> T, answer: impl Fn(T) -> f64) {
        let (mut shortest, mut spent) = (f64::INFINITY, 0.0);
        for runs in 1.. {
            let started = Instant::now();
            let result = std::hint::black_box(run());
            let seconds = started.elapsed().as_secs_f64();
            (shortest, spent) = (shortest.min(seconds), spent + seconds);
            if spent >= self.budget && runs >= if shortest < SLOW_SECONDS { 3 } else { 2 } {
                return println!("{shortest:e} {:e}", answer(result));
            }
        }
    }
}
