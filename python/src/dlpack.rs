//! Tensors in DLPack's capsules, in both directions. The structs and numbers are those of `dlpack.h`, version 1.

use std::ffi::{CStr, c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{mem, ptr, slice};

use ndexpr::dynamic::{DType, DynArray, DynNumber, SharedMemory};
use ndexpr::{Device, Result};
use parking_lot::Mutex;
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::array::Array;
use crate::boundary::{is_forked, run};
use crate::selection::{Axis, List, Selection};
use crate::storage::Storage;
use crate::view::{Change, Layout, View};

const CPU: i32 = 1;
const CUDA: i32 = 2;
/// Host memory that CUDA has pinned.
const CUDA_HOST: i32 = 3;
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;

#[repr(C)]
#[derive(Clone, Copy)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    rank: i32,
    dtype: TypeCode,
    shape: *const i64,
    /// In elements. Null stands for row-major ones.
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
struct TypeCode {
    code: u8,
    bits: u8,
    lanes: u16,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// A tensor with the means to free it, in either of its two forms.
trait Managed: Sized {
    const NAME: &CStr;
    /// What a consumer renames the capsule to, once it has the duty to call the deleter.
    const USED: &CStr;

    fn new(tensor: Tensor, flags: u64) -> Self;
    /// `None` for a major version that we don't know.
    fn contents(&self) -> Option<(Tensor, u64)>;
    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)>;
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";
    const USED: &CStr = c"used_dltensor_versioned";

    fn new(tensor: Tensor, flags: u64) -> Self {
        Self { version: [1, 0], context: ptr::null_mut(), deleter: Some(end_export), flags, tensor }
    }

    fn contents(&self) -> Option<(Tensor, u64)> {
        (self.version[0] == 1).then_some((self.tensor, self.flags))
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }
}

impl Managed for Legacy {
    const NAME: &CStr = c"dltensor";
    const USED: &CStr = c"used_dltensor";

    fn new(tensor: Tensor, _: u64) -> Self {
        Self { tensor, context: ptr::null_mut(), deleter: Some(end_export) }
    }

    fn contents(&self) -> Option<(Tensor, u64)> {
        Some((self.tensor, 0))
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }
}

fn code_of(dtype: DType) -> TypeCode {
    let code = match dtype {
        DType::Bool => 6,
        DType::Bf16 => 4,
        _ if dtype.is_complex() => 5,
        _ if dtype.is_float() => 2,
        _ => u8::from(!dtype.is_signed_integer()),
    };
    TypeCode { code, bits: dtype.bits() as u8, lanes: 1 }
}

/// What a consumer's tensor points to. It starts with that tensor, so both have one address.
#[repr(C)]
struct Export<M> {
    managed: M,
    shape_and_strides: [Vec<i64>; 2],
    memory: Arc<SharedMemory>,
    device: Device,
}

/// Any thread may call it, with or without the GIL.
unsafe extern "C" fn end_export<M>(managed: *mut M) {
    if !is_forked() {
        // SAFETY: `capsule_of` has made it so, and a deleter is called once.
        let export = unsafe { Box::from_raw(managed.cast::<Export<M>>()) };
        // The consumer may still have work on the memory, on any stream. A fault shows again at our next wait.
        let _ = SharedMemory::wait_for_all_streams(&export.device);
    }
}

unsafe extern "C" fn drop_capsule<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: a capsule that still has its first name has had no consumer, and owns its tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
            end_export(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast::<M>());
        }
    }
}

/// `device` is DLPack's pair of numbers. Work that the consumer gives to its CUDA `stream` comes after ours.
#[pyfunction]
pub fn to_capsule<'py>(
    py: Python<'py>,
    array: &Array,
    device: [i32; 2],
    stream: Option<usize>,
    is_versioned: bool,
    is_copy: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let mut array = run(py, || array.with_indices_read())?;
    if array.layout().is_none() {
        let is_read_only = array.is_read_only;
        array = Array::new(run(py, || array.value())?);
        array.is_read_only = is_read_only;
    }
    if array.is_read_only && !is_versioned {
        return Err(PyBufferError::new_err(
            "a read-only array needs DLPack 1.0, or else `copy=True`",
        ));
    }
    let memory = run(py, || {
        let memory = array.storage.share()?;
        // SAFETY: the protocol has the consumer name a live stream on this device.
        stream.iter().try_for_each(|&own| unsafe { memory.precede(own) }).map(|()| memory)
    })?;
    let Layout { offset, shape, strides } = array.layout().expect("it has been given one");
    let shape_and_strides = [
        Vec::from_iter(shape.iter().map(|&own| own as i64)),
        Vec::from_iter(strides.iter().map(|&own| own as i64 / array.dtype.size() as i64)),
    ];
    let tensor = Tensor {
        // Some consumers ignore `byte_offset`.
        data: memory.address().wrapping_add_signed(offset) as *mut c_void,
        device,
        rank: shape.len() as i32,
        dtype: code_of(array.dtype),
        shape: shape_and_strides[0].as_ptr(),
        strides: shape_and_strides[1].as_ptr(),
        byte_offset: 0,
    };
    let flags = (READ_ONLY * u64::from(array.is_read_only)) | (IS_COPIED * u64::from(is_copy));
    let device = array.storage.device;
    match is_versioned {
        true => capsule_of(
            py,
            Export { managed: Versioned::new(tensor, flags), shape_and_strides, memory, device },
        ),
        false => capsule_of(
            py,
            Export { managed: Legacy::new(tensor, flags), shape_and_strides, memory, device },
        ),
    }
}

