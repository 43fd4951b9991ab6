//! Where results go: stdout, or a file that appears whole or not at all.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use atomic_write_file::AtomicWriteFile;
use flate2::Compression;
use flate2::write::GzEncoder;
use markova::io::Line;
use same_file::Handle;

use crate::messages::without_bar;
use crate::usage;

const BUFFER_SIZE: usize = 64 << 10;

/// The reader has gone, as `head` does. The program then ends quietly.
#[derive(Debug)]
pub struct ClosedPipe;

impl std::fmt::Display for ClosedPipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the pipe was closed")
    }
}

impl std::error::Error for ClosedPipe {}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Write to this file instead of stdout, as gzip if its name ends in .gz
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl OutputArgs {
    /// Opens the destination, which must be none of the `inputs`.
    pub fn open(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Output> {
        self.output.as_ref().map_or_else(|| Ok(Output::stdout()), |path| Output::create(path, inputs))
    }
}

enum Sink {
    Stdout,
    /// A device, a named pipe or an open descriptor, which cannot be replaced; or a published file.
    Direct(File),
    Atomic(AtomicWriteFile),
}

/// Buffered output. A file keeps its old contents until [`Output::finish`] or [`Output::publish`].
pub struct Output {
    name: String,
    sink: Sink,
    buffer: Vec<u8>,
    is_gzip: bool,
    /// The gzip member that is being written.
    encoder: Option<GzEncoder<Vec<u8>>>,
}

impl Output {
    pub fn stdout() -> Self {
        Self { name: "stdout".to_owned(), sink: Sink::Stdout, buffer: Vec::new(), is_gzip: false, encoder: None }
    }

    /// Opens `path`, which must be none of the `inputs`. `-` is stdout.
    pub fn create(path: &Path, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        if path == Path::new("-") || path == Path::new("/dev/stdout") {
            return Ok(Self::stdout());
        }
        let name = path.display().to_string();
        if path.is_file()
            && let Ok(existing) = Handle::from_path(path)
            && inputs.into_iter().any(|input| is_same(input.as_ref(), &existing))
        {
            bail!("{name}: this file is also an input; write to another");
        }
        let sink = sink(path).with_context(|| format!("{name}: cannot write it"))?;
        let is_gzip = has_extension(path, &["gz", "svgz"]);
        Ok(Self { name, sink, buffer: Vec::new(), is_gzip, encoder: is_gzip.then(gzip_encoder) })
    }

    pub fn is_stdout(&self) -> bool {
        matches!(self.sink, Sink::Stdout)
    }

    /// Refuses a name that promises another kind of picture.
    pub fn require_svg_name(&self) -> Result<()> {
        let others = ["png", "pdf", "jpg", "jpeg", "gif", "tif", "tiff", "bmp", "webp", "eps", "ps", "emf"];
        let name = &self.name;
        usage::require(
            !has_extension(Path::new(name), &others),
            format_args!("{name}: pictures are written as SVG; end the name in .svg, and convert it with rsvg-convert"),
        )
    }

    /// Whether one of the two would overwrite the other, or be mixed into it.
    pub fn shares_a_place_with(&self, other: &Output) -> bool {
        let place = |output: &Output| {
            let path = Path::new(&output.name);
            let new = || {
                Path::new(".")
                    .join(path)
                    .with_file_name("")
                    .canonicalize()
                    .map(|at| at.join(path.file_name().unwrap_or_default()))
            };
            (!output.is_stdout()).then(|| path.canonicalize().or_else(|_| new()).unwrap_or_else(|_| path.into()))
        };
        place(self) == place(other)
    }

    /// Writes a table's header. A name that is taken gets `.1`, as in pandas and R, so that it hides no column.
    pub fn header<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let mut taken = HashSet::new();
        let distinct = |name: &str| {
            let mut choices = std::iter::once(name.to_owned()).chain((1..).map(|number| format!("{name}.{number}")));
            choices.find(|choice| taken.insert(choice.clone())).unwrap_or_default()
        };
        self.line(|line| line.texts(names.into_iter().map(distinct)))
    }

    /// Writes one row of TSV.
    #[inline]
    pub fn line(&mut self, cells: impl FnOnce(Line<'_>) -> Line<'_>) -> Result<()> {
        self.append(|text| cells(Line::new(text)).end())
    }

    /// Writes one line of BED or bedGraph.
    #[inline]
    pub fn bed_line(&mut self, cells: impl FnOnce(Line<'_>) -> Line<'_>) -> Result<()> {
        self.append(|text| cells(Line::bed(text)).end())
    }

    /// Writes what `add` appends to the buffer.
    #[inline]
    pub fn append(&mut self, add: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        add(&mut self.buffer);
        if self.buffer.len() >= BUFFER_SIZE { self.flush() } else { Ok(()) }
    }

    pub fn write(&mut self, text: &[u8]) -> Result<()> {
        if self.buffer.len() + text.len() < BUFFER_SIZE {
            self.buffer.extend_from_slice(text);
            return Ok(());
        }
        self.flush()?;
        let written = self.send(text);
        self.check(written)
    }

    /// Empties the buffer.
    pub fn flush(&mut self) -> Result<()> {
        let mut text = std::mem::take(&mut self.buffer);
        let written = self.send(&text);
        text.clear();
        self.buffer = text;
        self.check(written)
    }

    /// Puts all that was written so far where its reader will find it, even if the program is then killed.
    pub fn publish(&mut self) -> Result<()> {
        self.flush()?;
        let published = self.end_member().and_then(|()| self.sink.commit());
        self.check(published)
    }

    pub fn finish(mut self) -> Result<()> {
        self.publish()
    }

    fn send(&mut self, text: &[u8]) -> io::Result<()> {
        if !self.is_gzip || text.is_empty() {
            return self.sink.write(text);
        }
        let encoder = self.encoder.get_or_insert_with(gzip_encoder);
        encoder.write_all(text)?;
        self.sink.write(encoder.get_ref())?;
        encoder.get_mut().clear();
        Ok(())
    }

    /// Makes a gzip file whole. What is written later is a further member of it.
    fn end_member(&mut self) -> io::Result<()> {
        match self.encoder.take() {
            Some(encoder) => self.sink.write(&encoder.finish()?),
            None => Ok(()),
        }
    }

    fn check(&self, written: io::Result<()>) -> Result<()> {
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
            other => other.with_context(|| format!("{}: cannot write it", self.name)),
        }
    }
}

impl Sink {
    /// Gives a new file its name. Later text goes straight to it.
    fn commit(&mut self) -> io::Result<()> {
        if let Sink::Atomic(file) = self {
            let direct = Sink::Direct(file.as_file().try_clone()?);
            if let Sink::Atomic(file) = std::mem::replace(self, direct) {
                file.commit()?;
            }
        }
        Ok(())
    }

    fn write(&mut self, text: &[u8]) -> io::Result<()> {
        match self {
            Sink::Stdout if io::IsTerminal::is_terminal(&io::stdout()) => without_bar(|| write_stdout(text)),
            Sink::Stdout => write_stdout(text),
            Sink::Direct(file) => file.write_all(text),
            Sink::Atomic(file) => file.write_all(text),
        }
    }
}

fn gzip_encoder() -> GzEncoder<Vec<u8>> {
    GzEncoder::new(Vec::new(), Compression::default())
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|given| extensions.iter().any(|extension| given.eq_ignore_ascii_case(extension)))
}

