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
    logspace,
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
    deg2rad,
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
    log1p,
    log2,
    log10,
    logaddexp,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    multiply,
    nan_to_num,
    negative,
    nextafter,
    not_equal,
    positive,
    pow,
    rad2deg,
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
from ._indexing import add_at, fill_diagonal, maximum_at, minimum_at
from ._manipulation import (
    append,
    array_split,
    atleast_1d,
    atleast_2d,
    broadcast_arrays,
    broadcast_shapes,
    broadcast_to,
    column_stack,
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
    split,
    squeeze,
    stack,
    swapaxes,
    take,
    take_along_axis,
    tile,
    unstack,
    vstack,
)
from ._moments import (
    average,
    corrcoef,
    cov,
    nanmax,
    nanmean,
    nanmin,
    nanstd,
    nansum,
    nanvar,
)
from ._products import (
    convolve,
    correlate,
    cross,
    dot,
    einsum,
    inner,
    kron,
    matmul,
    outer,
    tensordot,
    trace,
    vdot,
    vecdot,
)
from ._recorded import Recorded, record
from ._scans import (
    cummax,
    cummin,
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    diff,
    gradient,
    linear_scan,
    trapezoid,
)
from ._searching import (
    argsort,
    argwhere,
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
    histogram,
    max,
    mean,
    median,
    min,
    percentile,
    prod,
    ptp,
    quantile,
    std,
    sum,
    var,
)
from ._types import OutOfRangeError, can_cast, finfo, iinfo, isdtype, result_type

# fmt: off
__all__ = [
    "Array", "Device", "OutOfRangeError", "Recorded", "abs", "absolute", "acos", "acosh", "add", "add_at", "all",
    "allclose", "angle", "any", "append", "arange", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2",
    "arctanh", "argmax", "argmin", "argsort", "argwhere", "array", "array_equal", "array_split", "asarray", "asin",
    "asinh", "astype", "atan", "atan2", "atanh", "atleast_1d", "atleast_2d", "average", "bfloat16", "bincount",
    "bitwise_and", "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "bool",
    "broadcast_arrays", "broadcast_shapes", "broadcast_to", "can_cast", "cbrt", "ceil", "clip", "column_stack",
    "complex64", "complex128", "concat", "concatenate", "conj", "conjugate", "convolve", "copy", "copysign", "corrcoef",
    "correlate", "cos", "cosh", "count_nonzero", "cov", "cross", "cummax", "cummin", "cumprod", "cumsum",
    "cumulative_prod", "cumulative_sum", "deg2rad", "diag", "diagonal", "diff", "divide", "dot", "e", "einsum", "empty",
    "empty_like", "equal", "eval", "exp", "exp2", "expand_dims", "expm1", "eye", "fft", "fill_diagonal", "finfo",
    "flatnonzero", "flip", "float16", "float32", "float64", "floor", "floor_divide", "fmod", "from_dlpack", "full",
    "full_like", "gradient", "greater", "greater_equal", "histogram", "hstack", "hypot", "identity", "iinfo", "imag",
    "inf", "inner", "int8", "int16", "int32", "int64", "interp", "invert", "isclose", "isdtype", "isfinite", "isin",
    "isinf", "isnan", "kron", "left_shift", "less", "less_equal", "linalg", "linear_scan", "linspace", "log", "log1p",
    "log2", "log10", "logaddexp", "logical_and", "logical_not", "logical_or", "logical_xor", "logspace", "matmul",
    "matrix_transpose", "max", "maximum", "maximum_at", "mean", "median", "meshgrid", "min", "minimum", "minimum_at",
    "mod", "moveaxis", "multiply", "nan", "nan_to_num", "nanmax", "nanmean", "nanmin", "nanstd", "nansum", "nanvar",
    "ndarray", "negative", "newaxis", "nextafter", "nn", "nonzero", "not_equal", "ones", "ones_like", "outer", "pad",
    "percentile", "permute_dims", "pi", "positive", "pow", "power", "prod", "ptp", "quantile", "rad2deg", "random",
    "ravel", "real", "reciprocal", "record", "remainder", "repeat", "reshape", "result_type", "right_shift", "roll",
    "round", "searchsorted", "sign", "signal", "signbit", "sin", "sinh", "sliding_window_view", "sort", "sparse",
    "special", "split", "sqrt", "square", "squeeze", "stack", "std", "subtract", "sum", "swapaxes", "take",
    "take_along_axis", "tan", "tanh", "tensordot", "tile", "top_k", "trace", "transpose", "trapezoid", "tril", "triu",
    "true_divide", "trunc", "uint8", "uint16", "uint32", "uint64", "unique", "unique_all", "unique_counts",
    "unique_inverse", "unique_values", "unstack", "var", "vdot", "vecdot", "vstack", "where", "zeros", "zeros_like",
]
# fmt: on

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
