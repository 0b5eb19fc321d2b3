//! Records a Python function from a list of arrays to a list of arrays.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::Arc;

use ndexpr::dynamic::DynArray;
use ndexpr::{Device, Error, ErrorKind, Recorded, Result};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::array::Array;
use crate::boundary::run;
use crate::capture::{self, Capture};

type Body = Box<dyn Fn(Vec<DynArray>) -> Result<Vec<DynArray>> + Send + Sync>;

thread_local! {
    /// What Python raised within a call of the library, which knows only its own errors.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

fn keep(exception: PyErr) -> Error {
    RAISED.set(Some(exception));
    Error::new(ErrorKind::InvalidArgument, "Python raised an exception")
}

fn call_python(function: &Py<PyAny>, values: &[DynArray]) -> Result<Vec<DynArray>> {
    let arrays = Vec::from_iter(values.iter().cloned().map(Array::result));
    let results = Python::attach(|py| function.call1(py, (arrays,))?.extract::<Vec<Array>>(py));
    results.map_err(keep)?.iter().map(Array::value).collect()
}

fn look_for_signals(_turns: usize) -> ControlFlow<()> {
    Python::attach(|py| py.check_signals())
        .map_err(keep)
        .map_or(ControlFlow::Break(()), ControlFlow::Continue)
}

#[pyclass(frozen, module = "ndexpr._core")]
pub struct Recording {
    recorded: Recorded<Body>,
    /// The arrays that the function has read, besides its arguments.
    captured: Arc<Mutex<Vec<Capture>>>,
}

impl Recording {
    fn run(
        &self,
        py: Python<'_>,
        arrays: &[Array],
        work: impl FnOnce(Vec<DynArray>) -> Result<(Vec<DynArray>, usize)> + Send,
    ) -> PyResult<(Vec<Array>, usize)> {
        let outcome = run(py, || {
            let outcome = work(arrays.iter().map(Array::value).collect::<Result<_>>()?);
            capture::pass_on(&self.captured.lock());
            outcome
        });
        let (results, turns) = RAISED.take().map_or(outcome, Err)?;
        Ok((results.into_iter().map(Array::result).collect(), turns))
    }
}

#[pymethods]
impl Recording {
    #[new]
    fn new(function: Py<PyAny>) -> Self {
        let captured = Arc::<Mutex<Vec<_>>>::default();
        let noted = Arc::clone(&captured);
        let body = move |values: Vec<_>| {
            let (results, read) = capture::during(|| call_python(&function, &values));
            noted.lock().extend(read);
            results
        };
        Self { recorded: Recorded::new(Box::new(body)), captured }
    }

    /// Whether an array that the function has captured may no longer be what was recorded.
    fn is_stale(&self, py: Python<'_>) -> PyResult<bool> {
        run(py, || Ok(self.captured.lock().iter().any(Capture::is_stale)))
    }

    fn captures(&self, py: Python<'_>, array: &Array) -> PyResult<bool> {
        run(py, || Ok(self.captured.lock().iter().any(|own| own.is_of(&array.storage))))
    }

    fn call(&self, py: Python<'_>, arrays: Vec<Array>) -> PyResult<Vec<Array>> {
        self.run(py, &arrays, |state| Ok((self.recorded.call(state)?, 1))).map(|own| own.0)
    }

    /// A `condition` gives a list of one array.
    fn repeat(
        &self,
        py: Python<'_>,
        arrays: Vec<Array>,
        turns: usize,
        condition: Option<Py<PyAny>>,
    ) -> PyResult<(Vec<Array>, usize)> {
        self.run(py, &arrays, |state| {
            let mut watched = self.recorded.watched(look_for_signals);
            let Some(condition) = &condition else { return Ok(watched.repeat(state, turns)?) };
            let is_done = |state: &Vec<DynArray>| {
                let (results, read) = capture::during(|| call_python(condition, state));
                capture::pass_on(&read);
                let mask = results.and_then(|own| own[0].typed());
                // A mask of two elements is refused, which ends the recording. The exception is then raised instead.
                mask.unwrap_or_else(|_| {
                    ndexpr::Array::ones(
                        &state.first().map_or_else(Device::cpu, |own| *own.device()),
                        [2],
                    )
                })
            };
            Ok(watched.repeat_until(state, turns, is_done)?)
        })
    }
}
