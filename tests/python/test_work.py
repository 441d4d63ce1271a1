"""Launches, graphs, loops and timing."""

import ctypes
import gc
import os
import re
import runpy
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest

import rill
from rill import _signatures

ROOT = Path(__file__).parents[2]


@pytest.fixture
def x(stream):
    made = rill.Buffer(stream, 1, "int32")
    stream.fill(made, 0)
    return made


def test_arguments_are_converted(stream, affine, x, download):
    stream.launch(affine, 1, (1, 1), x, 1, 10, 1)
    stream.launch(affine, (1,), np.int64(1), x.address, np.int64(1), 10, np.int8(2))
    assert download(x) == 12


def test_an_argument_that_does_not_fit_is_refused(stream, affine, x):
    gaps = rill.Buffer(stream, 4, "int32")[::2]
    for kind, words, arguments in [
        (TypeError, "takes 4 arguments, not 3", (x, 1, 1)),
        (TypeError, "argument 2 of kernel 'affine' is not of the type float", (x, 1.0, 1, 1)),
        (OverflowError, "4 bytes, in which 2147483648 does not fit", (x, 1, 2**31, 1)),
        (TypeError, "argument 4 .* not of the type .*Buffer", (x, 1, 1, x)),
        (TypeError, "8 bytes, and the .*c_int gives 4", (ctypes.c_int(), 1, 1, 1)),
        (ValueError, "has gaps", (gaps, 1, 1, 1)),
        (TypeError, "a str is not an array", ("x", 1, 1, 1)),
    ]:
        with pytest.raises(kind, match=words):
            stream.launch(affine, 1, 1, *arguments)
    with pytest.raises(rill.InvalidArgumentError, match="'affine'"):
        stream.launch(affine, 0, 1, x, 1, 1, 1)


def test_a_graph_is_patched_and_keeps_what_it_uses(stream, affine, x, download):
    seen = np.zeros(1, "int32")
    alive = weakref.ref(seen)
    with stream.capture() as graph:
        stream.launch(affine, 1, 1, x, 1, 10, 1)
        launch = stream.last_launch()
        with stream.scratch(1, "int32") as work:
            stream.copy(work, x)
            stream.copy(seen, work)
    del seen
    graph.launch(stream)
    graph.set_argument(launch, 3, 2)
    graph.launch(stream)
    assert download(x) == 12 and alive() == 12 and graph.dot().startswith("digraph")
    with pytest.raises(OverflowError):
        graph.set_argument(launch, 3, 2**40)
    with pytest.raises(IndexError):
        graph.set_argument(launch, 4, 0)
    del graph
    stream.context.synchronize()
    assert alive() is None


def test_an_exception_discards_the_capture(stream, x):
    with pytest.raises(rill.CaptureError, match="capturing"), stream.capture() as graph:
        stream.fill(x, 1)
        stream.synchronize()
    assert stream.capture_status() == rill.CaptureStatus.none
    with pytest.raises(rill.InvalidHandleError):
        graph.launch(stream)


def test_a_loop_always_calls_its_body(stream, affine, x, download):
    loop, calls = rill.Loop(stream, rill.LoopMode.graph), []

    def append(digit):
        return lambda: (calls.append(digit), stream.launch(affine, 1, 1, x, 1, 10, digit))

    loop.run(append(1))
    for digit in (2, 3, 2):
        loop.run(append(digit), key=("digit", digit))
    with pytest.raises(ZeroDivisionError):
        loop.run(lambda: (append(4)(), 1 / 0))
    assert download(x) == 12324 and calls == [1, 2, 3, 2, 4]
    assert loop.info().steps == 5 and loop.info().reason
    with pytest.raises(TypeError, match="a key is"):
        loop.run(append(5), key=object())


def test_measure_gives_seconds(stream, x):
    time = rill.measure(stream, lambda: stream.fill(x, 1), repetitions=5)
    assert len(time.samples) == 5 and time.median == sorted(time.samples)[2] and time.median < 1


def test_source_is_compiled_at_run_time(gpu, stream, backend, download):
    if backend != "cuda":
        pytest.skip("it needs NVRTC, and a device that runs what that gives")
    source = """
        #include "scale.h"
        __device__ float shift;
        template <class T> __global__ void f(T* x, T a, long n) { x[0] = SCALE * a + n + shift; }"""
    module = rill.Module.compile(
        gpu, source, headers={"scale.h": "#define SCALE 2"}, instances=["f<float>"]
    )
    x, kernel = rill.Buffer(stream, 1, "float32"), module.kernel("f<float>")
    stream.fill(module.variable("shift", "float32"), 100)
    stream.launch(kernel, 1, 1, x, 1.5, 4)
    assert download(x) == 107
    stream.launch(kernel, 1, 1, x, np.float64(1), np.int8(4))
    assert download(x) == 106
    with pytest.raises(TypeError, match="the types 'Pdl'"):
        module.kernel("f<float>", "Pdl")
    with pytest.raises(rill.CompilationError, match="nonsense"):
        rill.Module.compile(gpu, "nonsense")


