"""Factorisations, solvers and norms. The last two axes are a matrix, and any before them are a batch.

A matrix that has no factor or solution raises NumPy's `LinAlgError`, which names its place in the batch.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from . import _core, _manipulation, _products
from ._core import Array, axes_of
from ._creation import asarray, cast, eye, inexact, promoted
from ._elementwise import conj, where
from ._manipulation import broadcast_to, concat, matrix_transpose, pad
from ._products import cross, matmul, outer, tensordot, vecdot
from ._statistics import count_nonzero, reduced
from ._types import ArrayLike, Axes, DType, finfo

__all__ = [
    "LinAlgError",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "lu",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


class EigResult(NamedTuple):
    """What `eig` gives."""

    eigenvalues: Array
    eigenvectors: Array


class EighResult(NamedTuple):
    """What `eigh` gives."""

    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    """What `qr` gives."""

    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    """What `slogdet` gives."""

    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    """What `svd` gives."""

    U: Array
    S: Array
    Vh: Array


def _square(x: ArrayLike) -> Array:
    own = asarray(x)
    if own.ndim < 2 or own.shape[-1] != own.shape[-2]:
        raise LinAlgError(f"the matrices of shape {own.shape} are not square")
    return own


def _adjoint(x: Array) -> Array:
    return conj(x.mT)


def _completed(q: Array) -> Array:
    """Adds columns to orthonormal ones until the matrix is square."""
    rows, columns = q.shape[-2:]
    if rows == columns:
        return q
    whole, _ = _core.qr(pad(q, [(0, 0)] * (q.ndim - 1) + [(0, rows - columns)]))
    return concat([q, whole[..., columns:]], -1)


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Array:
    """The lower factor of a positive definite matrix, from its lower triangle; or the upper from its upper."""
    own = inexact(_square(x))
    return _adjoint(_core.cholesky(_adjoint(own))) if upper else _core.cholesky(own)


def solve(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The `x` for which `x1 @ x` is `x2`. An `x2` with one axis is a vector, and any other is a matrix."""
    matrix, sides = map(inexact, promoted(x1, x2))
    return _core.solve(_square(matrix), sides)


def solve_triangular(a: ArrayLike, b: ArrayLike, /, *, lower: bool = False) -> Array:
    """As `solve`, but it reads only one triangle of `a`."""
    matrix, sides = map(inexact, promoted(a, b))
    return _core.solve_triangular(_square(matrix), sides, lower)


def lu(a: ArrayLike, /) -> tuple[Array, Array, Array]:
    """The `order`, `l` and `u` of a square matrix. Row `i` of `l @ u` is its row `order[i]`."""
    return _core.lu(inexact(_square(a)))


def inv(x: ArrayLike, /) -> Array:
    """The inverse."""
    return _core.inv(inexact(_square(x)))


def det(x: ArrayLike, /) -> Array:
    """The determinant."""
    return _core.det(inexact(_square(x)))


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its modulus."""
    return SlogdetResult(*_core.slogdet(inexact(_square(x))))


def qr(x: ArrayLike, /, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Orthonormal columns `Q`, and an upper triangular `R`. A complete `Q` is square."""
    if mode not in ("reduced", "complete"):
        raise ValueError(f"the mode is 'reduced' or 'complete', and not {mode!r}")
    q, r = _core.qr(inexact(x))
    if mode == "reduced":
        return QRResult(q, r)
    return QRResult(
        _completed(q),
        pad(r, [(0, 0)] * (r.ndim - 2) + [(0, q.shape[-2] - r.shape[-2]), (0, 0)]),
    )


def eig(x: ArrayLike, /) -> EigResult:
    """The eigenvalues of a square matrix in no set order, and its eigenvectors as columns. Both are always complex."""
    return EigResult(*_core.eig(inexact(_square(x))))


def eigvals(x: ArrayLike, /) -> Array:
    """The eigenvalues that `eig` gives."""
    return _core.eigvals(inexact(_square(x)))


def eigh(x: ArrayLike, /) -> EighResult:
    """The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns, from its lower triangle."""
    return EighResult(*_core.eigh(inexact(_square(x))))


def eigvalsh(x: ArrayLike, /) -> Array:
    """The eigenvalues that `eigh` gives."""
    return _core.eigvalsh(inexact(_square(x)))


def svd(x: ArrayLike, /, full_matrices: bool = True) -> SVDResult:
    """The singular vectors, and the descending singular values. With `full_matrices`, `U` and `Vh` are square."""
    u, values, vh = _core.svd(inexact(x))
    return (
        SVDResult(_completed(u), values, _completed(vh.mT).mT)
        if full_matrices
        else SVDResult(u, values, vh)
    )


def svdvals(x: ArrayLike, /) -> Array:
    """The singular values that `svd` gives."""
    return _core.svdvals(inexact(x))


