"""The types that the stubs name."""

from collections.abc import Sequence
from types import EllipsisType
from typing import Any, Protocol, SupportsFloat, SupportsIndex, TypeAlias


class SupportsDLPack(Protocol):
    """A Span, or an array of NumPy's, PyTorch's, CuPy's or JAX's."""

    def __dlpack_device__(self) -> Any: ...


class SupportsCudaArrayInterface(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


class SupportsBuffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


Array: TypeAlias = SupportsDLPack | SupportsCudaArrayInterface | SupportsBuffer
Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
AxisIndex: TypeAlias = SupportsIndex | slice | EllipsisType | None
Index: TypeAlias = AxisIndex | tuple[AxisIndex, ...]
Argument: TypeAlias = Array | SupportsIndex | SupportsFloat | None
