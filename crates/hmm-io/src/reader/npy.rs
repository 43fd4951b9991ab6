//! Log-likelihoods saved by NumPy.

use std::io::{self, BufRead, BufReader, Read};

use npyz::{NpyFile, Order};

use super::table::check_logs;
use crate::batch::Batch;
use crate::error::{Error, Place, Result};
use crate::gzip::unpacked;
use crate::input::{Format, stem};
use crate::table::TableOptions;

/// Whether the bytes are an array, and the same bytes unpacked.
pub(super) fn recognise(file: &str, bytes: impl Read + Send + 'static) -> Result<(bool, Box<dyn Read + Send>)> {
    let peek = || {
        let mut bytes = BufReader::new(unpacked(bytes)?);
        Ok((bytes.fill_buf()?.first() == Some(&0x93), Box::new(bytes) as _))
    };
    peek().map_err(|cause| Error::Read { file: file.to_owned(), cause })
}

pub(super) fn read(file: &str, bytes: impl Read, states: usize, options: &TableOptions) -> Result<Batch> {
    let error = |problem: String| Error::content(file, Place::File, problem);
    let damaged = |cause: io::Error| error(format!("the array is cut short or damaged ({cause}); save it again"));
    if options.by.is_some() || !options.keep.is_empty() {
        return Err(error("an array has no named columns for --by or --keep; leave these out".to_owned()));
    }
    let mut bytes = BufReader::new(bytes);
    let header = plain_header(&mut bytes).map_err(damaged)?;
    let array = NpyFile::new(header.as_slice().chain(&mut bytes)).map_err(damaged)?;
    let (sequences, steps) = match *array.shape() {
        [steps, width] if width == states as u64 && steps > 0 => (None, steps as usize),
        [count, steps, width] if width == states as u64 && count > 0 && steps > 0 => {
            (Some(count as usize), steps as usize)
        }
        ref shape => {
            return Err(error(format!(
                "the array's shape is {shape:?}; save steps × {states} states, or sequences × steps × {states} states"
            )));
        }
    };
    let order = array.order();
    // Collecting results reserves nothing in advance, so a false shape costs no memory.
    let logs: io::Result<Vec<f64>> = match array.try_data::<f64>() {
        Ok(values) => values.collect(),
        Err(array) => {
            let kind = array.dtype().descr();
            let values = array
                .data::<f32>()
                .map_err(|_| error(format!("the array holds {kind}; save it as float64 or float32")))?;
            values.map(|value| value.map(f64::from)).collect()
        }
    };
    let mut logs = logs.map_err(damaged)?;
    if !bytes.fill_buf().map_err(damaged)?.is_empty() {
        return Err(error("more follows the array; save one array in a file".to_owned()));
    }
    let count = sequences.unwrap_or(1);
    if order == Order::Fortran {
        let place = |at: usize| at / (steps * states) + count * (at / states % steps + steps * (at % states));
        logs = (0..logs.len()).map(|at| logs[place(at)]).collect();
    }
    for (row, logs) in logs.chunks_exact_mut(states).enumerate() {
        check_logs(logs).map_err(|(column, problem)| {
            let sequence = sequences.map(|_| format!("sequence {}, ", row / steps + 1)).unwrap_or_default();
            error(format!("{sequence}row {}, column {}: {problem}", row % steps + 1, column + 1))
        })?;
    }
    let (mut batch, stem) = (Batch::new(Format::Table, Vec::new(), 0), stem(file));
    for number in 1..=count {
        batch.push_whole(&sequences.map_or_else(|| stem.clone(), |_| format!("{stem}:{number}")), 0, steps);
    }
    batch.files.push((0, file.to_owned()));
    batch.logs = logs;
    Ok(batch)
}

/// The bytes of the header. npyz trusts its length, its nesting and the product of its shape, so these are bounded here.
fn plain_header(bytes: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut header = vec![0; 12];
    bytes.read_exact(&mut header)?;
    let length = match header[6..] {
        [1, _, low, high, ..] => 10 + u64::from(u16::from_le_bytes([low, high])),
        [_, _, low, high, 0, 0] => 12 + u64::from(u16::from_le_bytes([low, high])),
        _ => return Err(io::Error::other("its header is too long")),
    };
    bytes.take(length.saturating_sub(12)).read_to_end(&mut header)?;
    let text = &header[12..];
    let brackets = text.iter().filter(|byte| b"([{".contains(byte)).count();
    let numbers = text.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty());
    if brackets > 2 || numbers.map(<[u8]>::len).sum::<usize>() > 19 {
        return Err(io::Error::other("its header is not that of a plain matrix"));
    }
    Ok(header)
}
