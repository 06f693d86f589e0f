"""Fit many small models."""
