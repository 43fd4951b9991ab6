//! Binding sequences: alphabets, contexts and values that are refused.

use std::ops::Range;

use hmm_model::{Alphabet, Column, ErrorKind, Strided, Template};

use super::*;

/// The bases that a letter stands for.
fn bases(letter: u8) -> Vec<usize> {
    let sets = [
        "AA", "CC", "GG", "TT", "UT", "RAG", "YCT", "SCG", "WAT", "KGT", "MAC", "BCGT", "DAGT", "HACT", "VACG", "NACGT",
    ];
    let set = sets.iter().find(|set| set.as_bytes()[0] == letter.to_ascii_uppercase()).unwrap();
    set.bytes().skip(1).map(|base| "ACGT".bytes().position(|other| other == base).unwrap()).collect()
}

fn of_order(order: usize) -> Model {
    let row = |at: usize| [at % 5, at % 3, at % 7, at % 11].map(|weight| weight as f64 + 1.0);
    let rows = (0..2 << (2 * order)).map(|at| row(at).map(|weight| weight / row(at).iter().sum::<f64>()));
    let shape = [2, 1 << (2 * order), 4];
    emitting(Emission::dna(hmm_model::Array::from_shape(&shape, rows.flatten().collect())).order(order))
}

#[test]
fn contexts_are_averaged_and_ambiguous_symbols_summed() {
    // Small tables have rows for every letter; larger ones leave the rare letters to a slower path.
    for (order, letters) in
        (0..5).flat_map(|order| [(order, &b"ACgtNuRYACGTSWKMGGBDHVTTACG"[..]), (order, b"GATNNTACA")])
    {
        let (model, mut wanted) = (of_order(order), Vec::new());
        for (state, step) in (0..2).flat_map(|state| (0..letters.len()).map(move |step| (state, step))) {
            let earlier = (1..=order).rev().map(|lag| bases(step.checked_sub(lag).map_or(b'N', |at| letters[at])));
            let extend = |rows: Vec<usize>, next: Vec<usize>| {
                rows.iter().flat_map(|row| next.iter().map(move |base| 4 * row + base)).collect()
            };
            let contexts = earlier.fold(vec![state], extend);
            let total: f64 = extend(contexts.clone(), bases(letters[step]))
                .iter()
                .map(|&at: &usize| numbers(&model, "probabilities")[at])
                .sum();
            wanted.push((total / contexts.len() as f64).ln());
        }
        let codes: Vec<u8> =
            letters.iter().map(|&letter| Alphabet::dna().letter_codes()[usize::from(letter)]).collect();
        assert_close(&logs(&model, letters), &wanted, 1e-14, &format!("order {order}"));
        assert_eq!(logs_in_blocks(&model.bind(Column::ByteCodes(&codes)).unwrap(), 2), logs(&model, letters));
        let skipped = logs_in_blocks(&model.bind(letters).unwrap().skip(5), 3);
        assert_eq!(skipped[..letters.len() - 5], logs(&model, letters)[5..letters.len()]);
    }
}

#[test]
fn training_shares_a_step_among_the_symbols_and_contexts_that_could_apply() {
    // Order 4 has no rows for the rarer ambiguity letters, and takes the slower path.
    for order in [1, 2, 4] {
        let model = of_order(order);
        let model = model.to_builder().start([1, 0]).transitions([[1, 0], [0, 1]]).build().unwrap();
        let before = &numbers(&model, "probabilities")[..4 << (2 * order)];
        let letters = b"ACgtNuRYACGTSWKMGGBDHVTTACG";
        let mut counts = vec![0.0; before.len()];
        for step in (0..letters.len()).filter(|&step| letters[step] != b'N') {
            let window = (0..=order).rev().map(|lag| bases(step.checked_sub(lag).map_or(b'N', |at| letters[at])));
            let cells = window.fold(vec![0], |cells: Vec<usize>, next| {
                cells.iter().flat_map(|cell| next.iter().map(move |base| 4 * cell + base)).collect()
            });
            let total: f64 = cells.iter().map(|&cell| before[cell]).sum();
            cells.iter().for_each(|&cell| counts[cell] += before[cell] / total);
        }
        let fit = fit(Trainer::from_model(model.clone()).iterations(1), [letters]);
        for (context, counts) in counts.chunks(4).enumerate() {
            let total: f64 = counts.iter().sum();
            let wanted: Vec<f64> = counts.iter().map(|count| count / total).collect();
            let wanted = if total > 0.0 { &wanted } else { &before[4 * context..][..4] };
            assert_close(&numbers(&fit.model, "probabilities")[4 * context..][..4], wanted, 1e-13, "shares");
        }
    }
}

#[test]
fn em_never_falls_on_short_reads_at_any_order() {
    let reads: Vec<String> = (0..60u64)
        .map(|read| {
            let Values::Codes(codes) = &of_order(1).sample(7, read).columns[0] else { panic!("symbols") };
            "ATG"
                .chars()
                .chain(codes.iter().map(|&code| char::from(b"ACGT"[code as usize])))
                .chain("NRA".chars())
                .collect()
        })
        .collect();
    for order in 1..5 {
        let fit = fit(Trainer::from_model(of_order(order)).iterations(60).tolerance(0.0), &reads);
        assert_never_falls(&fit, &format!("order {order}"));
    }
}

