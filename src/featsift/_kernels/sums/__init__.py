"""Sums, moments and tables of the columns of a block."""
