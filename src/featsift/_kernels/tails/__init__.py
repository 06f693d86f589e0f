"""Tail probabilities: textbook formulas, counting and saddlepoints."""
