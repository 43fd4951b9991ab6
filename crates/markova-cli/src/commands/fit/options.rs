//! The options of `fit` that say how many states there are and how EM runs.

use markova::model::{limits, split_outside_brackets};
use markova::{Covariance, Smoothing, States, Trainer};

use crate::options::one_of;

/// Parses `3`, `2..5` or `island=2,background=4`.
pub fn states(text: &str) -> Result<States, String> {
    let count = |text: &str| {
        let count = text.trim().parse().ok().filter(|count| (1..=limits::DENSE_STATES).contains(count));
        count.ok_or_else(|| {
            format!("give from 1 to {} states, as in 3, 2..5 or island=2,background=4", limits::DENSE_STATES)
        })
    };
    if let Some((first, last)) = text.split_once("..=").or_else(|| text.split_once("..")) {
        let range = count(first)?..=count(last)?;
        return if range.is_empty() { Err("put the smaller number first".into()) } else { Ok(range.into()) };
    }
    if !text.contains('=') {
        return count(text).map(States::from);
    }
    let mut labels = Vec::new();
    for (label, number) in text.split(',').map(|entry| entry.rsplit_once('=').unwrap_or((entry, "1"))) {
        labels.extend(std::iter::repeat_n(label.trim().to_owned(), count(number)?));
    }
    Ok(States::Labelled(labels))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Training")]
pub struct TrainingArgs {
    /// The most iterations of any run
    #[arg(long, value_name = "N", default_value_t = 1000)]
    pub iterations: usize,
    /// Stop when less log-likelihood than this is left to gain; 0 runs every iteration [default: 1e-9 a step, at least 1e-6]
    #[arg(long, value_name = "GAIN")]
    tolerance: Option<f64>,
    /// How many starts to try; 1 also turns off splitting and merging states [default: 20 to 64 for most new models, 1 with --from]
    #[arg(long, value_name = "N")]
    restarts: Option<usize>,
    /// The same seed gives the same model
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Tie the start to the stationary distribution of the transitions
    #[arg(long)]
    stationary: bool,
    /// The form of Gaussian parts and mixtures [default: diagonal, or as in --from]
    #[arg(long, value_parser = one_of(&[
        ("diagonal", Covariance::Diagonal), ("diag", Covariance::Diagonal), ("full", Covariance::Full),
        ("spherical", Covariance::Spherical), ("tied", Covariance::Tied),
    ]))]
    covariance: Option<Covariance>,
    /// Keep start, transitions, end, emissions or a key such as means as in --from; GROUP:STATE for one state, and
    /// effects.NAME:FROM>TO for one move
    #[arg(long, value_name = "GROUP[:STATE]")]
    fix: Vec<String>,
    /// Add this to every count behind a probability; 0 is maximum likelihood with its zeros, also with --labels
    #[arg(long, value_name = "COUNT")]
    pseudocount: Option<f64>,
    /// Give unseen outcomes a little probability, as is the default for a new model with --labels
    #[arg(long, conflicts_with = "pseudocount")]
    smooth: bool,
}

/// Holds fixed what `--fix` names.
pub fn with_fixed(mut trainer: Trainer, lists: &[String]) -> Trainer {
    for list in lists {
        let mut group = "";
        for entry in split_outside_brackets(list, ',') {
            // A move on its own is a further one of the group before it.
            let is_move = entry.contains('>') && !entry.contains(':') && !group.is_empty();
            if is_move {
                trainer = trainer.fix_state(group, entry);
            } else {
                group = entry.rsplit_once(':').filter(|(_, place)| place.contains('>')).map_or("", |(group, _)| group);
                trainer = trainer.fix(entry);
            }
        }
    }
    trainer
}

impl TrainingArgs {
    pub fn apply(&self, trainer: Trainer) -> Trainer {
        let pseudocount = |count| if count == 0.0 { Smoothing::None } else { Smoothing::Pseudocount(count) };
        let smoothing = self.pseudocount.map(pseudocount).or(self.smooth.then_some(Smoothing::Unseen));
        let mut trainer = trainer.iterations(self.iterations).seed(self.seed);
        if let Some(gain) = self.tolerance {
            trainer = trainer.tolerance(gain);
        }
        if let Some(starts) = self.restarts {
            trainer = trainer.restarts(starts);
        }
        if let Some(form) = self.covariance {
            trainer = trainer.covariance(form);
        }
        if let Some(smoothing) = smoothing {
            trainer = trainer.smoothing(smoothing);
        }
        trainer = with_fixed(trainer, &self.fix);
        if self.stationary { trainer.stationary() } else { trainer }
    }
}
