//! How a model's chain moves, whatever its [dynamics](super::dynamics): the chain that runs, its steps, and its long run.

use std::ops::Range;
use std::sync::Arc;

use hmm_core::{Buffer, Chain, Transitions};
use nalgebra::DMatrix;

use super::definition::Model;
use super::dynamics::flanks::Flanks;
use super::dynamics::jump::Jumping;
use super::dynamics::rates::{Rates, RatesAt};
use super::dynamics::{Durations, Dynamics, Jump};
use super::{histories, stationary};
use crate::buffer::grown;
use crate::data::Sequence;
use crate::error::{Error, Result};
use crate::parameters::{Parameters, Reader};

impl Model {
    /// The column whose differences are the distances of the steps.
    pub fn along(&self) -> Option<&str> {
        self.along.as_ref().map(|(name, _)| &**name)
    }

    /// In continuous time, each `(from, to, rate)` that is not 0, with any covariates at their centres.
    pub fn transition_rates(&self) -> Option<&[(usize, usize, f64)]> {
        self.rates().map(|rates| &rates.rates[..])
    }

    /// The absorbing states whose time of entry is known.
    pub fn exact(&self) -> impl Iterator<Item = &str> {
        let marked = self.states().iter().zip(self.rates().into_iter().flat_map(|rates| &rates.is_exact));
        marked.filter(|(_, is_exact)| **is_exact).map(|(name, _)| name.as_str())
    }

    /// The distributions of the stays, if they are explicit.
    pub fn durations(&self) -> Option<&Durations> {
        if let Dynamics::Durations(durations) = &*self.dynamics { Some(durations) } else { None }
    }

    /// How often the chain jumps, and the probability of landing in each state.
    pub fn jump(&self) -> Option<(Jump, &[f64])> {
        if let Dynamics::Jumps(jumping) = &*self.dynamics {
            Some((jumping.jump, jumping.jumps.landings()))
        } else {
            None
        }
    }

    /// The silent states that are a profile's flanks.
    pub fn flanks(&self) -> impl Iterator<Item = &str> {
        let flanks = self.flank_states().into_iter().flat_map(|flanks| &flanks.states);
        flanks.map(|&(flank, _)| self.names.with_silent[flank].as_str())
    }

    pub(crate) fn rates(&self) -> Option<&Rates> {
        if let Dynamics::Rates(rates) = &*self.dynamics { Some(rates) } else { None }
    }

    pub(crate) fn flank_states(&self) -> Option<&Flanks> {
        if let Dynamics::Flanks(flanks) = &*self.dynamics { Some(flanks) } else { None }
    }

    /// Whether training may change the transitions out of a state of the model's own chain.
    pub(crate) fn estimates_row(&self, state: usize) -> bool {
        self.jump().is_none() && !self.flank_states().is_some_and(|flanks| flanks.is_flank(state))
    }

    /// The model with another chain on the same states. Under a stationary start, `start` is ignored.
    pub(crate) fn with_chain(&self, start: &[f64], transitions: Transitions, end: Option<&[f64]>) -> Result<Self> {
        self.with_chain_and_timing(Chain::new(start, transitions, end)?, &self.dynamics.timing())
    }

    /// The model with another [timing](Dynamics::timing).
    pub(crate) fn with_timing(self, timing: &[f64]) -> Result<Self> {
        if timing == self.dynamics.timing() { Ok(self) } else { self.with_chain_and_timing(self.chain.clone(), timing) }
    }

    /// Both at once.
    pub(crate) fn with_chain_and_timing(&self, mut chain: Chain, timing: &[f64]) -> Result<Self> {
        let (parameters, notes) = (&mut Parameters::default(), &mut Vec::new());
        let reader = Reader {
            parameters,
            states: self.states(),
            part: None,
            centres: &self.covariate_keys.centres,
            notes,
            alphabet: None,
        };
        let dynamics = match &*self.dynamics {
            Dynamics::Plain | Dynamics::Flanks(_) => Arc::clone(&self.dynamics),
            Dynamics::Rates(rates) => {
                let rates = rates.with(chain.transitions(), timing)?;
                chain = Chain::new(chain.start(), rates.next_states()?, None)?;
                Dynamics::Rates(rates).into()
            }
            Dynamics::Durations(durations) if timing == durations.timing() => Arc::clone(&self.dynamics),
            Dynamics::Durations(durations) => {
                let durations = durations.with_timing(timing);
                durations.check(&reader)?;
                Dynamics::Durations(durations).into()
            }
            Dynamics::Jumps(jumping) => {
                let jumping = Jumping { jump: jumping.jump.with_value(timing[0]), ..jumping.clone() };
                jumping.jump.check(&reader)?;
                chain = jumping.own_chain(chain.start())?;
                Dynamics::Jumps(jumping).into()
            }
        };
        Self { chain, dynamics, ..self.clone() }.settled()
    }

    /// Works out what follows from the chain: a stationary start, and the chain that runs.
    pub(super) fn settled(mut self) -> Result<Self> {
        if self.stationary {
            let mut start = self.stationary_distribution()?;
            start.resize(self.chain.states(), 0.0);
            self.chain = Chain::new(&start, self.chain.transitions().clone(), self.chain.end())?;
        }
        Ok(self.with_running_chain())
    }

