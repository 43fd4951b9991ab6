//! Many strings in one allocation.

use std::hash::BuildHasher;
use std::ops::Index;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// A list of strings that lie one after another. Making and dropping it costs far less than a `Vec<String>` does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Texts {
    text: String,
    ends: Vec<usize>,
}

impl Texts {
    /// Appends a string.
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.ends.push(self.text.len());
    }

    /// The string at `index`, if there is one.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&str> {
        (index < self.len()).then(|| &self[index])
    }

    /// The number of strings.
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there is no string.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The strings in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|index| &self[index])
    }
}

impl Index<usize> for Texts {
    type Output = str;

    #[inline]
    fn index(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[index]]
    }
}

impl<S: AsRef<str>> FromIterator<S> for Texts {
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Self {
        let mut texts = Self::default();
        strings.into_iter().for_each(|text| texts.push(text.as_ref()));
        texts
    }
}

/// Numbers distinct strings as they first appear.
#[derive(Clone, Debug, Default)]
pub struct Numbering {
    texts: Texts,
    /// Each string's [key](key_of) and number. Growing the table reads no string, and nor does finding a short one.
    numbers: HashTable<(u64, u32)>,
}

impl Numbering {
    /// With room for so many `strings`.
    pub fn with_capacity(strings: usize) -> Self {
        Self { texts: Texts::default(), numbers: HashTable::with_capacity(strings) }
    }

    /// The number of a string. A new one gets the next.
    #[inline(always)]
    pub fn number(&mut self, text: &str) -> u32 {
        let key = key_of(text);
        let is_same =
            |&(other, number): &(u64, u32)| other == key && (key < HASHED || &self.texts[number as usize] == text);
        match self.numbers.find(FxBuildHasher.hash_one(key), is_same) {
            Some(&(_, number)) => number,
            None => self.add(key, text),
        }
    }

    #[inline(never)]
    fn add(&mut self, key: u64, text: &str) -> u32 {
        let number = self.texts.len() as u32;
        self.numbers.insert_unique(FxBuildHasher.hash_one(key), (key, number), |entry| FxBuildHasher.hash_one(entry.0));
        self.texts.push(text);
        number
    }

    /// The strings, in the order of their numbers.
    pub fn texts(&self) -> &Texts {
        &self.texts
    }

    /// Gives up the strings.
    pub fn into_texts(self) -> Texts {
        self.texts
    }
}

/// The bit of a key that is only a hash.
const HASHED: u64 = 1 << 63;

/// A string of up to seven bytes as those bytes and its length, or a longer one's hash.
#[inline(always)]
fn key_of(text: &str) -> u64 {
    let (bytes, length) = (text.as_bytes(), text.len());
    // Pieces that overlap take no loop.
    let packed = match (bytes.first_chunk(), bytes.last_chunk()) {
        _ if length > 7 => return FxBuildHasher.hash_one(text) | HASHED,
        (Some(&first), Some(&last)) => {
            u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (length - 4))
        }
        _ if length > 0 => u64::from_le_bytes([bytes[0], bytes[length / 2], bytes[length - 1], 0, 0, 0, 0, 0]),
        _ => 0,
    };
    packed | (length as u64) << 56
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Numbering;

    proptest! {
        #[test]
        fn strings_are_numbered_as_they_first_appear(strings in prop::collection::vec("[\0ab]{0,10}", 0..400)) {
            let (mut numbering, mut seen) = (Numbering::default(), Vec::new());
            for text in &strings {
                if !seen.contains(&text.as_str()) {
                    seen.push(text.as_str());
                }
                prop_assert_eq!(seen[numbering.number(text) as usize], text);
            }
            prop_assert!(numbering.texts().iter().eq(seen));
        }
    }
}
