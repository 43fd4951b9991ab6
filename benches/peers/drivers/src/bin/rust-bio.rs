//! Times rust-bio on symbols: score, Viterbi and posterior.

use bio::stats::hmm::{backward, discrete_emission::Model, forward, viterbi};
use drivers::{SYMBOLS, Work};
use ndarray::{Array1, Array2};

fn main() {
    let work = Work::from_arguments();
    let matrix = |columns, values: &[f64]| Array2::from_shape_vec((work.states, columns), values.to_vec()).unwrap();
    let (transitions, emissions) = (matrix(work.states, &work.transitions), matrix(SYMBOLS, &work.emissions));
    let model = Model::with_float(&transitions, &emissions, &Array1::from(work.start.clone())).unwrap();
    let sequences: Vec<Vec<usize>> =
        work.sequences.iter().map(|values| values.iter().map(|&x| x as usize).collect()).collect();
    let one = |symbols: &Vec<usize>| match work.operation.as_str() {
        "score" => *forward(&model, symbols).1,
        "viterbi" => *viterbi(&model, symbols).1,
        _ => {
            // Its backward lattice runs from the last step to the first.
            let (alpha, mut beta) = (forward(&model, symbols).0, backward(&model, symbols).0);
            beta.invert_axis(ndarray::Axis(0));
            let logs = (alpha + beta).mapv(|log| *log);
            let first =
                |row: ndarray::ArrayView1<'_, f64>| 1.0 / row.iter().map(|log| (log - row[0]).exp()).sum::<f64>();
            logs.rows().into_iter().map(first).sum()
        }
    };
    work.time(|| sequences.iter().map(one).sum::<f64>(), |answer| answer);
}
