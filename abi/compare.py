"""usage: compare.py BASELINE CURRENT

Runs abidiff on two dumps from abidw, allowing new fields at the end of the structs that may grow.
Those fields are cut from the current dump first. libabigail's own suppression for them would also
hide reordered and retyped fields in the same struct.
"""

import subprocess
import sys
import tempfile
from xml.etree import ElementTree
from xml.etree.ElementTree import Element


def may_grow(struct: Element) -> bool:
    """Whether it starts with its size, or is the one struct that only rill allocates."""
    first = struct.find("data-member/var-decl")
    return first is not None and (first.get("name") == "size" or struct.get("name") == "rill_error")


def cut_new_fields(baseline: Element, current: Element) -> None:
    growing = {old.get("name"): old for old in baseline.iter("class-decl") if may_grow(old)}
    for struct in current.iter("class-decl"):
        old = growing.get(struct.get("name"))
        if old is None:
            continue
        added = struct.findall("data-member")[len(old.findall("data-member")) :]
        old_size = old.attrib["size-in-bits"]
        # An older program's size covers its padding, which may hold anything.
        if not added or int(added[0].attrib["layout-offset-in-bits"]) < int(old_size):
            continue
        for field in added:
            struct.remove(field)
        struct.set("size-in-bits", old_size)


def main(baseline: str, current: str) -> int:
    dump = ElementTree.parse(current)
    cut_new_fields(ElementTree.parse(baseline).getroot(), dump.getroot())
    with tempfile.NamedTemporaryFile(suffix=".abi") as cut:
        dump.write(cut.name)
        command = ["abidiff", "--no-default-suppression", "--no-added-syms", baseline, cut.name]
        return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
