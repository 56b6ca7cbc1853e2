"""Converts an argument to one dtype before the call."""

from tfmagic.fixes.claim import FEWER_TRACES
from tfmagic.fixes.editing import Candidates, Lead
from tfmagic.fixes.tracing.arguments import Conversion, convert_arguments

CLAIM = FEWER_TRACES


def candidates(lead: Lead) -> Candidates:
    facts, path = lead.facts, lead.finding.argument
    if facts is None or path is None:
        return
    for dtype in ("float32", "float64"):
        draft = lead.draft()
        cast = Conversion(f"{draft.tf}.cast(", f", {draft.tf}.{dtype})")
        if convert_arguments(draft, facts, lead.site, {path: cast}):
            yield draft.candidate(f"Cast `{path}` to {dtype} before the call")
