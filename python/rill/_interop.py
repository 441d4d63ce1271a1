"""Other libraries' words for types, shapes, devices and streams."""

import math
import operator
from typing import Any

import numpy as np

# DLPack's numbers for kinds of device and of element.
CPU, CUDA, CUDA_HOST, ROCM, ROCM_HOST, CUDA_MANAGED = 1, 2, 3, 10, 11, 13
GPU_DEVICES = {"cuda": (CUDA, CUDA_MANAGED), "hip": (ROCM,)}
TYPE_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
NO_STREAM = -1
LEGACY, PER_THREAD = 1, 2


def element_type(given: Any) -> tuple[np.dtype[Any], int, str]:
    dtype = np.dtype(given)
    if dtype.hasobject or dtype.itemsize == 0 or dtype.shape:
        raise TypeError(f"{dtype} is not a type of plain bytes with a fixed size")
    return dtype, dtype.itemsize, dtype.kind


def element_bytes(value: Any, dtype: np.dtype[Any]) -> bytes:
    if dtype.kind in "iu":
        value = operator.index(value)
    elif dtype.kind in "fcb" and np.asarray(value).dtype.kind not in "biuf" + dtype.kind:
        raise TypeError(f"fill: {value!r} is not a value of {dtype}")
    return np.array(value, dtype).reshape(()).tobytes()


def stream_handle(theirs: Any) -> int:
    if hasattr(theirs, "__cuda_stream__"):
        return int(theirs.__cuda_stream__()[1])
    for name in ("cuda_stream", "ptr"):  # PyTorch's and CuPy's, before they had the protocol
        if hasattr(theirs, name):
            return int(getattr(theirs, name))
    if isinstance(theirs, int) and theirs >= 0:
        return theirs
    raise TypeError(f"{theirs!r} is neither a stream nor the handle of one")


def full_shape(count: int, *given: Any) -> list[int]:
    """The shape that `reshape` means, with its -1 worked out."""
    is_nested = len(given) == 1 and np.ndim(given[0]) == 1
    shape = [operator.index(size) for size in (given[0] if is_nested else given)]
    known = math.prod(size for size in shape if size != -1)
    if shape.count(-1) == 1 and known > 0:
        shape[shape.index(-1)] = count // known
    if math.prod(shape) != count or min(shape, default=0) < 0:
        raise ValueError(f"reshape: {count} elements do not have the shape {tuple(shape)}")
    return shape


# ---- Streams as DLPack numbers them. CUDA's default stream is 1, and ROCm's is 0.


def dlpack_number(backend: str, handle: int) -> int:
    if backend == "cuda":
        return handle or 1
    return handle if handle > PER_THREAD else 0  # a thread's own stream follows the default one


def handle_numbered(backend: str, number: int | None) -> int:
    if number is None or number == (LEGACY if backend == "cuda" else 0):
        return 0
    if number < (PER_THREAD if backend == "cuda" else PER_THREAD + 1):
        raise ValueError(f"DLPack has no stream {number} on {backend}")
    return number
