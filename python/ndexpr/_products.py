"""Products of vectors, matrices and tensors, and convolutions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _core
from ._core import Array, axes_of, list_of
from ._creation import cast, promoted
from ._elementwise import conj
from ._manipulation import diagonal, flattened, moveaxis, reshape
from ._statistics import sum
from ._types import ArrayLike, DType


def _numeric(product: Callable[..., Array], *operands: ArrayLike) -> Array:
    """A product of `bool` arrays tells whether any term is true."""
    given = promoted(*operands)
    if given[0].dtype == bool:
        return product(*(cast(own, np.float32) for own in given)) != 0
    return product(*given)


def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 @ x2`: the product of matrices or vectors. Any axes before a matrix's are a batch, and broadcast."""
    return _numeric(_core.dot, x1, x2)


def dot(a: ArrayLike, b: ArrayLike, /) -> Array:
    """NumPy's `dot`, which sums over the last axis of `a` and the last but one of `b`."""
    left, right = promoted(a, b)
    if min(left.ndim, right.ndim) == 0:
        return left * right
    return matmul(left, right) if right.ndim <= 2 else tensordot(left, right, (-1, -2))


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: int | Sequence[Any] = 2) -> Array:
    """Sums products over the last so many axes of `x1` and the first of `x2`, or over two lists of axes."""
    left, right = promoted(x1, x2)
    pair = axes if isinstance(axes, Sequence) else (range(-axes, 0), range(axes))
    ours, theirs = (
        axes_of(list_of(own), x.ndim)
        for own, x in zip(pair, (left, right), strict=True)
    )
    left, right = (
        moveaxis(left, ours, range(-len(ours), 0)),
        moveaxis(right, theirs, range(len(theirs))),
    )
    kept = left.ndim - len(ours)
    rows, summed, columns = (
        left.shape[:kept],
        left.shape[kept:],
        right.shape[len(theirs) :],
    )
    if summed != right.shape[: len(theirs)]:
        raise ValueError(
            f"axes of shapes {summed} and {right.shape[: len(theirs)]} can't be summed together"
        )
    m, k, n = map(math.prod, (rows, summed, columns))
    product = matmul(reshape(left, (m, k)), reshape(right, (k, n)))
    return reshape(product, rows + columns, copy=True)[()]


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The sums of `conj(x1) * x2` along an axis. The others broadcast."""
    left, right = (moveaxis(own, axis, -1) for own in promoted(x1, x2))
    if left.shape[-1] != right.shape[-1]:
        raise ValueError(
            f"vectors of lengths {left.shape[-1]} and {right.shape[-1]} have no dot product"
        )
    return sum(conj(left) * right, -1, left.dtype)


def inner(a: ArrayLike, b: ArrayLike, /) -> Array:
    """Sums products over the last axis of each."""
    left, right = promoted(a, b)
    return (
        tensordot(left, right, (-1, -1)) if left.ndim and right.ndim else left * right
    )


def vdot(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The `vecdot` of the flattened arrays."""
    return vecdot(*map(flattened, promoted(a, b)))


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The matrix of the products of each element of `x1` with each of `x2`."""
    left, right = map(flattened, promoted(x1, x2))
    return left[:, None] * right


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The cross product along an axis of length 3."""
    return moveaxis(
        _core.cross(*(moveaxis(own, axis, -1) for own in promoted(x1, x2))), -1, axis
    )


def kron(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The Kronecker product."""
    return _numeric(_core.kron, a, b)


def trace(
    x: ArrayLike,
    /,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DType | None = None,
) -> Array:
    """The sum of a `diagonal`."""
    return sum(diagonal(x, offset, axis1, axis2), -1, dtype)


def einsum(subscripts: str, /, *operands: ArrayLike, optimize: Any = True) -> Array:
    """Sums products as the subscripts say, such as "bij,bjk->bik". It always chooses the order of the products."""
    result = _numeric(lambda *given: _core.einsum(subscripts, given), *operands)
    # If it sums nothing, NumPy's is a view. A write to ours would be lost.
    is_view = len(operands) == 1 and result.ndim == _distinct_axes(
        subscripts, np.ndim(operands[0])
    )
    return result._read_only() if is_view and result.ndim else result


def _distinct_axes(subscripts: str, ndim: int) -> int:
    """How many axes one operand has, if those with one label count once."""
    labels = [own for own in subscripts.partition("->")[0] if own.isalpha()]
    return ndim - len(labels) + len(set(labels))


def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> Array:
    """The convolution of two vectors. The mode is "full", "same" or "valid"."""
    longer, shorter = sorted(promoted(a, v), key=len, reverse=True)
    if longer.ndim != 1 or shorter.ndim != 1:
        raise ValueError("convolve takes vectors; `signal.convolve` takes any arrays")
    return _numeric(
        lambda x, weights: _core.convolve(x, weights, mode), longer, shorter
    )


def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> Array:
    """As `convolve`, with `v` reversed and conjugated."""
    x, weights = promoted(a, v)
    if len(weights) > len(x):
        return conj(correlate(weights, x, mode)[::-1])
    return convolve(x, conj(weights[::-1]), mode)
