"""Lists the mutants of the portable kernels, and loads one."""

import ast
import importlib
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, ModuleType
from unittest import mock

import numpy as np

from benchmarks.mutation.changes import CHANGES
from opconform.backends import portable
from opconform.spec.catalogue import FAMILIES

FOLDER = Path(portable.__file__).parent
_IMPORT_MOVES = ast.parse(f"from {portable.__name__}.registry import moves").body


@dataclass(frozen=True)
class Mutant:
    name: str  # it has no line number, so it outlasts edits elsewhere
    change: str
    path: Path
    lines: range  # a kernel meets the change only if it executes one of these
    node: ast.expr
    parent: ast.AST
    replacement: ast.expr

    def code(self) -> CodeType:
        with _replaced(self.parent, self.node, self.replacement):
            module = _tree(self.path)
            if isinstance(self.parent, ast.FunctionDef):
                module = ast.Module([*_IMPORT_MOVES, *module.body], [])
            return compile(ast.fix_missing_locations(module), str(self.path), "exec")


def _replaced(parent: ast.AST, node: ast.expr, replacement: ast.expr) -> mock._patch:
    for field, value in ast.iter_fields(parent):
        if value is node:
            return mock.patch.object(parent, field, replacement)
        if isinstance(value, list) and node in value:
            return mock.patch.object(
                parent, field, [replacement if x is node else x for x in value]
            )
    raise LookupError(ast.unparse(node))


@cache
def _tree(path: Path) -> ast.Module:
    return ast.parse(path.read_text())


def _with_ancestors(node: ast.AST, *ancestors: ast.AST) -> Iterator[tuple[ast.AST, ...]]:
    """Each node under `node`, followed by its ancestors, the nearest first."""
    yield node, *ancestors
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in ("annotation", "returns"):
                yield from _with_ancestors(child, node, *ancestors)


def _scope(ancestors: list[ast.AST]) -> str | None:
    """The function that holds a node, or the operator whose lambda does. None outside kernels."""
    for each in ancestors:
        if isinstance(each, ast.FunctionDef):
            return None if each.name == "add_portable_kernels" else each.name
    if any(isinstance(each, ast.Lambda) for each in ancestors):
        return ancestors[-2].value.args[0].value
    return None


def _lines(ancestors: list[ast.AST]) -> range:
    holder = next(each for each in ancestors if isinstance(each, ast.stmt | ast.Lambda))
    first = holder.body[0] if isinstance(holder, ast.FunctionDef) else holder
    return range(first.lineno, holder.end_lineno + 1)


def _described(node: ast.expr, ancestors: list[ast.AST], replacement: ast.expr) -> str:
    """A bare number says too little, so it is shown in the expression around it."""
    if isinstance(getattr(node, "operand", node), ast.Constant):
        around = next(x for x in ancestors if not isinstance(x, ast.Tuple | ast.List | ast.Slice))
        if isinstance(around, ast.expr | ast.keyword):
            before = ast.unparse(around)
            with _replaced(ancestors[0], node, replacement):
                return f"{before} -> {ast.unparse(around)}"
    return f"{ast.unparse(node)} -> {ast.unparse(replacement)}"


def mutants_of(path: Path) -> Iterator[Mutant]:
    names = Counter()
    for node, *ancestors in [*_with_ancestors(_tree(path))]:
        if not isinstance(node, ast.expr) or (scope := _scope(ancestors)) is None:
            continue
        for change in CHANGES:
            for replacement in change(node, ancestors[0]):
                name = f"{path.stem}.{scope}: {_described(node, ancestors, replacement)}"
                names[name] += 1
                name += f" ({names[name]})" * (names[name] > 1)
                lines = _lines(ancestors)
                yield Mutant(name, change.__name__, path, lines, node, ancestors[0], replacement)


def all_mutants() -> list[Mutant]:
    return [mutant for path in sorted(FOLDER.glob("*.py")) for mutant in mutants_of(path)]


@dataclass
class _Importer:
    """Finds and loads the mutant's module, and leaves all others to Python."""

    mutant: Mutant

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        is_mutated = name == f"{portable.__name__}.{self.mutant.path.stem}"
        return ModuleSpec(name, self) if is_mutated else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(self.mutant.code(), vars(module))


def kernels_with(mutant: Mutant | None) -> dict[str, Callable]:
    """The kernels by operator, from a fresh import that leaves the real modules as they are."""
    importers = [_Importer(mutant)] if mutant else []
    with (
        mock.patch.dict(sys.modules),
        mock.patch.dict(vars(portable)),
        mock.patch.object(sys, "meta_path", importers + sys.meta_path),
    ):
        for name in [name for name in sys.modules if name.startswith(f"{portable.__name__}.")]:
            del sys.modules[name]
        for family in FAMILIES:
            importlib.import_module(f"{portable.__name__}.{family}")
        kernels = sys.modules[f"{portable.__name__}.registry"].KERNELS
    return {op: partial(kernel, np) for op, kernel in kernels.items()}
