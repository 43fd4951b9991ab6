//! The reference against exact rational arithmetic, and against constants worked out to 400 digits with mpmath.

use hmm_core::{LogLikelihoods, Symbols, Table, Transitions};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use super::*;

fn exact(value: f64) -> BigRational {
    BigRational::from_float(value).unwrap()
}

fn rational(wide: &Wide) -> BigRational {
    let shift = if wide.is_zero() { 0 } else { i32::try_from(wide.exponent.big()).unwrap() - 127 };
    BigRational::from_integer(wide.mantissa.into()) * exact(2.0).pow(shift)
}

#[track_caller]
fn assert_bits(got: &Wide, expected: &BigRational, bits: i32) {
    assert!((rational(got) - expected).abs() <= expected * exact(2.0).pow(-bits), "{got:?}");
}

#[test]
fn sums_and_best_paths_match_a_list_of_every_path_in_rationals() {
    let (start, end) = ([0.3, 0.7, 0.0], [0.1, 0.0, 0.2]);
    let moves = [0.6, 0.3, 5e-324, 0.1, 0.7, 0.2, 0.0, 0.35, 0.45];
    let (emits, symbols) = ([0.9, 0.15, 1e-30, 0.1, 0.85, 0.3], [0, 1, 1, 0, 1]);
    let chain = Chain::new(&start, Transitions::dense(3, &moves).unwrap(), Some(&end)).unwrap();
    let table = Table::new(3, emits.to_vec()).unwrap();
    let source = Symbols::new(&table, &symbols).unwrap();
    let reference = Reference::new(&chain, &source).unwrap();

    let listed = |code: usize| {
        let path: Vec<usize> = (0..5).map(|step| code / 3usize.pow(step) % 3).collect();
        let emitted = path.iter().zip(symbols).map(|(state, symbol)| emits[symbol as usize * 3 + state]);
        let moved = path.windows(2).map(|pair| moves[pair[0] * 3 + pair[1]]);
        (emitted.chain(moved).chain([start[path[0]], end[path[4]]]).map(exact).product(), path)
    };
    let paths: Vec<(BigRational, Vec<usize>)> = (0..243).map(listed).collect();
    let total: BigRational = paths.iter().map(|path| &path.0).sum();
    assert_bits(&reference.likelihood, &total, 120);
    assert_bits(&reference.likelihood.reciprocal(), &total.recip(), 120);
    assert!(reference.path().unwrap().iter().map(|&state| state as usize).eq(paths.iter().max().unwrap().1.clone()));

    let mut posteriors = Vec::new();
    reference.posteriors(|_, block| posteriors.extend_from_slice(block));
    assert_eq!(posteriors.len(), 15);
    for (cell, [head, tail]) in posteriors.into_iter().enumerate() {
        let joint: BigRational = paths.iter().filter(|path| path.1[cell / 3] == cell % 3).map(|path| &path.0).sum();
        assert!((exact(head) + exact(tail) - joint / &total).abs() < exact(2.0).pow(-104), "{cell}");
    }
}

#[test]
fn checkpoints_keep_every_bit() {
    // Two states that never meet: one falls 2⁻¹²⁰⁰ behind, and they finish close together, four blocks later.
    let chain = Chain::new(&[0.5, 0.5], Transitions::dense(2, &[1.0, 0.0, 0.0, 1.0]).unwrap(), None).unwrap();
    let table = Table::new(2, vec![0.875, 0.125, 0.125, 0.875]).unwrap();
    let symbols = [vec![0; 450], vec![1; 451]].concat();
    let source = Symbols::new(&table, &symbols).unwrap();
    let reference = Reference::new(&chain, &source).unwrap();
    let shared = (exact(0.875) * exact(0.125)).pow(450) * exact(0.5);
    assert_bits(&reference.likelihood, &shared, 114);
    let (joints, mut seen) = ([0.125, 0.875].map(|last| &shared * exact(last)), 0);
    reference.smooth(None, |steps, rows| {
        seen += steps.len();
        rows[0].iter().zip(&joints).for_each(|(got, joint)| assert_bits(got, joint, 114));
    });
    assert_eq!((seen, reference.path().unwrap()), (901, vec![1; 901]));
}

#[test]
fn exponentials_have_118_bits_at_any_size() {
    // The log, the exponent of 2 modulo 10¹⁸, and the mantissa.
    let known: [(f64, i64, u128); 5] = [
        (1.0, 1, 0xadf85458a2bb4a9aafdc5620273d3cf1),
        (-0.1, -1, 0xe7a36ccea959d3a4aa2018983c32c6d1),
        (-745.25, -1076, 0xe3c8a156c20aedc6e63b7238e6e6ed46),
        (-5e17, -721347520444481704, 0x9fca5cfba56af3d5676a1f17227f35f2),
        (-1e290, 865909194594741667, 0xf31242022e6cd420daa81247709a5248),
    ];
    for (log, exponent, mantissa) in known {
        let wide = Wide::exp(log);
        assert!(((wide.exponent.big() - exponent) % BigInt::from(10u64.pow(18))).is_zero(), "{log}");
        assert!(wide.mantissa.abs_diff(mantissa) < 1 << 9, "{log}");
        assert!(wide.ln().distance(&[log]) < 2f64.powi(-118), "{log}");
        assert_eq!(wide.ln().value(), log);
    }
    assert!(rational(&Wide::exp(0.0)).is_one() && Wide::exp(f64::NEG_INFINITY).is_zero());
}

#[test]
fn errors_are_taken_before_rounding() {
    let log = Wide::of(0.3).ln();
    assert_eq!(format!("{log:.35}"), "-1.20397280432593602963018037193372387");
    // The nearest float is -1.20397280432593611898539620597148314.
    assert!((log.distance(&[-1.2039728043259361]) - 8.935521583403776e-17).abs() < 1e-30);
    assert_eq!(log.distance(&[f64::NEG_INFINITY]), f64::INFINITY);
}

#[test]
fn the_largest_outliers_swallow_nothing() {
    let chain = Chain::new(&[0.25, 0.75], Transitions::dense(2, &[1.0, 0.0, 0.0, 1.0]).unwrap(), None).unwrap();
    let source = LogLikelihoods::new(2, &[0.0, -1e290, -1e290, 0.0]).unwrap();
    let reference = Reference::new(&chain, &source).unwrap();
    assert!(reference.log_likelihood().distance(&[-1e290]) < 1e-34);
    let mut shares = Vec::new();
    reference.posteriors(|_, block| shares.extend(block.iter().map(|[head, tail]| head + tail)));
    assert_eq!(shares, [0.25, 0.75, 0.25, 0.75]);
}

#[test]
fn equal_paths_tie_and_dead_ends_have_a_position() {
    let chain = Chain::new(&[0.5, 0.5], Transitions::dense(2, &[1.0, 0.0, 0.0, 1.0]).unwrap(), None).unwrap();
    let table = Table::new(2, vec![0.9, 0.3, 0.3, 0.9, 0.0, 0.0]).unwrap();
    for first in [0, 1] {
        let symbols = [vec![first; 200], vec![1 - first; 200], vec![2]].concat();
        let source = Symbols::new(&table, &symbols[..400]).unwrap();
        assert_eq!(Reference::new(&chain, &source).unwrap().path().unwrap(), [0; 400]);
        let death = Reference::new(&chain, &Symbols::new(&table, &symbols).unwrap()).err();
        assert_eq!(death, Some(Error::Impossible { sequence: 0, position: 401 }));
    }
}
