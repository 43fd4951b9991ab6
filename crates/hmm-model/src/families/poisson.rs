//! Counts whose variance equals their mean.

use super::Univariate;
use crate::kind::Domain;
use crate::special::{LOG_FACTORIALS, LOG_TWO_PI, SMALL_COUNT, deviance, stirling_error};

#[derive(Debug)]
pub(crate) struct Poisson {
    rate: f64,
    log_rate: f64,
}

impl Poisson {
    #[inline(always)]
    fn of_small(&self, count: f64, shared: f64) -> f64 {
        (if count > 0.0 { count * self.log_rate } else { 0.0 }) - self.rate + shared
    }
}

impl Univariate for Poisson {
    const NAME: &'static str = "poisson";
    const KEYS: &'static [&'static str] = &["rates"];
    const DOMAIN: Domain = Domain::COUNT;

    fn new(parameters: &[f64]) -> Result<Self, (&'static str, &'static str)> {
        let rate = parameters[0];
        if !(0.0..=1e18).contains(&rate) {
            return Err(("rates", "from 0 to 1e18"));
        }
        Ok(Self { rate, log_rate: libm::log(rate) })
    }

    #[inline(always)]
    fn shared(count: f64) -> f64 {
        if count < SMALL_COUNT {
            -LOG_FACTORIALS[count as u32 as usize]
        } else {
            -stirling_error(count) - (LOG_TWO_PI + libm::log(count)) / 2.0
        }
    }

    /// Large counts take the saddle-point form, as the terms of the plain one cancel.
    fn log_density(&self, count: f64, shared: f64) -> f64 {
        if count < SMALL_COUNT { self.of_small(count, shared) } else { shared - deviance(count, self.rate) }
    }

    fn safe_range(&self) -> Option<[f64; 2]> {
        Some([0.0, f64::MAX])
    }

    #[inline(always)]
    fn add_log_densities(&self, counts: &[f64], shared: &[f64], logs: &mut [f64]) {
        let mut large = 0;
        for ((log, &count), &shared) in logs.iter_mut().zip(counts).zip(shared) {
            *log += if count < SMALL_COUNT { self.of_small(count, shared) } else { 0.0 };
            large += u64::from(count >= SMALL_COUNT);
        }
        if large > 0 {
            for step in (0..counts.len()).filter(|&step| counts[step] >= SMALL_COUNT) {
                logs[step] += self.log_density(counts[step], shared[step]);
            }
        }
    }

    fn mean(&self) -> Option<f64> {
        Some(self.rate)
    }
}
