"""A context, a stream, a gate, and one kernel on every backend."""

import ctypes
import os
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import numpy as np
import pytest

import rill


@pytest.fixture(scope="session")
def gpu():
    return rill.Context.open()


@pytest.fixture(scope="session")
def backend(gpu):
    return gpu.info().backend


@pytest.fixture
def stream(gpu):
    made = rill.Stream(gpu, "main")
    yield made
    gpu.synchronize(timeout=20)


@pytest.fixture
def gate(stream):
    """`stream.call(gate.wait)` holds a stream until `gate.set()`."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture(scope="session")
def affine(gpu, backend):
    """Takes (int* values, int count, int scale, int offset), and scales and offsets each value."""

    def on_host(address, count, scale, offset):
        values = np.ctypeslib.as_array((ctypes.c_int * count).from_address(address))
        values[:] = values * scale + offset

    if backend == "host":
        return rill.Kernel.host(gpu, on_host, "Piii", "affine")
    folder = Path(os.environ["RILL_TEST_KERNELS"])
    if backend == "hip":
        ctypes.CDLL(str(folder / "kernels.soft-hsa.so"), ctypes.RTLD_GLOBAL)
    image = "kernels.ptx" if backend == "cuda" else "kernels.hsaco"
    return rill.Module.load_file(gpu, folder / image).kernel("affine", "P i i i")


@pytest.fixture
def download(stream):
    def run(span):
        values = np.empty(span.shape, span.dtype)
        stream.copy_blocking(values, span, timeout=20)
        return values

    return run


@pytest.fixture
def start_python():
    """Starts a program that has `gpu` and `stream`."""

    def start(program):
        head = "import rill, numpy as np, threading\n"
        head += "gpu = rill.Context.open(); stream = rill.Stream(gpu)\n"
        command = [sys.executable, "-c", head + textwrap.dedent(program)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return start


@pytest.fixture
def torch(backend):
    if backend != "cuda":
        pytest.skip("it needs an NVIDIA GPU")
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(torch):
    return pytest.importorskip("cupy")
