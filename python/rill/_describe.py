"""What `repr` says of the classes of the extension."""

import enum
from typing import Any

from rill import _rill

# Properties and calls that never wait. Any other class shows all its properties.
FIELDS: dict[type, tuple[str, ...]] = {
    _rill.Span: ("shape", "dtype", "kind"),
    _rill.Stream: ("name", "context"),
    _rill.Event: ("ready",),
    _rill.Graph: ("node_count",),
    _rill.Loop: ("info",),
    _rill.CompletionQueue: ("pending",),
    _rill.Module: ("context",),
    _rill.Measurement: ("median", "spread"),
}


def _shown(value: Any, name: str) -> str:
    try:
        field = getattr(value, name)
        field = field() if callable(getattr(type(value), name)) else field
    except _rill.Error:
        return "?"
    if isinstance(field, enum.Enum):
        return field.name
    return repr(field) if isinstance(field, str) else str(field)


def describe(value: Any) -> str:
    kind = type(value)
    properties = [n for n in dir(kind) if n[0] != "_" and isinstance(getattr(kind, n), property)]
    names = next((own for base, own in FIELDS.items() if isinstance(value, base)), properties)
    return " ".join([f"<rill.{kind.__name__}", *(f"{n}={_shown(value, n)}" for n in names)]) + ">"
