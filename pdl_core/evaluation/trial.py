"""Trying users' weightings on a toy table, before any model is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pdl_core.errors import InputError
from pdl_core.evaluation.methods import Method
from pdl_core.evaluation.results import FoldResult
from pdl_core.evaluation.scoring import Announce, unannounced
from pdl_core.pairwise.weights import try_weighting
from pdl_core.user_code.snapshot import UserCode


@dataclass(frozen=True)
class TrialTask:
    """Runs users' code, which may hang or crash, so it belongs in a child process as a fold does."""

    methods: Sequence[Method]
    code: UserCode = field(default_factory=UserCode)

    def evaluate(self, n_features: int, announce: Announce = unannounced) -> FoldResult:
        """The result holds only the methods that cannot work, each with its reason."""
        self.code.activate()
        result = FoldResult({})
        for method in self.methods:
            if function := method.function:
                announce(method.name)
                try:
                    validation = method.cross_fitted or not method.full
                    try_weighting(function, method.params, validation=validation, n_features=n_features)
                except InputError as error:
                    result.record_failure([method.name], error)
                announce(None)
        return result
