"""Draw relabellings, count those that reach the observed statistics, and step down."""