fn capsule_of<M: Managed>(py: Python<'_>, export: Export<M>) -> PyResult<Bound<'_, PyAny>> {
    let pointer = Box::into_raw(Box::new(export)).cast();
    // SAFETY: the name is static, and the destructor takes such a pointer.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyCapsule_New(pointer, M::NAME.as_ptr(), Some(drop_capsule::<M>)),
        )
    }
}

/// A producer's tensor that we are using, and how to give it back.
#[derive(Clone, Copy)]
struct Imported {
    managed: usize,
    release: unsafe fn(usize),
    device: Device,
}

/// The library may drop an owner while it holds its locks, and a producer's deleter may wait for the GIL. So the tensor
/// only joins this list, which a thread that has the GIL and no lock then empties.
static UNUSED: Mutex<Vec<Imported>> = Mutex::new(Vec::new());
static HAS_UNUSED: AtomicBool = AtomicBool::new(false);

struct Owner(Imported);

impl Drop for Owner {
    fn drop(&mut self) {
        extern "C" fn release(_: *mut c_void) -> c_int {
            Python::try_attach(release_imports);
            0
        }
        UNUSED.lock().push(self.0);
        // SAFETY: neither function needs the GIL. If Python's own list is full, our next call empties ours.
        unsafe {
            if !HAS_UNUSED.swap(true, Relaxed) && ffi::Py_IsInitialized() != 0 {
                ffi::Py_AddPendingCall(Some(release), ptr::null_mut());
            }
        }
    }
}

pub fn release_imports(py: Python<'_>) {
    if !HAS_UNUSED.load(Relaxed) || !HAS_UNUSED.swap(false, Relaxed) || is_forked() {
        return;
    }
    let all = mem::take(&mut *UNUSED.lock());
    for Imported { managed, release, device } in all {
        // After a fault, our kernels no longer run either.
        let _ = py.detach(|| SharedMemory::wait_for_all_streams(&device));
        // SAFETY: the tensor is ours to give back, and nothing uses it.
        unsafe { release(managed) };
    }
}

#[pyfunction]
pub fn from_capsule(capsule: &Bound<'_, PyAny>) -> PyResult<Array> {
    // SAFETY: it takes any object.
    let is_named =
        |name: &CStr| unsafe { ffi::PyCapsule_IsValid(capsule.as_ptr(), name.as_ptr()) == 1 };
    // SAFETY: a capsule of either name holds such a tensor.
    unsafe {
        match (is_named(Versioned::NAME), is_named(Legacy::NAME)) {
            (true, _) => import::<Versioned>(capsule),
            (_, true) => import::<Legacy>(capsule),
            _ => Err(PyBufferError::new_err("the object is not an unused DLPack capsule")),
        }
    }
}

