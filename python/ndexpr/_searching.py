"""Sorts, searches and sets. Where a result's length depends on the elements, the host waits for it."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._core import Array
from ._creation import asarray, cast, together, weakly_promoted, zeros_like
from ._elementwise import isnan
from ._manipulation import flattened, flattened_if_none, pad, reshape, stack, take
from ._scans import cumsum, diff
from ._types import ArrayLike, count_of, is_complex, is_inexact


class UniqueAll(NamedTuple):
    """What `unique_all` gives."""

    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    """What `unique_counts` gives."""

    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    """What `unique_inverse` gives."""

    values: Array
    inverse_indices: Array


def argsort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    *,
    descending: bool = False,
    stable: bool = True,
    kind: str | None = None,
) -> Array:
    """The indices that sort along an axis. It is stable whatever the `kind`, and NaN is the greatest."""
    own, axis = flattened_if_none(x, axis)
    if not is_complex(own):
        return _core.argsort(own, axis, descending)
    # Each stable sort orders the ties of the next.
    order = _core.argsort(own.imag, axis, descending)
    for key in own.real, isnan(own):
        moves = _core.argsort(_core.take_along_axis(key, order, axis), axis, descending)
        order = _core.take_along_axis(order, moves, axis)
    return order


def sort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    *,
    descending: bool = False,
    stable: bool = True,
    kind: str | None = None,
) -> Array:
    """The elements in the order of `argsort`."""
    own, axis = flattened_if_none(x, axis)
    if is_complex(own):
        return _core.take_along_axis(
            own, argsort(own, axis, descending=descending), axis
        )
    return _core.sort(own, axis, descending)


def top_k(
    x: ArrayLike, k: int, /, axis: int | None = -1, *, largest: bool = True
) -> tuple[Array, Array]:
    """The `k` greatest elements along an axis, or else the least, in order; and their indices."""
    own, axis = flattened_if_none(x, axis)
    return _core.top_k(own, axis, count_of(k, "k"), largest)


def searchsorted(
    x1: ArrayLike, x2: ArrayLike, /, side: str = "left", sorter: ArrayLike = None
) -> Array:
    """Where each of `x2` would go in the sorted vector `x1`. `sorter` has the indices that sort it."""
    table, values = weakly_promoted(x1, x2)
    return _core.searchsorted(
        table if sorter is None else take(table, sorter), values, side
    )


def flatnonzero(x: ArrayLike, /) -> Array:
    """The row-major positions of the elements that are not zero."""
    return _core.flatnonzero(asarray(x, bool))


def nonzero(x: ArrayLike, /) -> tuple[Array, ...]:
    """For each axis, the indices of the elements that are not zero, in row-major order."""
    own = asarray(x)
    if own.ndim == 0:
        raise ValueError("nonzero needs an array with an axis")
    positions, shape = flatnonzero(own), [max(1, length) for length in own.shape]
    if own.ndim == 1:
        return (positions,)
    return tuple(
        positions // math.prod(shape[axis + 1 :]) % shape[axis]
        for axis in range(own.ndim)
    )


def argwhere(x: ArrayLike, /) -> Array:
    """A row of indices for each element that is not zero."""
    return stack(nonzero(x), 1)


def _runs(ordered: Array) -> tuple[Array, Array]:
    """Whether each element of a sorted vector differs from the one before it, and the indices of those that do."""
    is_first = pad(
        ordered[1:] != ordered[:-1], [(min(1, ordered.size), 0)], constant_values=True
    )
    return is_first, flatnonzero(is_first)


def unique_values(x: ArrayLike, /) -> Array:
    """The distinct elements, sorted. Each NaN is distinct."""
    return unique_counts(x).values


def unique_counts(x: ArrayLike, /) -> UniqueCounts:
    """The `unique_values`, and how often each occurs."""
    ordered = sort(x, None)
    _, starts = _runs(ordered)
    return UniqueCounts(take(ordered, starts), diff(starts, append=ordered.size))


def unique_all(x: ArrayLike, /) -> UniqueAll:
    """The `unique_values`, where each first occurs, which of them each element is, and how often each occurs."""
    own = asarray(x)
    order = argsort(own, None)
    ordered = take(own, order)
    is_first, starts = _runs(ordered)
    inverse = _core.scatter(zeros_like(order), order, cumsum(is_first) - 1, 0)
    counts = diff(starts, append=own.size)
    return UniqueAll(
        take(ordered, starts), take(order, starts), reshape(inverse, own.shape), counts
    )


def unique_inverse(x: ArrayLike, /) -> UniqueInverse:
    """The `unique_values`, and which of them each element is."""
    own = unique_all(x)
    return UniqueInverse(own.values, own.inverse_indices)


def unique(
    x: ArrayLike,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> Any:
    """The distinct elements, sorted; and then any other parts of `unique_all` that are asked for. All NaNs count as one."""
    own, wanted = asarray(x), (return_index, return_inverse, return_counts)
    values, *others = unique_all(own) if any(wanted) else (unique_values(own),)
    # The NaNs come last.
    length = (
        values.size - max(0, int(isnan(values).sum()) - 1)
        if is_inexact(own)
        else values.size
    )
    if not others:
        return values[:length]
    indices, inverse, counts = others
    if length < values.size:
        counts[length - 1] = counts[length - 1 :].sum()
    parts = indices[:length], inverse.clip(max=length - 1), counts[:length]
    return values[:length], *itertools.compress(parts, wanted)


def isin(x1: ArrayLike, x2: ArrayLike, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` is among those of `x2`, or with `invert`, is not."""
    values, table = together(x1, x2)
    if {values.dtype.kind, table.dtype.kind} == {"i", "u"} and np.uint64 in (
        values.dtype,
        table.dtype,
    ):
        # They would be promoted to floats, which round.
        found = isin(cast(values, np.uint64), cast(table[table >= 0], np.uint64)) & (
            values >= 0
        )
        return ~found if invert else found
    values, table = weakly_promoted(x1, x2)
    if is_complex(table) or table.size == 0:
        found = (values[..., None] == flattened(table)).any(-1)
    else:
        table = sort(table, None)
        found = take(table, searchsorted(table[:-1], values)) == values
    return ~found if invert else found
