"""The variables that a function reads from outside itself. Their values are fixed in its recording."""

import dis
import inspect
from collections.abc import Callable, Iterator
from functools import partial
from types import CellType, CodeType, FunctionType


def _global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
    for own in code.co_consts:
        if isinstance(own, CodeType):
            yield from _global_names(own)


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        # The variable has not been assigned yet.
        return None


class Variables:
    """The global and enclosing variables of a function, and of the functions in those, as they are now."""

    def __init__(self, function: object) -> None:
        self._values: list[tuple[Callable[[], object], object]] = []
        self._add(function, set())

    def _add(self, function: object, seen: set[FunctionType]) -> None:
        if inspect.ismethod(function):
            function = function.__func__
        function = inspect.unwrap(function) if callable(function) else None
        if not isinstance(function, FunctionType) or function in seen:
            return
        if function.__globals__.get("__package__") == __package__:
            return
        seen.add(function)
        names = set(_global_names(function.__code__))
        readers = [partial(function.__globals__.get, name) for name in names]
        readers += [partial(_contents, cell) for cell in function.__closure__ or ()]
        for read in readers:
            self._values.append((read, read()))
            self._add(read(), seen)

    def have_changed(self) -> bool:
        """Whether any has been assigned another object since."""
        return any(read() is not value for read, value in self._values)
