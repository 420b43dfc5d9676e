"""The top-level statements that a function or class depends on, in its module and in the user's others.

A statement counts if its name is used, if it does more than bind a name, or if what it runs on import may
change something that counts. Looking names up at run time makes the whole module count. Where the source
leaves a doubt, a statement counts: a needless recomputation is better than a stale score.

The source does not show files, environment variables, modules whose names are computed, or the state of a
library. A call whose result is assigned is taken to change that state only if its name says so, as ``seed`` does.
"""

import ast
import hashlib
import json
import re
import symtable
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from pdl_core.user_code.modules import Module, imported_by_call, with_parents

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SEES_EVERYTHING = {"globals", "locals", "vars", "eval", "exec"}
_LOOKUP_ATTRIBUTES = {"__dict__", "__globals__", "__subclasses__", "f_globals", "modules", "getmodule"}
_SETTER = re.compile(r"set.+|delattr|.*seed")

Chain = tuple[str, ...]
"""A dotted name."""


@dataclass(eq=False)
class _Statement:
    module: Module
    node: ast.stmt
    position: int


@dataclass
class _Outline:
    """A module's statements: those that only bind names, by name, and those that may do anything."""

    statements: list[_Statement] = field(default_factory=list)
    bindings: dict[str, list[_Statement]] = field(default_factory=lambda: defaultdict(list))
    effects: list[_Statement] = field(default_factory=list)


class Dependencies:
    """Answers for one snapshot of the modules."""

    def __init__(self, locate: Callable[[str], Module | None]) -> None:
        self.locate = locate
        self._outlines: dict[str, _Outline] = {}

    def fingerprint(self, name: str) -> str | None:
        """A hash of what the dotted ``name`` depends on. Comments, layout and paths do not count."""
        walk = _Walk(self)
        walk.follow(tuple(name.split(".")))
        while registrations := [s for s in walk.unreached() if self._may_register(s, walk.reached)]:
            for statement in registrations:
                walk.include(statement)
        if not walk.reached:
            return None
        in_order = sorted(walk.reached, key=lambda s: (s.module.name, s.position))
        texts = [(s.module.name, ast.unparse(s.node)) for s in in_order]
        return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:24]

    def outline(self, module: Module) -> _Outline:
        if module.name not in self._outlines:
            outline = self._outlines[module.name] = _Outline()
            for position, node in enumerate(_top_level(module.parse())):
                outline.statements.append(statement := _Statement(module, node, position))
                names = _bound_names(node)
                for name in names:
                    outline.bindings[name].append(statement)
                if not names:
                    outline.effects.append(statement)
        return self._outlines[module.name]

    def _may_register(self, statement: _Statement, reached: set[_Statement]) -> bool:
        """Whether what it runs on import can change a statement in ``reached``, or a library."""
        run = list(_run_on_import(statement.node))
        walk = _Walk(self, effects=False)
        for chain in (chain for expression in run for chain in _chains(expression)):
            walk.use(statement.module, chain)
        writes = any(map(_writes_outside, [*run, *(called.node for called in walk.reached)]))
        return writes or any(_is_mutable(shared.node) for shared in walk.reached & reached)


class _Walk:
    def __init__(self, dependencies: Dependencies, effects: bool = True) -> None:
        self._dependencies, self._effects = dependencies, effects
        self.reached: set[_Statement] = set()
        self._entered: dict[str, _Outline] = {}
        self._used: set[tuple[str, Chain]] = set()

    def unreached(self) -> list[_Statement]:
        return [s for outline in self._entered.values() for s in outline.statements if s not in self.reached]

    def follow(self, chain: Chain) -> None:
        """Reach an absolute dotted name, through each package on the way."""
        for depth, name in enumerate(with_parents(".".join(chain)), 1):
            if (module := self._enter(name)) is None:
                return
            self.use(module, chain[depth:])

    def use(self, module: Module, chain: Chain) -> None:
        """Reach a dotted name of ``module``; an empty one stands for all that it has."""
        if (module.name, chain) in self._used:
            return
        self._used.add((module.name, chain))
        outline = self._dependencies.outline(module)
        if not chain or chain[0] in _SEES_EVERYTHING:
            for statement in outline.statements:
                self.include(statement)
            return
        for statement in [*outline.bindings.get(chain[0], ()), *outline.bindings.get("__getattr__", ())]:
            if _is_import(statement.node):
                self.reached.add(statement)
                for _, target in _imports(module, statement.node):
                    self.follow(target + chain[1:])
            else:
                self.include(statement)

    def include(self, statement: _Statement) -> None:
        if statement in self.reached and not _is_import(statement.node):
            return
        self.reached.add(statement)
        module, node = statement.module, statement.node
        chains, outer = set(_chains(node)), _global_names(node)
        if any(part.attr in _LOOKUP_ATTRIBUTES for part in _attributes(node)):
            self.use(module, ())
        for chain in chains:
            if chain[0] in outer:
                self.use(module, chain)
        for name, target in _imports(module, node):
            uses = [chain[1:] for chain in chains if chain[0] == name]
            # Outside a function, the name may be used anywhere in the module.
            for rest in uses if name and isinstance(node, _DEFINITIONS) else [()]:
                self.follow(target + rest)
        for imported in module.imported(node):
            self._enter(imported)

    def _enter(self, name: str) -> Module | None:
        """What importing the module runs."""
        module = self._dependencies.locate(name)
        if module and name not in self._entered and self._effects:
            outline = self._entered[name] = self._dependencies.outline(module)
            for statement in outline.effects:
                self.include(statement)
            for statement in outline.statements:
                if _is_import(statement.node):
                    for imported in module.imported(statement.node):
                        self._enter(imported)
        return module


