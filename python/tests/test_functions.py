"""Functions, beside NumPy's and SciPy's."""

import itertools
import pickle

import ndexpr as nx
import numpy as np
import pytest
import scipy.fft
import scipy.signal
import scipy.sparse
import scipy.special
from support import DEVICE, assert_same

TYPES = [np.dtype(own) for own in "?bhiqBHIQefdFD"]
RNG = np.random.default_rng(1)
A, B, V = RNG.normal(size=(5, 4)), RNG.normal(size=(4, 4)), RNG.normal(size=9)
K = RNG.integers(0, 6, (3, 7))
GAPS = np.where(A > -0.3, A, np.nan) * [1, 1, np.nan, 1]
BYTES, SINGLES = K[0].astype(np.uint8), V.astype(np.float32)


def test_types_are_promoted_as_in_numpy():
    for types in itertools.product(TYPES, repeat=3):
        assert nx.result_type(*types) == np.result_type(*types), types
    for pair in itertools.product(TYPES, [True, 1, 1.0, 1j, np.float64(1)]):
        assert nx.result_type(*pair) == np.result_type(*pair), pair
    assert (nx.ones(1, nx.bfloat16) * 2.0).dtype == nx.bfloat16


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.float32])
def test_operators_have_the_rules_of_python(dtype):
    a = np.array([-128, -7, -1, 0, 1, 2, 7, 8, 64, 127]).astype(dtype)
    names = ["floor_divide", "remainder", "fmod", "less"]
    names += (
        ["nextafter", "copysign"]
        if dtype == np.float32
        else ["left_shift", "right_shift"]
    )
    with np.errstate(all="ignore"):
        for name in names:
            b = a[a != 0] if name == "fmod" else a
            assert_same(
                getattr(nx, name)(a[:, None], b), getattr(np, name)(a[:, None], b)
            )
        assert_same(nx.sign(a), np.sign(a))
        if dtype != np.float32:
            assert_same(nx.asarray(a)[:, None] ** a[3:], a[:, None] ** a[3:])


def test_integers_compare_exactly():
    signed, unsigned = (
        np.array([-1, 2**62, 2**62 + 1]),
        np.array([2**64 - 1, 2**62 + 1, 2**62 + 1], np.uint64),
    )
    assert_same(nx.asarray(signed) < nx.asarray(unsigned), signed < unsigned)
    assert_same(nx.asarray(signed) == nx.asarray(unsigned), signed == unsigned)
    assert (nx.zeros(1, nx.uint8) > -1).item() and (nx.zeros(1, nx.int8) != 256).item()


