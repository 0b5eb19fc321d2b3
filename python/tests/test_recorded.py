"""The decorator `record`."""

import ndexpr as nx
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
