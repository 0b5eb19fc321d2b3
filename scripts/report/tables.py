"""The tables of docs/reference/benchmarks.md, each as rows of cells below a heading."""

from collections.abc import Callable, Iterable

from results import (
    Timing,
    blas,
    geometric_mean,
    is_irregular,
    is_square,
    rows,
)

Table = list[list[str]]
# A heading, a device and a routine.
Column = tuple[str, str, str]

NAMES = {"cuda": "CUDA", "opencl": "OpenCL", "cpu": "CPU"}
GEMM: list[Column] = [
    ("CUDA `f32`", "cuda", "sgemm"),
    ("CUDA `f64`", "cuda", "dgemm"),
    ("CUDA `bf16`", "cuda", "bf16"),
    ("OpenCL `f32`", "opencl", "sgemm"),
    ("CPU `f32`", "cpu", "sgemm"),
    ("CPU `f64`", "cpu", "dgemm"),
]
TENSOR: list[Column] = [
    ("`f16`", "cuda", "f16"),
    ("`Split`", "cuda", "split"),
    ("`Tf32`", "cuda", "tf32"),
]


def figure(number: float | str) -> str:
    value = float(number)
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}"


def times(ratio: float | str) -> str:
    return f"{float(ratio):.2f}×"


def rate(timing: Timing) -> str:
    return f"{figure(timing.rate)}, {times(timing.speed_up)}"


def time(timing: Timing) -> str:
    return f"{figure(timing.microseconds)}, {times(timing.speed_up)}"


def by_size(corner: str, columns: list[Column], show: Callable[[Timing], str]) -> Table:
    timings = [blas(device, routine) for _, device, routine in columns]
    body = [
        [size, *(show(own[size]) if size in own else "" for own in timings)]
        for size in timings[0]
    ]
    return [[corner, *(heading for heading, _, _ in columns)], *body]


def by_routine(routines: list[str], show: Callable[[Timing], str]) -> Table:
    columns = [
        (f"{name} {routine}", device, routine)
        for device, name in NAMES.items()
        for routine in routines
        if blas(device, routine)
    ]
    return [list(row) for row in zip(*by_size("", columns, show), strict=True)]


def gemv() -> Table:
    columns = [
        (f"{NAMES[device]}, {flag}", device, f"gemv {flag}")
        for device in ("cuda", "cpu")
        for flag in "NT"
    ]
    return by_size("m × n", columns, time)


def gemm_means() -> Table:
    def summary(ratios: Iterable[float]) -> str:
        own = list(ratios)
        return f"{times(geometric_mean(own))}, {times(min(own))}" if own else ""

    def row(heading: str, suffix: str, is_counted: Callable[[str], bool]) -> list[str]:
        timings = (blas(device, name + suffix).items() for _, device, name in GEMM)
        ratios = (
            (t.speed_up for size, t in own if is_counted(size)) for own in timings
        )
        return [heading, *map(summary, ratios)]

    return [
        ["Speed-up: geometric mean, least", *(heading for heading, _, _ in GEMM)],
        row("ISAAC's shapes", "", lambda size: not is_square(size)),
        row("Irregular shapes", "", is_irregular),
        row("The same, replayed", " replayed", is_irregular),
    ]


def unseen() -> Table:
    heading, *body = by_size("m × n × k", [("µs, speed-up", "cuda", "unseen")], time)
    half = len(body) // 2
    return [
        heading * 2,
        *(a + b for a, b in zip(body[:half], body[half:], strict=True)),
    ]


def complex_gemm() -> Table:
    columns = [
        (f"{NAMES[device]} {routine}", device, routine)
        for device in ("cuda", "cpu")
        for routine in ("cgemm", "zgemm")
    ]
    return by_size("m × n × k", columns, rate)


