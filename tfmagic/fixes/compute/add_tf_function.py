"""Puts `@tf.function` on a hot step, or on a function whose `jacobian` or the like traces on every call."""

import libcst as cst

from tfmagic.fixes.claim import NEW_GRAPH
from tfmagic.fixes.editing import Candidates, Lead, syntax
from tfmagic.fixes.editing.functions import definition_at, is_tf_function

CLAIM = NEW_GRAPH


def candidates(lead: Lead) -> Candidates:
    cells, recording = lead.cells, lead.recording
    if lead.finding.code == "running-eagerly":
        is_switched = recording.forced_eager or any(use.run_eagerly for use in recording.keras)
        sites = [] if is_switched else list(recording.eager.hot_functions)
    else:
        sites = [lead.site] if lead.site and not (lead.facts and lead.facts.origin == "keras") else []
    plain = [
        function
        for site in sites
        if isinstance(function := definition_at(cells, site), cst.FunctionDef)
        and not any(is_tf_function(cells, line.decorator) for line in function.decorators)
        and not syntax.find(function, cst.Yield)
    ]
    # If they do not all work as graphs, the hottest may.
    for chosen in (plain, plain[:1]) if plain else ():
        draft = lead.draft()
        for function in chosen:
            draft.decorate(function, f"{draft.tf}.function")
        names = " and ".join(f"`{function.name.value}`" for function in chosen)
        yield draft.candidate(f"Put `@tf.function` on {names}")
