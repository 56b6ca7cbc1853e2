"""Passes a list of varying length as one tensor, whose length one graph can leave open."""

from tfmagic.fixes.claim import FEWER_TRACES
from tfmagic.fixes.editing import Candidates, Lead
from tfmagic.fixes.editing.functions import set_options
from tfmagic.fixes.tracing.arguments import Conversion, convert_arguments, parts_of, type_at

CLAIM = FEWER_TRACES


def candidates(lead: Lead) -> Candidates:
    facts, path = lead.facts, lead.finding.argument
    container = type_at(facts, path) if facts and path else None
    if facts is None or container is None or container.type_name not in ("list", "tuple"):
        return
    draft = lead.draft()
    holds_tensors = any(each.kind == "tensor" for each in parts_of(facts, container.path).values())
    stack = Conversion(f"{draft.tf}.{'stack' if holds_tensors else 'constant'}(", ")")
    if convert_arguments(draft, facts, lead.site, {container.path: stack}):
        set_options(draft, facts, reduce_retracing="True")
        yield draft.candidate(f"Pass `{path}` as one tensor of any length")
