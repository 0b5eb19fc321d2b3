"""Rearranges elements. Whatever is a view in NumPy is one here, and shares its array's writes."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._core import Array, axes_of, axis_of, list_of
from ._creation import arange, asarray, cast, copy, ones_like, operand, promoted, zeros
from ._elementwise import where
from ._types import ArrayLike, Axes, Shape, count_of, shape_of


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The key that applies `index` to one axis."""
    return (*[slice(None)] * axis, index, ...)


def flattened(x: Array) -> Array:
    """As `ravel`, for a caller that only reads the result."""
    return x if x.ndim == 1 else x._reshaped([x.size])[0]


def flattened_if_none(x: ArrayLike, axis: int | None) -> tuple[Array, int]:
    own = asarray(x)
    return (flattened(own), 0) if axis is None else (own, axis_of(axis, own.ndim))


def reshape(x: ArrayLike, /, shape: Shape, *, copy: bool | None = None) -> Array:
    """The same elements in row-major order, in another shape. One length may be -1. It is a view if NumPy's would be."""
    own, lengths = asarray(x), list_of(shape)
    if lengths.count(-1) == 1:
        rest = -math.prod(lengths)
        if rest == 0 or own.size % rest:
            raise ValueError(f"shape {own.shape} can't be reshaped to {tuple(lengths)}")
        lengths[lengths.index(-1)] = own.size // rest
    view, has_strides = own._reshaped(shape_of(lengths))
    if copy is False and not has_strides:
        raise ValueError(
            f"this view can't be reshaped to {tuple(lengths)} without a copy"
        )
    return view if has_strides and not copy else view._copy(view.dtype)


def ravel(x: ArrayLike, /) -> Array:
    """The elements as a vector. It is a view if they are in row-major order with no gaps."""
    own = asarray(x)
    vector = flattened(own)[...]
    return vector if own._is_contiguous else vector._copy(own.dtype)


def permute_dims(x: ArrayLike, /, axes: Sequence[int] | None = None) -> Array:
    """A view whose axes are these of `x`. By default they are reversed."""
    own = asarray(x)
    return own._permuted(axes_of(axes, own.ndim)[:: -1 if axes is None else 1])


def swapaxes(x: ArrayLike, /, axis1: int, axis2: int) -> Array:
    """A view with two axes exchanged."""
    own = asarray(x)
    order = list(range(own.ndim))
    order[axis1], order[axis2] = axis_of(axis2, own.ndim), axis_of(axis1, own.ndim)
    return own._permuted(order)


def matrix_transpose(x: ArrayLike, /) -> Array:
    """A view with the last two axes exchanged."""
    return swapaxes(x, -1, -2)


def moveaxis(
    x: ArrayLike, source: int | Sequence[int], destination: int | Sequence[int], /
) -> Array:
    """A view with some axes moved, and the others in their order."""
    own = asarray(x)
    sources = axes_of(source, own.ndim)
    order = [axis for axis in range(own.ndim) if axis not in sources]
    for place, axis in sorted(
        zip(axes_of(destination, own.ndim), sources, strict=True)
    ):
        order.insert(place, axis)
    return own._permuted(order)


def expand_dims(x: ArrayLike, /, axis: int | Sequence[int] = 0) -> Array:
    """A view with new axes of length 1, at these places of the result."""
    own = asarray(x)
    ndim = own.ndim + len(list_of(axis))
    new = axes_of(axis, ndim)
    return own[*(None if place in new else slice(None) for place in range(ndim)), ...]


def atleast_1d(x: ArrayLike, /) -> Array:
    """The array, or a number as a vector."""
    own = asarray(x)
    return own if own.ndim else own[None]


def atleast_2d(x: ArrayLike, /) -> Array:
    """The array, or a number or a vector as a row."""
    own = atleast_1d(x)
    return own if own.ndim > 1 else own[None]


def squeeze(x: ArrayLike, /, axis: Axes = None) -> Array:
    """A view without these axes, each of length 1. By default it drops all such."""
    own = asarray(x)
    dropped = [
        place
        for place in axes_of(axis, own.ndim)
        if axis is not None or own.shape[place] == 1
    ]
    if any(own.shape[place] != 1 for place in dropped):
        raise ValueError(
            f"the axes {axis} of shape {own.shape} are not all of length 1"
        )
    return own[
        *(0 if place in dropped else slice(None) for place in range(own.ndim)), ...
    ]


