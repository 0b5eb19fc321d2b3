"""Layers of neural networks that have kernels of their own."""

from . import _core
from ._core import Array
from ._creation import cast, promoted
from ._types import ArrayLike

__all__ = ["attention", "conv2d"]


def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    mask: Array | None = None,
    *,
    is_causal: bool = False,
) -> Array:
    """`softmax(q @ k.mT / sqrt(width)) @ v` for arrays of `[..., length, width]`, with no table of scores.

    A `bool` mask says which keys each query sees, and any other is added to the scores. If it `is_causal`, the last
    query sees every key, and each earlier one sees one fewer.
    """
    q, k, v = promoted(q, k, v)
    if mask is None:
        return _core.attention(q, k, v, is_causal)
    if is_causal:
        raise ValueError("attention takes a mask or `is_causal`, and not both")
    if mask.dtype == bool:
        return _core.attention_where(q, k, v, mask)
    return _core.attention_with_bias(q, k, v, cast(mask, q.dtype))


def conv2d(
    x: ArrayLike,
    weights: ArrayLike,
    stride: tuple[int, int] = (1, 1),
    padding: tuple[int, int] = (0, 0),
) -> Array:
    """Correlates images of `[n, height, width, channels]` with weights of `[height, width, channels, filters]`."""
    x, weights = promoted(x, weights)
    return _core.conv2d(x, weights, stride, padding)