def _top_level(tree: ast.Module) -> Iterator[ast.stmt]:
    """Without what an import does not run, and with a statement for each imported name."""
    for node in tree.body:
        if isinstance(node, ast.Import):
            yield from (ast.Import([alias]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (ast.ImportFrom(node.module, [alias], node.level) for alias in node.names)
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            yield from node.orelse
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield node


def _is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _bound_names(node: ast.stmt) -> list[str]:
    """None, if it may do more than bind names."""
    if isinstance(node, _DEFINITIONS):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [(alias.asname or alias.name).split(".")[0] for alias in node.names if alias.name != "*"]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        targets = [*targets, *(part.target for part in ast.walk(node) if isinstance(part, ast.NamedExpr))]
        parts = [part for target in targets for part in ast.walk(target)]
        if not any(isinstance(part, ast.Attribute | ast.Subscript) for part in parts):
            return [part.id for part in parts if isinstance(part, ast.Name)]
    return []


def _run_on_import(node: ast.AST) -> Iterator[ast.AST]:
    """Its decorators, bases, calls and stores into objects, but for those in the bodies of functions."""
    yield from (
        part for field in ("decorator_list", "bases", "keywords") for part in getattr(node, field, ())
    )
    if isinstance(node, ast.Call) or (isinstance(node, ast.Attribute | ast.Subscript) and _is_stored(node)):
        yield node
    is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    for child in ast.iter_child_nodes(node):
        if not (is_function and isinstance(child, ast.stmt)):
            yield from _run_on_import(child)


def _is_stored(node: ast.Attribute | ast.Subscript) -> bool:
    return not isinstance(node.ctx, ast.Load)


def _attributes(tree: ast.AST) -> Iterator[ast.Attribute]:
    """Those of anything but ``self``."""
    attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    return (node for node in attributes if getattr(node.value, "id", None) != "self")


def _writes_outside(tree: ast.AST) -> bool:
    """Whether it rebinds a global name, sets an attribute, or calls a function such as ``seed`` or ``setattr``."""
    called = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
    return (
        any(isinstance(node, ast.Global) for node in ast.walk(tree))
        or any(map(_is_stored, _attributes(tree)))
        or any(_SETTER.fullmatch(getattr(one, "attr", getattr(one, "id", ""))) for one in called)
    )


def _is_mutable(node: ast.stmt) -> bool:
    """Whether it holds anything but plain constants, or a decorator such as ``singledispatch`` made it."""
    values: list[ast.expr | None] = []
    if isinstance(node, ast.ClassDef):
        return any(map(_is_mutable, node.body))
    if isinstance(node, ast.Assign | ast.AnnAssign):
        values = [node.value]
    elif isinstance(node, ast.FunctionDef):
        values = [*node.args.defaults, *node.args.kw_defaults]
    decorators = " ".join(map(ast.unparse, getattr(node, "decorator_list", ())))
    constants = (isinstance(getattr(value, "operand", value), ast.Constant | None) for value in values)
    return not all(constants) or "dispatch" in decorators


def _imports(module: Module, tree: ast.AST) -> Iterator[tuple[str, Chain]]:
    """Each name that an import in ``tree`` binds, and the absolute name that it stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                parts = tuple(alias.name.split("."))
                yield (alias.asname, parts) if alias.asname else (parts[0], parts[:1])
        elif isinstance(node, ast.ImportFrom):
            base = tuple(module.absolute(node).split("."))
            for alias in node.names:
                yield alias.asname or alias.name, base if alias.name == "*" else (*base, alias.name)
        elif name := imported_by_call(node):
            yield "", tuple(name.split("."))


def _chains(node: ast.AST) -> Iterator[Chain]:
    """Each dotted name in ``node``, at its full length."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id, *attributes
    for child in ast.iter_child_nodes(node):
        yield from _chains(child)


def _global_names(node: ast.stmt) -> set[str]:
    """The module's names that it may touch: not its functions' own variables."""
    names: set[str] = set()
    tables = [symtable.symtable(ast.unparse(node), "statement", "exec")]
    while tables:
        table = tables.pop()
        in_function = isinstance(table, symtable.Function)
        names |= {
            symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() or not in_function
        }
        tables += table.get_children()
    return names
