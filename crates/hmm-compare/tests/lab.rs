//! The laboratory, as a caller uses it.

use std::ops::{ControlFlow, Range};

use hmm_compare::{
    Comparison, CountingAllocator, Lab, Location, Operation, Report, STRATEGIES, Status, Sweep, strategies,
};
use hmm_core::{Buffer, Chain, Dense, Error, Likelihoods, LogLikelihoods, Source, Symbols, Table, Transitions};
use hmm_scaled::Scaled;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

const SAFE: [&str; 6] = ["logspace", "scaled", "simd", "simd-portable", "extended", "simd-extended"];

fn chain(start: [f64; 2], moves: [f64; 4]) -> Chain {
    Chain::new(&start, Transitions::dense(2, &moves).unwrap(), None).unwrap()
}

fn coins() -> Table {
    Table::new(2, vec![0.9, 0.1, 0.1, 0.9]).unwrap()
}

fn compare(chain: &Chain, sources: &[&dyn Source]) -> Comparison {
    let comparison = Lab::default().repeats(1).compare(chain, sources).unwrap();
    assert_eq!(comparison.rows.len(), strategies().count());
    assert_safe(&comparison);
    comparison
}

#[track_caller]
fn assert_safe(comparison: &Comparison) {
    for row in SAFE.map(|name| comparison.row(name).unwrap()) {
        let is_right = row.error <= 1e-14 * row.log_likelihood.abs().max(1.0) && row.posterior_error < 1e-12;
        assert!(row.counts_error < 1e-12 * comparison.length as f64, "{comparison}");
        assert!(is_right && row.path_differences == Some(0), "{comparison}");
    }
}

fn event(comparison: &Comparison, name: &str) -> (Status, usize, usize) {
    let row = comparison.row(name).unwrap();
    let Location { sequence, position } = row.place.unwrap_or_else(|| panic!("{comparison}"));
    (row.status, sequence, position)
}

#[test]
fn plain_products_underflow_where_the_range_of_a_float_ends() {
    // Each step halves the likelihood, and a state holds half of it: 2⁻¹⁰⁷⁵ is the first to round to zero.
    let (table, symbols) = (Table::new(2, vec![0.5; 2]).unwrap(), [0; 3000]);
    let comparison = compare(&chain([0.5; 2], [0.5; 4]), &[&Symbols::new(&table, &symbols).unwrap()]);
    assert_eq!(event(&comparison, "naive"), (Status::Underflow, 0, 1073));
    let naive = comparison.row("naive").unwrap();
    assert_eq!((naive.log_likelihood, naive.error), (f64::NEG_INFINITY, f64::INFINITY));
    assert!(naive.posterior_error.is_nan() && naive.seconds > 0.0 && naive.bytes > Some(0));
    assert!(comparison.rows[1..].iter().all(|row| row.status == Status::Ok), "{comparison}");
    assert_eq!(format!("{:.20}", comparison.reference), "-2079.44154167983592825170");
}

#[test]
fn plain_products_of_narrow_densities_overflow() {
    let logs = [100.0; 40];
    let comparison = compare(&chain([0.5; 2], [0.5; 4]), &[&LogLikelihoods::new(2, &logs).unwrap()]);
    assert_eq!(event(&comparison, "naive"), (Status::Overflow, 0, 8));
}

#[test]
fn a_lost_state_is_placed_in_its_sequence() {
    let (table, symbols) = (coins(), [vec![0], vec![1; 400], vec![0; 800]].concat());
    let sources = [&symbols[..5], &symbols[..]].map(|symbols| Symbols::new(&table, symbols).unwrap());
    let (chain, sources) = (chain([1.0, 0.0], [0.9, 0.1, 0.0, 1.0]), [&sources[0] as &dyn Source, &sources[1]]);
    let comparison = compare(&chain, &sources);
    // From position 2 the first state loses a factor of 10 a step, and floats end near 10⁻³²⁴.
    let (status, sequence, position) = event(&comparison, "scaled-unguarded");
    assert!(status == Status::Underflow && sequence == 1 && (324..328).contains(&position), "{comparison}");
    assert!(comparison.row("scaled-unguarded").unwrap().error > 100.0);
    let (status, sequence, guard) = event(&comparison, "scaled");
    assert!(status == Status::Fallback && sequence == 1 && (270..position).contains(&guard), "{comparison}");
    let share = |name| comparison.row(name).unwrap().fallback_share;
    assert!(share("scaled") > 0.5 && share("scaled") < 1.0 && share("logspace") == 0.0, "{comparison}");

    let alone = Lab::empty().with("alone", hmm_scaled::plan).compare(&chain, &sources).unwrap();
    assert!(matches!(event(&alone, "alone"), (Status::Refused, 1, 270..320)) && alone.rows[0].error.is_nan());
}