fn write_stdout(text: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text)?;
    stdout.flush()
}

fn is_same(input: &Path, output: &Handle) -> bool {
    // Opening a named pipe to compare it would use up its writer.
    let input =
        if input == Path::new("-") { Some(Handle::stdin()) } else { input.is_file().then(|| Handle::from_path(input)) };
    matches!(input, Some(Ok(input)) if input == *output)
}

fn sink(path: &Path) -> io::Result<Sink> {
    // A link is written through, not replaced.
    let mut target = path.to_owned();
    for _ in 0..40 {
        if target.starts_with("/dev/fd") || target.starts_with("/proc") || target.exists() && !target.is_file() {
            return File::options().append(true).open(path).map(Sink::Direct);
        }
        let Ok(next) = fs::read_link(&target) else { break };
        target = target.with_file_name("").join(next);
    }
    // The file would be renamed to the name without its closing `/`, and replace whatever has that name.
    let name = target.file_name().map(|name| name.as_encoded_bytes());
    if !name.is_some_and(|name| target.as_os_str().as_encoded_bytes().ends_with(name)) {
        return Err(io::Error::other("this is the name of a folder; give that of a file"));
    }
    if target.metadata().is_ok_and(|metadata| metadata.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
    }
    AtomicWriteFile::open(target).map(Sink::Atomic)
}

/// Adds a number to a row, or NA if there is none.
pub fn number_or_na(line: Line<'_>, number: Option<f64>) -> Line<'_> {
    match number.filter(|number| !number.is_nan()) {
        Some(number) => line.number(number),
        None => line.text("NA"),
    }
}
