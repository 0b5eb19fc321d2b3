"""Lazy device arrays with NumPy's interface, whose expressions run as fused kernels on CUDA, OpenCL or the CPU.

The package follows the Array API standard, and adds the rest of the library under NumPy's and SciPy's names.
"""

import os
from math import e, inf, nan, pi

from ml_dtypes import bfloat16
from numpy import (
    bool,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

from . import _core, _methods, _types, fft, linalg, nn, random, signal, sparse, special
from ._core import Array, Device
from ._creation import (
    arange,
    array,
    asarray,
    astype,
    copy,
    empty,
    empty_like,
    eval,
    eye,
    full,
    full_like,
    identity,
    linspace,
    meshgrid,
    ones,
    ones_like,
    tril,
    triu,
    zeros,
    zeros_like,
)
from ._dlpack import from_dlpack
from ._elementwise import (
    abs,
    acos,
    acosh,
    add,
    allclose,
    angle,
    array_equal,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    bitwise_and,
    bitwise_invert,
    bitwise_left_shift,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    cbrt,
    ceil,
    clip,
    conj,
    copysign,
    cos,
    cosh,
    divide,
    equal,
    exp,
    exp2,
    expm1,
    floor,
    floor_divide,
    fmod,
    greater,
    greater_equal,
    hypot,
    imag,
    interp,
    isclose,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    log,
    log10,
    log1p,
    log2,
    logaddexp,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    multiply,
    negative,
    nextafter,
    not_equal,
    positive,
    pow,
    real,
    reciprocal,
    remainder,
    round,
    sign,
    signbit,
    sin,
    sinh,
    sqrt,
    square,
    subtract,
    tan,
    tanh,
    trunc,
    where,
)
from ._indexing import add_at, maximum_at, minimum_at
from ._manipulation import (
    broadcast_arrays,
    broadcast_shapes,
    broadcast_to,
    concat,
    diag,
    diagonal,
    expand_dims,
    flip,
    hstack,
    matrix_transpose,
    moveaxis,
    pad,
    permute_dims,
    ravel,
    repeat,
    reshape,
    roll,
    sliding_window_view,
    squeeze,
    stack,
    swapaxes,
    take,
    take_along_axis,
    tile,
    unstack,
    vstack,
)
from ._products import (
    convolve,
    correlate,
    cross,
    dot,
    einsum,
    kron,
    matmul,
    outer,
    tensordot,
    trace,
    vdot,
    vecdot,
)
from ._recorded import Recorded, record
from ._searching import (
    argsort,
    flatnonzero,
    isin,
    nonzero,
    searchsorted,
    sort,
    top_k,
    unique,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
)
from ._statistics import (
    all,
    any,
    argmax,
    argmin,
    bincount,
    count_nonzero,
    cummax,
    cummin,
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    diff,
    histogram,
    linear_scan,
    max,
    mean,
    median,
    min,
    nanmean,
    nansum,
    percentile,
    prod,
    quantile,
    std,
    sum,
    var,
)
from ._types import OutOfRangeError, can_cast, finfo, iinfo, isdtype, result_type

__version__ = _core.__version__
__array_api_version__ = _methods.API_VERSIONS[-1]
newaxis = None

# NumPy's older names.
absolute = abs
arccos = acos
arccosh = acosh
arcsin = asin
arcsinh = asinh
arctan = atan
arctan2 = atan2
arctanh = atanh
concatenate = concat
conjugate = conj
invert = bitwise_invert
left_shift = bitwise_left_shift
mod = remainder
ndarray = Array
power = pow
right_shift = bitwise_right_shift
transpose = permute_dims
true_divide = divide


def __array_namespace_info__() -> _types.Info:
    """What the standard lets a program ask about the package."""
    return _types.Info()


_methods.add_methods()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_core.note_fork)
