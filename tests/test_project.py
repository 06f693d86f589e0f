import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import featsift
from featsift._screening.choice import BY_NAME, StatisticName
from featsift._screening.screen import ScreenOptions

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


def test_type_checkers_are_told_the_real_statistics_and_options():
    assert set(get_args(StatisticName)) == {"auto", *BY_NAME}
    parameters = inspect.signature(featsift.screen).parameters.values()
    keywords = {p.name: p.annotation for p in parameters if p.kind is p.KEYWORD_ONLY}
    assert ScreenOptions.__annotations__ == keywords


def test_a_benchmark_run_saved_by_the_first_release_is_shown_and_compared():
    path = Path(__file__).with_name("saved_run_1.json")
    command = [sys.executable, ROOT / "benchmarks" / "report.py", "--load", path, "--compare", path]
    shown = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "| 51.1 ms | 7 MiB | asymptotic | 12.1 ms | 3 MiB | 0.237x |" in shown
    assert "| 51.1 ms | 51.1 ms | +0% |" in shown
