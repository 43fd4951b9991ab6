//! Notes, errors and the progress bar: all that goes to stderr.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use markova::model::Setting;

/// Quicker work shows no bar.
const DELAY: Duration = Duration::from_millis(500);

/// The bar on the screen, which any other writing must clear first.
static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Tells the user something that is not a result.
pub fn note(text: impl Display) {
    say(format_args!("note: {text}"));
}

/// Reports an error with its causes, outermost first.
pub fn error(error: &anyhow::Error) {
    let spelled = |cause: &(dyn std::error::Error + 'static)| {
        let of_library = cause.downcast_ref::<markova::Error>().map(|error| error.spelled(&as_flag));
        let of_model = cause.downcast_ref::<markova::model::Error>().map(|error| error.spelled(&as_flag));
        of_library.or(of_model).unwrap_or_else(|| cause.to_string())
    };
    say(format_args!("error: {}", error.chain().map(spelled).collect::<Vec<_>>().join(": ")));
}

/// Spells an option of the library as a flag, with its value quoted for a shell where that is needed.
pub fn as_flag(setting: &Setting) -> String {
    let flag = format!("--{}", setting.name.replace('_', "-"));
    let value = setting.values.join(",");
    if setting.values.is_empty() {
        flag
    } else if value.chars().all(|letter| letter.is_alphanumeric() || "_-+.,:/=".contains(letter)) {
        format!("{flag} {value}")
    } else {
        format!("{flag} '{}'", value.escape_debug())
    }
}

fn say(line: impl Display) {
    // Unlike `eprintln!`, this does not panic when stderr is closed.
    let _ = without_bar(|| writeln!(io::stderr(), "{line}"));
}

/// Runs something that writes to the terminal.
pub fn without_bar<T>(write: impl FnOnce() -> T) -> T {
    match SHOWN.lock().ok().and_then(|shown| shown.clone()) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

fn set_shown(bar: Option<ProgressBar>) {
    if let Ok(mut shown) = SHOWN.lock() {
        *shown = bar;
    }
}

/// A bar that appears during long work when stderr is a terminal, and vanishes when dropped.
pub struct Progress {
    bar: ProgressBar,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{msg} [{bar:30}] {percent}% {elapsed}").expect("a valid template");
        Self { bar: ProgressBar::hidden().with_style(style.progress_chars("=> ")) }
    }

    /// Names the work in hand.
    pub fn describe(&self, what: impl Into<String>) {
        self.bar.set_message(what.into());
    }

    /// Says how much of that work is done.
    pub fn set(&self, done: u64, total: u64) {
        self.bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
        if self.bar.is_hidden() && self.bar.elapsed() > DELAY && io::IsTerminal::is_terminal(&io::stderr()) {
            self.bar.set_draw_target(indicatif::ProgressDrawTarget::stderr());
            set_shown(Some(self.bar.clone()));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        set_shown(None);
    }
}
