"""Statistics that weigh elements, pair them, or leave NaNs out. Each is written with the plain reductions."""

import math

from ._core import Array, axes_of
from ._creation import asarray, cast, inexact, promoted, together
from ._elementwise import clip, conj, isnan, sqrt, where
from ._manipulation import atleast_2d, concat, diagonal, moveaxis, squeeze
from ._statistics import count_nonzero, mean
from ._types import ArrayLike, Axes, is_complex, is_inexact, result_type


def average(x: ArrayLike, /, axis: Axes = None, weights: ArrayLike = None) -> Array:
    """The weighted mean. The weights have the shape of `x`, or of the axes that are averaged."""
    if weights is None:
        return mean(x, axis)
    own, shares = together(x, weights)
    own, shares = promoted(inexact(own), shares)
    axes = axes_of(axis, own.ndim)
    if own.shape != shares.shape:
        if shares.shape != tuple(own.shape[place] for place in axes):
            raise ValueError(
                f"weights of shape {shares.shape} don't fit shape {own.shape}"
            )
        last = list(range(-len(axes), 0))
        own, axes = moveaxis(own, axes, last), last
    return (own * shares).sum(axes) / shares.sum(axes)


def cov(
    m: ArrayLike, /, y: ArrayLike = None, rowvar: bool = True, *, ddof: float = 1
) -> Array:
    """The covariances of the rows of `m` and then `y`, or of their columns if not `rowvar`, in double precision."""
    given = promoted(m) if y is None else promoted(m, y)
    if any(own.ndim > 2 for own in given):
        raise ValueError("cov takes vectors and matrices")
    rows = concat([atleast_2d(own if rowvar else own.T) for own in given])
    rows = cast(rows, result_type(rows, float))
    centred = rows - rows.mean(1, keepdims=True)
    return squeeze(centred @ conj(centred.T) / max(0, rows.shape[1] - ddof))[()]


def corrcoef(x: ArrayLike, /, y: ArrayLike = None, rowvar: bool = True) -> Array:
    """As `cov`, scaled to Pearson's correlations."""
    covariances = atleast_2d(cov(x, y, rowvar))
    deviations = sqrt(diagonal(covariances).real)
    own = squeeze(covariances / deviations[:, None] / deviations)
    return own if is_complex(own) else clip(own, -1, 1)


def nansum(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The sum of the elements that are not NaN."""
    own = asarray(x)
    return where(isnan(own), False, own).sum(axis, keepdims=keepdims)


def nanmean(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The mean of the elements that are not NaN."""
    own = inexact(x)
    count = count_nonzero(~isnan(own), axis, keepdims=keepdims)
    return cast(nansum(own, axis, keepdims=keepdims) / count, own.dtype)


def nanvar(
    x: ArrayLike, /, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    """The variance of the elements that are not NaN."""
    own = inexact(x)
    squares = abs(own - nanmean(own, axis, keepdims=True)) ** 2
    total = where(isnan(own), 0, squares).sum(axis, keepdims=keepdims)
    count = count_nonzero(~isnan(own), axis, keepdims=keepdims) - ddof
    return cast(where(count > 0, total / count, math.nan), squares.dtype)


def nanstd(
    x: ArrayLike, /, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    """The square root of `nanvar`."""
    return sqrt(nanvar(x, axis, ddof=ddof, keepdims=keepdims))


def nanmax(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The greatest of the elements that are not NaN, or NaN if there is none."""
    own = asarray(x)
    if not is_inexact(own):
        return own.max(axis, keepdims=keepdims)
    greatest = where(isnan(own), -math.inf, own).max(axis, keepdims=keepdims)
    return where(isnan(own).all(axis, keepdims=keepdims), math.nan, greatest)


def nanmin(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The least of the elements that are not NaN, or NaN if there is none."""
    own = asarray(x)
    if not is_inexact(own):
        return own.min(axis, keepdims=keepdims)
    return -nanmax(-own, axis, keepdims=keepdims)