/// # Safety
/// The capsule holds a valid `M`, under its name.
unsafe fn import<M: Managed>(capsule: &Bound<'_, PyAny>) -> PyResult<Array> {
    unsafe fn release<M: Managed>(managed: usize) {
        // SAFETY: the caller has the duty to call the deleter, once.
        unsafe {
            (*(managed as *mut M)).deleter().into_iter().for_each(|own| own(managed as *mut M))
        };
    }
    let (py, refusal) = (capsule.py(), |text: String| PyBufferError::new_err(text));
    // SAFETY: the caller's promise.
    let managed =
        unsafe { &*ffi::PyCapsule_GetPointer(capsule.as_ptr(), M::NAME.as_ptr()).cast::<M>() };
    let (tensor, flags) = managed
        .contents()
        .ok_or_else(|| refusal("the tensor is of a later version of DLPack".into()))?;
    let dtype =
        DType::NUMERIC.into_iter().chain([DType::Bool]).find(|&own| code_of(own) == tensor.dtype);
    let dtype =
        dtype.ok_or_else(|| refusal(format!("ndexpr has no arrays of {:?}", tensor.dtype)))?;
    let device = match tensor.device {
        [CPU | CUDA_HOST, _] => Device::cpu(),
        [CUDA, ordinal] => run(py, || Device::cuda(ordinal as usize))?,
        [other, _] => {
            return Err(refusal(format!(
                "memory can't be shared with DLPack's device type {other}"
            )));
        }
    };
    let list = |own: *const i64| {
        // SAFETY: each list that is not null has a number for each axis.
        (!own.is_null()).then(|| unsafe { slice::from_raw_parts(own, tensor.rank.max(0) as usize) })
    };
    let shape =
        List::from_iter(list(tensor.shape).unwrap_or_default().iter().map(|&own| own as usize));
    // It also refuses a shape that is past the limits.
    let empty = run(py, || DynArray::full(&device, dtype, &shape, DynNumber::Int(0)))?;
    if shape.contains(&0) {
        return Ok(Array::new(empty));
    }
    let mut layout = Layout::packed(&shape, 1);
    if let Some(strides) = list(tensor.strides) {
        // CuPy divides a negative stride in bytes as if it had no sign. Going back to bytes, which wrap, undoes that.
        let size = dtype.size() as isize;
        layout.strides =
            strides.iter().map(|&own| (own as isize).wrapping_mul(size) / size).collect();
    }
    let spans = shape
        .iter()
        .zip(&layout.strides)
        .map(|(length, stride)| (length - 1).saturating_mul(stride.unsigned_abs()));
    if spans.fold(1, usize::saturating_add) > isize::MAX as usize / dtype.size() {
        return Err(refusal(format!("the strides {:?} reach past all memory", layout.strides)));
    }
    let first = tensor.data as usize + tensor.byte_offset as usize;

    // SAFETY: the capsule is valid, and the name is static.
    unsafe { ffi::PyCapsule_SetName(capsule.as_ptr(), M::USED.as_ptr()) };
    let owner =
        Owner(Imported { managed: ptr::from_ref(managed) as usize, release: release::<M>, device });
    // SAFETY: the producer vouches for the tensor's elements until we call its deleter.
    let mut array = run(py, || unsafe { array_at(device, dtype, first, layout, owner) })?;
    let repeats = array
        .layout()
        .is_some_and(|own| own.shape.iter().zip(&own.strides).any(|own| *own.0 > 1 && *own.1 == 0));
    array.is_read_only = flags & READ_ONLY != 0 || repeats;
    Ok(array)
}

/// # Safety
/// As for [`SharedMemory::from_raw`], from the lowest of the layout's elements to the highest.
unsafe fn array_at(
    device: Device,
    dtype: DType,
    first: usize,
    mut layout: Layout,
    owner: Owner,
) -> Result<Array> {
    let spans = || {
        layout
            .shape
            .iter()
            .zip(&layout.strides)
            .map(|(&length, stride)| (length as isize - 1) * stride)
    };
    let (below, above): (isize, isize) =
        (spans().map(|own| own.min(0)).sum(), spans().map(|own| own.max(0)).sum());
    let lowest = first.wrapping_add_signed(below * dtype.size() as isize);
    // A GPU's allocations are aligned, so the elements back to the boundary are in the same one.
    let spare = if device == Device::cpu() {
        0
    } else {
        lowest % SharedMemory::GPU_ALIGNMENT / dtype.size()
    };
    let (shape, view) = match packed_selection(&layout).filter(|_| spare == 0) {
        Some((shape, selection)) => (shape.clone(), View::whole(&shape).selecting(selection)),
        None => {
            layout.offset = spare as isize - below;
            let (shape, own) =
                (List::from_iter([(layout.offset + above + 1) as usize]), layout.shape.clone());
            let view = View::whole(&shape).changed(Change::Strided(layout), &own);
            (shape, view)
        }
    };
    // SAFETY: the caller's promise.
    let memory = unsafe {
        SharedMemory::from_raw(
            &device,
            dtype,
            &shape,
            lowest - spare * dtype.size(),
            Arc::new(owner),
        )
    }?;
    Ok(Array::showing(Storage::imported(device, dtype, &shape, memory), Some(view)))
}

/// If the layout only transposes, reverses and broadcasts a row-major array: that array's shape, and the selection.
fn packed_selection(Layout { shape, strides, .. }: &Layout) -> Option<(List<usize>, Selection)> {
    let mut moving =
        List::from_iter((0..shape.len()).filter(|&own| shape[own] > 1 && strides[own] != 0));
    moving.sort_by_key(|&own| std::cmp::Reverse(strides[own].abs()));
    let lengths = List::from_iter(moving.iter().map(|&own| shape[own]));
    let is_packed =
        moving.iter().map(|&own| strides[own].abs()).eq(Layout::packed(&lengths, 1).strides);
    let axis = |own: usize| match moving.iter().position(|&other| other == own) {
        source @ Some(_) => Axis { source, step: strides[own].signum(), length: shape[own] },
        None => Axis::new(shape[own]),
    };
    let starts =
        moving.iter().map(|&own| if strides[own] < 0 { shape[own] - 1 } else { 0 }).collect();
    is_packed.then(|| (lengths, Selection { starts, axes: (0..shape.len()).map(axis).collect() }))
}
