//! `markova estimates`

use std::path::PathBuf;

use anyhow::Result;
use markova::{Activity, Estimates, Trainer};

use super::fit::with_fixed;
use crate::messages::note;
use crate::output::{Output, number_or_na};
use crate::run::{RunArgs, locate_in};

/// The parameters of a fitted model, with standard errors and 95% intervals
#[derive(clap::Args)]
#[command(mut_arg("log_likelihoods", |option| option.hide(true)), after_help = "Example:\n  markova estimates elk.json elk.csv --by animal")]
pub struct Args {
    /// The model file
    model: PathBuf,
    /// The data that it was fitted to; - is stdin. After a fit with labels, use `fit --estimates`
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Parameters that were not estimated, as they were given to `fit --fix`
    #[arg(long, value_name = "GROUP[:STATE]", value_delimiter = ',')]
    fix: Vec<String>,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (run, mut output) = self.run.start(&[&self.model], &self.inputs, &[])?;
        run.require_observations("estimates")?;
        let batch = run.read_all()?;
        let trainer = with_fixed(Trainer::from_model(run.model().clone()), &self.fix);
        let estimates = self.run.engine.planner()?.estimates(&trainer, run.model(), batch.sequences());
        write(&mut output, &estimates.map_err(|error| locate_in(error, &batch))?)?;
        run.finish(output, Activity::default())
    }
}

/// Writes the table, and tells the user if it does not hold.
pub fn write(output: &mut Output, estimates: &Estimates) -> Result<()> {
    estimates.note().iter().for_each(note);
    output.header(["parameter", "state", "to", "column", "covariate", "estimate", "se", "lower", "upper", "note"])?;
    for quantity in estimates.quantities() {
        let value = quantity.value;
        let places = [&quantity.state, &quantity.to, &quantity.column, &quantity.covariate];
        let [lower, upper] = value.interval.map_or([None; 2], |ends| ends.map(Some));
        let caveat = value.caveat.map_or_else(|| "NA".to_owned(), |caveat| caveat.to_string());
        output.line(|line| {
            let line = line.text(&quantity.parameter).texts(places.map(|place| place.as_deref().unwrap_or("NA")));
            [Some(value.estimate), value.error, lower, upper].into_iter().fold(line, number_or_na).text(&caveat)
        })?;
    }
    Ok(())
}
