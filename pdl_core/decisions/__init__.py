"""Choosing the next experiments with a fitted `AutoDifferenceRegressor`."""
