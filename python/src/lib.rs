//! The extension module `ndexpr._core`. It holds what must be quick or can't be Python: arrays and their views, DLPack,
//! and a plain entry to each operation. The package around it handles the arguments.

mod array;
mod axes;
mod boundary;
mod capture;
mod dlpack;
mod elementwise;
mod operations;
mod operators;
mod recorded;
mod selection;
mod sparse;
mod storage;
mod types;
mod view;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<array::Array>()?;
    module.add_class::<elementwise::Function>()?;
    module.add_class::<recorded::Recording>()?;
    module.add_class::<sparse::Csr>()?;
    module.add_class::<types::Device>()?;
    module.add_function(wrap_pyfunction!(axes::axes_of, module)?)?;
    module.add_function(wrap_pyfunction!(axes::axis_of, module)?)?;
    module.add_function(wrap_pyfunction!(axes::list_of, module)?)?;
    module.add_function(wrap_pyfunction!(boundary::note_fork, module)?)?;
    module.add_function(wrap_pyfunction!(dlpack::to_capsule, module)?)?;
    module.add_function(wrap_pyfunction!(dlpack::from_capsule, module)?)?;
    module.add_function(wrap_pyfunction!(types::result_type, module)?)?;
    operations::add_to(module)
}
