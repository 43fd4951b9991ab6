//! The threads that plans run on.

use std::error::Error;
use std::sync::OnceLock;

use hmm_core::Workers;

/// A pool of rayon's.
pub(crate) enum Pool {
    /// The one that the caller runs in, or else the global one.
    Current,
    Dedicated(rayon::ThreadPool),
}

/// Whether rayon has a current pool. Left to itself, it would panic where the system refuses to start threads.
fn has_current_pool() -> bool {
    static HAS_GLOBAL_POOL: OnceLock<bool> = OnceLock::new();
    // The error for a pool that already exists is the one without a source.
    let start = || rayon::ThreadPoolBuilder::new().build_global().err().is_none_or(|error| error.source().is_none());
    rayon::current_thread_index().is_some() || *HAS_GLOBAL_POOL.get_or_init(start)
}

impl Workers for Pool {
    fn threads(&self) -> usize {
        match self {
            Pool::Current if has_current_pool() => rayon::current_num_threads(),
            Pool::Current => 1,
            Pool::Dedicated(pool) => pool.current_num_threads(),
        }
    }

    fn run(&self, copies: usize, work: &(dyn Fn() + Sync)) {
        // The calling thread takes a share, which saves waking it again afterwards.
        fn share<'a>(scope: &rayon::Scope<'a>, copies: usize, work: &'a (dyn Fn() + Sync)) {
            (1..copies).for_each(|_| scope.spawn(|_| work()));
            work();
        }
        match self {
            Pool::Current if has_current_pool() => rayon::in_place_scope(|scope| share(scope, copies, work)),
            Pool::Current => (0..copies).for_each(|_| work()),
            Pool::Dedicated(pool) => pool.in_place_scope(|scope| share(scope, copies, work)),
        }
    }
}
