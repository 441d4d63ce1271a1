"""Buffers, copies, fills and scratch."""

import array
import ctypes
import gc
import threading
import weakref

import numpy as np
import pytest

import rill


@pytest.mark.parametrize("dtype", ["int8", np.float16, "complex128", [("a", "f4"), ("b", "i8")]])
@pytest.mark.parametrize("shape", [0, 5, (), (2, 0), (3, 4, 5)])
def test_any_shape_and_type_makes_the_round_trip(stream, download, shape, dtype):
    x = rill.Buffer(stream, shape, dtype)
    values = np.arange(x.size).astype(dtype).reshape(shape)
    stream.copy(x, values)
    assert (x.shape, x.dtype, x.nbytes) == (values.shape, values.dtype, values.nbytes)
    assert np.array_equal(download(x), values)


def test_an_upload_takes_the_array_as_it_is_at_the_call(stream, gate, download):
    x, values = rill.Buffer(stream, 1000, "int32"), np.ones(1000, "int32")
    stream.call(gate.wait)
    stream.copy(x, values)
    values[:] = 2
    gate.set()
    assert (download(x) == 1).all()


@pytest.mark.parametrize("order", "CF")
def test_a_download_and_an_upload_through_one_array_are_in_order(stream, gate, order):
    x, y = (rill.Buffer.from_array(stream, np.zeros((2, 3), "int32")) for _ in range(2))
    values = np.zeros((2, 3), "int32", order)
    stream.call(gate.wait)
    stream.fill(x, 7)
    threading.Timer(0.05, gate.set).start()
    stream.copy(values, x)
    assert (values == 7).all()
    stream.copy(y, values)
    assert (y.to_numpy() == 7).all()


def test_a_graph_reads_a_view_of_pinned_memory_at_each_replay(stream):
    x = rill.Buffer(stream, 4, "int32")
    values = np.asarray(rill.Buffer(stream, 4, "int32", rill.MemoryKind.pinned))
    with stream.capture() as graph:
        stream.copy(x, values)
    for value in (1, 2):
        values[:] = value
        graph.launch(stream)
        assert (x.to_numpy() == value).all()


@pytest.mark.parametrize("kind", [rill.MemoryKind.pinned, rill.MemoryKind.managed])
@pytest.mark.parametrize("read", [np.array, np.from_dlpack, memoryview, rill.Span.to_numpy])
def test_the_host_reads_a_buffer_after_the_work_that_writes_it(stream, gate, affine, kind, read):
    x = rill.Buffer.from_array(stream, np.zeros(4, "int32"), kind)
    stream.call(gate.wait)
    stream.launch(affine, 1, 4, x, 4, 1, 5)
    threading.Timer(0.05, gate.set).start()
    assert read(x).tolist() == [5] * 4


def test_an_unowned_download_keeps_its_array_until_the_stream_has_passed(stream, gate):
    x, values = rill.Buffer(stream, 10, "int32"), np.zeros(10, "int32")
    stream.call(gate.wait)
    stream.copy_unowned(values, x)
    with pytest.raises(ValueError, match="resize"):
        values.resize(1_000_000)
    alive = weakref.ref(values)
    del values
    assert alive() is not None
    gate.set()
    stream.synchronize()
    assert alive() is None


