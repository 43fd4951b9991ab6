//! Reading parameters, with the checks of their shapes and values.

use std::sync::Arc;

use super::array::Array;
use super::keys::{Centres, Parameter, Parameters};
use super::probabilities::{ROUNDED, Rescaler};
use crate::data::Alphabet;
use crate::error::{Error, Note, Result, shown};
use crate::limits;

/// Hands a [`Family`](crate::Family) its parameters. Its errors name the part, the key and the state.
#[derive(Debug)]
pub struct Reader<'a> {
    pub(crate) parameters: &'a mut Parameters,
    pub(crate) states: &'a [String],
    /// The part's index among the model's emissions; none for the chain's own keys.
    pub(crate) part: Option<usize>,
    pub(crate) centres: &'a Centres,
    pub(crate) notes: &'a mut Vec<Note>,
    /// The alphabet that these parameters had when they were last read.
    pub(crate) alphabet: Option<&'a Arc<Alphabet>>,
}

pub(crate) fn place(part: Option<usize>, key: &str, state: Option<&String>) -> String {
    let part = part.map(|part| format!("emissions[{part}].")).unwrap_or_default();
    format!("{part}{key}{}", state.map(|state| format!(", state {state:?}")).unwrap_or_default())
}

/// A number as a name. Integers are written several times as fast as floats, and an alphabet may have thousands.
fn digits(value: f64) -> String {
    let whole = value as u32;
    if f64::from(whole).to_bits() == value.to_bits() { whole.to_string() } else { value.to_string() }
}

