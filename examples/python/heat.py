"""usage: heat.py PICTURE [SIDE]

Heat spreads from a source that circles on a cold plate. The kernel is compiled at run time for the
plate's size, and each step runs in a loop with its own time. The host backend has no compiler, so
there the same step is a NumPy function.
"""

import ctypes
import sys

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import rill

SOURCE = """
extern "C" __global__ void advance(double* to, const double* from, double time) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= SIDE - 1 || y >= SIDE - 1) return;
  const double dx = double(x) / SIDE - 0.5 - 0.25 * cos(time);
  const double dy = double(y) / SIDE - 0.5 - 0.25 * sin(time);
  const double* u = from + y * SIDE + x;
  const double around = u[0] + u[-1] + u[1] + u[-SIDE] + u[SIDE];
  to[y * SIDE + x] = 0.2 * around + exp(-400 * (dx * dx + dy * dy));
}
"""
STEPS, UPDATES_PER_STEP = 100, 8

Field = NDArray[np.float64]


def advance(to: Field, u: Field, time: float) -> None:
    y, x = np.ogrid[1 : len(u) - 1, 1 : len(u) - 1]
    dx, dy = x / len(u) - 0.5 - 0.25 * np.cos(time), y / len(u) - 0.5 - 0.25 * np.sin(time)
    around = u[1:-1, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1]
    to[1:-1, 1:-1] = 0.2 * around + np.exp(-400 * (dx * dx + dy * dy))


def make_kernel(gpu: rill.Context, side: int) -> rill.Kernel:
    if gpu.info().backend != "host":
        return rill.Module.compile(gpu, SOURCE, flags=[f"-DSIDE={side}"]).kernel("advance")

    def field_at(address: int) -> Field:
        return np.ctypeslib.as_array((ctypes.c_double * side * side).from_address(address))

    return rill.Kernel.host(
        gpu, lambda to, u, time: advance(field_at(to), field_at(u), time), "PPd"
    )


def times(step: int) -> list[float]:
    return [5 * (step + update / UPDATES_PER_STEP) / STEPS for update in range(UPDATES_PER_STEP)]


def solve(side: int) -> Field:
    gpu = rill.Context.open()
    stream = rill.Stream(gpu, "solve")
    kernel = make_kernel(gpu, side)
    fields = rill.Buffer(stream, (2, side, side), "float64")
    stream.fill(fields, 0)
    u, blocks = [fields[0], fields[1]], (side + 15) // 16

    def body() -> None:
        for i, time in enumerate(times(step)):
            stream.launch(kernel, (blocks, blocks), (16, 16), u[1 - i % 2], u[i % 2], time)

    loop = rill.Loop(stream)
    for step in range(STEPS):  # noqa: B007
        loop.run(body)
    print(f"on {gpu.info().id}, the loop chose {loop.info().choice.name}: {loop.info().reason}")
    return u[0].to_numpy()


def main(arguments: list[str]) -> None:
    side = arguments[1] if len(arguments) == 2 else "128"
    if len(arguments) not in (1, 2) or not side.isdecimal() or int(side) < 3:
        sys.exit(__doc__)
    field = solve(int(side))

    expected = np.zeros((2, *field.shape))
    for step in range(STEPS):
        for i, time in enumerate(times(step)):
            advance(expected[1 - i % 2], expected[i % 2], time)
    if not np.allclose(field, expected[0]):
        sys.exit("the field differs from NumPy's")

    figure = Figure(layout="constrained")
    figure.colorbar(figure.subplots().imshow(field, origin="lower"), label="temperature")
    figure.savefig(arguments[0])


if __name__ == "__main__":
    main(sys.argv[1:])
