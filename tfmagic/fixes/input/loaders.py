"""Puts a cache behind the datasets that a library builds, whose own stages are out of reach."""

from collections.abc import Iterator, Sequence

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.redefining import DATASET_METHODS
from tfmagic.fixes.input.passes import passes_over
from tfmagic.fixes.input.pipelines import cache_caveat
from tfmagic.model.recording import Recording

_RESHUFFLED = "Each batch keeps its members from the first epoch on, and only their order changes."


def cached_loaders(recording: Recording, cells: Cells, *, shuffled_too: bool) -> Iterator[Candidate]:
    """A cache behind a loader's shuffle changes the training, and so makes an option."""
    draft, held, names, changes = Draft(cells), 0.0, [], ""
    for pipeline in (each for each in recording.pipelines if passes_over(recording, each) >= 2):
        stage = next((each for each in pipeline.stages if each.is_a_loaders), None)
        if stage is None or stage.cached or stage.random or (stage.follows_shuffle and not shuffled_too):
            continue
        calls = (each for each in cells.at(stage.site, cst.Call) if syntax.method(each) == stage.function)
        for use in (each for call in calls for each in _uses(cells, call)):
            draft.wrap(use, "", ".cache()" + ".shuffle(100)" * stage.follows_shuffle)
            held += stage.element_bytes * (stage.size or 0)
            names.append(stage.function)
            changes = _RESHUFFLED if stage.follows_shuffle else changes
    if names and bool(changes) == shuffled_too:
        yield draft.candidate(
            f"Cache what `{names[0]}` gives",
            caveat=cache_caveat(held),
            kept_bytes=held,
            changes=changes,
        )


def _uses(cells: Cells, call: cst.Call) -> Sequence[cst.BaseExpression]:
    """The name itself stays as it is: a cached dataset would lack its `class_names`."""
    statement = cells.statement(call)
    if syntax.assigned_value(statement) is not call:
        return [call] if cells.is_current(call) else []
    names = syntax.binds(statement)
    later = (
        each
        for cell in cells.all[cells.cell_of(call).index :]
        for each in (cell.find(cst.Name) if any(name in cell.source.text for name in names) else ())
        if each.value in names and cells.order(each) > cells.order(statement)
    )
    return [each for each in later if _is_read(cells, each)][: len(names)]


def _is_read(cells: Cells, name: cst.Name) -> bool:
    parent = cells.parent(name)
    if isinstance(parent, cst.Attribute):
        return parent.value is name and parent.attr.value in DATASET_METHODS and parent.attr.value != "take"
    call = cells.parent(parent) if isinstance(parent, cst.Arg) and parent.value is name else None
    return isinstance(call, cst.Call) and syntax.method(call) == "fit" and cells.is_current(call)
