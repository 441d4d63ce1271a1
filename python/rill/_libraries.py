"""PyTorch's and CuPy's arrays and current streams, which are faster to ask than their protocols.

A *peer* is a stream on which another library may use some memory. rill orders its own work on that
memory with each peer, both ways. It never uses a peer that may have been destroyed.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from rill._interop import GPU_DEVICES, LEGACY, PER_THREAD
from rill._rill import Context, Stream, WrongDeviceError

Peers = tuple[Stream, ...]
# An array's address, shape, strides in bytes or None, type and peers.
Description = tuple[int, Any, Any, Any, Peers]
Describe = Callable[[Any, Stream], Description | None]

MOST_KNOWN_STREAMS = 64

# By the device's context and the stream's handle.
_known_peers: dict[tuple[Context, int], Peers] = {}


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
        _known_peers[context, handle] = peers
    return peers


def _cupy_peers(cupy: Any, context: Context, ordinal: int) -> Peers:
    stream = cupy.cuda.get_current_stream(ordinal)
    if peers := _known_peers.get((context, stream.ptr)):
        return peers
    if stream.ptr <= PER_THREAD:
        return peers_of(context, stream.ptr, stream.ptr, Stream._Life.for_good)
    is_external = isinstance(stream, cupy.cuda.ExternalStream) or hasattr(
        stream, "_foreign_stream_ref"
    )
    life = Stream._Life.one_operation if is_external else Stream._Life.with_lender
    return peers_of(context, stream.ptr, stream, life)


def _torch_peers(torch: Any, context: Context, ordinal: int) -> Peers:
    handle = torch._C._cuda_getCurrentRawStream(ordinal)
    if peers := _known_peers.get((context, handle)):
        return peers
    # PyTorch never destroys a stream of its own. The id of any other is its handle.
    is_external = handle > PER_THREAD and torch.cuda.current_stream(ordinal).stream_id == handle
    life = Stream._Life.one_operation if is_external else Stream._Life.for_good
    return peers_of(context, handle, handle, life)


def current_peers(context: Context) -> list[Stream]:
    """The null stream, and the current stream of each library that is in use on that device."""
    device = context.info()
    peers = [null_stream(context)]
    if device.backend not in GPU_DEVICES:
        return peers
    if cupy := sys.modules.get("cupy"):
        peers += _cupy_peers(cupy, context, device.ordinal)
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        peers += _torch_peers(torch, context, device.ordinal)
    return list(dict.fromkeys(peers))


def _cupy_describer(cupy: Any) -> Describe:
    def describe(array: Any, stream: Stream) -> Description | None:
        data = array.data
        if (ordinal := data.device_id) < 0:  # it is empty
            return None
        peers = _cupy_peers(cupy, _device(stream.context, ordinal), ordinal)
        return data.ptr, array.shape, array.strides, array.dtype, peers

    return describe


def _torch_describer(torch: Any) -> Describe:
    @functools.cache
    def numpy_type(own: Any) -> np.dtype[Any]:
        try:
            return np.dtype(str(own).removeprefix("torch."))
        except TypeError:
            return np.dtype(f"V{own.itemsize}")

    def describe(tensor: Any, stream: Stream) -> Description | None:
        if tensor.is_conj() or tensor.is_neg():
            raise ValueError("the tensor is a lazy view; call resolve_conj and resolve_neg first")
        if not tensor.is_cuda:
            return None
        ordinal, dtype = tensor.get_device(), numpy_type(tensor.dtype)
        strides = None if tensor.is_contiguous() else [n * dtype.itemsize for n in tensor.stride()]
        peers = _torch_peers(torch, _device(stream.context, ordinal), ordinal)
        return tensor.data_ptr(), tensor.shape, strides, dtype, peers

    return describe


class _Describers(dict[type, Describe]):
    def __missing__(self, kind: type) -> Describe:
        cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
        if cupy and issubclass(kind, cupy.ndarray):
            self[kind] = _cupy_describer(cupy)
        elif torch and issubclass(kind, torch.Tensor):
            self[kind] = _torch_describer(torch)
        else:
            self[kind] = lambda array, stream: None
        return self[kind]


# By an array's class. None means that the array has to be asked by a protocol.
describers = _Describers()
