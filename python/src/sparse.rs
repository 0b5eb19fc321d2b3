//! A sparse matrix whose element type is known at run time.

use std::any::Any;

use ndexpr::dynamic::{DType, DynArray};
use ndexpr::{Numeric, Result, sparse, with_element};
use pyo3::prelude::*;

use crate::array::Array;
use crate::boundary::run;
use crate::operations::{Outputs, compute};

#[pyclass(frozen, module = "ndexpr._core")]
pub struct Csr {
    dtype: DType,
    matrix: Box<dyn Any + Send + Sync>,
}

impl Csr {
    fn typed<T: Numeric>(&self) -> &sparse::Csr<T> {
        self.matrix.downcast_ref().expect("it has its own type")
    }
}

#[pymethods]
impl Csr {
    /// `rows` has the row of each entry if `are_triplets`, and otherwise the offset of each row.
    #[new]
    fn new(
        py: Python<'_>,
        shape: [usize; 2],
        rows: Array,
        columns: Array,
        values: Array,
        are_triplets: bool,
    ) -> PyResult<Self> {
        let dtype = values.dtype;
        let matrix = run(py, || {
            let (rows, columns) = (rows.value()?.typed::<i64>()?, columns.value()?.typed::<i64>()?);
            with_element!(Field, dtype, T => {
                let make = if are_triplets { sparse::Csr::from_triplets } else { sparse::Csr::new };
                Ok(Box::new(make(shape, &rows, &columns, &values.value()?.typed::<T>()?)?) as Box<_>)
            })
        })?;
        Ok(Self { dtype, matrix })
    }

    fn dot(&self, py: Python<'_>, x: Array) -> PyResult<Py<PyAny>> {
        compute(
            py,
            &[x],
            &|x| with_element!(Field, self.dtype, T => self.typed::<T>().dot(x[0].typed()?).into_list()),
        )
    }

    /// The values, and their rows and columns.
    fn triplets(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let parts = |_: &[DynArray]| -> Result<_> {
            with_element!(Field, self.dtype, T => {
                let own = self.typed::<T>();
                (own.values().clone(), own.row_indices(), own.column_indices().clone()).into_list()
            })
        };
        compute(py, &[], &parts)
    }
}
