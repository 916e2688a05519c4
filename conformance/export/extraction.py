"""Copies out the source of a built-in kernel, with only what it uses of opconform."""

import ast
import builtins
import copy
import inspect
import sys
from enum import Enum
from functools import cache, cached_property, partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from opconform.conformance.export.literals import Unwritable, library_path, literal

_INSTANCE = """def instance(kind, fields):
    made = object.__new__(kind)
    vars(made).update(fields)
    return made"""


def _is_ours(thing: object) -> bool:
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    return isinstance(name, str) and name.partition(".")[0] == "opconform"


def _has_our_code(function: object) -> bool:
    """A wrapper takes the name and the module of what it wraps, but keeps its own globals."""
    return isinstance(function, FunctionType) and _is_ours(
        sys.modules[function.__globals__["__name__"]]
    )


@cache
def _tree(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(sys.modules[module]))


def _node_of(code: CodeType, module: str) -> ast.FunctionDef | ast.Lambda:
    """The innermost definition that starts on the code's first line and holds all of it."""
    places = [(line, at) for line, _, at, end in code.co_positions() if line and at and end]
    found = [
        node
        for node in ast.walk(_tree(module))
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == code.co_name
        and min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))
        == code.co_firstlineno
    ]
    if len(found) > 1:
        found = [
            node
            for node in found
            if all(
                (node.lineno, node.col_offset) <= at < (node.end_lineno, node.end_col_offset)
                for at in places
            )
        ]
    return copy.deepcopy(found[-1])


