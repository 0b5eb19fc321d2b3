"""The decorator `record`."""

import threading

import ndexpr as nx
import numpy as np
import pytest


def test_a_function_runs_once_for_each_shape_and_results_are_never_overwritten():
    runs = []

    @nx.record
    def f(x, *, gain=2):
        """Its text."""
        runs.append(x.shape)
        return {"y": gain * x + 1, "gain": gain}

    a = f(nx.asarray([1]))["y"]
    assert (f(nx.asarray([5]))["y"].item(), f(a)["y"].item(), a.item()) == (11, 7, 3)
    assert f(a, gain=2.0)["y"].dtype == nx.float64 and f(nx.ones(2))["gain"] == 2
    assert runs == [(1,), (1,), (2,)] and f.__doc__ == "Its text."


def test_a_write_to_a_captured_array_is_seen():
    weights, runs = nx.ones(2), []
    f = nx.record(lambda x: runs.append(1) or x @ (weights * 2))
    assert [f(nx.ones(2)).item() for _ in range(2)] == [4, 4]
    weights[0] = 5
    assert f(nx.ones(2)) == 12 and len(runs) == 2


def test_captures_are_seen_through_another_recorded_function():
    weights = nx.ones(2)
    inner = nx.record(lambda x: x * weights)
    outer = nx.record(lambda x: inner(x).sum())
    assert inner(nx.ones(2)).sum() == outer(nx.ones(2)) == 2
    weights[0] = 5
    assert outer(nx.ones(2)) == 6
    weights = weights * 2
    assert outer(nx.ones(2)) == 12


GAIN = 2


def scaled(x):
    return x * GAIN


def test_an_assignment_to_a_variable_is_seen(monkeypatch):
    runs, shift = 0, nx.zeros(1).sum()

    @nx.record
    def f(x):
        nonlocal runs
        runs += 1
        return scaled(x) + shift

    x, old = nx.ones(1), shift
    assert (f(x), f(x), runs) == (2, 2, 1)
    shift += 1
    assert (f(x), old) == (3, 0)
    monkeypatch.setitem(globals(), "GAIN", 5)
    assert (f(x), f(x), runs) == (6, 6, 3)


def test_an_array_that_numpy_reads_is_captured():
    weights = nx.ones(1)
    f = nx.record(lambda x: x * np.linalg.norm(weights))
    assert f(nx.ones(1)) == 1
    weights[0] = 5
    assert f(nx.ones(1)) == 5


def test_functions_and_keys_are_constants():
    f = nx.record(lambda g, table: {key: g(own) * key for key, own in table.items()})
    assert f(nx.record(abs), {1: nx.asarray(-2)})[1] == 2
    assert [f(abs, {key: nx.arange(1)})[1].dtype for key in (1, 1.0)] == [int, float]


def test_an_array_that_a_function_leaves_for_later_is_captured():
    cache = {}
    f = nx.record(lambda x: x * cache.setdefault("gain", nx.ones(1)))
    assert f(nx.ones(1)) == 1
    cache["gain"] += 1
    assert f(nx.ones(1)) == 2


def test_scalars_stay_scalars():
    @nx.record
    def tick(count):
        count += 1
        return count

    scalar, array = nx.ones(1).sum(), nx.asarray(1.0)
    assert (tick(scalar), tick(array), scalar, array) == (2, 2, 1, 2)


def test_a_scalar_index_gives_a_view():
    def step(state):
        turn, table = state
        table[turn][1] = turn
        table[turn] += 10
        return turn + 1, table

    _, table = nx.record(step).repeat((nx.zeros(1, int)[0], nx.zeros((3, 2), int)), 2)
    assert table.tolist() == [[10, 10], [10, 11], [0, 0]]


def test_changes_that_a_replay_would_miss_are_refused():
    x = nx.ones(2)
    with pytest.raises(ValueError, match="that it captures"):
        nx.record(lambda own: x.fill(own[0]))(x * 2)
    with pytest.raises(ValueError, match="shares its elements"):
        nx.record(lambda own: own.fill(2) or x + own)(x)
    with pytest.raises(ValueError, match="that it captures"):
        nx.record(abs).repeat_until(x * 2, 2, lambda _: x.fill(2))
    with pytest.raises(ValueError, match="a list or a dict"):
        nx.record(lambda state: state.update(x=state["x"] + 1))({"x": x})
    for mutable in threading.Event(), threading.Event().set, np.ones(2):
        with pytest.raises(TypeError, match="would not see"):
            nx.record(lambda _: x)(mutable)
    assert x.tolist() == [1, 1]


def test_writes_to_arguments_take_effect():
    @nx.record
    def shift(u, by):
        u[1:] += by[:-1]

    a = nx.ones((2, 3))
    shift(a[0], nx.ones(3))
    shift(a[0], nx.ones(3))
    assert a.tolist() == [[1, 3, 3], [1, 1, 1]]
    with pytest.raises(ValueError, match="shares its elements"):
        shift(a[1], a[1])


def test_loops_give_what_plain_ones_do():
    step = nx.record(lambda state: (state[1], state[0] + state[1]))
    start = nx.asarray(0), nx.asarray(1)
    assert step.repeat(start, 50)[0] == 12_586_269_025
    (own, _), turns = step.repeat_until(start, 50, lambda state: state[0] > 100)
    assert (own.item(), turns, start[1].item()) == (144, 12, 1)


def test_exceptions_come_through():
    x = nx.ones(2)
    with pytest.raises(ValueError, match="no elements"):
        nx.record(lambda x: x if x.sum() > 0 else -x)(x)
    with pytest.raises(ZeroDivisionError):
        nx.record(lambda x: x).repeat_until(x, 3, lambda x: 1 // 0)
    with pytest.raises(ValueError, match="state like its argument"):
        nx.record(lambda x: x[1:]).repeat(x, 2)
    with pytest.raises(IndexError):
        nx.record(lambda x, at: x[at])(x, nx.asarray([2]))
