"""One archive format for every estimator."""
