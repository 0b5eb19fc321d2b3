"""The methods of `Array`. The class is compiled, and `add_methods` adds these to it."""

import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import (
    _creation,
    _dlpack,
    _elementwise,
    _manipulation,
    _products,
    _scans,
    _searching,
    _statistics,
    _ufuncs,
)
from ._core import Array, Device, Function
from ._creation import asarray, astype, from_host, promoted, to_host
from ._types import DeviceLike

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
ASSIGNING_OPERATORS = {
    "iadd": "add",
    "isub": "subtract",
    "imul": "multiply",
    "itruediv": "divide",
    "ifloordiv": "floor_divide",
    "imod": "remainder",
    "ipow": "pow",
    "iand": "bitwise_and",
    "ior": "bitwise_or",
    "ixor": "bitwise_xor",
    "ilshift": "bitwise_left_shift",
    "irshift": "bitwise_right_shift",
}
FUNCTIONS = {
    _creation: "astype",
    _elementwise: "clip conj round",
    _manipulation: "diagonal ravel repeat squeeze swapaxes take",
    _products: "dot trace",
    _searching: "argsort nonzero searchsorted",
    _scans: "cumprod cumsum",
    _statistics: "all any argmax argmin max mean min prod std sum var",
}


def _assigning(name: str) -> Callable[[Array, Any], Any]:
    function = Function(name)
    return lambda self, other, /: self._update(function, other)


def _product(left: Any, right: Any) -> Any:
    """The operator `@`. An operand that is nothing like an array, such as a sparse matrix, gets to try its own."""
    try:
        operands = promoted(left, right)
    except TypeError:
        return NotImplemented
    return _products.matmul(*operands)


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy's own functions call such methods, and pass `None` for what they were not given."""

    def method(self: Array, /, *args: Any, **kwargs: Any) -> Any:
        given = {
            name: own
            for name, own in kwargs.items()
            if own is not None or name not in ("out", "dtype")
        }
        return function(self, *args, **given)

    method.__name__, method.__doc__ = function.__name__, function.__doc__
    return method


def _text(x: Array, **options: Any) -> str:
    """NumPy's text for the elements. Only those that it would show are computed and copied."""
    settings = np.get_printoptions()
    if x.size <= settings["threshold"]:
        return np.array2string(to_host(x), **options)
    edge = settings["edgeitems"]
    for axis, length in enumerate(x.shape):
        if length > 2 * edge + 1:
            ends = (
                x[_manipulation.along(axis, own)]
                for own in (slice(edge + 1), slice(length - edge, None))
            )
            x = _manipulation.concat(list(ends), axis)
    return np.array2string(to_host(x), threshold=0, **options)


def _assign_real(x: Array, value: Any) -> None:
    _elementwise.real(x)[...] = value


def _assign_imag(x: Array, value: Any) -> None:
    _elementwise.imag(x)[...] = value


def _number(x: Array) -> Any:
    if x.ndim:
        raise TypeError(
            f"only an array with no axes is a number, and this has shape {x.shape}; use `item`"
        )
    return to_host(x).item()


