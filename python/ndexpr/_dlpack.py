"""The DLPack protocol, by which libraries share memory."""

from typing import Any

from . import _core
from ._core import Array, Device
from ._creation import asarray, astype
from ._types import DeviceLike

CPU, CUDA, OPENCL = 1, 2, 4
KINDS = {"cpu": CPU, "cuda": CUDA, "opencl": OPENCL}
VERSION = (1, 0)
# Each access to shared memory is ordered with CUDA's legacy default stream.
DEFAULT_STREAM, NO_STREAM = 1, -1


def device_pair(x: Array, /) -> tuple[int, int]:
    """DLPack's numbers for the kind of its device, and for which one that is."""
    kind, _, ordinal = str(x.device).partition(":")
    return KINDS[kind], int(ordinal or 0)


def to_dlpack(
    x: Array,
    /,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """Evaluates the array, and gives a capsule that shares its memory. The consumer's `stream` waits for our work."""
    kind, ordinal = device_pair(x) if dl_device is None else map(int, dl_device)
    is_moved = (kind, ordinal) != device_pair(x)
    if kind not in (CPU, CUDA):
        raise BufferError(
            "memory is shared only on the CPU and on CUDA; ask for a copy on one of those"
        )
    if is_moved and copy is False:
        raise BufferError("another device needs a copy")
    if (stream is not None and kind == CPU) or stream == 0:
        raise ValueError(f"{stream} is not a stream of this device")
    if is_moved or copy:
        x = astype(
            x, x.dtype, device=Device("cpu" if kind == CPU else f"cuda:{ordinal}")
        )
    waiting = None if kind == CPU or stream == NO_STREAM else stream or DEFAULT_STREAM
    is_versioned = max_version is not None and tuple(max_version) >= VERSION
    return _core.to_capsule(
        x, (kind, ordinal), waiting, is_versioned, is_moved or bool(copy)
    )


def from_dlpack(
    x: Any, /, *, device: DeviceLike = None, copy: bool | None = None
) -> Array:
    """An array that shares another library's memory, unless `copy` or another `device` is asked for.

    Each library sees the other's writes. So an operation that reads such an array runs at once, and is not fused
    with those after it.
    """
    if isinstance(x, Array):
        return asarray(x[...], device=device, copy=copy)
    stream = {"stream": DEFAULT_STREAM} if x.__dlpack_device__()[0] == CUDA else {}
    try:
        capsule = x.__dlpack__(max_version=VERSION, **stream)
    except TypeError:
        # The protocol has a consumer try again so, for a producer from before version 1.
        capsule = x.__dlpack__(**stream)
    return asarray(_core.from_capsule(capsule), device=device, copy=copy)
