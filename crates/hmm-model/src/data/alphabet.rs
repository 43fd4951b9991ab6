//! The symbols of a categorical column, and the codes that stand for them.
//!
//! A symbol's code is its index. The *special* codes count down from the largest integer: first the missing
//! value, then the ambiguity letters. A code just past the last symbol is therefore an error, and adding the
//! number of special codes, with wrap-around, turns every valid code into a small table index, its *digit*.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::sequence::Column;
use super::spelling::{self, codes_by_value};
use crate::error::{Error, Result, suggestion};
use crate::limits;

const BASES: &str = "ACGT";
const AMINO_ACIDS: &str = "ACDEFGHIKLMNPQRSTVWY";
/// Each ambiguity letter, followed by the letters that it stands for.
const AMBIGUOUS_BASES: &[&str] = &["RAG", "YCT", "SCG", "WAT", "KGT", "MAC", "BCGT", "DAGT", "HACT", "VACG"];
const AMBIGUOUS_AMINO_ACIDS: &[&str] = &["BDN", "ZEQ", "JIL"];

/// A list of distinct symbols.
#[derive(Clone, Debug, PartialEq)]
pub struct Alphabet {
    symbols: Arc<[String]>,
    codes: Arc<Index>,
    unknown: Option<u32>,
    /// The symbols that each special code stands for, from the missing value downwards.
    specials: Vec<Vec<u32>>,
    letters: [u8; 256],
    dna: bool,
    /// Whether the columns are the rows of an alignment, whose cells in a table are read as letters too.
    is_aligned: bool,
    /// The code of each value, if the symbols are numbers or truth values. It may leave out `whole_values`.
    values: Arc<FxHashMap<u64, u32>>,
    /// The codes of the values 0, 1, 2 and so on, as far as that table stays small. The last is [`NO_CODE`].
    whole_values: Arc<[u32]>,
    /// Whether the symbols are 0, 1, 2 and so on, so that each is its own code.
    counts_from_zero: bool,
}

/// The codes of some symbols, by the symbols' hashes. It holds no copy of them, as a vocabulary may be large.
#[derive(Debug)]
struct Index(HashTable<u32>);

impl Index {
    /// An error is a symbol that is listed twice.
    fn new(symbols: &[String]) -> std::result::Result<Self, &str> {
        let mut codes = HashTable::with_capacity(symbols.len());
        let hash = |code: &u32| FxBuildHasher.hash_one(symbols[*code as usize].as_str());
        for (code, symbol) in (0..).zip(symbols) {
            match codes.entry(hash(&code), |other| symbols[*other as usize] == *symbol, hash) {
                Entry::Occupied(_) => return Err(symbol),
                Entry::Vacant(slot) => slot.insert(code),
            };
        }
        Ok(Self(codes))
    }

    #[inline]
    fn find(&self, symbols: &[String], word: &str) -> Option<u32> {
        self.0.find(FxBuildHasher.hash_one(word), |code| symbols[*code as usize] == word).copied()
    }
}

/// An index follows from the symbols, which alphabets compare.
impl PartialEq for Index {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Stands for a value that is no symbol. It is neither the code of a symbol nor a special one.
pub(crate) const NO_CODE: u32 = 1 << 31;

/// See [`Alphabet::codes_of_whole_values`].
fn tabulate_whole_values(codes: &FxHashMap<u64, u32>) -> Arc<[u32]> {
    let most = 4 * codes.len() + 256;
    let whole = codes.iter().filter_map(|(&bits, &code)| {
        let value = f64::from_bits(bits);
        (value as usize as f64 == value && (value as usize) < most).then_some((value as usize, code))
    });
    let mut table = vec![NO_CODE; whole.clone().map(|(value, _)| value + 2).max().unwrap_or(1)];
    whole.for_each(|(value, code)| table[value] = code);
    table.into()
}

impl Alphabet {
    /// The code of a missing value, of N and X in DNA, and of X in protein.
    pub const MISSING: u32 = u32::MAX;
    /// [`Alphabet::MISSING`] among byte codes.
    pub const MISSING_BYTE: u8 = u8::MAX;
    /// What [`Alphabet::letter_codes`] holds for a letter that cannot be read. Byte codes serve alphabets
    /// of up to this many symbols.
    pub const NO_LETTER: u8 = 224;

