"""Tells which lines of a step a graph can hold."""

import itertools
from collections.abc import Sequence

import libcst as cst

from tfmagic.fixes.editing import Cells, syntax

_JUMPS = (cst.Break, cst.Continue, cst.Return, cst.Yield, cst.Await, cst.Global, cst.Nonlocal, cst.Del)
_READING = {"numpy", "item", "tolist", "float", "int"}
_RECORDING = {*_READING, "print", "append", "format", "round", "len"}
_NOT_IN_A_GRAPH = {*_READING, "print", "append", "convert_to_tensor"}
_ACTING = {"gradient", "apply_gradients", "apply", "minimize", "assign", "assign_add", "assign_sub"}
Lines = list[cst.BaseStatement]


def jumps(line: cst.CSTNode) -> bool:
    return any(isinstance(node, _JUMPS) for node in syntax.walk(line))


def needs_eager_mode(cells: Cells, node: cst.CSTNode) -> bool:
    """It reads a tensor's value, acts in Python, or makes a tensor of what Python holds."""
    callees = (cells.qualified(call.func) for call in syntax.find(node, cst.Call))
    is_in_python = any(callee.startswith(("numpy.", "random.")) for callee in callees)
    return is_in_python or not _NOT_IN_A_GRAPH.isdisjoint(syntax.called(node))


def steps_in(cells: Cells, lines: Sequence[cst.BaseStatement]) -> list[Lines]:
    """With the calls that are handed its results, as metrics are, and then only up to the last update."""
    end = 1 + max((index for index, line in enumerate(lines) if _ACTING & syntax.called(line)), default=0)
    results = syntax.binds(*lines[:end])

    def takes_results(line: cst.BaseStatement) -> bool:
        is_a_call = {type(node) for node in syntax.walk(line)}.isdisjoint((cst.Assign, cst.AugAssign, cst.If))
        fits = not (needs_eager_mode(cells, line) or jumps(line))
        return is_a_call and fits and not results.isdisjoint(syntax.reads(line))

    later = end + len(list(itertools.takewhile(takes_results, lines[end:])))
    return [_without_logging(cells, lines[:last]) for last in dict.fromkeys((later, end))]


def largest_part(cells: Cells, lines: Sequence[cst.BaseStatement]) -> Lines:
    """Of the runs of lines that a graph can hold, the one with the most calls."""

    def fits(line: cst.BaseStatement) -> bool:
        return bool(returned_tensor(cells, line)) or not (needs_eager_mode(cells, line) or jumps(line))

    def calls(part: Lines) -> int:
        return sum(len(syntax.find(line, cst.Call)) for line in part)

    parts = [list(part) for is_fit, part in itertools.groupby(_without_logging(cells, lines), fits) if is_fit]
    return max(filter(calls, parts), key=calls, default=[])


def returned_tensor(cells: Cells, line: cst.BaseStatement) -> cst.BaseExpression | None:
    """The `x` of `return x.numpy()[0]` or `return float(x)`."""
    is_return = isinstance(line, cst.SimpleStatementLine) and isinstance(line.body[0], cst.Return)
    readings = syntax.calls(line, "numpy", "float")
    if not is_return or len(readings) != 1:
        return None
    tensor = syntax.receiver(readings[0]) or next(iter(syntax.positional(readings[0])), None)
    return tensor if tensor and syntax.called(tensor) and not needs_eager_mode(cells, tensor) else None


def _without_logging(cells: Cells, lines: Sequence[cst.BaseStatement]) -> Lines:
    """A line that only records a value, and that no later one needs, can wait until after the step."""

    def can_wait(index: int, line: cst.BaseStatement) -> bool:
        later = lines[index + 1 :]
        lists = {syntax.dotted(syntax.receiver(call)) for call in syntax.calls(line, "append")} - {""}
        return (
            needs_eager_mode(cells, line)
            and _only_records(line, syntax.binds(*lines[:index]))
            and syntax.binds(line).isdisjoint(syntax.reads(*later))
            and lists.isdisjoint(syntax.dotted(node) for other in later for node in syntax.walk(other))
            and syntax.binds(*later).isdisjoint(syntax.reads(line))
        )

    return [line for index, line in enumerate(lines) if not can_wait(index, line)]


def _only_records(line: cst.BaseStatement, tensors: set[str]) -> bool:
    """A guard has to come before the update, and so does a look at the weights."""
    readings = syntax.calls(line, *_READING)
    read = (value for call in readings for value in (syntax.receiver(call), *syntax.positional(call)))
    is_a_guard = any(isinstance(node, cst.Raise | cst.Assert | cst.With) for node in syntax.walk(line))
    is_plain = syntax.called(line) <= _RECORDING and not (is_a_guard or jumps(line))
    return is_plain and tensors.issuperset(syntax.reads(*filter(None, read)))
