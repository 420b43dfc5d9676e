"""One fold of an experiment: the models, the methods, the splits and the scores."""
