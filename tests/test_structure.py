"""The shape of the four packages."""

import ast
import graphlib
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import grimp

PACKAGES = ("pdl_core", "pdl_conf", "pdl_tasks", "pdl_flows")


def test_no_modules_import_each_other_in_a_cycle():
    """Imports inside functions and under ``TYPE_CHECKING`` count too."""
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)  # or CycleError


def test_no_two_classes_have_one_name():
    files = defaultdict(list)
    for package in PACKAGES:
        for path in Path(find_spec(package).origin).parent.rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ClassDef):
                    files[node.name].append(str(path))
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