#[test]
fn single_precision_shows_in_every_error() {
    // The second state is better by 10⁻⁹ a step, which an f32 cannot see.
    let logs = [-1.3, -1.3 + 1e-9].repeat(500);
    let comparison = compare(&chain([0.5; 2], [0.9, 0.1, 0.1, 0.9]), &[&LogLikelihoods::new(2, &logs).unwrap()]);
    for row in ["logspace-f32", "scaled-f32"].map(|name| comparison.row(name).unwrap()) {
        assert!(row.error > 1e-8 && row.posterior_error > 1e-10, "{comparison}");
        assert_eq!((row.status, row.path_differences), (Status::Ok, Some(500)));
    }
}

#[test]
fn a_strategy_that_panics_is_a_row_and_an_impossible_sequence_is_an_error() {
    let (chain, table) = (chain([0.5; 2], [0.5; 4]), Table::new(2, vec![0.5, 0.5, 0.0, 0.0]).unwrap());
    let [possible, impossible] = [&[0, 0], &[0, 1]].map(|symbols| Symbols::new(&table, symbols).unwrap());
    let unfinished = |chain: &Chain| {
        let never = |_: &Scaled<f64>, _: &Transitions| -> Dense<Scaled<f64>> { panic!("on purpose") };
        hmm_scaled::plan(chain).with_transition::<0, _, _>(Scaled::new(), never)
    };
    let lab = Lab::empty().with("kernel", unfinished).with("plan", |_| panic!("on purpose"));
    let lab = lab.with("sound", hmm_logspace::plan).timing(Operation::Expect);
    let comparison = lab.compare(&chain, &[&possible]).unwrap();
    let report = Report::new(&[&comparison], |_| unreachable!());
    let statuses: Vec<String> = report.rows.iter().map(|row| row[8].to_string()).collect();
    assert_eq!(statuses, ["panicked", "panicked", "ok"]);
    let error = lab.compare(&chain, &[&possible, &impossible]).unwrap_err();
    assert_eq!(error, Error::Impossible { sequence: 1, position: 2 });
}

#[test]
fn sweeps_cut_the_data_and_split_the_states() {
    let moves = Transitions::dense(2, &[0.8, 0.2, 0.0, 0.5]).unwrap();
    let (chain, table) = (Chain::new(&[1.0, 0.0], moves, Some(&[0.0, 0.5])).unwrap(), coins());
    let (symbols, logs) = ([0, 0, 1].repeat(5), [-0.5, -2.0, -1.0, -0.25].repeat(13));
    let (symbols, logs) = (Symbols::new(&table, &symbols).unwrap(), LogLikelihoods::new(2, &logs).unwrap());
    let lab = STRATEGIES.iter().filter(|strategy| SAFE.contains(&strategy.name));
    let lab = lab.fold(Lab::empty(), |lab, strategy| lab.with(strategy.name, strategy.prepare)).repeats(0);
    let lengths = lab.sweep_lengths(&chain, &[&symbols, &logs]).unwrap();
    assert!(lengths.iter().map(|comparison| comparison.length).eq([10, 30, 41]));
    let states = lab.sweep_states(&chain, &[&symbols, &logs]).unwrap();
    assert!(states.iter().map(|comparison| comparison.states).eq([2, 4, 8, 16, 32, 64, 128]));
    lengths.iter().chain(&states).for_each(assert_safe);
    assert!(states.iter().all(|split| split.reference.distance(&[lengths[2].reference.value()]) < 1e-13));
}

#[test]
fn a_row_that_its_fallback_redid_says_so() {
    // The first step already spans more than the range of a float.
    let logs = [0.0, -1000.0].repeat(50);
    let comparison = compare(&chain([0.5; 2], [1.0, 0.0, 0.0, 1.0]), &[&LogLikelihoods::new(2, &logs).unwrap()]);
    assert_eq!(comparison.row("scaled-f32").unwrap().fallback_share, 1.0);
    assert!(comparison.to_string().contains("scaled-f32*") && !comparison.to_string().contains("logspace*"));
}

