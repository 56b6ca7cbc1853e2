"""Keeps a loop from being unrolled: `tf.range` in place of `range`, or a tensor as a `while`'s counter."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import SAME_STEP
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.tracing.casting import cast_in_arithmetic
from tfmagic.fixes.tracing.collecting import collect_in_tensor_arrays
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = SAME_STEP
_CAVEAT = "A loop in the graph starts sooner but runs slower, so over hundreds of calls the original can win."


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    unrolled = list(dict.fromkeys(_unrolled_loops(finding, recording, cells)))
    loops = [each for each in unrolled if isinstance(each, cst.For) and _is_over_a_range(cells, each)]
    # One loop left in Python can be enough, and the inner one may need its index to be a Python int.
    choices = ((loops, ""), (loops[:1], " in the outer loop"), (loops[-1:], " in the inner loop"))
    for chosen, which in choices if loops else ():
        for with_floats in (False, True):
            draft = Draft(cells)
            for loop in chosen:
                draft.replace(cst.ensure_type(loop.iter, cst.Call).func, f"{draft.tf}.range")
                collect_in_tensor_arrays(draft, loop)
                if with_floats:
                    cast_in_arithmetic(draft, loop.body, syntax.dotted(loop.target))
                    _start_sums_as_floats(draft, loop)
            yield draft.candidate(
                f"Loop over `tf.range`{which}" + ", counting in floats" * with_floats, caveat=_CAVEAT
            )
    for each in unrolled:
        if isinstance(each, cst.While):
            yield from _counting_with_a_tensor(cells, each)


def _unrolled_loops(finding: Finding, recording: Recording, cells: Cells) -> Iterator[cst.For | cst.While]:
    for facts in recording.functions:
        sites = facts.unrolling.loops if facts.unrolling else ()
        if facts.outermost and sites and (sites[0].line, sites[0].file) == (finding.line, finding.file):
            for site in sites:
                around: list[cst.For | cst.While] = [*cells.at(site, cst.For), *cells.at(site, cst.While)]
                yield from sorted(around, key=cells.order)[-1:]


def _is_over_a_range(cells: Cells, loop: cst.For) -> bool:
    return isinstance(loop.iter, cst.Call) and cells.qualified(loop.iter.func) in ("range", "numpy.arange")


def _counting_with_a_tensor(cells: Cells, loop: cst.While) -> Iterator[Candidate]:
    """AutoGraph keeps a `while` as one loop if its condition is a tensor."""
    counters = syntax.binds(loop) & {*syntax.reads(loop.test)}
    for function in cells.around(loop, cst.FunctionDef)[:1]:
        for start in syntax.find(function, cst.Assign):
            name = syntax.dotted(start.targets[0].target)
            if name in counters and isinstance(start.value, cst.Integer):
                draft = Draft(cells)
                draft.wrap(start.value, f"{draft.tf}.constant(", ")")
                yield draft.candidate(f"Count `{name}` with a tensor", caveat=_CAVEAT)


def _start_sums_as_floats(draft: Draft, loop: cst.For) -> None:
    """In a graph's loop a variable keeps its dtype, so `total = 0` could not have floats added to it."""
    updated = syntax.binds(loop)
    for function in draft.cells.around(loop, cst.FunctionDef)[:1]:
        for start in syntax.find(function, cst.Assign):
            if isinstance(start.value, cst.Integer) and syntax.dotted(start.targets[0].target) in updated:
                draft.replace(start.value, f"{start.value.evaluated_value}.0")
