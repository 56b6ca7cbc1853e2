"""Wraps a Keras model that a loop calls directly in a `tf.function`."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import NEW_GRAPH
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = NEW_GRAPH


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    if found := wrapped(recording, cells):
        yield found


def wrapped(recording: Recording, cells: Cells) -> Candidate | None:
    if recording.eager.hot_model is None or recording.eager.hot_functions or recording.inline_step:
        return None
    model = recording.eager.hot_model.name
    calls = [
        each
        for each in cells.at(recording.eager.hot_model.site, cst.Call)
        if syntax.dotted(each.func) == model
    ]
    if not calls:
        return None
    # Each model of an outer loop, such as that of a fold, gets a function of its own.
    root, line = model.partition(".")[0], cells.statement(calls[0])
    statements = [each for each in cells.loops_around(line) or [line] if root not in syntax.binds(each)]
    if not statements or root in syntax.comprehension_targets(line):
        return None
    draft, name = Draft(cells), cells.fresh_name(f"{model.rpartition('.')[2]}_graph")
    draft.insert_before(
        statements[-1], syntax.statements(f"{name} = {draft.tf}.function({model}, reduce_retracing=True)")
    )
    for call in calls:
        draft.replace(call.func, name)
    return draft.candidate(f"Call `{model}` through a `tf.function`, `{name}`")
