"""Sparse matrices, whose products fuse with the work around them."""

from typing import Any

from . import _core
from ._core import Array
from ._creation import asarray, cast, inexact, operand, zeros
from ._indexing import add_at
from ._manipulation import indices_of
from ._types import ArrayLike, DeviceLike, result_type

__all__ = ["csr_array"]


class csr_array:
    """A matrix of floats or complex numbers in compressed rows. It never changes.

    As in SciPy, it is made from `(data, (rows, columns))` or `(data, indices, indptr)`, with a `shape`; or else from
    one of SciPy's own. Repeated entries add up.
    """

    def __init__(
        self,
        source: Any,
        shape: tuple[int, int] | None = None,
        *,
        device: DeviceLike = None,
    ) -> None:
        if hasattr(source, "tocsr"):
            source = source.tocsr()
            source, shape = (source.data, source.indices, source.indptr), source.shape
        if shape is None:
            raise ValueError("a sparse matrix needs a shape")
        are_triplets = len(source) == 2
        if are_triplets:
            data, (rows, columns) = source
        else:
            data, columns, rows = source
        data = inexact(asarray(data, device=device))
        rows, columns = indices_of(rows, data), indices_of(columns, data)
        self.shape, self.dtype, self.device = shape, data.dtype, data.device
        self._matrix = _core.Csr(shape, rows, columns, data, are_triplets)

    @property
    def T(self) -> "csr_array":
        """The transpose, as a new matrix."""
        data, rows, columns = self._matrix.triplets()
        return csr_array((data, (columns, rows)), self.shape[::-1])

    def toarray(self) -> Array:
        """The same matrix, with its zeros."""
        data, rows, columns = self._matrix.triplets()
        dense = zeros(self.shape, self.dtype, device=self.device)
        add_at(dense, (rows, columns), data)
        return dense

    def __matmul__(self, x: ArrayLike) -> Array:
        own = operand(x, self.device)
        if result_type(own, self.dtype) != self.dtype:
            raise TypeError(
                f"a sparse matrix of {self.dtype} can't multiply an array of {own.dtype}; convert one"
            )
        return self._matrix.dot(cast(own, self.dtype))

    def __reduce__(self) -> tuple[Any, ...]:
        data, rows, columns = self._matrix.triplets()
        return csr_array, ((data, (rows, columns)), self.shape)

    def __repr__(self) -> str:
        return (
            f"csr_array(shape={self.shape}, dtype={self.dtype}, device='{self.device}')"
        )
