//! The element-wise functions.

use std::borrow::Cow;

use ndexpr::dynamic::{self, DType, DynArray, DynNumber, DynOperand};
use ndexpr::{Device, Result};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::array::Array;
use crate::boundary::run;
use crate::selection::List;
use crate::storage::with_loans;
use crate::types::{self, ElementType, Number};

pub enum Operand<'a> {
    Array(Cow<'a, Array>),
    Number(DynNumber),
}

impl<'a> Operand<'a> {
    /// Anything but our array or a Python number goes through `asarray`, to this device and perhaps this type.
    pub fn beside(
        object: &'a Bound<'_, PyAny>,
        device: Device,
        dtype: Option<DType>,
    ) -> PyResult<Self> {
        if let Ok(own) = object.cast_exact::<Array>() {
            return Ok(Self::Array(Cow::Borrowed(own.get())));
        } else if let Some(Number(own)) = Number::of(object)? {
            return Ok(Self::Number(own));
        }
        let arguments = (object, dtype.map(ElementType), types::Device(device));
        let copy = object.py().import("ndexpr._creation")?.call_method1("from_host", arguments)?;
        Ok(Self::Array(Cow::Owned(copy.extract()?)))
    }
}

pub fn apply(function: dynamic::Function, operands: &[Operand]) -> Result<DynArray> {
    let [result] = with_loans(|loans| {
        let mut read = |own: &Operand| match own {
            Operand::Array(array) => array.read(loans).map(DynOperand::Array),
            Operand::Number(number) => Ok(DynOperand::Number(*number)),
        };
        Ok([match operands {
            // Most are pairs, and to fill a list would take a tenth of their time.
            [left, right] => function.apply(&[read(left)?, read(right)?])?,
            _ => function.apply(&operands.iter().map(read).collect::<Result<List<_>>>()?)?,
        }])
    })?;
    Ok(result)
}

#[pyclass(frozen, module = "ndexpr._core")]
pub struct Function(pub dynamic::Function);

fn first_device<'a, 'py: 'a>(
    mut objects: impl Iterator<Item = &'a Bound<'py, PyAny>>,
) -> Option<Device> {
    objects.find_map(|own| Some(own.cast_exact::<Array>().ok()?.get().storage.device))
}

#[pymethods]
impl Function {
    #[new]
    fn new(name: &str) -> PyResult<Self> {
        let found = dynamic::Function::ALL.iter().find(|own| own.name() == name);
        found
            .map(|&own| Self(own))
            .ok_or_else(|| PyValueError::new_err(format!("there is no function {name}")))
    }

    #[pyo3(signature = (*objects))]
    fn __call__<'py>(this: &Bound<'py, Self>, objects: &Bound<'py, PyTuple>) -> PyResult<Array> {
        let (py, own, mut objects) = (this.py(), this.get(), List::from_iter(objects));
        if first_device(objects.iter()).is_none() {
            let asarray = py.import("ndexpr._creation")?.getattr("asarray")?;
            let first =
                objects.iter().position(|own| !matches!(Number::of(own), Ok(Some(_)))).unwrap_or(0);
            if let Some(object) = objects.get_mut(first) {
                *object = asarray.call1((&*object,))?;
            }
        }
        let device = first_device(objects.iter())
            .ok_or_else(|| PyTypeError::new_err("there are no operands"))?;
        let operands = objects
            .iter()
            .map(|own| Operand::beside(own, device, None))
            .collect::<PyResult<List<_>>>()?;
        run(py, || apply(own.0, &operands)).map(Array::result)
    }
}
