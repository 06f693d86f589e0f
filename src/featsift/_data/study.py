"""Read the arguments `strata`, `subjects` and `covariates`, and make a design of them."""

from dataclasses import replace
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._kernels.jit import Array
from .design import Design, UntestableDesign
from .encoding import one_hot
from .frames import each_column, is_frame
from .header import plain
from .labels import as_array, has_pandas_categories
from .matrix import Matrix, per_row, read_matrix
from .outcome import Outcome
from .sources import in_memory
from .strays import Role, check_numbers, read_tidy_labels, tidy_labels
from .subjects import Subjects, average_runs


class Study(NamedTuple):
    """Each has a value for every row of X."""

    strata: Array | None = None
    subjects: Array | None = None
    covariates: Array | None = None
    usable: Array | None = None  # the rows that lack none of them


NO_STUDY = Study()


def read_study(X: Any, rows: int, strata: Any, subjects: Any, covariates: Any) -> Study:
    if strata is None and subjects is None and covariates is None:
        return NO_STUDY
    usable = np.ones(rows, bool)
    strata, subjects = (
        None if given is None else _codes(per_row(X, given, name), name, rows)
        for name, given in (("strata", strata), ("subjects", subjects))
    )
    if covariates is not None:
        covariates = _numbers(per_row(X, covariates, "covariates"), rows)
        usable &= ~np.isnan(covariates).any(axis=1)
    for codes in (strata, subjects):
        usable &= codes is None or codes >= 0
    if not usable.any():
        raise ValueError("Every row has a missing value in strata, subjects or covariates.")
    return Study(strata, subjects, covariates, usable)


def _codes(given: Any, name: str, rows: int) -> Array:
    """Several columns count by their combinations."""
    role: Role = "identifiers" if name == "subjects" else "classes"
    if not is_frame(given) and np.ndim(given) != 2:
        return read_tidy_labels(given, name, rows, role).codes
    codes = np.array([read_tidy_labels(c, name, rows, role).codes for c in each_column(given)])
    combinations = np.unique(codes, axis=1, return_inverse=True)[1].ravel()
    return np.where((codes < 0).any(axis=0), -1, combinations)


