"""The notice for a ``--target`` that is given more than once, of which the parser keeps only the last."""

from collections.abc import Sequence
from itertools import pairwise

from pdl_core.data.spec import listed, settle
from pdl_core.phrases import listing
from pdl_flows.terminal import notice

_FLAG = "--target"


def tell_of_second_target(arguments: Sequence[str]) -> None:
    words = [
        part
        for word in arguments
        for part in (word.split("=", 1) if word.startswith(f"{_FLAG}=") else [word])
    ]
    targets = [value for flag, value in pairwise(words) if flag == _FLAG]
    if others := [target for target in dict.fromkeys(targets) if target != targets[-1]]:
        names = listing(map(repr, others))
        notice(
            f"{_FLAG} is given {len(targets)} times, and only the last counts: {targets[-1]!r} is predicted, with "
            f"{names} among the features. For a model without {names}, {settle(listed('drop', *others))}."
        )
