"""Turns an expression for one row into the ops that give it for all rows at once.

It knows no shapes, so it offers a few ways, and the judge finds out which is right.
"""

import ast
import copy
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from tfmagic.model.parsing import parse_quietly

READ_A_VALUE = ("float", "int", "numpy", "item", "range", "predict")
_NOT_LIFTED = ("transpose", "shape", "size", "len", *READ_A_VALUE)
_REDUCTIONS = ("norm", "sum", "mean", "std", "var")
_BUILTINS = {"max": "maximum", "min": "minimum"}
# For each, the positions of its axes.
_AXES = {
    "moveaxis": (1, 2),
    "concat": (1,),
    "stack": (1,),
    "expand_dims": (1,),
    "argmax": (1,),
    "argmin": (1,),
}


class CannotLift(Exception):
    """The code means something else for a batch."""


class Way(NamedTuple):
    tf: str
    """The notebook's name for the library whose `where` and `gather` are used."""
    keeps_dims: bool = False
    """Whether one number of a row is kept as a column, so that it broadcasts against that row."""


def expression(text: str, **parts: ast.AST) -> ast.expr:
    """`text`, with each of `parts` in the place of its name."""
    return substituted(parse_quietly(text, "eval").body, parts)


def substituted(node: ast.expr, values: Mapping[str, ast.AST]) -> ast.expr:
    class Substitution(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.AST:
            return copy.deepcopy(values.get(name.id, name))

    result: ast.expr = Substitution().visit(copy.deepcopy(node))
    return result


def last_name(node: ast.AST) -> str:
    called = getattr(node, "func", None)
    return getattr(called, "attr", None) or getattr(called, "id", "")


class Lifter(ast.NodeTransformer):
    """`rows` has the batch for each name that holds a row; `counter` picks rows below `end`."""

    def __init__(
        self, way: Way, rows: Mapping[str, ast.expr], counter: str = "", end: ast.expr | None = None
    ) -> None:
        self._way, self.rows, self._counter, self._end = way, dict(rows), counter, end
        self._whole: ast.AST | None = None

    def varies(self, node: ast.AST) -> bool:
        return any(
            isinstance(each, ast.Name) and (each.id in self.rows or each.id == self._counter)
            for each in ast.walk(node)
        )

    def lift(self, node: ast.expr, *, is_the_result: bool = True) -> ast.expr:
        """Raises CannotLift."""
        node = copy.deepcopy(node)
        self._whole = node if is_the_result else None
        return cast(ast.expr, self.visit(node))

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Lambda | ast.comprehension) and self.varies(node):
            raise CannotLift
        return super().visit(node) if self.varies(node) else node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id == self._counter:
            raise CannotLift
        return copy.deepcopy(self.rows[node.id])

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr in ("shape", "T"):
            raise CannotLift
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        test, yes, no = map(self.visit, (node.test, node.body, node.orelse))
        return expression(f"{self._way.tf}.where(TEST, YES, NO)", TEST=test, YES=yes, NO=no)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        first, *others = map(self.visit, node.values)
        for other in others:
            first = expression("A & B" if isinstance(node.op, ast.And) else "A | B", A=first, B=other)
        return first

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        keeps = self._way.keeps_dims and node is not self._whole
        owner: Any = node.value
        picks = _picks(node)
        while isinstance(owner, ast.Subscript) and ast.Slice not in map(type, _picks(owner)):
            owner, picks = owner.value, [*_picks(owner), *picks]
        at = next(
            (index for index, pick in enumerate(picks) if getattr(pick, "id", None) == self._counter), None
        )
        if at is not None and not self.varies(owner) and sum(map(self.varies, picks)) == 1:
            return self._all_that_the_counter_picks(owner, picks, at, keeps=keeps)
        if not self.varies(node.value) and not isinstance(node.slice, ast.Tuple | ast.Slice):
            return expression(
                f"{self._way.tf}.gather(TABLE, AT)", TABLE=node.value, AT=self.visit(node.slice)
            )
        if self.varies(node.slice):
            raise CannotLift
        if isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str):
            return self.generic_visit(node)
        return _subscript(self.visit(node.value), [ast.Slice(), *_picks(node)], keeps=keeps)

    def _all_that_the_counter_picks(
        self, owner: ast.expr, picks: list[ast.expr], at: int, *, keeps: bool
    ) -> ast.expr:
        lengths = (f"{ast.unparse(owner)}.shape[{at}]", f"{self._way.tf}.shape({ast.unparse(owner)})[{at}]")
        is_all = self._end is None or ast.unparse(self._end) in (
            *lengths,
            *[f"len({ast.unparse(owner)})"] * (not at),
        )
        axis = sum(isinstance(pick, ast.Slice) for pick in picks[:at])
        picked = _subscript(
            owner,
            [*picks[:at], ast.Slice(upper=None if is_all else self._end), *picks[at + 1 :]],
            keeps=keeps and at + 1 < len(picks),
        )
        return moved(self._way, picked, axis, 0)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name, keeps = last_name(node), self._way.keeps_dims and node is not self._whole
        if name in _NOT_LIFTED:
            raise CannotLift
        if (
            name == "cond"
            and len(node.args) == 3
            and all(isinstance(each, ast.Lambda) for each in node.args[1:])
        ):
            return self.visit(ast.IfExp(node.args[0], node.args[1].body, node.args[2].body))  # type: ignore[attr-defined]
        if name == "parse_single_example" and isinstance(node.func, ast.Attribute):
            node.func.attr = "parse_example"
        given = len(node.args) + (isinstance(node.func, ast.Attribute) and self.varies(node.func))
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and name in _BUILTINS and len(node.args) == 2:
            node.func = expression(f"{self._way.tf}.{_BUILTINS[name]}")
        is_reduction = name.startswith("reduce_") or (
            name in _REDUCTIONS and isinstance(node.func, ast.Attribute)
        )
        axes = [node.args[at] for at in _AXES.get(name, (1,) * is_reduction) if at < len(node.args)]
        axes += [word.value for word in node.keywords if word.arg == "axis"]
        for axis in (each for given_axis in axes for each in getattr(given_axis, "elts", [given_axis])):
            if isinstance(axis, ast.Constant) and isinstance(axis.value, int):
                axis.value += 1
        if given == 1 and not axes and (is_reduction or name in _AXES):
            node.keywords.append(ast.keyword("axis", expression("-1" if is_reduction else "1")))
            node.keywords += [ast.keyword("keepdims", ast.Constant(True))] * (keeps and is_reduction)
        if name == "reshape" and len(node.args) == 2 and isinstance(node.args[1], ast.List | ast.Tuple):
            node.args[1].elts.insert(0, expression("-1"))
        return node


