"""The calls that take NumPy's form."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rill import _export, _libraries
from rill._rill import Buffer, Context, MemoryKind, Span, Stream


def _is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")


def _settled_stream(span: Span) -> Stream:
    """A stream for work on the span, once all the work so far on it has finished."""
    _export.wait_for_users(span)
    context, streams, peers = span._users()
    eager = next(filter(_export.is_eager, streams + peers), None)
    if eager is None and streams:
        context = streams[0].context
    return eager or _libraries.null_stream(context or Context.open("host"))


def to_numpy(span: Span) -> NDArray[Any]:
    values = np.empty(span.shape, span.dtype)
    _settled_stream(span).copy_blocking(values, span)
    return values


def assign(span: Span, value: Any) -> None:
    if isinstance(value, Span):
        _export.wait_for_users(value)
    stream = _settled_stream(span)
    if _is_array(value) and not isinstance(value, np.ndarray):
        stream.copy_blocking(span, value)
    elif np.ndim(value) == 0 and span.kind != MemoryKind.ordinary:
        stream.fill(span, value)
        stream.synchronize()
    else:
        values = np.asarray(value).astype(span.dtype, casting="same_kind", copy=False)
        stream.copy_blocking(span, np.broadcast_to(values, span.shape))


def from_array(stream: Stream, array: Any, kind: MemoryKind) -> Buffer:
    source = Span(array if _is_array(array) else np.asarray(array), stream)
    buffer = Buffer(stream, source.shape, source.dtype, kind)
    stream.copy(buffer, source)
    return buffer
