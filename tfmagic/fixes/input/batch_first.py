"""Batches before a map, so that its function is started once for each batch."""

import ast

import libcst as cst

from tfmagic.fixes.claim import SAME_ELEMENTS
from tfmagic.fixes.compute.lifting import Lifter, Way, expression
from tfmagic.fixes.editing import Candidates, Lead, syntax
from tfmagic.fixes.input.pipelines import SlowLink, can_rearrange, detached, rearrange, slow_links

CLAIM = SAME_ELEMENTS
_ONE_FOR_ONE = ("map", "shuffle", "repeat", "prefetch", "cache")
_ONE_AT_A_TIME_ONLY = ("Random", "PyFunc", "ReadFile", "DecodeJpeg", "DecodePng", "DecodeImage", "DecodeWav")
_WAYS = {
    "": {},
    ", with columns that broadcast": {"keeps_dims": True},
    ", and leave its function as it is": None,
    ", with `tf.vectorized_map`": {"is_mapped": True},
}


def candidates(lead: Lead) -> Candidates:
    for slow in slow_links(lead):
        start, end, methods = slow.at, slow.at, list(map(syntax.method, slow.links))
        while end < len(methods) and _can_follow_the_batch(slow, end):
            end += 1
        while start and methods[start - 1] == "map" and _can_follow_the_batch(slow, start - 1):
            start -= 1
        # Behind a cache, the map would run in every epoch again.
        if methods[slow.at] != "map" or "cache" in methods[slow.at : end] or methods[end:][:1] != ["batch"]:
            continue
        title = f"Batch before `{slow.stage.name}`"
        chains = (slow.links[at : end + 1] for at in dict.fromkeys((start, slow.at)))
        for links in (links for links in chains if can_rearrange(lead.cells, links)):
            for remark, manner in _WAYS.items():
                way = Way(lead.draft(), lead.cells.statement(links[0]), **manner or {})  # type: ignore[arg-type]
                with lead.attempt(title):
                    order = [detached(link if manner is None else _for_batches(link, way)) for link in links]
                    rearrange(way.draft, links, sorted(order, key=lambda link: syntax.method(link) == "map"))
                    yield way.draft.candidate(title + remark, needs_proof=True)


def _can_follow_the_batch(slow: SlowLink, index: int) -> bool:
    """A random map would draw once for a whole batch."""
    stage = slow.stage_of(index)
    if stage is None or stage.method not in _ONE_FOR_ONE or stage.random:
        return False
    return not any(word in op for op in stage.op_types for word in _ONE_AT_A_TIME_ONLY)


def _for_batches(link: cst.Call, way: Way) -> cst.Call:
    """Raises Declined."""
    given = syntax.argument(link, 0, "map_func")
    if syntax.method(link) != "map" or given is None:
        return link
    lifter, text = Lifter(way), syntax.operand(given)
    if way.is_mapped:
        text = f"lambda *batch: {way.module}.vectorized_map(lambda row: {text}(*row), batch)"
    elif function := way.draft.cells.function_named(given):
        text = lifter.copy_for_batches(function, dict.fromkeys(syntax.parameters(function), False))
    elif isinstance(given, cst.Lambda):
        lifter.rows, tree = {name: expression(name) for name in syntax.parameters(given)}, syntax.tree(given)
        text = syntax.quoted(ast.unparse(ast.Lambda(tree.args, lifter.lift(tree.body))))
    return cst.ensure_type(link.deep_replace(given, syntax.expression(text)), cst.Call)
