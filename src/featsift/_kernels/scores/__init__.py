"""Scores that are no functions of sums."""
