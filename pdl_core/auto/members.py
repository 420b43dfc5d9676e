"""The models that Auto blends. Each takes standardised features and a standardised target."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
from sklearn.linear_model import RidgeCV

from pdl_core.arrays import FloatArray
from pdl_core.auto.kernel import BroadKernelMember, KernelMember, RobustKernelMember
from pdl_core.auto.molecule_members import MoleculePairsMember, TanimotoMember
from pdl_core.auto.pairs import PairsMember, TunedPairsMember
from pdl_core.auto.warp import LogWarp
from pdl_core.conformal.folds import Splitting
from pdl_core.conformal.training import Layout
from pdl_core.dnnr.regressor import DNNRegressor, QuickDNNRegressor
from pdl_core.saving.state import State, floats, nest, part


class Member(Protocol):
    """A fitted model that can be stored as plain arrays."""

    @classmethod
    def fit(cls, X: FloatArray, y: FloatArray, by: Splitting) -> Self: ...

    def predict(self, X: FloatArray) -> FloatArray: ...

    def get_state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State, n_features: int) -> Self: ...


@dataclass(frozen=True)
class TaylorMember:
    """DNNR with its defaults."""

    kind: ClassVar[type[DNNRegressor]] = DNNRegressor
    model: DNNRegressor

    @classmethod
    def fit(cls, X: FloatArray, y: FloatArray, by: Splitting) -> Self:
        return cls(cls.kind(random_state=by.seed, drop_wild=False).fit(X, y, by.groups, times=by.times))

    def predict(self, X: FloatArray) -> FloatArray:
        return self.model.predict_flagged(X)[0]

    def get_state(self) -> State:
        return self.model.get_state()

    @classmethod
    def from_state(cls, state: State, n_features: int) -> Self:
        model = DNNRegressor.from_state(state)
        if model.n_features_in_ != n_features:
            raise ValueError("DNNR has the wrong number of features")
        return cls(model)


class QuickTaylorMember(TaylorMember):
    kind = QuickDNNRegressor


@dataclass(frozen=True)
class LinearMember:
    """Ridge regression, reweighted towards Huber's loss so that outliers do not tilt it."""

    coefficients: FloatArray  # (d + 1,): the last is the intercept

    @classmethod
    def fit(cls, X: FloatArray, y: FloatArray, by: Splitting) -> Self:
        ridge = RidgeCV(np.geomspace(1e-4, 1e4, 17)).fit(X, y)
        basis = np.linalg.svd(X, full_matrices=False)[2].T  # A wide table has at most n directions.
        design = np.column_stack([X @ basis, np.ones(len(X))])
        penalty = np.diag(np.append(np.full(basis.shape[1], ridge.alpha_), 0.0))
        errors = np.abs(y - ridge.predict(X))
        for _ in range(15):
            weights = 1 / np.maximum(errors, 0.7 * np.median(errors) + 1e-6)
            weighted = design.T * (weights / weights.mean())
            solution = np.linalg.solve(weighted @ design + penalty, weighted @ y)
            errors = np.abs(y - design @ solution)
        return cls(np.append(basis @ solution[:-1], solution[-1]))

    def predict(self, X: FloatArray) -> FloatArray:
        return X @ self.coefficients[:-1] + self.coefficients[-1]

    def get_state(self) -> State:
        return vars(self)

    @classmethod
    def from_state(cls, state: State, n_features: int) -> Self:
        return cls(floats(state, "coefficients", n_features + 1))


@dataclass(frozen=True)
class OnLogs:
    """A member of the class ``kind``, on logarithms of the skewed features and of the target."""

    kind: ClassVar[type[Member]]
    features: LogWarp
    target: LogWarp
    member: Member

    @classmethod
    def fit(cls, X: FloatArray, y: FloatArray, by: Splitting) -> Self:
        features = LogWarp.fit(X, np.geomspace(0.003, 3, 13), min_skew=0.75)
        target = LogWarp.fit(y[:, None], np.geomspace(0.02, 50, 18), min_skew=0.0)
        return cls(features, target, cls.kind.fit(features.forward(X), target.forward(y), by))

    def predict(self, X: FloatArray) -> FloatArray:
        return self.target.inverse(self.member.predict(self.features.forward(X)))

    def get_state(self) -> State:
        warps = {"features": self.features.table, "target": self.target.table}
        return warps | nest("member", self.member.get_state())

    @classmethod
    def from_state(cls, state: State, n_features: int) -> Self:
        warps = LogWarp.read(state, "features", n_features), LogWarp.read(state, "target", 1)
        return cls(*warps, cls.kind.from_state(part("member", state), n_features))


class LogPairsMember(OnLogs):
    kind = TunedPairsMember


class LogKernelMember(OnLogs):
    kind = RobustKernelMember


class LogBroadKernelMember(OnLogs):
    kind = BroadKernelMember


# A saved file names its members, so a name must keep its meaning.
MEMBERS: Mapping[str, type[Member]] = {
    "pdr": PairsMember,
    "log-pdr": LogPairsMember,
    "dnnr": TaylorMember,
    "linear": LinearMember,
    "kernel": KernelMember,
    "log-kernel": LogKernelMember,
    "broad-kernel": LogBroadKernelMember,
    "molecule-pdr": MoleculePairsMember,
    "tanimoto": TanimotoMember,
}
STAND_INS: Mapping[str, type[Member]] = {"dnnr": QuickTaylorMember}  # cheaper ones for the inner folds
PAIRS = ("pdr", "molecule-pdr")  # A blend has one of these, whose anchors explain its predictions.
PROCESSES = ("tanimoto", "kernel")  # The first of these that a blend has is its fullest Gaussian process.
WIDE = 128  # With more columns than this, they are screened for all members but those of WHOLE_TABLE.
WHOLE_TABLE = frozenset({"linear", "broad-kernel"})
ON_FINGERPRINTS = frozenset({"molecule-pdr", "tanimoto"})


def choose_members(layout: Layout) -> dict[str, type[Member]]:
    """The members that suit a table."""
    names = ["pdr", "log-pdr", "dnnr", "linear", "kernel", "log-kernel"]
    if layout.n_packed:
        names = ["molecule-pdr", "tanimoto", "linear", "log-kernel"]
    if layout.width > WIDE or not layout.n_packed:
        names.append("broad-kernel")
    return {name: MEMBERS[name] for name in names}
