//! Profiles in the text format of HMMER 3.
//!
//! After a header come three lines for each node: its match state's letters, its insert state's, and its seven
//! transitions. Every number is the negated natural log of a probability, and `*` is a probability of 0.

use hmm_model::{Alphabet, Model, Profile, ProfileNode, limits};

use crate::error::{Place, Result, quoted};
use crate::input::Input;

/// The file rounds to five decimals. A row further from 1 than this is damaged.
const ROUNDED: f64 = 1e-3;

/// A profile, with what else its file says about it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProfileEntry {
    /// The profile.
    pub profile: Profile,
    /// τ and λ, from the line `STATS LOCAL FORWARD`.
    pub forward_statistics: Option<[f64; 2]>,
}

/// What stands above the line that opens with `HMM`, and that line's letters.
struct Header {
    name: String,
    nodes: usize,
    alphabet: Alphabet,
    forward_statistics: Option<[f64; 2]>,
}

struct Lines {
    input: Input,
}

impl Lines {
    /// The words of the next line that has any.
    fn next(&mut self) -> Result<Option<Vec<String>>> {
        while let Some(line) = self.input.line()? {
            let words: Vec<String> = String::from_utf8_lossy(line).split_whitespace().map(str::to_owned).collect();
            if !words.is_empty() {
                return Ok(Some(words));
            }
        }
        Ok(None)
    }

    fn expect(&mut self, what: &str) -> Result<Vec<String>> {
        let problem = || format!("the file ends where {what} should be; it is cut short, so fetch or build it again");
        self.next()?.ok_or_else(|| self.input.line_error(problem()))
    }

    fn damaged<T>(&self, problem: String) -> Result<T> {
        Err(self.input.line_error(format!("{problem}; the profile is damaged, so fetch or build it again")))
    }

    /// The probabilities that the first `count` of some words stand for.
    fn probabilities(&self, words: &[String], count: usize, what: &str) -> Result<Vec<f64>> {
        if words.len() < count {
            return self.damaged(format!("{what} need {count} numbers, not {}", words.len()));
        }
        let probability = |word: &String| match word.parse::<f64>() {
            _ if word == "*" => Ok(0.0),
            Ok(log) if log >= 0.0 => Ok((-log).exp()),
            _ => self.damaged(format!("{what} have {}, which is not a number from 0 up, or *", quoted(word))),
        };
        words[..count].iter().map(probability).collect()
    }

    fn check_sum(&self, row: &[f64], what: &str) -> Result<()> {
        let sum: f64 = row.iter().sum();
        if (sum - 1.0).abs() <= ROUNDED { Ok(()) } else { self.damaged(format!("{what} sum to {sum:.4}, not 1")) }
    }

    /// The next line, which must be just so many numbers.
    fn row(&mut self, count: usize, what: &str) -> Result<Vec<f64>> {
        let words = self.expect(what)?;
        if words.len() > count {
            return self.damaged(format!("{what} need {count} numbers, not {}", words.len()));
        }
        self.probabilities(&words, count, what)
    }

    /// The transitions of a node, which get its match state's `letters`.
    fn node(&mut self, number: usize, letters: Vec<f64>) -> Result<ProfileNode> {
        let what = format!("the transitions of node {number}");
        let row = self.row(7, &what)?;
        for from_state in [&row[..3], &row[3..5], &row[5..]] {
            self.check_sum(from_state, &what)?;
        }
        Ok(ProfileNode {
            letters,
            from_match: [row[0], row[1], row[2]],
            from_insert: [row[3], row[4]],
            from_delete: [row[5], row[6]],
        })
    }

