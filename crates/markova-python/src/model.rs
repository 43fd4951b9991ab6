//! A model: making, describing and simulating it.

use std::io::Cursor;

use markova::io::Input;
use markova::model::{Array, FamilyType, Parameter, Sampler};
use markova::{Emission, Values};
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyArrayDyn, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyList, PyString};

use crate::data::{Data, as_array, matrix};
use crate::error::{Failure, Result, invalid};
use crate::hmm::Vector;
use crate::task::{self, Planner};

/// The value of one key of a part, as in the model file.
pub struct Value(pub Parameter);

impl FromPyObject<'_, '_> for Value {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(if let Ok(array) = value.cast::<PyArrayDyn<f64>>() {
            Parameter::Numbers(numbers(&array.try_readonly()?))
        } else if value.is_instance_of::<PyString>() {
            Parameter::Word(value.extract()?)
        } else if value.is_instance_of::<PyList>() {
            Parameter::Words(value.extract::<Vec<String>>()?.into())
        } else if value.is_instance_of::<PyBool>() {
            Parameter::Flag(value.extract()?)
        } else {
            value.extract::<f64>()?.into()
        }))
    }
}

fn numbers(array: &PyReadonlyArrayDyn<'_, f64>) -> Array {
    Array::from_shape(array.shape(), array.as_array().iter().copied().collect())
}

#[pyclass(frozen)]
pub struct Model(pub markova::Model);

#[pymethods]
impl Model {
    #[staticmethod]
    fn from_json(py: Python<'_>, text: String) -> PyResult<Self> {
        task::release(py, || Ok(Self(markova::io::read_model(Input::new("the model", Cursor::new(text))?)?)))
    }

    /// A plain chain with at most one part, whose states are numbered. It spares a short call the writing of JSON.
    #[staticmethod]
    fn from_arrays(
        start: PyReadonlyArrayDyn<'_, f64>,
        transitions: PyReadonlyArrayDyn<'_, f64>,
        part: Option<(String, Vec<(String, Value)>)>,
    ) -> Result<Self> {
        let states = (0..start.len()).map(|state| state.to_string());
        let mut builder = markova::Model::builder(states).start(numbers(&start)).transitions(numbers(&transitions));
        if let Some((family, keys)) = part {
            let emission = Emission::new(FamilyType::named(&family)?);
            builder = builder.emission(keys.into_iter().fold(emission, |part, (key, value)| part.with(&key, value.0)));
        }
        Ok(Self(builder.build()?))
    }

    fn to_json(&self) -> String {
        markova::io::model_to_json(&self.0)
    }

    fn describe(&self) -> String {
        self.0.to_string()
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes().iter().map(ToString::to_string).collect()
    }

    /// The family of each part.
    fn families(&self) -> Vec<&str> {
        self.0.parts().iter().map(|part| part.name()).collect()
    }

    fn states(&self) -> &[String] {
        self.0.states()
    }

    fn silent(&self) -> &[String] {
        self.0.silent()
    }

    fn along(&self) -> Option<&str> {
        self.0.along()
    }

    /// The index and the name of each column whose numbers have a distribution.
    fn numeric_columns(&self) -> Vec<(usize, String)> {
        markova::numeric_columns(&self.0, "").unwrap_or_default()
    }

    fn on_log_likelihoods(&self) -> Result<Self> {
        Ok(Self(self.0.on_log_likelihoods()?))
    }

    fn mean_stays(&self) -> Vec<f64> {
        (0..self.0.states().len()).map(|state| self.0.mean_stay(state)).collect()
    }

    /// Each `(from, to, rate)` that is not 0, in continuous time.
    fn transition_rates(&self) -> Option<Vec<(usize, usize, f64)>> {
        self.0.transition_rates().map(<[_]>::to_vec)
    }

