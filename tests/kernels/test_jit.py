"""A change to anything that a kernel imports must change the name of its cached code."""

import pytest

from featsift._kernels import jit

FILES = {
    "__init__.py": "",
    "sibling.py": "from .deep.inner import b\n",
    "unused.py": "",
    "deep/__init__.py": "from .exported import c\n",
    "deep/inner.py": "from ..sibling import a\n",  # a circle
    "deep/exported.py": "",
    "deep/other.py": "",
    "home/__init__.py": "",
    "home/near.py": "",
    "home/next.py": "",
    "home/below/leaf.py": "",
}


def checksum(folder, statement, edited=None):
    for name, text in (FILES | {"home/kernel.py": f"import math\n{statement}\n"}).items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "LIMIT = 1\n" * (name == edited))
    return jit._checksum(folder / "home" / "kernel.py")


@pytest.mark.parametrize(
    ("statement", "imported"),
    [
        ("", "home/kernel.py"),
        ("from .near import a", "home/near.py"),
        ("from . import near", "home/near.py"),
        ("from . import near as close, next", "home/next.py"),
        ("from . import (\n    near,\n    next,\n)", "home/next.py"),
        ("from .below.leaf import a", "home/below/leaf.py"),
        ("from .below import leaf", "home/below/leaf.py"),
        ("from .. import sibling", "sibling.py"),
        ("from ..deep.other import a", "deep/other.py"),
        ("from ..deep import c", "deep/exported.py"),
        ("from ..sibling import a", "deep/inner.py"),
    ],
)
def test_the_checksum_follows_imports(tmp_path, statement, imported):
    before = checksum(tmp_path / "a", statement)
    assert checksum(tmp_path / "b", statement, imported) != before
    assert checksum(tmp_path / "c", statement, "unused.py") == before
