//! The class `Array`: a view of some storage. It gets its operators from `operators`, and most of its methods from `_methods.py`.

use std::borrow::Cow;
use std::sync::Arc;

use ndexpr::dynamic::{DType, DynArray, DynOperand};
use ndexpr::{Error, ErrorKind, Result};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PySlice, PyTuple};

use crate::boundary::{raise_failures, run, wait_for};
use crate::elementwise::Operand;
use crate::selection::{Axis, Index, List, Selection};
use crate::storage::{Loans, Storage, with_loans};
use crate::types::{Device, ElementType};
use crate::view::{Change, DeviceIndex, Layout, View, reshaped};

const MAX_RANK: usize = 16;

/// An array on a device. Operators and functions only record work, which runs fused when a result is needed.
#[pyclass(frozen, weakref, from_py_object, module = "ndexpr")]
#[derive(Clone)]
pub struct Array {
    pub storage: Arc<Storage>,
    /// `None` for all of the storage.
    view: Option<Arc<View>>,
    pub dtype: DType,
    pub is_read_only: bool,
    /// Whether NumPy would have given a scalar, which `+=` replaces and does not change.
    #[pyo3(get, name = "_is_scalar")]
    pub is_scalar: bool,
}

impl Array {
    /// An array even if it has no axes, as from `asarray` or `zeros`.
    pub fn new(value: DynArray) -> Self {
        Self::showing(Storage::private(value), None)
    }

    /// What an operation gives: a scalar if it has no axes.
    pub fn result(value: DynArray) -> Self {
        Self { is_scalar: value.shape().is_empty(), ..Self::new(value) }
    }

    pub fn showing(storage: Arc<Storage>, view: Option<View>) -> Self {
        Self {
            dtype: storage.dtype,
            storage,
            view: view.map(Arc::new),
            is_read_only: false,
            is_scalar: false,
        }
    }

    fn view(&self) -> Cow<'_, View> {
        self.view
            .as_deref()
            .map_or_else(|| Cow::Owned(View::whole(&self.storage.shape)), Cow::Borrowed)
    }

    fn with_view(&self, view: View) -> PyResult<Self> {
        match view.last.axes.len() {
            ..=MAX_RANK => {
                Ok(Self { view: Some(Arc::new(view)), is_scalar: false, ..self.clone() })
            }
            rank => Err(PyValueError::new_err(format!(
                "an array has at most {MAX_RANK} axes, and not {rank}"
            ))),
        }
    }

    pub fn lengths(&self) -> List<usize> {
        self.view
            .as_ref()
            .map_or_else(|| List::from_slice(&self.storage.shape), |own| own.last.shape())
    }

    /// As [`View::layout`].
    pub fn layout(&self) -> Option<Layout> {
        self.view().layout(self.storage.dtype)
    }

    /// As [`View::with_indices_read`].
    pub fn with_indices_read(&self) -> Result<Self> {
        Ok(Self {
            view: Some(Arc::new(self.view().into_owned().with_indices_read()?)),
            ..self.clone()
        })
    }

    /// Its elements as they are now.
    pub fn read(&self, loans: &mut Loans) -> Result<DynArray> {
        let all = self.storage.read(loans)?;
        match &self.view {
            Some(view) => view.read(all),
            None => reshaped(all, &self.storage.shape),
        }
    }

    /// The same, as a value that may be kept.
    pub fn value(&self) -> Result<DynArray> {
        with_loans(|loans| Ok([self.read(loans)?])).map(|[own]| own)
    }

    /// The `source` depends on no loan.
    pub fn write(&self, source: &DynOperand) -> Result<()> {
        self.write_if(source, None).map(drop)
    }

    /// As [`Storage::write`].
    fn write_if(&self, source: &DynOperand, version: Option<u64>) -> Result<bool> {
        let refusal = |kind, text: String| Err(Error::new(kind, text));
        let (device, shape) = (self.storage.device, self.lengths());
        if self.is_read_only {
            return refusal(
                ErrorKind::InvalidArgument,
                "assignment destination is read-only".into(),
            );
        }
        let mut source = source.to_array(&device, self.dtype)?;
        if *source.device() != device {
            return refusal(
                ErrorKind::DeviceMismatch,
                format!("the arrays are on {device} and {}", source.device()),
            );
        }
        let spare = source.shape().len().saturating_sub(shape.len());
        if spare > 0 && source.shape()[..spare].iter().all(|&own| own == 1) {
            source = source.clone().reshape(&source.shape()[spare..])?;
        }
        if source.shape() != &shape[..] {
            source = source.broadcast(&shape)?;
        }
        if shape.contains(&0) {
            Ok(true)
        } else {
            self.storage.write(&self.view(), source, version)
        }
    }

    /// The view for a basic index, and whether that is one element by integers alone. `None` for any other index.
    fn indexed(&self, key: &Bound<'_, PyAny>) -> PyResult<Option<(Self, bool)>> {
        let parts = key
            .cast::<PyTuple>()
            .map_or_else(|_| List::from_iter([key.clone()]), |own| own.iter().collect());
        let is_integer = |own: &Bound<'_, PyAny>| {
            own.is_instance_of::<PyInt>() && !own.is_instance_of::<PyBool>()
        };
        let named =
            parts.iter().filter(|own| is_integer(own) || own.is_instance_of::<PySlice>()).count();
        let ellipses = parts.iter().filter(|own| own.is_instance_of::<PyEllipsis>()).count();
        if named + ellipses + parts.iter().filter(|own| own.is_none()).count() < parts.len() {
            return Ok(None);
        }
        let (view, shape) = (self.view(), self.lengths());
        if ellipses > 1 {
            return Err(PyIndexError::new_err("an index can have only one ellipsis"));
        } else if named > shape.len() {
            return Err(PyIndexError::new_err(format!(
                "too many indices: the array has {} axes, and {named} were indexed",
                shape.len()
            )));
        }
        let whole = |(_, &length): (usize, &usize)| Index::whole(length);
        let (mut axes, mut indices) = (shape.iter().enumerate(), List::new());
        for part in &parts {
            if part.is_none() {
                indices.push(Index::NewAxis);
            } else if part.is_instance_of::<PyEllipsis>() {
                indices.extend(axes.by_ref().take(shape.len() - named).map(whole));
            } else {
                let (axis, &length) = axes.next().expect("they were counted");
                indices.push(index_along(part, axis, length)?);
            }
        }
        indices.extend(axes.map(whole));
        let last = view.last.indexed(&indices);
        let is_element = last.axes.is_empty() && ellipses == 0;
        Ok(Some((self.with_view(view.selecting(last))?, is_element)))
    }
}

