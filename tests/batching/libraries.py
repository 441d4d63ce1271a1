"""usage: libraries.py PROGRAMS [LIBRARY...]

On a GPU, runs steps in each library bare and under rill-run. The results have to be equal, and
the drop-in has to have seen every launch, fill and copy that NVIDIA's profiling interface counts
in the bare run. PROGRAMS is the build's bin folder. Status 77 means that a package is missing.
"""

import hashlib
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

STEPS = 60
SIDE = 128


def start_values():
    import numpy

    return numpy.random.default_rng(1).random((SIDE, SIDE))


def iterate(step, start):
    x = start
    for count in range(STEPS):
        x = (step(x * 1.01) + start) * 0.5
        if count % 2 == 0:  # a GPU that the other tests share is otherwise never idle
            float(x[0, 0])
    return x


def with_torch(name):
    import torch

    torch.manual_seed(1)
    torch.backends.cudnn.deterministic = True
    start = torch.tensor(start_values(), device="cuda")
    eye = torch.eye(SIDE, device="cuda", dtype=torch.float64)
    weights = torch.rand(16, 16, 3, 3, device="cuda") / 72
    # Small whole numbers add up exactly, in whichever order cuSPARSE takes them.
    sparse = (start > 0.9).double().to_sparse_csr() if name == "cusparse" else None
    steps = {
        "pytorch": lambda x: (x.roll(1, 0) + x.softmax(1) + x.sort(0)[0].cumsum(1) / SIDE) / 3,
        "cublas": lambda x: x @ start / SIDE + torch.dot(x[0], x[1]) / SIDE**2,
        "cublaslt": lambda x: torch.addmm(start[0].half(), x.half(), start.half()).double() / SIDE,
        "cufft": lambda x: torch.fft.ifft2(torch.fft.fft2(x) * 0.99).real.contiguous(),
        "cudnn": lambda x: torch.conv2d(x.float().view(1, 16, 32, 32), weights, padding=1)
        .view(SIDE, SIDE)
        .double(),
        "cusparse": lambda x: sparse @ (x * 1024).round() / 2**14,
        "cusolver": lambda x: torch.linalg.cholesky_ex(x @ x.T + eye)[0] / 4,
    }
    return iterate(steps[name], start).cpu().numpy()


def with_cupy(name):
    import cupy

    random = cupy.random.RandomState(1)
    steps = {
        "cupy": lambda x: cupy.sin(x) + x.mean(),
        "curand": lambda x: x * random.rand(SIDE, SIDE),
        "thrust": lambda x: cupy.sort(x.ravel()).reshape(SIDE, SIDE),
    }
    return iterate(steps[name], cupy.asarray(start_values())).get()


def with_triton(_):
    global tl
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def scale(data, factor, BLOCK: tl.constexpr):
        at = data + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(at, tl.load(at) * factor + 0.125)

    x = torch.tensor(start_values(), device="cuda")
    for step in range(10 * STEPS):
        scale[(SIDE,)](x, 0.5 + step % 7 / 16, SIDE)
    return x.cpu().numpy()


def with_numba(_):
    global cuda
    import numpy

    numpy.row_stack = numpy.vstack  # numba-cuda needs this name, which NumPy 2.5 has dropped
    from numba import cuda

    @cuda.jit
    def scale(data, factor):
        data[cuda.blockIdx.x, cuda.threadIdx.x] *= factor

    x = cuda.to_device(start_values())
    for step in range(10 * STEPS):
        scale[SIDE, SIDE](x, 0.9 + step % 7 / 30)
    return x.copy_to_host()


def with_jax(_):
    import jax

    step = jax.jit(lambda x: jax.numpy.sin(x) + jax.numpy.roll(x, 1, 0).mean(0))
    return jax.device_get(iterate(step, jax.numpy.asarray(start_values())))


def with_nccl(_):
    """Two processes share the GPU. NCCL accepts that if they claim to be on different hosts."""
    rank = int(os.environ.get("RANK", "0"))
    os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    with tempfile.TemporaryDirectory() as folder:
        store = os.environ.setdefault("STORE", f"file://{folder}/store")
        quiet = {"RANK": "1", "RILL_DROPIN_REPORT": "0", "CUDA_INJECTION64_PATH": ""}
        environment = {key: value for key, value in (os.environ | quiet).items() if value}
        if rank == 0:
            command = [sys.executable, *sys.argv]
            second = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        import torch
        import torch.distributed as distributed

        def average(x):
            distributed.all_reduce(x)
            return x / 2

        distributed.init_process_group("nccl", store, world_size=2, rank=rank)
        result = iterate(average, torch.tensor(start_values() + rank, device="cuda")).cpu().numpy()
        distributed.destroy_process_group()
        assert rank == 1 or second.wait() == 0
    return result


TORCH = ["pytorch", "cublas", "cublaslt", "cufft", "cudnn", "cusparse", "cusolver"]
LIBRARIES = (
    dict.fromkeys(TORCH, with_torch)
    | dict.fromkeys(["cupy", "curand", "thrust"], with_cupy)
    | {"triton": with_triton, "numba": with_numba, "jax": with_jax, "nccl": with_nccl}
)


def counts(text, label):
    found = re.search(label + r" ([\d,]+) launches, ([\d,]+) fills and ([\d,]+) copies", text)
    return found and [int(number.replace(",", "")) for number in found.groups()]


def check(programs, name):
    def run(prefix, **settings):
        settings["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        command = [*prefix, sys.executable, __file__, "--child", name]
        return subprocess.run(
            command, env=os.environ | settings, capture_output=True, text=True, timeout=120
        )

    batched = [programs / "rill-run", "--report"]
    bare = run([], CUDA_INJECTION64_PATH=str(programs / "batching/libcount_with_cupti.so"))
    always, default = run(batched, RILL_BATCH="always"), run(batched)
    ran, seen = counts(bare.stderr, "CUPTI saw"), counts(always.stderr, "made")
    shares = [re.findall(r"of them \((\d+%)\)", r.stderr) for r in (always, default)]
    is_equal = bare.stdout == always.stdout == default.stdout != ""
    # NCCL's two ranks never leave the GPU idle.
    has_graphs = shares[0] not in ([], ["0%"]) or name == "nccl"
    is_good = is_equal and ran == seen and has_graphs
    is_good &= not any(r.returncode for r in (bare, always, default))
    print(f"{name:9} equal: {is_equal}; ran {ran}, seen {seen}; as graphs {shares}", flush=True)
    if not is_good:
        print(*(r.stdout + r.stderr[-2000:] for r in (bare, always)), sep="\n", flush=True)
    return is_good


if __name__ == "__main__":
    if sys.argv[1] == "--child":
        print(hashlib.sha1(LIBRARIES[sys.argv[2]](sys.argv[2]).tobytes()).hexdigest())
        sys.exit(0)
    for package in ("torch", "cupy", "triton", "numba", "jax"):
        if not importlib.util.find_spec(package):
            print(f"skipped: there is no {package}")
            sys.exit(77)
    folder = Path(sys.argv[1]).resolve()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda name: check(folder, name), sys.argv[2:] or LIBRARIES))
    sys.exit(not all(results))
