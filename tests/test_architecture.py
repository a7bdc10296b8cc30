"""The imports inside each package form a shallow graph with no cycle. `lint-imports` checks the order of packages."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import robustid

ROOT = Path(robustid.__file__).parent
PACKAGES = sorted(path.parent.relative_to(ROOT) for path in ROOT.glob("*/**/__init__.py"))
MAX_LEVELS = 6


def list_imports(path):
    """Dotted names, including those imported inside functions or for type checking."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def build_import_graph(package):
    """Map each module or subpackage of `package` to the siblings that it imports."""
    prefix, graph = ".".join(["robustid", *package.parts, ""]), {}
    for path in (ROOT / package).rglob("*.py"):
        child = path.relative_to(ROOT / package).parts[0].removesuffix(".py")
        siblings = {name.removeprefix(prefix).split(".")[0] for name in list_imports(path) if name.startswith(prefix)}
        graph[child] = graph.get(child, set()) | (siblings - {child})
    return graph


@pytest.mark.parametrize("package", PACKAGES, ids=str)
def test_package_has_no_cycle_and_few_import_levels(package):
    graph, chains = build_import_graph(package), {}
    for name in TopologicalSorter(graph).static_order():  # raises CycleError
        chains[name] = [name, *max((chains[imported] for imported in graph[name]), key=len, default=[])]
    longest = max(chains.values(), key=len)
    assert len(longest) <= MAX_LEVELS, " -> ".join(longest)
