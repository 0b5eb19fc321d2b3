//! Reads the arguments that name axes. Nearly every function has one, and Python would take longer over it than the
//! library does over the operation.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyRange, PyTuple};
use pyo3::{import_exception, intern};

import_exception!(numpy.exceptions, AxisError);

/// One integer or several.
#[pyfunction]
pub fn list_of(numbers: &Bound<'_, PyAny>) -> PyResult<Vec<i64>> {
    if numbers.is_instance_of::<PyInt>() {
        return Ok(vec![numbers.extract()?]);
    }
    let are_several = numbers.is_instance_of::<PyTuple>()
        || numbers.is_instance_of::<PyList>()
        || numbers.is_instance_of::<PyRange>()
        || numbers
            .getattr_opt(intern!(numbers.py(), "ndim"))?
            .map_or(Ok(false), |own| own.gt(0))?;
    if are_several {
        numbers.try_iter()?.map(|own| own?.extract()).collect()
    } else {
        Ok(vec![numbers.extract()?])
    }
}

/// A negative axis counts from the end.
#[pyfunction]
pub fn axis_of(axis: i64, ndim: usize) -> PyResult<usize> {
    let from_start = usize::try_from(if axis < 0 { axis + ndim as i64 } else { axis });
    from_start.ok().filter(|&own| own < ndim).ok_or_else(|| AxisError::new_err((axis, ndim)))
}

/// `None` stands for all of them.
#[pyfunction]
pub fn axes_of(axes: &Bound<'_, PyAny>, ndim: usize) -> PyResult<Vec<usize>> {
    if axes.is_none() {
        return Ok(Vec::from_iter(0..ndim));
    }
    let own =
        list_of(axes)?.into_iter().map(|own| axis_of(own, ndim)).collect::<PyResult<Vec<_>>>()?;
    if (1..own.len()).any(|later| own[..later].contains(&own[later])) {
        return Err(PyValueError::new_err(format!("the axes {axes} name one axis twice")));
    }
    Ok(own)
}
