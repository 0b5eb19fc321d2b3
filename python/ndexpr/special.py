"""Functions that SciPy has under this name."""

from . import _core
from ._core import Array
from ._creation import inexact
from ._elementwise import unary
from ._statistics import reduced
from ._types import ArrayLike, Axes, axes_of

__all__ = ["erf", "erfc", "expit", "gammaln", "log_softmax", "logsumexp", "softmax"]

erf = unary("erf", "The error function.")
erfc = unary("erfc", "`1 - erf(x)`, accurate where that is tiny.")
expit = unary("expit", "The logistic function, `1 / (1 + exp(-x))`.")
gammaln = unary("gammaln", "The logarithm of the gamma function's absolute value.")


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
