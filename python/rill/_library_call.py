"""A call into a vendor's library."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rill._rill import Span, Stream
from rill._types import Array


@dataclass(frozen=True)
class LibraryCall:
    """What the library needs, as numbers for ctypes. They hold until the end of the block."""

    stream: int
    addresses: tuple[int, ...]
    workspace: int
    workspace_bytes: int


@contextlib.contextmanager
def library_call(
    stream: Stream, arrays: Sequence[Array], workspace_bytes: int
) -> Iterator[LibraryCall]:
    spans = [Span(array, stream) for array in arrays]
    with stream.context.enter(), stream._using(spans), stream.scratch(workspace_bytes) as workspace:
        addresses = tuple(span.address for span in spans)
        with stream.lend() as native:
            yield LibraryCall(native, addresses, workspace.address, workspace_bytes)
