"""Finds the calls of a Keras method that a finding is about."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.draft import Draft
from tfmagic.model.costs import Pipeline
from tfmagic.model.finding import Finding
from tfmagic.model.recording import KerasUse, Recording

_FEWEST_CALLS = 5
# `fit` would make one update of what were several, so there one call has to be about one batch.
_MOST_BATCHES_PER_CALL = {"predict": 32, "evaluate": 32}


def repeated_calls(recording: Recording, cells: Cells, name: str | None = None) -> list[cst.Call]:
    """From every line that calls the named method, or any, often on little data."""
    calls = (
        call
        for use in recording.keras
        if name in (None, use.name)
        and use.calls >= _FEWEST_CALLS
        and use.batches <= _MOST_BATCHES_PER_CALL.get(use.method, 2) * use.calls
        for call in cells.at(use.site, cst.Call)
        if syntax.last_name(call.func) == use.method and syntax.receiver(call)
    )
    return [call for call in dict.fromkeys(calls) if not any(each.star for each in call.args)]


def uses_at(
    finding: Finding, recording: Recording, cells: Cells, *methods: str
) -> Iterator[tuple[KerasUse, cst.Call]]:
    """The calls of these methods on the finding's line."""
    for call in cells.at(site_of(finding), cst.Call):
        if syntax.method(call) in methods and not any(each.star for each in call.args):
            uses = (use for use in recording.keras if use.method == syntax.method(call) and not use.nested)
            yield from ((use, call) for use in uses if call in cells.at(use.site, cst.Call))


def validation_of(fit: KerasUse, recording: Recording) -> KerasUse | None:
    return next((use for use in recording.keras if use.nested and use.site == fit.site), None)


def pipeline_of(use: KerasUse, recording: Recording) -> Pipeline | None:
    """The user's own dataset that it reads."""
    read = (each for each in recording.pipelines if (each.read_by, each.site) == (use.name, use.site))
    return next((each for each in read if not each.is_keras), None)


def set_argument(draft: Draft, call: cst.Call, position: int, name: str, value: str) -> None:
    if position < len(syntax.positional(call)):
        draft.replace(call.args[position].value, value)
    else:
        draft.set_keyword(call, name, value)
