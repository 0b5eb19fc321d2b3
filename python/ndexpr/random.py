"""Random arrays, drawn on the device. The streams are not NumPy's."""

import numpy as np

from . import _core
from ._core import Array, axis_of
from ._creation import arange, asarray
from ._types import ArrayLike, DeviceLike, DType, Shape, device_of, shape_of

__all__ = ["Generator", "default_rng"]


def _shape(size: Shape | None, *parameters: Array) -> list[int]:
    """The shape of a draw, which its parameters must broadcast to. By default it is theirs."""
    joint = np.broadcast_shapes(*(own.shape for own in parameters))
    shape = shape_of(joint if size is None else size)
    if np.broadcast_shapes(joint, shape) != tuple(shape):
        raise ValueError(f"parameters of shape {joint} don't fit the size {size}")
    return shape


def _drawn(numbers: Array) -> Array:
    """One number is a scalar."""
    return numbers if numbers.ndim else numbers[()]


class Generator:
    """Each call draws with the next of the keys that its seed gives. A draw is lazy, and fuses with what reads it."""

    def __init__(self, seed: int | None = None, *, device: DeviceLike = None) -> None:
        self._keys, self._device = np.random.PCG64(seed), device_of(device)

    def _key(self) -> int:
        return int(self._keys.random_raw())

    def random(self, size: Shape | None = None, dtype: DType = np.float64) -> Array:
        """Numbers from 0 up to but not including 1."""
        return _drawn(_core.uniform(self._device, dtype, _shape(size), self._key()))

    def standard_normal(
        self, size: Shape | None = None, dtype: DType = np.float64
    ) -> Array:
        """Normal numbers, with mean 0 and deviation 1."""
        return _drawn(_core.normal(self._device, dtype, _shape(size), self._key()))

    def uniform(
        self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Shape | None = None
    ) -> Array:
        """Numbers from `low` to `high`."""
        start, end = self._arrays(low, high)
        return start + (end - start) * self.random(_shape(size, start, end))

    def normal(
        self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Shape | None = None
    ) -> Array:
        """Normal numbers, with mean `loc` and deviation `scale`."""
        # To look at a scale on the device, the host would have to wait.
        if not isinstance(scale, Array) and np.any(np.less(scale, 0)):
            raise ValueError("a scale is negative")
        mean, deviation = self._arrays(loc, scale)
        return mean + deviation * self.standard_normal(_shape(size, mean, deviation))

    def integers(
        self,
        low: int,
        high: int | None = None,
        size: Shape | None = None,
        dtype: DType = np.int64,
        endpoint: bool = False,
    ) -> Array:
        """Integers from `low` up to `high`, which is included only with `endpoint`. One bound is the high one."""
        least, end = (0, low) if high is None else (low, high)
        most = end - (not endpoint)
        return _drawn(
            _core.integers(self._device, dtype, _shape(size), least, most, self._key())
        )

    def permutation(self, x: ArrayLike, axis: int = 0) -> Array:
        """An array in a random order along an axis. An integer stands for its `arange`."""
        own = (
            arange(int(x), device=self._device)
            if isinstance(x, int | np.integer)
            else asarray(x, device=self._device)
        )
        return _core.shuffle(own, axis_of(axis, own.ndim), self._key())

    def shuffle(self, x: Array, axis: int = 0) -> None:
        """Writes a `permutation` of an array to it."""
        x[...] = self.permutation(x, axis)

    def _arrays(self, *operands: ArrayLike) -> list[Array]:
        return [asarray(own, np.float64, device=self._device) for own in operands]


def default_rng(seed: int | None = None, *, device: DeviceLike = None) -> Generator:
    """A generator, with a seed from the system by default."""
    return Generator(seed, device=device)
