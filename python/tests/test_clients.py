"""scikit-learn and SciPy, which reach our arrays through the standard."""

import ndexpr as nx
import numpy as np
import pytest
import scipy.fft
import scipy.stats
import sklearn
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler
from support import assert_same

RNG = np.random.default_rng(2)
LABELS = RNG.integers(0, 3, 60)
X = RNG.normal(size=(60, 5)) * [5, 4, 3, 2, 1] + LABELS[:, None]
ESTIMATORS = [
    (PCA(3, svd_solver="full"), "transform"),
    (PCA(3, svd_solver="covariance_eigh"), "transform"),
    (
        PCA(
            3, svd_solver="randomized", power_iteration_normalizer="QR", random_state=1
        ),
        "transform",
    ),
    (Ridge(solver="svd"), "predict"),
    (LinearDiscriminantAnalysis(), "predict_proba"),
    (LinearDiscriminantAnalysis(), "predict"),
    (StandardScaler(), "transform"),
    (MinMaxScaler(), "transform"),
    (Normalizer(), "transform"),
]


@pytest.mark.parametrize(("estimator", "method"), ESTIMATORS)
def test_scikit_learn(estimator, method):
    expected = getattr(clone(estimator).fit(X, LABELS), method)(X)
    with sklearn.config_context(array_api_dispatch=True):
        ours = getattr(clone(estimator).fit(nx.asarray(X), nx.asarray(LABELS)), method)(
            nx.asarray(X)
        )
    assert_same(ours, expected, 1e-9)


CALLS = {
    "zscore": scipy.stats.zscore,
    "skew": scipy.stats.skew,
    "kurtosis": scipy.stats.kurtosis,
    "sem": scipy.stats.sem,
    "moment": lambda x: scipy.stats.moment(x, order=3),
    "gmean": lambda x: scipy.stats.gmean(abs(x)),
    "entropy": lambda x: scipy.stats.entropy(abs(x)),
    "describe": lambda x: scipy.stats.describe(x).variance,
    "ttest": lambda x: scipy.stats.ttest_ind(x[:30], x[30:]).pvalue,
    "pearsonr": lambda x: scipy.stats.pearsonr(x[:, 0], x[:, 1]).pvalue,
    "fft": lambda x: scipy.fft.fft(x, axis=0),
    "rfftn": scipy.fft.rfftn,
    "irfft": lambda x: scipy.fft.irfft(scipy.fft.rfft(x), 5),
    "fftshift": scipy.fft.fftshift,
}


@pytest.mark.parametrize("name", CALLS)
def test_scipy(name):
    assert_same(CALLS[name](nx.asarray(X)), CALLS[name](X), 1e-9)
