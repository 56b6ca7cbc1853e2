"""Replaces `predict`, `evaluate` or `fit` on a single batch with the method that skips their set-up."""

import itertools

import libcst as cst

from tfmagic.fixes.claim import Claim
from tfmagic.fixes.editing import Candidates, Cells, Draft, Lead, syntax
from tfmagic.fixes.editing.keras_calls import repeated_calls

CLAIM = Claim("step")
# The method to use instead, and how many positional arguments the two have in common.
_INSTEAD = {
    "predict": ("predict_on_batch", 1),
    "evaluate": ("test_on_batch", 2),
    "fit": ("train_on_batch", 2),
}
_KEPT = {"x", "y", "sample_weight", "class_weight", "return_dict"}
_DROPPED = {"verbose", "batch_size", "shuffle", "epochs"}


def candidates(lead: Lead) -> Candidates:
    """All such calls at once, since each rehearsal of a half-mended loop is slow; then the finding's own."""
    for name, is_careful in itertools.product((None, lead.finding.function), (False, True)):
        draft = lead.draft()
        calls = [call for call in repeated_calls(lead, name) if _has_a_twin(lead.cells, call)]
        for call in calls:
            draft.change(call, _on_batch)
            if is_careful and syntax.method(call) == "evaluate":
                _like_evaluate(draft, call)
        if calls:
            methods = dict.fromkeys(map(syntax.method, calls))
            new = " and ".join(f"`{_INSTEAD[name][0]}`" for name in methods)
            callees = {syntax.code(call.func) for call in calls}
            old = " and ".join(f"`{name}`" for name in (callees if len(callees) == 1 else methods))
            yield draft.candidate(f"Call {new} in place of {old}" + ", with fresh metrics" * is_careful)


def _like_evaluate(draft: Draft, call: cst.Call) -> None:
    """In Colab's Keras, `test_on_batch` adds to the metrics of earlier calls, and gives arrays."""
    line, model = draft.cells.statement(call), syntax.dotted(syntax.receiver(call))
    if model and isinstance(line, cst.SimpleStatementLine) and not syntax.find(line, cst.CompFor):
        draft.insert_before(line, f"{model}.reset_metrics()")
        draft.wrap(call, f"{draft.np}.array(", ").tolist()")


def _has_a_twin(cells: Cells, call: cst.Call) -> bool:
    method, given = syntax.method(call), syntax.keywords(call)
    epochs = syntax.argument(call, 3, "epochs") if method == "fit" else None
    runs_once = epochs is None or syntax.code(epochs) == "1"
    # `train_on_batch` returns no History.
    is_used = method == "fit" and not isinstance(cells.parent(call), cst.Expr)
    return method in _INSTEAD and given.keys() <= _KEPT | _DROPPED and runs_once and not is_used


def _on_batch(call: cst.Call) -> cst.Call:
    instead, shared = _INSTEAD[syntax.method(call)]
    for name in _DROPPED:
        call = syntax.with_keyword(call, name, None)
    if len(syntax.positional(call)) > shared:
        kept = [given for index, given in enumerate(call.args) if index < shared or given.keyword]
        call = call.with_changes(args=[given.with_changes(comma=cst.MaybeSentinel.DEFAULT) for given in kept])
    return call.with_changes(func=call.func.with_changes(attr=cst.Name(instead)))
