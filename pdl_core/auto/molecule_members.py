"""The members for molecules. Their rows end in packed fingerprints, after fewer columns than one of those has."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.utils import gen_batches

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.kernel import BLOCK_ROWS, KernelMember
from pdl_core.auto.pairs import PairsMember, fit_pairs
from pdl_core.conformal.folds import Splitting
from pdl_core.molecules.fingerprints import KINDS, N_BITS, WIDTH, tanimoto, unpack
from pdl_core.pairwise.local import LocalPairs
from pdl_core.saving.state import State, indices

_N_WEIGHTS = 3  # besides one for each molecule column and the noise
_LEAST_ROWS = 3  # A fragment that fewer molecules hold is only counted.


def _split(X: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The ordinary columns, and the packed ones."""
    at = X.shape[1] % WIDTH
    return X[:, :at], X[:, at:]


class TanimotoMember(KernelMember):
    """A Gaussian process on fingerprints and the other columns, descriptors among them.

    Its covariance is a weighted sum of: each molecule column's Tanimoto similarity, averaged over the four
    fingerprints; `KernelMember`'s covariance of the other columns; the product of those two; and a rough
    kernel that trusts all other columns alike. The weights and the noise follow that member's parameters.
    """

    exact_rows: ClassVar[int] = 4000
    n_centres: ClassVar[int] = 2500

    @classmethod
    def n_parameters(cls, n_features: int) -> int:
        n_molecules, d = divmod(n_features, WIDTH)
        return KernelMember.n_parameters(d) + n_molecules + _N_WEIGHTS + 1

    @classmethod
    def tune(cls, X: FloatArray, y: FloatArray) -> FloatArray:
        inner = KernelMember.tune(_split(X)[0], y)
        parts = np.array([*_parts(X, X, inner), np.eye(len(X))])
        n_molecules = len(parts) - _N_WEIGHTS - 1
        prior = np.log([*[1 / n_molecules] * n_molecules, 0.1, 0.1, 0.2, 0.1])

        def cost(logs: FloatArray) -> tuple[float, FloatArray]:
            factor = cho_factor(np.tensordot(np.exp(logs), parts, 1) + 1)
            inverse = cho_solve(factor, np.eye(len(y)))
            alpha, z = inverse @ y, (logs - prior) / 1.5
            slopes = np.exp(logs) * np.tensordot(parts, inverse - np.outer(alpha, alpha)) / 2
            return (y @ alpha + z @ z) / 2 + np.log(factor[0].diagonal()).sum(), slopes + z / 1.5

        options = {"maxiter": 20, "ftol": 1e-4}
        found = minimize(
            cost, prior, jac=True, method="L-BFGS-B", bounds=[(-9, 3)] * len(prior), options=options
        )
        return np.append(inner, np.exp(found.x))

    @classmethod
    def covariance(cls, A: FloatArray, B: FloatArray, parameters: FloatArray) -> FloatArray:
        inner, weights = np.split(parameters[:-1], [KernelMember.n_parameters(A.shape[1] % WIDTH)])
        return sum(
            (weight * part for weight, part in zip(weights, _parts(A, B, inner), strict=True)), np.ones(1)
        )

    def predict(self, X: FloatArray) -> FloatArray:
        blocks = (
            self.covariance(X[at], self.centres, self.parameters) for at in gen_batches(len(X), BLOCK_ROWS)
        )
        return np.concatenate([block @ self.coefficients for block in blocks])


def _parts(A: FloatArray, B: FloatArray, inner: FloatArray) -> list[FloatArray]:
    (A, packed_a), (B, packed_b) = _split(A), _split(B)
    n_molecules = packed_a.shape[1] // WIDTH
    similarities = [
        sum((tanimoto(unpack(a, kind), unpack(b, kind)) for kind in KINDS), np.zeros(1)) / len(KINDS)
        for a, b in zip(np.hsplit(packed_a, n_molecules), np.hsplit(packed_b, n_molecules), strict=True)
    ]
    others = KernelMember.covariance(A, B, inner) - 1
    rough = np.exp(-cdist(A, B) / (2 * np.sqrt(A.shape[1])))
    return [*similarities, others, others * np.prod(similarities, axis=0), rough]


@dataclass(frozen=True)
class MoleculePairsMember(PairsMember):
    """PDR on pairs of similar molecules. Its trees see the other columns and the Morgan counts."""

    fragments: IntArray  # the Morgan counts that have a column

    @classmethod
    def fit(cls, X: FloatArray, y: FloatArray, by: Splitting) -> Self:
        others, packed = _split(X)
        fragments = np.flatnonzero(np.count_nonzero(unpack(packed), axis=0) >= min(_LEAST_ROWS, len(X) // 4))
        metric = partial(_distance, others.shape[1])
        return cls(fit_pairs(_unpacked(X, fragments), y, by, metric=metric), fragments)

    def rows(self, X: FloatArray) -> FloatArray:
        return _unpacked(X, self.fragments)

    def get_state(self) -> State:
        return {**self.model.get_state(), "fragments": self.fragments}

    @classmethod
    def from_state(cls, state: State, n_features: int) -> Self:
        n_molecules, d = divmod(n_features, WIDTH)
        fragments = indices(state, "fragments", None, below=n_molecules * N_BITS)
        return cls(LocalPairs.from_state(state, d + 1 + len(fragments), partial(_distance, d)), fragments)


def _unpacked(X: FloatArray, fragments: IntArray) -> FloatArray:
    """The other columns, the number of rare fragments, and the counts of the common ones."""
    others, packed = _split(X)
    counts = unpack(packed)
    common = counts[:, fragments]
    return np.column_stack([others, counts.sum(axis=1) - common.sum(axis=1), common])


def _distance(d: int, A: FloatArray, B: FloatArray) -> FloatArray:
    """Mostly the odds against two rows' sharing a fragment, which grow without bound for a stranger."""
    similarity = tanimoto(A[:, d + 1 :], B[:, d + 1 :], unshared=A[:, d, None] + B[:, d])
    return (1 - similarity) / (similarity + 0.01) + 0.2 * cdist(A[:, :d], B[:, :d]) / np.sqrt(d)
