"""Functions that are recorded once, and then replayed with almost no work for the host."""

import functools
import operator
from collections.abc import Callable, Hashable
from types import MethodType
from typing import Any, NamedTuple

from . import _core
from ._core import Array
from ._creation import cast
from ._outlines import filled, outline_of
from ._types import count_of
from ._variables import Variables

MAX_RECORDINGS = 64


class _Signature(NamedTuple):
    """What a recording is made for."""

    arguments: Hashable
    """The outline of the state if it `is_turn`, and otherwise of the positional and keyword arguments."""
    are_scalars: tuple[bool, ...]
    is_turn: bool


class _Body:
    """The function for one signature, from a list of arrays to a list. It notes what it sees."""

    def __init__(self, function: Callable[..., Any], signature: _Signature) -> None:
        self._function, self._signature = function, signature
        self.variables = Variables(None)
        self.result: Hashable = None
        # The indices of the arguments that the function writes to. A call gives their new values first.
        self.written: list[int] = []

    def __call__(self, given: list[Array]) -> list[Array]:
        pairs = zip(given, self._signature.are_scalars)
        arrays = [own if is_scalar else own._as_array() for own, is_scalar in pairs]
        results = self._turn(arrays) if self._signature.is_turn else self._call(arrays)
        self.variables = Variables(self._function)
        return results

    def _turn(self, arrays: list[Array]) -> list[Array]:
        state = self._signature.arguments
        results: list[Array] = []
        if outline_of(self._function(filled(state, iter(arrays))), results) != state:
            raise ValueError(
                "a repeated function must return a state like its argument, with the same shapes and types; "
                "a number that changes belongs in an array"
            )
        return results

    def _call(self, arrays: list[Array]) -> list[Array]:
        args, kwargs = filled(self._signature.arguments, iter(arrays))
        results: list[Array] = []
        self.result = outline_of(self._function(*args, **kwargs), results)
        after: list[Array] = []
        is_alike = outline_of((args, kwargs), after) == self._signature.arguments
        if not is_alike or any(map(operator.is_not, arrays, after)):
            raise ValueError(
                "a recorded function can't change a list or a dict that it is given; return a new one"
            )
        self.written = [index for index, own in enumerate(arrays) if own._version > 0]
        return [*(arrays[index] for index in self.written), *results]


class Recorded:
    """A function that runs once for each set of shapes, types and other arguments, and is then replayed.

    It runs on arrays that have no elements yet, so it can't read one that depends on its arguments. It is recorded
    again after a write to any other array that it reads, or an assignment to a variable that it reads. But the
    attributes and items of other objects are fixed. A number that changes between calls belongs in an array of no axes.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._recordings: dict[_Signature, tuple[_Body, _core.Recording]] = {}

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def _recording_for(
        self, arguments: Hashable, arrays: list[Array], is_turn: bool
    ) -> tuple[_Body, _core.Recording]:
        """The dict has the least recently used first."""
        signature = _Signature(
            arguments, tuple([own._is_scalar for own in arrays]), is_turn
        )
        body, recording = self._recordings.pop(signature, (None, None))
        if (
            not body
            or not recording
            or body.variables.have_changed()
            or recording.is_stale()
        ):
            body = _Body(self._function, signature)
            recording = _core.Recording(body)
        self._recordings[signature] = body, recording
        if len(self._recordings) > MAX_RECORDINGS:
            self._recordings.pop(next(iter(self._recordings)), None)
        return body, recording

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """What the function gives. Its writes to its arguments take effect too."""
        arrays: list[Array] = []
        outline = outline_of((args, kwargs), arrays)
        body, recording = self._recording_for(outline, arrays, is_turn=False)
        results = iter(recording.call(arrays))
        targets = [arrays[index] for index in body.written]
        for own in targets:
            if sum(map(own._shares_storage, arrays)) > 1 or recording.captures(own):
                raise ValueError(
                    "a recorded function can't write to an argument that shares its elements with another array that it reads"
                )
        for own in targets:
            own[...] = next(results)
        return filled(body.result, results)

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
        outline = outline_of(state, arrays)
        _, recording = self._recording_for(outline, arrays, is_turn=True)

        def is_done(own: list[Array]) -> list[Array]:
            assert condition is not None
            return [cast(condition(filled(outline, iter(own))), bool, own[0].device)]

        results, done = recording.repeat(
            arrays, count_of(turns, "turns"), is_done if condition else None
        )
        return filled(outline, iter(results)), done


def record(function: Callable[..., Any]) -> Recorded:
    """A decorator that makes a function of arrays `Recorded`. Loops over small arrays then run several times as fast."""
    return Recorded(function)