    fn transitions_over<'py>(&self, py: Python<'py>, distance: f64) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let problem = "this needs a model with transition_rates, and a finite distance of at least 0";
        let moves = task::release(py, || self.0.transitions_over(distance).ok_or_else(|| invalid(problem)))?;
        matrix(py, moves.transpose().as_slice().to_vec(), moves.ncols())
    }

    /// The label of each state.
    fn labels(&self) -> Vec<&str> {
        (0..self.0.states().len()).map(|state| self.0.label(state)).collect()
    }

    /// The number of columns that each part describes. The covariates follow them among the fields.
    fn widths(&self) -> Vec<usize> {
        self.0.parts().iter().map(|part| part.family().width()).collect()
    }

    fn start<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.state_chain().start().to_pyarray(py)
    }

    /// The transitions at these values of the covariates, or at their centres.
    fn transitions<'py>(&self, py: Python<'py>, covariates: Option<Vec<f64>>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let transitions = match covariates {
            Some(values) => self.0.transitions_at(&values).map_err(Failure::from)?,
            None => self.0.state_chain().transitions().clone(),
        };
        let states = transitions.states();
        markova::engine::require_memory(8 * states * states, states, 1).map_err(Failure::from)?;
        let mut values = vec![0.0; states * states];
        transitions.edges().for_each(|(from, to, probability)| values[from * states + to] = probability);
        matrix(py, values, states)
    }

    fn start_at(&self, py: Python<'_>, covariates: Vec<f64>) -> PyResult<Vec<f64>> {
        task::release(py, || Ok(self.0.start_at(&covariates)?))
    }

    fn stationary_distribution(&self, py: Python<'_>, covariates: Option<Vec<f64>>) -> PyResult<Vec<f64>> {
        task::release(py, || match covariates {
            Some(values) => Ok(self.0.stationary_distribution_at(&values)?),
            None => Ok(self.0.stationary_distribution()?),
        })
    }

    /// The states and the columns of one sequence. It has `steps`, or a step for each row of `covariates`, or else
    /// goes on until the model ends it.
    fn sample<'py>(
        &self,
        py: Python<'py>,
        planner: Planner,
        steps: Option<usize>,
        covariates: Option<Data<'py>>,
        seed: u64,
    ) -> PyResult<(Vector<'py, i64>, Vec<Bound<'py, PyAny>>)> {
        let (states, columns, _) = self.sample_sequences(py, planner, vec![steps], covariates, seed)?;
        Ok((states, columns))
    }

    /// Simulates a sequence for each of `covariates`, or else for each of `steps`. Gives their lengths too.
    fn sample_sequences<'py>(
        &self,
        py: Python<'py>,
        planner: Planner,
        steps: Vec<Option<usize>>,
        covariates: Option<Data<'py>>,
        seed: u64,
    ) -> PyResult<SampledColumns<'py>> {
        let model = &self.0;
        let covariates = covariates.as_ref().map(Data::view).transpose()?;
        let total = steps.iter().try_fold(0, |sum: usize, steps| Some(sum.saturating_add((*steps)?)));
        let total = covariates.as_ref().map(|view| view.steps).or(total);
        // Under covariates, each step has moves of its own to work out.
        let moves = if covariates.is_some() { model.operations_per_step() } else { 0 };
        let per_step = moves.saturating_add(100 * (model.width() + 1));
        let operations = total.map_or(usize::MAX, |steps| steps.saturating_mul(per_step));
        let steps_at_once = (task::SHORT_WORK / per_step).clamp(1, MOST_STEPS_AT_ONCE);
        let Simulation { states, columns, lengths, .. } = task::run(py, planner, operations, |task| {
            let mut simulation = Simulation::new(model, total, steps_at_once, seed)?;
            match &covariates {
                Some(view) => {
                    for (index, given) in view.sequences()?.into_iter().enumerate() {
                        simulation.add(given.steps(), Some(given), task).map_err(|error| error.in_sequence(index))?;
                    }
                }
                None => steps.iter().try_for_each(|steps| simulation.add(steps.unwrap_or(usize::MAX), None, task))?,
            }
            Ok(simulation)
        })?;
        Ok((states.into_pyarray(py), columns.into_iter().map(|values| as_array(py, values)).collect(), lengths))
    }
}

/// The states, the columns and the length of each sequence.
type SampledColumns<'py> = (Vector<'py, i64>, Vec<Bound<'py, PyAny>>, Vec<usize>);

/// So many simulated steps stay in the cache until they have been copied.
const MOST_STEPS_AT_ONCE: usize = 1 << 12;

/// Simulated sequences, one after another.
struct Simulation<'a> {
    sampler: Sampler<'a>,
    steps_at_once: usize,
    states: Vec<i64>,
    columns: Vec<Values>,
    lengths: Vec<usize>,
}

impl<'a> Simulation<'a> {
    /// Checks that `steps` fit in memory, or without a limit that the model ends its sequences.
    fn new(model: &'a markova::Model, steps: Option<usize>, steps_at_once: usize, seed: u64) -> Result<Self> {
        if steps.is_none() {
            model.check_ends()?;
        }
        let certain = steps.filter(|_| model.chain().end().is_none()).unwrap_or(0);
        // Python may copy each column once.
        let bytes = certain.saturating_mul(16 * (model.width() + model.covariates().len() + 1));
        markova::engine::require_memory(bytes, model.states().len(), certain)?;
        let mut sampler = model.sampler(seed);
        let mut columns = sampler.take(0).columns;
        for column in &mut columns {
            match column {
                Values::Codes(codes) => codes.reserve_exact(certain),
                Values::ByteCodes(codes) => codes.reserve_exact(certain),
                Values::Numbers(numbers) => numbers.reserve_exact(certain),
            }
        }
        Ok(Self { sampler, steps_at_once, states: Vec::with_capacity(certain), columns, lengths: Vec::new() })
    }

    /// Adds a sequence of up to `steps`. It draws some steps at a time, so that Ctrl-C is heard.
    fn add(&mut self, steps: usize, covariates: Option<markova::Sequence<'_>>, task: &task::Task) -> Result<()> {
        let is_tree = covariates.is_some_and(|covariates| covariates.tree().is_some());
        let mut done = 0;
        while done < steps && !self.sampler.has_ended() {
            task.check()?;
            let count = if is_tree { steps } else { self.steps_at_once.min(steps - done) };
            let sample = match covariates {
                Some(covariates) => {
                    self.sampler.take_given(covariates.slice(done..done + count)).map_err(|mut error| {
                        if let markova::model::Error::Observation { position, .. } = &mut error {
                            *position += done;
                        }
                        error
                    })?
                }
                None => self.sampler.take(count),
            };
            done += sample.states.len();
            self.states.extend(sample.states.into_iter().map(i64::from));
            for pair in self.columns.iter_mut().zip(sample.columns) {
                match pair {
                    (Values::Codes(all), Values::Codes(more)) => all.extend(more),
                    (Values::Numbers(all), Values::Numbers(more)) => all.extend(more),
                    _ => unreachable!("every sample of a model has the same kinds of column"),
                }
            }
        }
        self.lengths.push(done);
        self.sampler.restart();
        Ok(())
    }
}
