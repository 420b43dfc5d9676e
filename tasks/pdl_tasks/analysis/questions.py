"""The pairs of arms that a report is asked about: those declared, or else those that the methods imply."""

from collections.abc import Sequence

from pdl_core.evaluation.methods import method_table
from pdl_core.stats.settings import arms_named
from pdl_tasks.analysis.compare import Pair, pooled
from pdl_tasks.analysis.grid import WEIGHTED_ROLES, Arm, Grid, Role


def find_questions(grid: Grid) -> list[Pair]:
    """The pairs to test; empty if none is declared or implied. The grid's arms are in rank order.

    Without ``compare``, the user's own methods or else the weightings are in question. Without ``against``,
    the references are ``pdr-full`` and then ``pdr``; or ``pdr-local``, for its own weightings. Where that leaves
    one side empty and the other is declared, every other arm takes that side.
    """
    settings = grid.settings
    own = [arm for arm in grid.arms if arm not in grid.published]

    def named(name: str) -> list[Arm]:
        return arms_named(name, own) or arms_named(name, grid.arms)

    def with_role(*roles: Role) -> list[Arm]:
        return [arm for arm in own if grid.role(arm.method) in roles]

    def by_method(arms: list[Arm]) -> list[list[Arm]]:
        return [arms_named(method, arms) for method in dict.fromkeys(arm.method for arm in arms)]

    def others(declared: list[Arm]) -> list[list[Arm]]:
        """Every arm. Where a method is declared, the other methods of its models are each taken together."""
        models = {arm.model for arm in declared if arm.method in (*settings.compare, settings.against)}
        together = [arm for arm in own if arm.model in models]
        sides = (arms_named(arm.method, together) if arm in together else [arm] for arm in grid.arms)
        return list(map(list, dict.fromkeys(map(tuple, sides))))

    built_in = method_table()
    challengers = [[named(name) for name in settings.compare]]
    if not settings.compare:
        is_users = {name: method.own for name, method in grid.methods.items()}
        users = [arm for arm in own if arm.method not in built_in or is_users.get(arm.method)]
        challengers = [by_method(users), by_method(with_role(*WEIGHTED_ROLES, Role.WEIGHTED_LOCAL))]
        challengers += [others(named(settings.against))] if settings.against else []

    def references(arms: list[Arm]) -> list[list[Arm]]:
        if settings.against:
            return [named(settings.against)]
        if set(arms) <= set(with_role(Role.WEIGHTED_LOCAL)) and with_role(Role.LOCAL):
            return [with_role(Role.LOCAL)]
        return [with_role(Role.PDR_FULL), with_role(Role.PDR)]

    attempts = [[(a, b) for a in sides for b in references(a)] for sides in challengers]
    if settings.compare and not settings.against:
        attempts.append([(a, b) for a in challengers[0] for b in others(a)])
    for attempt in attempts:
        pairs: dict[frozenset[Arm], Pair] = {}
        for a, b in attempt:
            is_asked = (settings.compare and settings.against) or set(a).isdisjoint(b)
            for pair in _pairs(grid, a, b) if is_asked else []:
                pairs.setdefault(frozenset(pair), pair)
        if pairs:
            return list(pairs.values())
    return []


def _pairs(grid: Grid, challengers: Sequence[Arm], references: Sequence[Arm]) -> list[Pair]:
    """Like against like, as one question, where the two sides share models or methods; else every pair."""
    pairs = [(a, b) for b in references for a in challengers if a != b and grid.meet(a, b)]
    alike = [(a, b) for a, b in pairs if a.model == b.model or a.method == b.method]
    if not grid.published.isdisjoint([*challengers, *references]):
        return alike or pairs
    return pooled(alike) or pairs
