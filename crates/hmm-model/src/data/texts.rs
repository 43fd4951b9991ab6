//! Many strings in one allocation.

use std::hash::BuildHasher;
use std::ops::Index;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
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
    /// Each string's number, with the hash that places it. Growing the table then reads no string.
    numbers: HashTable<(u32, u32)>,
}

impl Numbering {
    /// With room for so many `strings`.
    pub fn with_capacity(strings: usize) -> Self {
        Self { texts: Texts::default(), numbers: HashTable::with_capacity(strings) }
    }

    /// The number of a string. A new one gets the next.
    #[inline]
    pub fn number(&mut self, text: &str) -> u32 {
        let hash = short_hash(text);
        let is_same = |&(number, other): &(u32, u32)| other == hash && &self.texts[number as usize] == text;
        match self.numbers.entry(spread(hash), is_same, |entry| spread(entry.1)) {
            Entry::Occupied(known) => known.get().0,
            Entry::Vacant(slot) => {
                let number = self.texts.len() as u32;
                slot.insert((number, hash));
                self.texts.push(text);
                number
            }
        }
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

#[inline]
fn short_hash(text: &str) -> u32 {
    FxBuildHasher.hash_one(text) as u32
}

/// The table reads both the lowest and the highest bits of a hash.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
