"""Fails if fortran/rill_c.f90 and rill.h disagree.

gfortran says how it sees the module in C, and the C++ compiler compares that with the header.
"""

import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
HEADER = (ROOT / "include/rill/c/base.h").read_text()
COMPARISON = """
#include <rill/rill.h>
#include <cstddef>
#include <type_traits>
template <class A, class B> constexpr bool alike() {
  if constexpr (std::is_void_v<A> || std::is_void_v<B>) return std::is_same_v<A, B>;
  else if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>) {
    using Ours = std::remove_cv_t<std::remove_pointer_t<A>>;
    using Theirs = std::remove_cv_t<std::remove_pointer_t<B>>;
    if constexpr (std::is_void_v<Ours> || std::is_function_v<Ours>)
      return std::is_function_v<Ours> == std::is_function_v<Theirs>;
    else return sizeof(Ours) == sizeof(Theirs);
  } else return sizeof(A) == sizeof(B) && std::is_pointer_v<A> == std::is_pointer_v<B>;
}
template <class R, class... A, class S, class... B> constexpr bool same(R (*)(A...), S (*)(B...)) {
  if constexpr (sizeof...(A) != sizeof...(B)) return false;
  else return alike<R, S>() && (alike<A, B>() && ...);
}
"""


def disagreement(module):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.f90").write_text(module)
        command = ["gfortran", "-fsyntax-only", "-fc-prototypes", "m.f90"]
        seen = subprocess.check_output(command, cwd=folder, text=True)
    structs = re.findall(r"typedef struct (c_\w+) \{(.*?)\} \w+;", seen, re.DOTALL)
    functions = re.findall(r"^(\w.*?)\b(rill_\w+) \((.*)\);", seen, re.MULTILINE)
    assert len(functions) == module.count("name='rill_") and structs
    lines = [COMPARISON]
    for name, fields in sorted(structs, key=lambda struct: " c_" in struct[1]):
        theirs = "rill" + name[1:]
        lines += [
            f"struct {name} {{{fields}}};",
            f"static_assert(sizeof({name}) == sizeof({theirs}));",
        ]
        for field in re.findall(r"(\w+)(?:\[\d+\]|\)\(\))?;", fields):
            lines.append(
                f"static_assert(offsetof({name}, {field}) == offsetof({theirs}, {field}) &&"
            )
            lines.append(f"  sizeof({name}::{field}) == sizeof({theirs}::{field}));")
    for result, name, parameters in functions:
        lines += [
            f"{result} ours_{name}({parameters});",
            f"static_assert(same(ours_{name}, {name}));",
        ]
    constants = dict(re.findall(r"parameter :: (RILL_\w+) = (\d+)", module))
    for name in re.findall(r"^  (RILL_ERROR_\w+) =", HEADER, re.MULTILINE):
        constants.setdefault(name, "-1")
    lines += [f"static_assert({name} == {value});" for name, value in constants.items()]
    command = ["g++", "-std=c++17", "-fsyntax-only", f"-I{ROOT}/include", "-xc++", "-"]
    return subprocess.run(command, input="\n".join(lines), text=True, capture_output=True).stderr


module = (ROOT / "fortran/rill_c.f90").read_text()
assert not (found := disagreement(module)), found
for right, wrong in [
    ("RILL_ERROR_TIMEOUT = 13", "RILL_ERROR_TIMEOUT = 14"),
    ("RILL_ERROR_RACE", "RILL_OK_TOO"),
    ("integer(c_size_t), value :: key_bytes", "integer(c_int), value :: key_bytes"),
    ("integer(c_int), value :: mode", "integer(c_int) :: mode"),
    ("blocking = 0, host_access = 0", "host_access = 0, blocking = 0"),
]:
    assert disagreement(module.replace(right, wrong)), f"the check misses '{wrong}'"
