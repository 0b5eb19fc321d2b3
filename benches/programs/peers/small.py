"""Times the programs of `cargo bench --bench programs -- --small` in JAX.

It is driven as timing.py is, and prints the median seconds of a warm run, and the seconds of the
first, in which JAX traces and compiles.
"""

import os
import statistics
import sys

# NVIDIA's compilers have a cache of their own.
os.environ["CUDA_CACHE_DISABLE"] = "1"

import jax  # type: ignore[import-not-found]
from timing import Problem

RUNS = 51


def main() -> None:
    jax.config.update("jax_enable_compilation_cache", False)
    problems = Problem.of_arguments()
    print()
    for line in sys.stdin:
        name, checksum = line.split()
        run = next(problems[name].forms())
        first, own = run()
        problems[name].check(own, float(checksum))
        print(statistics.median(run()[0] for _ in range(RUNS)), first)


if __name__ == "__main__":
    main()
