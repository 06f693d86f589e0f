"""Products with a matrix whose columns are centred as they are read. NaN counts as the mean."""

from ..jit import Array, kernel, step


@step
def _centred(value: float, mean: float) -> float:
    return value - mean if value == value else 0.0


@kernel
def column_products(values: Array, columns: Array, means: Array, vector: Array, out: Array) -> None:
    """Add each listed column's product with `vector` to `out`. `means` goes with `columns`."""
    if values.strides[0] < values.strides[1]:
        for at in range(len(columns)):
            total = 0.0
            for i in range(len(vector)):
                total += _centred(values[i, columns[at]], means[at]) * vector[i]
            out[at] += total
        return
    for i in range(len(vector)):
        weight = vector[i]
        if weight != 0 and len(columns) == values.shape[1]:  # all, in order: this loop vectorises
            for j in range(len(columns)):
                out[j] += _centred(values[i, j], means[j]) * weight
        elif weight != 0:
            for at in range(len(columns)):
                out[at] += _centred(values[i, columns[at]], means[at]) * weight


@kernel
def weighted_sum(values: Array, columns: Array, means: Array, weights: Array, out: Array) -> None:
    """Add the weighted sum of the listed columns to `out`."""
    if values.strides[0] < values.strides[1]:
        for at in range(len(columns)):
            for i in range(len(out)):
                out[i] += _centred(values[i, columns[at]], means[at]) * weights[at]
        return
    for i in range(len(out)):
        total = 0.0
        for at in range(len(columns)):
            total += _centred(values[i, columns[at]], means[at]) * weights[at]
        out[i] += total
