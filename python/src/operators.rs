//! The operators of `Array`. They are the bulk of most programs, so no Python code stands between them and the library.

#![allow(unsafe_op_in_unsafe_fn, reason = "PyO3 trips this lint when its macro is within another")]

use std::borrow::Cow;

use ndexpr::dynamic::{DType, DynArray, DynNumber, Function, numpy_name};
use ndexpr::{Error, ErrorKind, Result};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::{PyList, PyTuple};

use crate::array::Array;
use crate::boundary::run;
use crate::elementwise::{self, Operand, apply};

type Object<'py> = Bound<'py, PyAny>;

impl Array {
    /// Gives `work` this array and the other operand. If that is nothing like an array, the result is
    /// `NotImplemented`, so that Python tries that operand's own operator.
    fn with_operands<'py>(
        &self,
        other: &Object<'py>,
        work: impl FnOnce([Operand; 2]) -> PyResult<Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let py = other.py();
        match Operand::beside(other, self.storage.device, None) {
            Ok(other) => work([Operand::Array(Cow::Borrowed(self)), other]),
            Err(error) if error.is_instance_of::<PyTypeError>(py) => Ok(not_implemented(py)),
            Err(error) => Err(error),
        }
    }

    fn plain<'py>(&self, function: Function, right: &Object<'py>) -> PyResult<Object<'py>> {
        self.with_operands(right, |operands| applied(right.py(), function, &operands))
    }

    fn reflected<'py>(&self, function: Function, left: &Object<'py>) -> PyResult<Object<'py>> {
        self.with_operands(left, |[own, other]| applied(left.py(), function, &[other, own]))
    }

    fn unary<'py>(&self, py: Python<'py>, function: Function) -> PyResult<Object<'py>> {
        applied(py, function, &[Operand::Array(Cow::Borrowed(self))])
    }

    /// Whether a product with `other` is Python's repetition of a sequence, as it is for NumPy's integers.
    fn repeats(&self, other: &Object) -> bool {
        self.is_scalar
            && self.dtype.is_integer()
            && (other.is_instance_of::<PyList>() || other.is_instance_of::<PyTuple>())
    }

    /// Ends an operator such as `+=`.
    fn store(&self, function: Function, result: DynArray) -> Result<()> {
        let (name, shape) = (function.name(), self.lengths());
        if Kind::of(result.dtype()) > Kind::of(self.dtype) {
            let [from, to] = [result.dtype(), self.dtype].map(numpy_name);
            let text = format!("{name}: a result of {from} can't be stored in an array of {to}");
            Err(Error::new(ErrorKind::Type, text))
        } else if result.shape() != &shape[..] {
            let text = format!(
                "{name}: a result of shape {:?} can't be stored in shape {shape:?}",
                result.shape()
            );
            Err(Error::new(ErrorKind::Shape, text))
        } else {
            self.write(&result.into())
        }
    }
}

fn not_implemented(py: Python<'_>) -> Object<'_> {
    py.NotImplemented().into_bound(py)
}

fn applied<'py>(
    py: Python<'py>,
    function: Function,
    operands: &[Operand],
) -> PyResult<Object<'py>> {
    Ok(Bound::new(py, Array::result(run(py, || apply(function, operands))?))?.into_any())
}

/// NumPy stores a result in an array only if that is of the same kind, or of a later one.
#[derive(PartialEq, PartialOrd)]
enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
    Complex,
}

impl Kind {
    fn of(dtype: DType) -> Self {
        match dtype {
            DType::Bool => Self::Bool,
            _ if dtype.is_signed_integer() => Self::Signed,
            _ if dtype.is_integer() => Self::Unsigned,
            _ if dtype.is_float() => Self::Float,
            _ => Self::Complex,
        }
    }
}

macro_rules! binary_operators {
    ($($Function:ident: $plain:ident, $reflected:ident;)+) => {
        #[pymethods]
        impl Array {
            $(fn $plain<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
                self.plain(Function::$Function, other)
            }

            fn $reflected<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
                self.reflected(Function::$Function, other)
            })+
        }
    };
}

binary_operators! {
    Add: __add__, __radd__;
    Subtract: __sub__, __rsub__;
    Divide: __truediv__, __rtruediv__;
    FloorDivide: __floordiv__, __rfloordiv__;
    Remainder: __mod__, __rmod__;
    BitwiseAnd: __and__, __rand__;
    BitwiseOr: __or__, __ror__;
    BitwiseXor: __xor__, __rxor__;
    BitwiseLeftShift: __lshift__, __rlshift__;
    BitwiseRightShift: __rshift__, __rrshift__;
}

fn refuse_modulus(modulus: Option<&Object>) -> PyResult<()> {
    modulus.map_or(Ok(()), |_| Err(PyTypeError::new_err("a power of an array takes no modulus")))
}

#[pymethods]
impl Array {
    fn __mul__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        if self.repeats(other) {
            Ok(not_implemented(other.py()))
        } else {
            self.plain(Function::Multiply, other)
        }
    }

    fn __rmul__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        if self.repeats(other) {
            Ok(not_implemented(other.py()))
        } else {
            self.reflected(Function::Multiply, other)
        }
    }

    fn __pow__<'py>(&self, other: &Object<'py>, modulus: Option<&Object>) -> PyResult<Object<'py>> {
        refuse_modulus(modulus).and_then(|()| self.plain(Function::Pow, other))
    }

    fn __rpow__<'py>(
        &self,
        other: &Object<'py>,
        modulus: Option<&Object>,
    ) -> PyResult<Object<'py>> {
        refuse_modulus(modulus).and_then(|()| self.reflected(Function::Pow, other))
    }

    fn __richcmp__<'py>(
        &self,
        other: &Object<'py>,
        comparison: CompareOp,
    ) -> PyResult<Object<'py>> {
        let function = match comparison {
            CompareOp::Eq => Function::Equal,
            CompareOp::Ne => Function::NotEqual,
            CompareOp::Lt => Function::Less,
            CompareOp::Le => Function::LessEqual,
            CompareOp::Gt => Function::Greater,
            CompareOp::Ge => Function::GreaterEqual,
        };
        if other.is_none() && matches!(function, Function::Equal | Function::NotEqual) {
            // No element equals `None`, as none equals NaN.
            let operands =
                [Operand::Array(Cow::Borrowed(self)), Operand::Number(DynNumber::Float(f64::NAN))];
            return applied(other.py(), function, &operands);
        }
        self.plain(function, other)
    }

    fn __abs__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.unary(py, Function::Abs)
    }

    fn __neg__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.unary(py, Function::Negative)
    }

    fn __pos__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.unary(py, Function::Positive)
    }

    fn __invert__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.unary(py, Function::BitwiseInvert)
    }

    /// An operator such as `+=`. `_methods.py` names these, since PyO3's own could not give a new scalar.
    fn _update<'py>(
        this: &Bound<'py, Self>,
        function: &elementwise::Function,
        other: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        let (own, function) = (this.get(), function.0);
        if own.is_scalar {
            return own.plain(function, other);
        }
        own.with_operands(other, |operands| {
            run(this.py(), || own.store(function, apply(function, &operands)?))?;
            Ok(this.clone().into_any())
        })
    }
}
