"""Functions that SciPy has under this name."""

from . import _core
from ._core import Array, Function, axes_of
from ._creation import inexact
from ._statistics import reduced
from ._types import ArrayLike, Axes

__all__ = ["erf", "erfc", "expit", "gammaln", "log_softmax", "logsumexp", "softmax"]

_erf, _erfc, _expit, _gammaln = map(Function, ("erf", "erfc", "expit", "gammaln"))


def erf(x: ArrayLike, /) -> Array:
    """The error function."""
    return _erf(inexact(x))


def erfc(x: ArrayLike, /) -> Array:
    """`1 - erf(x)`, accurate where that is tiny."""
    return _erfc(inexact(x))


def expit(x: ArrayLike, /) -> Array:
    """The logistic function, `1 / (1 + exp(-x))`."""
    return _expit(inexact(x))


def gammaln(x: ArrayLike, /) -> Array:
    """The logarithm of the gamma function's absolute value."""
    return _gammaln(inexact(x))


def softmax(x: ArrayLike, axis: Axes = None) -> Array:
    """`exp(x)` over its sum along these axes, with no overflow."""
    own = inexact(x)
    return _core.softmax(own, axes_of(axis, own.ndim))


def log_softmax(x: ArrayLike, axis: Axes = None) -> Array:
    """The logarithm of `softmax`."""
    own = inexact(x)
    return _core.log_softmax(own, axes_of(axis, own.ndim))


def logsumexp(x: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The logarithm of the sum of `exp(x)`, with no overflow."""
    return reduced(_core.logsumexp, inexact(x), axis, keepdims)
