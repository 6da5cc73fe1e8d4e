"""The folders of src/ depend on each other one way, at every depth."""
import graphlib
import re
from collections import defaultdict
from pathlib import PurePath

import pytest

from harness import ROOT


def includes_under(root):
    """Each include of a project header, as the two files' paths from the root."""
    for path in root.glob("**/*.[ch]pp"):
        for header in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE):
            yield str(path.relative_to(root)), header


def parting(one, other):
    """The two folders at which these files' paths part. The files that lie beside subfolders count as one more."""
    paths = [(*PurePath(file).parent.parts, "*") for file in (one, other)]
    depth = next((depth for depth, (left, right) in enumerate(zip(*paths), 1) if left != right), None)
    return depth and ["/".join(path[:depth]) for path in paths]


def find_cycle(includes):
    uses = defaultdict(set)
    for user, used in filter(None, (parting(*include) for include in includes)):
        uses[user].add(used)
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        return error.args[1]


def test_no_folders_include_each_other():
    includes = list(includes_under(ROOT / "src"))
    assert ("base/error.cpp", "base/error.hpp") in includes
    cycle = find_cycle(includes)
    assert not cycle, f"{' is included by '.join(cycle)}: move what they share to the lower folder"


@pytest.mark.parametrize("there, back, folders", [
    (("a/x/1.cpp", "b/2.hpp"), ("b/2.cpp", "a/y/3.hpp"), {"a", "b"}),
    (("a/b/x/1.cpp", "a/b/y/2.hpp"), ("a/b/y/2.cpp", "a/b/x/3.hpp"), {"a/b/x", "a/b/y"}),
    (("a/1.cpp", "a/x/2.hpp"), ("a/x/2.cpp", "a/3.hpp"), {"a/*", "a/x"}),
])
def test_a_cycle_is_found_at_any_depth(there, back, folders):
    assert not find_cycle([there])
    assert set(find_cycle([there, back])) == folders
