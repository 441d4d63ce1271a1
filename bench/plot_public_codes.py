#!/usr/bin/env python3
"""Draws the README's chart from the table of public codes in docs/benchmarks.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[1] / "docs"
ROW = re.compile(r"^\| (.+?) \| (.+?) \| [\d.]+ [^|]+ \| [\d.]+ [^|]+ \| ([\d.]+)x \|$", re.M)
TITLE = "One NVIDIA H200, CUDA 13.0, no MPI. Each bar is the median of five pairs of runs."


def label(code: str, conditions: str) -> str:
    size = conditions.split(", ")[0].strip("`")
    return f"{code.split(', which')[0]}, {size}"


def main() -> None:
    page = (DOCS / "benchmarks.md").read_text(encoding="utf-8")
    rows = ROW.findall(page[page.index("| Code | Input |") :].split("\n\n")[0])
    speeds = [float(speed) for _, _, speed in rows]
    places = range(len(rows))

    plt.rcParams["svg.hashsalt"] = "rill"
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 3.9))
    axes.barh([place - 0.2 for place in places], 1, 0.38, color="#bbbbbb", label="bare")
    times = [1 / speed for speed in speeds]
    bars = axes.barh(
        [place + 0.2 for place in places], times, 0.38, color="#0072b2", label="under rill-run"
    )
    axes.bar_label(bars, [f" {speed:.2f}x as fast" for speed in speeds], fontsize=8)
    axes.set_yticks(places, [label(code, conditions) for code, conditions, _ in rows], fontsize=9)
    axes.invert_yaxis()
    axes.set_xlim(0, 1.45)
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1])
    axes.set_xlabel("time, as a share of the bare program's")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize=9, frameon=False, loc="upper right")
    figure.suptitle(TITLE, fontsize=9)
    figure.tight_layout()
    figure.savefig(DOCS / "pictures/public-codes.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
