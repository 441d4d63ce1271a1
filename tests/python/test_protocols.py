"""Exchanging arrays and streams with NumPy, and on a GPU with PyTorch and CuPy."""

import threading
import weakref

import numpy as np
import pytest

import rill
from rill import _interop


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnlyCudaArray:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def test_pinned_memory_has_the_buffer_protocol_and_device_memory_says_why_not(gpu, stream, backend):
    pinned = rill.Buffer(stream, (2, 3), "float32", rill.MemoryKind.pinned)
    view = np.asarray(pinned[:, 1])
    stream.fill(pinned, 4)
    stream.synchronize()
    assert (memoryview(pinned).format, memoryview(pinned).shape) == ("f", (2, 3))
    live = gpu.memory_usage(rill.MemoryKind.pinned).live
    del pinned
    assert view.tolist() == [4, 4] and gpu.memory_usage(rill.MemoryKind.pinned).live == live
    if backend != "host":
        with pytest.raises(BufferError, match="cannot reach device memory"):
            np.asarray(rill.Buffer(stream, 1, "int8"))


def test_numpy_gets_finished_values_through_dlpack(stream, gate):
    pinned = rill.Buffer(stream, 6, "int64", rill.MemoryKind.pinned)
    stream.call(gate.wait)
    stream.copy(pinned, np.arange(6))
    threading.Timer(0.05, gate.set).start()
    assert np.from_dlpack(pinned[1::2]).tolist() == [1, 3, 5]


def test_dlpack_copies_when_asked_and_refuses_a_reversed_view(stream):
    x = rill.Buffer.from_array(stream, np.arange(4))
    copy = np.from_dlpack(x[::-1], device="cpu", copy=True)
    x[...] = 0
    assert copy.tolist() == [3, 2, 1, 0]
    with pytest.raises(BufferError, match="reversed"):
        x[::-1].__dlpack__()


def test_numpys_dlpack_is_imported(stream, download):
    x, values = rill.Buffer(stream, (3, 2), "complex64"), np.arange(6, dtype="complex64")
    stream.copy(x, OnlyDLPack(values.reshape(2, 3).T))
    assert np.array_equal(download(x), values.reshape(2, 3).T)
    values.flags.writeable = False
    stream.copy(x, OnlyDLPack(values))
    with pytest.raises(ValueError, match="read-only"):
        stream.copy(OnlyDLPack(values), x)


def test_dlpacks_stream_numbers_are_the_backends(gpu, stream, gate, backend, download):
    if backend == "host":
        pytest.skip("a consumer on the host has no stream")
    default, refused = (1, [0]) if backend == "cuda" else (0, [1, 2])
    x, consumer = rill.Buffer(stream, 4, "int32"), rill.Stream(gpu)
    assert x.__dlpack_device__() == (2 if backend == "cuda" else 10, 0)
    assert _interop.dlpack_number(backend, 0) == default
    for number in refused:
        with pytest.raises(ValueError, match="no stream"):
            x.__dlpack__(stream=number)
    x.__dlpack__(stream=default)
    stream.fill(x, 0)
    stream.call(gate.wait)
    stream.fill(x, 5)
    y = rill.Buffer(consumer, 4, "int32")
    consumer.copy(y, OnlyDLPack(x))
    consumer.copy(y[:1], OnlyCudaArray(x[:1]))
    assert not consumer.ready()
    gate.set()
    stream.wait(consumer)
    assert (download(y) == 5).all()


def test_a_patched_array_is_made_ready_for_the_null_stream(stream, affine, backend):
    if backend == "host":
        pytest.skip("a consumer on the host has no stream")
    x, asked = rill.Buffer(stream, 4, "int32"), []
    with stream.capture() as graph:
        stream.launch(affine, 1, 1, x, 4, 0, 1)
        launch = stream.last_launch()
    array = OnlyDLPack(x)
    array.__dlpack__ = lambda **options: asked.append(options["stream"]) or x.__dlpack__(**options)
    graph.set_argument(launch, 0, array)
    assert asked == [_interop.dlpack_number(backend, 0)], "any stream may launch the graph"


