"""Times the rows of `cargo bench --bench products`, in PyTorch and NumPy.

Its arguments are a device and the rows. For each row it prints the best median, and a
weighted sum of the results.
"""

import ast
import importlib
import math
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

TIMINGS = 7
torch, np = map(importlib.import_module, ("torch", "numpy"))
functional = torch.nn.functional


def median_seconds(work: Callable[[], Any], finish: Callable[[], Any]) -> float:
    def seconds() -> float:
        start = time.perf_counter()
        work()
        finish()
        return time.perf_counter() - start

    # The other library's threads may still be spinning.
    time.sleep(0.2)
    seconds()
    return statistics.median(seconds() for _ in range(TIMINGS))


def operand(shape: list[int], device: str) -> Any:
    positions = torch.arange(math.prod(shape), device=device)
    return (positions * positions % 1009 / 1009).reshape(shape)


def in_torch(work: str, operands: list[Any]) -> Callable[[], Any]:
    """Each result may have whatever layout suits PyTorch."""
    if work == "attention":
        q, k, _ = operands
        return partial(
            functional.scaled_dot_product_attention,
            *operands,
            is_causal=q.shape[2] > 1,
            enable_gqa=q.shape[1] != k.shape[1],
        )
    if work == "conv2d":
        x = operands[0].permute(0, 3, 1, 2)
        weights = operands[1].permute(3, 2, 0, 1)
        weights = weights.contiguous(memory_format=torch.channels_last)
        return lambda: functional.conv2d(x, weights, padding=1).permute(0, 2, 3, 1)
    if "->" in work:
        return partial(torch.einsum, work, *operands)
    return partial(getattr(torch, work), *operands, -1)


def main(device: str, rows: str) -> None:
    assert torch.backends.opt_einsum.is_available(), "PyTorch needs opt_einsum"
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    device = "cpu" if device == "cpu" else "cuda"
    finish = tuple if device == "cpu" else torch.cuda.synchronize
    for work, shapes in ast.literal_eval(rows):
        operands = [operand(shape, device) for shape in shapes]
        peers = [in_torch(work, operands)]
        if device == "cpu" and "->" in work:
            arrays = [own.numpy() for own in operands]
            peers.append(partial(np.einsum, work, *arrays, optimize=True))
        result = peers[0]().double()
        total = (result * operand(result.shape, device)).sum().item()
        print(min(median_seconds(peer, finish) for peer in peers), total)


if __name__ == "__main__":
    main(*sys.argv[1:])
