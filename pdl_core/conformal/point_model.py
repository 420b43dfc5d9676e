"""What a model is given, and what it must offer, to get intervals."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.conformal.estimate import Target
from pdl_core.conformal.folds import Splitting
from pdl_core.conformal.levels import helpful_levels
from pdl_core.conformal.training import Layout, TrainingRows
from pdl_core.inner_splits import InnerSplit
from pdl_core.saving.state import State

Progress = Callable[[int, int], None]
"""Is told how many steps are done, and of how many."""


@dataclass(frozen=True)
class FitData:
    """The training rows and their inner folds. Positions count the rows that ``training`` keeps."""

    training: TrainingRows
    layout: Layout
    target: Target
    splitting: Splitting
    splits: list[InnerSplit]
    step: Callable[[], None]  # is called as each step of a fit ends
    to_be_saved: bool

    @cached_property
    def X(self) -> FloatArray:
        return self.training.table[self.training.kept]

    @cached_property
    def raw_y(self) -> FloatArray:
        return self.training.fit_y[self.training.kept]

    @cached_property
    def y(self) -> FloatArray:
        """The standardised target."""
        return self.target.standardise(self.raw_y)

    @cached_property
    def held(self) -> IntArray:
        """The held-out rows, fold after fold."""
        return np.concatenate([held for _, held in self.splits])

    @cached_property
    def fold_of(self) -> IntArray:
        """The fold of each row of ``held``."""
        return np.repeat(np.arange(len(self.splits)), [len(held) for _, held in self.splits])

    def levels(self, predicted: FloatArray) -> FloatArray | None:
        """The target's values, if it helps to snap these predictions of the rows ``held`` to them."""
        return helpful_levels(self.raw_y, self.target.clip(predicted), self.raw_y[self.held])


class ModelOutput(NamedTuple):
    """A model's predictions for n rows, and what it knows of their difficulty."""

    prediction: FloatArray  # (n,): in the target's units, before its limits apply
    middle: FloatArray  # (n,): the same, standardised
    signs: FloatArray  # (n, n_signs): non-negative columns that tend to grow with the error
    members: FloatArray  # (n, n_members): a blend's members' standardised predictions, or else `middle`
    distance: FloatArray  # (n,): to the nearest training rows, or 0
    capped: FloatArray  # (n,): the weight of the members whose predictions were capped

    @classmethod
    def join(cls, parts: Iterable["ModelOutput"]) -> "ModelOutput":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class PointModel(Protocol):
    """A fitted model. Every ``X`` is a table in the encoder's `Layout`."""

    @property
    def least_signs(self) -> FloatArray:
        """Of shape (n_signs,): the least size that each sign of difficulty is assumed to have."""

    @property
    def columns(self) -> IntArray | None:
        """The columns of `dense` that it relies on, if not all."""

    @property
    def member_names(self) -> list[str]:
        """Empty unless it is a blend."""

    def predict(self, X: FloatArray, target: Target) -> ModelOutput: ...

    def dense(self, X: FloatArray) -> FloatArray:
        """``X`` as standardised numbers, between which distances can be measured."""

    def ranker(self, X: FloatArray, scores: FloatArray) -> Callable[[FloatArray], FloatArray] | None:
        """A model of ``scores`` that orders suggestions, or None to order them by their predictions."""

    def explain(self, X: FloatArray, target: Target) -> pd.DataFrame:
        """An `anchor_table` in the target's units, whose anchors count the rows that it was fitted on."""

    def get_state(self) -> tuple[dict[str, Any], State]: ...


class Validation(NamedTuple):
    """What a model has learned from its inner folds."""

    held: ModelOutput  # for the rows `FitData.held`
    levels: FloatArray | None  # that its predictions snap to
    finish: Callable[[FitData], PointModel]  # fits it on all rows