    pub(super) fn with_running_chain(self) -> Self {
        let running_chain = self.expanded_chain().expect("the builder has checked the chain and its limits");
        let histories_per_state = running_chain.as_ref().map_or(1, |chain| chain.states() / self.states().len());
        Self { running_chain, histories_per_state, ..self }
    }

    fn expanded_chain(&self) -> hmm_core::Result<Option<Chain>> {
        let (own, memory, silent) = (&self.chain, self.memory(), self.silent().len());
        let chain = match &*self.dynamics {
            Dynamics::Rates(rates) => return rates.running_chain(own.start()).map(Some),
            Dynamics::Jumps(jumping) => jumping.running_chain(own.start())?,
            Dynamics::Flanks(flanks) => flanks.running_chain(own.clone().with_silent(silent)?)?,
            Dynamics::Durations(durations) => durations.running_chain(own)?,
            Dynamics::Plain if memory > 0 => histories::expanded(own, memory)?,
            Dynamics::Plain if silent > 0 => own.clone().with_silent(silent)?,
            Dynamics::Plain => return Ok(self.effects.is_some().then(|| own.clone().varying())),
        };
        if self.effects.is_none() || own.transitions().edge_count() == 0 {
            return Ok(Some(chain));
        }
        let per_state = chain.states() / own.states();
        chain.varying_in(own.transitions().edge_count(), |from, to| self.own_edge(per_state, from, to)).map(Some)
    }

