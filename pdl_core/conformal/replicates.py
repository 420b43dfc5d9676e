"""Rows that repeat one another's features. A recipe is one distinct row of features.

A held-out row whose repeat stays behind is too easy, if the rows to be predicted are new recipes.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.conformal.folds import MIN_ROWS
from pdl_core.conformal.training import lay_out, layout_of, sources
from pdl_core.data import Schema, TableEncoder
from pdl_core.errors import unknown_name
from pdl_core.phrases import count

CHOICES = ("auto", "together", "apart")
_FEW_RECIPES = 10
_MOSTLY_FILLED = 2 / 3
_MANY_REPEATS = 5


@dataclass(frozen=True)
class Replicates:
    """Which rows share a recipe, and whether they are held out together."""

    recipes: IntArray  # (n,): numbered from 0
    together: bool

    @classmethod
    def find(cls, X: FloatArray, sources: list[str], n_numbers: int, choice: str) -> Self:
        """``sources`` names the table's column behind each column of ``X``, whose numbers come first."""
        if choice not in CHOICES:
            raise unknown_name("replicates", choice, CHOICES)
        recipes = _number_rows(X)
        if recipes.max() + 1 == len(X) or choice == "apart":
            return cls(recipes, False)
        return cls(recipes, choice == "together" or not _are_all_there_are(recipes, X, sources, n_numbers))

    @property
    def groups(self) -> IntArray | None:
        """What cross-validation keeps together."""
        return self.recipes if self.together else None

    def noise(self, y: FloatArray, rows: Any = slice(None)) -> float | None:
        """The MAE that knowing each recipe's true mean would leave in ``rows``, or None without repeats."""
        y, recipes = y[rows], self.recipes[rows]
        sizes = np.bincount(recipes)[recipes]
        if not (repeated := sizes > 1).any():
            return None
        deviations = np.abs(y - np.bincount(recipes, y / sizes)[recipes])[repeated]
        # A row is a part of its own recipe's mean, which hides some of its noise.
        return float(np.mean(deviations * np.sqrt(sizes[repeated] / (sizes[repeated] - 1))))

    def describe(self, choice: str) -> list[str]:
        """What was done about the repeats, if there are any."""
        n, n_recipes = len(self.recipes), int(self.recipes.max()) + 1
        if n == n_recipes:
            return []
        found = f"The {n:,} rows hold {count(n_recipes, 'distinct recipe')}."
        if self.together:
            return [
                f"{found} Repeats were held out together, so the errors hold for recipes not yet tried. "
                "For the error on a further measurement of a known recipe, use --replicates apart."
            ]
        why = "A new row will mostly be one of these too, so repeats" if choice == "auto" else "Repeats"
        return [
            f"{found} {why} were held out apart, so the errors hold for known recipes. "
            "For the error on recipes not yet tried, use --replicates together."
        ]


def find_replicates(X: Any, schema: Schema | None = None, choice: str = "auto") -> Replicates:
    """The repeated rows of a raw table, by the rule that `TableRegressor.fit` follows."""
    encoder = TableEncoder()
    table = lay_out(encoder, encoder.fit_parse(X, schema=schema))
    return Replicates.find(table, sources(encoder), layout_of(encoder).n_numbers, choice)


def _number_rows(X: FloatArray) -> IntArray:
    """Equal rows get equal numbers."""
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault(row.tobytes(), len(seen)) for row in X + 0.0])  # -0.0 + 0.0 is 0.0


def _are_all_there_are(recipes: IntArray, X: FloatArray, sources: list[str], n_numbers: int) -> bool:
    """Whether the recipes are very few, or fill most of a grid that has nothing between its points."""
    n_recipes, names = int(recipes.max()) + 1, np.array(sources)
    if n_recipes < MIN_ROWS or (n_recipes < _FEW_RECIPES and len(X) >= 1.5 * n_recipes):
        return True
    distinct = X[np.unique(recipes, return_index=True)[1]]
    grid = 1
    for at, name in enumerate(dict.fromkeys(sources)):
        n_values = int(_number_rows(distinct[:, names == name]).max()) + 1
        grid *= n_values
        # A number has values in between, unless it repeats so often that it is rather a category.
        between = at < n_numbers and n_values > 2 and len(X) < _MANY_REPEATS * n_recipes
        if between or n_recipes < _MOSTLY_FILLED * grid:
            return False
    return True
