"""Null models, their tails and draws, and adjustment for multiple testing."""
