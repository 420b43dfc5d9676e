"""Estimated time and memory of a fold, from its shape alone."""

from dataclasses import dataclass

from pdl_core.evaluation.fold import FoldTask
from pdl_core.pairwise import pair_count, pair_memory_bytes

PROCESS_BYTES = 300e6


@dataclass(frozen=True)
class FoldShape:
    n_train: int
    n_full: int
    n_test: int
    n_features: int
    """After encoding."""


def fold_seconds(task: FoldTask, shape: FoldShape) -> float:
    fits = {(method.pairs, method.full) for method in task.methods}
    return sum(
        1e-6 * shape.n_features * (pair_count(n, task.max_pairs) if pairs else n) + 0.1
        for pairs, full in fits
        for n in [shape.n_full if full else shape.n_train]
    )


def fold_bytes(task: FoldTask, shape: FoldShape) -> int:
    n_rows = shape.n_full + shape.n_test
    total = PROCESS_BYTES + 10 * 8 * n_rows * shape.n_features
    pair_methods = [method for method in task.methods if method.pairs]
    if pair_methods:
        n_anchors = shape.n_full if any(method.full for method in pair_methods) else shape.n_train
        total += pair_memory_bytes(
            task.model.build(), n_anchors, shape.n_features, engine=task.engine, max_pairs=task.max_pairs
        )
    return int(total)