def moved(way: Way, tensor: ast.expr, source: int, target: int) -> ast.expr:
    text = f"{way.tf}.experimental.numpy.moveaxis(TENSOR, {source}, {target})"
    return tensor if source == target else expression(text, TENSOR=tensor)


def _picks(node: ast.Subscript) -> list[ast.expr]:
    return list(node.slice.elts) if isinstance(node.slice, ast.Tuple) else [node.slice]


def _subscript(owner: ast.AST, picks: list[ast.expr], *, keeps: bool) -> ast.expr:
    if keeps and not isinstance(picks[-1], ast.Slice):
        picks = [*picks, ast.Constant(None)]
    while picks and ast.unparse(picks[-1]) in (":", "..."):
        picks = picks[:-1]
    assert isinstance(owner, ast.expr)
    return (
        ast.Subscript(owner, ast.Tuple(picks, ast.Load()) if picks[1:] else picks[0], ast.Load())
        if picks
        else owner
    )


def lifted_function(way: Way, function: ast.FunctionDef) -> ast.FunctionDef:
    """For one whose body is assignments and a `return`, and whose parameters are all rows."""
    function = copy.deepcopy(function)
    lifter = Lifter(way, {each.arg: expression(each.arg) for each in function.args.args})
    for line in function.body:
        if isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant):
            continue
        if not isinstance(line, ast.Assign | ast.Return) or line.value is None:
            raise CannotLift
        if lifter.varies(line.value):
            line.value = lifter.lift(line.value, is_the_result=isinstance(line, ast.Return))
            names = (each for target in getattr(line, "targets", ()) for each in ast.walk(target))
            lifter.rows |= {each.id: expression(each.id) for each in names if isinstance(each, ast.Name)}
    return function