    /// From distinct symbols. `unknown` names the one that stands for every symbol not listed.
    pub fn new<S: AsRef<str>>(symbols: impl IntoIterator<Item = S>, unknown: Option<&str>) -> Result<Self> {
        let symbols = symbols.into_iter().map(|symbol| symbol.as_ref().to_owned()).collect();
        Self::checked(symbols, unknown).map_err(|(key, cause)| Error::parameter(key, cause))
    }

    /// The alphabet of a column's distinct words, sorted. If all are numbers or truth values, they go by value, and
    /// `3.0` and `3` are one symbol.
    pub fn of_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        Self::new(spelling::symbols_of(words), None)
    }

    /// Whether a word spells a missing value, as one of those that pandas reads by default.
    #[inline]
    pub fn is_missing(word: &str) -> bool {
        spelling::is_missing(word)
    }

    /// The number that a word spells, where true is 1 and false is 0. A code such as `007` has none.
    pub fn value_of(word: &str) -> Option<f64> {
        spelling::value_of(word)
    }

    /// A, C, G and T.
    pub fn dna() -> Self {
        Self::of_letters(BASES)
    }

    /// The 20 amino acids, in alphabetical order of their letters.
    pub fn protein() -> Self {
        Self::of_letters(AMINO_ACIDS)
    }

    /// DNA or protein, if letters that occur so often look like one of them. Case is ignored.
    pub fn of_letter_counts(counts: &[usize; 256]) -> Option<Self> {
        let of_letter = |letter: u8| match letter.is_ascii_uppercase() {
            true => counts[usize::from(letter)] + counts[usize::from(letter.to_ascii_lowercase())],
            false => counts[usize::from(letter)],
        };
        let count = |set: &[u8]| set.iter().copied().map(of_letter).sum::<usize>();
        let all: usize = counts[usize::from(b'!')..=usize::from(b'~')].iter().sum();
        let seen: Vec<u8> = (b'A'..=b'Z').filter(|&letter| of_letter(letter) > 0).collect();
        let plain = count(b"ACGTUN");
        let bases_seen = [&b"A"[..], b"C", b"G", b"TU"].into_iter().filter(|base| count(base) > 0).count();
        // A third of a protein's letters are no IUPAC code, but a small alphabet such as H and T may have only those.
        let are_all_codes = seen.iter().all(|letter| b"ACGTUNXRYSWKMBDHV".contains(letter));
        let is_ambiguous_dna = are_all_codes && (bases_seen == 4 || bases_seen == 3 && 2 * plain >= all);
        // A stray letter in DNA is an error, not a new symbol.
        let is_plain_dna = plain * 10 >= all * 9;
        if is_plain_dna || is_ambiguous_dna { Some(Self::dna()) } else { (seen.len() > 10).then(Self::protein) }
    }

    /// DNA or protein for a string that may be any text. So it must be letters alone, and for a protein capitals.
    pub(crate) fn of_text(letters: &[u8]) -> Option<Self> {
        let mut counts = [0; 256];
        letters.iter().for_each(|&letter| counts[usize::from(letter)] += 1);
        let are_all = |test: fn(&u8) -> bool| (0..=u8::MAX).all(|byte| test(&byte) || counts[usize::from(byte)] == 0);
        let alphabet = Self::of_letter_counts(&counts).filter(|_| are_all(u8::is_ascii_alphabetic))?;
        (alphabet.is_dna() || are_all(u8::is_ascii_uppercase)).then_some(alphabet)
    }

    fn of_letters(letters: &str) -> Self {
        Self::new(letters.chars().map(String::from), None).expect("the letters are distinct")
    }

