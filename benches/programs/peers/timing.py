"""Times the programs of `cargo bench --bench programs` in JAX and PyTorch.

Each argument is a program's name, its input shapes and its number of turns. The script compiles
them all, and prints an empty line. Then, for each name and checksum on its input, it prints the
median seconds of JAX and of PyTorch's faster form.
"""

import ast
import math
import multiprocessing
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import algebra
import ensembles
import fluids
import grids
import jax  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]
import unseen
from libraries import Array, Jax, Torch, TorchOutOfPlace

MODULES = [algebra, ensembles, fluids, grids, unseen]
RUNS = 5
# Each process that compiles also runs its program, so they must fit on the GPU together.
COMPILERS = 7
# The libraries add in different orders, and draw different random numbers.
TOLERANCE = 1e-5
RANDOM_TOLERANCE = 0.02

warnings.filterwarnings("ignore", "Some donated buffers were not usable")
# The processes share what they compile through files.
jax.config.update("jax_compilation_cache_dir", os.path.abspath("compiled"))
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


class Problem(NamedTuple):
    name: str
    shapes: list[list[int]]
    turns: int

    @classmethod
    def of_arguments(cls) -> dict[str, "Problem"]:
        problems = (cls(*ast.literal_eval(argument)) for argument in sys.argv[1:])
        return {own.name: own for own in problems}

    def check(self, own: float, checksum: float) -> None:
        tolerance = RANDOM_TOLERANCE if self.name == "monte_carlo" else TOLERANCE
        if not math.isclose(own, checksum, rel_tol=tolerance):
            sys.exit(f"{self.name}: a peer has {own} for {checksum}")

    def inputs(self) -> list[Array]:
        def noise(shape: list[int], seed: int) -> Array:
            index = Torch.np.arange(math.prod(shape)) + seed * 7919
            mixed = (index * 48271 % 65537) * (index % 65521 + 1) % 65537
            return (mixed.double() / 65537).reshape(shape)

        return [noise(shape, seed) for seed, shape in enumerate(self.shapes, 1)]

    def forms(self) -> Iterator[Callable[[], tuple[float, float]]]:
        """JAX, and then PyTorch's forms. Each runs once, and gives its seconds and its checksum."""
        program = next(getattr(m, self.name) for m in MODULES if hasattr(m, self.name))
        jitted = jax.jit(lambda all: program(Jax(), self.turns, *all), donate_argnums=0)
        yield lambda: timed(
            lambda all: jax.block_until_ready(jitted(all)),
            jax.block_until_ready(
                [jax.numpy.array(jax.dlpack.from_dlpack(x)) for x in self.inputs()]
            ),
        )
        in_place, out_of_place = Torch(), TorchOutOfPlace()
        yield lambda: timed(
            lambda all: program(in_place, self.turns, *all), self.inputs()
        )
        yield lambda: timed(
            lambda all: program(out_of_place, self.turns, *all), self.inputs()
        )


def timed(run: Callable[[Any], Any], inputs: list[Array]) -> tuple[float, float]:
    def now() -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.perf_counter()

    start = now()
    results = run(inputs)
    return now() - start, sum(float((result * result).mean()) for result in results)


def compile_form(problem: Problem, index: int) -> None:
    list(problem.forms())[index]()


def seconds(problem: Problem, checksum: float) -> Iterator[float]:
    for form in problem.forms():
        problem.check(form()[1], checksum)
        yield statistics.median(form()[0] for _ in range(RUNS))
        torch.cuda.empty_cache()


def main() -> None:
    problems = Problem.of_arguments()
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(COMPILERS, context) as pool:
        jobs = [
            pool.submit(compile_form, own, index)
            for own in problems.values()
            for index in range(3)
        ]
        for job in jobs:
            job.result()
    print()
    for line in sys.stdin:
        name, checksum = line.split()
        in_jax, *in_torch = seconds(problems[name], float(checksum))
        print(in_jax, min(in_torch))


if __name__ == "__main__":
    main()
