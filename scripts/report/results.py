"""Reads the benchmarks' saved output."""

import math
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent.parent
SHORT_SIDE = 256


class Timing(NamedTuple):
    """A row of `blas`."""

    microseconds: float
    rate: float
    speed_up: float


class Program(NamedTuple):
    """A row of `programs`. Each ratio is of the plain form to the one with `eval`."""

    set: str
    name: str
    side: int
    turns: int
    milliseconds: float
    time_ratio: float
    peak_ratio: float
    peers: list[float]

    def speed_up(self) -> float:
        return min(self.peers) / self.milliseconds


@cache
def lines(device: str, bench: str) -> list[str]:
    return (ROOT / "benches/results" / device / f"{bench}.txt").read_text().splitlines()


def rows(device: str, bench: str) -> list[list[str]]:
    """The cells of its table, below the heading."""
    table = [line for line in lines(device, bench) if line.startswith("|")]
    body = (line for line in table if line != table[0])
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in body]


@cache
def blas(device: str, routine: str) -> dict[str, Timing]:
    """By size. `dgemm replayed` is the second row that follows some of `dgemm`."""
    timings, last = {}, ""
    for name, size, ours, rate, _, ratio, _ in rows(device, "blas"):
        if routine == (f"{last} replayed" if name == "replayed" else name):
            timings[size] = Timing(float(ours), float(rate), float(ratio))
        last = name
    return timings


def whole_programs(device: str) -> list[Program]:
    def program(row: list[str]) -> Program:
        time, time_by_hand, peak, peak_by_hand = map(float, row[4:8])
        ratios = time / time_by_hand, peak / peak_by_hand
        peers = [float(cell) for cell in row[10:12] if cell]
        return Program(row[0], row[1], int(row[2]), int(row[3]), time, *ratios, peers)

    return [program(row) for row in rows(device, "programs")]


def sides(shape: str) -> list[int]:
    return [int(word) for word in shape.split() if word.isdigit()]


def is_irregular(shape: str) -> bool:
    return min(sides(shape)) <= SHORT_SIDE


def is_square(shape: str) -> bool:
    return len(set(sides(shape))) == 1


def geometric_mean(ratios: Iterable[float]) -> float:
    logarithms = [math.log(ratio) for ratio in ratios]
    return math.exp(sum(logarithms) / len(logarithms))
