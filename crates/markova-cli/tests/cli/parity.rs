//! On random awkward tables and options, Rust and the command give the same model and scores, or the same refusal.
//!
//! Python's `test_front_ends.py` holds the command against the package in the same way. `MARKOVA_SEED` draws other cases.

use markova::io::model_to_json;
use markova::{Fits, Frame, ModelSpec, States, Status, Template};

use super::{Folder, numbers};

const ROWS: usize = 60;
const VOCABULARIES: [&[&str]; 8] = [
    &["wet", "dry", "fog"],
    &["None", "mild", "severe"],
    &["null", "set", "set", ""],
    &["0", "1", "2+", "2+"],
    &["caf\u{e9}", "cafe\u{301}", "tea"],
    &["a, b", "Z", "z"],
    &["1", "2", "5", "10", "1", "2", "5", "10", "n.d."],
    &["True", "False"],
];
/// The causes that the command words differently, as it knows the line.
const CAUSES: [&str; 2] = ["missing value or", "holds numbers"];

/// Knuth's linear congruential generator.
struct Draws(u64);

impl Draws {
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[(self.uniform() * choices.len() as f64) as usize].clone()
    }

    fn words(&mut self) -> Vec<&'static str> {
        let vocabulary = self.pick(&VOCABULARIES);
        (0..ROWS).map(|_| self.pick(vocabulary)).collect()
    }

    /// Numbers on two levels, of which some may be missing or 0.
    fn numbers(&mut self) -> Vec<f64> {
        let odd = self.pick(&[f64::NAN, 0.0, 1.5]);
        let value =
            |row: usize| if self.uniform() < 0.1 { odd } else { self.uniform() + (1 + row / 10 % 2 * 3) as f64 };
        (0..ROWS).map(value).collect()
    }
}

fn parts() -> [(&'static str, Template); 6] {
    [
        ("gaussian:y", Template::gaussian().columns(["y"])),
        ("gaussian:y~word+x", Template::gaussian().columns(["y"]).on(["word", "x"])),
        ("gamma:x,y", Template::gamma().columns(["x", "y"])),
        ("student_t:y,x", Template::student_t().columns(["y", "x"])),
        ("categorical:word", Template::symbols().columns(["word"])),
        ("categorical:label,word", Template::symbols().columns(["label", "word"])),
    ]
}

/// The same model as flags and as a `ModelSpec`.
fn random_model(draws: &mut Draws) -> (String, ModelSpec) {
    let (emit, template) = draws.pick(&parts());
    let (mut flags, mut spec) = match draws.uniform() < 0.3 && !emit.contains("label") {
        true => ("--labels label".to_owned(), ModelSpec::new(States::Usual).labels("label")),
        false => ("--states 1..2".to_owned(), ModelSpec::new(1..=2)),
    };
    flags += &format!(" --emit {emit} --restarts 1 --iterations 3 --tolerance 0");
    spec = spec.emit(template).training(|trainer| trainer.restarts(1).iterations(3).tolerance(0.0));
    if draws.uniform() < 0.3 && !emit.starts_with("categorical") {
        (flags, spec) = (flags + " --transitions-on word", spec.transitions_on(["word"]));
    }
    if draws.uniform() < 0.3 {
        (flags, spec) = (flags + " --along when", spec.along("when"));
    }
    (flags, spec)
}

fn score(fits: &Fits, frame: &Frame<'_>) -> Vec<f64> {
    let hmm = fits.hmm();
    hmm.score_all(&frame.read(hmm.model()).unwrap()).unwrap()
}

#[test]
fn rust_and_the_command_agree() {
    let seed: u64 = std::env::var("MARKOVA_SEED").map_or(0, |seed| seed.parse().unwrap());
    let (folder, mut draws, mut fitted) = (Folder::new(), Draws(seed), 0);
    for case in 0..40 {
        let (x, y, word, label) = (draws.numbers(), draws.numbers(), draws.words(), draws.words());
        let id: Vec<i64> = (0..ROWS as i64).map(|row| (1 << 60) - row / 20).collect();
        let when: Vec<String> = (0..ROWS).map(|row| format!("2024-02-{:02}T{:02}:30", 1 + row % 20, row % 7)).collect();
        let line =
            |at: usize| format!("{},\"{}\",{},{},\"{}\",{}\n", when[at], word[at], x[at], id[at], label[at], y[at]);
        folder.write("t.csv", format!("when,word,x,id,label,y\n{}", (0..ROWS).map(line).collect::<String>()));

        let (flags, spec) = random_model(&mut draws);
        let (na, literal) = (draws.pick(&["?", "None", "n.d.", "1.5"]), draws.pick(&["NULL", "None", "null"]));
        let layout = format!("t.csv --by id --na {na}");
        let done = folder.command(&format!("fit {layout} {flags} --literal {literal} -o m.json")).output().unwrap();
        let stderr = String::from_utf8_lossy(&done.stderr);
        let about = format!("case {case}, {layout} {flags} --literal {literal}: {stderr}");

        let frame = Frame::new().column("y", &y).column("x", &x).column("word", &word).column("label", &label);
        let frame = frame.column("when", &when).column("id", &id).na([na]).literal([literal]).by(["id"]).unwrap();
        match markova::fit_frame(&spec, &frame) {
            Ok(fits) if fits.best().status == Status::Degenerate => assert!(stderr.contains("degenerate"), "{about}"),
            Ok(fits) => {
                assert!(done.status.success(), "{about}");
                assert_eq!(model_to_json(&fits.best().model), folder.read("m.json"), "{about}");
                let scores = numbers(&folder.run(&format!("score m.json {layout}")), "log_likelihood");
                assert_eq!(score(&fits, &frame), scores, "{about}");
                fitted += 1;
            }
            Err(error) => {
                let message = error.to_string();
                let cause = CAUSES.into_iter().find(|cause| message.contains(cause));
                let cause = cause.or_else(|| message.split(';').next()?.rsplit(": ").next()).unwrap();
                assert!(done.status.code() == Some(1) && stderr.contains(cause), "{about} against {message}");
            }
        }
    }
    assert!((10..38).contains(&fitted), "{fitted} of the cases were fitted, so they test little");
}
