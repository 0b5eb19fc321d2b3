//! Python's forms of element types, numbers and devices.

use ndexpr::dynamic::{self, DType, DynNumber, numpy_name};
use ndexpr::num_complex::Complex64;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyComplex, PyDict, PyFloat, PyInt};

use crate::boundary::{run, wait_for};

/// An element type, which Python sees as NumPy's `dtype`.
#[derive(Clone, Copy)]
pub struct ElementType(pub DType);

fn dtypes(py: Python<'_>) -> PyResult<&'static [(DType, Py<PyAny>)]> {
    static ALL: PyOnceLock<Vec<(DType, Py<PyAny>)>> = PyOnceLock::new();
    let all = ALL.get_or_try_init(py, || {
        // It teaches NumPy `bfloat16`.
        py.import("ml_dtypes")?;
        let constructor = py.import("numpy")?.getattr("dtype")?;
        let entry = |own| Ok((own, constructor.call1((numpy_name(own),))?.unbind()));
        DType::NUMERIC.into_iter().chain([DType::Bool]).map(entry).collect::<PyResult<_>>()
    });
    Ok(all?)
}

impl<'py> FromPyObject<'_, 'py> for ElementType {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (py, all) = (object.py(), dtypes(object.py())?);
        if let Some(own) = all.iter().find(|own| object.is(&own.1)) {
            return Ok(Self(own.0));
        }
        let dtype = py.import("numpy")?.getattr("dtype")?.call1((object,))?;
        let found = all.iter().find(|own| dtype.eq(&own.1).unwrap_or(false));
        found
            .map(|own| Self(own.0))
            .ok_or_else(|| PyTypeError::new_err(format!("ndexpr has no arrays of {dtype}")))
    }
}

impl<'py> IntoPyObject<'py> for ElementType {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let own = dtypes(py)?.iter().find(|own| own.0 == self.0).expect("every type is listed");
        Ok(own.1.bind(py).clone())
    }
}

/// One of Python's own numbers. NumPy's have a width, so they are not among these, though `float64` is a `float`.
#[derive(Clone, Copy)]
pub struct Number(pub DynNumber);

impl Number {
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        Ok(Some(Self(if let Ok(own) = object.cast_exact::<PyFloat>() {
            DynNumber::Float(own.value())
        } else if let Ok(own) = object.cast_exact::<PyBool>() {
            DynNumber::Bool(own.is_true())
        } else if object.is_instance_of::<PyInt>() {
            let small = object.extract::<i64>().map(i128::from).or_else(|_| object.extract());
            small.map(DynNumber::Int).or_else(|_| object.extract().map(DynNumber::Float))?
        } else if let Ok(own) = object.cast_exact::<PyComplex>() {
            DynNumber::Complex(Complex64::new(own.real(), own.imag()))
        } else {
            return Ok(None);
        })))
    }
}

impl<'py> FromPyObject<'_, 'py> for Number {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Self::of(&object)?
            .ok_or_else(|| PyTypeError::new_err(format!("{} is not a number", object.get_type())))
    }
}

#[pyfunction]
pub fn result_type(dtypes: Vec<ElementType>, numbers: Vec<Number>) -> ElementType {
    ElementType(dynamic::result_type(
        dtypes.iter().map(|own| own.0),
        numbers.iter().map(|own| own.0),
    ))
}

/// A GPU or the CPU: `Device("cpu")`, `Device("cuda:0")` or `Device("opencl:1")`. `Device()` is the best one present,
/// or the one that the variable `NDEXPR_DEVICE` names.
#[pyclass(frozen, eq, hash, from_py_object, module = "ndexpr")]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Device(pub ndexpr::Device);

#[pymethods]
impl Device {
    #[new]
    #[pyo3(signature = (name = None, /))]
    fn new(py: Python<'_>, name: Option<&str>) -> PyResult<Self> {
        run(py, || name.map_or_else(ndexpr::Device::auto, str::parse)).map(Self)
    }

    /// Every device present.
    #[staticmethod]
    fn all(py: Python<'_>) -> PyResult<Vec<Self>> {
        run(py, || Ok(ndexpr::Device::all().into_iter().map(Self).collect()))
    }

    /// What the hardware calls itself.
    #[getter]
    fn model(&self) -> &str {
        self.0.model()
    }

    /// Waits for the work that has been started. Pending expressions stay pending.
    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        wait_for(py, self.0).and_then(|()| run(py, || self.0.synchronize()))
    }

    /// The bytes that are `in_use`, those that are `pooled` for later arrays, and the `peak` of the first.
    fn memory<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let own = run(py, || Ok(self.0.memory()))?;
        counts(
            py,
            &[
                ("in_use", own.in_use as u64),
                ("pooled", own.pooled as u64),
                ("peak", own.peak as u64),
            ],
        )
    }

    /// Caps the bytes in use and pooled together.
    fn set_memory_limit(&self, py: Python<'_>, bytes: usize) -> PyResult<()> {
        run(py, || {
            self.0.set_memory_limit(bytes);
            Ok(())
        })
    }

    /// Calls `work`, and counts this thread's `launches`, `compiles`, `plans`, `waits` and `bytes_copied` meanwhile.
    fn measure<'py>(&self, work: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
        let (outcome, own) = self.0.measure(|| work.call0());
        let all = [
            ("launches", own.launches),
            ("compiles", own.compiles),
            ("plans", own.plans),
            ("waits", own.waits),
            ("bytes_copied", own.bytes_copied),
        ];
        outcome.and_then(|_| counts(work.py(), &all))
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("Device('{}')", self.0)
    }

    fn __getnewargs__(&self) -> (String,) {
        (self.0.to_string(),)
    }
}

fn counts<'py>(py: Python<'py>, all: &[(&str, u64)]) -> PyResult<Bound<'py, PyDict>> {
    pyo3::types::IntoPyDict::into_py_dict(all.iter().copied(), py)
}
