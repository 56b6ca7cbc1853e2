"""Collects the pieces of an array that a loop copies to make it longer, and joins them after the loop."""

import ast
from collections.abc import Iterable, Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import Claim
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.draft import Draft
from tfmagic.model.finding import Finding
from tfmagic.model.parsing import parse_quietly
from tfmagic.model.recording import Recording

CLAIM = Claim(lasts=True)
_JOINING = {"concatenate", "concat", "vstack", "hstack", "dstack", "column_stack"}


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    """Arrays that grow side by side, such as features and labels, are mended together."""
    slow = next((each for each in cells.at(site_of(finding), cst.Call) if _parts(cells, each)), None)
    loops = cells.loops_around(slow) if slow else []
    draft, names = Draft(cells), []
    for call in syntax.find(loops[-1], cst.Call) if loops else ():
        if (parts := _parts(cells, call)) and _collect(draft, call, *parts):
            names.append(f"`{parts[0]}`")
    if names:
        yield draft.candidate(
            f"Collect the pieces of {', '.join(names)} in a list, and join them once",
            needs_proof=True,
            regroups_steps=True,
        )


def _parts(cells: Cells, call: cst.Call) -> tuple[str, cst.BaseExpression] | None:
    """The name and the new piece in `name = join([name, piece])`."""
    given, statement = syntax.positional(call), cells.statement(call)
    if cells.qualified(call.func) != "numpy.append":
        is_a_join = syntax.method(call) in _JOINING and given and isinstance(given[0], cst.List | cst.Tuple)
        given = [each.value for each in getattr(given[0], "elements", ())] if is_a_join else []
    if len(given) < 2 or (len(given) > 2 and syntax.method(call) != "append"):
        return None
    name = syntax.dotted(given[0])
    return (
        (name, given[1]) if syntax.assigned_value(statement) and syntax.binds(statement) == {name} else None
    )


def _collect(draft: Draft, call: cst.Call, name: str, piece: cst.BaseExpression) -> bool:
    cells = draft.cells
    growing = _with_its_first_pass(cells, call, name, piece)
    if growing is None or name in syntax.reads(piece) or _is_read_by_a_function(cells, name):
        return False
    own = {*syntax.find(growing, cst.Name)}
    loops = [
        loop
        for loop in cells.loops_around(growing)
        if all(each in own for each in syntax.find(loop, cst.Name) if each.value == name)
    ]
    # After a caught interrupt, the join would not have run.
    if not loops or cells.around(loops[-1], cst.Try):
        return False
    pieces = cells.fresh_name(f"{name}_pieces")
    start, end = f"{pieces} = [{name}]", f"{name} = {_joined(draft, call, pieces)}"
    if syntax.assigned_value(growing) is not call:
        start, end = f"{pieces} = [] if {name} is None else [{name}]", f"if {pieces}:\n    {end}"
    draft.surround(loops[-1], start, end)
    draft.exchange(growing, syntax.statements(f"{pieces}.append({syntax.code(piece)})"))
    return True


def _is_read_by_a_function(cells: Cells, name: str) -> bool:
    functions = (each for cell in cells.mentioning(name) for each in cell.find(cst.FunctionDef))
    return any(name in syntax.reads(each) for each in functions)


def _with_its_first_pass(
    cells: Cells, call: cst.Call, name: str, piece: cst.BaseExpression
) -> cst.BaseStatement | None:
    """The statement of the join, or the `if` around it that starts with the piece alone in place of None."""
    statement, new, joined = cells.statement(call), syntax.operand(piece), syntax.code(call)
    ways = [(f"{name} is None", new, joined), (f"{name} is not None", joined, new)]
    for choice in cells.around(statement, cst.If)[:1]:
        written = (
            f"if {test}:\n    {name} = {one}\nelse:\n    {name} = {other}" for test, one, other in ways
        )
        if not isinstance(cells.parent(choice), cst.If) and _is_among(choice, written):
            return choice
    in_one_line = (f"{name} = {one} if {test} else {other}" for test, one, other in ways)
    return (
        statement if syntax.assigned_value(statement) is call or _is_among(statement, in_one_line) else None
    )


def _is_among(statement: cst.BaseStatement, written: Iterable[str]) -> bool:
    """Layout and comments aside."""
    return ast.dump(parse_quietly(syntax.code(statement))) in (
        ast.dump(parse_quietly(each)) for each in written
    )


def _joined(draft: Draft, call: cst.Call, pieces: str) -> str:
    if syntax.method(call) != "append":
        first = call.args[0].with_changes(value=cst.Name(pieces))
        return syntax.code(call.with_changes(args=[first, *call.args[1:]]))
    axis = syntax.argument(call, 2, "axis")
    return f"{draft.np}.concatenate({pieces}, axis={syntax.code(axis) if axis else None})"
