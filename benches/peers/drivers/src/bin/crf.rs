//! Times the marginals of a batch of potentials. Usage: `crf TAGS STEPS`, with native doubles on stdin: the matrix of
//! moves, and then the scores of every step.

use std::io::Read;
use std::time::Instant;

use markova::{Planner, Potentials};

const REPEATS: usize = 200;

fn main() {
    let sizes: Vec<usize> = std::env::args().skip(1).map(|size| size.parse().expect("a number")).collect();
    let (tags, steps) = (sizes[0], sizes[1]);
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).expect("numbers on stdin");
    let numbers: Vec<f64> = bytes.as_chunks().0.iter().map(|bytes| f64::from_ne_bytes(*bytes)).collect();
    let (moves, scores) = numbers.split_at(tags * tags);
    let lengths = vec![steps; scores.len() / (tags * steps)];

    let planner = Planner::default().with_threads(1).unwrap();
    let mut shortest = f64::INFINITY;
    let mut log_partition = 0.0;
    for _ in 0..REPEATS {
        let started = Instant::now();
        let batch = Potentials::batch(tags, scores, moves, &lengths).unwrap();
        log_partition = planner.marginals(&batch).unwrap().log_partition;
        shortest = shortest.min(started.elapsed().as_secs_f64());
    }
    println!("[{shortest:e}, {log_partition:e}]");
}
