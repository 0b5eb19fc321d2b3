"""Mistakes, threads, signals and forks."""

import operator
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import ndexpr as nx
import numpy as np
import pytest
from support import DEVICE, on_cuda

MISTAKES = [
    (
        ValueError,
        r"add: shapes \[2, 3\] and \[4\] do not broadcast$",
        lambda a: a + nx.ones(4),
    ),
    (ValueError, "can't be stored in shape", lambda a: operator.iadd(a[0], a)),
    (ValueError, "broadcast", lambda a: operator.setitem(a, 0, [1, 2])),
    (ValueError, "neither true nor false", bool),
    (ValueError, "reshape", lambda a: a.reshape(4, -1)),
    (ValueError, "negative", lambda a: nx.zeros(-1)),
    (ValueError, "negative power", lambda a: a ** (a - 1)),
    (ValueError, "16", lambda a: a[(None,) * 15]),
    (ValueError, "without a copy", lambda a: a.T.reshape(6, copy=False)),
    (
        TypeError,
        "float64 can't be stored in an array of int64",
        lambda a: operator.itruediv(a, 2),
    ),
    (TypeError, "bitwise_and: .* float64", lambda a: a & 0.5),
    (TypeError, "unsupported operand", lambda a: a + None),
    (TypeError, "no arrays of", lambda a: nx.asarray(["text"])),
    (TypeError, "complex", lambda a: (a * 1j).astype(float)),
    (
        OverflowError,
        "300 is out of range for uint8",
        lambda a: a.astype(nx.uint8) + 300,
    ),
    (IndexError, "index 2 is out of bounds for axis 0 with size 2", lambda a: a[2]),
    (IndexError, "out of bounds", lambda a: a[10**30]),
    (IndexError, "too many indices", lambda a: a[0, 0, 0]),
    (IndexError, "5", lambda a: a[a]),
    (IndexError, "3", lambda a: a[[0], [3]]),
    (IndexError, "3", lambda a: operator.setitem(a, ([0], [3]), 1)),
    (IndexError, "mask of shape", lambda a: a[nx.ones(3, bool)]),
    (IndexError, "can't be an index", lambda a: a[0.5]),
    (np.exceptions.AxisError, "axis 2", lambda a: a.sum(2)),
    (np.linalg.LinAlgError, "singular", lambda a: nx.linalg.inv(a.T @ a)),
    (np.linalg.LinAlgError, "not square", nx.linalg.inv),
    (IndexError, "5", lambda a: a[a.max()]),
    (ValueError, "read-only", lambda a: nx.einsum("ii->i", a[:, :2]).fill(9)),
    (ValueError, "`k` is negative", lambda a: nx.top_k(a, -1)),
    (ValueError, "one weight", lambda a: nx.bincount(a[0], [1])),
    (
        ValueError,
        "don't fit the size",
        lambda a: nx.random.default_rng().normal(a, size=3),
    ),
    (ValueError, "scale is negative", lambda a: nx.random.default_rng().normal(a, -1)),
    (TypeError, "float64 can't be combined", lambda a: nx.add_at(a, [0], -0.5)),
    (TypeError, "no mask", lambda a: nx.asarray(np.ma.array([1]))),
    (TypeError, "float64 can't be stored", lambda a: operator.imatmul(a, nx.eye(3))),
    (MemoryError, "memory", lambda a: nx.eval(nx.arange(1 << 50))),
]


@pytest.mark.parametrize(("kind", "text", "mistake"), MISTAKES)
def test_a_mistake_is_raised_on_its_line_and_changes_nothing(kind, text, mistake):
    a = nx.asarray([[0, 1, 0], [1, 0, 5]])
    with pytest.raises(kind, match=text):
        mistake(a)
    assert a.tolist() == [[0, 1, 0], [1, 0, 5]]


def test_threads_write_to_their_own_rows_of_one_array():
    a = nx.zeros((4, 1000))
    is_last = nx.broadcast_to(nx.arange(4)[:, None] == 3, a.shape)

    def work(row):
        for turn in range(100):
            if row == 0:
                a[row] += 1
            elif row == 1:
                a[[row]] += 1
            elif row == 2:
                nx.add_at(a, [row], 1)
            else:
                a[is_last] = turn + 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert a.mean(1).tolist() == [100] * 4


@pytest.fixture
def ctrl_c():
    """Makes SIGINT raise KeyboardInterrupt, even in a background job, which ignores it."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def test_a_long_run_lets_other_threads_go_on_and_answers_ctrl_c(ctrl_c):
    has_begun = threading.Event()

    @nx.record
    def step(x):
        has_begun.set()
        return nx.sin(x)

    # This thread needs the GIL, well after the main one has left Python.
    interrupt = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    threading.Thread(target=lambda: has_begun.wait() and interrupt.start()).start()
    x = nx.ones(1000)
    with pytest.raises(KeyboardInterrupt):
        step.repeat(x, 10**12)
    assert x.sum() == 1000


# An OpenCL device may be a CPU, where a launch returns only when its kernel has ended.
@on_cuda
def test_a_wait_for_the_device_answers_ctrl_c(ctrl_c):
    def start(turns):
        total = x = nx.full((2048, 2048), 1 / 2048)
        for _ in range(turns):
            total = total @ x
            nx.eval(total)
        return total

    def outlasts_the_timer(turns):
        total, timer = start(turns), threading.Timer(0.2, lambda: None)
        timer.start()
        total.sum().item()
        return not timer.is_alive()

    start(2).sum().item()
    total = start(next(filter(outlasts_the_timer, (2 * 4**n for n in range(7)))))
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.02, signal.raise_signal, [signal.SIGINT]).start()
        DEVICE.synchronize()
    assert total.sum() == 2048


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_gets_an_error():
    a = nx.arange(3)
    if (child := os.fork()) == 0:
        try:
            (a + 1).tolist()
        except RuntimeError as error:
            os._exit(0 if "spawn" in str(error) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0 and a.tolist() == [0, 1, 2]
