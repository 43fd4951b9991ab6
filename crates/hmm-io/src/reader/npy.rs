//! Log-likelihoods saved by NumPy.
//!
//! A `.npy` file is a magic string, a version, the length of a header, the header, and the numbers. The header is a
//! Python dictionary, which a few replacements turn into JSON.

use std::io::{self, BufRead, BufReader, Read};

use super::table::check_logs;
use crate::batch::Batch;
use crate::error::{Error, Place, Result, quoted};
use crate::gzip::unpacked;
use crate::input::{Format, stem};
use crate::table::TableOptions;

const MAGIC: &[u8] = b"\x93NUMPY";
/// Far more than the header of a plain matrix takes.
const LONGEST_HEADER: u32 = 1 << 16;

#[derive(serde::Deserialize)]
struct Header {
    /// The type of the numbers, such as `<f8`. For records it is a list.
    descr: serde_json::Value,
    fortran_order: bool,
    shape: Vec<usize>,
}

/// Whether the bytes are an array, and the same bytes unpacked.
pub(super) fn recognise(file: &str, bytes: impl Read + Send + 'static) -> Result<(bool, Box<dyn Read + Send>)> {
    let peek = || {
        let mut bytes = BufReader::new(unpacked(bytes)?);
        Ok((bytes.fill_buf()?.first() == MAGIC.first(), Box::new(bytes) as _))
    };
    peek().map_err(|cause| Error::Read { file: file.to_owned(), cause })
}

pub(super) fn read(file: &str, bytes: impl Read, states: usize, options: &TableOptions) -> Result<Batch> {
    let error = |problem: String| Error::content(file, Place::File, problem);
    let damaged = |cause: io::Error| error(format!("the array is cut short or damaged ({cause}); save it again"));
    let names_coordinates = options.coordinates.as_ref().is_some_and(|at| !at.columns().is_empty());
    if options.by.is_some() || !options.keep.is_empty() || options.column.is_some() || names_coordinates {
        return Err(error("an array has no named columns for --by, --keep, --column or --at; leave these out".into()));
    }
    let mut bytes = BufReader::new(bytes);
    let header = read_header(&mut bytes).map_err(damaged)?;
    let (sequences, steps) = match header.shape[..] {
        [steps, width] if width == states && steps > 0 => (1, steps),
        [sequences, steps, width] if width == states && sequences > 0 && steps > 0 => (sequences, steps),
        ref shape => {
            return Err(error(format!(
                "the array's shape is {shape:?}; save steps × {states} states, or sequences × steps × {states} states"
            )));
        }
    };
    let count = sequences.saturating_mul(steps).saturating_mul(states);
    let logs = match header.descr.as_str().unwrap_or("records") {
        "<f8" => read_numbers(&mut bytes, count, f64::from_le_bytes),
        ">f8" => read_numbers(&mut bytes, count, f64::from_be_bytes),
        "<f4" => read_numbers(&mut bytes, count, |bytes| f32::from_le_bytes(bytes).into()),
        ">f4" => read_numbers(&mut bytes, count, |bytes| f32::from_be_bytes(bytes).into()),
        other => return Err(error(format!("the array holds {}; save it as float64 or float32", quoted(other)))),
    };
    let mut logs = logs.map_err(damaged)?;
    if !bytes.fill_buf().map_err(damaged)?.is_empty() {
        return Err(error("more follows the array; save one array in a file".to_owned()));
    }
    if header.fortran_order {
        logs = in_row_order(&logs, [sequences, steps, states]);
    }

    let has_sequences = header.shape.len() == 3;
    for (row, logs) in logs.chunks_exact_mut(states).enumerate() {
        check_logs(logs).map_err(|(column, problem)| {
            let sequence = if has_sequences { format!("sequence {}, ", row / steps + 1) } else { String::new() };
            error(format!("{sequence}row {}, column {}: {problem}", row % steps + 1, column + 1))
        })?;
    }
    let name = options.sequence.clone().unwrap_or_else(|| stem(file));
    let mut batch = Batch::new(Format::Table, Vec::new(), 0);
    for number in 1..=sequences {
        batch.push_whole(&if has_sequences { format!("{name}:{number}") } else { name.clone() }, 0, steps);
    }
    batch.files.push((0, file.to_owned()));
    batch.coordinates.clone_from(&options.coordinates);
    batch.check_bins()?;
    batch.logs = logs;
    Ok(batch)
}

fn read_header(bytes: &mut impl Read) -> io::Result<Header> {
    let mut opening = [0; 8];
    bytes.read_exact(&mut opening)?;
    // Version 1 gives the length in two bytes, and later ones in four.
    let mut length = [0; 4];
    bytes.read_exact(&mut length[..if opening[MAGIC.len()] == 1 { 2 } else { 4 }])?;
    let length = u32::from_le_bytes(length);
    let not_a_matrix = || io::Error::other("its header is not that of a plain matrix");
    if !opening.starts_with(MAGIC) || length > LONGEST_HEADER {
        return Err(not_a_matrix());
    }
    let mut text = vec![0; length as usize];
    bytes.read_exact(&mut text)?;

    let mut json = String::from_utf8_lossy(&text).into_owned();
    let replacements = [(" ", ""), ("'", "\""), ("(", "["), (")", "]"), (",]", "]"), (",}", "}")];
    for (python, replacement) in replacements.into_iter().chain([("True", "true"), ("False", "false")]) {
        json = json.replace(python, replacement);
    }
    serde_json::from_str(&json).map_err(|_| not_a_matrix())
}

/// Memory grows with the numbers that are there, so a false shape costs none.
fn read_numbers<const SIZE: usize>(
    bytes: &mut impl Read,
    count: usize,
    convert: impl Fn([u8; SIZE]) -> f64,
) -> io::Result<Vec<f64>> {
    let mut numbers = Vec::new();
    let mut buffer = [[0; SIZE]; 1024];
    while numbers.len() < count {
        let wanted = buffer.len().min(count - numbers.len());
        bytes.read_exact(buffer[..wanted].as_flattened_mut())?;
        numbers.try_reserve(wanted)?;
        numbers.extend(buffer[..wanted].iter().copied().map(&convert));
    }
    Ok(numbers)
}

/// From Fortran's order, in which the first index varies fastest.
fn in_row_order(logs: &[f64], [sequences, steps, states]: [usize; 3]) -> Vec<f64> {
    let mut ordered = Vec::with_capacity(logs.len());
    for sequence in 0..sequences {
        for step in 0..steps {
            ordered.extend((0..states).map(|state| logs[sequence + sequences * (step + steps * state)]));
        }
    }
    ordered
}
