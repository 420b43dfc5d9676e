"""From a config to the folds that the store lacks: datasets, result keys, and what changed since the last run."""
