"""The tables of docs/reference/benchmarks.md, each as rows of cells below a heading."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from results import (
    Timing,
    blas,
    geometric_mean,
    is_irregular,
    is_square,
    lines,
    rows,
    whole_programs,
)

Table = list[list[str]]
# A heading, a device and a routine.
Column = tuple[str, str, str]

NAMES = {"cuda": "CUDA", "opencl": "OpenCL", "cpu": "CPU"}
CPUS = {"cpu": "CPU", "cpu16": "16 cores"}
GEMM_CUDA: list[Column] = [
    ("CUDA `f32`", "cuda", "sgemm"),
    ("CUDA `f64`", "cuda", "dgemm"),
    ("CUDA `bf16`", "cuda", "bf16"),
]
GEMM_OTHERS: list[Column] = [
    ("OpenCL `f32`", "opencl", "sgemm"),
    ("CPU `f32`", "cpu", "sgemm"),
    ("CPU `f64`", "cpu", "dgemm"),
]
TENSOR: list[Column] = [
    ("`f16`", "cuda", "f16"),
    ("`Split`", "cuda", "split"),
    ("`Tf32`", "cuda", "tf32"),
]


class Measure(NamedTuple):
    """The figure of a `Timing` that a table shows beside the speed-up."""

    unit: str
    of: Callable[[Timing], float]


TIME = Measure("µs", lambda timing: timing.microseconds)
BANDWIDTH = Measure("GB/s", lambda timing: timing.rate)
THROUGHPUT = Measure("GFLOP/s", lambda timing: timing.rate)


def figure(number: float | str) -> str:
    value = float(number)
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}"


def times(ratio: float | str) -> str:
    return f"{float(ratio):.2f}×"


def headings(subjects: Iterable[str], *units: str) -> list[str]:
    """One heading for each subject in each unit."""
    return [f"{subject} ({unit})" for subject in subjects for unit in units]


def cells(timings: Iterable[Timing | None], measure: Measure) -> list[str]:
    """Two cells for each timing, which are blank if it was not measured."""
    pairs = (
        [figure(measure.of(own)), times(own.speed_up)] if own else ["", ""]
        for own in timings
    )
    return [cell for pair in pairs for cell in pair]


def by_size(corner: str, columns: list[Column], measure: Measure) -> Table:
    """A row for each size, and two columns for each of `columns`."""
    timings = [blas(device, routine) for _, device, routine in columns]
    body = [
        [size, *cells((own.get(size) for own in timings), measure)]
        for size in timings[0]
    ]
    subjects = (subject for subject, _, _ in columns)
    return [[corner, *headings(subjects, measure.unit, "speed-up")], *body]


def by_routine(routines: list[str], measure: Measure) -> Table:
    """A row for each device and routine, and two columns for each size."""
    sizes = blas("cuda", routines[0])
    body = [
        [name, routine, *cells(map(timings.get, sizes), measure)]
        for device, name in NAMES.items()
        for routine in routines
        if (timings := blas(device, routine))
    ]
    return [["Device", "Routine", *headings(sizes, measure.unit, "speed-up")], *body]


def gemv() -> Table:
    columns = [
        (f"{NAMES[device]} {flag}", device, f"gemv {flag}")
        for device in ("cuda", "cpu")
        for flag in "NT"
    ]
    return by_size("m × n", columns, TIME)


def gemm_means() -> Table:
    def summary(
        device: str, routine: str, is_counted: Callable[[str], bool]
    ) -> list[str]:
        timings = blas(device, routine).items()
        ratios = [timing.speed_up for size, timing in timings if is_counted(size)]
        return (
            [times(geometric_mean(ratios)), times(min(ratios))] if ratios else ["", ""]
        )

    body = [
        [
            name,
            *summary(device, routine, lambda size: not is_square(size)),
            *summary(device, routine, is_irregular),
            *summary(device, f"{routine} replayed", is_irregular),
        ]
        for name, device, routine in GEMM_CUDA + GEMM_OTHERS
    ]
    shapes = ["ISAAC's shapes", "Irregular", "Irregular, replayed"]
    return [
        ["Device and type", *headings(shapes, "mean speed-up", "least speed-up")],
        *body,
    ]


def complex_gemm() -> Table:
    columns = [
        (f"{NAMES[device]} {routine}", device, routine)
        for device in ("cuda", "cpu")
        for routine in ("cgemm", "zgemm")
    ]
    return by_size("m × n × k", columns, THROUGHPUT)


def fused() -> Table:
    gpu_times = headings(["CUDA", "OpenCL", "PyTorch", "torch.compile", "JAX"], "µs")
    table = [
        [
            "Row",
            *gpu_times,
            "CUDA (speed-up)",
            *headings(CPUS.values(), "ms", "speed-up"),
        ]
    ]
    devices = ["cuda", "opencl", *CPUS]
    for cuda, opencl, *cpus in zip(
        *(rows(own, "fused") for own in devices), strict=True
    ):
        name, ours, _, *peers, speed_up = cuda
        on_gpu = [*map(figure, [ours, opencl[1], *peers]), times(speed_up)]
        on_cpus = ([figure(float(cpu[1]) / 1e3), times(cpu[-1])] for cpu in cpus)
        table.append([name, *on_gpu, *(cell for own in on_cpus for cell in own)])
    return table


def layouts() -> Table:
    body = [
        [own[0][0], own[0][4]]
        + [cell for row in own for cell in (figure(row[1]), times(row[3]))]
        for own in zip(*(rows(cpu, "layouts") for cpu in CPUS), strict=True)
    ]
    return [["Work", "Peer", *headings(CPUS.values(), "µs", "speed-up")], *body]


def blas_on_cpus() -> Table:
    def summary(cpu: str, routines: list[str]) -> list[str]:
        ratios = [own.speed_up for name in routines for own in blas(cpu, name).values()]
        return [times(geometric_mean(ratios)), times(min(ratios))]

    families = {
        "Level 1, real": ["axpy", "scal", "copy", "dot", "asum", "nrm2"],
        "Level 1, complex": ["caxpy", "cdotc"],
        "gemv": ["gemv N", "gemv T"],
        **{name: [name] for name in ("sgemm", "dgemm", "cgemm", "zgemm")},
    }
    body = [
        [name, *(cell for cpu in CPUS for cell in summary(cpu, routines))]
        for name, routines in families.items()
    ]
    heading = headings(CPUS.values(), "mean speed-up", "least speed-up")
    return [["Routines", *heading], *body]


def small_on_cpus() -> Table:
    def cells(row: list[str]) -> list[str]:
        plain, recorded, jax = float(row[3]), float(row[4]), float(row[9])
        return [f"{jax:.2f}", times(jax / plain), times(jax / recorded)]

    body = [
        [own[0][0], *(cell for row in own for cell in cells(row))]
        for own in zip(*(rows(cpu, "small") for cpu in CPUS), strict=True)
    ]
    units = "JAX's ms", "plain speed-up", "recorded speed-up"
    return [["Program", *headings(CPUS.values(), *units)], *body]


def views() -> Table:
    subjects = [
        f"{name} `{kind}`" for name in NAMES.values() for kind in ("f32", "f16")
    ]
    body = [
        [own[0][0].capitalize(), *(figure(cell) for row in own for cell in row[1:])]
        for own in zip(*(rows(device, "views") for device in NAMES), strict=True)
    ]
    return [["View", *headings(subjects, "GB/s")], *body]


def short_axes() -> Table:
    heading = next(own for own in lines("cuda", "short_axes") if own.startswith("|"))
    lengths = [cell.strip() for cell in heading.split("|")[4:-1]]
    body = [
        [NAMES[device], *row[:3], *map(figure, row[3:])]
        for device in ("cuda", "cpu")
        for row in rows(device, "short_axes")
    ]
    return [["Device", "Reduction", "Axis", "Then", *headings(lengths, "ps")], *body]


def ordering() -> Table:
    def body(gpu: list[str], cpu: list[str]) -> list[str]:
        slowest = max(map(float, gpu[2:7])) / float(gpu[1])
        first = [gpu[0], figure(gpu[1]), times(gpu[9]), times(slowest), figure(gpu[7])]
        return [*first, figure(cpu[1]), times(cpu[9])]

    heading = [
        "Work",
        *headings(["CUDA"], "µs", "speed-up", "slowest data", "µs in `f64`"),
        *headings(["CPU"], "µs", "speed-up"),
    ]
    return [heading, *map(body, rows("cuda", "ordering"), rows("cpu", "ordering"))]


def stencils() -> Table:
    def cells(row: list[str]) -> list[str]:
        return [row[2], figure(row[3]), times(row[6])]

    body = [
        [*gpu[:2], *cells(gpu), figure(gpu[4]), gpu[7], *cells(cpu)]
        for gpu, cpu in zip(
            rows("cuda", "stencils"), rows("cpu", "stencils"), strict=True
        )
    ]
    units = "shape", "µs", "speed-up"
    on_gpu = headings(["CUDA"], *units, "µs, recorded", "memory ratio")
    return [["Stencil", "Type", *on_gpu, *headings(["CPU"], *units)], *body]


def windows() -> Table:
    def cells(row: list[str]) -> list[str]:
        return [*map(figure, row[2:5]), times(row[6])]

    body = [
        [*gpu[:2], *cells(gpu), *cells(cpu)]
        for gpu, cpu in zip(
            rows("cuda", "windows"), rows("cpu", "windows"), strict=True
        )
    ]
    units = "µs", "µs, odd sides", "µs in `f64`", "speed-up"
    return [["Work", "Window", *headings(["CUDA", "CPU"], *units)], *body]


def contractions() -> Table:
    body = [
        [f"`{work}`", shapes, figure(ours), figure(peer), times(speed_up)]
        for work, shapes, ours, peer, speed_up in rows("cpu", "products")
    ]
    return [["Work", "Shapes", "Ours (µs)", "Best peer (µs)", "Speed-up"], *body]


def around_products() -> Table:
    body = [
        [f"`{work}`", f"`{dtype}`", *counts, figure(ours), figure(peer), times(ratio)]
        for work, dtype, *counts, ours, peer, ratio in rows("cuda", "tables")
    ]
    case = ["Work", "Type", "Sizes", "Launches", "Peak (MiB)"]
    return [[*case, "Ours (µs)", "Best peer (µs)", "Speed-up"], *body]


def transforms(device: str) -> Table:
    body = [
        [f"`{work}`", f"`{dtype}`", shape, launches]
        + [*map(figure, (first, ours, peer)), times(ratio)]
        for work, dtype, shape, launches, first, ours, peer, ratio in rows(
            device, "fft"
        )
    ]
    case = ["Work", "Type", "Shape", "Launches", "First use (ms)"]
    return [[*case, "Ours (µs)", "Peer (µs)", "Speed-up"], *body]


def solvers(device: str) -> Table:
    body = [
        [f"`{work}`", f"`{dtype}`", *counts, figure(ours), figure(peer), times(ratio)]
        for work, dtype, *counts, ours, peer, ratio in rows(device, "solvers")
    ]
    case = ["Work", "Type", "Sizes", "Launches"]
    return [[*case, "Ours (µs)", "Best peer (µs)", "Speed-up"], *body]


def with_means(heading: list[str], body: list[tuple[str, list[float]]]) -> Table:
    """The columns whose headings end in "(ms)" are times, and the others are speed-ups."""
    are_times = [own.endswith("(ms)") for own in heading[1:]]
    columns = zip(are_times, zip(*(numbers for _, numbers in body)))
    means = ["" if is_time else times(geometric_mean(own)) for is_time, own in columns]
    cells = [
        [
            name,
            *(
                (figure if is_time else times)(own)
                for is_time, own in zip(are_times, numbers)
            ),
        ]
        for name, numbers in body
    ]
    return [heading, *cells, ["Geometric mean", *means]]


def python_programs(device: str, bench: str) -> list[tuple[str, list[float]]]:
    return [(row[0], [*map(float, row[3:])]) for row in rows(device, bench)]


def python_on_a_gpu() -> Table:
    rust = {row[1]: float(row[4]) for row in rows("cuda", "rust_beside_python")}
    body = [
        (name, [*numbers, rust[name], rust[name] / numbers[0]])
        for name, numbers in python_programs("cuda", "python")
    ]
    beside_cupy = ["Program", "Ours (ms)", "CuPy (ms)", "Speed-up"]
    return with_means([*beside_cupy, "Our Rust (ms)", "Speed-up over Rust"], body)


def python_beside(peer: str, device: str, bench: str) -> Table:
    heading = ["Program", "Ours (ms)", f"{peer} (ms)", "Speed-up"]
    return with_means(heading, python_programs(device, bench))


def programs() -> Table:
    body = [
        [own.set, own.name, f"{own.side:,}", f"{own.turns:,}"]
        + [*map(figure, (own.milliseconds, *own.peers)), times(own.speed_up())]
        for own in whole_programs("cuda")
    ]
    times_taken = [f"{name} (ms)" for name in ("CUDA", "JAX", "torch.compile")]
    return [["Set", "Program", "Side", "Turns", *times_taken, "CUDA (speed-up)"], *body]


def small_programs() -> Table:
    def cells(row: list[str]) -> list[str]:
        plain, recorded, first, warm_jax, first_jax = map(float, row[3:6] + row[9:11])
        return [
            *(f"{own:.2f}" for own in (warm_jax, plain)),
            times(warm_jax / plain),
            f"{recorded:.2f}",
            times(warm_jax / recorded),
            *map(figure, (first_jax, first)),
            times(first_jax / first),
        ]

    body = [[*row[:3], *cells(row)] for row in rows("cuda", "small")]
    warm = ["JAX (ms)", *headings(["Plain", "Recorded"], "ms", "speed-up")]
    first = ["JAX's first run (ms)", *headings(["First run"], "ms", "speed-up")]
    return [["Program", "Side", "Turns", *warm, *first], *body]


def decoding() -> Table:
    body = [
        [row[0][0].upper() + row[0][1:], *row[1:]] for row in rows("cuda", "decoding")
    ]
    return [["Form", "A token (ms)", "Launches a token", "First run (ms)"], *body]


def programs_by_hand() -> Table:
    body = [
        [own[0].name]
        + [f"{ratio:.2f}" for row in own for ratio in (row.time_ratio, row.peak_ratio)]
        for own in zip(*map(whole_programs, NAMES), strict=True)
    ]
    return [["Program", *headings(NAMES.values(), "time ratio", "memory ratio")], *body]


def kernels() -> Table:
    cpu = {row[0]: [figure(row[1]), times(row[4])] for row in rows("cpu", "kernels")}
    body = [
        [size, figure(ours), times(ratio), figure(expression), *cpu.get(size, ["", ""])]
        for size, ours, _, _, ratio, expression in rows("cuda", "kernels")
    ]
    heading = [
        "Elements",
        *headings(["CUDA"], "µs", "speed-up"),
        "CUDA, as an expression (µs)",
        *headings(["CPU"], "µs", "speed-up"),
    ]
    return [heading, *body]


def transfers() -> Table:
    copies: dict[str, None] = {}
    body: dict[tuple[str, str], list[str]] = {}
    for device in ("cuda", "opencl"):
        for size, copy, ours, _, ratio in rows(device, "transfers"):
            copies[copy] = None
            body.setdefault((NAMES[device], size), []).extend(
                [figure(ours), times(ratio)]
            )
    heading = ["Device", "Size (MiB)", *headings(copies, "GB/s", "speed-up")]
    return [heading, *([*case, *figures] for case, figures in body.items())]


def latency() -> Table:
    body = [
        [work, f"{float(ours):,.2f}", name, f"{float(peer):,.2f}", ratio]
        for work, ours, peer, ratio, name in rows("cuda", "latency")
    ]
    return [["Case", "Ours (µs)", "Peer", "Peer (µs)", "Ours ÷ peer"], *body]


def growth() -> Table:
    body = [
        [cpu[0].capitalize(), f"{int(cpu[1]):,}", f"{int(cpu[3]):,}"]
        + [cell for row in (cuda, cpu) for cell in (figure(row[4]), row[5])]
        for cuda, cpu in zip(rows("cuda", "growth"), rows("cpu", "growth"), strict=True)
    ]
    return [
        [
            "Program",
            "Usual size",
            "Larger size",
            *headings(["CUDA", "CPU"], "ms", "ratio"),
        ],
        *body,
    ]


TABLES: dict[str, Callable[[], Table]] = {
    "updates": lambda: by_routine(["axpy", "scal", "copy", "triad"], BANDWIDTH),
    "reductions": lambda: by_routine(["dot", "asum", "nrm2"], TIME),
    "gemv": gemv,
    "gemm-means": gemm_means,
    "gemm-cuda": lambda: by_size("m × n × k", GEMM_CUDA, TIME),
    "gemm-others": lambda: by_size("m × n × k", GEMM_OTHERS, TIME),
    "epilogue": lambda: by_size("m × n × k", [("CUDA", "cuda", "epilogue")], TIME),
    "unseen": lambda: by_size("m × n × k", [("CUDA", "cuda", "unseen")], TIME),
    "tensor": lambda: by_size("m × n × k", TENSOR, TIME),
    "complex-vectors": lambda: by_routine(["caxpy", "cdotc"], BANDWIDTH),
    "complex-gemm": complex_gemm,
    "fused": fused,
    "layouts": layouts,
    "blas-on-cpus": blas_on_cpus,
    "small-on-cpus": small_on_cpus,
    "views": views,
    "ordering": ordering,
    "short-axes": short_axes,
    "stencils": stencils,
    "windows": windows,
    "contractions": contractions,
    "around-products": around_products,
    "fft-cuda": lambda: transforms("cuda"),
    "fft-cpu": lambda: transforms("cpu"),
    "solvers-cuda": lambda: solvers("cuda"),
    "solvers-cpu": lambda: solvers("cpu"),
    "python-cuda": python_on_a_gpu,
    "python-small": lambda: python_beside("CuPy", "cuda", "python_small"),
    "python-cpu": lambda: python_beside("NumPy", "cpu", "python"),
    "programs": programs,
    "programs-by-hand": programs_by_hand,
    "small-programs": small_programs,
    "decoding": decoding,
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
