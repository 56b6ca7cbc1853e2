"""Keeps the models that a loop builds from piling up in memory."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import Claim
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = Claim(lasts=True)
# A few rounds show no growth, and later ones may build other models, so only whole runs are compared.
_TRAITS = {"saves_memory": True, "regroups_steps": True}
_REUSE = '''\
{first} = []

def {reused}(fresh):
    """Keras may keep a trained model for good, so only the first is trained, from each new one's start."""
    if {first}:
        fresh.optimizer.build(fresh.trainable_variables)
        for old, new in zip({first}[0].variables, fresh.variables, strict=True):
            old.assign(new)
        for old, new in zip({first}[0].optimizer.variables, fresh.optimizer.variables, strict=True):
            old.assign(new)
    else:
        {first}.append(fresh)
    return {first}[0]'''


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    if recording.growth is None or recording.growth.holder != "models":
        return
    uses = (use for use in recording.keras if use.models > 1 and not use.nested)
    for use in sorted(uses, key=lambda each: each.first_seen)[:1]:
        for call in (each for each in cells.at(use.site, cst.Call) if syntax.method(each) == use.method):
            model, using = syntax.dotted(syntax.receiver(call)), cells.statement(call)
            if making := _making(cells, using, model):
                yield _collected(cells, making, using, model)
                if not _is_handed_on(cells, making, model):
                    yield _reused(cells, making, using, model)


def _making(cells: Cells, using: cst.BaseStatement, model: str) -> cst.BaseStatement | None:
    """The statement that makes the model anew, in the same loop or function."""
    for holder in _with_holders(cells, using):
        siblings = cells.siblings(holder)
        for each in reversed(siblings[: siblings.index(holder)]):
            if isinstance(each, cst.SimpleStatementLine) and model in syntax.binds(each):
                return each if cells.loops_around(each) or cells.function_around(each) else None
    return None


def _with_holders(cells: Cells, statement: cst.BaseStatement) -> list[cst.BaseStatement]:
    return [each for each in (statement, *cells.holders(statement)) if isinstance(each, cst.BaseStatement)]


def _collecting(draft: Draft, making: cst.BaseStatement, before: str = "") -> None:
    draft.insert_before(making, syntax.statements(f"{before}{draft.imported('gc')}.collect()"))


def _collected(cells: Cells, making: cst.BaseStatement, using: cst.BaseStatement, model: str) -> Candidate:
    draft = Draft(cells)
    # What `fit` returns holds its model too.
    held = [model, *sorted(syntax.binds(using) - {model})] if syntax.assigned_value(using) else [model]
    _collecting(draft, making, f"{' = '.join(held)} = None\n" if cells.loops_around(making) else "")
    return draft.candidate("Free each model before the next is built", **_TRAITS)


def _reused(cells: Cells, making: cst.BaseStatement, using: cst.BaseStatement, model: str) -> Candidate:
    draft, first, reused = Draft(cells), cells.fresh_name("first_model"), cells.fresh_name("reused")
    draft.prepend(_REUSE.format(first=first, reused=reused))
    _collecting(draft, making)
    beside = next(each for each in _with_holders(cells, using) if each in cells.siblings(making))
    draft.insert_before(beside, syntax.statements(f"{model} = {reused}({model})"))
    return draft.candidate(
        "Train one model, and give it each new model's starting weights",
        caveat="It holds only while all rounds build the same layers, loss and kind of optimizer.",
        needs_proof=True,
        **_TRAITS,
    )


def _is_handed_on(cells: Cells, making: cst.BaseStatement, model: str) -> bool:
    """Whether the code may keep some of the models, as with `best = model`."""
    names = (each for block in cells.siblings(making) for each in syntax.find(block, cst.Name))
    for parent in (cells.parent(each) for each in names if each.value == model):
        call = cells.parent(parent) if isinstance(parent, cst.Arg) else None
        is_lent = isinstance(call, cst.Call) and syntax.receiver(call) is None
        if not is_lent and not isinstance(parent, cst.Attribute | cst.Call | cst.AssignTarget):
            return True
    return False