def test_random_views_are_copied_and_filled_as_numpy_would(stream, download):
    random = np.random.default_rng(1)
    shape = (4, 5, 3, 6)

    def view_with(sizes):
        parts = []
        for size, most in zip(sizes, shape, strict=True):
            step = int(random.integers(1, (most - 1) // max(size - 1, 1) + 1))
            first = int(random.integers(0, most - step * (size - 1)))
            last = first + step * (size - 1)
            backwards = slice(last, first - 1 if first else None, -step)
            parts.append(backwards if random.random() < 0.2 else slice(first, last + 1, step))
        return tuple(parts)

    x, y = rill.Buffer(stream, shape, "int32"), rill.Buffer(stream, shape, "int32")
    for _ in range(30):
        model_x, model_y, host = random.integers(0, 1000, (3, *shape), "int32")
        stream.copy(x, model_x)
        stream.copy(y, np.asfortranarray(model_y))
        sizes = [int(random.integers(1, most + 1)) for most in shape]
        a, b, c, d = (view_with(sizes) for _ in range(4))
        stream.copy(x[a], host[b])
        model_x[a] = host[b]
        stream.copy(y[c], x[d])
        model_y[c] = model_x[d]
        stream.fill(y[a], 7)
        model_y[a] = 7
        expected = host.copy()
        expected[d] = model_y[b]
        stream.copy(host[d], y[b])
        assert np.array_equal(download(x), model_x) and np.array_equal(download(y), model_y)
        assert np.array_equal(host, expected)


def test_indices_and_other_containers(stream, download):
    x = rill.Buffer(stream, (2, 3), "float64")
    stream.copy(x, array.array("d", range(6)))
    assert download(x[-1]).tolist() == [3, 4, 5] and download(x[0, 2]) == 2
    with pytest.raises(IndexError):
        x[2]


def test_views_and_assignments_are_numpys(stream):
    model = np.arange(24, dtype="float32").reshape(2, 3, 4)
    x = rill.Buffer.from_array(stream, model)
    for view in [
        lambda a: a[..., 1],
        lambda a: a[1, ..., None, ::2],
        lambda a: a.reshape(-1, 6),
        lambda a: a.reshape((4, 6))[1:3],
        lambda a: a.view("int32"),
        lambda a: a[:, 1].view("complex64"),
    ]:
        assert view(x).ndim == view(model).ndim
        assert np.array_equal(view(x).to_numpy(), view(model))
    for both in (x, model):
        both[0, 0] = 9
        both[..., 3] = [1, 2, 3]
        both[1] = both[0]
    assert np.array_equal(x.to_numpy(), model)
    assert repr(x) == "<rill.Buffer shape=(2, 3, 4) dtype=float32 kind=device>"


@pytest.mark.parametrize("views", [lambda a: (a, a[::-1]), lambda a: (a[1:, 1:], a[:-1, :-1])])
def test_a_copy_between_overlapping_views_is_right_or_refused(stream, views):
    model = np.arange(16.0).reshape(4, 4)
    x = rill.Buffer.from_array(stream, model)
    try:
        stream.copy(*views(x))
        np.copyto(*views(model))
    except ValueError as error:
        assert "overlap" in str(error)
    assert np.array_equal(x.to_numpy(), model)


def test_a_span_from_an_address_keeps_its_owner(gpu, stream, gate):
    class Owner:
        memory = rill.Buffer.from_array(stream, np.zeros(6, "int32"))

    alive = weakref.ref(owner := Owner())
    span = rill.Span.from_address(gpu, owner.memory.address, 3, "int32", [8], owner=owner)
    stream.call(gate.wait)
    stream.fill(span, 1)
    del span, owner
    assert alive() is not None
    gate.set()
    stream.synchronize()
    assert alive() is None and Owner.memory.to_numpy().tolist() == [1, 0] * 3


def test_managed_memory_is_prefetched(stream):
    x = rill.Buffer.from_array(stream, np.arange(4), rill.MemoryKind.managed)
    stream.prefetch(x)
    stream.prefetch(x, rill.Location.host)
    assert np.asarray(x).tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="managed"):
        stream.prefetch(rill.Buffer(stream, 4, "int8"))


def test_another_process_opens_a_buffer(gpu, stream, backend, start_python):
    if backend != "cuda":
        pytest.skip("only a real GPU's memory is shared between processes")
    neighbour, x = (rill.Buffer.from_array(stream, np.full(4, value)) for value in (1, 2))
    stream.synchronize()
    child = start_python(f"""
        theirs = rill.import_memory(gpu, {rill.export_memory(gpu, x)!r}, "int64")
        print(theirs.to_numpy())
        theirs[1] = 5
    """)
    assert child.communicate(timeout=60) == ("[2 2 2 2]\n", "")
    assert x.to_numpy().tolist() == [2, 5, 2, 2] and (neighbour.to_numpy() == 1).all()


def test_a_mistake_says_what_it_is(gpu, stream):
    x, y = rill.Buffer(stream, 4, "int32"), rill.Buffer(stream, (2, 3), "int32")
    frozen = np.zeros(4, "int32")
    frozen.flags.writeable = False
    for kind, words, mistake in [
        (TypeError, "int32 and the source float64", lambda: stream.copy(x, np.zeros(4))),
        (ValueError, r"\(4,\) and the source \(3,\)", lambda: stream.copy(x, frozen[:3])),
        (ValueError, r"\(2, 3\) and the source \(3, 2\)", lambda: stream.copy(y, y.reshape(3, 2))),
        (ValueError, "do not have the shape", lambda: x.reshape(3)),
        (ValueError, "has gaps", lambda: y[:, :2].reshape(4)),
        (ValueError, "no whole number", lambda: y.view("int64")),
        (ValueError, "read-only", lambda: stream.copy(frozen, x)),
        (TypeError, "a list is not an array", lambda: stream.copy(x, [1, 2, 3, 4])),
        (TypeError, "integer", lambda: stream.fill(x, 1.5)),
        (OverflowError, "out of bounds", lambda: stream.fill(x, 2**40)),
        (TypeError, "plain bytes", lambda: rill.Buffer(stream, 4, object)),
        (ValueError, "negative", lambda: rill.Buffer(stream, -1, "int8")),
        (MemoryError, "no memory has room", lambda: rill.Buffer(gpu, (2**40, 2**40), "int8")),
        (rill.OutOfMemoryError, "asked for", lambda: rill.Buffer(gpu, 2**50, "int8")),
        (rill.NoDeviceError, "nothing", lambda: rill.Context.open("nothing:0")),
    ]:
        with pytest.raises(kind, match=words):
            mistake()


def test_scratch_ends_with_its_block(stream, download):
    with stream.scratch(4, "int32") as work:
        part = work[1:]
        stream.fill(work, 3)
        assert download(part).tolist() == [3, 3, 3]
    with pytest.raises(rill.InvalidHandleError, match="released"):
        stream.fill(part, 0)


def test_a_long_loop_runs_in_flat_memory(gpu, stream, affine, backend):
    def run(steps):
        for step in range(steps):
            x = rill.Buffer(stream, 1000, "int32")
            stream.copy(x, np.zeros(1000, "int32"))
            stream.launch(affine, 1, 1, x, 1, 1, step)
            stream.copy_unowned(np.empty(1000, "int32"), x)
            stream.call(lambda: None)
        gpu.synchronize()
        gc.collect()
        return len(gc.get_objects()), gpu.memory_usage().live

    objects, live = run(10)
    later_objects, later_live = run(100 if backend == "hip" else 2000)
    assert later_objects < objects + 50 and later_live == live


def read_behind(gate, read):
    """Reads while the work is held, and lets the work go once a wait calls its hooks."""
    with rill.ProgressHook(rill.Context.open(), gate.set):
        return read().tolist()


@pytest.mark.parametrize("by_address", [False, True])
def test_a_read_waits_for_a_graph_whose_stream_is_gone(gpu, stream, gate, affine, by_address):
    x = rill.Buffer.from_array(stream, np.zeros(4, "int32"))
    stream.synchronize()
    with stream.capture() as graph:
        if by_address:
            x.use_on(stream)
            stream.launch(affine, 1, 1, x.address, 4, 0, 7)
        else:
            stream.fill(x, 7)
    other = rill.Stream(gpu)
    other.call(gate.wait)
    graph.launch(other)
    del other
    assert read_behind(gate, x.to_numpy) == [7] * 4


def test_a_view_in_a_capture_waits_for_the_work_before_it(stream, gate):
    x = rill.Buffer.from_array(stream, np.full(4, 7, "int32"))
    pinned = rill.Buffer.from_array(stream, np.zeros(4, "int32"), rill.MemoryKind.pinned)
    stream.synchronize()
    stream.call(gate.wait)
    stream.copy(pinned, x)
    with stream.capture() as graph:
        assert read_behind(gate, lambda: np.asarray(pinned)) == [7] * 4
        stream.fill(x, 8)
    graph.launch(stream)
    assert x.to_numpy().tolist() == [8] * 4


@pytest.mark.parametrize("by_address", [False, True])
def test_a_read_of_a_span_over_a_numpy_array_waits_for_its_work(gpu, stream, gate, by_address):
    x = rill.Buffer.from_array(stream, np.full(4, 7, "int32"))
    host = np.zeros(4, "int32")
    span = rill.Span.from_address(gpu, host.ctypes.data, 4, "int32", owner=host)
    span = span if by_address else rill.Span(host, stream)
    stream.call(gate.wait)
    stream.copy_unowned(span, x)
    assert read_behind(gate, span.to_numpy) == [7] * 4


@pytest.mark.parametrize(
    "view_of",
    [
        lambda x: np.frombuffer(x, "int32"),
        lambda x: np.ndarray(4, "int32", x),
        lambda x: np.lib.stride_tricks.as_strided(np.asarray(x)),
        lambda x: (ctypes.c_int32 * 4).from_buffer(x),
        lambda x: rill.Span.from_address(rill.Context.open(), x.address, 4, "int32", owner=x),
    ],
)
def test_a_read_waits_for_work_on_any_view_of_the_buffer(gpu, stream, gate, view_of):
    source = rill.Buffer.from_array(stream, np.full(4, 7, "int32"))
    x = rill.Buffer.from_array(stream, np.zeros(4, "int32"), rill.MemoryKind.pinned)
    stream.synchronize()
    view, other = view_of(x), rill.Stream(gpu)
    other.call(gate.wait)
    other.copy(view, source)
    assert read_behind(gate, x.to_numpy) == [7] * 4


def test_a_read_waits_for_another_threads_own_stream(gpu, stream, gate, affine):
    x = rill.Buffer.from_array(stream, np.zeros(4, "int32"))
    stream.synchronize()
    submitted, read = threading.Event(), threading.Event()

    def work():
        own = gpu.per_thread_stream()
        own.call(gate.wait)
        own.launch(affine, 1, 1, x, 4, 0, 7)
        submitted.set()
        read.wait(20)

    worker = threading.Thread(target=work)
    worker.start()
    assert submitted.wait(20)
    values = read_behind(gate, x.to_numpy)
    read.set()
    worker.join()
    assert values == [7] * 4


def test_an_upload_waits_for_a_kernel_that_writes_its_array(stream, gate, affine, backend):
    if backend != "host":
        pytest.skip("not every GPU reaches pageable memory")
    host, x = np.zeros(4, "int32"), rill.Buffer(stream, 4, "int32")
    stream.call(gate.wait)
    stream.launch(affine, 1, 1, host, 4, 0, 7)
    assert read_behind(gate, lambda: stream.copy(x, host) or x.to_numpy()) == [7] * 4


def test_the_checker_knows_that_an_upload_waits_for_a_kernel(start_python, monkeypatch):
    monkeypatch.setenv("RILL_CHECK", "1")
    monkeypatch.setenv("RILL_DEVICE", "host")
    child = start_python("""
        host, x = np.zeros(4, "int32"), rill.Buffer(stream, 4, "int32")
        stream.launch(rill.Kernel.host(gpu, lambda _: host.fill(7), "P"), 1, 1, host)
        stream.copy(x, host)
        print(x.to_numpy())
    """)
    out, errors = child.communicate(timeout=60)
    assert (child.returncode, out) == (0, "[7 7 7 7]\n"), errors


def test_an_assignment_never_gets_into_a_graph(stream):
    x = rill.Buffer.from_array(stream, np.zeros(4, "int32"))
    with stream.capture() as graph:
        stream.fill(x[1:], 7)
        with pytest.raises(rill.CaptureError):
            x[0] = 1
    graph.launch(stream)
    assert x.to_numpy().tolist() == [0, 7, 7, 7]


def test_buffers_do_not_keep_each_others_streams(gpu, stream):
    a, b = (rill.Buffer.from_array(stream, np.zeros(4)) for _ in range(2))
    stream.synchronize()
    before = gpu.statistics().streams
    for _ in range(100):
        brief = rill.Stream(gpu)
        brief.copy(a, b)
        brief.synchronize()
    assert gpu.statistics().streams <= before + 40


def test_a_cycle_through_a_bound_launch_is_collected(gpu, backend):
    if backend != "host":
        pytest.skip("only a host kernel holds a function")

    class Solver:
        def body(self):
            pass

    solver = Solver()
    solver.launch = rill.Kernel.host(gpu, solver.body, "").bind(1, 1)
    alive = weakref.ref(solver)
    del solver
    gc.collect()
    assert alive() is None


def test_arrays_that_are_patched_in_are_kept_within_a_bound(stream, gate, affine, backend):
    if backend != "host":
        pytest.skip("not every GPU reaches pageable memory")
    with stream.capture() as graph:
        stream.launch(affine, 1, 1, np.zeros(1, "int32"), 1, 0, 7)
        launch = stream.last_launch()
    stream.call(gate.wait)
    with rill.ProgressHook(stream.context, gate.set):
        for _ in range(3):
            graph.set_argument(launch, 0, np.empty(128 << 18, "int32"))
            graph.launch(stream)
    assert gate.is_set(), "no launch waited"
