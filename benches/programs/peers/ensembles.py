"""As loops/ensembles.rs."""

from typing import Any

from libraries import Array, Library, State


def n_body_step(
    lib: Library, _: Any, position: Array, velocity: Array, mass: Array
) -> State:
    apart = position[None] - position[:, None]
    squared = (apart * apart).sum(-1) + 0.01
    pull = mass / (squared * lib.np.sqrt(squared))
    velocity = velocity + (apart * pull[..., None]).sum(1) * 1e-5
    return position + velocity * 1e-3, velocity


def n_body(
    lib: Library, turns: int, position: Array, velocity: Array, mass: Array
) -> State:
    return lib.repeat(n_body_step, turns, (position, velocity), mass)


def rk4_step(_: Library, __: Any, *state: Array) -> State:
    def lorenz(x: Array, y: Array, z: Array) -> State:
        return (y - x) * 10, x * (28 - z) - y, x * y - z * (8 / 3)

    def moved(slope: State, by: float) -> State:
        return tuple(state[i] + slope[i] * by for i in range(3))

    dt = 0.01
    k1 = lorenz(*state)
    k2 = lorenz(*moved(k1, dt / 2))
    k3 = lorenz(*moved(k2, dt / 2))
    k4 = lorenz(*moved(k3, dt))
    return moved(tuple(k1[i] + k2[i] * 2 + k3[i] * 2 + k4[i] for i in range(3)), dt / 6)


def rk4(lib: Library, turns: int, *state: Array) -> State:
    return lib.repeat(rk4_step, turns, state)


def adam_step(lib: Library, turn: Any, *arrays: Array) -> State:
    weights, m, v, samples, targets = arrays
    errors = 1 / (1 + lib.np.exp(-(samples @ weights))) - targets
    gradient = errors @ samples / len(targets)
    m, v = m * 0.9 + gradient * 0.1, v * 0.999 + gradient * gradient * 0.001
    mean, spread = m / (1 - 0.9 ** (turn + 1.0)), v / (1 - 0.999 ** (turn + 1.0))
    return weights - mean * 1e-4 / (lib.np.sqrt(spread) + 1e-8), m, v


def adam(lib: Library, turns: int, samples: Array, targets: Array) -> State:
    start = tuple(lib.np.zeros_like(samples[0]) for _ in range(3))
    return lib.repeat(adam_step, turns, start, samples, targets)[:1]


def path_step(
    lib: Library, turn: Any, price: Array, total: Array, highest: Array
) -> State:
    price = price * lib.np.exp(lib.normal(price, turn) * 0.01 + 1e-4)
    return price, total + price, lib.np.maximum(highest, price)


def monte_carlo(lib: Library, turns: int, noise: Array) -> State:
    start = noise + 1, lib.np.zeros_like(noise), noise + 1
    _, total, highest = lib.repeat(path_step, turns, start)
    return (lib.np.where(highest < 2.2, (total / turns - 1).clip(0), 0),)
