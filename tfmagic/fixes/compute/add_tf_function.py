"""Puts `@tf.function` on a hot step, or on a function whose `jacobian` or the like traces on every call."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import NEW_GRAPH
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.functions import definition_at, is_tf_function
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = NEW_GRAPH


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    if finding.code == "running-eagerly":
        is_switched = recording.forced_eager or any(use.run_eagerly for use in recording.keras)
        sites = [] if is_switched else list(recording.eager.hot_functions)
    else:
        facts = recording.function(finding.function)
        sites = [site] if (site := site_of(finding)) and (facts is None or facts.origin != "keras") else []
    found = (definition_at(cells, site) for site in sites)
    plain = [each for each in found if isinstance(each, cst.FunctionDef) and _can_be_decorated(cells, each)]
    # If they do not all work as graphs, the hottest may.
    for chosen in (plain, plain[:1]) if plain else ():
        draft = Draft(cells)
        for function in chosen:
            _decorate(draft, function)
        yield draft.candidate(
            "Put `@tf.function` on " + " and ".join(f"`{each.name.value}`" for each in chosen)
        )


def _decorate(draft: Draft, function: cst.FunctionDef) -> None:
    decorator = cst.Decorator(syntax.expression(f"{draft.tf}.function"))
    draft.change(function, lambda old: old.with_changes(decorators=[*old.decorators, decorator]))


def _can_be_decorated(cells: Cells, function: cst.FunctionDef) -> bool:
    is_decorated = any(is_tf_function(cells, each.decorator) for each in function.decorators)
    return not is_decorated and not syntax.find(function, cst.Yield)