#[test]
fn rows_are_ranked_and_measured_in_the_last_place() {
    let (table, symbols) = (coins(), [vec![0; 1000], vec![1; 1000]].concat());
    let comparison =
        compare(&chain([0.5; 2], [1.0 - 1e-9, 1e-9, 1e-9, 1.0 - 1e-9]), &[&Symbols::new(&table, &symbols).unwrap()]);
    let [double, single] = ["logspace", "logspace-f32"].map(|name| comparison.row(name).unwrap());
    assert!(comparison.error_ulps(double) < 100.0 && comparison.error_ulps(single) > 1e4, "{comparison}");
    assert!(double.small_posterior_error < 1e-12 && single.small_posterior_error > 1e-9, "{comparison}");
    assert!(single.counts_error > 1e-9 && double.shares_viterbi && !single.shares_viterbi, "{comparison}");
    let first = comparison.rows.iter().find(|row| comparison.rank(row) == Some(1)).unwrap();
    assert!(first.cpu_seconds <= double.cpu_seconds);
}

#[test]
fn a_wrong_answer_is_neither_ok_nor_ranked() {
    let (table, symbols) = (coins(), [0, 0, 1, 1]);
    let lab = Lab::empty().with("other chain", |_| hmm_logspace::plan(&chain([0.01, 0.99], [0.5; 4])));
    let comparison = lab.compare(&chain([0.5; 2], [0.5; 4]), &[&Symbols::new(&table, &symbols).unwrap()]).unwrap();
    assert_eq!((comparison.rows[0].status, comparison.rank(&comparison.rows[0])), (Status::Inaccurate, None));
}

#[test]
fn every_strategy_keeps_its_bound_until_it_underflows() {
    let study = Lab::default().repeats(0).simulated_study(&[Sweep::Switches, Sweep::Outliers, Sweep::Sparsity], 1);
    let study = study.unwrap();
    for comparison in study.comparisons() {
        assert_safe(comparison);
        for row in &comparison.rows {
            let is_unguarded = ["naive", "scaled-unguarded", "scaled-rabiner", "scaled-f16"].contains(&&*row.strategy);
            // Only a strategy without a guard can underflow, however wrong the rounding of another makes it.
            assert!(is_unguarded || row.status.is_right() || row.status == Status::Inaccurate, "{comparison}");
            let has_bound = row.fallback_share == 0.0 && matches!(row.status, Status::Ok | Status::Inaccurate);
            assert!(!has_bound || row.error <= row.error_bound, "{}: {comparison}", row.strategy);
        }
    }
    let easiest = &study.swept[0];
    let error = |name| easiest.row(name).unwrap().posterior_error;
    let coarser = ["scaled-rabiner", "scaled-f32", "scaled-f16", "scaled-bf16"].map(error);
    assert!(coarser.is_sorted() && coarser[0] < 1e-14 && coarser[2] > 1e-5, "{easiest}");
    assert!((1e-6..1e-3).contains(&error("logspace-table")), "{easiest}");
}

#[test]
fn a_comparison_can_be_cancelled_within_the_reference() {
    let (table, symbols, calls) = (coins(), [0; 10_000], std::cell::Cell::new(0));
    let lab = Lab::default().with_progress(|stage, _| {
        assert_eq!(stage, "reference");
        calls.set(calls.get() + 1);
        if calls.get() < 5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let outcome = lab.compare(&chain([0.5; 2], [0.5; 4]), &[&Symbols::new(&table, &symbols).unwrap()]);
    assert_eq!(outcome.unwrap_err(), Error::Cancelled);
}

/// Twenty states, of which one matches at each step, and each in turn.
struct TakingTurns;

impl Source for TakingTurns {
    fn states(&self) -> usize {
        20
    }

    fn steps(&self) -> usize {
        2000
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        let log = |state: usize, step: usize| if step % 20 == state { 0.0 } else { -5.0 };
        buffer.logs = (0..20).flat_map(|state| steps.clone().map(move |step| log(state, step))).collect();
        Likelihoods::Logs { logs: &buffer.logs, steps: steps.len() }
    }

    fn two_logs(&self) -> Option<[f64; 2]> {
        Some([-5.0, 0.0])
    }

    fn write_choices(&self, steps: Range<usize>, bits: &mut [u8], _: &mut [f64]) {
        for (step, row) in steps.zip(bits.chunks_exact_mut(3)) {
            row.copy_from_slice(&(1u32 << (step % 20)).to_le_bytes()[..3]);
        }
    }
}

#[test]
fn rabiners_scaling_also_scales_states_that_match_or_do_not() {
    let chain = Chain::new(&[0.05; 20], Transitions::dense(20, &[0.05; 400]).unwrap(), None).unwrap();
    let comparison = compare(&chain, &[&TakingTurns]);
    let rabiner = comparison.row("scaled-rabiner").unwrap();
    let wanted = 2000.0 * (0.05 + 0.95 * (-5.0_f64).exp()).ln();
    assert!(rabiner.status == Status::Ok && (rabiner.log_likelihood - wanted).abs() < 1e-9, "{comparison}");
}
