"""Where code that runs again and again can go in order to run once, and what it would leave behind."""

from typing import NamedTuple

import libcst as cst

from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells

_SETTING_UP = ("compile", "add", "build")


class Destination(NamedTuple):
    before: cst.BaseStatement
    changing: set[str]
    """The names that have a new value on each pass or call, and none yet at the destination."""
    leaves_function: bool


def destinations(cells: Cells, node: cst.CSTNode) -> list[Destination]:
    """Outside all the loops and functions around a node first, then outside ever fewer of them."""
    found: list[Destination] = []
    changing: set[str] = set()
    leaves_function = False
    for holder in cells.holders(node):
        if isinstance(holder, cst.FunctionDef | cst.Lambda):
            changing, leaves_function = changing | syntax.names(holder).local, True
        elif isinstance(holder, cst.For | cst.While):
            changing = changing | syntax.binds(holder)
        elif isinstance(holder, cst.BaseComp):
            changing = changing | syntax.comprehension_targets(holder.for_in)
        elif not isinstance(holder, cst.ClassDef):
            continue
        # Just outside a method is still inside its class, where the name could not be reached.
        if not isinstance(cells.parent(cells.parent(holder) or holder), cst.ClassDef):
            found.insert(0, Destination(cells.statement(holder), changing, leaves_function))
    return found


def set_up_of(cells: Cells, name: str, destination: Destination) -> list[cst.BaseStatement]:
    """The lines that set a name up, with those that they need; none if any of them depends on the pass."""
    lines = syntax.find(destination.before, cst.SimpleStatementLine)
    moving: list[cst.SimpleStatementLine] = []
    wanted = {name}
    done: set[str] = set()
    while needed := wanted - done:
        done |= needed
        found = [line for line in lines if line not in moving and _sets_up(line, needed)]
        moving += found
        wanted |= destination.changing.intersection(syntax.reads(*found))
    # A name that is read before these lines bind it comes from the loop, the call or the previous pass.
    known: set[str] = set()
    ordered = [line for line in lines if line in moving]
    for line in ordered:
        is_conditional = any(destination.before in cells.holders(each) for each in cells.around(line, cst.If))
        if is_conditional or not destination.changing.isdisjoint(set(syntax.reads(line)) - known):
            return []
        known |= syntax.binds(line)
    return list(ordered)


def _sets_up(line: cst.SimpleStatementLine, wanted: set[str]) -> bool:
    first = line.body[0]
    if isinstance(first, cst.Expr) and isinstance(first.value, cst.Call):
        return (
            syntax.last_name(first.value.func) in _SETTING_UP
            and syntax.dotted(syntax.receiver(first.value)) in wanted
        )
    return not wanted.isdisjoint(syntax.binds(line))
