"""Replaces `tf.map_fn` over the rows of a batch with ops on the whole batch."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.common import syntax
from tfmagic.fixes.common.batches import AlongRows, indexes
from tfmagic.fixes.common.candidate import Candidate
from tfmagic.fixes.common.cells import Cells, site_of
from tfmagic.fixes.common.claim import Claim
from tfmagic.fixes.common.compiled_models import draft_for
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = Claim(lasts=True)


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for call in cells.at(site_of(finding), cst.Call):
        function, rows = syntax.argument(call, 0, "fn"), syntax.argument(call, 1, "elems")
        if syntax.method(call) != "map_fn" or function is None or rows is None:
            continue
        definition = cells.function_named(function)
        if definition and not definition.decorators and not indexes(definition):
            draft, name = draft_for(cells, call), cells.fresh_name(f"{definition.name.value}_of_batch")
            batched = definition.with_changes(name=cst.Name(name), leading_lines=[]).visit(AlongRows())
            before = cells.outermost_definition(call) or cells.statement(call)
            draft.insert_before(before, [cst.ensure_type(batched, cst.FunctionDef)])
            draft.replace(call, f"{name}({syntax.code(rows)})")
            yield draft.candidate(f"Run `{definition.name.value}` on the whole batch", needs_proof=True)
        draft = draft_for(cells, call)
        draft.replace(call, f"{draft.tf}.vectorized_map({syntax.code(function)}, {syntax.code(rows)})")
        yield draft.candidate("Use `tf.vectorized_map` in place of `tf.map_fn`")
