"""Other libraries' arrays, by DLPack, the CUDA array interface and the buffer protocol."""

import ctypes
from typing import Any

import numpy as np

from rill import _libraries, _rill
from rill._interop import (
    CPU,
    CUDA_HOST,
    GPU_DEVICES,
    LEGACY,
    NO_STREAM,
    ROCM_HOST,
    TYPE_CODES,
    dlpack_number,
)
from rill._rill import CaptureStatus, MemoryKind, Span, Stream


def import_array(array: Any, stream: Stream) -> Span:
    span = _by_protocol(array, stream)
    if span.kind != MemoryKind.ordinary:
        for peer in _libraries.current_peers(stream.context):
            span._add_peer(peer)
    return span


def _by_protocol(array: Any, stream: Stream) -> Span:
    if not isinstance(array, np.ndarray):
        if hasattr(array, "__dlpack__"):
            return _import_dlpack(array, stream)
        if hasattr(array, "__cuda_array_interface__"):
            return _import_cuda_array(array, stream)
        try:
            array = np.asarray(memoryview(array))
        except TypeError:
            raise TypeError(
                f"a {type(array).__name__} is not an array: give a Buffer, a NumPy array, or "
                "anything with DLPack, __cuda_array_interface__ or the buffer protocol"
            ) from None
    address, is_read_only = array.__array_interface__["data"]
    # A view, so that the array cannot be resized meanwhile.
    owner = _own_span(array)
    return Span._foreign(
        array.view() if owner is None else owner,
        address,
        array.shape,
        array.strides,
        array.dtype,
        is_read_only,
        stream.context,
    )


def _own_span(array: Any) -> Span | None:
    """The span of which the array is a view, if it is rill's."""
    while array is not None and not isinstance(array, Span):
        if isinstance(array, memoryview):
            array = array.obj
        elif isinstance(array, ctypes.Array):  # `from_buffer` keeps its source under this key
            array = array._objects.get("ffffffff") if isinstance(array._objects, dict) else None
        elif isinstance(array, np.ndarray) or hasattr(array, "__array_interface__"):
            array = getattr(array, "base", None)
        else:
            return None
    return array


def _capsule(array: Any, **options: int) -> object:
    try:
        return array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # a producer from before version 1
        return array.__dlpack__(**options)


def _import_dlpack(array: Any, stream: Stream) -> Span:
    kind, ordinal = array.__dlpack_device__()
    device = stream.context.info()
    if kind in (CPU, CUDA_HOST, ROCM_HOST):
        capsule = _capsule(array)
    elif kind not in GPU_DEVICES.get(device.backend, ()):
        raise _rill.WrongDeviceError(f"{device.id} cannot use an array of DLPack's device {kind}")
    elif stream.capture_status() != CaptureStatus.none:
        capsule = _capsule(array, stream=NO_STREAM)  # a graph cannot wait for work from outside
    else:
        with stream.lend() as handle:
            capsule = _capsule(array, stream=dlpack_number(device.backend, handle))
    owner, address, shape, strides, code, bits, is_read_only = _rill._import_dlpack(capsule)
    letter = next((letter for letter, own in TYPE_CODES.items() if own == code), "V")
    dtype = f"{letter}{bits // 8}"
    return Span._foreign(owner, address, shape, strides, dtype, is_read_only, stream.context)


def _import_cuda_array(array: Any, stream: Stream) -> Span:
    given = array.__cuda_array_interface__
    context = stream.context
    if context.info().backend == "host":
        raise _rill.WrongDeviceError("the host backend cannot use an array of a GPU's")
    if given.get("mask") is not None:
        raise TypeError("an array with a mask cannot be used")
    address, is_read_only = given["data"]
    dtype = given["descr"] if "V" in given["typestr"] and "descr" in given else given["typestr"]
    span = Span._foreign(
        array, address, given["shape"], given.get("strides"), dtype, is_read_only, context
    )
    # The protocol has the array keep the stream that it names.
    if (handle := given.get("stream") or 0) > LEGACY:
        span._add_peer(Stream.borrow(context, handle))
    return span
