"""Computes the features of a frozen base once, and trains the layers above it on those."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.keras_calls import pipeline_of
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

_SPLIT = """\
# `{head}` shares its layers and its optimizer with `{model}`, so fitting it trains `{model}`.
{cut} = next(index for index, layer in enumerate({model}.layers) if layer.trainable_weights)
while "Dropout" in type({model}.layers[{cut} - 1]).__name__:
    {cut} -= 1
{base}, {head} = {keras}.Sequential({model}.layers[:{cut}]), {keras}.Sequential({model}.layers[{cut}:])
{head}.compile({model}.optimizer, loss={model}.loss{metrics})"""


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for use in (each for each in recording.keras if each.method == "fit" and each.epochs > 1):
        for call in (each for each in cells.at(use.site, cst.Call) if syntax.method(each) == "fit"):
            model, given = syntax.dotted(syntax.receiver(call)), syntax.keywords(call)
            data, pipeline = syntax.argument(call, 0, "x"), pipeline_of(use, recording)
            is_arrays = syntax.argument(call, 1, "y") is not None
            is_fixed = pipeline and not pipeline.may_vary and not pipeline.has("shuffle", "repeat")
            # A callback would get the head for its model, and save or inspect that.
            if model and data and (is_arrays or is_fixed) and "callbacks" not in given:
                yield _split(cells, call, model, data, is_arrays)


def _split(cells: Cells, call: cst.Call, model: str, data: cst.BaseExpression, is_arrays: bool) -> Candidate:
    draft = Draft(cells)
    base, head, cut = map(cells.fresh_name, ("frozen_part", "trained_part", "first_trained"))
    compiles = (each for cell in cells.mentioning("compile") for each in reversed(cell.find(cst.Call)))
    compiled = next((each for each in compiles if syntax.method(each) == "compile"), None)
    metrics = syntax.keywords(compiled).get("metrics") if compiled else None
    lines = _SPLIT.format(
        model=model,
        base=base,
        head=head,
        cut=cut,
        keras=draft.keras,
        metrics=f", metrics={syntax.code(metrics)}" if metrics else "",
    )
    draft.insert_before(cells.statement(call), syntax.statements(lines))
    draft.replace(call.func, f"{head}.fit")

    def features(node: cst.BaseExpression, *, is_array: bool) -> None:
        mapped = f"{syntax.operand(node)}.map(lambda x, *rest: ({base}(x), *rest)).cache()"
        draft.replace(node, f"{base}.predict({syntax.code(node)}, verbose=0)" if is_array else mapped)

    features(data, is_array=is_arrays)
    if validation := syntax.keywords(call).get("validation_data"):
        parts = validation.elements if isinstance(validation, cst.Tuple | cst.List) else ()
        features(parts[0].value if parts else validation, is_array=bool(parts))
    return draft.candidate(
        "Compute the frozen layers' features once",
        caveat="The features are kept in memory.",
        needs_proof=True,
        kept_bytes=0.0,
    )
