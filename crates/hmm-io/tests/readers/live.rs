use std::collections::VecDeque;
use std::io::{self, Read};

use hmm_io::{Input, Reader, TableOptions};
use hmm_model::{Emission, Model};

use crate::{assert_says, input, shown};

/// Gives one piece for each read, and fails the test if it is read once too often.
struct Pipe(VecDeque<&'static str>);

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.pop_front().expect("the reader waited for input that it did not need").as_bytes().read(buffer)
    }
}

fn counts() -> Model {
    Model::builder(["a"]).start([1.0]).transitions([[1.0]]).emission(Emission::poisson([[1.0]])).build().unwrap()
}

#[test]
fn a_row_is_given_out_before_more_is_read() {
    let model = counts();
    for (pieces, expected) in
        [(&["x\n", "1\r", "\n2\n3\n\n", ""][..], ["t: 1", "t@1: 2 3"]), (&["1\n", "2\n3"], ["t: 1", "t@1: 2"])]
    {
        let pipe = Input::new("t", Pipe(pieces.iter().copied().collect())).unwrap();
        let mut reader = Reader::new(pipe, &model, &TableOptions::default()).unwrap();
        assert_eq!(expected.map(|_| shown(&reader.arrived(100).unwrap().unwrap())), expected);
    }
}

#[test]
fn rows_before_an_open_quote_do_not_wait_for_it() {
    let model = counts();
    let options = TableOptions { column: Some("x".into()), ..TableOptions::default() };
    let pipe = Input::new("t", Pipe(["x,note\n1,a\n2,\"b\n"].into())).unwrap();
    assert_eq!(shown(&Reader::new(pipe, &model, &options).unwrap().arrived(100).unwrap().unwrap()), "t: 1");
}

#[test]
fn line_ends_may_arrive_in_parts() {
    let pieces = ["x\r", "\r", "\n1\r\r", "\n2\r", "\r", "3\r\r", "", ""];
    let mut input = Input::new("t", Pipe(pieces.into())).unwrap();
    let lines: Vec<Vec<u8>> = std::iter::from_fn(|| input.line().unwrap().map(<[u8]>::to_vec)).collect();
    assert_eq!(lines.join(&b'|'), b"x|1|2||3|");
}

#[test]
fn rows_before_a_bad_one_come_first() {
    let model = counts();
    let mut reader = Reader::new(input("t", "x\n1\n2\n2.5\n").unwrap(), &model, &TableOptions::default()).unwrap();
    assert_eq!(shown(&reader.arrived(100).unwrap().unwrap()), "t: 1 2");
    assert_says(&reader.arrived(100).unwrap_err().to_string(), &["line 4", "2.5"]);
}

#[test]
fn batches_hold_whole_sequences() {
    let (model, options) = (counts(), TableOptions { by: Some("id".into()), ..TableOptions::default() });
    let mut reader = Reader::new(input("t", "id,x\na,1\nb,2\nb,3\nc,4\n").unwrap(), &model, &options).unwrap();
    let batches: Vec<String> = std::iter::from_fn(|| reader.batch(2).unwrap()).map(|batch| shown(&batch)).collect();
    assert_eq!(batches, ["a: 1 | b: 2 3", "c: 4"]);
}
