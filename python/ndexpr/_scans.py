"""Scans and differences along an axis."""

from collections.abc import Callable

from . import _core
from ._core import Array, axes_of, axis_of
from ._creation import asarray, inexact, promoted, weakly_promoted
from ._manipulation import (
    along,
    broadcast_arrays,
    broadcast_to,
    concat,
    flattened_if_none,
    moveaxis,
    pad,
)
from ._statistics import totalled
from ._types import ArrayLike, Axes, DType, count_of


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
    result = totalled(lambda own: scan(own, place), own, dtype)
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
    factors, terms = broadcast_arrays(*map(inexact, weakly_promoted(a, b)))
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
    if count_of(n, "n") == 0:
        return own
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


def gradient(
    f: ArrayLike, /, *spacings: float, axis: Axes = None
) -> Array | tuple[Array, ...]:
    """The derivative along each axis, by central differences, and one-sided ones at the ends. Points are evenly spaced."""
    own = inexact(f)
    axes = axes_of(axis, own.ndim)
    steps = [float(step) for step in spacings or [1]]
    slopes = []
    for place, step in zip(
        axes, steps * len(axes) if len(steps) == 1 else steps, strict=True
    ):
        y = moveaxis(own, place, 0)
        if len(y) < 2:
            raise ValueError("a gradient needs two elements along its axis")
        rises = concat([y[1:2] - y[:1], (y[2:] - y[:-2]) / 2, y[-1:] - y[-2:-1]])
        slopes.append(moveaxis(rises, 0, place) / step)
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def trapezoid(
    y: ArrayLike, /, x: ArrayLike = None, dx: float = 1.0, axis: int = -1
) -> Array:
    """The integral along an axis by the trapezoidal rule, over the points `x` or else in steps of `dx`."""
    heights = moveaxis(y, axis, -1)
    widths: ArrayLike = float(dx)
    if x is not None:
        points = asarray(x, device=heights.device)
        widths = diff(points if points.ndim == 1 else moveaxis(points, axis, -1))
    areas: Array = (heights[..., 1:] + heights[..., :-1]) * widths / 2
    return areas.sum(-1)
