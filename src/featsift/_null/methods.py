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
# Their codes are their places.
UNTESTED, NONE, ASYMPTOTIC, PERMUTATION, EXACT = range(5)
SADDLEPOINT, CONVOLUTION, MONTE_CARLO, RESCALED = range(5, len(METHODS))
