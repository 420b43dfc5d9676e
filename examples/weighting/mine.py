import numpy as np


def softmin(evidence, temperature=0.1):
    """Favour the anchors that predict the validation rows well."""
    errors = evidence.errors  # (n_anchors,): each anchor's validation MAE
    return np.exp(-(errors - errors.min()) / temperature)


def nearby(evidence, width=1.0):
    """Favour the anchors near each query."""

    def scores(queries):
        distances = ((queries[:, None] - evidence.anchors) ** 2).mean(axis=2)  # (n_queries, n_anchors)
        return np.exp(-(distances - distances.min(axis=1, keepdims=True)) / width)

    return scores


def short_steps(evidence, power=1.0):
    """Favour the anchors from which the model predicts a small difference. It needs no validation rows."""

    def scores(queries, predictions):  # predictions: (n_queries, n_anchors)
        steps = np.abs(predictions - evidence.anchor_targets)
        return (steps + 0.5 * evidence.anchor_targets.std()) ** -power

    return scores
