"""Choosing the next experiments with a fitted model."""
