"""Turns off a debugging switch that makes every step run eagerly."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import NEW_GRAPH
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.compiled_models import is_compiled_earlier, model_of, renew_step, with_option
from tfmagic.fixes.editing.draft import Draft
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = NEW_GRAPH


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    if recording.forced_eager:
        yield _switch_off(recording, cells).candidate("Turn `run_functions_eagerly` off")
        return
    for use in [use for use in recording.keras if use.run_eagerly and use.name == finding.function][:1]:
        for draft in with_option(cells, use, "run_eagerly", None):
            yield draft.candidate(f"Turn `run_eagerly` off for `{model_of(use)}`")


def _switch_off(recording: Recording, cells: Cells) -> Draft:
    draft = Draft(cells)
    calls = [
        call
        for call in cells.current.find(cst.Call)
        if syntax.last_name(call.func).endswith("run_functions_eagerly")
    ]
    # Deleting the line would not do: by now it has run, and the switch is on.
    for value in (call.args[0].value for call in calls if call.args):
        if syntax.dotted(value) != "False":
            draft.replace(value, "False")
    if draft.is_empty:
        draft.prepend(f"{draft.tf}.config.run_functions_eagerly(False)")
    # Keras 2 would go on using the eager step that it has cached.
    for use in recording.keras:
        if use.name == recording.step_owner and is_compiled_earlier(cells, use):
            draft.prepend(renew_step(use))
            break
    return draft