#[test]
fn proteins_words_and_cases() {
    let rising: Vec<f64> = (1..=20).map(|weight| f64::from(weight) / 210.0).collect();
    let protein = emitting(Emission::categorical(Alphabet::protein().symbols(), [&rising; 2]));
    let wanted =
        [3.0 + 12.0, 4.0 + 14.0, 8.0 + 10.0, 210.0, 210.0, 210.0, 12.0].map(|weight: f64| (weight / 210.0).ln());
    assert_close(&logs(&protein, "BZJXUon")[..7], &wanted, 1e-15, "protein");

    let words = emitting(Emission::categorical(["NA", "a", "A", "?"], [[0.1, 0.2, 0.3, 0.4]; 2]).unknown("?"));
    assert_eq!(logs(&words, &["NA", "", "new", "A"])[..4], [0.1, 1.0, 0.4, 0.3].map(libm::log));
    assert_eq!(logs(&words, "aAz")[..3], [0.2, 0.3, 0.4].map(libm::log));
    assert_eq!(Alphabet::new(["1", "3"], None).unwrap().encode(["3.0", "NaN"]).unwrap(), [1, Alphabet::MISSING]);
}

#[test]
fn bad_observations_are_placed() {
    #[track_caller]
    fn check<'a>(model: &'a Model, sequence: impl Into<Sequence<'a>>, parts: &[&str]) {
        assert_says(&model.bind(sequence).unwrap_err().to_string(), parts);
    }
    let (dna, counts) = (of_order(0), emitting(Emission::poisson([[1, 1], [2, 2]]).columns(["x", "y"])));
    check(&dna, "ACeT", &["position 3", "\"e\""]);
    check(&dna, &[0u32, 4], &["position 2", "0 to 3"]);
    check(&dna, &["A", "B"], &["position 2", "\"B\""]);
    check(&dna, &[0.0], &["symbols"]);
    check(&counts, &[Column::Numbers(&[1.0, 2.0]), Column::Numbers(&[1.0, 1.5])], &["position 2", "\"y\"", "1.5"]);
    check(&counts, &[Column::Numbers(&[1.0]), Column::Numbers(&[1.0, 2.0])], &["differ in length"]);
    check(&counts, Sequence::row(&[-1.0, 0.0]), &["-1 is not a count"]);
    check(&counts, &[1.0], &["2 column"]);
    let normal = emitting(Emission::gaussian([0, 1], [1, 1]));
    check(&normal, &[0.0, 1e200], &["position 2", "1e200", "overflows"]);
    check(&normal, &[f64::NEG_INFINITY], &["finite"]);
    assert!(logs(&emitting(Emission::gaussian([0, 1], [1e300, 1e300])), &[1e200]).iter().all(|log| log.is_finite()));
}

#[test]
fn slices_borrow_the_same_steps() {
    let (model, matrix) = (
        emitting(Emission::poisson([[1, 5], [2, 7]])),
        nalgebra::DMatrix::from_fn(9, 2, |row, column| (row + column) as f64),
    );
    let piece = |steps: Range<usize>| logs(&model, Sequence::from(&matrix).slice(2..9).slice(steps));
    assert_eq!(piece(3..4), logs(&model, Sequence::row(&[5.0, 6.0])));
    assert!(piece(7..7).is_empty());
}

#[test]
fn rows_strides_and_single_precision_give_the_same_bits_as_columns() {
    let model = emitting(Emission::full_gaussian([[0, 1], [2, 3]], [[[2, 1], [1, 2]]; 2]));
    let sample = model.sample(3000, 1).columns;
    let sample = Sequence::from(&sample);
    let mut singles: Vec<f32> =
        sample.values(0).zip(sample.values(1)).flat_map(|(x, y)| [x as f32, y as f32]).collect();
    singles[701] = f32::NAN;
    let doubles: Vec<f64> = singles.iter().map(|&value| value.into()).collect();
    let matrix = nalgebra::DMatrix::from_row_slice(3000, 2, &doubles);
    let mixed =
        [Column::Numbers(Sequence::from(&matrix).numbers(0)), Column::Strided(Strided::from_f32(&singles[1..], 2))];

    let trainer = || Trainer::new(2).emission(Template::gaussian()).restarts(2);
    let wanted = fit(trainer(), [Sequence::from(&matrix).slice(5..3000)]);
    for sequence in [Sequence::from_rows(&doubles, 2), Sequence::from_rows_f32(&singles, 2), Sequence::from(&mixed)] {
        assert_eq!(logs(&model, sequence), logs(&model, &matrix));
        assert_eq!(fit(trainer(), [sequence.slice(5..3000)]).history, wanted.history);
    }

    assert_says(&model.bind(Sequence::from_rows(&doubles[..5], 2)).unwrap_err().to_string(), &["differ in length"]);
    singles[2 * 1500 + 1] = f32::INFINITY;
    let error = model.bind(Sequence::from_rows_f32(&singles, 2)).unwrap_err();
    assert_eq!((error.kind(), error.position()), (ErrorKind::Observation, Some(1501)));
}