def flip(x: ArrayLike, /, axis: Axes = None) -> Array:
    """A view with these axes reversed."""
    own = asarray(x)
    flipped = axes_of(axis, own.ndim)
    return own[
        *(
            slice(None, None, -1 if place in flipped else 1)
            for place in range(own.ndim)
        ),
        ...,
    ]


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """A view for each index along the axis."""
    own = moveaxis(x, axis, 0)
    return tuple(own[index, ...] for index in range(own.shape[0]))


def array_split(
    x: ArrayLike, /, sections: int | Sequence[int], axis: int = 0
) -> list[Array]:
    """Views of so many nearly equal parts along an axis, or of the parts between these indices."""
    own = asarray(x)
    axis = axis_of(axis, own.ndim)
    cuts = list_of(sections)
    if np.ndim(sections) == 0:
        if cuts[0] < 1:
            raise ValueError(f"an array can't be split into {sections} parts")
        length, spare = divmod(own.shape[axis], cuts[0])
        cuts = [part * length + min(part, spare) for part in range(1, cuts[0])]
    return [
        own[along(axis, slice(*ends))]
        for ends in itertools.pairwise([None, *cuts, None])
    ]


def split(x: ArrayLike, /, sections: int | Sequence[int], axis: int = 0) -> list[Array]:
    """As `array_split`, but a number of parts must divide the axis."""
    parts = array_split(x, sections, axis)
    if np.ndim(sections) == 0 and parts[0].shape != parts[-1].shape:
        raise ValueError(f"the axis can't be split into {sections} equal parts")
    return parts


def broadcast_shapes(*shapes: Shape) -> tuple[int, ...]:
    """The shape that all of these broadcast to."""
    return np.broadcast_shapes(*shapes)


def broadcast_to(x: ArrayLike, /, shape: Shape) -> Array:
    """A read-only view that repeats the array to fill a shape."""
    return asarray(x)._broadcast(shape_of(shape))


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Array, ...]:
    """Views of the arrays in their joint shape."""
    given = [asarray(own) for own in arrays]
    shape = broadcast_shapes(*(own.shape for own in given))
    return tuple(own if own.shape == shape else own._broadcast(shape) for own in given)


