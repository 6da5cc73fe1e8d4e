"""The folders of src/ depend on each other one way, and so do those of the program."""
import graphlib
import re
from collections import defaultdict

import pytest

from harness import ROOT


def layer_of(path):
    return re.match(r"cli/\w+(?=/)|\w+", path)[0]


def test_no_folders_include_each_other():
    uses = defaultdict(set)
    for path in ROOT.glob("src/**/*.[ch]pp"):
        layer = layer_of(str(path.relative_to(ROOT / "src")))
        uses[layer] |= set(map(layer_of, re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE))) - {layer}
    assert "cli/settings" in uses["cli/daemon"]
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        pytest.fail(f"{' is included by '.join(error.args[1])}: move what they share to the lower folder")
