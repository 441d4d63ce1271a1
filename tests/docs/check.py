"""Checks the manual.

check.py links                 each relative link leads to a file, and to a heading in it
check.py excerpts              a block after <!-- from PATH --> is in that file, but for indentation
check.py LANGUAGE COMPILER...  the other blocks of that language compile

A block is a fragment. names.h and names.hpp declare what it may take for granted.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "examples/README.md"]
BLOCK = re.compile(r"^(?:<!-- from (\S+) -->\n)?```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# A paragraph that starts like this belongs outside any function.
OUTER = re.compile(r"template|__global__|extern|void\*? \w+\(|struct")
SUFFIXES = {"c": "c", "cpp": "cpp", "cuda": "cu", "fortran": "f90"}


def blocks():
    for page in PAGES:
        text = page.read_text()
        for block in BLOCK.finditer(text):
            yield page, text.count("\n", 0, block.start(3)) + 1, *block.groups()


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield f"{page}: there is no {file}#{anchor}"


def stale_excerpts():
    def unindented(text):
        return re.sub(r"^ +", "", text, flags=re.MULTILINE)

    excerpts = [block for block in blocks() if block[2]]
    assert excerpts
    for page, line, source, _, code in excerpts:
        if unindented(code) not in unindented((ROOT / source).read_text()):
            yield f"{page}:{line}: this is not in {source}"


def translation_unit(language):
    includes, units = [], []
    for page, line, source, fenced_as, code in blocks():
        if source or fenced_as != language:
            continue
        name = f"block_{len(units)}"
        if language == "fortran":
            units.append(f"subroutine {name}\n{code}end subroutine\n")
            continue
        outer = inner = ""
        for paragraph in code.split("\n\n"):
            placed = f'#line {line} "{page}"\n{paragraph}\n'
            line += paragraph.count("\n") + 2
            if paragraph.startswith("#include"):
                includes.append(placed)
            elif OUTER.match(paragraph):
                outer += placed
            else:
                inner += placed
        unit = f"{outer}void {name}(void) {{\n{inner}}}\n"
        units.append(unit if language == "c" else f"namespace in_{name} {{\n{unit}}}\n")
    assert units
    names = {"c": ['#include "names.h"\n'], "fortran": []}.get(language, ['#include "names.hpp"\n'])
    return "".join(names + includes + units)


def compiler_errors(language, *compiler):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"manual.{SUFFIXES[language]}")
        file.write_text(translation_unit(language))
        if subprocess.run([*compiler, file], cwd=folder).returncode != 0:
            yield f"the manual's {language} does not compile"


checks = {"links": broken_links, "excerpts": stale_excerpts}
faults = list(checks[sys.argv[1]]() if sys.argv[1] in checks else compiler_errors(*sys.argv[1:]))
sys.exit("\n".join(faults) or 0)
