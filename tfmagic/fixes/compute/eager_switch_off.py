"""Turns off a debugging switch that makes every step run eagerly."""

import libcst as cst

from tfmagic.fixes.claim import NEW_GRAPH
from tfmagic.fixes.editing import Candidates, Lead, syntax
from tfmagic.fixes.editing.compiled_models import is_compiled_earlier, model_of, renew_step, with_option

CLAIM = NEW_GRAPH


def candidates(lead: Lead) -> Candidates:
    cells, recording, draft = lead.cells, lead.recording, lead.draft()
    if not recording.forced_eager:
        blamed = [use for use in recording.keras if use.run_eagerly and use.name == lead.finding.function]
        for use in blamed[:1]:
            for draft in with_option(cells, use, "run_eagerly", None):
                yield draft.candidate(f"Turn `run_eagerly` off for `{model_of(use)}`")
        return
    # Deleting the line would not do: by now it has run, and the switch is on.
    for call in cells.current.find(cst.Call):
        if syntax.method(call).endswith("run_functions_eagerly") and "False" not in syntax.code(call):
            draft.set_argument(call, 0, "run_eagerly", "False")
    if draft.is_empty:
        draft.prepend(f"{draft.tf}.config.run_functions_eagerly(False)")
    # Keras 2 would go on using the eager step that it has cached.
    owners = [use for use in recording.keras if use.name == recording.step_owner]
    for use in [use for use in owners if is_compiled_earlier(cells, use)][:1]:
        draft.prepend(renew_step(use))
    yield draft.candidate("Turn `run_functions_eagerly` off")