    /// An error is the key at fault and the cause.
    pub(crate) fn checked(
        symbols: Arc<[String]>,
        unknown: Option<&str>,
    ) -> std::result::Result<Self, (&'static str, String)> {
        if !(1..=limits::SYMBOLS).contains(&symbols.len()) {
            return Err(("symbols", format!("give 1 to {} symbols, not {}", limits::SYMBOLS, symbols.len())));
        }
        let codes = Index::new(&symbols).map_err(|symbol| ("symbols", format!("{symbol:?} is listed twice")))?;
        let absent = |name| ("unknown", format!("{name:?} is not among the symbols; {}", suggestion(name, &symbols)));
        let unknown = unknown.map(|name| codes.find(&symbols, name).ok_or_else(|| absent(name))).transpose()?;
        // Hashing the values of a large alphabet takes long, and those that are their own codes need none.
        let are_own_codes = (0..).zip(symbols.iter()).all(|(code, symbol)| spelling::is_digits_of(code, symbol));
        let values = if are_own_codes { FxHashMap::default() } else { codes_by_value(&symbols, unknown) };
        let own_codes = || 0..symbols.len() as u32;
        let whole_values =
            if are_own_codes { own_codes().chain([NO_CODE]).collect() } else { tabulate_whole_values(&values) };
        let counts_from_zero = whole_values.starts_with(&own_codes().collect::<Vec<_>>());
        let mut alphabet = Self {
            symbols,
            codes: codes.into(),
            unknown,
            specials: vec![Vec::new()],
            letters: [Self::NO_LETTER; 256],
            dna: false,
            is_aligned: false,
            whole_values,
            counts_from_zero,
            values: values.into(),
        };
        if alphabet.fits_bytes() {
            alphabet.assign_letters();
        }
        Ok(alphabet)
    }

    /// Whether it was made of this very list, and this unknown symbol.
    pub(crate) fn is_made_of(&self, symbols: &Arc<[String]>, unknown: Option<&str>) -> bool {
        Arc::ptr_eq(&self.symbols, symbols) && self.unknown.map(|code| &*symbols[code as usize]) == unknown
    }

    /// The alphabet for the rows of an alignment, in which a gap is a missing value.
    pub(crate) fn aligned(mut self) -> Self {
        for gap in
            b"-.?".map(usize::from).into_iter().filter(|&gap| self.letters[gap] == Self::NO_LETTER).collect::<Vec<_>>()
        {
            self.letters[gap] = Self::MISSING_BYTE;
        }
        Self { is_aligned: true, ..self }
    }

    /// Gives a letter a special code that stands for no symbol, as `*` for the stop in a protein does.
    pub(crate) fn read_as_no_symbol(&mut self, letter: u8) {
        self.letters[usize::from(letter)] = Self::MISSING_BYTE - self.specials.len() as u8;
        self.specials.push(Vec::new());
    }

    /// Reads a letter, in either case, as another.
    pub(crate) fn read_as(&mut self, letter: u8, other: u8) {
        for letter in [letter.to_ascii_uppercase(), letter.to_ascii_lowercase()] {
            self.letters[usize::from(letter)] = self.letters[usize::from(other)];
        }
    }

    /// Whether these are the letters of an alignment, so that a FASTA file gives a column for each of its records.
    pub fn is_aligned(&self) -> bool {
        self.is_aligned
    }

