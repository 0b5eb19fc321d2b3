"""Functions that are recorded once, and then replayed with almost no work for the host."""

import functools
import inspect
import operator
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from types import ModuleType, NoneType
from typing import Any

from . import _core
from ._core import Array
from ._types import count_of
from .sparse import csr_array

MAX_RECORDINGS = 64


def _is_constant(leaf: Any) -> bool:
    """By Python's convention, an object that is hashed by its value never changes."""
    hasher: object = type(leaf).__hash__
    if hasher not in (None, object.__hash__):
        return True
    return isinstance(
        leaf, NoneType | type | ModuleType | csr_array
    ) or inspect.isroutine(leaf)


def _outline(tree: Any, arrays: list[Array]) -> Hashable:
    """What is left of nested tuples, lists and dicts once their arrays have gone to `arrays`."""
    if isinstance(tree, Array):
        arrays.append(tree)
        return Array, (tree.shape, tree.dtype, tree.device)
    if isinstance(tree, tuple | list):
        return type(tree), tuple(_outline(own, arrays) for own in tree)
    if isinstance(tree, dict):
        return dict, tuple((key, _outline(own, arrays)) for key, own in tree.items())
    if not _is_constant(tree):
        raise TypeError(
            f"a recorded function can't take or give a {type(tree).__name__}, whose changes it would not see; "
            "use our arrays, constants, and tuples, lists and dicts of those"
        )
    # 1, 1.0 and True are equal, as are the two zeros, but they record different work.
    return None, (tree, repr(tree))


def _filled(outline: Any, arrays: Iterator[Array]) -> Any:
    """The inverse of `_outline`."""
    kind, parts = outline
    if kind is Array:
        return next(arrays)
    if kind is None:
        return parts[0]
    if kind is dict:
        return {key: _filled(own, arrays) for key, own in parts}
    return getattr(kind, "_make", kind)(_filled(own, arrays) for own in parts)


@dataclass
class _Body:
    """The function for one outline of its arguments, from a list of arrays to a list. It notes what it sees."""

    function: Callable[..., Any]
    arguments: Hashable
    are_scalars: tuple[bool, ...]
    is_turn: bool
    result: Hashable = None
    written: tuple[int, ...] = ()
    """The indices of the arguments that the function writes to. A call gives their new values first."""

    def __call__(self, given: list[Array]) -> list[Array]:
        arrays = [
            own if is_scalar else own._as_array()
            for own, is_scalar in zip(given, self.are_scalars)
        ]
        args, kwargs = _filled(self.arguments, iter(arrays))
        results: list[Array] = []
        self.result = _outline(self.function(*args, **kwargs), results)
        if self.is_turn:
            if self.result != _outline(_filled(self.arguments, iter(arrays))[0][0], []):
                raise ValueError(
                    "a repeated function must return a state like its argument, with the same shapes and types; "
                    "a number that changes belongs in an array"
                )
            return results
        after: list[Array] = []
        if _outline((args, kwargs), after) != self.arguments or any(
            map(operator.is_not, arrays, after)
        ):
            raise ValueError(
                "a recorded function can't change a list or a dict that it is given; return a new one"
            )
        self.written = tuple(
            index for index, own in enumerate(arrays) if own._version > 0
        )
        return [*(arrays[index] for index in self.written), *results]


class Recorded:
    """A function that runs once for each set of shapes, types and other arguments, and is then replayed.

    It runs on arrays that have no elements yet, so it can't read one that depends on its arguments. It is recorded
    again after a write to any other array that it reads, and may not write to one itself. But the Python objects that it reads are fixed from then on.
    A number that changes between calls belongs in an array of no axes.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._recordings: dict[Hashable, tuple[_Body, _core.Recording]] = {}

    def _recording_for(
        self, arguments: Hashable, arrays: list[Array], is_turn: bool
    ) -> tuple[_Body, _core.Recording]:
        """The dict has the least recently used first."""
        key = arguments, tuple([own._is_scalar for own in arrays]), is_turn
        own = self._recordings.pop(key, None)
        if own is None or own[1].is_stale():
            body = _Body(self._function, *key)
            own = body, _core.Recording(body)
        self._recordings[key] = own
        if len(self._recordings) > MAX_RECORDINGS:
            self._recordings.pop(next(iter(self._recordings)), None)
        return own

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """What the function gives. Its writes to its arguments take effect too."""
        arrays: list[Array] = []
        body, recording = self._recording_for(
            _outline((args, kwargs), arrays), arrays, False
        )
        results = iter(recording.call(arrays))
        for target in (arrays[index] for index in body.written):
            if sum(map(target._shares_storage, arrays)) > 1 or recording.captures(
                target
            ):
                raise ValueError(
                    "a recorded function can't write to an argument that shares its elements with another array that it reads"
                )
        for index in body.written:
            arrays[index][...] = next(results)
        return _filled(body.result, results)

    def repeat(self, state: Any, turns: int) -> Any:
        """The state after so many calls, each on the result of the last. The arrays that are passed keep their values."""
        return self._repeat(state, turns, None)[0]

    def repeat_until(
        self, state: Any, most: int, condition: Callable[[Any], Array]
    ) -> tuple[Any, int]:
        """As `repeat`, but it stops after the first turn whose state meets the condition. It gives the turns too."""
        return self._repeat(state, most, condition)

    def _repeat(
        self, state: Any, turns: int, condition: Callable[[Any], Array] | None
    ) -> tuple[Any, int]:
        arrays: list[Array] = []
        outline = _outline(state, arrays)
        _, recording = self._recording_for(_outline(((state,), {}), []), arrays, True)

        def is_done(own: list[Array]) -> list[Array]:
            assert condition is not None
            return [condition(_filled(outline, iter(own))).astype(bool)]

        results, done = recording.repeat(
            arrays, count_of(turns, "turns"), is_done if condition else None
        )
        return _filled(outline, iter(results)), done


def record(function: Callable[..., Any]) -> Recorded:
    """A decorator that makes a function of arrays `Recorded`. Loops over small arrays then run several times as fast."""
    return Recorded(function)
