"""Times the rows of `cargo bench --bench solvers`.

The peers are PyTorch and CuPy on a GPU, and NumPy and SciPy on the CPU. Its arguments
are the rows and our device. For each row it prints the better median, and the total of
the results. `main.rs` has the same works.
"""

import ast
import importlib
import math
import sys
from functools import partial
from typing import Any

from peer_timing import Work, median_seconds

IS_ON_CPU = sys.argv[2] == "cpu"
xp = importlib.import_module("numpy" if IS_ON_CPU else "cupy")
sparse = importlib.import_module("scipy.sparse" if IS_ON_CPU else "cupyx.scipy.sparse")
CG_STEPS = 100


def finish() -> None:
    if not IS_ON_CPU:
        xp.cuda.runtime.deviceSynchronize()


def noise(dtype: Any, shape: list[int], seed: int) -> Any:
    index = xp.arange(math.prod(shape)) + seed * 7919
    mixed = (index * 48_271 % 65_537) * (index % 65_521 + 1) % 65_537
    return (mixed.astype(dtype) / 65_536 - 0.5).reshape(shape)


def factor(linalg: Any, work: str, a: Any, b: Any) -> Any:
    if work == "solve":
        return linalg.solve(a, b)
    if work == "svd":
        return linalg.svd(a, full_matrices=False)[1]
    result = getattr(linalg, work)(a)
    return result if work == "cholesky" else result[work == "qr"]


def dense(work: str, dtype: Any, shape: list[int]) -> list[Work]:
    a, b = noise(dtype, shape, 1), noise(dtype, [*shape[:2], 1], 2)
    shift = xp.eye(shape[2], dtype=dtype) * (2 * math.sqrt(shape[1]))
    if work in ("cholesky", "eigh"):
        a = a + a.swapaxes(1, 2) + shift
    elif work == "solve":
        a = a + shift[::-1]
    elif work == "qr" and shape[1] == shape[2]:
        a = a + shift
    if shape[0] == 1:
        a, b = a[0], b[0]
    forms: list[Work] = [partial(factor, xp.linalg, work, a, b)]
    if not IS_ON_CPU:
        torch = importlib.import_module("torch")
        operands = map(torch.from_dlpack, (a, b))
        forms.append(partial(factor, torch.linalg, work, *operands))
    return forms


def poisson(dtype: Any, side: int) -> Any:
    rows, steps = xp.arange(side**2)[:, None], xp.array([-side, -1, 0, 1, side])
    columns = rows + steps
    wraps = (abs(steps) == 1) & (columns // side != rows // side)
    inside = (columns >= 0) & (columns < side**2) & ~wraps
    values = xp.broadcast_to(xp.where(steps == 0, 4, -1).astype(dtype), columns.shape)
    return matrix(values[inside], columns[inside], inside.sum(1))


def uneven(dtype: Any, rows: int, longest: int) -> Any:
    lengths = longest // (xp.arange(rows) * 48_271 % rows + 1) + 1
    count = int(lengths.sum())
    columns = xp.arange(count) * 2_654_435_761 % 4_294_967_291 % rows
    return matrix(noise(dtype, [count], 1), columns, lengths)


def matrix(values: Any, columns: Any, lengths: Any) -> Any:
    offsets = xp.pad(lengths.cumsum(), (1, 0))
    parts = (values, columns.astype("int32"), offsets.astype("int32"))
    return sparse.csr_matrix(parts, shape=(len(lengths), len(lengths)))


def conjugate_gradients(a: Any, b: Any) -> Any:
    x, residual, direction, old = xp.zeros_like(b), b.copy(), b, b @ b
    for _ in range(CG_STEPS):
        image = a @ direction
        length = old / (direction @ image)
        x += length * direction
        residual -= length * image
        squares = residual @ residual
        direction, old = residual + squares / old * direction, squares
    return x


def forms(work: str, dtype: Any, sizes: list[int]) -> list[Work]:
    if len(sizes) == 3:
        return dense(work, dtype, sizes)
    a = uneven(dtype, *sizes) if work == "uneven" else poisson(dtype, *sizes)
    b = noise(dtype, [a.shape[0]], 2)
    return [partial(conjugate_gradients, a, b) if work == "cg" else lambda: a @ b]


def main(rows: str) -> None:
    for work, dtype, sizes in ast.literal_eval(rows):
        peers = forms(work, {"f32": xp.float32, "f64": xp.float64}[dtype], sizes)
        results = abs(peers[0]().astype(xp.float64)).ravel()
        total = float((results * (noise(xp.float64, [results.size], 0) + 1)).sum())
        print(min(median_seconds(peer, finish) for peer in peers), total)


if __name__ == "__main__":
    main(sys.argv[1])
