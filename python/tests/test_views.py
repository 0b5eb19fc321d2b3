"""Views, writes and indexing, beside NumPy's."""

import math
import random

import ndexpr as nx
import numpy as np
import pytest
from support import DEVICE, assert_same

SEEDS = range(300 if str(DEVICE) == "cpu" else 6)


def random_slice(rng, length):
    bound = [None, *range(-length - 2, length + 3)]
    return (
        slice(rng.choice(bound), rng.choice(bound), rng.choice([1, 2, -1, -3]))
        if rng.random() < 0.5
        else slice(None)
    )


def random_view(rng, shape):
    """A function of a library and one of its arrays."""
    kind = rng.choice(["index", "index", "transpose", "reshape", "flip", "part"])
    if kind == "transpose":
        order = rng.sample(range(len(shape)), len(shape))
        return lambda xp, a: xp.permute_dims(a, order)
    if kind == "reshape":
        size, lengths = math.prod(shape), []
        for _ in range(rng.randrange(3)):
            lengths.append(
                rng.choice([own for own in range(1, size + 2) if size % own == 0])
            )
            size //= lengths[-1]
        return lambda xp, a: a.reshape(*lengths, size)
    if kind == "flip":
        return lambda xp, a: xp.flip(a) if a.ndim else a
    if kind == "part":
        name = rng.choice(["real", "imag"])
        return lambda xp, a: getattr(a, name) if a.dtype.kind == "c" else a
    key = [
        rng.randrange(-n, n) if n and rng.random() < 0.2 else random_slice(rng, n)
        for n in shape
    ]
    if len(shape) < 4 and rng.random() < 0.3:
        key.insert(rng.randrange(len(key) + 1), None)
    return lambda xp, a: a[*key, ...]


@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_views_share_writes_as_in_numpy_and_earlier_expressions_do_not(seed, is_shared):
    rng = random.Random(seed)
    start = np.arange(120).reshape(4, 5, 6).astype(rng.choice([np.int32, np.complex64]))
    pairs, earlier = [(nx.asarray(start), start)], []
    if is_shared and str(DEVICE).startswith("opencl"):
        pytest.skip("OpenCL shares no memory")
    capsule = pairs[0][0].__dlpack__() if is_shared else None
    for turn in range(12):
        ours, theirs = rng.choice(pairs)
        view = random_view(rng, theirs.shape)
        pairs.append((view(nx, ours), view(np, theirs)))
        ours, theirs = rng.choice(pairs)
        earlier.append((ours * 2, theirs * 2))
        if turn % 3 == 0:
            ours += nx.flip(ours)
            theirs += np.flip(theirs)
        else:
            new = (
                np.arange(theirs.shape[-1]) + turn
                if turn % 3 == 1 and theirs.ndim
                else -turn
            )
            ours[...] = theirs[...] = new
    for ours, theirs in pairs + earlier:
        assert_same(ours, theirs)
    del capsule


def random_key(rng, shape):
    key, axis, count = [], 0, rng.randrange(1, 4)
    while axis < len(shape) and rng.random() < 0.9:
        n, kind = (
            shape[axis],
            rng.choice(["slice", "int", "list", "grid", "mask", "new", "..."]),
        )
        if kind == "mask":
            mask = np.zeros(shape[axis : axis + rng.randrange(1, 3)], bool)
            mask.flat[rng.sample(range(mask.size), count)] = True
            key.append(mask)
            axis += mask.ndim
        elif kind == "new":
            key.append(None)
        elif kind == "...":
            if not any(own is ... for own in key):
                return (*key, ..., [rng.randrange(shape[-1])])
        else:
            indices = [rng.randrange(-n, n) for _ in range(count)]
            key.append(
                {
                    "slice": random_slice(rng, n),
                    "int": indices[0],
                    "list": indices,
                    "grid": np.array([indices] * 2),
                }[kind]
            )
            axis += 1
    return tuple(key)


@pytest.mark.parametrize("seed", SEEDS)
def test_arrays_as_indices_read_and_write(seed):
    rng = random.Random(seed)
    theirs = np.arange(360.0).reshape(3, 4, 5, 6)
    ours, key = nx.asarray(theirs), random_key(rng, theirs.shape)
    assert_same(ours[key], theirs[key])
    ours[key] = theirs[key] = -np.arange(theirs[key].size).reshape(theirs[key].shape)
    ours[key] += 0.5
    theirs[key] += 0.5
    nx.add_at(ours, key, 2)
    np.add.at(theirs, key, 2)
    assert_same(ours, theirs)


def test_a_chained_index_writes_to_its_array():
    a = nx.zeros((2, 2))
    a[1][0] = 1
    v = a[1:]
    v += 1
    a[a > 1] = 5
    assert a.tolist() == [[0, 0], [5, 1]]


