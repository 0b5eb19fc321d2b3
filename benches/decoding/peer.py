"""As model.rs, in JAX, with the whole loop under one `jit`. Prints a row of the benchmark's table.

The arguments are the number of tokens, and a list that they must start with.
"""

import ast
import itertools
import math
import os
import statistics
import sys
import time
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # type: ignore[import-not-found]

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_default_matmul_precision", "highest")
np = jax.numpy

LAYERS, HEADS, WIDTH, VOCABULARY = 12, 12, 768, 50257
TOKENS, EXPECTED = int(sys.argv[1]), ast.literal_eval(sys.argv[2])
RUNS = 5
SEEDS = itertools.count(7919, 7919)

Array = Any


def noise(*shape: int) -> Array:
    index = np.arange(math.prod(shape)) + next(SEEDS)
    mixed = (index * 48271 % 65537) * (index % 65521 + 1) % 65537
    return ((mixed.astype(np.float32) / 65536 - 0.5) / 8).reshape(shape)


def new_norm() -> Any:
    return noise(WIDTH) + 1, noise(WIDTH)


def new_layer() -> Any:
    sides = [(WIDTH, 3 * WIDTH), (WIDTH, WIDTH), (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)]
    return new_norm(), new_norm(), *((noise(m, n), noise(n)) for m, n in sides)


def linear(x: Array, weights: Any) -> Array:
    return x @ weights[0] + weights[1]


def normalised(x: Array, weights: Any) -> Array:
    return (x - x.mean()) * jax.lax.rsqrt(x.var() + 1e-5) * weights[0] + weights[1]


@jax.jit  # type: ignore[untyped-decorator]
def decode(embeddings: Array, positions: Array, layers: Any, norm: Any) -> Array:
    def step(position: Array, state: Any) -> Any:
        tokens, caches = state[0], []
        x = embeddings[tokens[position]] + positions[position]
        is_seen = np.arange(TOKENS) <= position
        for layer, (keys, values) in zip(layers, state[1], strict=True):
            first, second, attend, project, widen, narrow = layer
            query, key, value = linear(normalised(x, first), attend).reshape(
                3, HEADS, -1
            )
            keys, values = (
                keys.at[:, position].set(key),
                values.at[:, position].set(value),
            )
            caches.append((keys, values))
            scores = (keys * query[:, None]).sum(-1) * 0.125
            weights = jax.nn.softmax(np.where(is_seen, scores, -np.inf))
            x += linear((weights[..., None] * values).sum(1).ravel(), project)
            x += linear(jax.nn.gelu(linear(normalised(x, second), widen)), narrow)
        token = (embeddings @ normalised(x, norm)).argmax()
        return tokens.at[position + 1].set(token), caches

    cache = np.zeros((HEADS, TOKENS, WIDTH // HEADS), np.float32)
    start = np.zeros(TOKENS + 1, np.int64), [(cache, cache)] * LAYERS
    return jax.lax.fori_loop(0, TOKENS, step, start)[0]


def milliseconds(model: Any) -> float:
    start = time.perf_counter()
    tokens = decode(*model).tolist()
    took = time.perf_counter() - start
    if tokens[: len(EXPECTED)] != EXPECTED:
        sys.exit(f"JAX has {tokens} for {EXPECTED}")
    return took * 1e3


def main() -> None:
    tables = noise(VOCABULARY, WIDTH), noise(TOKENS, WIDTH)
    model = jax.block_until_ready(
        (*tables, [new_layer() for _ in range(LAYERS)], new_norm())
    )
    first = milliseconds(model)
    each = statistics.median(milliseconds(model) for _ in range(RUNS)) / TOKENS
    print(f"| JAX      | {each:6.3f} |      | {first:6.0f} |")


main()
