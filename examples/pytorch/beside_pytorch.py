"""Calls a C++ operator that uses rill from PyTorch, eagerly and inside torch.cuda.graph."""

import argparse
import ctypes
import time
from pathlib import Path
from typing import NamedTuple

import torch

COUNT = 1 << 24
SCRATCH_BYTES = 4 * COUNT


class Memory(NamedTuple):
    """Bytes of rill's scratch."""

    in_graphs: int
    reserved: int


class Softmax:
    """softmax.cpp, on PyTorch's current device."""

    def __init__(self, build: Path) -> None:
        self._library = ctypes.CDLL(str(build.resolve() / "lib" / "libsoftmax.so"))
        self._handle = ctypes.c_void_p()
        gpu_code = bytes(build / "bin" / "softmax.fatbin")
        self._call("open", torch.cuda.current_device(), gpu_code, ctypes.byref(self._handle))

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        if not (x.is_cuda and x.dtype == torch.float32 and x.is_contiguous()):
            raise ValueError("softmax takes a contiguous float32 tensor on the GPU")
        y = torch.empty_like(x)
        pointers = torch.cuda.current_stream().cuda_stream, y.data_ptr(), x.data_ptr()
        self._call("run", self._handle, *map(ctypes.c_void_p, pointers), ctypes.c_size_t(x.numel()))
        return y

    def trim(self) -> Memory:
        in_graphs, reserved = ctypes.c_size_t(), ctypes.c_size_t()
        self._call("trim", self._handle, ctypes.byref(in_graphs), ctypes.byref(reserved))
        return Memory(in_graphs.value, reserved.value)

    def close(self) -> None:
        self._library.softmax_close(self._handle)

    def _call(self, name: str, *arguments: object) -> None:
        function = getattr(self._library, f"softmax_{name}")
        function.restype = ctypes.c_char_p
        if failure := function(*arguments):
            raise RuntimeError(failure.decode())


class Captured:
    """A graph with PyTorch's own work before and after the operator, and a stream to replay on."""

    def __init__(self, softmax: Softmax) -> None:
        self.x = torch.zeros(COUNT, device="cuda")
        self.stream = torch.cuda.Stream()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.y = softmax(self.x / 2) * COUNT

    def replay(self) -> None:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self.graph.replay()


def check(x: torch.Tensor, y: torch.Tensor) -> None:
    expected = torch.softmax(x.double() / 2, 0) * COUNT
    torch.testing.assert_close(y, expected.float(), rtol=1e-4, atol=0)


def expect(condition: bool, failure: str) -> None:
    if not condition:
        raise SystemExit(f"error: {failure}")


def replay_beside_eager_calls(softmax: Softmax, graphs: list[Captured], rounds: int) -> None:
    """All of them run at once, so any scratch that they shared would spoil a result."""
    for _ in range(rounds):
        x = torch.randn(COUNT, device="cuda")
        for captured in graphs:
            captured.x.normal_()
        for captured in graphs:
            captured.replay()
        y = softmax(x / 2) * COUNT
        torch.cuda.synchronize()
        check(x, y)
        for captured in graphs:
            check(captured.x, captured.y)


def memory_below(softmax: Softmax, limit: int) -> Memory:
    """The driver reports a graph's end from its own thread, a moment after the deletion."""
    deadline = time.monotonic() + 10
    while (memory := softmax.trim()).reserved >= limit:
        expect(time.monotonic() < deadline, f"a deleted graph's scratch did not return: {memory}")
    return memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="rill's build directory")
    softmax = Softmax(parser.parse_args().build)

    graphs = [Captured(softmax), Captured(softmax)]
    replay_beside_eager_calls(softmax, graphs, rounds=20)
    memory = softmax.trim()
    print(f"two graphs replay correctly: {memory}")
    expect(memory.in_graphs >= 2 * SCRATCH_BYTES, "each graph should own its scratch")

    del graphs[0]
    memory = memory_below(softmax, 2 * SCRATCH_BYTES)
    replay_beside_eager_calls(softmax, graphs, rounds=5)
    print(f"one deleted, and the other still replays correctly: {memory}")

    softmax.trim()
    free_before, _ = torch.cuda.mem_get_info()
    del graphs[0]
    memory = memory_below(softmax, 1)
    returned = torch.cuda.mem_get_info()[0] - free_before
    print(f"both deleted: {memory}, and the driver has {returned >> 20} MiB more")
    expect(returned >= SCRATCH_BYTES, "the driver should have the scratch back")
    softmax.close()


if __name__ == "__main__":
    main()
