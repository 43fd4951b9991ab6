//! Choosing a backend and threads, and making plans with them.

use std::fmt;
use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::Arc;

use hmm_core::{Chain, Marginals, Path, Plan, Potentials, Progress, Workers};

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

/// Rayon's current pool, or one of our own.
struct Pool(Option<rayon::ThreadPool>);

impl Workers for Pool {
    fn threads(&self) -> usize {
        self.0.as_ref().map_or_else(rayon::current_num_threads, rayon::ThreadPool::current_num_threads)
    }

    fn run(&self, copies: usize, work: &(dyn Fn() + Sync)) {
        // The calling thread takes a share, which saves waking it again afterwards.
        fn share<'a>(scope: &rayon::Scope<'a>, copies: usize, work: &'a (dyn Fn() + Sync)) {
            (1..copies).for_each(|_| scope.spawn(|_| work()));
            work();
        }
        match &self.0 {
            Some(pool) => pool.in_place_scope(|scope| share(scope, copies, work)),
            None => rayon::in_place_scope(|scope| share(scope, copies, work)),
        }
    }
}

/// How models are run: a backend, threads and a progress callback. One planner serves many models.
///
/// The default is [`Backend::Auto`] on rayon's current pool. Threads never change a result.
#[derive(Clone)]
pub struct Planner {
    prepare: fn(&Chain) -> Plan,
    workers: Option<Arc<Pool>>,
    progress: Option<Progress>,
}

impl Default for Planner {
    fn default() -> Self {
        let prepare = Backend::Auto.prepare().unwrap_or(hmm_logspace::plan);
        Self { prepare, workers: Some(Arc::new(Pool(None))), progress: None }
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
        Ok(Self { prepare: backend.prepare().ok_or(Error::MissingBackend { feature: backend.name() })?, ..self })
    }

    /// Uses a numerical strategy of your own in place of a backend. Its answers are only as right as its kernel.
    pub fn with_strategy(self, prepare: fn(&Chain) -> Plan) -> Self {
        Self { prepare, ..self }
    }

    /// Uses this many threads. 1 is the calling thread alone, and 0 is rayon's current pool.
    pub fn with_threads(self, threads: usize) -> Result<Self> {
        let refuse = |cause: String| Error::Threads { threads, cause };
        let pool = match threads {
            0 => Some(Pool(None)),
            1 => None,
            2..=Self::MAX_THREADS => {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
                Some(Pool(Some(pool.map_err(|error| refuse(error.to_string()))?)))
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

    /// Does `work` for each item on the threads, and gives the results in order.
    pub(crate) fn map<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        use rayon::prelude::*;
        let spread = || items.par_iter().map(&work).collect();
        match self.workers.as_deref().filter(|_| items.len() > 1) {
            None => items.iter().map(&work).collect(),
            Some(Pool(None)) => spread(),
            Some(Pool(Some(pool))) => pool.install(spread),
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

    /// The log-partition value of a general chain, and the marginals that are its gradient.
    pub fn marginals(&self, potentials: &Potentials<'_>) -> Result<Marginals> {
        Ok(potentials.marginals(&self.prepare)?)
    }

    /// The best path of a general chain. Its `log_probability` is its unnormalised score.
    pub fn best_path(&self, potentials: &Potentials<'_>) -> Result<Path> {
        Ok(potentials.best_path(&self.prepare)?)
    }
}
