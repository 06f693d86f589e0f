import re
import sys
from pathlib import Path

import pytest

import featsift

ROOT = Path(__file__).parents[1]


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_a_missing_extra_says_what_to_install(monkeypatch):
    result = featsift.screen([[1], [2], [3], [4]], [0, 0, 1, 1])
    for module in ("pandas", "matplotlib.pyplot"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match="pip install pandas"):
        result.to_frame()
    with pytest.raises(ModuleNotFoundError, match="pip install matplotlib"):
        featsift.plot.qq(result)
