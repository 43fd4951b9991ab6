//! A JSON tree that refuses repeated keys, holds lists of numbers compactly and has a bounded size.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use hmm_model::{Array, Numbers};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use crate::error::quoted;

/// The most bytes that a file, and the tree made from it, may take.
pub(super) const MAX_BYTES: usize = 448 << 20;

/// A value of the model file; see [`model_from_keys`](crate::model_from_keys).
#[derive(Debug)]
pub enum Json {
    /// A number.
    Number(f64),
    /// A string.
    Text(String),
    /// A list of nothing but numbers, or an empty one.
    Numbers(Vec<f64>),
    /// A list of nothing but strings, which a model shares and does not copy. Only a program makes one.
    Names(Arc<[String]>),
    /// Any other list.
    List(Vec<Json>),
    /// Distinct keys with their values.
    Object(Vec<(String, Json)>),
    /// True or false.
    Truth(bool),
    /// Null, which no key takes.
    Null,
}

impl Json {
    pub(super) fn parse(text: &str) -> serde_json::Result<Self> {
        let mut deserializer = serde_json::Deserializer::from_str(text);
        let tree = Budget(&Cell::new(MAX_BYTES)).deserialize(&mut deserializer)?;
        deserializer.end().map(|()| tree)
    }

    /// Text, or a number or truth value as text.
    pub(super) fn name(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::Number(number) => Some(number.to_string()),
            Self::Truth(truth) => Some(truth.to_string()),
            _ => None,
        }
    }

    pub(super) fn names(&self) -> Option<Vec<String>> {
        match self {
            Self::Numbers(numbers) => Some(numbers.iter().map(f64::to_string).collect()),
            Self::Names(names) => Some(names.to_vec()),
            Self::List(items) => items.iter().map(Self::name).collect(),
            _ => None,
        }
    }

    /// Whether this is a number, or lists with only numbers at the bottom.
    pub(super) fn is_numeric(&self) -> bool {
        match self {
            Self::List(items) => items.iter().all(Self::is_numeric),
            other => matches!(other, Self::Number(_) | Self::Numbers(_)),
        }
    }
}

impl Numbers for Json {
    fn append_to(&self, array: &mut Array, depth: usize) -> bool {
        match self {
            Self::Number(number) => number.append_to(array, depth),
            Self::Numbers(numbers) => numbers.append_to(array, depth),
            Self::List(items) => items.append_to(array, depth),
            _ => false,
        }
    }
}

/// Builds a tree, and counts down the bytes that it may still take.
#[derive(Clone, Copy)]
struct Budget<'a>(&'a Cell<usize>);

impl Budget<'_> {
    fn spend<E: Error>(self, bytes: usize) -> Result<(), E> {
        let spent = || E::custom(format!("the model passes the limit of {} MiB", MAX_BYTES >> 20));
        self.0.set(self.0.get().checked_sub(bytes).ok_or_else(spent)?);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Budget<'_> {
    type Value = Json;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Json, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Budget<'_> {
    type Value = Json;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Json, E> {
        Ok(Json::Truth(truth))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(Json::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json, E> {
        Ok(Json::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json, A::Error> {
        let (mut numbers, mut items) = (Vec::new(), Vec::new());
        while let Some(item) = list.next_element_seed(self)? {
            match item {
                Json::Number(number) if items.is_empty() => {
                    self.spend(2 * size_of::<f64>())?;
                    numbers.push(number);
                }
                other => {
                    self.spend((numbers.len() + 1) * 2 * size_of::<Json>())?;
                    items.extend(numbers.drain(..).map(Json::Number).chain([other]));
                }
            }
        }
        numbers.shrink_to_fit();
        Ok(if items.is_empty() { Json::Numbers(numbers) } else { Json::List(items) })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Json, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = object.next_key::<String>()? {
            self.spend(2 * size_of::<Json>())?;
            entries.push((key, object.next_value_seed(self)?));
        }
        let mut keys: Vec<&String> = entries.iter().map(|entry| &entry.0).collect();
        keys.sort_unstable();
        match keys.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(A::Error::custom(format!("the key {} is given twice", quoted(pair[0])))),
            None => Ok(Json::Object(entries)),
        }
    }
}
