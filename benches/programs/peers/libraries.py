"""What differs between JAX and PyTorch, so that each program is written once."""

import os
from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

# JAX would otherwise keep most of the GPU's memory from the others.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]

jax.config.update("jax_enable_x64", True)
torch.set_default_dtype(torch.float64)

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# Compiled functions ignore PyTorch's default device, so these must be told.
FACTORIES = ["arange", "asarray", "eye", "linspace", "zeros"]

Array = Any
State = tuple[Array, ...]
# It takes the library, the number of the turn, the state, and the arrays that never change.
Step = Callable[..., State]
INNER = (slice(1, -1), slice(1, -1))


class Index:
    """`at[1:, 0]` is that index."""

    def __getitem__(self, index: Any) -> Any:
        return index


at = Index()


class Library:
    """`np` has the functions whose names and arguments the two libraries share."""

    np: Any

    def put(self, array: Array, index: Any, value: Any) -> Array:
        """The array with a region replaced. The old array must not be used again."""
        raise NotImplementedError

    def copy(self, array: Array) -> Array:
        raise NotImplementedError

    def pad(self, array: Array) -> Array:
        """The matrix in a frame of zeros."""
        raise NotImplementedError

    def normal(self, like: Array, turn: Any) -> Array:
        raise NotImplementedError

    def repeat(self, step: Step, turns: int, state: State, *fixed: Array) -> State:
        """Runs a loop in the library's fastest way."""
        raise NotImplementedError

    def call(self, function: Callable[..., Any], *arrays: Array) -> Any:
        """Runs work outside a loop, compiled."""
        raise NotImplementedError


class Jax(Library):
    """The whole program is under one `jit`, with each loop as a `fori_loop`."""

    np = jax.numpy

    def put(self, array: Array, index: Any, value: Any) -> Array:
        return array.at[index].set(value)

    def copy(self, array: Array) -> Array:
        return array

    def pad(self, array: Array) -> Array:
        return self.np.pad(array, 1)

    def normal(self, like: Array, turn: Any) -> Array:
        key = jax.random.fold_in(jax.random.key(0), turn)
        return jax.random.normal(key, like.shape, like.dtype)

    def repeat(self, step: Step, turns: int, state: State, *fixed: Array) -> State:
        def body(turn: Any, state: State) -> State:
            return step(self, turn, *state, *fixed)

        return tuple(jax.lax.fori_loop(0, turns, body, state))

    def call(self, function: Callable[..., Any], *arrays: Array) -> Any:
        return function(self, *arrays)


@cache
def compiled(function: Callable[..., Any]) -> Any:
    return torch.compile(function, dynamic=False)


class Torch(Library):
    """Each turn is one call to a function from `torch.compile`."""

    np = SimpleNamespace(
        **vars(torch)
        | {name: partial(getattr(torch, name), device=DEVICE) for name in FACTORIES}
    )

    def put(self, array: Array, index: Any, value: Any) -> Array:
        array[index] = value
        return array

    def copy(self, array: Array) -> Array:
        return array.clone()

    def pad(self, array: Array) -> Array:
        return torch.nn.functional.pad(array, (1, 1, 1, 1))

    def normal(self, like: Array, turn: Any) -> Array:
        return torch.randn_like(like)

    def repeat(self, step: Step, turns: int, state: State, *fixed: Array) -> State:
        for turn in self.np.arange(turns).unbind():
            state = compiled(step)(self, turn, *state, *fixed)
        return state

    def call(self, function: Callable[..., Any], *arrays: Array) -> Any:
        return compiled(function)(self, *arrays)


class TorchOutOfPlace(Torch):
    """A write makes a new array, which often compiles to fewer passes."""

    def put(self, array: Array, index: Any, value: Any) -> Array:
        return super().put(array.clone(), index, value)


def neighbours(u: Array) -> Array:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
