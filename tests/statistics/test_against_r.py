import numpy as np
import pytest
from numpy.testing import assert_allclose

import featsift

TESTS = {"t": "t", "pooled_t": "t.equalvar", "auc": "wilcoxon"}


class UncorrectedAUC(featsift.statistics.AUC):
    def forms(self, block, outcome, measures):
        for form in super().forms(block, outcome, measures):
            form.contrasts[0][0, 0][:] = -1 / np.sqrt(8 * 6 * 15 / 12)
            yield form


@pytest.mark.parametrize(("data", "positive"), [("golub", "AML"), ("parkinsons_train", "PD")])
def test_two_classes(reference, data, positive):
    X, y = reference.split(data, "class")
    r = reference.read(f"{data}_two_class")
    for name, statistic, pvalue in [
        ("t", r.welch_t, r.welch_p),
        ("pooled_t", r.pooled_t, r.pooled_p),
        ("auc", r.auc, r.wilcox_p_normal_cc),
    ]:
        result = featsift.screen(X[r.feature], y, name, positive=positive, method="asymptotic")
        assert not np.isnan(result.pvalue).any()
        assert_allclose(result.statistic, statistic, rtol=1e-8)
        assert_allclose(result.pvalue, pvalue, rtol=1e-8)


@pytest.mark.parametrize("name", TESTS)
def test_enumerated_maxt(reference, name):
    X, y = reference.split("golub", "class")
    r, rows = reference.read("golub_maxT_exact"), np.r_[:8, 27:33]
    X = X.to_numpy()[rows]
    result = featsift.screen(X, y.iloc[rows], name, permutations=10_000, method="asymptotic")
    assert (result.enumerated, result.permutations) == (True, 3003)
    assert_allclose(result.pvalue_permutation, r[f"{TESTS[name]}_rawp"], rtol=1e-12)
    if name == "auc":
        # multtest does not correct the variance for ties. That moves only columns with ties, so
        # its maxT is matched by a statistic that is told the same variance for every column.
        result = featsift.screen(X, y.iloc[rows], UncorrectedAUC(), permutations=10_000)
    assert_allclose(result.pvalue_fwer, r[f"{TESTS[name]}_adjp"], rtol=1e-12)


@pytest.mark.parametrize("data", ["golub", "parkinsons_train"])
def test_drawn_maxt(reference, data):
    X, y = reference.split(data, "class")
    r = reference.read(f"{data}_maxT_B10000")
    result = featsift.screen(
        X[r.feature], y, "t", permutations=50_000, random_state=0, method="asymptotic"
    )
    assert_allclose(result.pvalue_fwer, r.t_adjp, atol=0.02)
    assert_allclose(result.pvalue_permutation, r.t_rawp, atol=0.025)


def agree(result, statistic, pvalue):
    assert_allclose(result.statistic, statistic, rtol=1e-8)
    assert_allclose(result.pvalue, pvalue, rtol=1e-7, atol=1e-300)


@pytest.mark.parametrize(
    ("data", "outcome", "name"),
    [
        ("khan", "class", "khan_k_groups"),
        ("credit", "Job", "credit_job_k_groups"),
        ("ames", "Bldg_Type", "ames_bldg_type_k_groups"),
        ("ames", "Sale_Price", "ames_factor_anova"),
    ],
)
def test_many_groups(reference, data, outcome, name):
    (X, y), r = reference.split(data, outcome), reference.read(name)
    agree(featsift.screen(X[r.feature], y, "f", method="asymptotic"), r.F, r.F_p)
    agree(
        featsift.screen(X[r.feature], y, "kruskal", method="asymptotic"), r.kruskal_H, r.kruskal_p
    )


@pytest.mark.parametrize(("data", "outcome"), [("ames", "Sale_Price"), ("diabetes", "y")])
def test_correlations(reference, data, outcome):
    (X, y), r = reference.split(data, outcome), reference.read(f"{data}_correlation")
    agree(
        featsift.screen(X[r.feature], y, "pearson", method="asymptotic"), r.pearson_r, r.pearson_p
    )
    agree(featsift.screen(X[r.feature], y, method="asymptotic"), r.spearman_rho, r.spearman_p)


def test_a_mixed_table(reference):
    result = featsift.screen(
        *reference.split("credit", "Status"), positive="bad", method="asymptotic"
    )
    frame = result.to_frame().set_index("feature")
    r = reference.read("credit_tables")
    agree(frame.loc[r.feature], r.chi2, r.chi2_p)
    r = reference.read("credit_two_class")
    agree(frame.loc[r.feature], r.auc, r.wilcox_p_normal_cc)


def test_sparse_counts(reference):
    X, y = reference.sms()
    r = reference.read("sms_two_class")
    agree(featsift.screen(X, y, "auc", method="asymptotic"), r.auc, r.wilcox_p_normal_cc)
    agree(featsift.screen(X, y, "t", method="asymptotic"), r.welch_t, r.welch_p)
    r = reference.read("sms_presence_tables")
    agree(featsift.screen(X > 0, y, method="asymptotic"), r.chi2, r.chi2_p)


def test_enumerated_f(reference):
    (X, y), rows = reference.split("khan", "class"), np.r_[:4, 23:26, 31:34]
    r = reference.read("khan_maxT_exact")
    result = featsift.screen(
        X.iloc[rows], y.iloc[rows], "f", permutations=5000, method="asymptotic"
    )
    assert_allclose(result.pvalue_permutation, r.f_rawp, rtol=1e-12)
    assert_allclose(result.pvalue_fwer, r.f_adjp, rtol=1e-12)
