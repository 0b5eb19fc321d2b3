"""As loops/unseen.rs."""

import math
from typing import Any

import jax  # type: ignore[import-not-found]
from libraries import Array, Jax, Library, State, Step


def converge(
    lib: Library, attempt: Step, limit: int, guess: Array, *fixed: Array
) -> Array:
    """Each attempt gives a better guess, and whether to go on."""
    if isinstance(lib, Jax):
        return jax.lax.while_loop(
            lambda own: (own[0] < limit) & own[2],
            lambda own: (own[0] + 1, *attempt(lib, own[1], *fixed)),
            (0, guess, True),
        )[1]
    for _ in range(limit):
        guess, goes_on = attempt(lib, guess, *fixed)
        if not goes_on:
            break
    return guess


def k_means_step(
    lib: Library, turn: Any, centres: Array, log: Array, points: Array
) -> State:
    distances = ((points[:, None] - centres) ** 2).sum(2)
    is_member = distances.argmin(1)[:, None] == lib.np.arange(len(centres))
    members = lib.np.where(is_member, 1.0, 0.0)
    centres = members.T @ points / members.sum(0).clip(1)[:, None]
    return centres, lib.put(log, turn[None], lib.np.amin(distances, 1).mean())


def k_means(lib: Library, turns: int, points: Array) -> State:
    start = lib.copy(points[:16]), lib.np.zeros(turns)
    return lib.repeat(k_means_step, turns, start, points)


def bellman_step(lib: Library, _: Any, value: Array, *fixed: Array) -> State:
    reward, successors, chances = fixed
    return (lib.np.amax(reward + (chances * value[successors]).sum(2) * 0.95, 1),)


def bellman_test(lib: Library, value: Array, *fixed: Array) -> State:
    (new,) = bellman_step(lib, None, value, *fixed)
    return new, abs(new - value).max() >= 1e-6


def bellman_round(lib: Library, value: Array, *fixed: Array) -> State:
    """Ten turns, of which the last is tested."""
    (value,) = lib.repeat(bellman_step, 9, (value,), *fixed)
    return tuple(lib.call(bellman_test, value, *fixed))


def transitions(lib: Library, jumps: Array, odds: Array) -> State:
    n, weights = len(jumps), odds + 0.1
    offsets = lib.np.asarray(jumps * 4096, dtype=lib.np.int64)
    successors = (lib.np.arange(n)[:, None, None] + offsets) % n
    return successors, weights / weights.sum(axis=2, keepdims=True)


