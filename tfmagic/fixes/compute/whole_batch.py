"""Replaces `tf.map_fn` over a batch, or pandas's `apply` over a column, with one call on all of it."""

import ast
import contextlib
import itertools
from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import Claim
from tfmagic.fixes.compute.lifting import CannotLift, Lifter, Way, expression, lifted_function
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, costly_sites
from tfmagic.fixes.editing.compiled_models import draft_for
from tfmagic.fixes.editing.draft import Draft
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = Claim(lasts=True)
Mapped = tuple[cst.Call, cst.BaseExpression, cst.BaseExpression]
"""A call, its function, and what that is applied to."""


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    """All the costly calls at once, as a loss and a metric may share the cost; then the first alone."""
    calls = (call for site in costly_sites(finding, recording) for call in cells.at(site, cst.Call))
    found = [each for call in dict.fromkeys(calls) if (each := _mapped(call))]
    for chosen, keeps_dims in itertools.product((found, found[:1]) if found else (), (False, True)):
        draft = draft_for(cells, chosen[0][0])
        with contextlib.suppress(CannotLift):
            for mapped in chosen:
                _on_the_whole(draft, mapped, keeps_dims)
            names = " and ".join(f"`{syntax.dotted(function) or 'lambda'}`" for _, function, _ in chosen)
            what = "batch" if syntax.method(chosen[0][0]) == "map_fn" else "column"
            title = f"Run {names} on the whole {what}" + ", with columns that broadcast" * keeps_dims
            yield draft.candidate(title, needs_proof=True)
    for call, function, rows in (each for each in found[:1] if syntax.method(each[0]) == "map_fn"):
        draft = draft_for(cells, call)
        draft.replace(call, f"{draft.tf}.vectorized_map({syntax.code(function)}, {syntax.code(rows)})")
        yield draft.candidate("Use `tf.vectorized_map` in place of `tf.map_fn`")


def _mapped(call: cst.Call) -> Mapped | None:
    function = syntax.argument(call, 0, "fn")
    if syntax.method(call) == "map_fn":
        rows = syntax.argument(call, 1, "elems")
    else:
        is_applied = syntax.method(call) in ("apply", "progress_apply") and len(syntax.positional(call)) == 1
        rows = syntax.receiver(call) if is_applied else None
    return (call, function, rows) if function and rows else None


def _on_the_whole(draft: Draft, mapped: Mapped, keeps_dims: bool) -> None:
    (call, function, rows), cells = mapped, draft.cells
    is_tensor = syntax.method(call) == "map_fn"
    uses_numpy = not is_tensor and any(syntax.find(cells.function_named(function) or function, cst.IfExp))
    way = Way(draft.tf if is_tensor else draft.np if uses_numpy else "", keeps_dims)
    if isinstance(function, cst.Lambda) and len(parameters := syntax.parameters(function)) == 1:
        lifter = Lifter(way, {parameters[0]: expression(f"({syntax.code(rows)})")})
        body = syntax.expression(ast.unparse(lifter.lift(expression(f"({syntax.code(function.body)})"))))
        draft.replace(
            call,
            syntax.operand(body) if isinstance(cells.parent(call), cst.BaseExpression) else syntax.code(body),
        )
        return
    name = syntax.code(function)
    if definition := cells.function_named(function):
        name = batched_copy(draft, definition, way, cells.outermost_definition(call) or cells.statement(call))
    draft.replace(call, f"{name}({syntax.code(rows)})")


def batched_copy(draft: Draft, function: cst.FunctionDef, way: Way, before: cst.BaseStatement) -> str:
    """The name of a function that does for a batch what this one does for a row. Raises CannotLift."""
    (tree,) = ast.parse(syntax.code(function)).body
    assert isinstance(tree, ast.FunctionDef)
    lifted = lifted_function(way, tree)
    if ast.dump(lifted) != ast.dump(tree):
        lifted.name = draft.cells.fresh_name(f"{tree.name}_of_batch")
        draft.insert_before(before, syntax.statements(ast.unparse(lifted)))
    return lifted.name
