//! Where the guard keeps firing, scaling is tried less and less often, and the fallback is the first choice.

/// How many turns go straight to the fallback. A turn is a block, or a group of blocks in lanes.
#[derive(Clone, Copy)]
pub(super) struct Backoff {
    /// The turns that are left of this pause, and those of the pause after the next loss.
    pause: usize,
    next_pause: usize,
    longest_pause: usize,
}

impl Backoff {
    /// No loss has been seen yet.
    pub const FRESH: Self = Self { pause: 0, next_pause: 0, longest_pause: 30 };
    /// Every turn is tried. A stream needs this, because it must choose the same kernels once it is resumed.
    pub const NEVER: Self = Self { longest_pause: 0, ..Self::FRESH };

    /// Takes a turn, and says whether it falls into a pause.
    #[inline]
    pub fn skips_a_turn(&mut self) -> bool {
        let skips = self.pause > 0;
        self.pause -= usize::from(skips);
        skips
    }

    /// Notes how a try went. A single loss, as after an outlier, brings no pause.
    #[inline]
    pub fn note(&mut self, was_lost: bool) {
        self.pause = if was_lost { self.next_pause } else { 0 };
        self.next_pause = if was_lost { self.longest_pause.min(2 * self.next_pause + 2) } else { 0 };
    }
}
