//! Tables. The first three bytes choose the options.
#![no_main]

use hmm_io::{Blank, Content, Coordinates, Decimal, Field, Input, TableOptions, collect};
use hmm_model::Domain;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let &[first, second, third, ref text @ ..] = data else { return };
    let bit = |at: u16| u16::from_le_bytes([first, second]) >> at & 1 == 1;
    let names = |names: &[&str], at| names.iter().filter(|_| bit(at)).map(|&name| name.to_owned()).collect();
    let options = TableOptions {
        by: bit(0).then(|| "a".to_owned()),
        keep: names(&["b"], 1),
        names: names(&["a", "b", "x"], 2),
        blank: bit(3).then_some(if bit(4) { Blank::Missing } else { Blank::Split }),
        header: bit(5).then_some(bit(6)),
        decimal: bit(7).then_some(Decimal::Comma),
        delimiter: bit(8).then_some(b' '),
        row_names: bit(12).then_some(bit(13)),
        coordinates: bit(14).then(|| Coordinates::Interval { start: "a".to_owned(), end: "b".to_owned() }),
        na: names(&["-1", "?"], 15),
        tree: (third & 1 == 1).then(|| ["a".to_owned(), "b".to_owned()]),
        ..TableOptions::default()
    };
    let content = if bit(9) { Content::Words } else { Content::Numbers(Domain::REAL) };
    let fields = [Field::new(bit(10).then_some("x"), content), Field::new(Some("b"), content)];
    let input = Input::new("t", std::io::Cursor::new(text.to_vec()));
    let Ok(batch) = collect([input], &fields[..1 + usize::from(bit(11))], &options) else { return };
    for piece in batch.pieces() {
        assert_eq!(batch.sequence(piece).steps(), piece.range.len());
        assert!(!batch.interval(piece, 0..piece.range.len()).is_empty());
        assert_eq!(batch.kept(piece, piece.range.len() - 1).count(), options.keep.len());
    }
});
