//! What every call into the library goes through: it lets go of the GIL, refuses a forked child, answers Ctrl-C while it
//! waits, and turns errors into exceptions.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use ndexpr::dynamic::DynArray;
use ndexpr::{Device, Error, ErrorKind, Result};
use pyo3::exceptions::{
    PyMemoryError, PyNotImplementedError, PyOSError, PyOverflowError, PyRuntimeError, PyTypeError,
    PyValueError,
};
use pyo3::import_exception;
use pyo3::prelude::*;

use crate::dlpack;

import_exception!(numpy.linalg, LinAlgError);
import_exception!(ndexpr._types, OutOfRangeError);

/// A wait looks for signals this often. It sleeps between its looks at the device once it has lasted that long.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(20);
const NAP: Duration = Duration::from_micros(200);

static HAS_STARTED: AtomicBool = AtomicBool::new(false);
static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// Called in a forked child, which has the parent's arrays and locks, but not its threads or its GPU.
#[pyfunction]
pub fn note_fork() {
    IS_FORKED.store(HAS_STARTED.load(Relaxed), Relaxed);
}

pub fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

/// Runs `work` without the GIL. Even building an expression may compile and run earlier work.
pub fn run<R: Send>(py: Python<'_>, work: impl FnOnce() -> Result<R> + Send) -> PyResult<R> {
    if is_forked() {
        return Err(PyRuntimeError::new_err(
            "ndexpr does not work in a process that was forked after its first use; use the 'spawn' start method",
        ));
    }
    HAS_STARTED.store(true, Relaxed);
    let outcome = py.detach(work);
    dlpack::release_imports(py);
    outcome.map_err(exception)
}

/// Waits for a GPU's work so far. The CPU has done its work by the time that a call returns.
pub fn wait_for(py: Python<'_>, device: Device) -> PyResult<()> {
    if device == Device::cpu() {
        return py.check_signals();
    }
    let (start, mut signal) = (Instant::now(), Ok(()));
    let mut next_look = SIGNAL_INTERVAL;
    let goes_on = || {
        let waited = start.elapsed();
        if waited >= next_look {
            (signal, next_look) =
                (Python::attach(|py| py.check_signals()), waited + SIGNAL_INTERVAL);
        }
        if waited >= SIGNAL_INTERVAL {
            thread::sleep(NAP)
        } else {
            thread::yield_now()
        }
        signal.is_ok()
    };
    run(py, || device.wait_while(goes_on))?;
    signal
}

/// Looks at once for a bad index or matrix in the arrays' pending work, so that it is raised on the user's line.
pub fn raise_failures(py: Python<'_>, arrays: &[DynArray]) -> PyResult<()> {
    let Some(doubtful) = arrays.iter().find(|own| own.may_fail()) else { return Ok(()) };
    wait_for(py, *doubtful.device())?;
    run(py, || arrays.iter().try_for_each(DynArray::check_elements))
}

pub fn exception(error: Error) -> PyErr {
    let text = error.description();
    match error.kind() {
        ErrorKind::Shape | ErrorKind::InvalidArgument | ErrorKind::DeviceMismatch => {
            PyValueError::new_err(text)
        }
        ErrorKind::OutOfRange => OutOfRangeError::new_err(text),
        ErrorKind::Type => PyTypeError::new_err(text),
        ErrorKind::Overflow => PyOverflowError::new_err(text),
        ErrorKind::Numerical => LinAlgError::new_err(text),
        ErrorKind::OutOfMemory => PyMemoryError::new_err(text),
        ErrorKind::Unsupported => PyNotImplementedError::new_err(text),
        ErrorKind::File => PyOSError::new_err(text),
        _ => PyRuntimeError::new_err(text),
    }
}