    /// Reads the header of the next profile, unless the file has ended.
    fn header(&mut self) -> Result<Option<Header>> {
        let Some(first_line) = self.next()? else { return Ok(None) };
        // Files that were joined may each have had a byte-order mark.
        if !first_line[0].trim_start_matches('\u{feff}').starts_with("HMMER3/") {
            return Err(self.input.line_error("this is not the format of HMMER 3; convert it with hmmconvert"));
        }
        let (mut name, mut length, mut forward_statistics) = (None, None, None);
        loop {
            let words = self.expect("the line that opens with HMM")?;
            match (words[0].as_str(), &words[1..]) {
                ("NAME", [word, ..]) => name = Some(word.clone()),
                ("LENG", [word]) => {
                    length = word.parse().ok().filter(|length| (1..=limits::PROFILE_NODES).contains(length))
                }
                ("STATS", [_, kind, numbers @ ..]) if kind == "FORWARD" => {
                    match numbers.iter().map(|word| word.parse().unwrap_or(f64::NAN)).collect::<Vec<_>>()[..] {
                        [tau, lambda] if tau.is_finite() && lambda.is_normal() && lambda > 0.0 => {
                            forward_statistics = Some([tau, lambda]);
                        }
                        _ => return self.damaged("this line needs two numbers, the second above 0".to_owned()),
                    }
                }
                ("HMM", letters) => {
                    let Some((name, nodes)) = name.zip(length) else {
                        let problem = format!(
                            "the header needs a NAME, and a LENG from 1 to the limit of {}",
                            limits::PROFILE_NODES
                        );
                        return Err(self
                            .input
                            .line_error(format!("{problem}; correct it, or build a shorter profile")));
                    };
                    let alphabet = Alphabet::new(letters, None).ok();
                    let Some(alphabet) =
                        alphabet.filter(|alphabet| alphabet.is_dna() || *alphabet == Alphabet::protein())
                    else {
                        return self.damaged("the letters are not those of protein, DNA or RNA".to_owned());
                    };
                    return Ok(Some(Header { name, nodes, alphabet, forward_statistics }));
                }
                _ => {}
            }
        }
    }
}

/// Whether an input that has not been read from is in HMMER's format.
pub fn is_profile_file(input: &Input) -> bool {
    input.buffered().trim_ascii_start().starts_with(b"HMMER")
}

/// Reads every profile of a file.
pub fn read_profiles(input: Input) -> Result<Vec<ProfileEntry>> {
    let mut lines = Lines { input };
    let mut entries = vec![first_entry(&mut lines)?];
    while let Some(header) = lines.header()? {
        entries.push(entry(&mut lines, header)?);
    }
    Ok(entries)
}

/// Reads a file with one profile.
pub fn read_profile(input: Input) -> Result<Profile> {
    let mut lines = Lines { input };
    let entry = first_entry(&mut lines)?;
    if lines.next()?.is_some() {
        let problem = "a second profile begins here, and only a search takes several; take one out with hmmfetch";
        return Err(lines.input.line_error(problem));
    }
    Ok(entry.profile)
}

fn first_entry(lines: &mut Lines) -> Result<ProfileEntry> {
    let header = lines.header()?.ok_or_else(|| lines.input.error(Place::File, "the file is empty; give a profile"))?;
    entry(lines, header)
}

/// Reads a profile from below its header to its `//`.
fn entry(lines: &mut Lines, header: Header) -> Result<ProfileEntry> {
    let Header { name, nodes: length, alphabet, forward_statistics } = header;
    let symbols = alphabet.symbols().len();
    lines.expect("the names of the transitions")?;
    // The composition may be left out. Inserts emit the background, whatever the file says.
    if lines.expect("the first inserts")?[0] == "COMPO" {
        lines.row(symbols, "the first inserts")?;
    }
    let [to_match, to_insert, _] = lines.node(0, Vec::new())?.from_match;
    let mut nodes = Vec::new();
    for number in 1..=length {
        let what = format!("the letters of node {number}");
        let words = lines.expect(&what)?;
        if words[0] != number.to_string() {
            return lines
                .damaged(format!("node {number} of {length} is due, but the line opens with {}", quoted(&words[0])));
        }
        let letters = lines.probabilities(&words[1..], symbols, &what)?;
        lines.check_sum(&letters, &what)?;
        lines.row(symbols, &format!("the inserts of node {number}"))?;
        nodes.push(lines.node(number, letters)?);
    }
    if lines.expect("the closing //")? != ["//"] {
        return lines.damaged(format!("// is due after the {length} nodes that LENG gives"));
    }
    let profile = Profile { name, alphabet, first_match: (to_match + to_insert).min(1.0), nodes };
    Ok(ProfileEntry { profile, forward_statistics })
}

pub(crate) fn read_model(input: Input) -> Result<Model> {
    let file = input.name().to_owned();
    read_profile(input)?.to_model().map_err(|error| crate::Error::content(&file, Place::File, error.to_string()))
}
