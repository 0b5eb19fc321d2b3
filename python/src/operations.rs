//! A function for each of the library's other operations. The package has brought their arrays to the right types.

use ndexpr::dynamic::{DType, DynArray};
use ndexpr::linalg::{self, Triangle};
use ndexpr::num_complex::Complex;
use ndexpr::{Edge, Element, Error, ErrorKind, Mode, Result, Side, fft, nn, with_element};
use pyo3::IntoPyObjectExt;
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::array::Array;
use crate::boundary::{raise_failures, run};
use crate::selection::List;
use crate::storage::{Loans, with_loans};
use crate::types::{Device, ElementType, Number};

/// What an operation gives: one typed array, or a tuple of them.
pub trait Outputs {
    fn into_list(self) -> Result<Vec<DynArray>>;
}

impl<T: Element> Outputs for ndexpr::Array<T> {
    fn into_list(self) -> Result<Vec<DynArray>> {
        Ok(vec![self.try_into()?])
    }
}

impl<A: Outputs, B: Outputs> Outputs for (A, B) {
    fn into_list(self) -> Result<Vec<DynArray>> {
        Ok([self.0.into_list()?, self.1.into_list()?].concat())
    }
}

impl<A: Outputs, B: Outputs, C: Outputs> Outputs for (A, B, C) {
    fn into_list(self) -> Result<Vec<DynArray>> {
        (self.0, (self.1, self.2)).into_list()
    }
}

type Work<'a> = &'a (dyn Fn(&[DynArray]) -> Result<Vec<DynArray>> + Sync);

/// Runs an operation on the arrays' values.
pub fn compute(py: Python<'_>, arrays: &[Array], work: Work<'_>) -> PyResult<Py<PyAny>> {
    let results = run(py, || {
        with_loans(|loans| {
            work(&arrays.iter().map(|own| own.read(loans)).collect::<Result<List<_>>>()?)
        })
    })?;
    raise_failures(py, &results)?;
    let mut results = Vec::from_iter(results.into_iter().map(Array::result));
    if results.len() == 1 {
        results.remove(0).into_py_any(py)
    } else {
        PyTuple::new(py, results)?.into_py_any(py)
    }
}

fn choice<C: Copy>(name: &str, choices: &[(&str, C)]) -> Result<C> {
    let found = choices.iter().find(|own| own.0 == name).map(|own| own.1);
    let names = || Vec::from_iter(choices.iter().map(|own| own.0));
    found.ok_or_else(|| {
        Error::new(ErrorKind::InvalidArgument, format!("{name:?} is not one of {:?}", names()))
    })
}

const SIDES: &[(&str, Side)] = &[("left", Side::Left), ("right", Side::Right)];
const MODES: &[(&str, Mode)] =
    &[("full", Mode::Full), ("same", Mode::Same), ("valid", Mode::Valid)];
const EDGES: &[(&str, Edge)] = &[
    ("reflect", Edge::Reflect),
    ("symmetric", Edge::Symmetric),
    ("wrap", Edge::Wrap),
    ("edge", Edge::Nearest),
];
const KINDS: &[(&str, fft::Kind)] =
    &[("1", fft::Kind::I), ("2", fft::Kind::II), ("3", fft::Kind::III), ("4", fft::Kind::IV)];

/// `T` is the type of an operation's first array, or of its parts if the trait is `ComplexPart`.
macro_rules! type_of_t {
    (ComplexPart, $first:expr) => {
        $first.part()
    };
    ($Trait:ident, $first:expr) => {
        $first
    };
}

/// Each row has a name, the trait of `T`, its arrays with their element types, its other arguments, and its result.
macro_rules! operations {
    (
        $T:ident;
        $(fn $name:ident<$Trait:ident>($($array:ident: $Element:ty),+ $(; $($argument:ident: $Argument:ty),+)?) = $body:expr;)+
        $(new $made:ident<$Made:ident>($device:ident $(, $given:ident: $Given:ty)*) = $making:expr;)+
    ) => {
        $(#[pyfunction]
        fn $name(py: Python<'_>, $($array: Array),+ $($(, $argument: $Argument)+)?) -> PyResult<Py<PyAny>> {
            compute(py, &[$($array),+], &|values| {
                let [$($array),+] = values else { unreachable!("each array has a value") };
                with_element!($Trait, type_of_t!($Trait, values[0].dtype()), $T => {
                    $(let $array = $array.typed::<$Element>()?;)+
                    $body.into_list()
                })
            })
        })+

        $(#[pyfunction]
        fn $made(py: Python<'_>, device: Device, dtype: ElementType $(, $given: $Given)*) -> PyResult<Array> {
            let $device = &device.0;
            run(py, || with_element!($Made, dtype.0, $T => $making.try_into())).map(Array::new)
        })+

        fn add_table_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
            $(module.add_function(wrap_pyfunction!($name, module)?)?;)+
            $(module.add_function(wrap_pyfunction!($made, module)?)?;)+
            Ok(())
        }
    };
}

