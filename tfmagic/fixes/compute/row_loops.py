"""Takes a loop over rows apart: what it runs over, what it works out for each row, and where that goes."""

import ast
import copy
from typing import NamedTuple

from tfmagic.fixes.compute.lifting import (
    READ_A_VALUE,
    CannotLift,
    Lifter,
    Way,
    expression,
    last_name,
    moved,
    substituted,
)
from tfmagic.model.names import names_in

_TAKE_ALL = ("stack", "convert_to_tensor", "reduce_sum", "reduce_mean", "reduce_max", "reduce_min")
_LISTED, _SUMMED = "ALL", "NAME + {tf}.reduce_sum(ALL, axis=0)"


class Manner(NamedTuple):
    way: Way
    is_mapped: bool
    """Whether `tf.vectorized_map` is left to do the lifting."""
    is_global: bool
    """Whether the loop's names outlive it, so that none may come to hold something else."""


class _Collected(NamedTuple):
    name: str
    ending: str
    """What the name holds after the loop, from `ALL` the results."""
    result: ast.expr


def without_loop(block: list[ast.stmt], at: int, manner: Manner) -> list[list[ast.stmt]]:
    """What takes the place of each statement, once the loop at `at` is gone. Raises CannotLift."""
    loop = block[at]
    if not isinstance(loop, ast.For) or loop.orelse:
        raise CannotLift
    *lines, last = _without_inner_loops(loop.body, manner)
    name, ending, result = _collected(last, ast.unparse(loop.target))
    assignments = list(map(_assignment, lines))
    if name in _reads(result, *lines) or _carries_over(assignments):
        raise CannotLift
    kept, everything = _for_all_rows(loop, assignments, result, manner)
    new = [[statement] for statement in block]
    if ending == _LISTED:
        before = (index for index in reversed(range(at)) if name in names_in(block[index]).mentions)
        if (start := next(before, None)) is None or ast.unparse(block[start]) != f"{name} = []":
            raise CannotLift
        new[start], later = [], block[at + 1 :]
        # A later cell may need the list itself.
        if manner.is_global and not any(name in names_in(each).binds for each in later):
            ending = "{tf}.unstack(ALL)"
        else:
            new[at + 1 :] = [[_Unstacker(manner.way, name).on(each)] for each in later]
    value = expression(ending.format(tf=manner.way.tf), NAME=expression(name), ALL=everything)
    new[at] = [*kept, _assign(name, value)]
    return [[each for each in group if ast.unparse(each) != f"{name} = {name}"] for group in new]


def without_comprehensions(statement: ast.stmt, manner: Manner) -> ast.stmt:
    """Of those that TensorFlow is handed whole. The statement itself if there is none."""

    class Replacing(ast.NodeTransformer):
        def visit_Call(self, node: ast.Call) -> ast.AST:
            self.generic_visit(node)
            if (
                last_name(node) not in _TAKE_ALL
                or not node.args
                or not isinstance(node.args[0], ast.ListComp)
            ):
                return node
            head, *inner = node.args[0].generators
            if head.ifs or inner:
                raise CannotLift
            node.args[0] = _for_all_rows(head, [], node.args[0].elt, manner)[1]
            return _stacked(manner.way, node)

    new: ast.stmt = Replacing().visit(copy.deepcopy(statement))
    return statement if ast.dump(new) == ast.dump(statement) else new


def _without_inner_loops(block: list[ast.stmt], manner: Manner) -> list[ast.stmt]:
    # A list that is only stacked is as good as written there.
    listed = {
        ast.unparse(each.targets[0]): each
        for each in block
        if isinstance(each, ast.Assign) and isinstance(each.value, ast.ListComp)
    }
    lists = {name: line.value for name, line in listed.items()}
    block = [substituted(each, lists) for each in block if each not in listed.values()]  # type: ignore[arg-type, misc]
    inner = manner._replace(is_global=False)
    while (
        at := next((index for index, each in enumerate(block) if isinstance(each, ast.For)), None)
    ) is not None:
        block = [each for group in without_loop(block, at, inner) for each in group]
    return [without_comprehensions(each, inner) for each in block]


def _collected(line: ast.stmt, counter: str) -> _Collected:
    match line:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [result])):
            return _Collected(name, _LISTED, result)
        case ast.AugAssign(ast.Name(name), ast.Add(), result):
            return _Collected(name, _SUMMED, result)
        case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(left), ast.Add(), result)) if left == name:
            return _Collected(name, _SUMMED, result)
        case ast.Assign(
            [ast.Name(name)], ast.Call(ast.Attribute(ast.Name(owner), "write"), [ast.Name(index), result])
        ) if (owner, index) == (name, counter):
            return _Collected(name, "NAME.unstack(ALL)", result)
        case ast.Assign(
            [ast.Name(name)],
            ast.Call(scatter, [ast.Name(owner), ast.List([ast.List(place)]), ast.List([result])]) as call,
        ) if owner == name and last_name(call).startswith("tensor_scatter_nd"):
            places = ast.Call(
                expression(f"{ast.unparse(scatter).rpartition('.')[0]}.stack"),
                [ast.List(place, ast.Load())],
                [],
            )
            return _Collected(
                name, f"{ast.unparse(scatter)}(NAME, *ALL)", ast.Tuple([places, result], ast.Load())
            )
        case ast.If(test, [yes], [no]):
            one, other = _collected(yes, counter), _collected(no, counter)
            if one[:2] == other[:2]:
                return one._replace(result=ast.IfExp(test, one.result, other.result))
        case ast.If(test, [yes], []) if (one := _collected(yes, counter)).ending == _SUMMED:
            return one._replace(result=ast.IfExp(test, one.result, ast.Constant(0)))
    raise CannotLift


