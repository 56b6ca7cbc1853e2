"""Moves the TensorFlow part of a step into a `tf.function`, where its other lines cannot be in a graph."""

import itertools
from collections.abc import Iterator, Sequence

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import NEW_GRAPH
from tfmagic.fixes.compute.extracting import (
    inputs,
    jumps,
    needs_eager_mode,
    read_outside,
    tape_names,
    without_logging,
)
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.functions import definition_at
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = NEW_GRAPH


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    draft = Draft(cells)
    found = (definition_at(cells, site) for site in recording.eager.hot_functions)
    mixed = [each for each in found if isinstance(each, cst.FunctionDef) and needs_eager_mode(cells, each)]
    if names := [f"`{each.name.value}`" for each in mixed if _split(draft, each)]:
        yield draft.candidate(f"Move the TensorFlow part of {' and '.join(names)} into a `tf.function`")


def _split(draft: Draft, function: cst.FunctionDef) -> bool:
    cells = draft.cells
    if not isinstance(function.body, cst.IndentedBlock):
        return False
    last = function.body.body[-1]
    returned = _returned_tensor(cells, last)
    part = _largest_part(cells, without_logging(cells, function.body.body), last if returned else None)
    returned = returned if last in part else None
    needed_later = read_outside(function, part)
    if returned:
        needed_later |= {*syntax.reads(last.deep_replace(returned, cst.List([])))}
    tapes, taken = tape_names(function.body.body), inputs(part)
    if not part or not tapes.isdisjoint({*taken, *(needed_later & syntax.binds(*part))}):
        return False
    scopes = [function, *cells.around(function, cst.FunctionDef)]
    own = {name for scope in scopes for name in syntax.names(scope).local}
    results = ", ".join(sorted(syntax.binds(*part) & needed_later))
    if returned and results:
        return False
    name = cells.fresh_name(f"{function.name.value.strip('_')}_graph")
    call = f"{name}({', '.join(each for each in taken if each in own)})"
    result = syntax.operand(returned) if returned else results
    body = [*(part[:-1] if returned else part), *syntax.statements(f"return {result}" * bool(result))]
    (new,) = syntax.statements(f"@{draft.tf}.function\ndef {call}:\n    pass")
    body[0] = syntax.spaced(body[0], blank=False)
    draft.insert_before(
        cells.outermost_definition(function) or function, [new.with_changes(body=cst.IndentedBlock(body))]
    )
    if returned:
        draft.replace(returned, call)
    else:
        draft.insert_before(part[0], syntax.statements(f"{results} = {call}" if results else call))
    for line in part[:-1] if returned else part:
        draft.remove(line)
    return True


def _returned_tensor(cells: Cells, line: cst.BaseStatement) -> cst.BaseExpression | None:
    """The `x` of `return x.numpy()[0]` or `return float(x)`."""
    is_return = isinstance(line, cst.SimpleStatementLine) and isinstance(line.body[0], cst.Return)
    readings = [each for each in syntax.find(line, cst.Call) if syntax.method(each) in ("numpy", "float")]
    if not is_return or len(readings) != 1:
        return None
    tensor = syntax.receiver(readings[0]) or next(iter(syntax.positional(readings[0])), None)
    return tensor if tensor and syntax.called(tensor) and not needs_eager_mode(cells, tensor) else None


def _largest_part(
    cells: Cells, lines: Sequence[cst.BaseStatement], ending: cst.BaseStatement | None
) -> list[cst.BaseStatement]:
    """Of the runs of lines that a graph can hold, the one with the most calls."""

    def fits(line: cst.BaseStatement) -> bool:
        return line is ending or not (needs_eager_mode(cells, line) or jumps(line))

    def calls(part: list[cst.BaseStatement]) -> int:
        return sum(len(syntax.find(line, cst.Call)) for line in part)

    parts = [list(part) for is_fit, part in itertools.groupby(lines, fits) if is_fit]
    return max(filter(calls, parts), key=calls, default=[])
