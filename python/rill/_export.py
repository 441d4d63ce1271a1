"""rill's memory for other libraries, by the same three protocols."""

import collections
import importlib
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rill import _libraries, _rill
from rill._interop import (
    CPU,
    CUDA_MANAGED,
    GPU_DEVICES,
    LEGACY,
    NO_STREAM,
    ROCM_HOST,
    TYPE_CODES,
    handle_numbered,
)
from rill._rill import Buffer, CaptureStatus, Context, MemoryKind, Span, Stream

MOST_ENDED_BYTES = 256 << 20

# A graph may use any buffer by its address, so each export follows the streams that launch graphs.
graph_streams: weakref.WeakSet[Stream] = weakref.WeakSet()

_ended: collections.defaultdict[Context, list[Span]] = collections.defaultdict(list)


def ended_exports(context: Context) -> list[Span]:
    """Memory that may still be in use on a stream which rill must not touch, since it may be gone.

    The next wait for the whole device releases it.
    """
    return _ended[context]


class _Lease:
    """What a consumer holds whose stream rill cannot keep."""

    def __init__(self, span: Span, ended: list[Span]) -> None:
        self.span, self.ended = span, ended

    def __del__(self) -> None:
        self.ended.append(self.span)


class HostView:
    """What a NumPy array of a span holds."""

    def __init__(self, span: Span) -> None:
        self.base = span
        self.__array_interface__ = {**_interface(span), "typestr": f"|V{span.dtype.itemsize}"}
        del self.__array_interface__["descr"]


class NotOnHostError(BufferError, TypeError):
    """Code that probes for the buffer protocol expects one or the other."""


def _is_on_host(span: Span, context: Context | None) -> bool:
    on_host_backend = context is not None and context.info().backend == "host"
    return on_host_backend or span.kind in (MemoryKind.pinned, MemoryKind.ordinary)


def _interface(span: Span) -> dict[str, Any]:
    return {
        "version": 3,
        "shape": span.shape,
        "strides": span.strides,
        "typestr": span.dtype.str,
        "descr": span.dtype.descr,
        "data": (span.address if span.size else 0, span.is_read_only),
    }


def is_eager(stream: Stream) -> bool:
    return stream.capture_status() == CaptureStatus.none


def producers(span: Span) -> tuple[Context | None, list[Stream]]:
    """Its context if it is rill's, and rill's streams that may have work on it."""
    context, streams, _ = span._users()
    launchers = [s for s in graph_streams if s.context == context and s not in streams]
    return context, streams + [s for s in launchers if is_eager(s)]


def _context_of(span: Span) -> Context:
    if (context := span._users()[0]) is None:
        raise BufferError("the span is another library's array; export that")
    return context


def _wait_for_other_threads(span: Span) -> None:
    """Only the device's wait covers another thread's per-thread stream."""
    if (context := span._context_of_other_threads()) is not None:
        context.synchronize()


def wait_for_users(span: Span) -> None:
    try:
        _wait_for_other_threads(span)
        for stream in producers(span)[1]:
            # Only the device's wait covers a capturing stream's earlier work.
            (stream if is_eager(stream) else stream.context).synchronize()
        for peer in filter(is_eager, span._users()[2]):
            peer.synchronize()
    except _rill.InHostFunctionError:  # its stream has ordered that function
        pass


def host_array(span: Span) -> NDArray[Any]:
    """A view, once the work so far on it has finished."""
    if not _is_on_host(span, span._users()[0]) and span.kind != MemoryKind.managed:
        raise NotOnHostError("the host cannot reach device memory; use to_numpy")
    span._note_export()
    if span.size == 0:
        return np.empty(span.shape, span.dtype)
    wait_for_users(span)
    return np.asarray(HostView(span)).view(span.dtype)


def _follow_producers(span: Span, consumer: Stream) -> None:
    _wait_for_other_threads(span)
    for producer in producers(span)[1]:
        consumer.wait(producer)


