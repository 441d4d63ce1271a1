"""Work on memory that another library shares is ordered with that library's, with no wait."""

import contextlib
import ctypes
import random
import sys
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import rill

COUNT = 4


class StandInArray:
    """Device memory that rill's Python package knows only through a protocol."""

    def __init__(self, address, owner, library):
        self.address, self.owner = address, owner
        if library.backend == "host":
            view = np.ctypeslib.as_array((ctypes.c_int * COUNT).from_address(address))
            self.__dlpack__, self.__dlpack_device__ = view.__dlpack__, view.__dlpack_device__
        else:
            self.__cuda_array_interface__ = {
                "version": 3,
                "shape": (COUNT,),
                "typestr": "<i4",
                "data": (address, False),
                "stream": library.stream.native() or None,
            }


class StandIn:
    """Like numba. Its kernels get bare addresses, so rill orders nothing on their account."""

    def __init__(self, gpu, affine, has_own_stream):
        self.gpu, self.kernel, self.backend = gpu, affine, gpu.info().backend
        self.stream = rill.Stream(gpu) if has_own_stream else gpu.null_stream()

    def zeros(self):
        memory = rill.Buffer(self.gpu, COUNT, "int32")
        memory[...] = 0
        return StandInArray(memory.address, memory, self)

    def view(self, buffer):
        if self.backend == "host":
            return StandInArray(np.from_dlpack(buffer).ctypes.data, buffer, self)
        if self.stream.native():  # the protocol would not tell rill of this stream
            return None
        return StandInArray(buffer.__cuda_array_interface__["data"][0], buffer, self)

    def affine(self, array, scale, offset):
        self.stream.launch(self.kernel, 1, COUNT, array.address, COUNT, scale, offset)

    def values(self, array):
        self.gpu.synchronize()
        return array.owner.to_numpy().tolist()


class CupyStandIn(StandIn):
    """It has what rill asks of CuPy, whose arrays take a way of their own."""

    class Array:
        shape, strides, dtype, _c_contiguous = (COUNT,), (4,), np.dtype("int32"), True

        def __init__(self, address, owner):
            self.address, self.owner = address, owner
            self.data = SimpleNamespace(ptr=address, device_id=0)

    def __init__(self, gpu, affine, has_own_stream):
        super().__init__(gpu, affine, has_own_stream)
        self.ndarray = type("ndarray", (self.Array,), {})  # rill remembers a class's library
        current = SimpleNamespace(ptr=self.stream.native(), owner=self.stream)
        self.cuda = SimpleNamespace(get_current_stream=lambda _: current, ExternalStream=int)

    def zeros(self):
        plain = super().zeros()
        return self.ndarray(plain.address, plain.owner)

    def view(self, buffer):
        return self.ndarray(buffer.__cuda_array_interface__["data"][0], buffer)


class ArrayLibrary:
    def __init__(self, gpu, current, zeros, views):
        self.stream, self.zeros = rill.Stream.borrow(gpu, current), zeros
        self.view = lambda buffer: random.choice(views)(buffer)

    def affine(self, array, scale, offset):
        array *= scale
        array += offset

    def values(self, array):
        return array.tolist()


@pytest.fixture(params=["null stream", "own stream"])
def has_own_stream(request):
    return request.param == "own stream"


@pytest.fixture(params=["stand-in", "cupy stand-in", "cupy", "torch"])
def library(request, gpu, backend, affine, has_own_stream, monkeypatch):
    if request.param == "stand-in":
        if has_own_stream and backend == "host":
            pytest.skip("no protocol names a stream of the host's")
        yield StandIn(gpu, affine, has_own_stream)
    elif request.param == "cupy stand-in":
        if backend != "hip":
            pytest.skip("it is for a device on which CuPy itself cannot run")
        monkeypatch.setitem(sys.modules, "cupy", made := CupyStandIn(gpu, affine, has_own_stream))
        yield made
    elif request.param == "cupy":
        cupy = request.getfixturevalue("cupy")
        own = cupy.cuda.Stream(non_blocking=True) if has_own_stream else cupy.cuda.Stream.null
        with own:
            views = [cupy.asarray, cupy.from_dlpack]
            yield ArrayLibrary(gpu, own, lambda: cupy.zeros(COUNT, "int32"), views)
    else:
        torch = request.getfixturevalue("torch")
        own = torch.cuda.Stream() if has_own_stream else torch.cuda.default_stream()
        with torch.cuda.stream(own):
            views = [torch.from_dlpack, lambda buffer: torch.as_tensor(buffer, device="cuda")]
            like = {"dtype": torch.int32, "device": "cuda"}
            yield ArrayLibrary(gpu, own, lambda: torch.zeros(COUNT, **like), views)