    /// The distance of the move into a step. Without a move it is 0.
    pub(crate) fn distances<'a>(&self, sequence: Sequence<'a>, steps: Range<usize>) -> impl Iterator<Item = f64> + 'a {
        let column = self.along.as_ref().map(|(_, column)| sequence.strided(*column));
        let distance = move |step: usize| Some(column?.get(step) - column?.get(sequence.step_before(step)?));
        steps.map(move |step| distance(step).unwrap_or(0.0))
    }

    /// The covariates of the transitions at a step, less their centres. One that nothing needs is 0.
    pub(crate) fn centred_covariates(&self, sequence: Sequence<'_>, step: usize) -> Vec<f64> {
        let centres = self.effects.iter().flat_map(|effects| &effects.centres).enumerate();
        let centred = centres.map(|(at, centre)| sequence.strided(self.width() + at).get(step) - centre);
        centred.map(|value| if value.is_nan() { 0.0 } else { value }).collect()
    }

    /// In continuous time, shows `visit` each of `steps`, counted from the first, with its rates and its distance.
    pub(crate) fn for_rates(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        visit: &mut dyn FnMut(usize, &RatesAt<'_>, f64),
    ) {
        let Some(rates) = self.rates() else { return };
        let has_exact = rates.is_exact.contains(&true);
        let mut latest: Option<(Vec<f64>, RatesAt<'_>)> = None;
        for (at, distance) in self.distances(sequence, steps.clone()).enumerate() {
            let covariates = self.centred_covariates(sequence, steps.start + at);
            latest.take_if(|(before, _)| *before != covariates);
            let (_, own) =
                latest.get_or_insert_with(|| (covariates.clone(), rates.at(self.effects.as_deref(), &covariates)));
            own.is_seen = !has_exact || sequence.is_labelled || self.observes(sequence, steps.start + at);
            visit(at, own, distance);
        }
    }

    /// See [`hmm_core::Source::fill_transitions`].
    pub(super) fn transition_logs<'a>(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        buffer: &'a mut Buffer,
    ) -> &'a [f64] {
        let count = steps.len();
        let size = self.chain().step_values() * count;
        match (&*self.dynamics, &self.effects) {
            (Dynamics::Rates(_), _) => {
                let logs = grown(&mut buffer.logs, size);
                self.for_rates(sequence, steps, &mut |step, rates, distance| {
                    rates
                        .edge_logs(distance)
                        .into_iter()
                        .enumerate()
                        .for_each(|(edge, log)| logs[edge * count + step] = log);
                });
            }
            (Dynamics::Jumps(Jumping { jump: Jump::Rate(rate), jumps }), _) => {
                jumps.write_logs(self.distances(sequence, steps).map(|distance| -rate * distance), &mut buffer.logs);
            }
            (Dynamics::Flanks(flanks), _) => flanks.write_logs(sequence.steps(), count, &mut buffer.logs),
            (_, Some(effects)) => {
                let covariates = self.covariates_in(sequence.slice(steps));
                effects.write_logs(
                    self.chain.transitions(),
                    covariates,
                    grown(&mut buffer.logs, size),
                    &mut buffer.scratch,
                );
            }
            (_, None) => {}
        }
        &buffer.logs[..size]
    }

    /// Adds to the log-likelihoods of `steps` what the chain that runs cannot hold.
    #[inline]
    pub(super) fn correct_logs(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64]) {
        match &*self.dynamics {
            Dynamics::Flanks(flanks) => flanks.correct(sequence.steps(), steps, logs),
            Dynamics::Rates(rates) if rates.is_exact.contains(&true) => {
                self.for_rates(sequence, steps.clone(), &mut |step, rates, _| {
                    if sequence.step_before(steps.start + step).is_some() {
                        logs[step..].iter_mut().step_by(steps.len()).for_each(|log| *log += rates.log_mass);
                    }
                });
            }
            _ => {}
        }
    }

    /// The rates under [`covariates`](Self::covariates) with these values.
    pub(crate) fn rates_at(&self, covariates: &[f64]) -> Option<RatesAt<'_>> {
        let centres = self.effects.iter().flat_map(|effects| &effects.centres);
        let centred: Vec<f64> = covariates.iter().zip(centres).map(|(value, centre)| value - centre).collect();
        Some(self.rates()?.at(self.effects.as_deref(), &centred))
    }

    fn require_values(&self, covariates: &[f64]) -> Result<()> {
        let Some(effects) = &self.effects else { return Ok(()) };
        if covariates.iter().take(effects.count()).filter(|value| value.is_finite()).count() < effects.count() {
            let names = effects.names.join(", ");
            return Err(Error::Invalid(format!("the transitions need a finite value for each of {names}")));
        }
        Ok(())
    }

    /// The transitions into a step whose [`covariates`](Self::covariates) have these values. Those that do not act
    /// on the transitions may be left off the end. Under rates, the step has a distance of 1.
    pub fn transitions_at(&self, covariates: &[f64]) -> Result<Transitions> {
        self.require_values(covariates)?;
        match (self.rates_at(covariates), &self.effects) {
            (Some(rates), _) => {
                let states = self.states().len();
                let entries = rates.log_probabilities(1.0).into_iter().enumerate();
                Ok(Transitions::from_logs(states, entries.map(|(at, log)| (at / states, at % states, log)))?)
            }
            (None, Some(effects)) => effects.at(self.chain.transitions(), Sequence::row(covariates)),
            (None, None) => Ok(self.chain.transitions().clone()),
        }
    }

    /// In continuous time, the probabilities of each state after a distance, with one row per *from* state and any
    /// covariates at their centres. None without rates, or unless the distance is finite and at least 0.
    pub fn transitions_over(&self, distance: f64) -> Option<DMatrix<f64>> {
        let rates = self.rates_at(&[]).filter(|_| distance >= 0.0 && distance.is_finite())?;
        let states = self.states().len();
        Some(DMatrix::from_row_iterator(states, states, rates.log_probabilities(distance).into_iter().map(libm::exp)))
    }

    /// The share of time that would be spent in each state if the covariates kept these values.
    pub fn stationary_distribution_at(&self, covariates: &[f64]) -> Result<Vec<f64>> {
        self.require_values(covariates)?;
        match self.rates_at(covariates) {
            Some(rates) => stationary::distribution(&rates.uniformised()?, self.states()),
            None => self.long_run(&self.transitions_at(covariates)?),
        }
    }

    /// The share of time spent in each state, if the model's own chain had these transitions.
    pub(super) fn long_run(&self, transitions: &Transitions) -> Result<Vec<f64>> {
        let mut shares = match (&*self.dynamics, self.rates_at(&[])) {
            (Dynamics::Jumps(jumping), _) => return Ok(jumping.jumps.landings().to_vec()),
            (_, Some(rates)) => stationary::distribution(&rates.uniformised()?, self.states())?,
            _ => stationary::distribution(transitions, &self.names.with_silent)?,
        };
        if self.durations().is_some() || !self.silent().is_empty() {
            // A silent state takes no time.
            shares.truncate(self.states().len());
            shares
                .iter_mut()
                .zip(self.durations().map_or(&[][..], Durations::means))
                .for_each(|(share, mean)| *share *= mean);
            let total: f64 = shares.iter().sum();
            shares.iter_mut().for_each(|share| *share /= total);
        }
        Ok(shares)
    }

    /// How long an unbroken stay in a state lasts on average: in steps, or as a distance [`along`](Self::along) a
    /// column. Any covariates are at their centres. Panics if there is no such state.
    pub fn mean_stay(&self, state: usize) -> f64 {
        match &*self.dynamics {
            Dynamics::Rates(rates) => 1.0 / rates.exits[state],
            Dynamics::Durations(durations) => durations.means()[state],
            Dynamics::Jumps(jumping) => 1.0 / (jumping.jump.value() * (1.0 - jumping.jumps.landings()[state])),
            Dynamics::Plain if self.silent().is_empty() => {
                // Summing the ways out keeps the digits of a state that is seldom left.
                let edges = self.chain.transitions().outgoing(state);
                let moves =
                    edges.states.iter().zip(edges.weights).filter(|edge| *edge.0 as usize != state).map(|edge| edge.1);
                1.0 / moves.chain(self.chain.end().map(|end| &end[state])).sum::<f64>().abs()
            }
            _ => {
                let values = self.flank_states().map_or(&[][..], Flanks::given);
                1.0 / libm::expm1(self.chain().move_log(state as u32, state as u32, values)).abs()
            }
        }
    }
}