def _share(span: Span, peers: list[Stream]) -> bool:
    """Orders the peers with all work, so far and later. False if one of them cannot be kept."""
    lasting = [peer for peer in peers if peer._life != Stream._Life.one_operation]
    is_captured = not all(map(is_eager, peers + producers(span)[1]))
    for peer in peers:
        if not (is_captured and is_eager(peer)):
            _follow_producers(span, peer)
    for peer in lasting:
        span._add_peer(peer)
        if not is_captured:
            span._declare(peer)  # its work delays the memory's reuse
    if not is_captured:
        span._meet(_libraries.null_stream(peers[0].context))
    return lasting == peers


def dlpack_device(span: Span) -> tuple[int, int]:
    context = _context_of(span)
    if _is_on_host(span, context):
        return CPU, 0
    device = context.info()
    return GPU_DEVICES[device.backend][0], device.ordinal


def _copied(span: Span, kind: MemoryKind) -> Span:
    stream = Stream(_context_of(span))
    _follow_producers(span, stream)
    copy = Buffer(stream, span.shape, span.dtype, kind)
    stream.copy(copy, span)
    for producer in producers(span)[1]:  # whose later work may write the original
        producer.wait(stream)
    return copy


def _hand_over(span: Span, number: int | None) -> object:
    """Orders a consumer on the device, and returns what its array has to hold."""
    context = _context_of(span)
    handle = handle_numbered(context.info().backend, number)
    peers = [p for p in _libraries.current_peers(context) if p._native in (0, handle)]
    if all(peer._native != handle for peer in peers):
        peers = [*_libraries.peers_of(context, handle, handle, Stream._Life.one_operation)]
    if _share(span, peers):
        return span
    ended = ended_exports(context)
    if sum(old.nbytes + 4096 for old in ended) > MOST_ENDED_BYTES:
        context.synchronize()
    return _Lease(span, ended)


def export_dlpack(
    span: Span,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    dtype, context, device = span.dtype, _context_of(span), dlpack_device(span)
    if dtype.kind not in TYPE_CODES or not dtype.isnative or dtype.char in "gG":
        raise BufferError(f"DLPack has no type for {dtype}")
    wanted = device if dl_device is None else (int(dl_device[0]), dl_device[1])
    if wanted not in (device, (CPU, 0)):
        raise BufferError(f"the span is not on DLPack's device {wanted}; use stream.copy")
    must_move = wanted != device and span.kind != MemoryKind.managed
    if must_move and copy is False:
        raise BufferError("the host cannot reach device memory without a copy")
    if copy or must_move:
        span = _copied(span, MemoryKind.pinned if must_move else span.kind)
    if min(span.strides, default=0) < 0:
        raise BufferError(
            "PyTorch cannot take a reversed view, so DLPack gets none; pass copy=True"
        )
    span._note_export()
    # NumPy names no stream, and takes managed memory only under these numbers.
    if (
        span.kind == MemoryKind.managed
        and stream is None
        and dl_device is None
        and device[0] != CPU
    ):
        wanted = (CUDA_MANAGED, device[1]) if context.info().backend == "cuda" else (ROCM_HOST, 0)
    held: object = span
    if wanted != device or wanted[0] == CPU:
        wait_for_users(span)
        for peer in _libraries.current_peers(context):
            if peer._life != Stream._Life.one_operation:
                span._add_peer(peer)
    elif stream != NO_STREAM:
        held = _hand_over(span, stream)
    array = _rill._export_dlpack(span, held, TYPE_CODES[dtype.kind], *wanted)
    return array.__dlpack__(max_version=max_version) if max_version else array.__dlpack__()


def jax_array(span: Span) -> Any:
    return importlib.import_module("jax.dlpack").from_dlpack(span)


def cuda_array_interface(span: Span) -> dict[str, Any]:
    """It does not learn the consumer's stream, so it orders every stream that may be that."""
    context = span._users()[0]
    if context is None or dlpack_device(span)[0] == CPU:
        raise AttributeError("only rill's memory on a GPU has __cuda_array_interface__")
    if min(span.strides, default=0) < 0:
        raise BufferError("PyTorch cannot take a reversed view; copy it")
    span._note_export()
    peers = _libraries.current_peers(context)
    _share(span, peers)
    is_captured = not all(map(is_eager, peers))
    return {**_interface(span), "stream": None if is_captured else LEGACY}
