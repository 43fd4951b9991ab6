//! A record of how work was really run.

/// What a plan's engines have done so far, in steps. Each pass over a step counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// Steps taken with several chains side by side.
    pub lane_steps: u64,
    /// Steps taken one chain at a time.
    pub single_steps: u64,
    /// Of the steps taken, those whose results were dropped because the guard fired.
    pub lost_steps: u64,
    /// Steps redone by the fallback because the guard fired.
    pub fallback_steps: u64,
    /// Of the steps taken, those that only led up to a chunk, so that it could start from a good guess.
    pub warm_up_steps: u64,
    /// Of the steps taken, those that were taken again because a chunk had started from a guess.
    pub seam_steps: u64,
    /// Steps of paths that were traced by the backpointers of the first pass, without a second.
    pub pointer_steps: u64,
    /// The lowest position, from 1, near which the guard fired.
    pub guard_position: Option<usize>,
}

impl Activity {
    /// The share of the results that came from the fallback. It is 1 if that redid every block.
    pub fn fallback_share(&self) -> f64 {
        let steps = self.lane_steps + self.single_steps - self.lost_steps + self.fallback_steps;
        self.fallback_steps as f64 / steps.max(1) as f64
    }

    /// Adds another's work to this.
    pub fn merge(&mut self, other: Activity) {
        self.lane_steps += other.lane_steps;
        self.single_steps += other.single_steps;
        self.lost_steps += other.lost_steps;
        self.fallback_steps += other.fallback_steps;
        self.warm_up_steps += other.warm_up_steps;
        self.seam_steps += other.seam_steps;
        self.pointer_steps += other.pointer_steps;
        self.guard_position = self.guard_position.into_iter().chain(other.guard_position).min();
    }
}
