"""Fails if a call in Doxygen's XML does not say whether it blocks, and its other two rules."""

import sys
from pathlib import Path
from xml.etree import ElementTree

RULES = ("Blocks:", "Threads:", "Under capture:")

calls = {
    call.attrib["id"]: call
    for page in Path(sys.argv[1]).glob("*.xml")
    for scope in ElementTree.parse(page).iterfind("compounddef")
    if scope.get("prot") != "private"
    for call in scope.iterfind(".//memberdef")
    if call.get("prot") == "public"
    and call.get("kind") in ("function", "friend")
    and not call.findtext("argsstring", "").endswith("=delete")
    and call.findtext("type") != "class"
}
lacking = [
    f"{place.get('file')}:{place.get('line')}: {call.findtext('name')} lacks its rules"
    for call in calls.values()
    if not all(rule in "".join(call.itertext()) for rule in RULES)
    for place in call.iterfind("location")
]
if lacking or not calls:
    sys.exit("\n".join(sorted(lacking)) or "Doxygen found no call")
print(f"all {len(calls)} calls have their rules")
