"""Studies: many runs of `fit` that differ in a few settings, and the tables that compare them."""
