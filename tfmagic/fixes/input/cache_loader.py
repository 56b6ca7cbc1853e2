"""Caches what a library's loader, such as `image_dataset_from_directory`, gives."""

from collections.abc import Sequence

import libcst as cst

from tfmagic.fixes.claim import KEPT_ELEMENTS
from tfmagic.fixes.editing import Candidates, Cells, Lead, syntax
from tfmagic.fixes.editing.redefining import DATASET_METHODS
from tfmagic.fixes.input.pipelines import cache_caveat, passes_over

CLAIM = KEPT_ELEMENTS
_RESHUFFLED = "Each batch keeps its members from the first epoch on, and only their order changes."


def candidates(lead: Lead, *, shuffled_too: bool = False) -> Candidates:
    """A cache behind a loader's shuffle changes the training, and so makes an option."""
    draft, held, names, changes = lead.draft(), 0.0, [], ""
    for pipeline in (data for data in lead.recording.pipelines if passes_over(lead.recording, data) >= 2):
        stage = next((stage for stage in pipeline.stages if stage.is_a_loaders), None)
        if stage is None or stage.cached or stage.random or (stage.follows_shuffle and not shuffled_too):
            continue
        for call in lead.cells.calls_at(stage.site, stage.function or ""):
            for use in _uses(lead.cells, call):
                draft.wrap(use, "", ".cache()" + ".shuffle(100)" * stage.follows_shuffle)
                held += stage.element_bytes * (stage.size or 0)
                names.append(stage.function)
                changes = _RESHUFFLED if stage.follows_shuffle else changes
    if names and bool(changes) == shuffled_too:
        title = f"Cache what `{names[0]}` gives"
        yield draft.candidate(title, caveat=cache_caveat(held), kept_bytes=held, changes=changes)


def _uses(cells: Cells, call: cst.Call) -> Sequence[cst.BaseExpression]:
    """The name itself stays as it is: a cached dataset would lack its `class_names`."""
    statement = cells.statement(call)
    if syntax.assigned_value(statement) is not call:
        return [call] if cells.is_current(call) else []
    read = (name for name in cells.later_uses(statement) if _is_read(cells, name))
    return [*read][: len(syntax.binds(statement))]


def _is_read(cells: Cells, name: cst.Name) -> bool:
    given_to = cells.call_with(name)
    is_fitted = given_to and syntax.method(given_to) == "fit" and cells.is_current(name)
    return bool(is_fitted or cells.call_on(name, *DATASET_METHODS - {"take"}))
