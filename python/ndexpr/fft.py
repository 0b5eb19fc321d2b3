"""Fourier transforms of any length, with NumPy's names; and SciPy's cosine and sine transforms.

`n` and `s` cut the input to those lengths, or pad it with zeros. `norm` says which direction is scaled: "backward",
"forward", or "ortho" for both alike.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from . import _core
from ._core import Array, axes_of, axis_of
from ._creation import arange, asarray, cast, inexact
from ._elementwise import conj, where
from ._manipulation import along, pad, roll
from ._types import ArrayLike, Axes, DeviceLike, DType, result_type

__all__ = [
    "dct",
    "dst",
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "idct",
    "idst",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

Lengths: TypeAlias = Sequence[int] | None
Norm: TypeAlias = str | None
# The power of the length that divides a forward transform.
_SCALINGS = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}


def _prepared(
    x: ArrayLike, least: DType, s: Lengths, axes: Lengths
) -> tuple[Array, list[int], list[int]]:
    """The input in a type that has transforms, the axes, and the length that is wanted along each."""
    own = inexact(x)
    places = axes_of(
        range(-len(s), 0) if axes is None and s is not None else axes, own.ndim
    )
    wanted = [-1] * len(places) if s is None else s
    lengths = [
        own.shape[axis] if n == -1 else n
        for axis, n in zip(places, wanted, strict=True)
    ]
    return cast(own, result_type(own, least)), places, lengths


def _resized(x: Array, axes: Sequence[int], lengths: Sequence[int]) -> Array:
    for axis, length in zip(axes, lengths):
        if length < 1:
            raise ValueError(f"a transform can't have length {length}")
        if length < x.shape[axis]:
            x = x[along(axis, slice(length))]
        elif length > x.shape[axis]:
            x = pad(
                x,
                [
                    (0, (length - x.shape[axis]) * (own == axis))
                    for own in range(x.ndim)
                ],
            )
    return x


def _scaled(
    result: Array, lengths: Sequence[int], norm: Norm, is_inverse: bool
) -> Array:
    if norm not in _SCALINGS:
        raise ValueError(f"norm is 'backward', 'ortho' or 'forward', and not {norm!r}")
    power = _SCALINGS[norm] if is_inverse else -_SCALINGS[norm]
    return result * math.pow(math.prod(lengths), power) if power else result


def _one(n: int | None) -> Lengths:
    return None if n is None else [n]


def fftn(
    x: ArrayLike, /, s: Lengths = None, axes: Lengths = None, norm: Norm = "backward"
) -> Array:
    """The transform over these axes."""
    own, places, lengths = _prepared(x, np.complex64, s, axes)
    return _scaled(
        _core.fftn(_resized(own, places, lengths), places), lengths, norm, False
    )


def ifftn(
    x: ArrayLike, /, s: Lengths = None, axes: Lengths = None, norm: Norm = "backward"
) -> Array:
    """The inverse of `fftn`."""
    own, places, lengths = _prepared(x, np.complex64, s, axes)
    return _scaled(
        _core.ifftn(_resized(own, places, lengths), places), lengths, norm, True
    )


def rfftn(
    x: ArrayLike, /, s: Lengths = None, axes: Lengths = None, norm: Norm = "backward"
) -> Array:
    """The transform of real numbers. Along the last of the axes, it leaves out the negative frequencies."""
    own, places, lengths = _prepared(x, np.float32, s, axes)
    return _scaled(
        _core.rfftn(_resized(own, places, lengths), places), lengths, norm, False
    )


def irfftn(
    x: ArrayLike, /, s: Lengths = None, axes: Lengths = None, norm: Norm = "backward"
) -> Array:
    """The inverse of `rfftn`. `s` has the lengths of the result, of which the last is even by default."""
    own, places, lengths = _prepared(x, np.complex64, s, axes)
    if s is None:
        lengths[-1] = 2 * (lengths[-1] - 1)
    if lengths[-1] < 1:
        raise ValueError(f"a transform can't have length {lengths[-1]}")
    return _scaled(
        _core.irfftn(_resized(own, places[:-1], lengths), places, lengths[-1]),
        lengths,
        norm,
        True,
    )


def fft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Array:
    """The transform along one axis."""
    return fftn(x, _one(n), [axis], norm)


def ifft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Array:
    """The inverse of `fft`."""
    return ifftn(x, _one(n), [axis], norm)


def rfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Array:
    """`rfftn` along one axis."""
    return rfftn(x, _one(n), [axis], norm)


def irfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Array:
    """The inverse of `rfft`."""
    return irfftn(x, _one(n), [axis], norm)


def fft2(
    x: ArrayLike,
    /,
    s: Lengths = None,
    axes: Lengths = (-2, -1),
    norm: Norm = "backward",
) -> Array:
    """`fftn` over the last two axes."""
    return fftn(x, s, axes, norm)


def ifft2(
    x: ArrayLike,
    /,
    s: Lengths = None,
    axes: Lengths = (-2, -1),
    norm: Norm = "backward",
) -> Array:
    """The inverse of `fft2`."""
    return ifftn(x, s, axes, norm)


def rfft2(
    x: ArrayLike,
    /,
    s: Lengths = None,
    axes: Lengths = (-2, -1),
    norm: Norm = "backward",
) -> Array:
    """`rfftn` over the last two axes."""
    return rfftn(x, s, axes, norm)


def irfft2(
    x: ArrayLike,
    /,
    s: Lengths = None,
    axes: Lengths = (-2, -1),
    norm: Norm = "backward",
) -> Array:
    """The inverse of `rfft2`."""
    return irfftn(x, s, axes, norm)


def _opposite(norm: Norm) -> Norm:
    return {None: "forward", "backward": "forward", "forward": "backward"}.get(
        norm, norm
    )


def hfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Array:
    """The real transform of a signal that has Hermitian symmetry, from its first half."""
    return irfft(conj(x), n, axis, _opposite(norm))


def ihfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Array:
    """The inverse of `hfft`."""
    return conj(rfft(x, n, axis, _opposite(norm)))


def fftfreq(
    n: int, /, d: float = 1.0, *, dtype: DType | None = None, device: DeviceLike = None
) -> Array:
    """The frequency of each result of `fft`, for samples that are `d` apart."""
    cycles = arange(n, device=device)
    return cast(where(2 * cycles < n, cycles, cycles - n) / (n * d), np.dtype(dtype))


def rfftfreq(
    n: int, /, d: float = 1.0, *, dtype: DType | None = None, device: DeviceLike = None
) -> Array:
    """The frequency of each result of `rfft`."""
    return cast(arange(n // 2 + 1, device=device) / (n * d), np.dtype(dtype))


def _shifted(x: ArrayLike, axes: Axes, direction: int) -> Array:
    own = asarray(x)
    places = axes_of(axes, own.ndim)
    return roll(own, [direction * (own.shape[axis] // 2) for axis in places], places)


def fftshift(x: ArrayLike, /, axes: Axes = None) -> Array:
    """Moves the zero frequency to the middle."""
    return _shifted(x, axes, 1)


def ifftshift(x: ArrayLike, /, axes: Axes = None) -> Array:
    """The inverse of `fftshift`."""
    return _shifted(x, axes, -1)


def _trigonometric(
    transform: Callable[[Array, int, str], Array], x: ArrayLike, type: int, axis: int
) -> Array:
    own = inexact(x)
    return transform(
        cast(own, result_type(own, np.float32)), axis_of(axis, own.ndim), str(type)
    )


def dct(x: ArrayLike, type: int = 2, *, axis: int = -1) -> Array:
    """The cosine transform of real numbers, of type 1 to 4, with SciPy's default scaling."""
    return _trigonometric(_core.dct, x, type, axis)


def idct(x: ArrayLike, type: int = 2, *, axis: int = -1) -> Array:
    """The inverse of `dct`."""
    return _trigonometric(_core.idct, x, type, axis)


def dst(x: ArrayLike, type: int = 2, *, axis: int = -1) -> Array:
    """The sine transform of real numbers, of type 1 to 4, with SciPy's default scaling."""
    return _trigonometric(_core.dst, x, type, axis)


def idst(x: ArrayLike, type: int = 2, *, axis: int = -1) -> Array:
    """The inverse of `dst`."""
    return _trigonometric(_core.idst, x, type, axis)
