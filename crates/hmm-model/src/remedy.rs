//! Advice that names options. The library writes the sentence, and each front end spells the options its own way.

use std::fmt;

/// An option that a message names, perhaps with a value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// The name of the Rust method, such as `transitions_on`. The flag and the Python keyword follow from it.
    pub name: &'static str,
    /// The words to give it. There are none if only the option is meant.
    pub values: Vec<String>,
}

impl Setting {
    /// An option by itself.
    pub fn new(name: &'static str) -> Self {
        Self { name, values: Vec::new() }
    }

    /// An option with one or more words as its value.
    pub fn with<S: AsRef<str>>(name: &'static str, values: impl IntoIterator<Item = S>) -> Self {
        Self { name, values: values.into_iter().map(|value| value.as_ref().to_owned()).collect() }
    }
}

/// Spells the setting as the call of a Rust method.
impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.values[..] {
            [] => write!(out, "`{}`", self.name),
            values => write!(out, "`{}({values:?})`", self.name),
        }
    }
}

/// How a front end writes a setting, such as `--na ?` or `na="?"`.
pub type Spelling<'a> = &'a dyn Fn(&Setting) -> String;

/// A sentence in which options are still values.
///
/// ```
/// use hmm_model::{Remedy, Setting};
///
/// let remedy = Remedy::new("give ").setting(Setting::with("na", ["?"])).text(" if it means missing");
/// assert_eq!(remedy.to_string(), r#"give `na(["?"])` if it means missing"#);
/// let as_flag = |setting: &Setting| format!("--{} {}", setting.name, setting.values.join(","));
/// assert_eq!(remedy.spelled(&as_flag), "give --na ? if it means missing");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Remedy {
    opening: String,
    /// Each setting, with the text after it.
    rest: Vec<(Setting, String)>,
}

impl Remedy {
    /// Begins a sentence.
    pub fn new(text: impl Into<String>) -> Self {
        Self { opening: text.into(), rest: Vec::new() }
    }

    /// Goes on with plain text.
    pub fn text(mut self, text: &str) -> Self {
        self.rest.last_mut().map_or(&mut self.opening, |(_, after)| after).push_str(text);
        self
    }

    /// Goes on with an option and its value.
    pub fn setting(mut self, setting: Setting) -> Self {
        self.rest.push((setting, String::new()));
        self
    }

    /// Goes on with the name of an option.
    pub fn option(self, name: &'static str) -> Self {
        self.setting(Setting::new(name))
    }

    /// The options that the sentence names.
    pub fn settings(&self) -> impl Iterator<Item = &Setting> {
        self.rest.iter().map(|(setting, _)| setting)
    }

    /// The sentence in a front end's terms.
    pub fn spelled(&self, spelling: Spelling<'_>) -> String {
        self.rest.iter().fold(self.opening.clone(), |text, (setting, after)| text + &spelling(setting) + after)
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.spelled(&Setting::to_string))
    }
}
