"""Element-wise functions. Operands broadcast, and their types are promoted as in NumPy."""

import builtins
import math
from collections.abc import Callable
from typing import TypeVar, overload

import numpy as np

from . import _core
from ._core import Array, Function
from ._creation import cast, inexact, operand, together, weakly_promoted, zeros_like
from ._types import ArrayLike, finfo, iinfo, is_complex, is_inexact, result_type

F = TypeVar("F", bound=Callable[..., Array])


def _described(function: F, name: str, text: str) -> F:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = text
    return function


def unary(name: str, text: str) -> Callable[[ArrayLike], Array]:
    own = Function(name)
    return _described(lambda x, /: own(x), name, text)


def binary(name: str, text: str) -> Callable[[ArrayLike, ArrayLike], Array]:
    own = Function(name)
    return _described(lambda x1, x2, /: own(x1, x2), name, text)


abs = unary("abs", "The absolute value, or a complex number's modulus.")
acos = unary("acos", "The arccosine.")
acosh = unary("acosh", "The inverse hyperbolic cosine.")
asin = unary("asin", "The arcsine.")
asinh = unary("asinh", "The inverse hyperbolic sine.")
atan = unary("atan", "The arctangent.")
atanh = unary("atanh", "The inverse hyperbolic tangent.")
bitwise_invert = unary("bitwise_invert", "`~x`.")
cbrt = unary("cbrt", "The cube root.")
ceil = unary("ceil", "Rounds up.")
conj = unary("conj", "The complex conjugate.")
cos = unary("cos", "The cosine.")
cosh = unary("cosh", "The hyperbolic cosine.")
exp = unary("exp", "`e ** x`.")
exp2 = unary("exp2", "`2 ** x`.")
expm1 = unary("expm1", "`e ** x - 1`, accurate near zero.")
floor = unary("floor", "Rounds down.")
isfinite = unary("isfinite", "Whether it is neither infinite nor NaN.")
isinf = unary("isinf", "Whether it, or either part, is infinite.")
isnan = unary("isnan", "Whether it, or either part, is NaN.")
log = unary("log", "The natural logarithm.")
log10 = unary("log10", "The logarithm to base 10.")
log1p = unary("log1p", "`log(1 + x)`, accurate near zero.")
log2 = unary("log2", "The logarithm to base 2.")
logical_not = unary("logical_not", "Whether it is zero.")
negative = unary("negative", "`-x`.")
positive = unary("positive", "`+x`.")
reciprocal = unary("reciprocal", "`1 / x`.")
sign = unary("sign", "-1, 0 or 1; or a complex number over its modulus.")
signbit = unary("signbit", "Whether the sign bit is set, as it is for -0.")
sin = unary("sin", "The sine.")
sinh = unary("sinh", "The hyperbolic sine.")
sqrt = unary("sqrt", "The square root.")
square = unary("square", "`x * x`.")
tan = unary("tan", "The tangent.")
tanh = unary("tanh", "The hyperbolic tangent.")
trunc = unary("trunc", "Rounds toward zero.")

add = binary("add", "`x1 + x2`.")
atan2 = binary("atan2", "The angle of the point `(x2, x1)`.")
bitwise_and = binary("bitwise_and", "`x1 & x2`.")
bitwise_left_shift = binary(
    "bitwise_left_shift", "`x1 << x2`. A count of all the bits or more gives 0."
)
bitwise_or = binary("bitwise_or", "`x1 | x2`.")
bitwise_right_shift = binary("bitwise_right_shift", "`x1 >> x2`, which keeps the sign.")
bitwise_xor = binary("bitwise_xor", "`x1 ^ x2`.")
copysign = binary("copysign", "The size of `x1`, with the sign of `x2`.")
divide = binary("divide", "`x1 / x2`. Integers give `float64`.")
equal = binary("equal", "`x1 == x2`.")
floor_divide = binary(
    "floor_divide", "`x1 // x2`, which rounds down. An integer over 0 is 0."
)
fmod = binary("fmod", "The remainder that has the sign of `x1`.")
greater = binary("greater", "`x1 > x2`.")
greater_equal = binary("greater_equal", "`x1 >= x2`.")
hypot = binary("hypot", "`sqrt(x1**2 + x2**2)`, with no needless overflow.")
less = binary("less", "`x1 < x2`.")
less_equal = binary("less_equal", "`x1 <= x2`.")
logaddexp = binary("logaddexp", "`log(exp(x1) + exp(x2))`, with no overflow.")
logical_and = binary("logical_and", "Whether neither is zero.")
logical_or = binary("logical_or", "Whether either is not zero.")
logical_xor = binary("logical_xor", "Whether just one is zero.")
maximum = binary("maximum", "The greater, or NaN if either is.")
minimum = binary("minimum", "The lesser, or NaN if either is.")
multiply = binary("multiply", "`x1 * x2`.")
nextafter = binary("nextafter", "The float next to `x1`, toward `x2`.")
not_equal = binary("not_equal", "`x1 != x2`.")
pow = binary("pow", "`x1 ** x2`. An integer has no negative power.")
remainder = binary("remainder", "`x1 % x2`, which has the sign of `x2`.")
subtract = binary("subtract", "`x1 - x2`.")

