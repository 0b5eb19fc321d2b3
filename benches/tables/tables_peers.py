"""Times the rows of `cargo bench --bench tables`, in PyTorch and torch.compile.

Its argument is the rows. For each it prints the better median, and the total of its
results. `works.rs` has the same works.
"""

import ast
import importlib
import itertools
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from peer_timing import Work, median_seconds

torch = importlib.import_module("torch")
functional = torch.nn.functional
TYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}
LAYERS, HEADS, WIDTH = 12, 12, 768


def noise(dtype: Any, shape: list[int], seed: int) -> Any:
    index = torch.arange(math.prod(shape), device="cuda") + seed * 7919
    mixed = (index * 48_271 % 65_537) * (index % 65_521 + 1) % 65_537
    return (mixed.float() / 65_536 - 0.5).reshape(shape).to(dtype)


def both(function: Callable[..., Any], *operands: Any) -> list[Work]:
    compiled = torch.compile(function, dynamic=False)
    return [partial(own, *operands) for own in (function, compiled)]


def distances(work: str, dtype: Any, sizes: list[int]) -> list[Work]:
    points, centres, features = sizes

    def consume(x: Any, y: Any, weights: Any) -> Any:
        ranks = (y * y).sum(1) - (x @ y.T) * 2
        if work == "nearest":
            return ranks.argmin(1)
        if work == "ten_nearest":
            return ranks.topk(10, 1, largest=False).indices
        return (((ranks + (x * x).sum(1, True)) * -0.5).exp() * weights).sum(1)

    x, y = noise(dtype, [points, features], 1), noise(dtype, [centres, features], 2)
    return both(consume, x, y, noise(dtype, [centres], 3) + 0.5)


def quantised(dtype: Any, rows: int, depth: int, columns: int) -> list[Work]:
    x, scales = noise(dtype, [rows, depth], 1), noise(dtype, [columns], 2)
    weights = (noise(torch.float32, [depth, columns], 3) * 250).to(torch.int8)
    return both(lambda x, own, scales: x @ (own.to(dtype) * scales), x, weights, scales)


def conv2d(dtype: Any, sizes: list[int]) -> list[Work]:
    images, side, channels, filters, window, stride = sizes
    x = noise(dtype, [images, side, side, channels], 1).permute(0, 3, 1, 2)
    weights = noise(dtype, [window, window, channels, filters], 2).permute(3, 2, 0, 1)
    weights = weights.contiguous(memory_format=torch.channels_last)
    convolve = partial(functional.conv2d, x, weights, None, stride, window // 2)
    return [lambda: convolve().permute(0, 2, 3, 1)]


def attention(work: str, dtype: Any, sizes: list[int]) -> list[Work]:
    batch, heads, key_heads, queries, keys, width = sizes
    q = noise(dtype, [batch, heads, queries, width], 1) * 16
    k, v = (noise(dtype, [batch, key_heads, keys, width], seed) for seed in (2, 3))
    options = {"is_causal": queries > 1, "enable_gqa": heads != key_heads}
    if work != "attention":
        everything = torch.ones(queries, keys, dtype=torch.bool, device="cuda")
        options = {"attn_mask": everything.tril().triu(-1023)}
    attend = partial(functional.scaled_dot_product_attention, q, k, v, **options)
    kernels = importlib.import_module("torch.nn.attention")

    def with_cudnn() -> Any:
        with kernels.sdpa_kernel(kernels.SDPBackend.CUDNN_ATTENTION):
            return attend()

    return [attend, with_cudnn] if dtype.itemsize == 2 else [attend]


def layer(x: Any, parameters: list[Any]) -> Any:
    first, attend, project, second, widen, narrow = parameters
    joint = functional.linear(functional.layer_norm(x, [WIDTH], *first), *attend)
    q, k, v = joint.unflatten(2, [3, HEADS, -1]).permute(2, 0, 3, 1, 4)
    mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + functional.linear(mixed.transpose(1, 2).flatten(2), *project)
    wide = functional.linear(functional.layer_norm(x, [WIDTH], *second), *widen)
    return x + functional.linear(functional.gelu(wide, approximate="tanh"), *narrow)


def gpt2(dtype: Any, batch: int, tokens: int) -> list[Work]:
    seeds = itertools.count(2)

    def affine(*shape: int) -> tuple[Any, Any]:
        weights, bias = (
            noise(dtype, list(own), next(seeds)) / 8 for own in (shape, shape[-1:])
        )
        return weights + 1 if len(shape) == 1 else weights.T.contiguous(), bias

    shapes = [[1], [1, 3], [1, 1], [1], [1, 4], [4, 1]]
    layers = [
        [affine(*(WIDTH * side for side in shape)) for shape in shapes]
        for _ in range(LAYERS)
    ]

    def model(x: Any) -> Any:
        for parameters in layers:
            x = layer(x, parameters)
        return x

    return both(model, noise(dtype, [batch, tokens, WIDTH], 1))


def forms(work: str, dtype: Any, sizes: list[int]) -> list[Work]:
    if work == "quantised":
        return quantised(dtype, *sizes)
    if work == "batch":
        shape = [*sizes, sizes[1]]
        return [partial(torch.bmm, noise(dtype, shape, 1), noise(dtype, shape, 2))]
    if work == "conv2d":
        return conv2d(dtype, sizes)
    if work == "gpt2":
        return gpt2(dtype, *sizes)
    return (attention if "attention" in work else distances)(work, dtype, sizes)


def main(rows: str) -> None:
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    for work, dtype, sizes in ast.literal_eval(rows):
        torch.compiler.reset()
        peers = forms(work, getattr(torch, TYPES[dtype]), sizes)
        results = peers[0]().double().abs()
        total = (results * (noise(torch.float64, results.shape, 0) + 1)).sum().item()
        print(
            min(median_seconds(peer, torch.cuda.synchronize) for peer in peers), total
        )


if __name__ == "__main__":
    main(sys.argv[1])