operations! {
    T;
    fn take<Element>(x: T, indices: i64; axis: usize) = x.take(axis, indices);
    fn take_along_axis<Element>(x: T, indices: i64; axis: usize) = x.take_along_axis(axis, indices);
    fn scatter<Element>(x: T, indices: i64, new: T; axis: usize) = x.scatter(axis, indices, new);
    fn scatter_add<Numeric>(x: T, indices: i64, new: T; axis: usize) = x.scatter_add(axis, indices, new);
    fn scatter_max<Ordered>(x: T, indices: i64, new: T; axis: usize) = x.scatter_max(axis, indices, new);
    fn scatter_min<Ordered>(x: T, indices: i64, new: T; axis: usize) = x.scatter_min(axis, indices, new);
    fn compress<Element>(x: T, mask: bool; axis: usize) = x.compress(axis, mask)?;
    fn roll<Element>(x: T; axes: Vec<i64>, shifts: Vec<i64>) = axes.iter().zip(&shifts).fold(x, |x, (&axis, &by)| x.roll(axis, by));
    fn repeat<Element>(x: T; axis: usize, count: usize) = x.repeat(axis, count);
    fn tile<Element>(x: T; counts: Vec<usize>) = x.tile(&counts);
    fn pad<Element>(x: T; widths: Vec<(usize, usize)>) = x.pad(&widths, T::default());
    fn pad_with<Element>(x: T; widths: Vec<(usize, usize)>, edge: &str) = x.pad_with(&widths, choice(edge, EDGES)?);
    fn tril<Element>(x: T; offset: i64) = x.tril(offset);
    fn triu<Element>(x: T; offset: i64) = x.triu(offset);
    fn shuffle<Element>(x: T; axis: usize, seed: u64) = x.shuffle(axis, seed);
    fn complex<ComplexPart>(re: T, im: T) = ndexpr::Array::<Complex<T>>::complex(re, im);

    fn sum<Numeric>(x: T; axes: Vec<usize>) = x.sum_axis(&axes);
    fn prod<Numeric>(x: T; axes: Vec<usize>) = x.product_axis(&axes);
    fn mean<Inexact>(x: T; axes: Vec<usize>) = x.mean_axis(&axes);
    fn var<Real>(x: T; axes: Vec<usize>, ddof: usize) = x.var_axis(&axes, ddof);
    fn deviation<Real>(x: T; axes: Vec<usize>, ddof: usize) = x.std_axis(&axes, ddof);
    fn norm<Real>(x: T; axes: Vec<usize>) = x.norm_l2_axis(&axes);
    fn quantile<Real>(x: T; axes: Vec<usize>, q: f64) = x.quantile_axis(&axes, q);
    fn max<Ordered>(x: T; axes: Vec<usize>) = x.max_axis(&axes);
    fn min<Ordered>(x: T; axes: Vec<usize>) = x.min_axis(&axes);
    fn argmax<Ordered>(x: T; axes: Vec<usize>) = x.argmax_axis(&axes);
    fn argmin<Ordered>(x: T; axes: Vec<usize>) = x.argmin_axis(&axes);
    fn any<bool>(x: T; axes: Vec<usize>) = x.any_axis(&axes);
    fn all<bool>(x: T; axes: Vec<usize>) = x.all_axis(&axes);
    fn cumsum<Numeric>(x: T; axis: usize) = x.cumsum(axis);
    fn cumprod<Numeric>(x: T; axis: usize) = x.cumprod(axis);
    fn cummax<Ordered>(x: T; axis: usize) = x.cummax(axis);
    fn cummin<Ordered>(x: T; axis: usize) = x.cummin(axis);
    fn linear_scan<Inexact>(a: T, b: T; axis: usize) = a.linear_scan(axis, b);

    fn sort<Ordered>(x: T; axis: usize, descends: bool) = if descends { x.sort_descending(axis) } else { x.sort(axis) };
    fn argsort<Ordered>(x: T; axis: usize, descends: bool) = if descends { x.argsort_descending(axis) } else { x.argsort(axis) };
    fn top_k<Ordered>(x: T; axis: usize, k: usize, is_top: bool) = if is_top { x.top_k(axis, k) } else { x.bottom_k(axis, k) };
    fn searchsorted<Ordered>(table: T, x: T; side: &str) = table.searchsorted(x, choice(side, SIDES)?);
    fn flatnonzero<bool>(mask: T) = mask.flatnonzero()?;
    fn bincount<Integer>(x: T; bins: usize) = x.bincount(bins);
    fn histogram<Real>(x: T; bins: usize, low: f64, high: f64) = x.histogram(bins, low..=high);
    fn interp<Real>(x: T, points: T, known: T) = x.interp(points, known);
    fn isclose<Inexact>(a: T, b: T; relative: f64, absolute: f64) = a.is_close(b, relative, absolute);

    fn dot<Numeric>(a: T, b: T) = a.dot(b);
    fn cross<Numeric>(a: T, b: T) = a.cross(b);
    fn kron<Numeric>(a: T, b: T) = a.kron(b);
    fn convolve<Numeric>(x: T, weights: T; mode: &str) = x.convolve(weights, choice(mode, MODES)?);
    fn softmax<Real>(x: T; axes: Vec<usize>) = nn::softmax(&x, &axes);
    fn log_softmax<Real>(x: T; axes: Vec<usize>) = nn::log_softmax(&x, &axes);
    fn logsumexp<Real>(x: T; axes: Vec<usize>) = nn::logsumexp(&x, &axes);
    fn attention<Real>(q: T, k: T, v: T; is_causal: bool) = nn::attention(&q, &k, &v, if is_causal { nn::Mask::Causal } else { nn::Mask::None });
    fn attention_where<Real>(q: T, k: T, v: T, mask: bool) = nn::attention(&q, &k, &v, nn::Mask::Where(&mask));
    fn attention_with_bias<Real>(q: T, k: T, v: T, bias: T) = nn::attention(&q, &k, &v, nn::Mask::Bias(&bias));
    fn conv2d<Real>(x: T, weights: T; stride: [usize; 2], padding: [usize; 2]) = nn::conv2d(&x, &weights, stride, padding);

    fn fftn<ComplexPart>(z: Complex<T>; axes: Vec<usize>) = fft::fft(&z, &axes);
    fn ifftn<ComplexPart>(z: Complex<T>; axes: Vec<usize>) = fft::ifft(&z, &axes);
    fn rfftn<ComplexPart>(x: T; axes: Vec<usize>) = fft::rfft(&x, &axes);
    fn irfftn<ComplexPart>(z: Complex<T>; axes: Vec<usize>, length: usize) = fft::irfft(&z, &axes, length);
    fn dct<ComplexPart>(x: T; axis: usize, kind: &str) = fft::dct(&x, axis, choice(kind, KINDS)?);
    fn idct<ComplexPart>(x: T; axis: usize, kind: &str) = fft::idct(&x, axis, choice(kind, KINDS)?);
    fn dst<ComplexPart>(x: T; axis: usize, kind: &str) = fft::dst(&x, axis, choice(kind, KINDS)?);
    fn idst<ComplexPart>(x: T; axis: usize, kind: &str) = fft::idst(&x, axis, choice(kind, KINDS)?);

    fn cholesky<Field>(a: T) = linalg::cholesky(a);
    fn solve<Field>(a: T, b: T) = linalg::solve(a, b);
    fn solve_triangular<Field>(a: T, b: T; is_lower: bool) = linalg::solve_triangular(a, b, if is_lower { Triangle::Lower } else { Triangle::Upper });
    fn lu<Field>(a: T) = { let own = linalg::lu(a); (own.order(), own.l(), own.u()) };
    fn inv<Field>(a: T) = linalg::inv(a);
    fn det<Field>(a: T) = linalg::det(a);
    fn slogdet<Field>(a: T) = linalg::slogdet(a);
    fn qr<Field>(a: T) = linalg::qr(a);
    fn eig<Field>(a: T) = linalg::eig(a);
    fn eigvals<Field>(a: T) = linalg::eigvals(a);
    fn eigh<Field>(a: T) = linalg::eigh(a);
    fn eigvalsh<Field>(a: T) = linalg::eigvalsh(a);
    fn svd<Field>(a: T) = linalg::svd(a);
    fn svdvals<Field>(a: T) = linalg::svdvals(a);

    new arange<Numeric>(device, length: usize) = ndexpr::Array::<T>::arange(device, length);
    new linspace<Real>(device, start: f64, end: f64, length: usize) = ndexpr::Array::<T>::linspace(device, start, end, length);
    new uniform<Real>(device, shape: Vec<usize>, seed: u64) = ndexpr::Array::<T>::uniform(device, &shape, seed);
    new normal<Real>(device, shape: Vec<usize>, seed: u64) = ndexpr::Array::<T>::normal(device, &shape, seed);
    new integers<Integer>(device, shape: Vec<usize>, least: i128, most: i128, seed: u64) =
        ndexpr::Array::<T>::integers(device, &shape, narrowed::<T>(least)?..=narrowed(most)?, seed);
}

