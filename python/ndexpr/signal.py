"""Filters over the last axes of an array, as in `scipy.signal`. The mode is "full", "same" or "valid"."""

from . import _core
from ._core import Array
from ._creation import promoted
from ._elementwise import conj
from ._manipulation import flip
from ._types import ArrayLike

__all__ = ["convolve", "correlate"]


def convolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full") -> Array:
    """The convolution of `in1` with the weights `in2`."""
    x, weights = promoted(in1, in2)
    return _core.convolve(x, weights, mode)


def correlate(in1: ArrayLike, in2: ArrayLike, mode: str = "full") -> Array:
    """As `convolve`, with the weights reversed and conjugated."""
    x, weights = promoted(in1, in2)
    return _core.convolve(x, conj(flip(weights)), mode)
