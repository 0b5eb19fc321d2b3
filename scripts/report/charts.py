"""The charts of docs/reference/benchmarks.md. Each has a dot for every case's speed-up, on a log scale."""

import math
from collections.abc import Callable
from html import escape
from typing import NamedTuple

from results import (
    blas,
    geometric_mean,
    is_irregular,
    is_square,
    rows,
    sides,
    whole_programs,
)

WIDTH, LABELS, MARGIN, TOP, PITCH = 860, 330, 70, 78, 24
COLOURS = ["#0072b2", "#d55e00", "#009e73"]


class Chart(NamedTuple):
    title: str
    # What each colour stands for.
    legend: list[str]
    # Each row's label, and the speed-ups of each colour.
    rows: list[tuple[str, list[list[float]]]]
    shows_means: bool = False


def text(x: float, y: float, words: str, extra: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{extra}>{escape(words)}</text>'


def line(x: float, top: float, bottom: float, colour: str, width: int = 1) -> str:
    return f'<path d="M{x:.1f} {top:.0f}V{bottom:.0f}" stroke="{colour}" stroke-width="{width}"/>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.0f}" r="4" fill="{colour}" opacity="0.65"/>'


def svg(chart: Chart) -> str:
    ratios = [ratio for _, series in chart.rows for own in series for ratio in own]
    least = min(math.floor(math.log2(min(ratios))), -1)
    most = math.ceil(math.log2(max(ratios)))
    bottom = TOP + PITCH * len(chart.rows)

    def place(ratio: float) -> float:
        share = (math.log2(ratio) - least) / (most - least)
        return LABELS + share * (WIDTH - LABELS - MARGIN)

    shapes = [text(12, 24, chart.title, ' font-size="15" font-weight="bold"')]
    for number, name in enumerate(chart.legend):
        left = LABELS + 150 * number
        shapes += [dot(left, 50, COLOURS[number]), text(left + 10, 54, name)]
    for tick in (2.0**power for power in range(least, most + 1)):
        shapes.append(
            line(place(tick), TOP - 10, bottom, "#333" if tick == 1 else "#ddd")
        )
        shapes.append(
            text(place(tick), bottom + 16, f"{tick:g}×", ' text-anchor="middle"')
        )
    for number, (label, series) in enumerate(chart.rows):
        y = TOP + PITCH * number
        shapes.append(text(LABELS - 14, y + 4, label, ' text-anchor="end"'))
        for colour, own in zip(COLOURS, series, strict=False):
            shapes += [dot(place(ratio), y, colour) for ratio in own]
        if chart.shows_means:
            mean = geometric_mean(ratio for own in series for ratio in own)
            shapes.append(line(place(mean), y - 8, y + 8, "#000", 2))
            shapes.append(text(WIDTH - 12, y + 4, f"{mean:.2f}×", ' text-anchor="end"'))
    if chart.shows_means:
        shapes.append(text(WIDTH - 12, 54, "Geometric mean", ' text-anchor="end"'))
    size = f'width="{WIDTH}" height="{bottom + 28}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])


def speed_ups(
    device: str, *routines: str, where: Callable[[str], bool] = lambda _: True
) -> list[float]:
    timings = (blas(device, routine).items() for routine in routines)
    return [timing.speed_up for own in timings for size, timing in own if where(size)]


def overview() -> Chart:
    def is_large_square(size: str) -> bool:
        return is_square(size) and sides(size)[0] >= 2048

    def fused(device: str) -> list[float]:
        table = rows(device, "fused")
        return [min(map(float, peers)) / float(ours) for _, ours, _, *peers, _ in table]

    reductions = ["dot", "asum", "nrm2", "gemv N", "gemv T"]
    squares = [
        ("f32", "sgemm"),
        ("f32 with Split", "split"),
        ("f64", "dgemm"),
        ("bf16", "bf16"),
    ]
    on_gpu = [
        (
            "Whole programs, over JAX and torch.compile at their best",
            [own.speed_up() for own in whole_programs("cuda")],
        ),
        ("Fused expressions, over PyTorch and JAX at their best", fused("cuda")),
        (
            "Vector updates, over cuBLAS",
            speed_ups("cuda", "axpy", "scal", "copy", "triad"),
        ),
        ("dot, asum, nrm2 and gemv", speed_ups("cuda", *reductions)),
        ("Irregular gemm, f32", speed_ups("cuda", "sgemm", where=is_irregular)),
        ("Irregular gemm, f64", speed_ups("cuda", "dgemm", where=is_irregular)),
        ("Irregular gemm, bf16", speed_ups("cuda", "bf16", where=is_irregular)),
        *(
            (
                f"Large square gemm, {name}",
                speed_ups("cuda", own, where=is_large_square),
            )
            for name, own in squares
        ),
        ("Complex gemm", speed_ups("cuda", "cgemm", "zgemm")),
    ]
    on_cpu = [
        ("Fused expressions, over rayon loops fused by hand", fused("cpu")),
        ("dot and gemv, over OpenBLAS", speed_ups("cpu", "dot", "gemv N", "gemv T")),
        ("gemm, f32 and f64", speed_ups("cpu", "sgemm", "dgemm")),
    ]
    body = [(label, [own]) for label, own in on_gpu]
    body += [(label, [[], own]) for label, own in on_cpu]
    title = "ndexpr's speed-up over its peers: one dot for each case"
    return Chart(title, ["CUDA", "CPU"], body, shows_means=True)


def fused() -> Chart:
    body = [
        (name, [[float(peer) / float(ours)] for peer in peers])
        for name, ours, _, *peers, _ in rows("cuda", "fused")
    ]
    title = "Fused expressions through CUDA: the speed-up over each peer"
    return Chart(title, ["PyTorch", "torch.compile", "JAX"], body)


def gemm() -> Chart:
    timings = [blas("cuda", routine) for routine in ("sgemm", "dgemm", "bf16")]
    body = [(size, [[own[size].speed_up] for own in timings]) for size in timings[0]]
    return Chart("gemm: the speed-up over cuBLAS", ["f32", "f64", "bf16"], body)


CHARTS = {"overview": overview, "fused": fused, "gemm": gemm}