def _is_significant(x: Array, values: Array, rtol: ArrayLike) -> Array:
    """Whether each singular value is above `rtol` times the largest. By default that is the longer side times ε."""
    share = max(x.shape[-2:]) * finfo(values).eps if rtol is None else rtol
    return values > values[..., :1] * cast(share, values.dtype, x.device)[..., None]


def matrix_rank(x: ArrayLike, /, *, rtol: ArrayLike = None) -> Array:
    """How many singular values are above `rtol` times the largest."""
    own = inexact(x)
    return count_nonzero(_is_significant(own, svdvals(own), rtol), -1)


def _inverse_factors(x: Array, rtol: ArrayLike) -> tuple[Array, Array, Array, Array]:
    """The two factors of the pseudo-inverse, the singular values, and which of them count."""
    u, values, vh = _core.svd(x)
    counts = _is_significant(x, values, rtol)
    return (
        _adjoint(vh) * where(counts, 1 / values, 0)[..., None, :],
        _adjoint(u),
        values,
        counts,
    )


def pinv(x: ArrayLike, /, *, rtol: ArrayLike = None) -> Array:
    """The pseudo-inverse. Singular values up to `rtol` times the largest count as zero."""
    left, right, _, _ = _inverse_factors(inexact(x), rtol)
    return left @ right


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[Array, Array, Array, Array]:
    """NumPy's four results for one matrix: the least-squares solution, its squared residuals, the rank and the singular values."""
    matrix, sides = map(inexact, promoted(a, b))
    rows, columns = matrix.shape
    if rcond is not None and rcond < 0:
        rcond = finfo(matrix).eps
    left, right, values, counts = _inverse_factors(matrix, rcond)
    x, rank = left @ (right @ sides), count_nonzero(counts)
    squares = (abs(sides - matrix @ x) ** 2).sum(0).reshape(-1)
    return (
        x,
        squares if rows > columns and rank == columns else squares[:0],
        rank,
        values,
    )


def matrix_power(x: ArrayLike, n: int, /) -> Array:
    """The product of `n` copies of a square matrix, or of its inverse if `n` is negative."""
    square = _square(x) if n >= 0 else inv(x)
    if n == 0:
        return broadcast_to(
            eye(square.shape[-1], dtype=square.dtype, device=square.device),
            square.shape,
        ).copy()
    result = square.copy()
    for bit in bin(abs(n))[3:]:
        result = result @ result @ square if bit == "1" else result @ result
    return result


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """A read-only view of the diagonal that is `offset` above the main one, in the last two axes."""
    return _manipulation.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DType | None = None) -> Array:
    """The sum of a `diagonal`."""
    return _products.trace(x, offset, -2, -1, dtype)


def _extreme(
    sizes: Array, is_greatest: bool, axis: Axes, keepdims: bool = False
) -> Array:
    """The greatest or the least of some sizes. With none, it is 0."""
    if sizes.size == 0:
        return sizes.sum(axis, keepdims=keepdims)
    return reduced(_core.max if is_greatest else _core.min, sizes, axis, keepdims)


def vector_norm(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """The norm of this order over these axes. That of order 2 overflows only if its result does."""
    sizes = abs(inexact(x))
    if ord == 2:
        return reduced(_core.norm, sizes, axis, keepdims)
    if math.isinf(ord):
        return _extreme(sizes, ord > 0, axis, keepdims)
    if ord == 0:
        return cast(count_nonzero(sizes, axis, keepdims=keepdims), sizes.dtype)
    return (sizes ** float(ord)).sum(axis, keepdims=keepdims) ** (1 / float(ord))


def matrix_norm(
    x: ArrayLike, /, *, keepdims: bool = False, ord: float | str = "fro"
) -> Array:
    """The norm of each matrix. The order is "fro", "nuc", or one of 1, 2 and infinity, with either sign."""
    own = inexact(x)
    if ord == "fro":
        result = vector_norm(own, axis=(-2, -1))
    elif ord == "nuc":
        result = svdvals(own).sum(-1)
    elif isinstance(ord, str) or abs(ord) not in (1, 2, np.inf):
        raise ValueError(f"a matrix has no norm of order {ord!r}")
    else:
        sizes = (
            svdvals(own) if abs(ord) == 2 else abs(own).sum(-2 if abs(ord) == 1 else -1)
        )
        result = _extreme(sizes, ord > 0, -1)
    return result[..., None, None] if keepdims else result


def norm(
    x: ArrayLike,
    ord: float | str | None = None,
    axis: Axes = None,
    keepdims: bool = False,
) -> Array:
    """NumPy's `norm`: that of a vector over one axis, or of a matrix over two. By default it is the root of all squares."""
    own = asarray(x)
    axes = axes_of(axis, own.ndim)
    if ord is None or len(axes) == 1:
        return vector_norm(
            own, axis=axes, keepdims=keepdims, ord=float(2 if ord is None else ord)
        )
    result = matrix_norm(_manipulation.moveaxis(own, axes, (-2, -1)), ord=ord)
    return _manipulation.expand_dims(result, axes) if keepdims else result
