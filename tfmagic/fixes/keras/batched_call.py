"""Makes one call on all rows before a loop that made it row by row, and hands its results out."""

import libcst as cst

from tfmagic.fixes.editing import Candidates, Cells, Lead, syntax
from tfmagic.fixes.values import Declined

Loop = cst.For | cst.BaseComp
_SCOPES = (cst.For, cst.While, cst.BaseComp, cst.FunctionDef, cst.Lambda)


def candidates(lead: Lead) -> Candidates:
    cells, recording = lead.cells, lead.recording
    loops = {call: loop for call in lead.costly(cst.Call) if call.args and (loop := _loop_of(cells, call))}
    calls = [call for call in loops if cells.is_a_value(call) and not call.args[0].star]
    values = lead.watch(node for call in calls for node in (call, call.args[0].value))
    models = {use.name for use in recording.keras if use.method.startswith("predict")}
    for call in calls:
        result, row = values[call], values[call.args[0].value]
        is_on_one_row = result.is_one_row and row.is_one_row and result.is_costly
        if is_on_one_row if result.times else syntax.dotted(call.func) in models:
            title = f"Call `{syntax.brief(call.func)}` once, on all rows"
            with lead.attempt(title):
                yield from _batched(lead, loops[call], call, title)


def _loop_of(cells: Cells, call: cst.Call) -> Loop | None:
    scope = next((holder for holder in cells.holders(call) if isinstance(holder, _SCOPES)), None)
    return scope if isinstance(scope, Loop) else None


def _batched(lead: Lead, loop: Loop, call: cst.Call, title: str) -> Candidates:
    cells, draft = lead.cells, lead.draft()
    head = loop if isinstance(loop, cst.For) else loop.for_in
    targets, row = set(syntax.reads(head.target)), cells.spelled_out(call.args[0].value, loop)
    carried = syntax.binds(loop) - targets if isinstance(loop, cst.For) else set()
    if targets.isdisjoint(syntax.reads(row)) or not carried.isdisjoint(syntax.reads(row)):
        raise Declined("Its input is not known before the loop.")
    if not (carried | targets).isdisjoint(syntax.reads(call.func)):
        raise Declined("Each pass calls something else.")
    over = syntax.code(head if head is not loop else cst.CompFor(head.target, head.iter))
    batch = syntax.expression(f"{draft.np}.concatenate([{syntax.code(row)}{over}])")
    whole = cst.ensure_type(call.deep_replace(call.args[0].value, batch), cst.Call)
    if syntax.method(call) == "predict" and any(use.method == "predict" for use in lead.recording.keras):
        whole = syntax.with_keyword(whole, "batch_size", "256")
    # Slicing a tensor takes a hundred times as long as slicing an array.
    reading = cells.call_on(call, "numpy")
    outputs = draft.fresh_name("outputs")
    rows = f"{syntax.code(whole)}{'.numpy()' * bool(reading)}[:, None]"
    draft.insert_before(cells.statement(loop), f"{outputs} = iter({rows})")
    draft.replace(reading or call, f"next({outputs})")
    yield draft.candidate(title, needs_proof=True, regroups_steps=True, regroups_calls=True)