    fn assign_letters(&mut self) {
        let letters = &mut self.letters;
        let assign = |letters: &mut [u8; 256], letter: u8, code: u8| {
            letters[usize::from(letter.to_ascii_uppercase())] = code;
            letters[usize::from(letter.to_ascii_lowercase())] = code;
        };
        let single = (0..).zip(self.symbols.iter()).filter(|(_, symbol)| symbol.len() == 1);
        single.clone().for_each(|(code, symbol)| assign(letters, symbol.as_bytes()[0], code));
        // An alphabet that lists both cases of a letter tells them apart.
        single.for_each(|(code, symbol)| letters[usize::from(symbol.as_bytes()[0])] = code);

        let code = |letters: &[u8; 256], letter: u8| letters[usize::from(letter)];
        let is =
            |set: &str| set.len() == self.symbols.len() && set.bytes().all(|l| code(letters, l) != Self::NO_LETTER);
        self.dna = is(BASES) || is("ACGU");
        let (ambiguous, missing) = match (self.dna, is(AMINO_ACIDS)) {
            (true, _) => (AMBIGUOUS_BASES, "NX"),
            (_, true) => (AMBIGUOUS_AMINO_ACIDS, "XUO"),
            _ => (&[][..], ""),
        };
        if self.dna {
            let thymine = code(letters, b'T').min(code(letters, b'U'));
            "TU".bytes().for_each(|letter| assign(letters, letter, thymine));
        }
        missing.bytes().for_each(|letter| assign(letters, letter, Self::MISSING_BYTE));
        for entry in ambiguous {
            assign(letters, entry.as_bytes()[0], Self::MISSING_BYTE - self.specials.len() as u8);
            self.specials.push(entry.bytes().skip(1).map(|letter| code(letters, letter).into()).collect());
        }
        if let Some(unknown) = self.unknown {
            let printable = letters[usize::from(b'!')..=usize::from(b'~')].iter_mut();
            printable.filter(|code| **code == Self::NO_LETTER).for_each(|code| *code = unknown as u8);
        }
    }

    /// The symbols, in the order of their codes.
    #[inline]
    pub fn symbols(&self) -> &[String] {
        &self.symbols
    }

    /// The code of the symbol that stands for all that are not listed.
    pub fn unknown(&self) -> Option<u32> {
        self.unknown
    }

    /// The symbols, apart from the one that stands for all others.
    pub fn listed_symbols(&self) -> impl Iterator<Item = &str> {
        (0..).zip(self.symbols.iter()).filter(|(code, _)| Some(*code) != self.unknown).map(|(_, symbol)| &**symbol)
    }

    /// Whether [`Column::Letters`] can spell every listed symbol.
    pub fn is_of_letters(&self) -> bool {
        self.fits_bytes() && self.listed_symbols().all(|symbol| symbol.len() == 1)
    }

    /// Whether the symbols are A, C, G and T (or U), in any order.
    pub fn is_dna(&self) -> bool {
        self.dna
    }

    /// Whether [`Column::ByteCodes`] and [`Column::Letters`] can hold this alphabet.
    #[inline]
    pub fn fits_bytes(&self) -> bool {
        self.symbols.len() <= usize::from(Self::NO_LETTER)
    }

    /// The byte code of each letter, or [`Alphabet::NO_LETTER`]. Case is ignored, and DNA and protein have
    /// their ambiguity letters.
    pub fn letter_codes(&self) -> &[u8; 256] {
        &self.letters
    }

    /// The code of a word that is exactly one of the symbols.
    pub fn listed(&self, word: &str) -> Option<u32> {
        self.codes.find(&self.symbols, word)
    }

    /// The code of a table's cell: its symbol, or else [`Alphabet::MISSING`] for a word that
    /// [is missing](Self::is_missing), or else the unknown symbol. Where all symbols are numbers or truth values,
    /// they also match [by value](Self::value_of): `3.0` is `3`, and `TRUE` is `true`.
    pub fn code(&self, word: &str) -> Option<u32> {
        self.listed(word)
            .or_else(|| Self::is_missing(word).then_some(Self::MISSING))
            .or_else(|| self.code_of_value(Self::value_of(word)?))
            .or_else(|| self.letter(word).filter(|_| self.is_aligned))
            .or(self.unknown)
    }

    /// The code of the symbol with this value, where all symbols are numbers or truth values.
    #[inline]
    pub(crate) fn code_of_value(&self, value: f64) -> Option<u32> {
        let whole = Some(value as u32).filter(|&whole| f64::from(whole).to_bits() == value.to_bits());
        whole.and_then(|whole| self.code_of_whole_value(whole)).or_else(|| self.values.get(&value.to_bits()).copied())
    }

    /// The codes of the values 0, 1, 2 and so on, with [`NO_CODE`] for those that are no symbols and as the last entry.
    /// Looking a value up here is many times as fast as hashing it.
    #[inline]
    pub(crate) fn codes_of_whole_values(&self) -> &[u32] {
        &self.whole_values
    }

