"""The types of a kernel's parameters.

An `extern "C"` kernel's symbol does not spell them. So its source is compiled with a *probe*: an
empty template kernel whose argument is the other kernel's type.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

LETTERS = "?bBhHiIlLqQfdP"
NUMBERS = {
    "bool": "?", "char": "b", "signed char": "b", "unsigned char": "B", "short": "h",
    "unsigned short": "H", "int": "i", "unsigned int": "I", "long": "l", "unsigned long": "L",
    "long long": "q", "unsigned long long": "Q", "float": "f", "double": "d",
}  # fmt: skip
# Beyond those, what a pointer may be to. Bytes are left out, since they stand for any memory.
ELEMENTS = {"__half": "e", "__half2": "e"}
VECTOR = re.compile(r"u?(short|int|long|longlong|float|double)[1-4]")
COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
KERNEL = re.compile(r"(?:__launch_bounds__\s*\([^(){};]*\)|[\w\s])*?\b(?!__)(\w+)\s*\(")
PROBE = "rill_probe"


class Parameter(NamedTuple):
    """See the struct of that name in launches.hpp. An empty letter or a 0 is not known."""

    letter: str = ""
    bytes: int = 0
    element_kind: str = ""
    element_bytes: int = 0
    spelling: str = ""


def likely_kernels(source: str, instances: Sequence[str]) -> list[str]:
    """It may miss some, and name some that do not exist."""
    names = [name.strip() for name in instances if not name.lstrip().startswith("&")]
    parts = COMMENT.sub(" ", source).split("__global__")
    for before, after in zip(parts, parts[1:], strict=False):
        is_template = re.search(r"\btemplate\b", re.split(r"[;{}]", before)[-1])
        if not is_template and (found := KERNEL.match(after)):
            names.append(found[1])
    return list(dict.fromkeys(names))


def probe_of(kernel: str) -> str:
    return f"{PROBE}<decltype(&::{kernel.strip().removeprefix('::')})>"


def probes_for(kernels: Sequence[str]) -> tuple[str, list[str]]:
    """Text for the end of the source, and more instances.

    `::name` finds what a using-directive brings in only if nothing else has that name.
    """
    absent = "".join(f"__device__ int {name}(); " for name in kernels if name.isidentifier())
    text = f"\n\nnamespace {PROBE}_absent {{ {absent}}}\nusing namespace {PROBE}_absent;\n"
    text += f"template <class> __global__ void {PROBE}() {{}}\n"
    return text, [probe_of(name) for name in kernels]


def without_probe(symbol: str | None) -> str | None:
    found = re.fullmatch(rf"void {PROBE}<(void \(\*\)\(.*\)) ?>\(\)", symbol or "")
    return found[1] if found else None


def _spellings(signature: str) -> Iterator[str]:
    """Those in its last parentheses, from the last to the first."""
    depth, end = 0, len(signature) - 1
    for at in range(end, -1, -1):
        depth += (signature[at] in ")>]") - (signature[at] in "(<[")
        if depth == 0 or (depth == 1 and signature[at] == ","):
            if spelling := signature[at + 1 : end].strip():
                yield spelling
            end = at
        if depth == 0:
            return


def _parameter(spelling: str) -> Parameter:
    plain = re.sub(r" (const|volatile|restrict)\b", "", spelling)
    if not plain.endswith("*") and "(*)" not in plain:
        letter = NUMBERS.get(plain, "")
        return Parameter(letter, struct.calcsize(letter), spelling=spelling)
    element = plain.removesuffix("*")
    if vector := VECTOR.fullmatch(element):
        element = vector[1].replace("longlong", "long")
    letter = NUMBERS.get(element) or ELEMENTS.get(element, "")
    if letter in "bB":
        return Parameter("P", struct.calcsize("P"), spelling=spelling)
    kind = "f" if letter in "efd" else "i"
    return Parameter("P", struct.calcsize("P"), kind, struct.calcsize(letter), spelling)


def _stated(types: str) -> list[Parameter]:
    letters = re.sub(r"[\s,]", "", types)
    if not set(letters) <= set(LETTERS):
        raise ValueError(f"a kernel's types are letters from '{LETTERS}', as in the struct module")
    return [Parameter(letter, struct.calcsize(letter)) for letter in letters]


def _agree(own: Parameter, stated: Parameter) -> bool:
    is_alike = not own.letter or (own.letter in "fd") == (stated.letter in "fd")
    return is_alike and own.bytes in (0, stated.bytes)


def parameters(
    kernel: str, sizes: list[int] | None, types: str | None, signature: str | None
) -> list[Parameter] | None:
    """All that the driver's sizes, the program's types and the compiler's signature tell."""
    known = None if signature is None else [_parameter(s) for s in _spellings(signature)][::-1]
    if sizes is not None:
        if known is None or len(known) != len(sizes):
            known = [Parameter()] * len(sizes)
        known = [own._replace(bytes=size) for own, size in zip(known, sizes, strict=True)]
    if types is None:
        return known
    stated = _stated(types)
    if known is None:
        return stated
    if len(known) != len(stated) or not all(map(_agree, known, stated)):
        takes = ", ".join(own.spelling or f"{own.bytes} bytes" for own in known)
        raise TypeError(f"kernel '{kernel}' takes ({takes}), which the types '{types}' do not fit")
    return [
        own if own.letter == given.letter == "P" else given
        for own, given in zip(known, stated, strict=True)
    ]
