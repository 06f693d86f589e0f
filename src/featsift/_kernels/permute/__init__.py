"""Draw permutations, sum columns under them, and count those that exceed the data."""
