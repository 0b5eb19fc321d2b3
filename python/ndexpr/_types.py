"""Element types, devices, and the checks of arguments that many functions share."""

import builtins
import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np

from . import _core
from ._core import Array, Device, list_of

DType: TypeAlias = Any
"""Whatever `numpy.dtype` takes."""
Number: TypeAlias = builtins.bool | int | float | complex
ArrayLike: TypeAlias = Any
"""An array, or whatever `asarray` takes."""
Shape: TypeAlias = int | Sequence[int]
Axes: TypeAlias = int | Sequence[int] | None
DeviceLike: TypeAlias = Device | str | None

NUMBERS = (bool, int, float, complex)
SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
COMPLEX = ["complex64", "complex128"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
KINDS = {
    "bool": ["bool"],
    "signed integer": SIGNED,
    "unsigned integer": UNSIGNED,
    "integral": SIGNED + UNSIGNED,
    "real floating": FLOATS,
    "complex floating": COMPLEX,
    "numeric": SIGNED + UNSIGNED + FLOATS + COMPLEX,
}


class OutOfRangeError(IndexError, ValueError):
    """An axis or an index that an array lacks. NumPy raises either of its bases."""


class FloatLimits(NamedTuple):
    """What `finfo` gives."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    tiny: float
    dtype: DType


@functools.cache
def default_device() -> Device:
    """The best device present, or the one that the variable `NDEXPR_DEVICE` names."""
    return Device()


def device_of(device: DeviceLike, otherwise: Device | None = None) -> Device:
    if device is None:
        return otherwise or default_device()
    return device if isinstance(device, Device) else Device(device)


def shape_of(shape: Shape) -> list[int]:
    lengths = list_of(shape)
    if min(lengths, default=0) < 0:
        raise ValueError(f"shape {tuple(lengths)} has a negative length")
    return lengths


def count_of(number: int, name: str) -> int:
    if operator.index(number) < 0:
        raise ValueError(f"`{name}` is negative: {number}")
    return operator.index(number)


def dtype_of(x: Array | DType) -> np.dtype[Any]:
    return x.dtype if isinstance(x, Array) else np.dtype(x)


def is_complex(x: Array) -> bool:
    return x.dtype.kind == "c"


def is_inexact(x: Array) -> bool:
    return x.dtype.kind not in "biu"


def result_type(*arrays_and_dtypes: Array | Number | DType) -> DType:
    """The type in which these arrays, types and Python numbers meet."""
    if not arrays_and_dtypes:
        raise ValueError("result_type needs an array or a type")
    numbers: list[Any] = [own for own in arrays_and_dtypes if type(own) in NUMBERS]
    others = [own for own in arrays_and_dtypes if type(own) not in NUMBERS]
    dtypes = [
        own if isinstance(own, type) else getattr(own, "dtype", own) for own in others
    ]
    return _core.result_type(dtypes, numbers)


def can_cast(from_: Array | DType, to: DType, /) -> bool:
    """Whether promotion takes the first type to the second."""
    return bool(result_type(from_, to) == np.dtype(to))


def finfo(type: Array | DType, /) -> FloatLimits:
    """The limits of a float type, or of a complex type's parts."""
    own = ml_dtypes.finfo(dtype_of(type))  # type: ignore[no-untyped-call]
    eps, most, least, tiny = map(
        float, (own.eps, own.max, own.min, own.smallest_normal)
    )
    return FloatLimits(own.bits, eps, most, least, tiny, tiny, own.dtype)


def iinfo(type: Array | DType, /) -> np.iinfo[Any]:
    """The limits of an integer type."""
    return np.iinfo(dtype_of(type))


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Whether a type is this one or of this kind, such as "integral", or is any of a tuple of those."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, own) for own in kind)
    if not isinstance(kind, str):
        return bool(np.dtype(dtype) == np.dtype(kind))
    if kind not in KINDS:
        raise ValueError(f"{kind!r} is not one of {list(KINDS)}")
    return np.dtype(dtype).name in KINDS[kind]


class Info:
    """What `__array_namespace_info__` gives."""

    def capabilities(self) -> dict[str, bool | int]:
        """Which optional parts of the standard are there."""
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": 16,
        }

    def default_device(self) -> Device:
        """Where arrays are made, unless a device is named."""
        return default_device()

    def devices(self) -> tuple[Device, ...]:
        """Every device present."""
        return tuple(Device.all())

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        """They are NumPy's, on every device."""
        names = {
            "real floating": "float64",
            "complex floating": "complex128",
            "integral": "int64",
            "indexing": "int64",
        }
        return {kind: np.dtype(name) for kind, name in names.items()}

    def dtypes(
        self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's types of this kind, by name."""
        names = ["bool", *SIGNED, *UNSIGNED, "float32", "float64", *COMPLEX]
        return {
            own: np.dtype(own)
            for own in names
            if kind is None or isdtype(np.dtype(own), kind)
        }
