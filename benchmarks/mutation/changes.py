"""The mechanical changes. Each takes an expression and its parent, and yields replacements."""

import ast
import copy
from collections.abc import Iterator

Replacements = Iterator[ast.expr]

_COMPARISONS = {
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.In: (ast.NotIn,),
}
_OPERATORS = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mod,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.BitAnd: ast.BitOr,
    ast.And: ast.Or,
    ast.Or: ast.And,
}
_FUNCTIONS = {
    "maximum": "minimum",
    "minimum": "maximum",
    "max": "min",
    "argmax": "argmin",
    "floor": "ceil",
    "rint": "floor",
    "zeros": "ones",
    "zeros_like": "ones_like",
}
_NAIVE = {
    "expm1": "xp.exp({}) - 1",
    "log1p": "xp.log(1 + {})",
    "erfc": "1 - special(xp).erf({})",
    "hypot": "xp.sqrt({} ** 2 + {} ** 2)",
}


def _but(node: ast.expr, **fields: object) -> ast.expr:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _called(node: ast.AST) -> str:
    """The name of the function or method that a node calls."""
    function = getattr(node, "func", None)
    return getattr(function, "attr", None) or getattr(function, "id", "")


def _integer(node: ast.AST) -> int | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return None if (value := _integer(node.operand)) is None else -value
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def _is_an_end(node: ast.expr, parent: ast.AST) -> bool:
    is_a_range = _called(parent) in ("arange", "range", "slice")
    return is_a_range and node is parent.args[:2][-1] and not isinstance(node, ast.Constant)


def off_by_one(node: ast.expr, parent: ast.AST) -> Replacements:
    if (value := _integer(node)) is not None:
        # To `reshape`, every negative size means the same.
        if _integer(parent) is None and not (value < 0 and _called(parent) == "reshape"):
            yield from (ast.parse(str(value + step), mode="eval").body for step in (-1, 1))
    elif _is_an_end(node, parent):
        yield ast.BinOp(node, ast.Sub(), ast.Constant(1))


def swapped_axes(node: ast.expr, parent: ast.AST) -> Replacements:
    name = _called(node)
    if isinstance(node, ast.Attribute) and node.attr == "T":
        yield node.value
    elif name == "swapaxes":
        yield node.func.value
    elif name in ("moveaxis", "transpose", "reshape"):
        args = node.args
        for at in range(name == "moveaxis", len(args) - 1):
            yield _but(node, args=[*args[:at], args[at + 1], args[at], *args[at + 2 :]])


def dropped_cast(node: ast.expr, parent: ast.AST) -> Replacements:
    if _called(node) == "astype":
        yield node.func.value
    elif _called(node) == "widened":
        yield node.args[0]
    elif isinstance(parent, ast.FunctionDef) and getattr(node, "id", "") == "computes":
        yield ast.Name("moves", ast.Load())  # the kernel then works in the storage dtype


def flipped_comparison(node: ast.expr, parent: ast.AST) -> Replacements:
    if isinstance(node, ast.Compare):
        for other in _COMPARISONS.get(type(node.ops[0]), ()):
            yield _but(node, ops=[other(), *node.ops[1:]])


def swapped_operator(node: ast.expr, parent: ast.AST) -> Replacements:
    if isinstance(node, ast.BinOp | ast.BoolOp) and type(node.op) in _OPERATORS:
        yield _but(node, op=_OPERATORS[type(node.op)]())
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        if _integer(node) is None:
            yield node.operand
    elif _called(node) in _FUNCTIONS and isinstance(node.func, ast.Attribute):
        yield _but(node, func=_but(node.func, attr=_FUNCTIONS[node.func.attr]))


def dropped_branch(node: ast.expr, parent: ast.AST) -> Replacements:
    if isinstance(node, ast.IfExp):
        yield from (node.body, node.orelse)
    elif _called(node) == "where" and len(node.args) == 3:
        yield from (arg for arg in node.args[1:] if not isinstance(arg, ast.Constant))
    elif _called(node) in ("clip", "maximum", "minimum", "max") and len(node.args) > 1:
        yield node.args[0]


def dropped_term(node: ast.expr, parent: ast.AST) -> Replacements:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub | ast.BitAnd):
        yield from (x for x in (node.left, node.right) if _integer(x) is None)


def lost_precision(node: ast.expr, parent: ast.AST) -> Replacements:
    if isinstance(node, ast.Constant) and type(node.value) is float and node.value:
        yield ast.Constant(node.value * (1 + 2**-14))
    elif _called(node) in _NAIVE:
        arguments = (f"({ast.unparse(argument)})" for argument in node.args)
        yield ast.parse(_NAIVE[_called(node)].format(*arguments), mode="eval").body


CHANGES = (
    *(off_by_one, swapped_axes, dropped_cast, flipped_comparison, swapped_operator),
    *(dropped_branch, dropped_term, lost_precision),
)
