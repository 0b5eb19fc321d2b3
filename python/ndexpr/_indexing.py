"""Indexing with arrays of integers or of booleans. The class itself handles a basic index, which gives a view."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _core
from ._core import Array
from ._creation import arange, asarray, cast, operand
from ._elementwise import where
from ._manipulation import indices_of, moveaxis, reshape
from ._searching import nonzero
from ._types import NUMBERS, ArrayLike, is_inexact, result_type

Scatter = Callable[[Array, Array, Array, int], Array]


class Gather(NamedTuple):
    """An index as one `take`. `merges` neighbouring axes of `view`, from `axis` on, are merged to one that `indices` pick from."""

    view: Array
    axis: int
    merges: int
    indices: Array

    def merged(self) -> Array:
        shape, end = self.view.shape, self.axis + self.merges
        if self.merges == 1:
            return self.view
        length = math.prod(shape[self.axis : end])
        return self.view._reshaped((*shape[: self.axis], length, *shape[end:]))[0]


def parts_of(x: Array, key: Any) -> list[Any]:
    """Each part is `None`, an ellipsis, a slice, an `int`, or an array."""

    def converted(part: Any) -> Any:
        if part is None or part is ... or isinstance(part, (Array, slice)):
            return part
        if (
            isinstance(part, bool)
            or not hasattr(part, "__index__")
            or getattr(part, "ndim", 0) > 0
        ):
            try:
                return asarray(part, device=x.device)
            except TypeError:
                raise IndexError(f"a {type(part).__name__} can't be an index") from None
        return operator.index(part)

    return [converted(part) for part in (key if isinstance(key, tuple) else (key,))]


def is_mask(part: Any) -> bool:
    return isinstance(part, Array) and part.dtype == bool


def is_integer(part: Array) -> bool:
    """Whether NumPy would have had an integer here, which gives a view."""
    return part._is_scalar and not is_mask(part)


def gather_for(x: Array, parts: list[Any]) -> Gather:
    """The parts have an array among them. As in NumPy, each integer then counts as one too."""
    named = sum(
        own.ndim if is_mask(own) else own is not None and own is not ...
        for own in parts
    )
    basic: list[Any] = []
    # For each axis of the view that is picked from, its indices, and the place of its part in the key.
    picks: dict[int, tuple[Array | int, int]] = {}
    axis = 0
    for place, part in enumerate(parts):
        if is_mask(part) and part.ndim == 0:
            picks[axis] = nonzero(part[None])[0], place
            basic.append(None)
        elif is_mask(part):
            picks.update(
                (axis + own, (indices, place))
                for own, indices in enumerate(nonzero(part))
            )
            basic += [slice(None)] * part.ndim
            shape = x[*basic].shape[axis : axis + part.ndim]
            if any(own not in (0, length) for own, length in zip(part.shape, shape)):
                raise IndexError(
                    f"a mask of shape {part.shape} does not match axes of shape {shape}"
                )
            axis += part.ndim - 1
        elif isinstance(part, Array | int):
            picks[axis] = part, place
            basic.append(slice(None))
        elif part is ... and sum(own is ... for own in parts) == 1:
            basic += [slice(None)] * (x.ndim - named)
            axis += x.ndim - named - 1
        else:
            basic.append(part)
        axis += 1
    view, axes = x[*basic], list(picks)
    places = {place for _, place in picks.values()}
    # If anything lies between the arrays in the key, their axes come first in the result.
    first = axes[0] if max(places) - min(places) < len(places) else 0
    if len(axes) == 1:
        return Gather(view, first, 1, indices_of(picks[first][0], x))
    indices = asarray(0, device=x.device)
    for axis, (own, _) in picks.items():
        # This checks each index against its own axis, and counts a negative one from that axis's end.
        length = view.shape[axis]
        own = _core.take(arange(length, device=x.device), indices_of(own, x), 0)
        try:
            indices = indices * length + own
        except ValueError:
            raise IndexError(
                f"index arrays of shapes {indices.shape} and {own.shape} do not broadcast"
            ) from None
    return Gather(
        moveaxis(view, axes, range(first, first + len(axes))), first, len(axes), indices
    )


def covering_mask(x: Array, parts: list[Any]) -> Array | None:
    """The mask, if the index is one alone, with the shape of the first axes."""
    is_alone = len(parts) == 1 and is_mask(parts[0])
    return parts[0] if is_alone and parts[0].shape == x.shape[: parts[0].ndim] else None


def view_at(x: Array, parts: list[Any]) -> Array:
    """A basic index, some of whose integers are on the device."""
    view = x[*(slice(None) if isinstance(own, Array) else own for own in parts)]
    unnamed = view.ndim - sum(
        not isinstance(own, int) and own is not ... for own in parts
    )
    axis = 0
    for own in parts:
        if isinstance(own, Array):
            view = view._at(axis, indices_of(own, x))
        elif not isinstance(own, int):
            axis += unnamed if own is ... else 1
    return view if view.ndim or any(own is ... for own in parts) else view[()]


def read(x: Array, key: Any) -> Array:
    if type(key) is Array and key.ndim and x.ndim and not is_mask(key):
        # This is the commonest index, and it needs none of the rearranging below.
        return _core.take(x, indices_of(key, x), 0)
    parts = parts_of(x, key)
    if not any(isinstance(own, Array) for own in parts):
        return x[*parts]
    if all(is_integer(own) for own in parts if isinstance(own, Array)):
        return view_at(x, parts)
    if (mask := covering_mask(x, parts)) is not None:
        return _core.compress(
            Gather(x, 0, mask.ndim, mask).merged(), reshape(mask, -1), 0
        )
    gather = gather_for(x, parts)
    return _core.take(gather.merged(), gather.indices, gather.axis)


def update(x: Array, change: Callable[[], Array]) -> None:
    """Writes what `change` makes of the elements of `x`. It starts again if another thread writes meanwhile."""
    while True:
        version = x._version
        if x._write_if(change(), version):
            return


def write(x: Array, key: Any, value: ArrayLike) -> None:
    x, parts = x._as_array(), parts_of(x, key)
    if not any(isinstance(own, Array) for own in parts):
        x[*parts] = value
        return
    new = cast(value, x.dtype, x.device)
    mask = covering_mask(x, parts)
    if mask is not None and new.ndim <= x.ndim - mask.ndim:
        # Every place gets the same values, so the host need not wait to count them.
        is_chosen = mask[..., *[None] * (x.ndim - mask.ndim)]
        update(x, lambda: where(is_chosen, new._broadcast(x.shape), x))
    else:
        combine(_core.scatter, gather_for(x, parts), new)


def combine(scatter: Scatter, gather: Gather, new: Array) -> None:
    """Writes what `scatter` gives into the array that the gather is of."""
    target = gather.merged()
    while new.ndim > target.ndim - 1 + gather.indices.ndim and new.shape[0] == 1:
        new = new[0, ...]
    update(target, lambda: scatter(target, gather.indices, new, gather.axis))


def _at(scatter: Scatter, x: Array, key: Any, values: ArrayLike) -> None:
    x, parts = x._as_array(), parts_of(x, key)
    own = values if type(values) in NUMBERS else operand(values, x.device)
    if not is_inexact(x) and result_type(x, own).kind not in "biu":
        raise TypeError(
            f"values of {result_type(own)} can't be combined in an array of {x.dtype}"
        )
    if not any(isinstance(part, Array) for part in parts):
        # A true mask with no axes picks all of the view.
        x = x[*parts] if any(part is ... for part in parts) else x[*parts, ...]
        parts = [asarray(True, device=x.device)]
    combine(scatter, gather_for(x, parts), cast(own, x.dtype, x.device))


def add_at(x: Array, key: Any, values: ArrayLike, /) -> None:
    """NumPy's `add.at`: as `x[key] += values`, but a repeated index adds each time. Every run gives the same bits."""
    _at(_core.scatter_add, x, key, values)


def maximum_at(x: Array, key: Any, values: ArrayLike, /) -> None:
    """NumPy's `maximum.at`."""
    _at(_core.scatter_max, x, key, values)


def minimum_at(x: Array, key: Any, values: ArrayLike, /) -> None:
    """NumPy's `minimum.at`."""
    _at(_core.scatter_min, x, key, values)


def fill_diagonal(x: Array, value: ArrayLike, /) -> None:
    """Writes a number, or one for each place, to the diagonal of a matrix."""
    if x.ndim != 2:
        raise ValueError(f"an array of shape {x.shape} is not a matrix")
    places = arange(min(x.shape), device=x.device)
    x[places, places] = value