fn narrowed<T: TryFrom<i128>>(number: i128) -> Result<T> {
    T::try_from(number).map_err(|_| {
        Error::new(ErrorKind::InvalidArgument, format!("{number} is out of the type's range"))
    })
}

fn typed<T: Element>(values: &[DynArray]) -> Result<Vec<ndexpr::Array<T>>> {
    values.iter().map(DynArray::typed).collect()
}

fn first_type(values: &[DynArray]) -> Result<DType> {
    values
        .first()
        .map(DynArray::dtype)
        .ok_or_else(|| Error::new(ErrorKind::InvalidArgument, "there are no arrays"))
}

#[pyfunction]
fn concatenate(py: Python<'_>, arrays: Vec<Array>, axis: usize) -> PyResult<Py<PyAny>> {
    compute(
        py,
        &arrays,
        &|all| with_element!(Element, first_type(all)?, T => ndexpr::Array::concatenate(axis, &typed::<T>(all)?).into_list()),
    )
}

#[pyfunction]
fn stack(py: Python<'_>, arrays: Vec<Array>, axis: usize) -> PyResult<Py<PyAny>> {
    compute(
        py,
        &arrays,
        &|all| with_element!(Element, first_type(all)?, T => ndexpr::Array::stack(axis, &typed::<T>(all)?).into_list()),
    )
}

