"""Makes arrays, and converts their types and devices."""

import math
from typing import Any

import numpy as np

from . import _core
from ._core import Array, Device
from ._types import (
    NUMBERS,
    ArrayLike,
    DeviceLike,
    DType,
    Number,
    Shape,
    device_of,
    is_inexact,
    result_type,
    shape_of,
)


def from_host(obj: Any, dtype: DType | None, device: Device) -> Array:
    """A copy of whatever NumPy can make an array of."""
    if isinstance(obj, np.ma.MaskedArray):
        raise TypeError("an array has no mask; use the masked array's `filled`")
    host = np.asarray(obj, dtype=dtype, order="C")
    # NumPy takes any byte but 0 as true.
    host = (
        host.view(np.uint8) != 0
        if host.dtype == bool
        else host.astype(host.dtype.newbyteorder("="), copy=False)
    )
    own = result_type(host.dtype)
    if host.ndim == 0:
        return _core.full(device, own, [], host.item())
    return _core.from_bytes(device, own, host.shape, host.reshape(-1).view(np.uint8))


def to_host(x: Array) -> np.ndarray[Any, Any]:
    """Evaluates an array, and copies it into one of NumPy's."""
    host = np.empty(x.shape, x.dtype)
    x._copy_to_host(host.reshape(-1).view(np.uint8))
    return host


