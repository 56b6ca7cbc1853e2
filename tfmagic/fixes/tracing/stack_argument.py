"""Passes a list of varying length as one tensor, whose length one graph can leave open."""

from collections.abc import Iterator

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import FEWER_TRACES
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.functions import definition_of, set_option, wrappers_of
from tfmagic.fixes.tracing.arguments import Conversion, convert_arguments, parts_of, type_at
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = FEWER_TRACES


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    facts, path = recording.function(finding.function), finding.argument
    container = type_at(facts, path) if facts and path else None
    if facts is None or container is None or container.type_name not in ("list", "tuple"):
        return
    draft = Draft(cells)
    holds_tensors = any(each.kind == "tensor" for each in parts_of(facts, container.path).values())
    stack = Conversion(f"{draft.tf}.{'stack' if holds_tensors else 'constant'}(", ")")
    if not convert_arguments(draft, facts, site_of(finding), {container.path: stack}):
        return
    for wrapper in wrappers_of(cells, definition_of(cells, facts), facts.call_site):
        set_option(draft, wrapper, "reduce_retracing", "True")
    yield draft.candidate(f"Pass `{path}` as one tensor of any length")