# mypy sees `Array` in its stub, and takes the type of each `self` below for a mistake.
# mypy: disable-error-code="misc"
class Methods:
    __hash__ = None  # type: ignore[assignment]
    __dlpack__ = _dlpack.to_dlpack
    __dlpack_device__ = _dlpack.device_pair
    __array_ufunc__ = _ufuncs.call
    __matmul__ = _product
    T = property(_manipulation.permute_dims, doc="A view with the axes reversed.")
    mT = property(_manipulation.matrix_transpose)
    real = property(_elementwise.real, _assign_real)
    imag = property(_elementwise.imag, _assign_imag)
    itemsize = property(
        lambda self: self.dtype.itemsize, doc="The bytes in one element."
    )
    nbytes = property(
        lambda self: self.size * self.itemsize, doc="The bytes in all elements."
    )

    def __array_namespace__(self: Array, /, *, api_version: str | None = None) -> Any:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"{api_version!r} is not one of {API_VERSIONS}")
        return sys.modules["ndexpr"]

    def __array__(
        self: Array, dtype: Any = None, copy: bool | None = None
    ) -> np.ndarray[Any, Any]:
        # NumPy takes no `bfloat16` by DLPack, and a scalar must not change.
        can_share = self.dtype.kind != "V" and not self._is_scalar
        if not copy and can_share and self.device == Device("cpu"):
            return np.asarray(np.from_dlpack(self), dtype, copy=copy)
        if copy is False:
            raise ValueError("this array can go to NumPy only as a copy")
        return np.asarray(to_host(self), dtype)

    def __rmatmul__(self: Array, other: Any, /) -> Any:
        return _product(other, self)

    def __imatmul__(self: Array, other: Any, /) -> Array:
        product = self @ other
        if product.shape != self.shape:
            raise ValueError(
                f"matmul: a result of shape {product.shape} can't be stored in shape {self.shape}"
            )
        if not np.can_cast(product.dtype, self.dtype, "same_kind"):
            raise TypeError(
                f"matmul: a result of {product.dtype} can't be stored in an array of {self.dtype}"
            )
        self[...] = product
        return self

    def __divmod__(self: Array, other: Any, /) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self: Array, other: Any, /) -> tuple[Array, Array]:
        return other // self, other % self

    def __round__(self: Array, ndigits: int | None = None, /) -> Any:
        return round(_number(self)) if ndigits is None else self.round(ndigits)

    def __bool__(self: Array, /) -> bool:
        if self.size != 1:
            raise ValueError(
                f"an array of {self.size} elements is neither true nor false; use `any` or `all`"
            )
        return bool(self.item())

    def __int__(self: Array, /) -> int:
        return int(_number(self))

    def __float__(self: Array, /) -> float:
        return float(_number(self))

    def __complex__(self: Array, /) -> complex:
        return complex(_number(self))

    def __index__(self: Array, /) -> int:
        if self.dtype.kind not in "iu":
            raise TypeError(f"an array of {self.dtype} is not an integer")
        return operator.index(_number(self))

    def __len__(self: Array) -> int:
        if self.ndim == 0:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self: Array) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    def __contains__(self: Array, value: Any) -> bool:
        return bool((self == value).any())

    def __str__(self: Array) -> str:
        return _text(self) if self.ndim else str(to_host(self))

    def __repr__(self: Array) -> str:
        return f"Array({_text(self, separator=', ', prefix='Array(')}, dtype={self.dtype}, device='{self.device}')"

    def __format__(self: Array, spec: str) -> str:
        return format(_number(self), spec) if spec else str(self)

    def __reduce__(self: Array) -> tuple[Any, ...]:
        if self._is_scalar:
            return operator.getitem, (asarray(self), ())
        return from_host, (to_host(self), None, self.device)

    def __copy__(self: Array) -> Array:
        return self.copy()

    def __deepcopy__(self: Array, memo: Any) -> Array:
        return self.copy()

    def copy(self: Array) -> Array:
        """As the function, but a scalar gives a scalar."""
        return self._copy(self.dtype)

    def item(self: Array) -> Any:
        """The only element, as a Python number."""
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} is not one number")
        return to_host(self).item()

    def tolist(self: Array) -> Any:
        """The elements, as nested lists of Python numbers."""
        return to_host(self).tolist()

    def to_device(self: Array, device: DeviceLike, /, *, stream: None = None) -> Array:
        """The array on another device, by way of the host."""
        if stream is not None:
            raise ValueError("to_device takes no stream")
        return astype(self, self.dtype, copy=False, device=device)

    def reshape(
        self: Array, *shape: Any, order: str = "C", copy: bool | None = None
    ) -> Array:
        """As the function, with a shape or with its lengths."""
        if order != "C":
            raise ValueError("arrays are reshaped only in row-major order")
        return _manipulation.reshape(
            self, shape[0] if len(shape) == 1 else shape, copy=copy
        )

    def transpose(self: Array, *axes: Any) -> Array:
        """As `permute_dims`."""
        return _manipulation.permute_dims(
            self, axes[0] if len(axes) == 1 else axes or None
        )

    def flatten(self: Array) -> Array:
        """A copy, as a vector."""
        return _manipulation.reshape(self, -1, copy=True)

    def fill(self: Array, value: Any) -> None:
        """Writes one number to every element."""
        self[...] = value

    def sort(self: Array, axis: int = -1) -> None:
        """Sorts the array itself."""
        self[...] = _searching.sort(self, axis)


def add_methods() -> None:
    members = {
        name: own
        for name, own in vars(Methods).items()
        if name not in ("__module__", "__dict__", "__weakref__", "__doc__")
    }
    for symbol, name in ASSIGNING_OPERATORS.items():
        members[f"__{symbol}__"] = _assigning(name)
    for module, names in FUNCTIONS.items():
        members.update((name, _method(getattr(module, name))) for name in names.split())
    for name, own in members.items():
        setattr(Array, name, own)
