"""Linear statistics: transforms of columns, their sums, and quadratic forms of those."""
