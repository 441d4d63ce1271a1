"""rill's Python package beside CuPy, PyTorch and cuda.core, on an NVIDIA GPU.

The sides of a row take turns. Each figure is the median time of one call, in microseconds.
"""

import ctypes
import statistics
import time
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
import torch
from cuda import core

import rill

SOURCE = 'extern "C" __global__ void f(float* x, float* y, int n, float a) { if (n) x[0] = a; }'
SUM = 'extern "C" __global__ void f(float* x, float* y, float* z) { *x = *y + *z; }'
KERNELS_PER_STEP = 50

Sides = dict[str, Callable[[], object]]


def compare(row: str, sides: Sides, calls: int = 300) -> None:
    times: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(21):
        for name, side in sides.items():
            start = time.perf_counter()
            for _ in range(calls):
                side()
            times[name].append((time.perf_counter() - start) / calls * 1e6)
            torch.cuda.synchronize()
    print(
        f"{row:<10}", *(f"{name} {statistics.median(t):.2f}" for name, t in times.items()), sep="  "
    )


def ctypes_patch(
    kernel: rill.Kernel, x: rill.Buffer, graph: rill.Graph, stream: int
) -> Callable[[], object]:
    """Patches the graph's first node in an executable of its own, launches that, and waits."""
    pointer, unsigned = ctypes.c_void_p, ctypes.c_uint
    cuda = ctypes.CDLL("libcuda.so.1")

    class Launch(ctypes.Structure):
        _fields_ = [
            ("function", pointer),
            ("shape", unsigned * 7),
            ("arguments", pointer),
            ("extra", pointer),
        ]

    executable, node, native, handle = (
        pointer(),
        pointer(),
        pointer(graph.native()),
        pointer(stream),
    )
    assert (
        cuda.cuGraphInstantiateWithFlags(ctypes.byref(executable), native, ctypes.c_ulonglong(0))
        == 0
    )
    assert (
        cuda.cuGraphGetRootNodes(native, ctypes.byref(node), ctypes.byref(ctypes.c_size_t(1))) == 0
    )
    factor = ctypes.c_float()
    values: list[Any] = [pointer(x.address), pointer(x.address), ctypes.c_int(1), factor]
    addresses = (pointer * 4)(*map(ctypes.addressof, values))
    launch = ctypes.byref(
        Launch(kernel.native(), (1, 1, 1, 1, 1, 1, 0), ctypes.addressof(addresses))
    )

    def step() -> object:
        factor.value += 1
        failed = cuda.cuGraphExecKernelNodeSetParams(executable, node, launch)
        assert not (
            failed or cuda.cuGraphLaunch(executable, handle) or cuda.cuStreamSynchronize(handle)
        )
        return values, addresses, graph  # which keeps them

    return step


def compare_shared_arrays(gpu: rill.Context, stream: rill.Stream) -> None:
    """CuPy and PyTorch are on the default stream, where most programs leave them."""
    ours, theirs = rill.Module.compile(gpu, SUM).kernel("f"), cupy.RawKernel(SUM, "f")
    arrays = [cupy.zeros(1, "float32") for _ in range(3)]
    tensors = [torch.zeros(1, device="cuda") for _ in range(3)]
    borrowed, bound = rill.Stream.borrow(gpu, 0), ours.bind(1, 1, *arrays)
    compare(
        "3 arrays",
        {
            "cupy": lambda: theirs((1,), (1,), tuple(arrays)),
            "rill": lambda: stream.launch(ours, 1, 1, *arrays),
            "rill_bound": lambda: bound.launch(stream),
            "rill_on_their_stream": lambda: borrowed.launch(ours, 1, 1, *arrays),
            "rill_tensors": lambda: stream.launch(ours, 1, 1, *tensors),
        },
    )

    pinned = torch.zeros(256 << 20, dtype=torch.uint8).pin_memory()
    tensor, buffer = pinned.cuda(), rill.Buffer(stream, len(pinned), "uint8")

    def upload() -> None:
        stream.copy(buffer, pinned)
        stream.synchronize()

    compare("upload", {"rill": upload, "torch": lambda: tensor.copy_(pinned)}, calls=2)


