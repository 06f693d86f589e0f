import itertools

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from featsift._null.exact_ranks import _rank_sum_table
from featsift._null.tails import rank_sum_tails
from featsift._null.textbook import log_chi2, log_f, log_student


def log_beta_tail(f, df1, df2):
    """By the series x^a (1 - x)^b / (a B(a, b)) 2F1(a + b, 1; a + 1; x), of positive terms."""
    with mp.workdps(60):
        a, b, x = mp.mpf(df2) / 2, mp.mpf(df1) / 2, df2 / (df2 + df1 * mp.mpf(f))
        flip = x > 0.99
        if flip:
            mp.mp.dps, (a, b) = 600, (b, a)
            x = 1 - df2 / (df2 + df1 * mp.mpf(f))
        series = mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6)
        tail = x**a * (1 - x) ** b / (a * mp.beta(a, b)) * series
        return float(mp.log(1 - tail if flip else tail))


@pytest.mark.parametrize("df", [1, 2.5, 11.05, 19.9, 20, 37.3, 998, 20_000])
def test_student_tails(df):
    t = np.array([1e-9, 0.01, 0.5, 1, 2, 5, 5.9, 14.2, 40, 1e3, 1e8])
    expected = [log_beta_tail(value**2, 1, df) for value in t]
    np.testing.assert_allclose(
        log_student(t, np.full(len(t), df), "two-sided"), expected, 1e-12, 1e-12
    )


def test_f_tails():
    cases = list(
        itertools.product(
            [0.01, 0.9, 3, 50, 1e5], [2, 3, 2.5, 5, 30, 31, 300], [1, 7, 19.5, 30, 4000]
        )
    )
    expected = [log_beta_tail(*case) for case in cases]
    np.testing.assert_allclose(log_f(*np.array(cases).T), expected, 1e-11, 1e-11)


def test_chi2_tails():
    cases = list(itertools.product([1e-6, 0.5, 3, 40, 199, 201, 3000, 1e6], [1, 2, 3, 4, 9, 2999]))
    expected = [float(mp.log(mp.gammainc(df / 2, x / 2, regularized=True))) for x, df in cases]
    np.testing.assert_allclose(log_chi2(*np.array(cases).T), expected, 1e-12, 1e-12)


def test_a_tail_does_not_depend_on_its_neighbours():
    rng = np.random.default_rng(0)
    f, df1, df2 = rng.exponential(4, 70), rng.integers(1, 40, 70), rng.uniform(1, 60, 70)
    alone = [log_f(f[[j]], df1[[j]], df2[[j]])[0] for j in range(70)]
    np.testing.assert_array_equal(log_f(f, df1, df2), alone)
    alone = [log_chi2(f[[j]] ** 3, df1[[j]] ** 2)[0] for j in range(70)]
    np.testing.assert_array_equal(log_chi2(f**3, df1**2), alone)


def test_edges():
    none, two = np.array([0, np.nan]), np.full(2, 2.0)
    assert np.isnan(
        [log_f(two, two, none), log_student(two, none, "less"), log_chi2(two, none)]
    ).all()
    t, df = np.array([0, np.inf, -np.inf, np.nan]), np.full(4, 5.0)
    np.testing.assert_allclose(np.exp(log_student(t, df, "two-sided")), [1, 0, 0, np.nan])
    np.testing.assert_allclose(np.exp(log_student(t, df, "greater")), [0.5, 0, 1, np.nan])


@pytest.mark.parametrize(("rows", "drawn"), [(130, 45), (300, 12), (160, 80)])
@pytest.mark.parametrize("both", [False, True])
def test_interpolated_rank_sum_tails_are_near_the_exact_ones(rows, drawn, both):
    table = _rank_sum_table(drawn, rows - drawn)
    places = np.arange(0, int(0.4 * len(table)), 7)
    z = ((len(table) - 1) / 2 - places) / np.sqrt(drawn * (rows - drawn) * (rows + 1) / 12)
    log_p = rank_sum_tails(rows, np.full(len(z), float(drawn)), z, both)
    served = log_p == log_p
    assert served.mean() > 0.8 and (np.diff(log_p[served]) > 0).all()
    assert_allclose(log_p[served], table[places[served]] + both * np.log(2), 0.01, 0.03)
