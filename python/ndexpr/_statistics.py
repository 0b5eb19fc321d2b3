"""Reductions and scans."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._core import Array
from ._creation import asarray, cast, inexact, linspace, promoted
from ._elementwise import hypot, isnan, where
from ._manipulation import (
    along,
    broadcast_arrays,
    broadcast_to,
    concat,
    expand_dims,
    flattened_if_none,
    pad,
    ravel,
    stack,
)
from ._types import ArrayLike, Axes, DType, axes_of, axis_of, is_complex


def reduced(
    reduce: Callable[..., Array], x: Array, axis: Axes, keepdims: bool, *arguments: Any
) -> Array:
    axes = axes_of(axis, x.ndim)
    result = reduce(x, axes, *arguments)
    return expand_dims(result, axes) if keepdims else result


def _totalled(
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
    return _totalled(lambda own: reduced(_core.sum, own, axis, keepdims), x, dtype)


def prod(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DType | None = None,
    *,
    keepdims: bool = False,
) -> Array:
    """The product over these axes. Integers give 64 bits by default."""
    return _totalled(lambda own: reduced(_core.prod, own, axis, keepdims), x, dtype)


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
    reduce: Callable[..., Array],
    power: float,
    x: Array,
    axis: Axes,
    correction: float,
    keepdims: bool,
) -> Array:
    """`reduce` gives the variance to this power."""
    if correction >= 0 and correction == int(correction):
        return reduced(reduce, x, axis, keepdims, int(correction))
    count = math.prod(x.shape[own] for own in axes_of(axis, x.ndim))
    factor = count / (count - correction) if count > correction else math.nan
    return reduced(reduce, x, axis, keepdims, 0) * float(factor**power)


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
    own, correction = inexact(x), correction or ddof
    real = _spread(_core.var, 1, own.real, axis, correction, keepdims)
    return (
        real + _spread(_core.var, 1, own.imag, axis, correction, keepdims)
        if is_complex(own)
        else real
    )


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
    own, correction = inexact(x), correction or ddof
    real = _spread(_core.deviation, 0.5, own.real, axis, correction, keepdims)
    return (
        hypot(real, _spread(_core.deviation, 0.5, own.imag, axis, correction, keepdims))
        if is_complex(own)
        else real
    )


def nansum(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The sum of the elements that are not NaN."""
    own = asarray(x)
    return sum(where(isnan(own), False, own), axis, keepdims=keepdims)


def nanmean(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The mean of the elements that are not NaN."""
    own = inexact(x)
    return cast(
        nansum(own, axis, keepdims=keepdims)
        / sum(~isnan(own), axis, keepdims=keepdims),
        own.dtype,
    )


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
    if own.size and int(min(own)) < 0:
        raise ValueError("bincount takes no negative number")
    bins = sorted([minlength, int(max(own)) + 1 if own.size else 0])[1]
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
    own = ravel(inexact(x))
    low, high = map(float, range or ((min(own), max(own)) if own.size else (0, 1)))
    if low == high:
        low, high = low - 0.5, high + 0.5
    return _core.histogram(own, bins, low, high), linspace(
        low, high, bins + 1, dtype=own.dtype, device=own.device
    )


def _scanned(
    scan: Callable[[Array, int], Array],
    initial: int,
    x: ArrayLike,
    axis: int | None,
    dtype: DType | None,
    include_initial: bool,
) -> Array:
    own = asarray(x)
    if axis is None and own.ndim > 1:
        raise ValueError("an array with several axes needs an `axis`")
    own, place = flattened_if_none(own, axis)
    result = _totalled(lambda own: scan(own, place), own, dtype)
    widths = [(int(each == place), 0) for each in range(own.ndim)]
    return pad(result, widths, constant_values=initial) if include_initial else result


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    """The running sums along an axis, perhaps after a zero."""
    return _scanned(_core.cumsum, 0, x, axis, dtype, include_initial)


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    """The running products along an axis, perhaps after a one."""
    return _scanned(_core.cumprod, 1, x, axis, dtype, include_initial)


def cumsum(
    x: ArrayLike, /, axis: int | None = None, dtype: DType | None = None
) -> Array:
    """The running sums along an axis, or of the flattened array."""
    own, axis = flattened_if_none(x, axis)
    return cumulative_sum(own, axis=axis, dtype=dtype)


def cumprod(
    x: ArrayLike, /, axis: int | None = None, dtype: DType | None = None
) -> Array:
    """The running products along an axis, or of the flattened array."""
    own, axis = flattened_if_none(x, axis)
    return cumulative_prod(own, axis=axis, dtype=dtype)


def cummax(x: ArrayLike, /, axis: int | None = None) -> Array:
    """NumPy's `maximum.accumulate`, along an axis or of the flattened array."""
    return _core.cummax(*flattened_if_none(x, axis))


def cummin(x: ArrayLike, /, axis: int | None = None) -> Array:
    """NumPy's `minimum.accumulate`, along an axis or of the flattened array."""
    return _core.cummin(*flattened_if_none(x, axis))


def linear_scan(a: ArrayLike, b: ArrayLike, /, axis: int = -1) -> Array:
    """`y[i] = a[i] * y[i - 1] + b[i]` along an axis, from zero."""
    factors, terms = broadcast_arrays(*map(inexact, promoted(a, b)))
    return _core.linear_scan(factors, terms, axis_of(axis, factors.ndim))


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike = None,
    append: ArrayLike = None,
) -> Array:
    """Each element along an axis less the one before it, `n` times over, after joining any arrays to the ends."""
    own = asarray(x, copy=True)
    axis = axis_of(axis, own.ndim)
    if n < 0:
        raise ValueError(f"the order of a difference is {n}")
    end = (*own.shape[:axis], 1, *own.shape[axis + 1 :])
    parts = promoted(*(part for part in (prepend, own, append) if part is not None))
    if len(parts) > 1:
        own = concat(
            [part if part.ndim else broadcast_to(part, end) for part in parts], axis
        )
    for _ in range(n):
        later, earlier = own[along(axis, slice(1, None))], own[along(axis, slice(-1))]
        own = later != earlier if own.dtype == bool else later - earlier
    return own
