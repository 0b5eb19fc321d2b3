"""Takes the arrays out of nested tuples, lists and dicts, and puts others in their places."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from functools import partial
from types import EllipsisType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any

import numpy as np

from ._core import Array
from .sparse import csr_array

CONSTANTS = (
    NoneType,
    EllipsisType,
    ModuleType,
    type,
    FunctionType,
    partial,
    np.ufunc,
    csr_array,
)


def _is_constant(leaf: Any) -> bool:
    """By Python's convention, an object that is hashed by its value never changes."""
    if isinstance(leaf, MethodType):
        return _is_constant(leaf.__self__)
    hasher: object = type(leaf).__hash__
    is_function = hasattr(leaf, "__wrapped__")
    return (
        hasher not in (None, object.__hash__)
        or isinstance(leaf, CONSTANTS)
        or is_function
    )


def outline_of(tree: Any, arrays: list[Array]) -> Hashable:
    """What is left of nested tuples, lists and dicts once their arrays have gone to `arrays`."""
    if isinstance(tree, Array):
        arrays.append(tree)
        return Array, (tree.shape, tree.dtype, tree.device)
    kind: Any = type(tree)
    if isinstance(tree, tuple | list) or kind in (dict, OrderedDict):
        parts = tree.items() if isinstance(tree, dict) else tree
        return kind, tuple(outline_of(own, arrays) for own in parts)
    if not _is_constant(tree):
        raise TypeError(
            f"a recorded function can't take or give a {type(tree).__name__}, whose changes it would not see; "
            "use our arrays, constants, and tuples, lists and dicts of those"
        )
    # 1, 1.0 and True are equal, as are the two zeros, but they record different work.
    return None, (tree, repr(tree))


def filled(outline: Any, arrays: Iterator[Array]) -> Any:
    """The inverse of `outline_of`."""
    kind, parts = outline
    if kind is Array:
        return next(arrays)
    if kind is None:
        return parts[0]
    return getattr(kind, "_make", kind)(filled(own, arrays) for own in parts)
