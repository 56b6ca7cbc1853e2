"""Turns `unroll` off in a recurrent layer. A layer from an earlier cell keeps its weights."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.claim import SAME_STEP
from tfmagic.fixes.editing import Candidates, Cells, Lead, syntax
from tfmagic.fixes.editing.compiled_models import is_compiled_earlier, model_of, renew_step

CLAIM = SAME_STEP
_TITLE = "Turn `unroll` off in the recurrent layer"
_CAVEAT = "The layer now starts much sooner, but each of its steps can be somewhat slower."
_SETTING = """\
# The layer keeps its weights. `_flatten_layers` also finds one inside another, as in `Bidirectional`.
for {layer} in {owner}._flatten_layers():
    if getattr({layer}, "unroll", False):
        {layer}.unroll = False"""


def candidates(lead: Lead) -> Candidates:
    cells, recording, draft = lead.cells, lead.recording, lead.draft()
    if not any(facts.unrolling and facts.unrolling.recurrent_layer for facts in recording.functions):
        return
    found = list(filter(_unrolls, cells.at(lead.site, cst.Call)))[:1]
    layers = [call for first in found for call in cells.cell_of(first).find(cst.Call) if _unrolls(call)]
    makers = {maker.name.value for layer in layers if (maker := cells.outermost_definition(layer))}
    if layers and (cells.is_current(layers[0]) or makers & syntax.called(cells.current.module)):
        for layer in layers:
            draft.set_keyword(layer, "unroll", None)
        yield draft.candidate(_TITLE, caveat=_CAVEAT)
        return
    renewals = dict.fromkeys(renew_step(use) for use in recording.keras if is_compiled_earlier(cells, use))
    for owner in dict.fromkeys([*map(model_of, recording.keras), *_owners(cells, layers)]):
        if cells.is_taken(root := owner.partition(".")[0]) and root not in cells.current.bound:
            draft = lead.draft()
            setting = _SETTING.format(layer=draft.fresh_name("layer"), owner=owner)
            draft.prepend("\n".join([setting, *renewals]))
            yield draft.candidate(_TITLE, caveat=_CAVEAT)


def _unrolls(call: cst.Call) -> bool:
    return syntax.dotted(syntax.keywords(call).get("unroll")) not in ("", "False")


def _owners(cells: Cells, layers: list[cst.Call]) -> Iterator[str]:
    """Code that may reach these layers, or a model around them."""
    for layer in layers:
        maker, name = cells.outermost_definition(layer), syntax.assigned_name(cells.statement(layer))
        makers = [maker.name.value] if maker else ["Model", "Sequential"]
        models = [syntax.assigned_name(cells.statement(call)) for by in makers for call in cells.calls_of(by)]
        attribute = name.removeprefix("self") if name.startswith("self.") else ""
        yield from [name] * (maker is None) + [model + attribute for model in models]
