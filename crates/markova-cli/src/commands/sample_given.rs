//! `markova sample --given`

use std::path::{Path, PathBuf};

use anyhow::Result;
use markova::Activity;

use crate::options::{KeepArgs, at_least_one};
use crate::paths::{About, Extras, PathFormat, PathWriter};
use crate::run::{RunArgs, locate};

/// Odd and irregular, so that the pieces of a run never share a seed, nor in practice those of runs with nearby seeds.
const SEED_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(clap::Args)]
pub struct Given {
    /// Draw paths from the posterior of this input, in place of simulating data; may be repeated
    #[arg(long, value_name = "INPUT")]
    given: Vec<PathBuf>,
    /// How many paths to draw for each sequence [default: 1]
    #[arg(long, value_name = "K", value_parser = at_least_one, requires = "given")]
    paths: Option<usize>,
    #[command(flatten)]
    keep: KeepArgs,
}

impl Given {
    pub fn is_asked_for(&self) -> bool {
        !self.given.is_empty()
    }

    pub fn run(&self, model: &Path, mut seed: u64, args: &RunArgs) -> Result<()> {
        let (run, mut output) = args.start(&[model], &self.given, &self.keep.keep)?;
        let extras = Extras { path_number: true, ..Extras::default() };
        let mut writer = PathWriter::new(&run, &mut output, Some(PathFormat::Tsv), extras)?;
        run.each_batch(|batch| {
            writer.begin(batch)?;
            for (index, (piece, observations)) in batch.pieces().iter().zip(run.observations(batch)?).enumerate() {
                let paths = run.hmm.sample_paths(observations, self.paths.unwrap_or(1), seed);
                seed = seed.wrapping_add(SEED_STEP);
                for (path, number) in
                    paths.map_err(|error| locate(error, batch, piece, piece.range.start))?.iter().zip(1..)
                {
                    writer.path(batch, index, path, About { number, ..About::default() })?;
                }
            }
            Ok(())
        })?;
        run.finish(output, Activity::default())
    }
}
