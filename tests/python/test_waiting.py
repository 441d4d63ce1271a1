"""Waits, callbacks, threads, signals and exit."""

import asyncio
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rill


def test_a_timeout_names_the_stream_and_the_work_goes_on(stream, gate):
    stream.call(gate.wait)
    event = stream.record()
    for work in (stream, event):
        with pytest.raises(TimeoutError, match="'main'") as caught:
            work.synchronize(timeout=0.01)
        assert isinstance(caught.value, rill.Error) and not work.ready()
    gate.set()
    event.synchronize()


def test_continuations_get_the_error_or_nothing(stream):
    queue, seen = rill.CompletionQueue(), []
    queue.after(stream, lambda: seen.append("plain"))
    queue.after(stream, lambda: 1 / 0)
    queue.after(stream, seen.append)
    with pytest.raises(ZeroDivisionError):
        queue.synchronize()
    assert seen == ["plain", None] and not queue.poll()

    done = threading.Event()
    rill.CompletionQueue(background=True).after(stream.record(), done.set)
    assert done.wait(20)


def test_what_a_host_function_raises_is_reported(stream, monkeypatch):
    raised = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: raised.append(report.exc_type))
    stream.call(stream.synchronize)
    stream.synchronize()
    assert raised == [rill.InHostFunctionError]


def test_await_leaves_the_event_loop_idle(stream, gate):
    async def main():
        stream.call(gate.wait)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(stream.record(), 0.01)
        loop = asyncio.get_running_loop()
        loop.call_later(0.2, gate.set)
        before = time.thread_time()
        await stream
        assert gate.is_set() and time.thread_time() - before < 0.1
        await stream.record()

    asyncio.run(main())


def test_callbacks_that_need_the_gil_do_not_deadlock_threads_that_submit(gpu, backend):
    steps = 50 if backend == "hip" else 500  # beyond what the driver's queue holds

    def work(_):
        stream, count = rill.Stream(gpu), []
        for step in range(steps):
            x = rill.Buffer(stream, 1000 + step, "float64")
            stream.call(lambda: count.append(0))
            stream.copy(x, np.ones(x.size))
            if step % 25 == 0:
                gpu.trim()
        stream.synchronize()
        return len(count)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4), timeout=100)) == [steps] * 4


@pytest.mark.parametrize(
    "wait",
    [
        "stream.synchronize()",
        "stream.record().synchronize()",
        "gpu.synchronize()",
        "while 1: stream.call(int)",
    ],
)
def test_ctrl_c_ends_a_wait(start_python, backend, wait):
    if backend == "hip" and "call" in wait:
        pytest.skip("HIP blocks on a full queue inside the runtime")
    child = start_python(f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        gate = threading.Event()
        stream.call(gate.wait)
        # This runs only because the wait releases the GIL.
        threading.Timer(0.2, lambda: print("waiting", flush=True)).start()
        try:
            {wait}
        except KeyboardInterrupt:
            gate.set()
            stream.synchronize()
            print("interrupted")
    """)
    assert child.stdout.readline() == "waiting\n"
    child.send_signal(signal.SIGINT)
    assert child.communicate(timeout=60) == ("interrupted\n", "")


def test_an_exit_with_work_and_callbacks_pending_is_clean(start_python):
    for _ in range(5):
        child = start_python("""
            queue, started = rill.CompletionQueue(background=True), threading.Semaphore(0)
            def submit(stream):
                loop = rill.Loop(stream, rill.LoopMode.graph)
                while True:
                    x = rill.Buffer(stream, 1000, "float64")
                    loop.run(lambda: stream.copy_unowned(np.empty(1000), x))
                    stream.call(lambda: sum(range(1000)))
                    queue.after(stream, started.release)
                    stream.synchronize()
            for _ in range(2):
                threading.Thread(target=submit, args=[rill.Stream(gpu)], daemon=True).start()
            for _ in range(20):
                started.acquire()
            for _ in range(5):
                stream.call(lambda: sum(range(100_000)))
                stream.copy_unowned(np.empty(10), rill.Buffer(stream, 10, "float64"))
                queue.after(stream, lambda: None)
        """)
        assert child.communicate(timeout=60) == ("", "") and child.returncode == 0