def _numbers(given: Any, rows: int) -> Array:
    if isinstance(given, dict) or not hasattr(given, "__len__"):
        raise ValueError(
            "covariates must be an array, a series or a data frame, with a row for each of X's."
        )
    categorical = None
    if not is_frame(given):
        series = nw.from_native(given, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            given = series.alias("covariate").to_frame().to_native()
        elif has_pandas_categories(given):
            given = np.array([v if v != v else str(v) for v in given], object)[:, None]
            categorical = [0]
        elif np.ndim(given := given if isinstance(given, np.ndarray) else as_array(given)) == 1:
            given = given[:, None]
    matrix = read_matrix(given, categorical)
    if matrix.rows != rows:
        raise ValueError(f"X has {rows} rows but covariates has {matrix.rows}; they must match.")
    for column, reason in matrix.reasons.items():
        raise ValueError(f"Covariate {plain(matrix.names[column])!r} {reason}.")
    _tidy(matrix)
    values = one_hot(matrix).values.astype(np.float64)
    if np.isinf(values).any():
        raise ValueError("covariates holds an infinity. Replace it with NaN to drop its row.")
    return np.asarray(values)


def _tidy(covariates: Matrix) -> None:
    """Name stray values, and make blank labels missing."""
    for kind, columns, source in covariates.parts:
        role: Role = "classes" if kind == "categorical" else "numbers"
        for place, j in enumerate(columns):
            name = f"Covariate {plain(covariates.names[j])!r}"
            if source.coded:
                source.values[j] = tidy_labels(source.values[j], name, role)
            else:
                check_numbers(in_memory(source.load(columns[place : place + 1])), name, role)


def with_study(outcome: Outcome, study: Study) -> Outcome:
    """The outcome with its design: sorted by stratum, and with a row to each subject and class."""
    if study.usable is None:
        return outcome
    return _checked((_by_stratum if study.subjects is None else _by_subject)(outcome, study))


def rows_of(study: Study, rows: int) -> Outcome:
    """A blank outcome, of the rows that a study leaves and with its strata and covariates."""
    if study.usable is None:
        return Outcome(np.zeros(rows), None)
    kept = None if study.usable.all() else np.flatnonzero(study.usable)
    return _by_stratum(Outcome(np.zeros(study.usable.sum()), None, kept), study)


def _kept_rows(outcome: Outcome) -> Array:
    return np.arange(len(outcome.values)) if outcome.kept is None else outcome.kept


def _rows_and_strata(outcome: Outcome, study: Study) -> tuple[Array, Array]:
    kept = _kept_rows(outcome)
    return kept, np.zeros(len(kept), np.intp) if study.strata is None else study.strata[kept]


def _by_stratum(outcome: Outcome, study: Study) -> Outcome:
    kept, strata = _rows_and_strata(outcome, study)
    order = strata.astype(np.min_scalar_type(strata.max())).argsort(kind="stable")  # a radix sort
    rows = kept[order]
    design = Design.of(strata[order], None if study.covariates is None else study.covariates[rows])
    moved = rows if (order[1:] < order[:-1]).any() else outcome.kept
    return replace(outcome, values=outcome.values[order], kept=moved, design=design)


def complete_pairs(outcome: Outcome, study: Study) -> Outcome:
    """Of two classes: without the subjects that lack one, if any subject has both."""
    if study.subjects is None:
        return outcome
    kept = _kept_rows(outcome)
    subjects = study.subjects[kept]
    counts = np.bincount(2 * subjects + outcome.values, minlength=2 * subjects.max() + 2)
    both = (counts[::2] > 0) & (counts[1::2] > 0)
    if both.sum() == 1:
        raise UntestableDesign("Only one subject has rows on both sides, and a test needs two.")
    rows = both[subjects] | (not both.any())
    return replace(
        outcome,
        values=outcome.values[rows],
        kept=kept[rows],
        dropped=outcome.dropped + int((~rows).sum()),
    )


def _by_subject(outcome: Outcome, study: Study) -> Outcome:
    assert study.subjects is not None
    kept, strata = _rows_and_strata(outcome, study)
    subjects = _renumbered(study.subjects[kept])
    first = np.empty(subjects.max() + 1, np.intp)
    first[subjects] = strata
    if (first[subjects] != strata).any():
        raise ValueError(
            "A subject's rows lie in several strata, so their mean belongs to none. Pass the "
            "strata as covariates instead."
        )
    order = np.lexsort((outcome.values, subjects, strata))
    values, subjects, rows = outcome.values[order], subjects[order], kept[order]
    opens = np.append(True, (subjects[1:] != subjects[:-1]) | (values[1:] != values[:-1]))
    starts = np.flatnonzero(opens)
    classes = np.bincount(subjects[starts])
    paired = bool((classes > 1).any())
    if paired and (outcome.labels is None or (classes != len(outcome.labels)).any()):
        raise ValueError(
            f"y varies within {(classes > 1).sum()} of the {len(classes)} subjects. Either each "
            "subject must have one outcome, or every subject must appear in every class. Drop "
            "the subjects that do not fit, or pass them as strata= to compare within subjects."
        )
    groups = values = values[starts]
    if outcome.labels is None:
        groups = _renumbered(np.quantile(values, [0.25, 0.5, 0.75]).searchsorted(values))
    means = None if study.covariates is None else average_runs(study.covariates[rows], starts).means
    strata = (subjects if paired else strata[order])[starts]
    design = Design.of(strata, means, Subjects(starts, len(rows), groups, paired))
    return replace(outcome, values=values, kept=rows, design=design)


def _renumbered(codes: Array) -> Array:
    return np.asarray(np.unique(codes, return_inverse=True)[1])


def _checked(outcome: Outcome) -> Outcome:
    values, starts = outcome.values, outcome.design.starts[:-1]
    if len(starts) > 1 and not (values != outcome.design.expand(values[starts])).any():
        raise UntestableDesign(
            "y is constant within every stratum, so there is nothing to compare. If the "
            "strata are subjects with repeated rows, pass them as subjects=."
        )
    return outcome
