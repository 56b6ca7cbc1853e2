"""Turns `unroll` off in a recurrent layer. A layer from an earlier cell keeps its weights."""

import re
from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import SAME_STEP
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.compiled_models import is_compiled_earlier, model_of, renew_step
from tfmagic.fixes.editing.draft import Draft
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = SAME_STEP
_TITLE = "Turn `unroll` off in the recurrent layer"
_CAVEAT = "The layer now starts much sooner, but each of its steps can be somewhat slower."


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    if not any(facts.unrolling and facts.unrolling.recurrent_layer for facts in recording.functions):
        return
    at_finding = [call for call in cells.at(site_of(finding), cst.Call) if _unrolls(call)]
    layers = [
        call for each in at_finding[:1] for call in cells.cell_of(each).find(cst.Call) if _unrolls(call)
    ]
    called = {syntax.dotted(call.func) for call in cells.current.find(cst.Call)}
    makers = {maker.name.value for each in layers if (maker := cells.outermost_definition(each))}
    if layers and (cells.is_current(layers[0]) or makers & called):
        draft = Draft(cells)
        for layer in layers:
            draft.set_keyword(layer, "unroll", None)
        yield draft.candidate(_TITLE, caveat=_CAVEAT)
        return
    is_two_way = any("Bidirectional" in syntax.code(cells.statement(each)) for each in layers)
    for settings in _adjustments(recording, cells, layers, is_two_way):
        draft = Draft(cells)
        renewals = (renew_step(use) for use in recording.keras if is_compiled_earlier(cells, use))
        draft.prepend("\n".join(["# The layer keeps its weights.", settings, *dict.fromkeys(renewals)]))
        yield draft.candidate(_TITLE, caveat=_CAVEAT)


def _unrolls(call: cst.Call) -> bool:
    return syntax.dotted(syntax.keywords(call).get("unroll")) not in ("", "False")


def _adjustments(
    recording: Recording, cells: Cells, layers: list[cst.Call], is_two_way: bool
) -> Iterator[str]:
    named = [name for layer in layers for name in _names_of(cells, layer)]
    if layers and len(named) >= len(layers):
        yield "\n".join(f"{name}.unroll = False" for name in named)
    models = [model_of(use) for use in recording.keras] + [
        name for each in layers for name in _holders(cells, each)
    ]
    for model in dict.fromkeys(
        each for each in models if cells.is_taken(each) and each not in cells.current.bound
    ):
        loop = f'for layer in {model}.layers:\n    if hasattr(layer, "unroll"):\n        layer.unroll = False'
        if is_two_way:
            loop += '\n    if hasattr(layer, "forward_layer"):'
            loop += "\n        layer.forward_layer.unroll = layer.backward_layer.unroll = False"
        yield re.sub(r"\blayer\b", cells.fresh_name("each_layer"), loop) if cells.is_taken("layer") else loop


def _names_of(cells: Cells, layer: cst.Call) -> list[str]:
    """The code that reaches a layer which was assigned to a global name, or to an attribute in a class."""
    assignment, maker = cells.parent(layer), cells.outermost_definition(layer)
    target = syntax.dotted(assignment.targets[0].target) if isinstance(assignment, cst.Assign) else ""
    if target.startswith("self.") and isinstance(maker, cst.ClassDef):
        return [owner + target.removeprefix("self") for owner in _holders(cells, layer)]
    return [target] if target and maker is None else []


def _holders(cells: Cells, layer: cst.Call) -> list[str]:
    """The global names that probably hold the model around a layer."""
    maker, statement = cells.outermost_definition(layer), cells.statement(layer)
    if maker is None:
        added_to = [syntax.dotted(syntax.receiver(call)) for call in cells.around(layer, cst.Call)]
        built = [
            each
            for each in cells.cell_of(layer).module.body
            if re.search(r"\b(Model|Sequential)\(", syntax.code(each))
        ]
        return [
            name for each in (statement, *built) if each in built for name in syntax.binds(each)
        ] + added_to
    assignments = (each for cell in cells.mentioning(maker.name.value) for each in cell.find(cst.Assign))
    return [
        syntax.dotted(each.targets[0].target)
        for each in assignments
        if isinstance(each.value, cst.Call) and syntax.dotted(each.value.func) == maker.name.value
    ]