CALLS = {
    "round": lambda xp: (
        xp.round(xp.asarray([0.5, 1.5, -2.5, 2.567]), 0) + xp.round(V[:4], 2)
    ),
    "arange": lambda xp: xp.concat(
        [
            xp.arange(7, -9, -3),
            xp.arange(0.5, 2, 0.25),
            xp.linspace(0, 1, 4, endpoint=False),
        ]
    ),
    "clip": lambda xp: xp.clip(K, 1, 3.5),
    "clip to wider bounds": lambda xp: xp.clip(BYTES, np.int64(300), np.int64(400)),
    "clip to wide numbers": lambda xp: xp.clip(BYTES, -1, 300),
    "arange of fractions": lambda xp: xp.arange(-3, 3, 1.5, dtype=int),
    "a distant diagonal": lambda xp: xp.eye(2, k=2**63),
    "cov of halves": lambda xp: xp.cov(np.float16([100, 200, 700])),
    "average over two axes": lambda xp: xp.average(
        np.full((4, 2, 5), 100, np.int8), (2, 0), np.float16(A + 900)
    ),
    "sort of complex NaNs": lambda xp: xp.argsort(
        [complex(0, np.nan), 3, complex(np.nan, -1), 1, complex(2, np.nan)]
    ),
    "logspace": lambda xp: xp.logspace(0, 2, 5, base=3),
    "angles": lambda xp: xp.deg2rad(K) + xp.rad2deg(K),
    "nan_to_num": lambda xp: xp.nan_to_num(
        np.array([np.nan, 1, np.inf, complex(2, -np.inf)]), neginf=-5
    ),
    "numbers in diff": lambda xp: xp.diff(BYTES, prepend=9),
    "diff of no order": lambda xp: xp.diff(V, 0, prepend=1),
    "numbers in products": lambda xp: (
        xp.outer(BYTES, 100)[:, 0] + xp.kron(BYTES, 100) + xp.dot(BYTES, 100)
    ),
    "numbers in hstack": lambda xp: xp.hstack([SINGLES, 0.1]),
    "numbers out of range": lambda xp: (
        xp.isin(BYTES, 300)
        | xp.isclose(BYTES, 300)
        | (xp.searchsorted(xp.sort(BYTES), -1) > 0)
    ),
    "isin of 64 bits": lambda xp: xp.isin(
        [-1, 2**62, 2**62 + 1], np.array([2**64 - 1, 2**62 + 1], np.uint64)
    ),
    "interp of bytes": lambda xp: xp.interp(BYTES, np.uint8([0, 7]), np.uint8([1, 2])),
    "bincount of a mask": lambda xp: xp.bincount(V > 0),
    "histogram in a range": lambda xp: xp.concat(
        xp.histogram(V, 3, range=np.array([-1, 2]))
    ),
    "unique with its parts": lambda xp: xp.concat(
        xp.unique([3, np.nan, 1, 3, np.nan], True, True, True)
    ),
    "argwhere": lambda xp: xp.argwhere(K) + xp.column_stack(xp.where(K)),
    "split": lambda xp: xp.concat(
        [*xp.array_split(V, 4), *xp.split(V, [2, 20]), *xp.split(V, 3)][::2]
    ),
    "append": lambda xp: xp.append(A, 1) + xp.atleast_2d(1) + xp.atleast_1d(2),
    "inner": lambda xp: xp.inner(A, B) + xp.ptp(A, 0),
    "gradient": lambda xp: xp.stack(xp.gradient(A, 0.5, 2)) + xp.gradient(K[0, :4]),
    "trapezoid": lambda xp: xp.trapezoid(A, V[:5], axis=0) + xp.trapezoid(V, dx=0.5),
    "average": lambda xp: xp.average(A, 0, V[:5]) + xp.average(K, weights=K),
    "cov": lambda xp: (
        xp.cov(A + 1j * A[::-1], rowvar=False) + xp.corrcoef(B[:3], V[:4]) + xp.cov(V)
    ),
    "nanmax": lambda xp: xp.stack(
        [xp.nanmax(GAPS, 0), xp.nanmin(GAPS, 0), xp.nanstd(GAPS, 0, ddof=1)]
    ),
    "lstsq with the old default": lambda xp: xp.linalg.lstsq(
        A * [1, 1, 0, 1], V[:5], rcond=-1
    )[0],
    "var": lambda xp: xp.var(A + 1j * A[::-1], 0, ddof=1) + xp.std(K, ddof=0.5),
    "median": lambda xp: xp.median(A, 1, keepdims=True) + xp.percentile(V, [10, 75]),
    "nanmean": lambda xp: xp.nanmean(np.where(A > 1, np.nan, A), 1),
    "cumsum": lambda xp: xp.cumsum(K) + xp.cumprod(K > 0),
    "diff": lambda xp: xp.diff(A, 2, 0, prepend=1.0),
    "bincount": lambda xp: xp.bincount(K[0], V[:7], 8) + xp.bincount(K[1], minlength=8),
    "histogram": lambda xp: xp.concat(xp.histogram(V, 4)),
    "unique": lambda xp: xp.unique([3, np.nan, 1, 3, np.nan]),
    "unique_all": lambda xp: xp.sort(xp.unique_all(K).counts),
    "isin": lambda xp: xp.isin(K, [0, 5, 9]),
    "sort": lambda xp: xp.sort(K + 1j * K[::-1], 1),
    "interp": lambda xp: xp.interp(V, [-1, 0, 2], [3, 1, 5]),
    "repeat": lambda xp: xp.repeat(A, [2, 0, 1, 3], 1),
    "pad": lambda xp: (
        xp.pad(A, (1, 2), "reflect") + xp.pad(A, (2, 1), constant_values=4)
    ),
    "diag": lambda xp: xp.diag(V[:3], -1) + xp.diag(V[:2], 2) + xp.diag(A, -1),
    "stacks": lambda xp: xp.vstack([xp.hstack([V[:2], V[:2]]), A]),
    "meshgrid": lambda xp: xp.stack(xp.meshgrid(V[:2], V[:3], V[:4])),
    "dot": lambda xp: xp.dot(A, np.stack([B, B.T])),
    "einsum": lambda xp: xp.einsum("ij,jk,k->i", A, B, V[:4]),
    "kron": lambda xp: xp.kron(A, K) + xp.trace(A, 1) + xp.vdot(V * 1j, V),
    "convolve": lambda xp: xp.concat(
        [
            xp.convolve(V[:n], V[:m], mode)
            for n, m in [(9, 4), (4, 9), (6, 3)]
            for mode in ("full", "same", "valid")
        ]
    ),
    "correlate": lambda xp: xp.concat(
        [
            xp.correlate(V[:n] * 1j, V[:m] + 1j, mode)
            for n, m in [(9, 4), (4, 9), (3, 6)]
            for mode in ("full", "same", "valid")
        ]
    ),
    "solve": lambda xp: xp.linalg.solve(B, A.T) + xp.linalg.pinv(A) * xp.linalg.det(B),
    "lstsq": lambda xp: xp.concat(
        [own.reshape(-1) for own in xp.linalg.lstsq(A, V[:5])[:2]]
    ),
    "matrix_power": lambda xp: (
        xp.linalg.matrix_power(B, 5) + xp.linalg.matrix_power(B, -2)
    ),
    "norm": lambda xp: (
        xp.stack([xp.linalg.norm(A, own) for own in (None, 1, -2, np.inf, "nuc")])
        + xp.linalg.norm(A, 3, 1)
    ),
    "svd": lambda xp: abs(xp.linalg.svd(A).U) + abs(xp.linalg.qr(A, "complete").Q),
    "eig": lambda xp: xp.sort(abs(xp.linalg.eig(A[:4]).eigenvectors), axis=1),
    "eigvals": lambda xp: xp.sort(xp.linalg.eigvals(A[:4]).real),
    "cholesky": lambda xp: xp.linalg.cholesky(np.triu(B @ B.T), upper=True),
    "fft": lambda xp: (
        xp.fft.fft(V, 12, norm="ortho")
        + xp.fft.hfft(V + 1j, 12)
        + xp.fft.fftshift(xp.fft.fftfreq(12, 0.1))
    ),
    "fft2": lambda xp: xp.fft.irfft2(xp.fft.rfft2(A, (6, 3), norm="forward"), (4, 5)),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_call_gives_what_numpy_does(name):
    assert_same(CALLS[name](nx), CALLS[name](np), 1e-10)


def test_scipys_functions_give_what_scipy_does():
    for name in nx.special.__all__:
        assert_same(
            getattr(nx.special, name)(A), getattr(scipy.special, name)(A), 1e-12
        )
    assert_same(nx.special.erf(K[0].astype(np.int8)), scipy.special.erf(K[0]), 1e-12)
    for name in "dct", "idct", "dst", "idst":
        assert_same(
            getattr(nx.fft, name)(A, 3, axis=0),
            getattr(scipy.fft, name)(A, 3, axis=0),
            1e-12,
        )
    for name in nx.signal.__all__:
        assert_same(
            getattr(nx.signal, name)(A, B[:2, :3], "same"),
            getattr(scipy.signal, name)(A, B[:2, :3], "same"),
            1e-12,
        )
    theirs = scipy.sparse.coo_array((V[:7], (K[0], K[1])), (6, 9))
    for ours in (
        pickle.loads(pickle.dumps(nx.sparse.csr_array(theirs))),
        nx.sparse.csr_array((V[:7], (K[0], K[1])), (6, 9)),
    ):
        assert_same(ours @ V, theirs @ V, 1e-12)
        assert_same(ours.T.toarray(), theirs.T.toarray(), 1e-12)


def test_functions_that_numpy_lacks():
    values, indices = nx.top_k([1, 9, 4, 9], 3)
    assert (values.tolist(), indices.tolist()) == ([9, 9, 4], [1, 3, 2])
    assert nx.linear_scan(0.5, [4, 4, 4]).tolist() == [4, 6, 7]
    assert_same(nx.cummax(A, 0), np.maximum.accumulate(A))
    order, lower, upper = nx.linalg.lu(B)
    assert_same(lower @ upper, B[order.tolist()], 1e-12)
    assert_same(nx.linalg.solve_triangular(B, np.triu(B)), np.eye(4), 1e-10)
    assert_same(
        nx.nn.attention(A, B, B), scipy.special.softmax(A @ B.T / 2, 1) @ B, 1e-12
    )
    image = nx.nn.conv2d(A[None, ..., None], B[:2, :2, None, None])
    assert_same(image[0, ..., 0], scipy.signal.correlate(A, B[:2, :2], "valid"), 1e-12)


def test_a_seed_fixes_the_draws():
    def draws():
        rng = nx.random.default_rng(3)
        return (
            rng.normal(5, 2, 4000),
            rng.uniform(1, 2, 4000),
            rng.integers(3, size=4000),
            rng.permutation(50),
        )

    normal, uniform, integers, order = draws()
    assert all(map(nx.array_equal, draws(), (normal, uniform, integers, order)))
    assert (
        abs(normal.mean() - 5) < 0.2
        and abs(normal.std() - 2) < 0.2
        and abs(uniform.mean() - 1.5) < 0.03
    )
    assert nx.unique(integers).tolist() == [0, 1, 2] and sorted(order.tolist()) == list(
        range(50)
    )


def test_an_expression_is_one_kernel():
    a, b = nx.asarray(V, nx.float32), nx.asarray(K[0, :1], nx.int8)
    assert (
        DEVICE.measure(
            lambda: nx.eval(nx.where(a > 0, nx.exp(a), a[::-1] * b) ** 2 // 3)
        )["launches"]
        == 1
    )
