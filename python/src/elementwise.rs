//! The element-wise functions, and the operators that stand for them.

use ndexpr::dynamic::{self, DType, DynArray, DynNumber, DynOperand, numpy_name};
use ndexpr::{Device, Error, ErrorKind, Result};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::array::Array;
use crate::boundary::run;
use crate::selection::List;
use crate::storage::Loans;
use crate::types::{self, ElementType, Number};

pub enum Operand {
    Array(Array),
    Number(DynNumber),
}

impl Operand {
    /// Anything but our array or a Python number goes through `asarray`, to this device and perhaps this type.
    pub fn beside(
        object: &Bound<'_, PyAny>,
        device: Device,
        dtype: Option<DType>,
    ) -> PyResult<Self> {
        if let Ok(own) = object.cast_exact::<Array>() {
            return Ok(Self::Array(own.get().clone()));
        } else if let Some(Number(own)) = Number::of(object)? {
            return Ok(Self::Number(own));
        }
        let arguments = (object, dtype.map(ElementType), types::Device(device));
        Ok(Self::Array(
            object
                .py()
                .import("ndexpr._creation")?
                .call_method1("from_host", arguments)?
                .extract()?,
        ))
    }
}

#[pyclass(frozen, module = "ndexpr._core")]
pub struct Function(dynamic::Function);

impl Function {
    fn apply(&self, operands: &[Operand]) -> Result<DynArray> {
        let mut loans = Loans::default();
        let read = |own: &Operand| match own {
            Operand::Array(array) => array.read(&mut loans).map(DynOperand::Array),
            Operand::Number(number) => Ok(DynOperand::Number(*number)),
        };
        let mut result =
            [self.0.apply(&operands.iter().map(read).collect::<Result<List<_>>>()?)?];
        loans.settle(&mut result)?;
        let [result] = result;
        Ok(result)
    }
}

fn first_device<'a, 'py: 'a>(
    mut objects: impl Iterator<Item = &'a Bound<'py, PyAny>>,
) -> Option<Device> {
    objects.find_map(|own| Some(own.cast_exact::<Array>().ok()?.get().storage.device))
}

/// `None` if one of the two is nothing like an array, so that Python can try that one's operator.
fn operands_of(objects: [&Bound<'_, PyAny>; 2]) -> PyResult<Option<[Operand; 2]>> {
    let device = first_device(objects.into_iter())
        .ok_or_else(|| PyTypeError::new_err("an operator needs an array"))?;
    match objects.map(|own| Operand::beside(own, device, None)) {
        [Ok(left), Ok(right)] => Ok(Some([left, right])),
        [Err(error), _] | [_, Err(error)]
            if !error.is_instance_of::<PyTypeError>(objects[0].py()) =>
        {
            Err(error)
        }
        _ => Ok(None),
    }
}

/// NumPy's order of kinds, in which `+=` may cast a result only upwards.
fn kind_of(dtype: DType) -> usize {
    let tests = [
        dtype == DType::Bool,
        dtype.is_integer() && !dtype.is_signed_integer(),
        dtype.is_integer(),
        dtype.is_float(),
    ];
    tests.into_iter().take_while(|&is_it| !is_it).count()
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
        run(py, || own.apply(&operands)).map(Array::result)
    }

    fn operator(&self, left: &Bound<'_, PyAny>, right: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        let py = left.py();
        let Some(operands) = operands_of([left, right])? else { return Ok(py.NotImplemented()) };
        Ok(Py::new(py, Array::result(run(py, || self.apply(&operands))?))?.into_any())
    }

    /// The operator in its assigning form, such as `+=`.
    fn update(&self, target: &Bound<'_, Array>, other: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        let (py, own) = (target.py(), target.get());
        if own.is_scalar {
            return self.operator(target, other);
        }
        let Some(operands) = operands_of([target, other])? else { return Ok(py.NotImplemented()) };
        run(py, || {
            let (result, name) = (self.apply(&operands)?, self.0.name());
            if kind_of(result.dtype()) > kind_of(own.dtype) {
                let [from, to] = [result.dtype(), own.dtype].map(numpy_name);
                return Err(Error::new(
                    ErrorKind::Type,
                    format!("{name}: a result of {from} can't be stored in an array of {to}"),
                ));
            } else if result.shape() != &own.lengths()[..] {
                let text = format!(
                    "{name}: a result of shape {:?} can't be stored in shape {:?}",
                    result.shape(),
                    own.lengths()
                );
                return Err(Error::new(ErrorKind::Shape, text));
            }
            own.write(&result.into())
        })?;
        Ok(target.clone().into_any().unbind())
    }
}