def test_pytorch_and_rill_follow_each_others_streams(torch, stream, gate, affine):
    with torch.cuda.stream(torch.cuda.Stream()):
        (torch.ones(4, device="cuda", dtype=torch.int32) * 2).sum().item()  # loads its code
        tensor = torch.zeros(4, device="cuda", dtype=torch.int32)
        torch.cuda._sleep(50_000_000)
        tensor += 1
        x = rill.Buffer(stream, 4, "int32")
        stream.copy(x, tensor)
        stream.call(gate.wait)
        stream.launch(affine, 1, 4, x, 4, 10, 2)
        doubled = torch.from_dlpack(x) * 2
        del x
        stream.fill(rill.Buffer(stream, 4, "int32"), 0)
        gate.set()
        assert doubled.tolist() == [24] * 4


def test_a_temporary_tensor_is_reused_in_order_and_may_be_strided(torch, stream, gate):
    def temporary(first):
        return torch.arange(first, first + 6, device="cuda").reshape(2, 3)

    x = rill.Buffer(stream, (3, 2), "int64")
    temporary(0)  # loads its code
    before = torch.cuda.memory_allocated()
    stream.call(gate.wait)
    stream.copy(x, temporary(0).T)
    assert torch.cuda.memory_allocated() == before
    temporary(100)
    gate.set()
    assert x.to_numpy().tolist() == [[0, 3], [1, 4], [2, 5]]


def test_a_transposed_tensor_is_no_kernels_argument(torch, stream, affine):
    tensor = torch.zeros((2, 3), device="cuda", dtype=torch.int32)
    with pytest.raises(ValueError, match="transposed"):
        stream.launch(affine, 1, 6, tensor.T, 6, 1, 1)


def test_numbas_array_follows_its_default_stream(torch, gpu, stream, gate, affine):
    cuda = pytest.importorskip("numba.cuda")
    array, default = cuda.to_device(np.zeros(4, "int32")), gpu.null_stream()
    default.call(gate.wait)
    default.launch(affine, 1, 4, array.__cuda_array_interface__["data"][0], 4, 1, 1)
    stream.launch(affine, 1, 4, array, 4, 10, 2)
    gate.set()
    assert array.copy_to_host().tolist() == [12] * 4


def test_jax_in_both_directions(torch, stream, gate, affine, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    x = rill.Buffer.from_array(stream, jnp.arange(4, dtype="int32") * 2)
    stream.call(gate.wait)
    stream.launch(affine, 1, 4, x, 4, 10, 1)
    threading.Timer(0.05, gate.set).start()
    assert (jnp.asarray(x) * 2).tolist() == [2, 42, 82, 122]


def test_a_cupy_stream_may_go_before_its_arrays(cupy, stream):
    for _ in range(100):
        x = rill.Buffer.from_array(stream, np.ones(4))
        with cupy.cuda.Stream(non_blocking=True):
            view = cupy.from_dlpack(x)
            view += 1
        assert x.to_numpy().tolist() == [2] * 4


def test_rill_works_in_a_pytorch_graph(torch, gpu, affine):
    tensor = torch.zeros(1, device="cuda", dtype=torch.int32)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        stream = rill.Stream.borrow(gpu, torch.cuda.current_stream())
        tensor += 1
        with stream.scratch(1, "int32") as work:
            stream.copy(work, tensor)
            stream.launch(affine, 1, 1, work, 1, 10, 0)
            stream.copy(tensor, work)
    for _ in range(3):
        graph.replay()
    assert tensor.item() == 1110


def test_cupy_in_both_directions(cupy, gpu, stream, affine):
    x = rill.Buffer(stream, 4, "int32")
    theirs = cupy.cuda.Stream(non_blocking=True)
    with theirs:
        values = cupy.arange(4, dtype="int32")
        alive = weakref.ref(holder := OnlyCudaArray(values))
        stream.copy(x, holder)
        stream.launch(affine, 1, 4, values, 4, 1, 1)
        stream.launch(affine, 1, 4, x, 4, 10, 0)
        assert cupy.asarray(x).tolist() == cupy.from_dlpack(x).tolist() == [0, 10, 20, 30]
        assert values.tolist() == [1, 2, 3, 4]
    del holder
    stream.synchronize()
    assert alive() is None
    assert rill.Stream.borrow(gpu, theirs).native() == theirs.ptr
    assert rill.Stream.borrow(gpu, stream).__cuda_stream__() == (0, stream.native())
