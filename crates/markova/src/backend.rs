//! Choosing a backend and threads, and making plans with them.

use std::fmt;
use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::Arc;

use hmm_core::{Chain, Marginals, Path, Plan, Potentials, Progress, Workers};

use crate::threads::Pool;
use crate::{Error, Result};

/// A numerical strategy. All give the same paths, and the same numbers within rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Backend {
    /// The fastest that was compiled in.
    #[default]
    Auto,
    /// Log-sum-exp.
    LogSpace,
    /// Per-step scaling, which hands over to log space where it would lose a state.
    Scaled,
    /// Scaling in vectors, with the same guard.
    Simd,
}

impl Backend {
    const ALL: [Backend; 4] = [Backend::Auto, Backend::LogSpace, Backend::Scaled, Backend::Simd];

    /// The backends in this build, the fastest last.
    pub fn available() -> impl Iterator<Item = Backend> {
        Self::ALL.into_iter().filter(|backend| *backend != Backend::Auto && backend.prepare().is_some())
    }

    /// Its name on the command line, which is also the name of its Cargo feature.
    pub fn name(self) -> &'static str {
        ["auto", "logspace", "scaled", "simd"][self as usize]
    }

    fn prepare(self) -> Option<fn(&Chain) -> Plan> {
        match self {
            Backend::Auto => Self::ALL[1..].iter().rev().find_map(|backend| backend.prepare()),
            Backend::LogSpace => Some(hmm_logspace::plan),
            #[cfg(feature = "scaled")]
            Backend::Scaled => Some(|chain| hmm_logspace::as_fallback(hmm_scaled::plan(chain))),
            #[cfg(feature = "simd")]
            Backend::Simd => Some(|chain| hmm_logspace::as_fallback(hmm_simd::plan(chain))),
            #[cfg(not(all(feature = "scaled", feature = "simd")))]
            _ => None,
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|backend| backend.name() == name).ok_or_else(|| Error::UnknownBackend(name.into()))
    }
}

/// How models are run: a backend, threads and a progress callback. One planner serves many models.
///
/// The default is [`Backend::Auto`] on rayon's current pool. Threads never change a result.
#[derive(Clone)]
pub struct Planner {
    prepare: Arc<dyn Fn(&Chain) -> Plan + Send + Sync>,
    workers: Option<Arc<Pool>>,
    progress: Option<Progress>,
}

impl Default for Planner {
    fn default() -> Self {
        let prepare = Backend::Auto.prepare().unwrap_or(hmm_logspace::plan);
        Self { prepare: Arc::new(prepare), workers: Some(Arc::new(Pool::Current)), progress: None }
    }
}

impl fmt::Debug for Planner {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Planner").finish_non_exhaustive()
    }
}

impl Planner {
    /// The most threads that can be asked for.
    pub const MAX_THREADS: usize = 1024;

    /// Uses this backend, if it was compiled in.
    pub fn with_backend(self, backend: Backend) -> Result<Self> {
        Ok(self.with_strategy(backend.prepare().ok_or(Error::MissingBackend { feature: backend.name() })?))
    }

    /// Uses any numerical strategy in place of a backend. Its answers are only as right as its kernel.
    pub fn with_strategy(self, prepare: impl Fn(&Chain) -> Plan + Send + Sync + 'static) -> Self {
        Self { prepare: Arc::new(prepare), ..self }
    }

    /// Uses this many threads. 1 is the calling thread alone, and 0 is rayon's current pool.
    pub fn with_threads(self, threads: usize) -> Result<Self> {
        let refuse = |cause: String| Error::Threads { threads, cause };
        let pool = match threads {
            0 => Some(Pool::Current),
            1 => None,
            2..=Self::MAX_THREADS => {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
                Some(Pool::Dedicated(pool.map_err(|error| refuse(error.to_string()))?))
            }
            _ => return Err(refuse(format!("the limit is {}", Self::MAX_THREADS))),
        };
        Ok(Self { workers: pool.map(Arc::new), ..self })
    }

    /// Tells `progress` what fraction of each long call is done, from any thread. `Break` cancels the call.
    pub fn with_progress(self, progress: impl Fn(f64) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(progress)), ..self }
    }

    /// The number of threads.
    pub(crate) fn threads(&self) -> usize {
        self.workers.as_ref().map_or(1, |pool| pool.threads())
    }

    /// The threads, unless there is only the calling one.
    pub(crate) fn workers(&self) -> Option<&dyn Workers> {
        self.workers.as_deref().map(|pool| pool as &dyn Workers)
    }

    /// Does `work` for each item on the threads, and gives the results in order.
    pub(crate) fn map<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        use rayon::prelude::*;
        let spread = || items.par_iter().map(&work).collect();
        match self.workers.as_deref().filter(|_| items.len() > 1 && self.threads() > 1) {
            None => items.iter().map(&work).collect(),
            Some(Pool::Current) => spread(),
            Some(Pool::Dedicated(pool)) => pool.install(spread),
        }
    }

    /// Prepares a chain.
    pub fn plan(&self, chain: &Chain) -> Plan {
        let mut plan = (self.prepare)(chain);
        if let Some(workers) = self.workers.clone() {
            plan = plan.with_workers(workers);
        }
        if let Some(progress) = self.progress.clone() {
            plan = plan.with_progress(progress);
        }
        plan
    }

    /// The log-partition value of a general chain or of a batch, and the marginals that are its gradient.
    pub fn marginals(&self, potentials: &Potentials<'_>) -> Result<Marginals> {
        Ok(potentials.marginals(&|chain| self.plan(chain))?)
    }

    /// The best path of a general chain. Its `log_probability` is its unnormalised score. For a batch, this joins the
    /// paths of [`Planner::best_paths`] and adds their scores.
    pub fn best_path(&self, potentials: &Potentials<'_>) -> Result<Path> {
        let mut joined = Path::default();
        for path in self.best_paths(potentials)? {
            joined.states.extend(path.states);
            joined.log_probability += path.log_probability;
        }
        Ok(joined)
    }

    /// The best path of each sequence of a batch.
    pub fn best_paths(&self, potentials: &Potentials<'_>) -> Result<Vec<Path>> {
        Ok(potentials.best_paths(&|chain| self.plan(chain))?)
    }
}
