"""Sparse models that scikit-learn lacks, and a kernel for text."""

from ._relevance_vectors import RelevanceVectorClassifier, RelevanceVectorRegressor
from ._subsequences import subsequence_kernel
from ._winnow import Winnow

__all__ = ["RelevanceVectorClassifier", "RelevanceVectorRegressor", "Winnow", "subsequence_kernel"]
