"""What has to be known of some lines before they can move into a `tf.function` of their own."""

from collections.abc import Sequence
from typing import Any

import libcst as cst

from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells

_JUMPS = (cst.Break, cst.Continue, cst.Return, cst.Yield, cst.Await, cst.Global, cst.Nonlocal, cst.Del)
_READING = {"numpy", "item", "tolist", "float", "int"}
_RECORDING = {*_READING, "print", "append", "format", "round", "len"}
_NOT_IN_A_GRAPH = {*_READING, "print", "append", "convert_to_tensor"}
_ACTING = {"gradient", "apply_gradients", "apply", "minimize", "assign", "assign_add", "assign_sub"}


def jumps(line: cst.CSTNode) -> bool:
    return any(isinstance(node, _JUMPS) for node in syntax.walk(line))


def tape_names(lines: Sequence[cst.CSTNode]) -> set[str]:
    return {*syntax.reads(*(each.name for line in lines for each in syntax.find(line, cst.AsName)))}


def updates(line: cst.CSTNode) -> bool:
    return not _ACTING.isdisjoint(syntax.called(line))


def needs_eager_mode(cells: Cells, node: cst.CSTNode) -> bool:
    """It reads a tensor's value, acts in Python, or makes a tensor of what Python holds."""
    callees = [cells.qualified(call.func) for call in syntax.find(node, cst.Call)]
    return not _NOT_IN_A_GRAPH.isdisjoint(syntax.called(node)) or any(
        each.startswith(("numpy.", "random.")) for each in callees
    )


def without_logging(cells: Cells, lines: Sequence[cst.BaseStatement]) -> list[cst.BaseStatement]:
    """A line that only records a value, and that no later one needs, can wait until after the step."""

    def can_wait(index: int, line: cst.BaseStatement) -> bool:
        later = lines[index + 1 :]
        calls = (each for each in syntax.find(line, cst.Call) if syntax.method(each) == "append")
        lists = {syntax.dotted(syntax.receiver(each)) for each in calls} - {""}
        return (
            needs_eager_mode(cells, line)
            and _only_records(line, syntax.binds(*lines[:index]))
            and syntax.binds(line).isdisjoint(syntax.reads(*later))
            and lists.isdisjoint(syntax.dotted(node) for each in later for node in syntax.walk(each))
            and syntax.binds(*later).isdisjoint(syntax.reads(line))
        )

    return [line for index, line in enumerate(lines) if not can_wait(index, line)]


def _only_records(line: cst.BaseStatement, tensors: set[str]) -> bool:
    """A guard has to come before the update, and so does a look at the weights."""
    readings = (each for each in syntax.find(line, cst.Call) if syntax.method(each) in _READING)
    read = syntax.reads(
        *(value for each in readings for value in (syntax.receiver(each), *syntax.positional(each)) if value)
    )
    is_a_guard = any(isinstance(each, cst.Raise | cst.Assert | cst.With) for each in syntax.walk(line))
    return syntax.called(line) <= _RECORDING and {*read} <= tensors and not (is_a_guard or jumps(line))


def inputs(lines: Sequence[cst.CSTNode], known: frozenset[str] = frozenset()) -> list[str]:
    """The names that these lines read before they bind them."""
    found: list[str] = []
    for line in lines:
        if isinstance(line, cst.With | cst.For):
            heading = line.with_changes(body=cst.SimpleStatementSuite([cst.Pass()]))
            read = [
                *syntax.reads(heading),
                *inputs(line.body.body, known | syntax.binds(heading)),
            ]
        else:
            read = syntax.reads(line)
        found += [name for name in read if name not in known]
        known |= syntax.binds(line)
    return list(dict.fromkeys(found))


def read_outside(holder: cst.CSTNode, step: Sequence[cst.BaseStatement]) -> set[str]:
    rest: cst.CSTNode = holder.visit(_Without(step))  # type: ignore[assignment]
    return {*syntax.reads(*(rest.body.body if isinstance(rest, cst.FunctionDef) else [rest]))}


class _Without(cst.CSTTransformer):
    def __init__(self, lines: Sequence[cst.BaseStatement]) -> None:
        super().__init__()
        self._lines = lines

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        return cst.RemoveFromParent() if original_node in self._lines else updated_node
