"""What the tests share. They run on the device that `NDEXPR_DEVICE` names, or else on the best."""

import ndexpr as nx
import numpy as np
import pytest

DEVICE = nx.Device()
on_cuda = pytest.mark.skipif(not str(DEVICE).startswith("cuda"), reason="it needs CUDA")


def assert_same(ours, expected, tolerance=0.0):
    """The shape and type are NumPy's too."""
    expected = np.asarray(expected)
    assert isinstance(ours, nx.Array)
    assert (ours.shape, ours.dtype) == (expected.shape, expected.dtype)
    if tolerance:
        np.testing.assert_allclose(np.array(ours), expected, tolerance, tolerance)
    else:
        np.testing.assert_array_equal(np.array(ours), expected)
