"""Arrays among NumPy's and Python's own objects."""

import copy
import pickle

import ndexpr as nx
import numpy as np
import pytest
import scipy.sparse
from support import assert_same

A = np.random.default_rng(1).normal(size=(5, 4))


def test_arrays_print_as_in_numpy_and_only_what_is_shown_is_computed():
    x = np.arange(2000.0)
    assert str(nx.asarray(A)) == str(A) and f"{nx.asarray(0.5):.2f}" == "0.50"
    assert (
        repr(nx.arange(2, device="cpu")) == "Array([0, 1], dtype=int64, device='cpu')"
    )
    assert str(nx.outer(x, x)) == str(np.outer(x, x))
    assert "..." in str(nx.zeros((1 << 20, 1 << 20)))


def test_arrays_convert_to_and_from_the_host():
    x = nx.asarray(np.arange(6, dtype=">i4").reshape(2, 3).T)
    assert_same(
        pickle.loads(pickle.dumps(x)), np.array([[0, 3], [1, 4], [2, 5]], np.int32)
    )
    assert_same(np.ones(2, np.int32) + x[0], np.array([1, 4], np.int32))
    assert (
        np.sum(x) == 15
        and np.sqrt(x)[1, 1] == 2
        and [own.tolist() for own in x][1] == [1, 4]
    )
    assert np.asarray(nx.full(2, 1.5, nx.bfloat16)).tolist() == [1.5, 1.5]
    assert nx.asarray([x[0, 1], x[1, 1]]).to_device("cpu").tolist() == [3, 4]


def test_numpys_operators_are_ours_unless_they_assign():
    theirs, ours = np.zeros((2, 2)), nx.arange(2.0)
    row = theirs[1]
    row += ours
    np.add.at(theirs, (0, nx.zeros(2, int)), ours)
    assert theirs.tolist() == [[1, 0], [0, 1]]
    assert_same(np.float32(2) * ours + theirs @ ours + np.sqrt(ours), [0.0, 4])
    assert np.add.reduce(ours) == 1 and np.logaddexp2(ours, ours).tolist() == [1, 2]
    assert np.reciprocal(nx.arange(1, 3)).tolist() == [1, 0]
    assert np.datetime64("2020-01-01") + nx.ones(1, int) == np.datetime64("2020-01-02")
    with pytest.raises(TypeError, match="can't write"):
        np.add(theirs[0], 1, out=ours)
    with pytest.raises(TypeError, match="can't write"):
        np.add.at(ours, 0, 1)


def test_other_objects_get_their_turn_at_an_operator():
    x = nx.arange(2.0)
    assert (x @ scipy.sparse.eye_array(2, format="csr")).tolist() == [0, 1]
    assert (x + np.ma.array([1, 1], mask=[0, 1])).tolist() == [1, None]
    assert (x != None).tolist() == [True, True]
    assert [own.tolist() for own in divmod(7, x + 2)] == [[3, 2], [1, 1]]
    count = (x >= 0).sum()
    assert ([1.5] * count, count * (7,)) == ([1.5, 1.5], (7, 7))
    assert round(x.sum() * 2.5) == 2 and round(x.sum() / 3, 2) == 0.33


@pytest.mark.parametrize(
    "same",
    [
        copy.deepcopy,
        lambda x: pickle.loads(pickle.dumps(x)),
        lambda x: x.astype(int),
        lambda x: x.clip(0),
        nx.real,
    ],
)
def test_a_scalar_stays_one(same):
    total = old = same(nx.arange(3).sum())
    total += 1
    assert (old, total) == (3, 4)


@pytest.mark.parametrize(
    "as_array", [nx.asarray, nx.array, np.asarray, nx.ravel, lambda x: x[None]]
)
def test_an_array_that_is_made_from_a_scalar_is_a_copy(as_array):
    total = nx.arange(3).sum()
    array = alias = as_array(total)
    array += 1
    assert (total.item(), alias.item()) == (3, 4)