    /// Whether the symbols are 0, 1, 2 and so on.
    #[inline]
    pub(crate) fn counts_from_zero(&self) -> bool {
        self.counts_from_zero
    }

    /// The code of the symbol with a small whole value, where all symbols are numbers or truth values.
    #[inline]
    pub fn code_of_whole_value(&self, value: u32) -> Option<u32> {
        self.whole_values.get(value as usize).copied().filter(|&code| code != NO_CODE)
    }

    /// The code of a word of one letter, as [`Alphabet::letter_codes`] has it.
    pub(crate) fn letter(&self, word: &str) -> Option<u32> {
        let &[letter] = word.as_bytes() else { return None };
        match self.letters[usize::from(letter)] {
            Self::NO_LETTER => None,
            // Ambiguous and missing values count down from the largest code, in either width.
            code if code > Self::NO_LETTER => Some(code as i8 as u32),
            code => Some(code.into()),
        }
    }

    /// The [`code`](Self::code) of each word.
    pub fn encode<S: AsRef<str>>(&self, words: impl IntoIterator<Item = S>) -> Result<Vec<u32>> {
        let code = |(word, position): (S, usize)| {
            let refused = || Error::Observation { position, column: None, cause: self.refusal(word.as_ref()) };
            self.code(word.as_ref()).ok_or_else(refused)
        };
        words.into_iter().zip(1..).map(code).collect()
    }

    /// Why a word has no code, for a message.
    pub fn refusal(&self, word: &str) -> String {
        format!("{word:?} is not one of the model's symbols; {}", suggestion(word, &self.symbols))
    }

    /// The number of special codes.
    #[inline]
    pub(crate) fn specials(&self) -> usize {
        self.specials.len()
    }

    /// The symbols that an ambiguity letter's code stands for.
    pub(crate) fn members(&self, code: u32) -> &[u32] {
        &self.specials[!code as usize]
    }

    /// Hands `each` a slot and the digit of a value, where the first `specials` special codes have digits.
    /// Any other code gives a number past the last digit.
    #[inline(always)]
    pub(crate) fn for_digits<T>(
        &self,
        column: Column<'_>,
        specials: usize,
        slots: impl Iterator<Item = T>,
        mut each: impl FnMut(T, u32),
    ) {
        let narrow = |code: u8| u32::from(code.wrapping_add(specials as u8));
        let wide = |code: u32| code.wrapping_add(specials as u32);
        match column {
            Column::Letters(values) => {
                slots.zip(values).for_each(|(slot, &letter)| each(slot, narrow(self.letters[usize::from(letter)])));
            }
            Column::ByteCodes(values) => slots.zip(values).for_each(|(slot, &code)| each(slot, narrow(code))),
            Column::Codes(values) => slots.zip(values).for_each(|(slot, &code)| each(slot, wide(code))),
            Column::Words(values) => {
                slots.zip(values).for_each(|(slot, word)| each(slot, self.code(word).map_or(u32::MAX, wide)));
            }
            Column::Numbers(_) | Column::Strided(_) => {}
        }
    }

    /// Whether every value is a symbol or one of the first `specials` special codes.
    #[inline(always)]
    pub(crate) fn covers(&self, column: Column<'_>, specials: usize) -> bool {
        let mut largest = 0;
        match column {
            // Staying in bytes checks four times as many values an instruction.
            Column::ByteCodes(codes) => {
                largest = codes.iter().fold(0, |most: u8, code| most.max(code.wrapping_add(specials as u8))).into();
            }
            Column::Codes(codes) if codes.len() > 1 => {
                largest = hmm_vector::fastest(
                    #[inline(always)]
                    || codes.iter().fold(0, |most: u32, code| most.max(code.wrapping_add(specials as u32))),
                );
            }
            _ => self.for_digits(column, specials, 0..column.steps(), |_, digit| largest = digit.max(largest)),
        }
        (largest as usize) < self.symbols.len() + specials
    }
}