fn index_along(part: &Bound<'_, PyAny>, axis: usize, length: usize) -> PyResult<Index> {
    if let Ok(range) = part.cast::<PySlice>() {
        let own = range.indices(length as isize)?;
        return Ok(Index::Range {
            start: own.start.max(0) as usize,
            step: own.step,
            length: own.slicelength,
        });
    }
    let from_start =
        |own: isize| if own < 0 { length.checked_add_signed(own) } else { Some(own as usize) };
    let index = part.extract().ok().and_then(from_start).filter(|&own| own < length);
    index.map(Index::At).ok_or_else(|| {
        PyIndexError::new_err(format!(
            "index {part} is out of bounds for axis {axis} with size {length}"
        ))
    })
}

#[pymethods]
impl Array {
    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.lengths())
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.lengths().len()
    }

    /// The number of elements.
    #[getter]
    fn size(&self) -> usize {
        self.lengths().iter().fold(1, |count, &own| own.saturating_mul(count))
    }

    /// The type of the elements, as NumPy's `dtype`.
    #[getter(dtype)]
    fn element_type(&self) -> ElementType {
        ElementType(self.dtype)
    }

    /// The device that it lives on.
    #[getter]
    fn device(&self) -> Device {
        Device(self.storage.device)
    }

    /// The kernels that evaluating it would run, as text for people.
    fn explain(&self, py: Python<'_>) -> PyResult<String> {
        run(py, || self.value()?.explain())
    }

    fn __getitem__<'py>(
        this: &Bound<'py, Self>,
        key: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = this.py();
        let own = match this.get().indexed(key)? {
            // As NumPy's scalar, it sees no later write.
            Some((element, true)) => Self::result(run(py, || element.value())?),
            Some((view, false)) if this.get().is_scalar => Self::new(run(py, || view.value())?),
            Some((view, false)) => view,
            None => return py.import("ndexpr._indexing")?.call_method1("read", (this, key)),
        };
        Ok(Bound::new(py, own)?.into_any())
    }

    fn __setitem__(
        this: &Bound<'_, Self>,
        key: &Bound<'_, PyAny>,
        value: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let py = this.py();
        let Some((target, _)) = this.get().indexed(key)? else {
            return py
                .import("ndexpr._indexing")?
                .call_method1("write", (this, key, value))
                .map(drop);
        };
        match Operand::beside(value, target.storage.device, Some(target.dtype))? {
            // `a[i] += 1` has written through the view already.
            Operand::Array(own)
                if Arc::ptr_eq(&own.storage, &target.storage)
                    && own.view == target.view
                    && !target.is_read_only =>
            {
                Ok(())
            }
            Operand::Array(own) => run(py, || target.write(&own.value()?.into())),
            Operand::Number(own) => run(py, || target.write(&own.into())),
        }
    }

    /// The `order` names each axis once.
    fn _permuted(&self, order: Vec<usize>) -> PyResult<Self> {
        let view = self.view();
        if order.len() != view.last.axes.len() || !(0..order.len()).all(|own| order.contains(&own))
        {
            return Err(PyValueError::new_err(format!(
                "{order:?} does not name each of {} axes once",
                view.last.axes.len()
            )));
        }
        let axes = order.iter().map(|&own| view.last.axes[own]).collect();
        self.with_view(view.selecting(Selection { axes, starts: view.last.starts.clone() }))
    }

    fn _broadcast(&self, py: Python<'_>, shape: Vec<usize>) -> PyResult<Self> {
        run(py, || self.read(&mut Loans::default())?.broadcast(&shape))?;
        let view = self.view();
        let old = std::iter::repeat_n(None, shape.len() - view.last.axes.len())
            .chain(view.last.axes.iter().map(Some));
        let axis = |(old, &length): (Option<&Axis>, _)| {
            old.copied().filter(|own| own.length == length).unwrap_or(Axis::new(length))
        };
        let last = Selection {
            axes: old.zip(&shape).map(axis).collect(),
            starts: view.last.starts.clone(),
        };
        Ok(self.with_view(view.selecting(last))?._read_only())
    }

    /// A view of this shape, and whether NumPy could have made it too.
    fn _reshaped(&self, py: Python<'_>, shape: Vec<usize>) -> PyResult<(Self, bool)> {
        run(py, || self.read(&mut Loans::default())?.reshape(&shape))?;
        let own = self.with_view(
            self.view().into_owned().changed(Change::Reshape(shape[..].into()), &shape),
        )?;
        let has_strides = own.layout().is_some();
        Ok((own, has_strides))
    }

    fn _windows(&self, py: Python<'_>, lengths: Vec<usize>) -> PyResult<Self> {
        let change = Change::Windows(lengths[..].into());
        let windows = run(py, || change.read(self.read(&mut Loans::default())?))?;
        Ok(self.with_view(self.view().into_owned().changed(change, windows.shape()))?._read_only())
    }

    /// A part of a complex array.
    fn _part(&self, is_imaginary: bool) -> PyResult<Self> {
        let change = if is_imaginary { Change::ImaginaryPart } else { Change::RealPart };
        let own = self.with_view(self.view().into_owned().changed(change, &self.lengths()))?;
        Ok(Self { dtype: self.dtype.part(), is_scalar: self.is_scalar, ..own })
    }

    fn _read_only(&self) -> Self {
        Self { is_read_only: true, ..self.clone() }
    }

    /// An array of its own, with this type. It takes no memory until one of the two is written to.
    fn _copy(&self, py: Python<'_>, dtype: ElementType) -> PyResult<Self> {
        let [own] = run(py, || with_loans(|loans| Ok([self.read(loans)?.cast(dtype.0)?])))?;
        Ok(Self { is_scalar: self.is_scalar, ..Self::new(own) })
    }

    /// The same elements, which `+=` changes even if this is a scalar.
    fn _as_array(&self) -> Self {
        Self { is_scalar: false, ..self.clone() }
    }

    /// A view of the place along an axis that an `int64` with no axes names.
    fn _at(&self, py: Python<'_>, axis: usize, index: &Self) -> PyResult<Self> {
        let change = Change::At(axis, DeviceIndex(Arc::new(run(py, || index.value())?)));
        let [place] = run(py, || with_loans(|loans| Ok([change.read(self.read(loans)?)?])))?;
        raise_failures(py, std::slice::from_ref(&place))?;
        self.with_view(self.view().into_owned().changed(change, place.shape()))
    }

    /// How many times its storage has been written to.
    #[getter(_version)]
    fn version(&self) -> u64 {
        self.storage.version()
    }

    /// Writes `new`, unless the storage has changed since it had this `version`. It tells whether it did.
    fn _write_if(&self, py: Python<'_>, new: &Self, version: u64) -> PyResult<bool> {
        run(py, || self.write_if(&new.value()?.into(), Some(version)))
    }

    fn _shares_storage(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }

    /// Whether its elements are in row-major order with no gaps, as NumPy sees them.
    #[getter(_is_contiguous)]
    fn is_contiguous(&self) -> bool {
        let packed = Layout::packed(&self.lengths(), self.dtype.size());
        let agrees = |own: Layout| {
            (0..own.shape.len())
                .all(|axis| own.shape[axis] == 1 || own.strides[axis] == packed.strides[axis])
        };
        self.layout().is_some_and(agrees)
    }

    fn _copy_to_host(&self, py: Python<'_>, out: PyBuffer<u8>) -> PyResult<()> {
        if out.readonly() || !out.is_c_contiguous() {
            return Err(PyValueError::new_err("the buffer is not writable and contiguous"));
        }
        let value = run(py, || {
            self.value()
                .and_then(|own| DynArray::eval_all(std::slice::from_ref(&own)).map(|()| own))
        })?;
        wait_for(py, self.storage.device)?;
        // SAFETY: the buffer has that many bytes while `out` lives, and the package has just made it.
        let bytes =
            unsafe { std::slice::from_raw_parts_mut(out.buf_ptr().cast(), out.len_bytes()) };
        run(py, || value.copy_to_bytes(bytes))
    }
}
