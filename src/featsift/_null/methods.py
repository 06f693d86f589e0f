"""The ways in which a p-value can come about."""

METHODS = (
    "untested",
    "none",
    "asymptotic",
    "permutation",
    "exact",
    "saddlepoint",
    "convolution",
    "monte carlo",
    "rescaled",
)
UNTESTED, NONE, ASYMPTOTIC, PERMUTATION, EXACT, SADDLEPOINT, CONVOLUTION, MONTE_CARLO, RESCALED = (
    range(9)
)
