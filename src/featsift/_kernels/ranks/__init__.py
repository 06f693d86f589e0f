"""Rank columns by sorting or counting."""
