"""Reductions."""

import builtins
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._core import Array, axes_of
from ._creation import (
    asarray,
    cast,
    inexact,
    linspace,
)
from ._elementwise import add, hypot
from ._manipulation import (
    expand_dims,
    flattened,
    stack,
)
from ._types import ArrayLike, Axes, DType, count_of, is_complex


def reduced(
    reduce: Callable[..., Array], x: Array, axis: Axes, keepdims: bool, *arguments: Any
) -> Array:
    axes = axes_of(axis, x.ndim)
    result = reduce(x, axes, *arguments)
    return expand_dims(result, axes) if keepdims else result


def totalled(
    total: Callable[[Array], Array], x: ArrayLike, dtype: DType | None
) -> Array:
    """The library adds and multiplies integers in 64 bits, which wrap to the same bits in a narrower `dtype`."""
    own = asarray(x, dtype)
    result = total(cast(own, np.int64) if own.dtype == bool else own)
    return result if dtype is None else cast(result, dtype)


def sum(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DType | None = None,
    *,
    keepdims: bool = False,
) -> Array:
    """The sum over these axes. Integers give 64 bits by default."""
    return totalled(lambda own: reduced(_core.sum, own, axis, keepdims), x, dtype)


def prod(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DType | None = None,
    *,
    keepdims: bool = False,
) -> Array:
    """The product over these axes. Integers give 64 bits by default."""
    return totalled(lambda own: reduced(_core.prod, own, axis, keepdims), x, dtype)


def max(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The greatest over these axes, or NaN if there is one."""
    return reduced(_core.max, asarray(x), axis, keepdims)


def min(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The least over these axes, or NaN if there is one."""
    return reduced(_core.min, asarray(x), axis, keepdims)


def argmax(
    x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False
) -> Array:
    """The index of the first greatest element along an axis, or of the flattened array."""
    return reduced(_core.argmax, asarray(x), axis, keepdims)


def argmin(
    x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False
) -> Array:
    """The index of the first least element along an axis, or of the flattened array."""
    return reduced(_core.argmin, asarray(x), axis, keepdims)


def any(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Whether some element is not zero."""
    return reduced(_core.any, asarray(x, bool), axis, keepdims)


def all(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Whether no element is zero."""
    return reduced(_core.all, asarray(x, bool), axis, keepdims)


def count_nonzero(
    x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False
) -> Array:
    """How many elements are not zero."""
    return sum(asarray(x, bool), axis, keepdims=keepdims)


def mean(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DType | None = None,
    *,
    keepdims: bool = False,
) -> Array:
    """The mean over these axes. Integers give `float64`."""
    return reduced(_core.mean, inexact(asarray(x, dtype)), axis, keepdims)


def _spread(
    x: ArrayLike, axis: Axes, correction: float, keepdims: bool, is_root: bool
) -> Array:
    """The variance, or its square root."""
    own, reduce = inexact(x), _core.deviation if is_root else _core.var
    if is_complex(own):
        parts = (
            _spread(part, axis, correction, keepdims, is_root)
            for part in (own.real, own.imag)
        )
        return (hypot if is_root else add)(*parts)
    if correction >= 0 and correction == int(correction):
        return reduced(reduce, own, axis, keepdims, int(correction))
    count = math.prod(own.shape[place] for place in axes_of(axis, own.ndim))
    factor = count / (count - correction) if count > correction else math.nan
    return reduced(reduce, own, axis, keepdims, 0) * (
        math.sqrt(factor) if is_root else float(factor)
    )


def var(
    x: ArrayLike,
    /,
    axis: Axes = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0,
) -> Array:
    """The variance. The sum of squares is divided by the count less `correction`, which NumPy calls `ddof`."""
    return _spread(x, axis, correction or ddof, keepdims, is_root=False)


def std(
    x: ArrayLike,
    /,
    axis: Axes = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0,
) -> Array:
    """The standard deviation: the square root of `var`."""
    return _spread(x, axis, correction or ddof, keepdims, is_root=True)


def ptp(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The greatest less the least."""
    own = asarray(x)
    return max(own, axis, keepdims=keepdims) - min(own, axis, keepdims=keepdims)


def quantile(
    x: ArrayLike, /, q: ArrayLike, axis: Axes = None, *, keepdims: bool = False
) -> Array:
    """The quantile for `q` from 0 to 1, linear between elements. Several give a new first axis."""
    own = inexact(x)
    if np.ndim(q) > 0:
        return stack(
            [quantile(own, each, axis, keepdims=keepdims) for each in np.asarray(q)]
        )
    return reduced(_core.quantile, own, axis, keepdims, float(q))


def percentile(
    x: ArrayLike, /, q: ArrayLike, axis: Axes = None, *, keepdims: bool = False
) -> Array:
    """As `quantile`, for `q` from 0 to 100."""
    return quantile(x, np.asarray(q) / 100, axis, keepdims=keepdims)


def median(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The median over these axes."""
    return quantile(x, 0.5, axis, keepdims=keepdims)


def bincount(x: ArrayLike, /, weights: ArrayLike = None, minlength: int = 0) -> Array:
    """How often each of 0, 1, 2 and so on occurs, or the sum of its weights. The host waits for the largest."""
    own = asarray(x)
    if own.dtype.kind not in "biu" and own.size:
        raise TypeError(f"bincount takes integers, and not {own.dtype}")
    if own.ndim != 1 or (weights is not None and np.shape(weights) != own.shape):
        raise ValueError("bincount takes a vector, with one weight for each element")
    own = own if own.dtype.kind in "iu" else cast(own, np.int64)
    if own.size and int(min(own)) < 0:
        raise ValueError("bincount takes no negative number")
    bins = builtins.max(
        count_of(minlength, "minlength"), int(max(own)) + 1 if own.size else 0
    )
    if weights is None:
        return _core.bincount(own, bins)
    totals = _core.full(own.device, np.float64, [bins], 0)
    return _core.scatter_add(
        totals, cast(own, np.int64), cast(weights, np.float64, own.device), 0
    )


def histogram(
    x: ArrayLike, /, bins: int = 10, range: tuple[float, float] | None = None
) -> tuple[Array, Array]:
    """The counts in so many equal bins, and their edges. By default they span the elements."""
    own = flattened(inexact(x))
    if range is None:
        range = (float(min(own)), float(max(own))) if own.size else (0, 1)
    low, high = map(float, range)
    if low == high:
        low, high = low - 0.5, high + 0.5
    return _core.histogram(own, count_of(bins, "bins"), low, high), linspace(
        low, high, bins + 1, dtype=own.dtype, device=own.device
    )