_round, _where = Function("round"), Function("where")


def real(x: ArrayLike, /) -> Array:
    """The real part, as a view."""
    own = operand(x)
    return own._part(False) if is_complex(own) else own


def imag(x: ArrayLike, /) -> Array:
    """The imaginary part, as a view. That of a real array is read-only zeros."""
    own = operand(x)
    if is_complex(own):
        return own._part(True)
    return zeros_like(own)[()] if own._is_scalar else zeros_like(own)._read_only()


def angle(z: ArrayLike, /) -> Array:
    """The angle of a complex number, from -π to π."""
    return atan2(imag(z), real(z))


def round(x: ArrayLike, /, decimals: int = 0) -> Array:
    """Rounds to so many decimal places, and halves to the even one."""
    own = operand(x)
    if decimals == 0 or (decimals > 0 and not is_inexact(own)):
        return _round(own)
    if decimals > 0:
        return _round(own * 10.0**decimals) / 10.0**decimals
    return cast(_round(own / 10.0**-decimals) * 10.0**-decimals, own.dtype)


def deg2rad(x: ArrayLike, /) -> Array:
    """Degrees as radians."""
    return multiply(x, math.pi / 180)


def rad2deg(x: ArrayLike, /) -> Array:
    """Radians as degrees."""
    return multiply(x, 180 / math.pi)


@overload
def where(condition: ArrayLike, /) -> tuple[Array, ...]: ...
@overload
def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Array: ...
def where(
    condition: ArrayLike, x1: ArrayLike = None, x2: ArrayLike = None, /
) -> Array | tuple[Array, ...]:
    """`x1` where the condition is true, and `x2` elsewhere. With neither, it is `nonzero`."""
    if x1 is None and x2 is None:
        return operand(condition).nonzero()
    return _where(condition, x1, x2)


def clip(x: ArrayLike, /, min: ArrayLike = None, max: ArrayLike = None) -> Array:
    """Raises `x` to `min`, and then lowers it to `max`. A float keeps its type, and an integer is promoted with the bounds."""
    own = result = operand(x)
    if own.dtype.kind in "iu":
        # A bound that every element meets need not fit the type.
        min = builtins.max(min, iinfo(own).min) if type(min) is int else min
        max = builtins.min(max, iinfo(own).max) if type(max) is int else max
    for bound, limit in (min, maximum), (max, minimum):
        if bound is not None:
            result = limit(result, bound)
    return result._copy(own.dtype if is_inexact(own) else result.dtype)


def nan_to_num(
    x: ArrayLike,
    /,
    *,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Array:
    """A copy with numbers for NaN and the infinities. By default those are 0 and the type's limits."""
    own = operand(x).copy()
    if is_complex(own):
        parts = (
            nan_to_num(part, nan=nan, posinf=posinf, neginf=neginf)
            for part in (own.real, own.imag)
        )
        return _core.complex(*parts)
    if not is_inexact(own):
        return own
    high = finfo(own).max if posinf is None else float(posinf)
    low = finfo(own).min if neginf is None else float(neginf)
    return where(
        isnan(own),
        float(nan),
        where(own == math.inf, high, where(own == -math.inf, low, own)),
    )


def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> Array:
    """Whether `abs(a - b)` is at most `atol + rtol * abs(b)`."""
    a, b = (float(own) if type(own) is int else own for own in (a, b))
    a, b = map(inexact, weakly_promoted(a, b))
    close = _core.isclose(a, b, rtol, atol)
    return close | isnan(a) & isnan(b) if equal_nan else close


def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> bool:
    """Whether `isclose` is true throughout."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a: ArrayLike, b: ArrayLike) -> bool:
    """Whether both have one shape and equal elements."""
    a, b = together(a, b)
    return bool(a.shape == b.shape and (a == b).all())


def interp(x: ArrayLike, xp: ArrayLike, fp: ArrayLike) -> Array:
    """Interpolates linearly between the values `fp` at the increasing points `xp`."""
    operands = [inexact(own) for own in together(x, xp, fp)]
    dtype = result_type(*operands, np.float32)
    return _core.interp(*(cast(own, dtype) for own in operands))
