"""Keeps on an object what one of its methods, such as a loader's `__getitem__`, works out on each call."""

import re
from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, costly_sites
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.effects import changed_in_place, changed_objects, may_vary
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording
from tfmagic.model.wording import shorten

_CONDITIONAL = cst.IfExp | cst.BooleanOperation | cst.Lambda
# What reads or converts data. Anything else that hangs on `self` may depend on what happened since.
_MAKING_DATA = re.compile(
    r"(read_\w+|load(txt|mat|_model)?|genfromtxt|(as)?array|to_numpy|astype|stack|values)$"
)


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for site in costly_sites(finding, recording):
        nodes = cells.at(site, cst.BaseExpression)  # type: ignore[type-abstract]
        if value := next((each for each in nodes if _is_the_same_each_time(cells, each)), None):
            draft, name = Draft(cells), cells.fresh_name("prepared")
            keeping = f'if not hasattr(self, "{name}"):\n    self.{name} = {syntax.operand(value)}'
            draft.insert_before(cells.statement(value), syntax.statements(keeping))
            draft.replace(value, f"self.{name}")
            yield draft.candidate(
                f"Compute `{shorten(' '.join(syntax.code(value).split()), 50)}` only once",
                needs_proof=True,
                caveat="If what it is made from changes later, make the object again.",
            )


def _is_the_same_each_time(cells: Cells, value: cst.BaseExpression) -> bool:
    method, owners = cells.function_around(value), cells.around(value, cst.ClassDef)
    if not (method and owners and _makes_data(value)) or getattr(cells.parent(value), "func", None) is value:
        return False
    statement = cells.statement(value)
    changing = (syntax.names(method).local - {"self"}) | syntax.comprehension_targets(statement)
    used = _attributes(value)
    return (
        bool(used)
        and isinstance(statement, cst.SimpleStatementLine)
        and changing.isdisjoint(syntax.reads(value))
        and used <= _set_for_good(owners[0])
        and not any(isinstance(each, _CONDITIONAL) for each in cells.holders(value))
        and not may_vary(cells, value)
        and not _may_be_changed(method, statement)
    )


def _makes_data(value: cst.BaseExpression) -> bool:
    if isinstance(value, cst.Subscript):
        # Each look into an `.npz` file unpacks the whole array.
        return isinstance(getattr(value.slice[0].slice, "value", None), cst.SimpleString)
    name = syntax.last_name(value.func if isinstance(value, cst.Call) else value)
    return bool(_MAKING_DATA.fullmatch(name))


def _attributes(*nodes: cst.CSTNode) -> set[str]:
    found = (each for node in nodes for each in syntax.find(node, cst.Attribute))
    return {each.attr.value for each in found if syntax.dotted(each.value) == "self"}


def _set_for_good(owner: cst.ClassDef) -> set[str]:
    """The attributes that `__init__` assigns, and that no other method changes."""
    first: set[str] = set()
    later: set[str] = set()
    for method in syntax.find(owner, cst.FunctionDef):
        assignments = (
            each for each in syntax.walk(method) if isinstance(each, cst.AssignTarget | cst.AugAssign)
        )
        changed = _attributes(*(each.target for each in assignments), *changed_objects(method))
        (first if method.name.value == "__init__" else later).update(changed)
    return first - later


def _may_be_changed(method: cst.FunctionDef, statement: cst.BaseStatement) -> bool:
    """A slice may be a view, so a change to whatever is made from the value counts too."""
    derived = syntax.binds(statement)
    for line in syntax.find(method, cst.SimpleStatementLine):
        if not derived.isdisjoint(syntax.reads(line)):
            derived |= syntax.binds(line)
    updated = syntax.reads(*(each.target for each in syntax.find(method, cst.AugAssign)))
    return not derived.isdisjoint({*changed_in_place(method), *updated})