def _assignment(line: ast.stmt) -> tuple[str, ast.expr]:
    match line:
        case ast.Assign([ast.Name(name)], value):
            return name, value
        case ast.If(test, [yes], [no]):
            (name, one), (other_name, other) = _assignment(yes), _assignment(no)
            if name == other_name:
                return name, ast.IfExp(test, one, other)
    raise CannotLift


def _carries_over(assignments: list[tuple[str, ast.expr]]) -> bool:
    """Whether a pass reads what the one before it left, as over the steps of a sequence."""
    names = [name for name, _ in assignments]
    return any(_reads(value) & ({*names[at:]} - {*names[:at]}) for at, (_, value) in enumerate(assignments))


def _for_all_rows(
    head: ast.For | ast.comprehension,
    assignments: list[tuple[str, ast.expr]],
    result: ast.expr,
    manner: Manner,
) -> tuple[list[ast.stmt], ast.expr]:
    """The lines that stay, and the results of all rows."""
    lifter, kept, known = _lifter_for(head, manner.way), [], dict[str, ast.AST]()
    for at, (name, value) in enumerate(assignments):
        value = substituted(value, known)
        later = (*(each for _, each in assignments[at + 1 :]), result)
        uses = sum(getattr(node, "id", "") == name for each in later for node in ast.walk(each))
        if uses < 2 or manner.is_global or manner.is_mapped or not lifter.varies(value):
            known[name] = value
        else:
            known.pop(name, None)
            kept.append(_assign(name, lifter.lift(value, is_the_result=False)))
            lifter.rows[name] = expression(name)
    if not lifter.varies(result := substituted(result, known)):
        raise CannotLift
    return kept, _mapped(lifter, result, manner.way) if manner.is_mapped else lifter.lift(result)


def _lifter_for(head: ast.For | ast.comprehension, way: Way) -> Lifter:
    over, names = head.iter, [ast.unparse(each) for each in getattr(head.target, "elts", [head.target])]
    given = list(over.args) if isinstance(over, ast.Call) else []
    if last_name(over) == "range" and len(given) == 1:
        return Lifter(way, {}, names[0], given[0])
    counter = names.pop(0) if last_name(over) == "enumerate" and len(given) == 1 else ""
    batches = given if counter or last_name(over) == "zip" else [over]
    batches = [
        each.args[0]
        if isinstance(each, ast.Call) and last_name(each) == "unstack" and len(each.args) == 1
        else each
        for each in batches
    ]
    if len(batches) != len(names) or any(isinstance(each, ast.Call) for each in batches):
        raise CannotLift
    return Lifter(way, dict(zip(names, batches, strict=True)), counter)


def _mapped(lifter: Lifter, result: ast.expr, way: Way) -> ast.expr:
    if any(last_name(node) in READ_A_VALUE for node in ast.walk(result)):
        raise CannotLift
    batches: dict[str, ast.expr] = {}

    class AsRows(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            is_a_pick = isinstance(node, ast.Subscript) and not lifter.varies(node.value)
            if not lifter.varies(node) or not (is_a_pick or isinstance(node, ast.Name)):
                return self.generic_visit(node)
            batch = lifter.lift(node)  # type: ignore[arg-type]
            batches.setdefault(ast.unparse(batch), batch)
            return expression(f"one_row[{list(batches).index(ast.unparse(batch))}]")

    body = AsRows().visit(copy.deepcopy(result))
    given = ast.List(list(batches.values()), ast.Load())
    return expression(f"{way.tf}.vectorized_map(lambda one_row: BODY, GIVEN)", BODY=body, GIVEN=given)


class _Unstacker(ast.NodeTransformer):
    """For code after the loop, where a name holds a tensor in place of a list."""

    def __init__(self, way: Way, name: str) -> None:
        self._way, self._name = way, name

    def on(self, statement: ast.stmt) -> ast.stmt:
        new: ast.stmt = self.visit(copy.deepcopy(statement))
        return statement if ast.dump(new) == ast.dump(statement) else new

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        return (
            _stacked(self._way, node) if node.args and getattr(node.args[0], "id", "") == self._name else node
        )


def _stacked(way: Way, call: ast.Call) -> ast.expr:
    """What a call gives whose first argument is a tensor already."""
    if last_name(call) != "stack":
        return call
    try:
        axis = next(
            (ast.literal_eval(each) for each in (*call.args[1:], *(word.value for word in call.keywords))), 0
        )
    except ValueError:
        raise CannotLift from None
    return moved(way, call.args[0], 0, axis)


def _reads(*nodes: ast.AST) -> set[str]:
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


def _assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)