def main() -> None:
    gpu = rill.Context.open("cuda:0")
    device = core.Device(0)
    device.set_current()
    print(
        gpu.info().name,
        "with CuPy",
        cupy.__version__,
        "PyTorch",
        torch.__version__,
        "cuda.core",
        core.__version__,
    )
    compare_shared_arrays(gpu, rill.Stream(gpu))
    r, c, t, k = (
        rill.Stream(gpu),
        cupy.cuda.Stream(non_blocking=True),
        torch.cuda.Stream(),
        device.create_stream(),
    )
    r2, c2, t2, k2 = (
        rill.Stream(gpu),
        cupy.cuda.Stream(non_blocking=True),
        torch.cuda.Stream(),
        device.create_stream(),
    )
    re, ce, te, ke = (
        r.record(),
        cupy.cuda.Event(disable_timing=True),
        torch.cuda.Event(),
        k.record(),
    )
    c.use()
    torch.cuda.set_stream(t)
    compare(
        "record",
        {
            "rill": lambda: re.record(r),
            "cupy": lambda: ce.record(c),
            "torch": lambda: te.record(t),
            "core": lambda: k.record(ke),
        },
    )
    compare(
        "wait",
        {
            "rill": lambda: r2.wait(re),
            "cupy": lambda: c2.wait_event(ce),
            "torch": lambda: t2.wait_event(te),
            "core": lambda: k2.wait(ke),
        },
    )
    compare(
        "query",
        {
            "rill": lambda: re.ready(),
            "cupy": lambda: ce.done,
            "torch": lambda: te.query(),
            "core": lambda: ke.is_done,
        },
    )
    compare(
        "allocate",
        {
            "rill": lambda: rill.Buffer(r, 1 << 18, "float32"),
            "cupy": lambda: cupy.empty(1 << 18, "float32"),
            "cupy_bytes": lambda: cupy.cuda.alloc(1 << 20),
            "torch": lambda: torch.empty(1 << 18, dtype=torch.float32, device="cuda"),
            "core": lambda: device.allocate(1 << 20, stream=k).close(k),
        },
    )

    rx, cx, kx = (
        rill.Buffer(r, 1, "float32"),
        cupy.empty(1, "float32"),
        device.allocate(4, stream=k),
    )
    rf, cf = rill.Module.compile(gpu, SOURCE).kernel("f"), cupy.RawKernel(SOURCE, "f")
    options = core.ProgramOptions(arch=gpu.properties().architecture)
    kf = core.Program(SOURCE, "c++", options).compile("cubin").get_kernel("f")
    config, n, a = core.LaunchConfig(grid=1, block=1), np.int32(1), np.float32(1)
    compare(
        "launch",
        {
            "rill": lambda: r.launch(rf, 1, 1, rx, rx, 1, 1.0),
            "cupy": lambda: cf((1,), (1,), (cx, cx, n, a)),
            "core": lambda: core.launch(k, config, kf, kx, kx, n, a),
        },
    )

    with r.capture() as graph:
        r.launch(rf, 1, 1, rx, rx, 1, 1.0)
        first = r.last_launch()
        for _ in range(KERNELS_PER_STEP - 1):
            r.launch(rf, 1, 1, rx, rx, 1, 1.0)

    def rill_step() -> None:
        graph.set_argument(first, 3, time.perf_counter())
        graph.launch(r)
        r.synchronize()

    def cupy_step() -> None:
        for _ in range(KERNELS_PER_STEP):
            cf((1,), (1,), (cx, cx, n, a))
        c.synchronize()

    by_ctypes = ctypes_patch(rf, rx, graph.clone(), c2.ptr)
    compare("step", {"rill": rill_step, "cupy": cupy_step, "ctypes": by_ctypes}, calls=50)


if __name__ == "__main__":
    main()
