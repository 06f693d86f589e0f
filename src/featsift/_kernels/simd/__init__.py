"""Vectors, and the small functions and layouts that all other kernels use."""