def value_iteration(
    lib: Library, turns: int, reward: Array, jumps: Array, odds: Array
) -> State:
    start, fixed = lib.np.zeros(len(reward)), lib.call(transitions, jumps, odds)
    return (converge(lib, bellman_round, turns // 10, start, reward, *fixed),)


def seismic_step(lib: Library, turn: Any, *arrays: Array) -> State:
    u, previous, traces, courant, taper, wavelet = arrays
    near = u[1:-3, 2:-2] + u[3:-1, 2:-2] + u[2:-2, 1:-3] + u[2:-2, 3:-1]
    far = u[:-4, 2:-2] + u[4:, 2:-2] + u[2:-2, :-4] + u[2:-2, 4:]
    inner = near * (4 / 3) - far / 12 - u[2:-2, 2:-2] * 5
    new = u * 2 - previous + courant * lib.pad(lib.pad(inner))
    index, sponge = lib.np.arange(len(u)), taper[:, None] * taper
    is_source = (index[:, None] == 8) & (index == len(u) // 2)
    new = lib.np.where(is_source, new + wavelet[turn[None]], new) * sponge
    return new, u * sponge, lib.put(traces, turn[None], new[4, ::4])


def seismic(lib: Library, turns: int, rock: Array, noise: Array) -> State:
    n, courant = len(rock), (rock * 0.2 + 0.3) ** 2
    taper = lib.np.exp(lib.np.linspace(-1, 1, n) ** 8 * -0.02)
    phase = ((lib.np.arange(turns) - 15.0) * 0.2) ** 2
    wavelet = (1 - 2 * phase) * lib.np.exp(-phase)
    start = noise - 0.5, noise - 0.5, lib.np.zeros((turns, n // 4))
    return lib.repeat(seismic_step, turns, start, courant, taper, wavelet)[::2]


def thomas_step(lib: Library, _: Any, t: Array) -> State:
    """The levels are unrolled and kept in lists, so that the compilers can fuse them."""
    levels = range(len(t))
    mixing = [0, *(abs(t[k] - t[k - 1]) * 0.5 + 0.05 for k in levels[1:]), 0]
    c: list[Array] = [0]
    d: list[Array] = [0]
    for k in levels:
        lower, upper = -mixing[k], -mixing[k + 1]
        pivot = 1 - lower - upper - lower * c[-1]
        c.append(upper / pivot)
        d.append((t[k] - lower * d[-1]) / pivot)
    solved = [d[-1]]
    for k in reversed(levels[1:]):
        solved.append(d[k] - c[k] * solved[-1])
    return (lib.np.stack(solved[::-1]),)


def thomas(lib: Library, turns: int, t: Array) -> State:
    return lib.repeat(thomas_step, turns, (t,))


def denoise_step(
    lib: Library, _: Any, u: Array, ahead: Array, p: Array, image: Array
) -> State:
    step, fidelity = 0.35, 8.0
    below = lib.np.concatenate([ahead[1:], ahead[-1:]], 0)
    right = lib.np.concatenate([ahead[:, 1:], ahead[:, -1:]], 1)
    p = p + lib.np.stack([below - ahead, right - ahead]) * step
    p = p / lib.np.sqrt((p * p).sum(0)).clip(1)
    divergence = p[0] - lib.np.roll(p[0], 1, 0) + p[1] - lib.np.roll(p[1], 1, 1)
    new = (u + (divergence + image * fidelity) * step) / (1 + step * fidelity)
    return new, new * 2 - u, p


def denoise(lib: Library, turns: int, image: Array) -> State:
    start = lib.copy(image), lib.copy(image), lib.np.zeros((2, *image.shape))
    return lib.repeat(denoise_step, turns, start, image)[::2]


def nmf_step(lib: Library, _: Any, w: Array, h: Array, v: Array) -> State:
    h = h * (w.T @ v / (w.T @ w @ h + 1e-9))
    w = w * (v @ h.T / (w @ (h @ h.T) + 1e-9))
    scale = lib.np.amax(w, 0)
    return w / scale, h * scale[:, None]


def nmf(lib: Library, turns: int, v: Array, w: Array, h: Array) -> State:
    return lib.repeat(nmf_step, turns, (w, h), v)


def lanczos_recurrence(
    lib: Library, q: Array, previous: Array, beta: Array, potential: Array
) -> State:
    w = potential * q - lib.np.roll(q, 1) - lib.np.roll(q, -1)
    alpha = (q * w).sum()
    return w - alpha * q - beta * previous, alpha


def lanczos_vector(lib: Library, w: Array, overlap: Array) -> State:
    w = w - overlap
    beta = lib.np.sqrt((w * w).sum())
    return w / beta, beta


def lanczos(lib: Library, turns: int, potential: Array, noise: Array) -> State:
    """The slice grows, so JAX unrolls the loop, and PyTorch runs the products eagerly."""
    basis, previous = lib.np.zeros((turns + 1, len(noise))), lib.np.zeros_like(noise)
    q, beta = lib.call(lanczos_vector, noise - 0.5, previous)
    basis, alphas, betas = lib.put(basis, 0, q), [], []
    for k in range(turns):
        w, alpha = lib.call(lanczos_recurrence, q, previous, beta, potential)
        overlap = (basis[: k + 1] @ w) @ basis[: k + 1]
        previous, (q, beta) = q, lib.call(lanczos_vector, w, overlap)
        basis = lib.put(basis, k + 1, q)
        alphas.append(alpha)
        betas.append(beta)
    return lib.np.stack(alphas), lib.np.stack(betas)


def shock_tube_step(lib: Library, _: Any, q: Array) -> State:
    def flux_and_speed(q: Array) -> State:
        rho, momentum, energy = q[:, 0], q[:, 1], q[:, 2]
        u = momentum / rho
        p = (energy - momentum * u * 0.5) * 0.4
        flux = lib.np.stack([momentum, momentum * u + p, (energy + p) * u], 1)
        return flux, abs(u) + lib.np.sqrt(p * 1.4 / rho)

    framed = lib.np.concatenate([q[:1], q[:1], q, q[-1:], q[-1:]])
    jumps = framed[1:] - framed[:-1]
    a, b = jumps[:-1], jumps[1:]
    slope = lib.np.where(a * b > 0, lib.np.where(abs(a) < abs(b), a, b), 0)
    left, right = framed[1:-2] + slope[:-1] * 0.5, framed[2:-1] - slope[1:] * 0.5
    left_flux, left_speed = flux_and_speed(left)
    right_flux, right_speed = flux_and_speed(right)
    speed = lib.np.maximum(left_speed, right_speed)
    flux = (left_flux + right_flux - speed[:, None] * (right - left)) * 0.5
    return (q - (flux[1:] - flux[:-1]) * (0.4 / speed.max()),)


def shock_tube(lib: Library, turns: int, noise: Array) -> State:
    is_left = lib.np.linspace(0, 1, len(noise)) < 0.5
    density = lib.np.where(is_left, 1.0, 0.125) * (noise * 0.1 + 1)
    columns = [density, lib.np.zeros_like(noise), lib.np.where(is_left, 2.5, 0.25)]
    return lib.repeat(shock_tube_step, turns, (lib.np.stack(columns, 1),))


def kepler_guess(lib: Library, mean: Array, motion: Array, e: Array) -> State:
    mean = lib.np.fmod(mean + motion, math.tau)
    return mean, mean + e * lib.np.sin(mean)


def kepler_newton(lib: Library, anomaly: Array, mean: Array, e: Array) -> State:
    error = anomaly - e * lib.np.sin(anomaly) - mean
    is_active = abs(error) > 1e-10
    better = anomaly - error / (1 - e * lib.np.cos(anomaly))
    return lib.np.where(is_active, better, anomaly), is_active.any()


def kepler_attempt(lib: Library, *arrays: Array) -> State:
    return tuple(lib.call(kepler_newton, *arrays))


def kepler_light(
    lib: Library, light: Array, anomaly: Array, e: Array, axis: Array
) -> Array:
    return light + (axis * (1 - e * lib.np.cos(anomaly))) ** -2


def kepler(lib: Library, turns: int, shape: Array, size: Array, phase: Array) -> State:
    e, axis = shape * 0.7, size + 1
    motion = axis**-1.5 * 0.3
    mean, light = phase * math.tau, lib.np.zeros_like(e)
    for _ in range(turns):
        mean, anomaly = lib.call(kepler_guess, mean, motion, e)
        anomaly = converge(lib, kepler_attempt, 20, anomaly, mean, e)
        light = lib.call(kepler_light, light, anomaly, e, axis)
    return (light / turns,)
