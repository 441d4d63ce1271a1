"""Checks, with a strict JSON parser, the trace that the case "child: traced" writes."""

import json
import sys
from pathlib import Path

events = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
tracks = {
    e["args"]["name"].rsplit(" (", 1)[0]: e["tid"] for e in events if e["name"] == "thread_name"
}
upload, compute = tracks["upload"], tracks['say "hi"\\\n\x01 é \ufffd']
spans = [e for e in events if e["ph"] == "X"]


def only(track, name):
    (span,) = [s for s in spans if s["tid"] == track and s["name"] == name]
    return span


def end(span):
    return span["ts"] + span["dur"]


copy, record = only(upload, "copy"), only(upload, "record")
wait, hold, graph, step = (only(compute, name) for name in ("wait", "hold", "graph", "<step>"))
slack = 1  # us, for the drivers' rounding
assert hold["dur"] >= 19_000, "a span has the device's time, not the call's"
assert end(copy) <= hold["ts"] + slack and end(hold) <= graph["ts"] + slack
assert step["ts"] <= hold["ts"] + slack and end(graph) <= end(step) + slack
assert record["flow_out"] and wait["flow_in"] and record["bind_id"] == wait["bind_id"]
assert not [s for s in spans if s["name"] == "affine"], "captured work has no span of its own"
