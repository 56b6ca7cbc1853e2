"""Replaces `model.predict(x)` on a single batch with a call of the model itself."""

from collections.abc import Iterator

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import Claim
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.keras_calls import repeated_calls
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = Claim("step")


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    draft = Draft(cells)
    for call in repeated_calls(recording, cells, finding.function):
        model, batch = syntax.receiver(call), syntax.argument(call, 0, "x")
        if (
            syntax.last_name(call.func) == "predict"
            and model
            and batch
            and "callbacks" not in syntax.keywords(call)
        ):
            draft.replace(call, f"{syntax.code(model)}({syntax.code(batch)}, training=False).numpy()")
    if not draft.is_empty:
        yield draft.candidate("Call the model itself in place of `predict`")
