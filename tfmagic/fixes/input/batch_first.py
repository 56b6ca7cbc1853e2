"""Batches before a map, so that its function is started once for each batch."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import SAME_ELEMENTS
from tfmagic.fixes.compute.lifting import CannotLift, Way
from tfmagic.fixes.compute.whole_batch import batched_copy
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.input.pipelines import SlowLink, can_rearrange, detached, rearrange, slow_links
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = SAME_ELEMENTS
_ONE_FOR_ONE = ("map", "shuffle", "repeat", "prefetch", "cache")
_ONE_AT_A_TIME_ONLY = ("Random", "PyFunc", "ReadFile", "DecodeJpeg", "DecodePng", "DecodeImage", "DecodeWav")


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for slow in slow_links(recording, cells):
        end = slow.at
        while end < len(slow.links) and _can_follow_the_batch(slow, end):
            end += 1
        # Behind a cache, the map would run in every epoch again.
        passes_a_cache = "cache" in map(syntax.method, slow.links[slow.at : end])
        if slow.stage.method != "map" or passes_a_cache or end in (slow.at, len(slow.links)):
            continue
        start = slow.at
        while (
            start and syntax.method(slow.links[start - 1]) == "map" and _can_follow_the_batch(slow, start - 1)
        ):
            start -= 1
        title = f"Batch before `{slow.stage.name}`"
        for first in dict.fromkeys((start, slow.at)):
            links = slow.links[first : end + 1]
            if syntax.method(links[-1]) == "batch" and can_rearrange(cells, links):
                yield _adapted(cells, links).candidate(title, needs_proof=True)
                if copied := _copied(cells, links):
                    yield copied.candidate(f"{title}, with a copy of it for batches", needs_proof=True)
                yield _vectorized(cells, links).candidate(
                    f"{title}, with `tf.vectorized_map`", needs_proof=True
                )


def _can_follow_the_batch(slow: SlowLink, index: int) -> bool:
    """A random map would draw once for a whole batch."""
    stage = slow.stage_of(index)
    if stage is None or stage.method not in _ONE_FOR_ONE or stage.random:
        return False
    return not any(word in op for op in stage.op_types for word in _ONE_AT_A_TIME_ONLY)


def _maps_last(links: list[cst.Call]) -> list[cst.Call]:
    return sorted(map(detached, links), key=lambda link: syntax.method(link) == "map")


def _adapted(cells: Cells, links: list[cst.Call]) -> Draft:
    """The functions get edits that mean the same for a single example."""
    draft, order = Draft(cells), _maps_last(links)
    for index, link in enumerate(order):
        if syntax.method(link) != "map" or not link.args:
            continue
        order[index] = cst.ensure_type(link.visit(_ForBatches()), cst.Call)
        function = cells.function_named(link.args[0].value)
        for call in syntax.find(function, cst.Call) if function else ():
            if _for_batches(call) is not call:
                draft.change(call, _for_batches)
    rearrange(draft, links, order)
    return draft


def _for_batches(call: cst.Call) -> cst.Call:
    if syntax.method(call) == "parse_single_example" and syntax.receiver(call):
        return call.with_changes(func=call.func.with_changes(attr=cst.Name("parse_example")))
    if syntax.method(call) == "stack" and len(call.args) == 1:
        return syntax.with_keyword(call, "axis", "-1")
    return call


class _ForBatches(cst.CSTTransformer):
    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        return _for_batches(updated_node)


def _copied(cells: Cells, links: list[cst.Call]) -> Draft | None:
    """For functions that reshape or reduce, which means something else for a batch."""
    draft, order = Draft(cells), _maps_last(links)
    before = cells.outermost_definition(links[0]) or cells.statement(links[0])
    for index, link in enumerate(order):
        is_a_map = syntax.method(link) == "map" and link.args
        function = cells.function_named(link.args[0].value) if is_a_map else None
        if function:
            try:
                name = cst.Name(batched_copy(draft, function, Way(draft.tf, keeps_dims=True), before))
            except CannotLift:
                return None
            order[index] = link.with_changes(args=[link.args[0].with_changes(value=name), *link.args[1:]])
    if draft.is_empty:
        return None
    rearrange(draft, links, order)
    return draft


def _vectorized(cells: Cells, links: list[cst.Call]) -> Draft:
    draft, order = Draft(cells), _maps_last(links)
    for index, link in enumerate(order):
        if syntax.method(link) == "map" and link.args:
            function = syntax.operand(link.args[0].value)
            over_rows = f"lambda *batch: {draft.tf}.vectorized_map(lambda row: {function}(*row), batch)"
            first = link.args[0].with_changes(value=syntax.expression(over_rows))
            order[index] = link.with_changes(args=[first, *link.args[1:]])
    rearrange(draft, links, order)
    return draft
