"""PyTorch's and CuPy's arrays and current streams, which are faster to ask than their protocols.

A *peer* is a stream on which another library may use some memory. rill orders its own work on that
memory with each peer, both ways. It never uses a peer that may have been destroyed.
"""

import functools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rill._interop import GPU_DEVICES, LEGACY, PER_THREAD
from rill._rill import Context, Stream, WrongDeviceError

Peers = tuple[Stream, ...]

MOST_KNOWN_STREAMS = 64

# By the device's ordinal and the stream's handle.
_known_peers: dict[tuple[int, int], Peers] = {}


class Library(NamedTuple):
    """launches.cpp calls the first two by their places."""

    # An array's address, its device's ordinal or -1, its type, and whether it is in C's order.
    peek: Callable[[Any], tuple[int, int, np.dtype[Any], bool]]
    # The peers of an array on the device with that ordinal, for work on that stream.
    peers: Callable[[Stream, int], Peers]
    strides: Callable[[Any], Sequence[int]]

    def describe(self, array: Any, stream: Stream) -> tuple[int, Any, Any, Any, Peers] | None:
        """Its address, shape, strides in bytes or None, type and peers, if it is on a GPU."""
        address, ordinal, dtype, is_dense = self.peek(array)
        if ordinal < 0:
            return None
        _device(stream.context, ordinal)  # which refuses a stream of the host's
        strides = None if is_dense else self.strides(array)
        return address, array.shape, strides, dtype, self.peers(stream, ordinal)


@functools.cache
def null_stream(context: Context) -> Stream:
    return context.null_stream()


@functools.cache
def _device(beside: Context, ordinal: int) -> Context:
    backend = beside.info().backend
    if backend not in GPU_DEVICES:
        raise WrongDeviceError(f"the {backend} backend cannot use an array of a GPU's")
    return Context.open(f"{backend}:{ordinal}")


def peers_of(context: Context, handle: int, owner: object, life: Stream._Life) -> Peers:
    """The null stream, and before it the stream of that handle if that is another."""
    peers: Peers = (null_stream(context),)
    if handle > LEGACY:
        named = Stream.borrow(context, owner)
        named._life = life
        peers = (named, *peers)
    if life != Stream._Life.one_operation:
        if len(_known_peers) == MOST_KNOWN_STREAMS:
            _known_peers.clear()
        _known_peers[context.info().ordinal, handle] = peers
    return peers


@functools.cache
def _cupy(cupy: Any) -> Library:
    current_stream = cupy.cuda.get_current_stream

    def peers(beside: Stream, ordinal: int) -> Peers:
        stream = current_stream(ordinal)
        if known := _known_peers.get((ordinal, stream.ptr)):
            return known
        context = _device(beside.context, ordinal)
        if stream.ptr <= PER_THREAD:
            return peers_of(context, stream.ptr, stream.ptr, Stream._Life.for_good)
        is_external = isinstance(stream, cupy.cuda.ExternalStream)
        life = Stream._Life.one_operation if is_external else Stream._Life.with_lender
        return peers_of(context, stream.ptr, stream, life)

    peek = operator.attrgetter("data.ptr", "data.device_id", "dtype", "_c_contiguous")
    return Library(peek, peers, operator.attrgetter("strides"))


@functools.cache
def _torch(torch: Any) -> Library:
    @functools.cache
    def numpy_type(own: Any) -> np.dtype[Any]:
        try:
            return np.dtype(str(own).removeprefix("torch."))
        except TypeError:
            return np.dtype(f"V{own.itemsize}")

    def peek(tensor: Any) -> tuple[int, int, np.dtype[Any], bool]:
        if tensor.is_conj() or tensor.is_neg():
            raise ValueError("the tensor is a lazy view; call resolve_conj and resolve_neg first")
        dtype = numpy_type(tensor.dtype)
        return tensor.data_ptr(), tensor.get_device(), dtype, tensor.is_contiguous()

    def peers(beside: Stream, ordinal: int) -> Peers:
        handle = torch._C._cuda_getCurrentRawStream(ordinal)
        if known := _known_peers.get((ordinal, handle)):
            return known
        # PyTorch never destroys a stream of its own. The id of any other is its handle.
        is_external = handle > PER_THREAD and torch.cuda.current_stream(ordinal).stream_id == handle
        life = Stream._Life.one_operation if is_external else Stream._Life.for_good
        return peers_of(_device(beside.context, ordinal), handle, handle, life)

    return Library(peek, peers, lambda tensor: [n * tensor.element_size() for n in tensor.stride()])


def current_peers(context: Context) -> list[Stream]:
    """The null stream, and the current stream of each library that is in use on that device."""
    device, null = context.info(), null_stream(context)
    peers = [null]
    if device.backend not in GPU_DEVICES:
        return peers
    if cupy := sys.modules.get("cupy"):
        peers += _cupy(cupy).peers(null, device.ordinal)
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        peers += _torch(torch).peers(null, device.ordinal)
    return list(dict.fromkeys(peers))


class _Libraries(dict[type, Library | None]):
    def __missing__(self, kind: type) -> Library | None:
        cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
        if cupy and issubclass(kind, cupy.ndarray):
            self[kind] = _cupy(cupy)
        elif torch and issubclass(kind, torch.Tensor):
            self[kind] = _torch(torch)
        else:
            self[kind] = None
        return self[kind]


# By an array's class. None means that the array has to be asked by a protocol.
by_class = _Libraries()
