//! Making engines when they are first needed.

use std::sync::{Arc, OnceLock};

use super::interface::Engine;
use super::kernel_engine::KernelEngine;
use super::steps::Stepping;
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
    pub notes_pointers: bool,
}

type Make = dyn Fn(&Chain, bool) -> Box<dyn Engine> + Send + Sync;

/// Makes the engines of one chain. They share a transition, which is prepared once.
#[derive(Clone)]
pub(crate) struct EngineFactory {
    pub abilities: Abilities,
    make: Arc<Make>,
}

impl EngineFactory {
    /// For any chain.
    pub fn general<K: Kernel>(kernel: K) -> Self {
        Self::new::<0, K, _>(kernel, General::new)
    }

    /// For chains of `STATES` states, or of any number if that is 0.
    pub fn new<const STATES: usize, K: Kernel, T: Transition<K>>(
        kernel: K,
        prepare: impl Fn(&K, &Chain) -> T + Send + Sync + 'static,
    ) -> Self {
        const { assert!(K::LANES >= 1 && K::LANES <= MAX_LANES) };
        let abilities = Abilities {
            domain: K::DOMAIN,
            lanes: K::LANES,
            longest_interval: if K::DOMAIN == Domain::MaxPlus { usize::MAX } else { K::LONGEST_INTERVAL },
            deepest_log: K::DEEPEST_LOG,
            notes_pointers: T::NOTES_POINTERS,
        };
        let prepared = OnceLock::new();
        let make = move |chain: &Chain, is_dirty: bool| -> Box<dyn Engine> {
            let transition = prepared.get_or_init(|| prepare(&kernel, chain)).clone();
            let stepping = Box::new(Stepping::<T, STATES>(transition));
            Box::new(KernelEngine::new(kernel.clone(), stepping, chain, is_dirty))
        };
        Self { abilities, make: Arc::new(make) }
    }

    /// With `is_dirty`, the engine fills its memory with NaN before each block.
    pub fn make(&self, chain: &Chain, is_dirty: bool) -> Box<dyn Engine> {
        (self.make)(chain, is_dirty)
    }
}