impl Reader<'_> {
    /// The number of states.
    pub fn states(&self) -> usize {
        self.states.len()
    }

    /// The keys as they were given.
    pub fn given(&self) -> Parameters {
        self.parameters.clone()
    }

    /// A parameter that has the numbers `row`, of the shape `inner`, in every state.
    pub fn in_every_state(&self, inner: &[usize], row: &[f64]) -> Parameter {
        Parameter::Numbers(Array::from_shape(&[&[self.states()], inner].concat(), row.repeat(self.states())))
    }

    /// Whether a key is given.
    pub fn has(&self, key: &str) -> bool {
        self.parameters.get(key).is_some()
    }

    /// An error about a key, and perhaps about one state's values under it.
    pub fn error(&self, key: &str, state: Option<usize>, cause: impl Into<String>) -> Error {
        Error::parameter(place(self.part, key, state.and_then(|state| self.states.get(state))), cause)
    }

    fn array(&self, key: &str) -> Result<&Array> {
        let cause = if self.has(key) { "this must hold numbers" } else { "this key is missing" };
        let array = self.parameters.numbers(key).ok_or_else(|| self.error(key, None, cause))?;
        match array.ragged {
            Some(state) => Err(self.error(key, Some(state), "rows differ in length; give every state the same shape")),
            None if array.values.len() > limits::CELLS => {
                Err(self.error(key, None, format!("more than the limit of {} numbers", limits::CELLS)))
            }
            None => Ok(array),
        }
    }

    /// The length of a key's numbers along one index, where index 0 is the state. An absent index has length 1.
    pub fn length(&self, key: &str, index: usize) -> Result<usize> {
        match self.array(key)?.shape.get(index).copied().unwrap_or(1) {
            length @ 1..=limits::COLUMNS => Ok(length),
            length => Err(self.error(key, None, format!("a row needs 1 to {} values, not {length}", limits::COLUMNS))),
        }
    }

    /// Checks that a key holds, for each state, numbers of the shape `inner`, whose indices are named for messages.
    fn shape(&mut self, key: &str, inner: &[(usize, &str)]) -> Result<&mut Array> {
        self.whole_shape(key, &[&[(self.states(), "states")], inner].concat())
    }

    fn whole_shape(&mut self, key: &str, indices: &[(usize, &str)]) -> Result<&mut Array> {
        let shape: Vec<usize> = indices.iter().map(|index| index.0).collect();
        self.array(key)?;
        let (part, array) = (self.part, self.parameters.numbers_mut(key).expect("the key holds numbers"));
        if array.reshape(&shape) {
            return Ok(array);
        }
        let wanted: Vec<String> = indices.iter().map(|(length, name)| format!("{length} ({name})")).collect();
        let found: Vec<String> = array.shape.iter().map(usize::to_string).collect();
        let found = if found.is_empty() { "a single one".to_owned() } else { found.join(" × ") };
        let wanted =
            if wanted.is_empty() { "one number".to_owned() } else { format!("{} numbers", wanted.join(" × ")) };
        Err(Error::parameter(place(part, key, None), format!("this needs {wanted}, not {found}")))
    }

    /// Finite numbers: for each state, an array whose indices have the given lengths and names.
    pub fn numbers(&mut self, key: &str, inner: &[(usize, &str)]) -> Result<Vec<f64>> {
        let values = self.shape(key, inner)?.values.clone();
        match values.iter().position(|value| !value.is_finite()) {
            None => Ok(values),
            Some(at) => {
                let cause = format!("{} is not a finite number", shown(values[at]));
                Err(self.error(key, Some(at / (values.len() / self.states())), cause))
            }
        }
    }

    /// Finite numbers that hold for all states, in an array whose indices have the given lengths and names.
    pub fn common_numbers(&mut self, key: &str, indices: &[(usize, &str)]) -> Result<Vec<f64>> {
        let array = self.whole_shape(key, indices)?;
        array.is_common = true;
        let values = array.values.clone();
        match values.iter().find(|value| !value.is_finite()) {
            None => Ok(values),
            Some(&value) => Err(self.error(key, None, format!("{} is not a finite number", shown(value)))),
        }
    }

    /// As [`Reader::common_numbers`], for one row of probabilities that sum to 1. A rounded row is rescaled.
    pub fn common_distribution(&mut self, key: &str, length: (usize, &str)) -> Result<Vec<f64>> {
        let mut values = self.common_numbers(key, &[length])?;
        let mut rescaler = Rescaler::default();
        rescaler.rescale(&mut values, ROUNDED, || place(self.part, key, None))?;
        self.notes.extend(rescaler.note());
        self.whole_shape(key, &[length])?.values.clone_from(&values);
        Ok(values)
    }

    /// As [`Reader::numbers`], for probabilities that sum to 1 along the last index. Rounded rows are rescaled.
    pub fn distributions(&mut self, key: &str, inner: &[(usize, &str)]) -> Result<Vec<f64>> {
        self.distributions_in_place(key, inner).map(<[f64]>::to_vec)
    }

    /// [`Reader::distributions`] without a copy.
    pub(crate) fn distributions_in_place(&mut self, key: &str, inner: &[(usize, &str)]) -> Result<&[f64]> {
        let (part, states) = (self.part, self.states);
        let array = self.shape(key, inner)?;
        let length = array.shape.last().copied().unwrap_or(1).max(1);
        let rows = array.row_length() / length;
        let mut rescaler = Rescaler::default();
        for (at, row) in array.values.chunks_mut(length).enumerate() {
            rescaler.rescale(row, ROUNDED, || match inner {
                [] => place(part, key, None),
                [_] => place(part, key, states.get(at)),
                _ => format!("{}, row {}", place(part, key, states.get(at / rows)), at % rows + 1),
            })?;
        }
        self.notes.extend(rescaler.note());
        Ok(&self.array(key)?.values)
    }

    /// A whole number from 0 to `most`, if the key is given.
    pub fn count(&self, key: &str, most: usize) -> Result<Option<usize>> {
        let Some(parameter) = self.parameters.get(key) else { return Ok(None) };
        match parameter {
            Parameter::Numbers(Array { shape, values, ragged: None, .. })
                if shape.is_empty() && values[0].fract() == 0.0 && (0.0..=most as f64).contains(&values[0]) =>
            {
                Ok(Some(values[0] as usize))
            }
            _ => Err(self.error(key, None, format!("this must be a whole number from 0 to the limit of {most}"))),
        }
    }

    /// Whether a key is given as true.
    pub fn flag(&self, key: &str) -> Result<bool> {
        match self.parameters.get(key) {
            None => Ok(false),
            Some(Parameter::Flag(flag)) => Ok(*flag),
            Some(_) => Err(self.error(key, None, "this must be true or false, with no quotes")),
        }
    }

    /// A name, if the key is given. A number stands for its digits.
    pub fn word(&mut self, key: &str) -> Result<Option<String>> {
        let Some(parameter) = self.parameters.get_mut(key) else { return Ok(None) };
        match parameter {
            Parameter::Word(word) => Ok(Some(word.clone())),
            Parameter::Numbers(Array { shape, values, ragged: None, .. }) if shape.is_empty() => {
                *parameter = Parameter::Word(values[0].to_string());
                self.word(key)
            }
            _ => Err(self.error(key, None, "this must be one name")),
        }
    }

    /// A list of names. Numbers stand for their digits.
    pub fn words(&mut self, key: &str) -> Result<Arc<[String]>> {
        let Some(parameter) = self.parameters.get_mut(key) else {
            return Err(self.error(key, None, "this key is missing"));
        };
        match parameter {
            Parameter::Words(words) => Ok(words.clone()),
            Parameter::Numbers(Array { shape, values, ragged: None, .. }) if shape.len() == 1 => {
                *parameter = Parameter::Words(values.iter().copied().map(digits).collect());
                self.words(key)
            }
            _ => Err(self.error(key, None, "this must be a list of names")),
        }
    }
}