def asarray(
    obj: ArrayLike,
    /,
    dtype: DType | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> Array:
    """An array from numbers, nested sequences, a buffer, or another array.

    Another library's array is copied, unless `copy` is false. It is then shared as by `from_dlpack`.
    """
    if isinstance(obj, Array):
        # A write to the result must not change a scalar.
        if obj._is_scalar:
            return asarray(
                obj._as_array(), dtype, device=device, copy=copy is not False
            )
        if dtype is None and device is None and not copy:
            return obj
        own = astype(
            obj, obj.dtype if dtype is None else dtype, copy=bool(copy), device=device
        )
        if copy is False and own is not obj:
            raise ValueError("another type or device needs a copy")
        return own
    if copy is False:
        from ._dlpack import from_dlpack

        source = obj if hasattr(obj, "__dlpack__") else np.asarray(obj, copy=False)
        return asarray(from_dlpack(source), dtype, device=device, copy=False)
    if (
        isinstance(obj, list | tuple)
        and obj
        and all(isinstance(own, Array) for own in obj)
    ):
        return asarray(_core.stack(promoted(*obj), 0), dtype, device=device)
    if hasattr(obj, "__dlpack__") and not isinstance(obj, np.ndarray):
        from ._dlpack import from_dlpack

        return asarray(from_dlpack(obj), dtype, device=device, copy=True)
    return from_host(obj, dtype, device_of(device))


def operand(x: ArrayLike, device: Device | None = None) -> Array:
    """One of our arrays or scalars as it is, and anything else as an array on the device."""
    return x if isinstance(x, Array) else asarray(x, device=device)


def astype(
    x: Array, dtype: DType, /, *, copy: bool = True, device: DeviceLike = None
) -> Array:
    """The array in another type. A float that an integer type can't hold gives its nearest, and NaN gives 0."""
    if copy or x.dtype != dtype:
        x = x._copy(dtype)
    target = device_of(device, x.device)
    return x if target == x.device else from_host(to_host(x), None, target)


def cast(x: ArrayLike, dtype: DType, device: Device | None = None) -> Array:
    """The operand in this type. If it is not an array yet, it goes to the device."""
    if isinstance(x, Array):
        return x if x.dtype == dtype else x._copy(dtype)
    if type(x) in NUMBERS:
        return _core.full(device_of(device), dtype, [], x)
    return asarray(x, dtype, device=device)


def together(*operands: ArrayLike) -> list[Array]:
    """The operands as arrays. Those that are not arrays yet go to the device of the first that is."""
    device = next((own.device for own in operands if isinstance(own, Array)), None)
    return [operand(own, device) for own in operands]


def promoted(*operands: ArrayLike) -> list[Array]:
    """The operands `together`, in one type. A Python number has the default type of its kind."""
    for own in operands:
        if type(own) is not Array or own.dtype is not operands[0].dtype:
            arrays = together(*operands)
            dtype = result_type(*arrays)
            return [cast(own, dtype) for own in arrays]
    return list(operands)


def weakly_promoted(*operands: ArrayLike) -> list[Array]:
    """As `promoted`, but a Python float or complex number takes an array's width, as it does in arithmetic."""
    arrays = together(*operands)
    dtype = result_type(
        *(
            own if type(own) in (float, complex) else array
            for own, array in zip(operands, arrays)
        )
    )
    return [cast(own, dtype) for own in arrays]


def inexact(x: ArrayLike) -> Array:
    """Integers become `float64`."""
    own = operand(x)
    return own if is_inexact(own) else own._copy(np.float64)


def array(
    obj: ArrayLike, /, dtype: DType | None = None, *, device: DeviceLike = None
) -> Array:
    """As `asarray`, but always a copy."""
    return asarray(obj, dtype, device=device, copy=True)


def copy(x: ArrayLike, /) -> Array:
    """A copy, which takes no time or memory until one of the two arrays is written to."""
    return array(x)


def full(
    shape: Shape,
    fill_value: ArrayLike,
    dtype: DType | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """An array in which every element is `fill_value`. It takes no memory until it must."""
    if type(fill_value) in NUMBERS:
        own = result_type(fill_value) if dtype is None else dtype
        return _core.full(device_of(device), own, shape_of(shape), fill_value)
    return copy(asarray(fill_value, dtype, device=device)._broadcast(shape_of(shape)))


def zeros(
    shape: Shape, dtype: DType | None = None, *, device: DeviceLike = None
) -> Array:
    """An array of zeros."""
    return full(shape, 0.0, dtype, device=device)


def ones(
    shape: Shape, dtype: DType | None = None, *, device: DeviceLike = None
) -> Array:
    """An array of ones."""
    return full(shape, 1.0, dtype, device=device)


def empty(
    shape: Shape, dtype: DType | None = None, *, device: DeviceLike = None
) -> Array:
    """The same as `zeros`, which costs nothing."""
    return zeros(shape, dtype, device=device)


def full_like(
    x: ArrayLike,
    /,
    fill_value: ArrayLike,
    dtype: DType | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """As `full`, with the shape of `x`, and by default its type and device."""
    own = asarray(x)
    return full(
        own.shape,
        fill_value,
        own.dtype if dtype is None else dtype,
        device=device_of(device, own.device),
    )


def zeros_like(
    x: ArrayLike, /, dtype: DType | None = None, *, device: DeviceLike = None
) -> Array:
    """As `full_like`, with zeros."""
    return full_like(x, 0, dtype, device=device)


def ones_like(
    x: ArrayLike, /, dtype: DType | None = None, *, device: DeviceLike = None
) -> Array:
    """As `full_like`, with ones."""
    return full_like(x, 1, dtype, device=device)


def empty_like(
    x: ArrayLike, /, dtype: DType | None = None, *, device: DeviceLike = None
) -> Array:
    """The same as `zeros_like`, which costs nothing."""
    return zeros_like(x, dtype, device=device)


def number_of(x: Any) -> Any:
    """Python's own number for a scalar of any library."""
    return x if type(x) in NUMBERS else x.item()


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    dtype: DType | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """The numbers from `start` in steps of `step`, up to but not including `stop`. One argument is the stop."""
    first, end, step = map(
        number_of, (0, start, step) if stop is None else (start, stop, step)
    )
    if step == 0:
        raise ZeroDivisionError("the step of arange is 0")
    wide = result_type(first, end, step, 0)
    own, device = wide if dtype is None else np.dtype(dtype), device_of(device)
    length = max(
        0,
        -((first - end) // step)
        if wide.kind == "i"
        else math.ceil((end - first) / step),
    )
    if (first, step) == (0, 1) and own.kind in "iuf":
        return _core.arange(device, own, length)
    if own.kind in "iu":
        # As in NumPy, the first two numbers are truncated, and set the step.
        first, step = int(first), int(first + step) - int(first)
        # Sums that wrap give the right bits for either signedness.
        return cast(
            _core.arange(device, np.uint64, length) * (step % 2**64) + first % 2**64,
            own,
        )
    return cast(
        _core.arange(device, np.float64, length) * float(step) + float(first), own
    )


def linspace(
    start: Number,
    stop: Number,
    /,
    num: int = 50,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced numbers from `start` to `stop`. The last is `stop` itself if `endpoint` is true."""
    start, stop, (count,) = number_of(start), number_of(stop), shape_of(num)
    own = result_type(start, stop, 0.0) if dtype is None else np.dtype(dtype)
    part = {"f": own, "c": np.empty(0, own).real.dtype}.get(own.kind, np.float64)

    def spaced(first: float, last: float) -> Array:
        return _core.linspace(
            device_of(device), part, first, last, count + (not endpoint)
        )[:count]

    real = spaced(start.real, stop.real)
    if own.kind == "c":
        return _core.complex(real, spaced(start.imag, stop.imag))
    return astype(real // 1 if own.kind in "iu" else real, own)


def logspace(
    start: Number,
    stop: Number,
    /,
    num: int = 50,
    *,
    base: float = 10.0,
    device: DeviceLike = None,
) -> Array:
    """`base` to each power of `linspace`."""
    return float(base) ** linspace(start, stop, num, device=device)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DType | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """Ones on the diagonal that is `k` above the main one, and zeros elsewhere."""
    shape = (n_rows, n_rows if n_cols is None else n_cols)
    return triu(tril(ones(shape, dtype, device=device), k), k)


def identity(
    n: int, /, dtype: DType | None = None, *, device: DeviceLike = None
) -> Array:
    """The identity matrix."""
    return eye(n, dtype=dtype, device=device)


def _offset(k: int) -> int:
    """No matrix has a diagonal this far out, so a greater offset means the same."""
    return min(max(k, -(2**62)), 2**62)


def tril(x: ArrayLike, /, k: int = 0) -> Array:
    """Zeroes what is above the diagonal that is `k` above the main one, in the last two axes."""
    return _core.tril(asarray(x), _offset(k))


def triu(x: ArrayLike, /, k: int = 0) -> Array:
    """Zeroes what is below the diagonal that is `k` above the main one, in the last two axes."""
    return _core.triu(asarray(x), _offset(k))


def meshgrid(*arrays: ArrayLike, indexing: str = "xy") -> tuple[Array, ...]:
    """For each vector, its coordinate at every point of their grid. With "xy", the first two axes are swapped."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing is 'xy' or 'ij', and not {indexing!r}")
    vectors = [asarray(own).reshape(-1) for own in arrays]
    places = list(range(len(vectors)))
    if indexing == "xy":
        places[:2] = reversed(places[:2])
    shape = [vectors[place].size for place in places]
    return tuple(
        copy(
            own.reshape(
                [-1 if axis == place else 1 for axis in range(len(shape))]
            )._broadcast(shape)
        )
        for own, place in zip(vectors, places)
    )


def eval(*arrays: Array) -> None:
    """Starts the work that these arrays are waiting for, together, and stores them. No result depends on this."""
    _core.evaluate(arrays)