def test_a_scalar_index_gives_a_view_with_no_wait():
    a = nx.zeros((3, 2, 3))
    for i in nx.arange(3):
        a[i][1][i] = i + 1
        a[i, :, -1 - i] += 10
    best = nx.asarray([1, 7, 2]).argmax()
    assert DEVICE.measure(lambda: a[best])["waits"] == 0
    a[best].reshape(-1)[0] = 5
    element, held = a[best, 0, 0], a[nx.asarray(1)]
    a[best][0, 0] += 1
    expected = [
        [[0, 0, 10], [1, 0, 10]],
        [[6, 10, 0], [0, 12, 0]],
        [[10, 0, 0], [10, 0, 3]],
    ]
    assert a.tolist() == expected and np.asarray(a[best]).tolist() == expected[1]
    assert element == held[0, 0] == 5


@pytest.mark.parametrize("seed", SEEDS)
def test_a_scalar_acts_as_an_integer_in_any_basic_index(seed):
    rng = random.Random(seed)
    theirs = np.arange(360).reshape(3, 4, 5, 6)
    ours = nx.asarray(theirs)
    key = [
        rng.choice([rng.randrange(-n, n), random_slice(rng, n)]) for n in theirs.shape
    ]
    start = rng.randrange(5)
    key[start : start + rng.randrange(3)] = [...]
    key.insert(rng.randrange(len(key) + 1), None)
    scalars = [
        nx.asarray([own])[0] if type(own) is int and rng.random() < 0.7 else own
        for own in key
    ]
    assert_same(ours[*scalars], theirs[*key])
    ours[*scalars].reshape(-1)[:2] = theirs[*key].reshape(-1)[:2] = -1
    if str(DEVICE) == "cpu":
        np.asarray(ours[*scalars], copy=False)[...] *= 2
        theirs[*key] *= 2
    assert_same(ours, theirs)


def test_a_random_index_gives_a_view():
    a = nx.zeros((2, 2))
    a[nx.random.default_rng().integers(2)][0] = 1
    assert a.sum(0).tolist() == [1, 0]


def test_ravel_copies_what_has_gaps():
    a = nx.zeros((2, 4), int)
    for view in a[0, ::2], a[:, ::2], a[0, ::-1], a.T, a[1:]:
        view.ravel()[...] += 1
    nx.fill_diagonal(a[:, 2:], [5, 6])
    assert a.tolist() == [[0, 0, 5, 0], [1, 1, 1, 6]]


def test_an_element_or_a_total_is_a_number_that_nothing_changes():
    a = nx.arange(3)
    a[0], a[2] = a[2], a[0]
    total = old = a.sum()
    total += 0.5
    assert (a.tolist(), old.item(), total.item()) == ([2, 1, 0], 3, 3.5)


def test_a_result_is_never_its_operand():
    a = nx.ones((2, 2))
    for own in (
        +a,
        a.copy(),
        a.astype(float),
        nx.roll(a, 0),
        a.sum(()),
        nx.conj(a),
        a.flatten(),
        nx.tile(a, 1),
        a.clip(),
    ):
        own[...] = 7
    assert a.tolist() == [[1, 1], [1, 1]]


def test_read_only_views_see_writes_and_take_none():
    a = nx.zeros((2, 2))
    views = nx.broadcast_to(a, (3, 2, 2)), a.diagonal(), nx.sliding_window_view(a, 2, 0)
    a += 1
    for view in views:
        assert view.min() == 1
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 2


def test_a_loop_of_writes_runs_in_place_and_fused():
    u = nx.asarray(np.ones((300, 300), np.float32))

    def smooth():
        for _ in range(30):
            u[0, 1:-1] += (u[1, :-2] + u[1, 2:]) * 0.5
            u.T[-1][-1] = 3
        nx.eval(u)

    counts = DEVICE.measure(smooth)
    assert (
        counts["launches"] <= 60
        and counts["bytes_copied"] < u.nbytes
        and counts["waits"] == 0
    )
    assert (u[0, 1], u[-1, -1]) == (31, 3)


def test_writes_to_a_reshaped_array_run_in_place():
    flat = nx.arange(1024.0 * 64)
    grid = flat.reshape(64, 1024)
    grid[0] = 1
    nx.eval(grid)

    def fill():
        for row in range(1, 21):
            grid[row] = grid[row - 1] * 2
            nx.eval(grid)

    counts = DEVICE.measure(fill)
    assert counts["launches"] == 20 and counts["bytes_copied"] == 0
    assert (flat[20 * 1024], flat[21 * 1024]) == (2**20, 21 * 1024)
    flat[0] = 7
    assert np.asarray(grid)[0, :2].tolist() == [7, 1]
