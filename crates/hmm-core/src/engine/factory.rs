//! Making engines when they are first needed.

use std::sync::{Arc, OnceLock};

use super::interface::Engine;
use super::kernel_engine::KernelEngine;
use super::steps::TransitionLoops;
use crate::chain::Chain;
use crate::kernel::{Kernel, MAX_LANES};
use crate::numerics::Domain;
use crate::transition::{General, Transition};

/// The constants of a kernel and its transition.
#[derive(Clone, Copy)]
pub(crate) struct Abilities {
    pub domain: Domain,
    pub lanes: usize,
    pub longest_interval: usize,
    pub deepest_log: f64,
    pub raises_deep_logs: bool,
    pub stores_pointers: bool,
}

/// Makes an engine. Its argument says whether to fill the engine's memory with NaN before each block.
type Make = dyn Fn(bool) -> Box<dyn Engine> + Send + Sync;
type Prepare = dyn Fn(&Chain) -> Arc<Make> + Send + Sync;

/// Makes the engines of one chain. They share a transition, which is prepared once.
#[derive(Clone)]
pub(crate) struct EngineFactory {
    pub abilities: Abilities,
    prepare: Arc<Prepare>,
    prepared: OnceLock<Arc<Make>>,
}

impl EngineFactory {
    /// A factory for any chain.
    pub fn general<K: Kernel>(kernel: K) -> Self {
        Self::new::<0, K, _>(kernel, General::new)
    }

    /// A factory for any chain, which never uses a dense transition.
    pub fn by_edges<K: Kernel>(kernel: K) -> Self {
        Self::new::<0, K, _>(kernel, General::by_edges)
    }

    /// A factory for chains of `STATES` states, or of any number if that is 0.
    pub fn new<const STATES: usize, K: Kernel, T: Transition<K>>(
        kernel: K,
        prepare: impl Fn(&K, &Chain) -> T + Send + Sync + 'static,
    ) -> Self {
        // A check at compile time would also reject kernels that are named only in a branch that is never taken.
        assert!((1..=MAX_LANES).contains(&K::LANES), "a kernel has from 1 to {MAX_LANES} lanes");
        const { assert!(matches!(K::REGISTERS, 4 | 8 | 16 | 32)) };
        let abilities = Abilities {
            domain: K::DOMAIN,
            lanes: K::LANES,
            longest_interval: if K::DOMAIN == Domain::MaxPlus { usize::MAX } else { K::LONGEST_INTERVAL },
            deepest_log: K::DEEPEST_LOG,
            raises_deep_logs: K::RAISES_DEEP_LOGS,
            stores_pointers: T::STORES_POINTERS,
        };
        let prepare = move |chain: &Chain| -> Arc<Make> {
            let transition = prepare(&kernel, chain);
            let (kernel, chain) = (kernel.clone(), chain.clone());
            Arc::new(move |is_dirty| {
                let stepping = Box::new(TransitionLoops::<T, STATES>(transition.clone()));
                Box::new(KernelEngine::new(kernel.clone(), stepping, &chain, is_dirty))
            })
        };
        Self { abilities, prepare: Arc::new(prepare), prepared: OnceLock::new() }
    }

    /// A factory of this kind, for another chain with the same edges.
    pub fn unprepared(&self) -> Self {
        Self { prepared: OnceLock::new(), ..self.clone() }
    }

    pub fn make(&self, chain: &Chain, is_dirty: bool) -> Box<dyn Engine> {
        self.prepared.get_or_init(|| (self.prepare)(chain))(is_dirty)
    }
}