def diagonal(x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A read-only view of the diagonal that is `offset` above the main one. It becomes the last axis."""
    own = moveaxis(x, (axis1, axis2), (-2, -1))
    *batch, rows, columns = own.shape
    row, column = max(0, -offset), max(0, offset)
    flat, _ = own._reshaped([*batch, rows * columns])
    return flat[..., row * columns + column :: columns + 1][
        ..., : max(0, min(rows - row, columns - column))
    ]._read_only()


def diag(x: ArrayLike, /, k: int = 0) -> Array:
    """The diagonal of a matrix, or the matrix that has a vector as its diagonal."""
    own = asarray(x)
    if own.ndim == 2:
        return diagonal(own, k)
    (length,), side = own.shape, own.size + abs(k)
    matrix = zeros((side, side), own.dtype, device=own.device)
    ravel(matrix)[max(k, -k * side) :: side + 1][:length] = own
    return matrix


def sliding_window_view(x: ArrayLike, window_shape: Shape, axis: Axes = None) -> Array:
    """A read-only view of every window over these axes, whose own axes come last. Reducing those copies nothing."""
    own, lengths = asarray(x), shape_of(window_shape)
    axes = axes_of(axis, own.ndim)
    last = range(own.ndim - len(lengths), own.ndim)
    return moveaxis(moveaxis(own, axes, last)._windows(lengths), last, axes)


def concat(arrays: Sequence[ArrayLike], /, axis: int | None = 0) -> Array:
    """Joins arrays along an axis that they have. With `None`, they are flattened first."""
    parts = promoted(*arrays)
    if axis is None:
        return _core.concatenate([flattened(own) for own in parts], 0)
    return _core.concatenate(parts, axis_of(axis, parts[0].ndim))


def stack(arrays: Sequence[ArrayLike], /, axis: int = 0) -> Array:
    """Joins arrays of one shape along a new axis."""
    parts = promoted(*arrays)
    return _core.stack(parts, axis_of(axis, parts[0].ndim + 1))


def vstack(arrays: Sequence[ArrayLike], /) -> Array:
    """Joins arrays along the first axis. A vector is a row."""
    return concat([atleast_2d(own) for own in promoted(*arrays)])


def hstack(arrays: Sequence[ArrayLike], /) -> Array:
    """Joins matrices side by side, or vectors end to end."""
    parts = promoted(*arrays)
    return concat(parts, 1 if parts[0].ndim > 1 else None)


def column_stack(arrays: Sequence[ArrayLike], /) -> Array:
    """Joins arrays along the second axis. A vector is a column."""
    return concat(
        [own if own.ndim > 1 else reshape(own, (-1, 1)) for own in promoted(*arrays)], 1
    )


def append(x: ArrayLike, values: ArrayLike, /, axis: int | None = None) -> Array:
    """The `concat` of two arrays, which are flattened by default."""
    return concat([x, values], axis)


def roll(x: ArrayLike, /, shift: int | Sequence[int], axis: Axes = None) -> Array:
    """Moves elements toward the end of each axis, and wraps around. By default it rolls the flattened array."""
    own = asarray(x)
    if axis is None:
        return copy(reshape(roll(flattened(own), shift, 0), own.shape))
    shifts, axes = list_of(shift), list_of(axis)
    if len(shifts) == 1:
        shifts *= len(axes)
    elif len(axes) == 1:
        axes *= len(shifts)
    elif len(axes) != len(shifts):
        raise ValueError(f"there are {len(shifts)} shifts for {len(axes)} axes")
    return _core.roll(own, axes, shifts)


def tile(x: ArrayLike, repetitions: Shape, /) -> Array:
    """Repeats the whole array so many times along each axis."""
    return _core.tile(asarray(x), shape_of(repetitions))


def repeat(x: ArrayLike, repeats: ArrayLike, /, axis: int | None = None) -> Array:
    """Repeats each element along an axis, or of the flattened array. An array of counts makes the host wait."""
    own, axis = flattened_if_none(x, axis)
    if isinstance(repeats, int):
        return _core.repeat(own, axis, count_of(repeats, "repeats"))
    counts = broadcast_to(indices_of(repeats, own), own.shape[axis])
    if (counts < 0).any():
        raise ValueError("a count of repeats is negative")
    places = arange(int(counts.sum()), device=own.device)
    return _core.take(
        own, _core.searchsorted(_core.cumsum(counts, 0), places, "right"), axis
    )


def pad(
    x: ArrayLike, pad_width: Any, mode: str = "constant", constant_values: ArrayLike = 0
) -> Array:
    """Adds elements around an array. The modes are "constant", "edge", "reflect", "symmetric" and "wrap"."""
    own = asarray(x)
    if type(pad_width) is int:
        widths = [(count_of(pad_width, "pad_width"), pad_width)] * own.ndim
    else:
        pairs = np.broadcast_to(pad_width, (own.ndim, 2)).tolist()
        widths = [(before, after) for before, after in map(shape_of, pairs)]
    if mode != "constant":
        return _core.pad_with(own, widths, mode)
    padded = _core.pad(own, widths)
    if type(constant_values) is int and constant_values == 0:
        return padded
    number = reshape(cast(constant_values, own.dtype, own.device), ())
    return where(_core.pad(ones_like(own, bool), widths), padded, number)


def indices_of(indices: ArrayLike, x: Array) -> Array:
    """Integers, as `int64` on the device of `x`."""
    own = operand(indices, x.device)
    if own.dtype.kind not in "iu" and own.size > 0:
        raise IndexError(f"an array of {own.dtype} can't be an index")
    # An index past 2**63 must stay out of range, and not come to count from the end.
    return cast(own.clip(max=2**63 - 1) if own.dtype == np.uint64 else own, np.int64)


def take(x: ArrayLike, indices: ArrayLike, /, axis: int | None = None) -> Array:
    """The elements at these indices along an axis, or of the flattened array."""
    own, axis = flattened_if_none(x, axis)
    return _core.take(own, indices_of(indices, own), axis)


def take_along_axis(
    x: ArrayLike, indices: ArrayLike, /, axis: int | None = -1
) -> Array:
    """One element for each index: at that index along the axis, and at the index's own place along the others."""
    own, axis = flattened_if_none(x, axis)
    return _core.take_along_axis(own, indices_of(indices, own), axis)
