"""Calls a model once on all rows before a loop that called it row by row, and looks the rows up."""

import re
from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.effects import may_train, may_vary
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

_PREDICTING = ("predict", "predict_on_batch")
_ONE_ROW = re.compile(
    r"\[(None|\w+\.newaxis)\b|expand_dims\(|reshape\((.*, )?[(\[]?1,|\(\[\w+\]|\[(\w+) ?: ?\3 ?\+ ?1\]"
)
_WALKING = {"range", "len", "zip", "enumerate", "iterrows", "itertuples", "items", "values"}
_SCOPES = (cst.For, cst.While, cst.BaseComp, cst.FunctionDef, cst.Lambda, cst.If, cst.IfExp, cst.Try)


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for call, holder, values in _model_calls(finding, cells):
        loop = next((each for each in cells.holders(holder) if isinstance(each, _SCOPES)), None)
        if isinstance(loop, cst.For | cst.ListComp | cst.GeneratorExp):
            yield from _batched(cells, loop, call, holder, values)


def _model_calls(finding: Finding, cells: Cells) -> Iterator[tuple[cst.Call, cst.Call, dict[str, str]]]:
    """Each with the call that stands in the loop: itself, or that of a one-line function around it."""
    for call in cells.at(site_of(finding), cst.Call):
        if _is_on_one_row(cells, call):
            yield call, call, {}
        elif (function := cells.function_named(call.func)) and (returned := _returned(function)):
            given = map(syntax.operand, syntax.positional(call))
            values = dict(zip(syntax.parameters(function), given, strict=False))
            if len(values) == len(call.args) == len(syntax.names(function).local):
                inner = (each for each in syntax.find(returned, cst.Call) if _is_on_one_row(cells, each))
                yield from ((each, call, values) for each in inner)


def _returned(function: cst.FunctionDef) -> cst.BaseExpression | None:
    returns = syntax.find(function, cst.Return)
    return returns[0].value if returns and len(function.body.body) == 1 == len(returns) else None


def _is_on_one_row(cells: Cells, call: cst.Call) -> bool:
    if len(syntax.positional(call)) != 1 or syntax.code(call).count("training=True"):
        return False
    if syntax.method(call) in _PREDICTING:
        return True
    is_model = isinstance(call.func, cst.Name) and cells.is_taken(call.func.value)
    row = call.args[0].value
    for loop in cells.around(call, cst.For)[:1]:
        row = _with_earlier_lines(row, loop, cells.statement(call))
    return is_model and not cells.function_named(call.func) and bool(_ONE_ROW.search(syntax.code(row)))


def _batched(
    cells: Cells,
    loop: cst.For | cst.ListComp | cst.GeneratorExp,
    call: cst.Call,
    holder: cst.Call,
    values: dict[str, str],
) -> Iterator[Candidate]:
    head = loop if isinstance(loop, cst.For) else loop.for_in
    targets = set(syntax.reads(head.target))
    row = syntax.substituted(call.args[0].value, values)
    changing = syntax.binds(loop) - targets if isinstance(loop, cst.For) else set()
    if isinstance(loop, cst.For):
        row = _with_earlier_lines(row, loop, cells.statement(holder))
    if (
        (isinstance(head, cst.CompFor) and (head.ifs or head.inner_for_in))
        or not syntax.called(head.iter) <= _WALKING
        or may_train(cells, loop)
        or targets.isdisjoint(syntax.reads(row))
        or not changing.isdisjoint(syntax.reads(row, call.func))
        or not targets.isdisjoint(syntax.reads(call.func))
        or may_vary(cells, row)
    ):
        return
    draft, outputs, index = Draft(cells), cells.fresh_name("all_outputs"), cells.fresh_name("row")
    over, target = syntax.code(head.iter), syntax.code(head.target)
    batch = f"{draft.np}.concatenate([{syntax.code(row)} for {target} in {over}])"
    whole = call.with_changes(
        args=[call.args[0].with_changes(value=syntax.expression(batch)), *call.args[1:]]
    )
    if syntax.method(call) == "predict":
        whole = syntax.with_keyword(whole, "batch_size", "256")
    # Slicing a tensor takes a hundred times as long as slicing an array.
    reading = next((each for each in cells.around(call, cst.Call) if syntax.receiver(each) is call), None)
    line, model = f"{outputs} = {syntax.code(whole)}", syntax.code(call.func)
    if holder is call and reading and syntax.method(reading) == "numpy":
        line, holder, call = f"{line}.numpy()", reading, reading
    draft.insert_before(cells.statement(loop), syntax.statements(line))
    looked_up = syntax.expression(f"{outputs}[{index} : {index} + 1]")
    if holder is call:
        draft.change(call, lambda _: looked_up)
    else:
        returned = next(each for each in cells.around(call, cst.Return)).value
        assert returned is not None
        inlined = looked_up if returned is call else returned.deep_replace(call, looked_up)
        draft.replace(holder, syntax.operand(syntax.substituted(inlined, values)))
    inner = head.target.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    elements = [cst.Name(index), inner if isinstance(head.target, cst.Tuple) else head.target]
    numbered = cst.Tuple([cst.Element(each) for each in elements], lpar=[], rpar=[])
    draft.change(
        head, lambda each: each.with_changes(target=numbered, iter=syntax.expression(f"enumerate({over})"))
    )
    yield draft.candidate(
        f"Call `{model}` once, on all rows",
        needs_proof=True,
        regroups_steps=True,
        regroups_calls=True,
    )


def _with_earlier_lines(row: cst.BaseExpression, loop: cst.For, statement: cst.CSTNode) -> cst.BaseExpression:
    """Spells out the names that the loop's earlier lines assign."""
    lines = list(loop.body.body)
    for line in reversed(lines[: lines.index(statement)] if statement in lines else []):
        names, value = syntax.binds(line), syntax.assigned_value(line)
        if value and len(names) == 1 and syntax.code(line).lstrip().startswith(f"{min(names)} ="):
            row = syntax.substituted(row, {min(names): syntax.operand(value)})
    return row
