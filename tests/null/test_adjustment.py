import numpy as np
import pytest
from numpy.testing import assert_allclose

from featsift import adjust

NAMES = {"bh": "BH", "by": "BY", "holm": "holm", "hochberg": "hochberg", "bonferroni": "bonferroni"}


@pytest.mark.parametrize("data", ["golub", "parkinsons_train"])
@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_r(reference, data, name):
    r = reference.read(f"{data}_p_adjust")
    assert_allclose(adjust(r.p, name), r[NAMES[name]], rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bh", [0.045, 0.03, 0.2]),
        ("by", [0.0825, 0.055, 0.2 * 11 / 6]),
        ("holm", [0.06, 0.03, 0.2]),
        ("hochberg", [0.06, 0.03, 0.2]),
        ("bonferroni", [0.09, 0.03, 0.6]),
    ],
)
def test_worked_example(name, expected):
    assert_allclose(adjust([0.03, 0.01, 0.2], name), expected)


def test_nan_is_not_a_test():
    assert_allclose(adjust([0.02, 0.04, np.nan], "bh"), [0.04, 0.04, np.nan])
    assert np.isnan(adjust([np.nan], "holm")).all()


def test_bad_input():
    with pytest.raises(ValueError, match="between 0 and 1"):
        adjust([1.5])
    with pytest.raises(ValueError, match="Unknown adjustment"):
        adjust([0.5], "fdr")
