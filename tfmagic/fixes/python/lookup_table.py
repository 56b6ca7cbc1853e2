"""Looks items up in a dict, in place of searching a list from its start with `index` and `in`."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, costly_sites
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.effects import changed_in_place
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for site in costly_sites(finding, recording):
        for call in cells.at(site, cst.Call):
            if items := _searched(call):
                yield from _with_a_table(cells, call, items)


def _searched(call: cst.Call) -> str:
    owner = syntax.receiver(call)
    is_search = syntax.method(call) == "index" and len(call.args) == 1
    return owner.value if is_search and isinstance(owner, cst.Name) else ""


def _with_a_table(cells: Cells, slow: cst.Call, items: str) -> Iterator[Candidate]:
    top = [each for each in cells.holders(slow) if isinstance(each, cst.BaseStatement)][-1]
    scopes = cells.around(slow, cst.FunctionDef)
    changing = changed_in_place(top) | syntax.binds(top) | syntax.comprehension_targets(top)
    changing = changing.union(*(syntax.names(each).local for each in scopes))
    # A dict raises another error than a list for an item that it lacks.
    may_be_caught = syntax.find(top, cst.Try) or any(cells.mentioning("ValueError"))
    if items in changing or may_be_caught or _changes_elsewhere(cells, items, top):
        return
    draft, table = Draft(cells), cells.fresh_name(f"{items}_places")
    # Backwards, so that an item that is there twice keeps its first place.
    making = f"{table} = {{item: place for place, item in reversed(list(enumerate({items})))}}"
    draft.insert_before(top, syntax.statements(making))
    for call in syntax.find(top, cst.Call):
        if _searched(call) == items:
            draft.change(call, lambda each: syntax.expression(f"{table}[{syntax.code(each.args[0].value)}]"))
    for test in syntax.find(top, cst.ComparisonTarget):
        if isinstance(test.operator, cst.In | cst.NotIn) and syntax.dotted(test.comparator) == items:
            draft.replace(test.comparator, table)
    yield draft.candidate(
        f"Look the items of `{items}` up in a dict",
        needs_proof=True,
        caveat=f"If `{items}` changes later, make `{table}` again.",
    )


def _changes_elsewhere(cells: Cells, items: str, top: cst.BaseStatement) -> bool:
    """In any function, or in the cell's own lines after the table is made."""
    functions = (each for cell in cells.mentioning(items) for each in cell.find(cst.FunctionDef))
    lines = cells.current.find(cst.Module)[0].body
    later = [each for each in lines if cells.order(each) > cells.order(top)]
    return items in syntax.binds(*later) or any(
        items in changed_in_place(each) for each in (*functions, *later)
    )