@contextlib.contextmanager
def held(first, second):
    """Both streams wait until the block's end. The first then runs as far as it can alone."""
    gates = threading.Event(), threading.Event()
    # HIP 5.2 holds so little work for a stream that one of its calls may wait for the gate.
    first.call(lambda: gates[0].wait(5))
    second.call(lambda: gates[1].wait(10))
    try:
        yield
    finally:
        gates[0].set()
        with contextlib.suppress(TimeoutError):
            first.synchronize(timeout=0.02)
        gates[1].set()


def mixed_program_is_right(seed, library, stream, affine):
    random.seed(seed)
    theirs, once = library.zeros(), library.zeros()
    ours = rill.Buffer.from_array(stream, np.zeros(COUNT, "int32"))
    # How rill and the library each name one array.
    names = [(theirs, theirs), (rill.Span(once, stream), once), (ours, library.view(ours))]
    names = [pair for pair in names if pair[1] is not None]
    library.affine(theirs, 1, 0)  # loads its code
    model = np.zeros((len(names), COUNT), "int32")
    with stream.capture() as graph:
        stream.launch(affine, 1, COUNT, once, COUNT, 2, 1)
    bound = affine.bind(1, COUNT, theirs, COUNT, 3, 2)
    graph.launch(stream)
    model[1] += 1
    stream.context.synchronize()

    with held(*random.sample([stream, library.stream], 2)):
        for _ in range(12):
            a, b = random.sample(range(len(names)), 2)
            offset = random.randint(1, 9)
            library.affine(names[b][1], 2, offset)
            model[b] = model[b] * 2 + offset
            match random.randrange(5):
                case 0:
                    stream.launch(affine, 1, COUNT, names[a][0], COUNT, 3, offset)
                    model[a] = model[a] * 3 + offset
                case 1:
                    stream.copy(names[a][0], names[b][0])
                    model[a] = model[b]
                case 2:
                    stream.fill(names[a][0], offset)
                    model[a] = offset
                case 3:
                    graph.launch(stream)
                    model[1] = model[1] * 2 + 1
                case 4:
                    bound.launch(stream)
                    model[0] = model[0] * 3 + 2
    return [library.values(array) for _, array in names] == model.tolist()


def test_seeded_programs_mix_both_libraries_calls(library, stream, affine):
    assert [s for s in range(12) if not mixed_program_is_right(s, library, stream, affine)] == []


def test_a_stream_that_orders_nothing_gets_them_wrong(gpu, library, affine):
    stream = rill.Stream(gpu, orders_shared_memory=False)
    assert not all(mixed_program_is_right(seed, library, stream, affine) for seed in range(12))


def test_a_library_call_is_ordered_like_a_launch(gpu, stream, affine):
    library = StandIn(gpu, affine, has_own_stream=False)
    array = library.zeros()
    with held(stream, library.stream):
        library.affine(array, 1, 1)
        with stream.library_call(array, workspace_bytes=64) as call:
            assert call.workspace and call.addresses == (array.address,)
            raw = rill.Stream.borrow(gpu, call.stream)
            raw.launch(affine, 1, COUNT, call.addresses[0], COUNT, 10, 2)
        library.affine(array, 10, 3)
    assert library.values(array) == [123] * COUNT


def test_a_host_that_runs_ahead_keeps_few_temporaries(gpu, stream, affine):
    class Temporary:
        pass

    kept, most, turn = weakref.WeakSet(), 0, threading.Semaphore(0)
    memory = rill.Buffer(gpu, (2, 64 << 20), "uint8")
    device_is_slow = threading.Event()

    def pace():
        while not device_is_slow.wait(0.01):
            turn.release()

    threading.Thread(target=pace).start()
    try:
        for step in range(30):
            kept.add(owner := Temporary())
            span = rill.Span.from_address(
                gpu, memory.address + 4 * step, 16 << 20, "i4", owner=owner
            )
            stream.call(turn.acquire)
            stream.launch(affine, 1, 1, span, 1, 0, 0)
            most = max(most, len(kept))
        stream.synchronize()
    finally:
        device_is_slow.set()
    assert most <= 6
