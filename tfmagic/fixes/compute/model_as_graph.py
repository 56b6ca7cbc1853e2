"""Wraps a Keras model that a loop calls directly in a `tf.function`."""

import libcst as cst

from tfmagic.fixes.claim import NEW_GRAPH
from tfmagic.fixes.editing import Candidates, Lead, syntax
from tfmagic.fixes.editing.hoisting import places_for

CLAIM = NEW_GRAPH


def candidates(lead: Lead) -> Candidates:
    cells, eager = lead.cells, lead.recording.eager
    if eager.hot_model is None or eager.hot_functions or lead.recording.inline_step:
        return
    model = eager.hot_model.name
    calls = [call for call in cells.at(eager.hot_model.site, cst.Call) if syntax.dotted(call.func) == model]
    # Each model of an outer loop, such as that of a fold, gets a function of its own.
    places = places_for(cells, calls[0], syntax.reads(calls[0].func)) if calls else []
    for place in sorted(places, key=lambda place: place.leaves_function or bool(place.owner))[:1]:
        draft = lead.draft()
        graph = f"{draft.tf}.function({model}, reduce_retracing=True)"
        name = place.hold(draft, f"{model.rpartition('.')[2]}_graph", graph)
        for call in calls:
            draft.replace(call.func, name)
        yield draft.candidate(f"Call `{model}` through a `tf.function`, `{name}`")