def fused() -> Table:
    heading = "Row|CUDA|OpenCL|PyTorch|torch.compile|JAX|Speed-up|CPU, ms|Speed-up"
    table = [heading.split("|")]
    for cuda, opencl, cpu in zip(*(rows(own, "fused") for own in NAMES), strict=True):
        name, ours, _, *peers, speed_up = cuda
        on_gpu = [*map(figure, [ours, opencl[1], *peers]), times(speed_up)]
        table.append([name, *on_gpu, figure(float(cpu[1]) / 1e3), times(cpu[-1])])
    return table


def views() -> Table:
    heading = [f"{name} `{kind}`" for name in NAMES.values() for kind in ("f32", "f16")]
    body = [
        [own[0][0].capitalize(), *(figure(cell) for row in own for cell in row[1:])]
        for own in zip(*(rows(device, "views") for device in NAMES), strict=True)
    ]
    return [["View", *heading], *body]


def programs() -> Table:
    body = [
        [own[0][0].capitalize(), f"{own[0][1]}²"]
        + [f"{figure(row[2].split()[0])}, {row[3]}" for row in own]
        for own in zip(*(rows(device, "programs") for device in NAMES), strict=True)
    ]
    return [["Program", "Size", *NAMES.values()], *body]


def kernels() -> Table:
    cpu = {
        row[0]: f"{figure(row[1])}, {times(row[4])}" for row in rows("cpu", "kernels")
    }
    body = [
        [size, f"{figure(ours)}, {times(ratio)}", figure(expression), cpu.get(size, "")]
        for size, ours, _, _, ratio, expression in rows("cuda", "kernels")
    ]
    return [["Elements", "CUDA", "As an expression, CUDA", "CPU"], *body]


def transfers() -> Table:
    sizes: dict[str, None] = {}
    body: dict[str, list[str]] = {}
    for device in ("cuda", "opencl"):
        for size, copy, ours, _, ratio in rows(device, "transfers"):
            sizes[f"{size} MiB"] = None
            cell = f"{figure(ours)}, {times(ratio)}"
            body.setdefault(f"{NAMES[device]} {copy}", []).append(cell)
    return [["", *sizes], *([name, *cells] for name, cells in body.items())]


def latency() -> Table:
    body = [
        [work, f"{float(ours):,.2f}", f"{float(peer):,.2f}, {name}", ratio]
        for work, ours, peer, ratio, name in rows("cuda", "latency")
    ]
    return [["Case", "Ours, µs", "Peer, µs", "Ours ÷ peer"], *body]


def growth() -> Table:
    body = [
        [cpu[0].capitalize(), f"{int(cpu[1]):,} → {int(cpu[3]):,}"]
        + [f"{figure(row[4])}, {row[5]}" for row in (cuda, cpu)]
        for cuda, cpu in zip(rows("cuda", "growth"), rows("cpu", "growth"), strict=True)
    ]
    return [["Program", "Size", "CUDA", "CPU"], *body]


TABLES: dict[str, Callable[[], Table]] = {
    "updates": lambda: by_routine(["axpy", "scal", "copy", "triad"], rate),
    "reductions": lambda: by_routine(["dot", "asum", "nrm2"], time),
    "gemv": gemv,
    "gemm-means": gemm_means,
    "gemm": lambda: by_size("m × n × k", GEMM, time),
    "epilogue": lambda: by_size("m × n × k", [("CUDA", "cuda", "epilogue")], time),
    "unseen": unseen,
    "tensor": lambda: by_size("m × n × k", TENSOR, time),
    "complex-vectors": lambda: by_routine(["caxpy", "cdotc"], rate),
    "complex-gemm": complex_gemm,
    "fused": fused,
    "views": views,
    "programs": programs,
    "kernels": kernels,
    "transfers": transfers,
    "latency": latency,
    "growth": growth,
}


def markdown(table: Table) -> str:
    heading, *body = table
    rule = "|" + "---|" * len(heading)
    first, *rest = (f"| {' | '.join(row)} |" for row in [heading, *body])
    return "\n".join([first, rule, *rest])
