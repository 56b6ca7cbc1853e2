"""Converts an argument before the call: to one dtype, or from a list of varying length to one tensor."""

from tfmagic.fixes.claim import FEWER_TRACES
from tfmagic.fixes.editing import Candidates, Lead
from tfmagic.fixes.editing.functions import set_options
from tfmagic.fixes.tracing.arguments import Conversion, convert_arguments, parts_of, type_at

CLAIM = FEWER_TRACES


def candidates(lead: Lead) -> Candidates:
    facts, path = lead.facts, lead.finding.argument
    if facts is None or path is None:
        return
    if lead.finding.code == "varying-dtype":
        for dtype in ("float32", "float64"):
            draft = lead.draft()
            cast = Conversion(f"{draft.tf}.cast(", f", {draft.tf}.{dtype})")
            if convert_arguments(draft, facts, lead.site, {path: cast}):
                yield draft.candidate(f"Cast `{path}` to {dtype} before the call")
    elif (container := type_at(facts, path)) and container.type_name in ("list", "tuple"):
        draft, kinds = lead.draft(), {part.kind for part in parts_of(facts, path).values()}
        stack = Conversion(f"{draft.tf}.{'stack' if 'tensor' in kinds else 'constant'}(", ")")
        if convert_arguments(draft, facts, lead.site, {path: stack}):
            set_options(draft, facts, reduce_retracing="True")
            yield draft.candidate(f"Pass `{path}` as one tensor of any length")