def _outer_names(code: CodeType) -> set[str]:
    """Names that the code, or code inside it, may take from its module."""
    inner = (_outer_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


class Extraction:
    """`expression(x)` gives source for `x`, and adds what that needs to `imports` and `lines`."""

    def __init__(self, taken: set[str]) -> None:
        self.imports: set[str] = set()
        self.lines: list[str] = []
        self._taken = {*taken, "instance"}
        self._names: dict[object, tuple[str, object]] = {}  # each object is kept, for its id

    def expression(self, thing: Any) -> str:
        if id(thing) in self._names:
            return self._names[id(thing)][0]
        if isinstance(thing, partial):
            self.imports.add("import functools")
            given = [*map(self.expression, (thing.func, *thing.args))]
            given += [f"{name}={self.expression(x)}" for name, x in thing.keywords.items()]
            return f"functools.partial({', '.join(given)})"
        if isinstance(thing, MethodType) and _is_ours(thing):
            return f"{self.expression(thing.__self__)}.{thing.__name__}"
        if _is_ours(thing) and not isinstance(thing, ModuleType):
            return self._of_ours(thing)
        if isinstance(thing, PurePath):
            self.imports.add("import pathlib")
            return f"pathlib.Path({str(thing)!r})"
        if (written := literal(thing, self.expression)) is not None:
            return written
        module, path = library_path(thing)
        self.imports.add(f"import {module}")
        self._taken.add(module.partition(".")[0])
        return path

    def _of_ours(self, thing: Any) -> str:
        if isinstance(thing, type):
            return self._class(thing)
        if isinstance(function := inspect.unwrap(thing, stop=_has_our_code), FunctionType):
            return self._function(thing, function)
        if isinstance(thing, Enum):
            return f"{self.expression(type(thing))}.{thing.name}"
        if not hasattr(thing, "__dict__"):
            raise Unwritable(thing)
        if _INSTANCE not in self.lines:
            self.lines.append(_INSTANCE)
        fields = {  # what it has cached may lead back to it
            name: value
            for name, value in vars(thing).items()
            if not isinstance(getattr(type(thing), name, None), cached_property)
        }
        made = f"instance({self.expression(type(thing))}, {self.expression(fields)})"
        label = getattr(thing, "name", type(thing).__name__)
        if id(thing) in self._names:  # writing its class has written it too
            return self._names[id(thing)][0]
        name = self._name(id(thing), thing, f"the_{label}".lower())
        self.lines.append(f"{name} = {made}")
        return name

    def _name(self, key: object, thing: object, wanted: str) -> str:
        name = wanted = wanted if wanted.isidentifier() else "step"
        count = 1
        while name in self._taken or hasattr(builtins, name):
            name = f"{wanted}_{(count := count + 1)}"
        self._taken.add(name)
        self._names[key] = name, thing
        return name

    def _function(self, thing: object, function: FunctionType) -> str:
        name = self._name(id(thing), thing, function.__name__)
        module = function.__globals__["__name__"]
        node = _node_of(function.__code__, module)
        if isinstance(node, ast.FunctionDef):
            node.name = name
            if thing is function:
                node.decorator_list = []  # they only registered it
        node.args.defaults = [self._parsed(x) for x in function.__defaults__ or ()]
        keyword_defaults = function.__kwdefaults__ or {}
        node.args.kw_defaults = [
            self._parsed(keyword_defaults[x.arg]) if x.arg in keyword_defaults else None
            for x in node.args.kwonlyargs
        ]
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        enclosed = {variable: cell.cell_contents for variable, cell in cells}
        source = self._resolved(node, module, enclosed)
        self.lines.append(f"{name} = {source}" if isinstance(node, ast.Lambda) else source)
        return name

    def _parsed(self, thing: object) -> ast.expr:
        return ast.Name(self.expression(thing))  # unparsed as it stands

    def _class(self, kind: type) -> str:
        name = self._name(id(kind), kind, kind.__name__)
        nodes = (x for x in _tree(kind.__module__).body if isinstance(x, ast.ClassDef))
        node = copy.deepcopy(next(x for x in nodes if x.name == kind.__name__))
        node.name = name
        # Its methods may use instances of it, so it comes before what only they need.
        outline = copy.deepcopy(node)
        for method in (x for x in outline.body if isinstance(x, ast.FunctionDef)):
            method.body = [ast.Pass()]
        self._resolved(outline, kind.__module__, {})
        place = len(self.lines)
        self.lines.append("")
        self.lines[place] = self._resolved(node, kind.__module__, {})
        return name

    def _resolved(self, node: Any, module: str, enclosed: dict[str, Any]) -> str:
        """The source of `node`, in which each outer name is one that the script defines."""
        for part in ast.walk(node):
            if isinstance(part, ast.arg):
                part.annotation = None
            elif isinstance(part, ast.FunctionDef):
                part.returns = None
            elif isinstance(part, ast.AnnAssign):
                part.annotation = ast.Name("object")
        used = _outer_names(compile(ast.unparse(node), "", "exec"))
        outer = {**vars(sys.modules[module]), **enclosed}
        for part in list(ast.walk(node)):
            base = getattr(part, "value", None)
            if isinstance(part, ast.Attribute) and isinstance(base, ast.Name) and base.id in used:
                home = outer.get(base.id)
                if isinstance(home, ModuleType) and _is_ours(home):
                    name = self._variable(part.attr, getattr(home, part.attr), home.__name__)
                    part.__class__, part.id, base.id = ast.Name, name, ""  # type: ignore[assignment,attr-defined]
            elif isinstance(part, ast.Name) and part.id in used and part.id in outer:
                is_field = isinstance(node, ast.ClassDef) and not isinstance(part.ctx, ast.Load)
                part.id = part.id if is_field else self._variable(part.id, outer[part.id], module)
        return ast.unparse(node)

    def _variable(self, name: str, value: Any, module: str) -> str:
        if (key := (name, id(value))) in self._names:
            return self._names[key][0]
        if value is np:
            return "np"
        try:
            source = self.expression(value)
        except Unwritable:
            source = self._assignment(name, value)
        if source.isidentifier() or (len(source) < 40 and callable(value) and "(" not in source):
            return source
        self.lines.append(f"{self._name(key, value, name)} = {source}")
        return self._names[key][0]

    def _assignment(self, name: str, value: object) -> str:
        """For an object that cannot be written out: the expression that made it."""
        for module in list(sys.modules.values()):
            if (
                isinstance(module, ModuleType)
                and _is_ours(module)
                and vars(module).get(name) is value
            ):
                for node in _tree(module.__name__).body:
                    targets = getattr(node, "targets", [getattr(node, "target", None)])
                    if any(getattr(target, "id", None) == name for target in targets):
                        made = copy.deepcopy(getattr(node, "value", None))
                        return self._resolved(made, module.__name__, {})
        raise Unwritable(value)
