//! `markova align`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use markova::alignment::{Alignment, FrameLength, Frames, Utterance, Vocabulary};
use markova::io::{Batch, Input, Reader, TableOptions, open_bytes};
use markova_plot::Plot;

use crate::messages::note;
use crate::options::EngineArgs;
use crate::output::{Output, OutputArgs};
use crate::usage;

/// Find when each letter or word of a text was said, from the scores of a CTC network
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  markova align frames.npy --symbols symbols.txt --text 'GOOD MORNING' --words --frame 0.02",
    group = clap::ArgGroup::new("said").required(true).args(["text", "transcript"]),
)]
pub struct Args {
    /// Log probabilities with a row for each frame and a column for each symbol: .npy or a table; - is stdin
    #[arg(required = true, value_name = "FRAMES")]
    inputs: Vec<PathBuf>,
    /// The symbol of each column, one on a line
    #[arg(long, value_name = "FILE")]
    symbols: PathBuf,
    /// What was said; once for each recording. A space is the symbol | unless a space is a symbol
    #[arg(long, allow_hyphen_values = true)]
    text: Vec<String>,
    /// A file with what was said, in place of --text. Its line ends are spaces
    #[arg(long, value_name = "FILE")]
    transcript: Vec<PathBuf>,
    /// The blank [default: the first symbol]
    #[arg(long, value_name = "SYMBOL", allow_hyphen_values = true)]
    blank_symbol: Option<String>,
    /// Join the spans into words
    #[arg(long)]
    words: bool,
    /// Give times in place of frames, where a frame lasts this long
    #[arg(long, value_name = "SECONDS", value_parser = frame_length)]
    frame: Option<FrameLength>,
    /// Also draw the spans over the frames of the first recording, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

fn frame_length(text: &str) -> Result<FrameLength> {
    Ok(FrameLength::new(text.parse()?)?)
}

/// One sequence of frames.
struct Recording<'a> {
    name: &'a str,
    file: &'a str,
    logs: &'a [f64],
}

impl Args {
    pub fn run(self) -> Result<()> {
        let read = || self.inputs.iter().chain([&self.symbols]).chain(&self.transcript);
        let mut output = self.output.open(read())?;
        let picture = self.plot.as_ref().map(|path| Output::create(path, read())).transpose()?;
        if let Some(picture) = &picture {
            picture.require_svg_name()?;
            usage::require(!picture.shares_a_place_with(&output), "--plot needs a file of its own")?;
        }
        let vocabulary = self.vocabulary()?;
        let batches = self.read_frames(&vocabulary)?;
        let recordings: Vec<Recording<'_>> = batches.iter().flat_map(recordings_of).collect();
        let texts = self.texts()?;
        usage::require(
            texts.len() == recordings.len(),
            format_args!(
                "there are {} recording(s) and {} text(s); give a text for each",
                recordings.len(),
                texts.len()
            ),
        )?;
        let place = |index: usize| match &recordings[index] {
            Recording { file, .. } if recordings.len() == 1 => (*file).to_owned(),
            Recording { file, name, .. } => format!("{file}: sequence {name:?}"),
        };
        let utterance = |index: usize| -> markova::Result<Utterance<'_>> {
            let frames = Frames::new(vocabulary.symbols().len(), recordings[index].logs)?;
            Ok(Utterance::new(frames, &vocabulary.encode(&texts[index])?, vocabulary.blank())?)
        };
        let utterances = (0..texts.len()).map(|index| utterance(index).with_context(|| place(index)));
        let utterances = utterances.collect::<Result<Vec<_>>>()?;
        let planner = self.engine.planner()?;
        let alignments =
            if self.words { planner.align_words(&utterances, &vocabulary) } else { planner.align_all(&utterances) };
        let alignments = alignments.map_err(|error| match error.sequence() {
            Some(index) => anyhow!("{}: {error}", place(index)),
            None => error.into(),
        })?;
        self.write(&mut output, &vocabulary, &recordings, &alignments)?;
        if let Some(mut picture) = picture {
            let (plot, frames) = (Plot::new().title(&texts[0]), utterances[0].frames());
            let figure = plot.alignment(frames, &alignments[0].spans, vocabulary.symbols(), 0..frames.count())?;
            figure.notes().iter().for_each(note);
            picture.write(figure.svg().as_bytes())?;
            picture.finish()?;
        }
        output.finish()
    }

    fn vocabulary(&self) -> Result<Vocabulary> {
        let mut symbols = lines_of(&self.symbols)?;
        while symbols.last().is_some_and(String::is_empty) {
            symbols.pop();
        }
        let vocabulary = Vocabulary::new(symbols);
        let vocabulary = match &self.blank_symbol {
            Some(blank) => vocabulary.and_then(|vocabulary| vocabulary.blank_symbol(blank)),
            None => vocabulary,
        };
        vocabulary.with_context(|| self.symbols.display().to_string())
    }

    fn texts(&self) -> Result<Vec<String>> {
        let transcript =
            |path: &PathBuf| Ok(lines_of(path)?.join(" ").split_whitespace().collect::<Vec<_>>().join(" "));
        self.text.iter().cloned().map(Ok).chain(self.transcript.iter().map(transcript)).collect()
    }

    fn read_frames(&self, vocabulary: &Vocabulary) -> Result<Vec<Batch>> {
        let mut batches = Vec::new();
        for path in &self.inputs {
            let (file, bytes) = open_bytes(path)?;
            let mut reader = Reader::log_likelihoods(file, bytes, vocabulary.symbols(), &TableOptions::default())?;
            while let Some(batch) = reader.batch(usize::MAX)? {
                batches.push(batch);
            }
        }
        Ok(batches)
    }

    fn write(
        &self,
        output: &mut Output,
        vocabulary: &Vocabulary,
        recordings: &[Recording<'_>],
        alignments: &[Alignment],
    ) -> Result<()> {
        output.header(["sequence", "symbol", "start", "end", "posterior"])?;
        for (recording, alignment) in recordings.iter().zip(alignments) {
            if self.engine.verbose {
                let Alignment { log_likelihood, best_path, .. } = alignment;
                note(format_args!("{}: log-likelihood {log_likelihood}, best path {best_path}", recording.name));
            }
            for span in if self.words { vocabulary.words(alignment) } else { vocabulary.spans(alignment) } {
                output.line(|line| {
                    let line = line.text(recording.name).text(&span.text);
                    let line = match self.frame {
                        Some(length) => line.number(length.time(span.start)).number(length.time(span.end)),
                        None => line.count(span.start).count(span.end),
                    };
                    line.number(span.posterior)
                })?;
            }
        }
        Ok(())
    }
}

fn recordings_of(batch: &Batch) -> impl Iterator<Item = Recording<'_>> {
    batch.pieces().iter().map(|piece| Recording {
        name: batch.name(piece.record),
        file: batch.file(piece.record),
        logs: batch.log_likelihoods(piece),
    })
}

fn lines_of(path: &Path) -> Result<Vec<String>> {
    let mut input = Input::open(path)?;
    let mut lines = Vec::new();
    while let Some(line) = input.line()? {
        lines.push(String::from_utf8_lossy(line).into_owned());
    }
    Ok(lines)
}