@pytest.mark.parametrize(
    "head",
    [
        'extern "C" __global__ void f',
        '#define KERNEL(name) extern "C" __global__ void name\nKERNEL(f)',
        'extern "C" __global__ __launch_bounds__(32) void\nf',
    ],
)
def test_a_compiled_kernels_types_are_known(gpu, stream, backend, head):
    if backend != "cuda":
        pytest.skip("it needs NVRTC, and a device that runs what that gives")
    source = f"typedef double real;\n{head}(real* __restrict__ x, real a, int n) {{ *x = a + n; }}"
    kernel, x = rill.Module.compile(gpu, source).kernel("f"), rill.Buffer(stream, (2, 2), "f8")
    stream.launch(kernel, 1, 1, x, 2, 3)
    assert x.to_numpy()[0, 0] == 5
    with pytest.raises(TypeError, match=r"is a double\*.* holds int64"):
        stream.launch(kernel, 1, 1, x.view("int64"), 2, 3)
    with pytest.raises(TypeError, match="argument 3"):
        stream.launch(kernel, 1, 1, x, 2, 3.0)


def test_a_signature_gives_each_parameters_type():
    text = "void f<A<1, 2> >(float const*, A<1, 2>, unsigned long, float2*, char*, void (*)(int))"
    found = _signatures.parameters("f", [8, 12, 8, 8, 8, 8], None, text)
    assert [own[:4] for own in found] == [
        ("P", 8, "f", 4),
        ("", 12, "", 0),
        ("L", 8, "", 0),
        ("P", 8, "f", 4),
        ("P", 8, "", 0),
        ("P", 8, "", 0),
    ]
    assert _signatures.parameters("f", [8], "P", "f(int*)")[0].element_bytes == 4
    with pytest.raises(TypeError, match=r"takes \(double\), which the types 'q' do not fit"):
        _signatures.parameters("f", [8], "q", "f(double)")


def test_a_bare_number_is_refused_if_it_could_be_misread(gpu, stream, backend, affine, x):
    if backend == "host":
        pytest.skip("a host kernel always has types")
    image = "kernels.ptx" if backend == "cuda" else "kernels.hsaco"
    module = rill.Module.load_file(gpu, Path(os.environ["RILL_TEST_KERNELS"]) / image)
    untyped, one = module.kernel("affine"), np.int32(1)
    with pytest.raises(TypeError, match="argument 4 .* is a Python number"):
        stream.launch(untyped, 1, 1, x, one, one, 2)
    stream.launch(untyped, 1, 1, x, one, one, np.int32(2))
    assert x.to_numpy() == 2


def test_a_bound_launch_is_made_many_times_and_changed(stream, affine):
    x = rill.Buffer.from_array(stream, np.zeros(2, "int32"))
    step = affine.bind(1, 1, x, 1, 10, 1)
    step.launch(stream)
    step.set_argument(3, 2)
    step.launch(stream)
    step.set_argument(1, 2)
    step.set_shape(1, 2)
    step.launch(stream)
    assert x.to_numpy().tolist() == [122, 2] and step.kernel is affine
    with pytest.raises(TypeError, match="argument 2"):
        step.set_argument(1, 1.5)


def test_a_cycle_through_a_graph_or_a_host_kernel_is_collected(gpu, stream, backend):
    class Solver:
        def __init__(self):
            self.u = rill.Buffer(stream, 1000, "int32")
            self.kernel = backend == "host" and rill.Kernel.host(gpu, self.log, "")
            with stream.capture() as self.step:
                stream.fill(self.u, 0)
                stream.call(self.log)
                if self.kernel:
                    stream.launch(self.kernel, 1, 1)

        def log(self):
            calls.append(self)

    calls, gate = [], threading.Event()
    alive = weakref.ref(solver := Solver())
    stream.call(gate.wait)
    solver.step.launch(stream)
    del solver
    gc.collect()
    gate.set()
    stream.synchronize()
    assert calls.pop() is alive() and alive().u.size == 1000
    calls.clear()
    gc.collect()
    assert alive() is None


def test_the_example_solves_and_plots(backend, tmp_path):
    if backend == "hip":
        pytest.skip("the software device cannot run what HIPRTC gives")
    pytest.importorskip("matplotlib")
    runpy.run_path(ROOT / "examples/python/heat.py")["main"]([str(tmp_path / "heat.png"), "48"])
    assert (tmp_path / "heat.png").read_bytes().startswith(b"\x89PNG")


def test_every_public_name_is_documented_and_has_a_stub():
    stubs = (Path(rill.__file__).parent / "_rill.pyi").read_text()
    for name in (name for name in dir(rill) if name[0] != "_"):
        assert getattr(rill, name).__doc__, name
        assert f"class {name}" in stubs or f"def {name}(" in stubs
    assert not re.search(r"def [a-z]\w*\(.*(\*args|\*\*kwargs)", stubs)


def test_every_object_says_what_it_is(gpu, stream, affine, x):
    with stream.capture() as graph:
        stream.launch(affine, 1, 1, x, 1, 1, 1)
        launch = stream.last_launch()
    for value, words in [
        (gpu, gpu.info().id),
        (gpu.info(), "backend="),
        (gpu.info(), "uuid="),
        (gpu.memory_usage(), "live="),
        (stream, "name='main'"),
        (stream.record(), "ready="),
        (graph, "node_count="),
        (launch, "affine"),
        (affine.bind(1, 1, x, 1, 1, 1), "affine"),
        (rill.Loop(stream), "steps=0"),
        (rill.CompletionQueue(), "pending=0"),
        (stream.scratch(3), "shape=(3,)"),
    ]:
        assert words in repr(value)