#[pyfunction]
fn einsum(py: Python<'_>, subscripts: &str, arrays: Vec<Array>) -> PyResult<Py<PyAny>> {
    compute(
        py,
        &arrays,
        &|all| with_element!(Numeric, first_type(all)?, T => ndexpr::einsum(subscripts, &typed::<T>(all)?).into_list()),
    )
}

#[pyfunction]
fn full(
    py: Python<'_>,
    device: Device,
    dtype: ElementType,
    shape: Vec<usize>,
    number: Number,
) -> PyResult<Array> {
    run(py, || DynArray::full(&device.0, dtype.0, &shape, number.0)).map(Array::new)
}

#[pyfunction]
fn from_bytes(
    py: Python<'_>,
    device: Device,
    dtype: ElementType,
    shape: Vec<usize>,
    bytes: PyBuffer<u8>,
) -> PyResult<Array> {
    if !bytes.is_c_contiguous() {
        return Err(PyValueError::new_err("the buffer is not contiguous"));
    }
    // SAFETY: the buffer has that many bytes while `bytes` lives.
    let own = unsafe { ::std::slice::from_raw_parts(bytes.buf_ptr().cast(), bytes.len_bytes()) };
    run(py, || DynArray::from_bytes(&device.0, dtype.0, &shape, own)).map(Array::new)
}

#[pyfunction]
fn evaluate(py: Python<'_>, arrays: Vec<Array>) -> PyResult<()> {
    run(py, || {
        let mut loans = Loans::default();
        DynArray::eval_all(
            &arrays.iter().map(|own| own.storage.read(&mut loans)).collect::<Result<Vec<_>>>()?,
        )
    })
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(concatenate, module)?)?;
    module.add_function(wrap_pyfunction!(stack, module)?)?;
    module.add_function(wrap_pyfunction!(einsum, module)?)?;
    module.add_function(wrap_pyfunction!(full, module)?)?;
    module.add_function(wrap_pyfunction!(from_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(evaluate, module)?)?;
    add_table_to(module)
}
