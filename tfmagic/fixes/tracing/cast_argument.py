"""Converts an argument to one dtype before the call."""

from collections.abc import Iterator

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import FEWER_TRACES
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.tracing.arguments import Conversion, convert_arguments
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = FEWER_TRACES


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    facts, path = recording.function(finding.function), finding.argument
    if facts is None or path is None:
        return
    for dtype in ("float32", "float64"):
        draft = Draft(cells)
        cast = Conversion(f"{draft.tf}.cast(", f", {draft.tf}.{dtype})")
        if convert_arguments(draft, facts, site_of(finding), {path: cast}):
            yield draft.candidate(f"Cast `{path}` to {dtype} before the call")
