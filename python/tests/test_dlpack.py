"""Sharing memory with NumPy on the CPU, and with PyTorch, CuPy and JAX on CUDA."""

import ctypes
import gc
import importlib
import os
import weakref

import ndexpr as nx
import numpy as np
import pytest
from support import assert_same, on_cuda

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
LAYOUTS = {
    "packed": lambda a: a,
    "transposed": lambda a: a.T,
    "reversed": lambda a: a[::-1, ::-1],
    "gaps": lambda a: a[1:, 1::3],
    "backward gaps": lambda a: a[::-2, :-1].T,
    "unaligned": lambda a: a[1],
    "element": lambda a: a[1, 2, ...],
}


def check_both_see_each_write(xp, to_numpy, layout):
    whole, model = (own.arange(35, dtype=own.float32).reshape(5, 7) for own in (xp, np))
    ours = nx.from_dlpack(layout(whole))
    earlier, copy, expected = ours * 2, ours.copy(), layout(model).copy()
    ours += 100
    layout(model)[...] += 100
    np.testing.assert_array_equal(to_numpy(whole), model)
    whole *= -1
    assert_same(ours, layout(-model))
    assert_same(earlier, expected * 2)
    assert_same(copy, expected)

    ours = nx.asarray(model, device=ours.device) + 0
    earlier, theirs = ours * 2, xp.from_dlpack(layout(ours))
    theirs += 1
    layout(ours)[...] *= 2
    np.testing.assert_array_equal(to_numpy(theirs), (layout(model) + 1) * 2)
    assert_same(earlier, model * 2)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_numpy_and_we_see_each_others_writes(layout):
    check_both_see_each_write(np, np.asarray, LAYOUTS[layout])


def test_nothing_is_copied():
    theirs = np.ones(1 << 16)
    ours = nx.from_dlpack(theirs)
    assert np.from_dlpack(ours).ctypes.data == theirs.ctypes.data
    assert (
        ours.device.measure(lambda: nx.eval(ours.sum(), ours[1:] * 2))["bytes_copied"]
        == 0
    )
    assert np.shares_memory(np.asarray(nx.asarray(theirs, copy=False)), theirs)
    assert not np.shares_memory(np.asarray(nx.from_dlpack(theirs, copy=True)), theirs)


def test_a_producers_memory_is_never_donated_and_is_given_back_last():
    theirs = np.ones(1 << 16)
    view, is_alive = nx.from_dlpack(theirs)[1:], weakref.ref(theirs)
    assert (nx.from_dlpack(theirs) + 1).sum() == 2 << 16 and theirs.max() == 1
    del theirs
    gc.collect()
    assert is_alive() is not None and view.sum() == (1 << 16) - 1
    del view
    gc.collect()
    assert is_alive() is None


def test_our_memory_outlives_its_array_and_fuses_again_once_it_is_back():
    cpu, ours = nx.Device("cpu"), nx.arange(1000.0, device="cpu")
    kept = np.from_dlpack(ours + 1)
    nx.eval(ours * 0)
    assert kept[-1] == 1000

    def launches():
        return cpu.measure(lambda: nx.eval(ours * 2 + 1))["launches"]

    theirs = np.from_dlpack(ours)
    assert launches() == 2
    del theirs
    assert launches() == 1


def test_read_only_memory_stays_so():
    theirs = np.broadcast_to(np.arange(3), (2, 3))
    ours = nx.from_dlpack(theirs)
    assert_same(ours, theirs)
    with pytest.raises(ValueError, match="read-only"):
        ours[0] = 1
    assert not np.from_dlpack(ours).flags.writeable
    with pytest.raises(BufferError):
        ours.__dlpack__()


def test_an_older_producer_with_a_byte_offset():
    theirs = np.arange(5)

    class Producer:
        def __dlpack_device__(self):
            return theirs.__dlpack_device__()

        def __dlpack__(self):
            capsule, pointer_of = (
                theirs[:3].__dlpack__(),
                ctypes.pythonapi.PyCapsule_GetPointer,
            )
            pointer_of.restype, pointer_of.argtypes = (
                ctypes.c_void_p,
                [ctypes.py_object, ctypes.c_char_p],
            )
            # `byte_offset` is 40 bytes into a `DLTensor`.
            ctypes.c_uint64.from_address(
                pointer_of(capsule, b"dltensor") + 40
            ).value = 16
            return capsule

    assert nx.from_dlpack(Producer()).tolist() == [2, 3, 4]


def test_an_index_that_its_producer_changes_is_checked_again():
    theirs = np.zeros(2, np.int64)
    table, indices = nx.arange(3, device="cpu"), nx.from_dlpack(theirs)
    assert table[indices].tolist() == [0, 0]
    theirs[0] = 1 << 40
    with pytest.raises(IndexError):
        table[indices]


@on_cuda
@pytest.mark.parametrize("layout", LAYOUTS)
def test_cupy_and_we_see_each_others_writes(layout):
    cupy = pytest.importorskip("cupy")
    check_both_see_each_write(cupy, cupy.asnumpy, LAYOUTS[layout])


@on_cuda
def test_pytorchs_streams_are_ordered_with_ours():
    torch = pytest.importorskip("torch")
    for stream in torch.cuda.default_stream(), torch.cuda.Stream():
        with torch.cuda.stream(stream):
            theirs = torch.zeros(1 << 26, device="cuda")
            for _ in range(200):
                theirs += 1
            ours = nx.from_dlpack(theirs)
            assert torch.from_dlpack(ours).data_ptr() == theirs.data_ptr()
            total = ours + 0
            for _ in range(200):
                total = nx.flip(total) + 1
                nx.eval(total)
            assert torch.from_dlpack(total).min().item() == 400


@on_cuda
def test_jax_in_both_directions():
    pytest.importorskip("jax")
    jnp = importlib.import_module("jax.numpy")
    ours = nx.from_dlpack(jnp.arange(6.0) * 2)
    assert ours.device == nx.Device() and jnp.from_dlpack(ours + 1).tolist() == [
        1,
        3,
        5,
        7,
        9,
        11,
    ]
