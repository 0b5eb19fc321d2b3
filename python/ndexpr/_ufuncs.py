"""What happens when one of NumPy's element-wise functions, or an operator of its arrays, is given one of ours."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _elementwise
from ._core import Array
from ._products import matmul

OPERATORS: dict[np.ufunc, Callable[..., Array]] = {
    np.matmul: matmul,
    **{
        getattr(np, name): getattr(_elementwise, name)
        for name in [
            "add",
            "subtract",
            "multiply",
            "divide",
            "floor_divide",
            "remainder",
            "pow",
            "bitwise_and",
            "bitwise_or",
            "bitwise_xor",
            "bitwise_left_shift",
            "bitwise_right_shift",
            "equal",
            "not_equal",
            "less",
            "less_equal",
            "greater",
            "greater_equal",
        ]
    },
}


def _on_host(operand: Any) -> Any:
    return np.asarray(operand) if isinstance(operand, Array) else operand


def call(_: Array, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """An operator is ours, unless it assigns or we lack its types. NumPy computes anything else from our elements."""
    if ufunc in OPERATORS and method == "__call__" and not options:
        with contextlib.suppress(TypeError):
            return OPERATORS[ufunc](*inputs)
    targets = inputs[:1] if method == "at" else options.get("out", ())
    if any(isinstance(own, Array) for own in targets):
        raise TypeError(
            f"NumPy's {ufunc.__name__} can't write to our arrays; use an assignment, or `add_at` and its kin"
        )
    options = {name: _on_host(own) for name, own in options.items()}
    return getattr(ufunc, method)(*map(_on_host, inputs), **options)
