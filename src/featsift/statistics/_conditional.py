"""What statistics have in common once strata or covariates are taken into account."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._kernels.jit import Array
from .._linear.forms import Scale
from .._null.textbook import Alternative, log_chi2, log_f, log_normal, log_student
from ._record import Measures, Statistic

_PERFECT = 1e-13


def signed_root(value: Array) -> Array:
    return np.asarray(np.copysign(np.sqrt(np.abs(value)), value))


def explained(measures: Measures, columns: Array) -> Array:
    """A linear model's R^2 times its degrees of freedom in all, with the statistic's sign."""
    df1, df2, value = (detail[columns] for detail in measures.details[:3])
    return np.asarray(np.copysign((df1 + df2) / (1 + df2 / np.abs(value)), value))


@dataclass(frozen=True)
class Conditional(Statistic):
    """`inner`'s counterpart. Its details are both df, and the value that permutations compare."""

    inner: Statistic
    swapped: bool  # whether the columns are categories, and the outcome a number
    adjusts = True
    block_cells = 2**19

    def __post_init__(self) -> None:
        vars(self).update(
            name=self.inner.name, signed=self.inner.signed, columns=self.inner.columns
        )

    @property
    def reads_levels(self) -> bool:
        return self.inner.reads_levels

    @property
    def linear_model(self) -> bool:
        return self.inner.summary == "values"

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        df1, df2, value = measures.details[:3]
        if not self.signed:
            return log_f(value / df1, df1, df2) if self.linear_model else log_chi2(value, df1)
        if self.linear_model:
            return log_student(signed_root(value), df2, alternative)
        return log_normal(signed_root(value), alternative)

    def compared(self, measures: Measures) -> Array:
        return np.asarray(measures.details[2])

    def scales(self, measures: Measures) -> Iterator[tuple[Scale, Array]]:
        for df, columns in measures.by_df():
            yield Scale(self.name, df, self.signed, df if self.linear_model else 1), columns

    def from_fit(
        self,
        along: Array,
        length: Array,
        tested: Array,
        left: Array,
        df1: Array,
        df2: Array,
        n: Array,
    ) -> Measures:
        """From the response's component along the first tested direction, and its length; the
        tested and the residual squares; and their degrees of freedom.
        """
        left = np.where(left > _PERFECT * (left + tested), left, 0.0)
        value = np.where((df1 > 0) & (df2 > 0), tested / left * df2, np.nan)
        if not self.signed:
            return Measures(value / df1, n, value / df1, details=(df1, df2, value))
        value, blank = np.copysign(value, along), np.where(value == value, 1, np.nan)
        if "numeric" in self.inner.outcomes:  # a correlation, not a difference of means
            r = along / np.sqrt(tested + left) * blank
            return Measures(
                r, n, np.abs(r), r, np.sqrt(left / (tested + left) / df2) * blank, (df1, df2, value)
            )
        t, stderr = signed_root(value), np.sqrt(left / df2) / length
        return Measures(t, n, np.abs(t), along / length * blank, stderr * blank, (df1, df2, value))


def gathered(width: int, parts: list[tuple[Array, Measures]]) -> Measures:
    """One record from those of groups of columns."""
    fields = np.full((5 + len(parts[0][1].details), width), np.nan)
    for columns, m in parts:
        for field, values in zip(
            fields, (m.statistic, m.n, m.strength, m.effect, m.stderr, *m.details), strict=True
        ):
            field[columns] = np.nan if values is None else values
    return Measures(fields[0], fields[1], fields[2], fields[3], fields[4], tuple(fields[5:]))
