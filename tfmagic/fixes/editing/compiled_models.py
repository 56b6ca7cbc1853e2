"""Sets one of the options of a Keras model's `compile`, and keeps the optimizer's state."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.model.recording import KerasUse

_KEPT = "# The weights and the optimizer's state are kept.\n"
_STEP_MAKERS = {"fit": "train", "train": "train", "evaluate": "test", "test": "test", "predict": "predict"}


def model_of(use: KerasUse) -> str:
    return use.name.rpartition(".")[0]


def is_compiled_earlier(cells: Cells, use: KerasUse) -> bool:
    """Whether the model comes ready from an earlier cell, and so may have cached a step."""
    model, current = model_of(use), cells.current
    return (
        cells.is_taken(model) and model not in current.bound and f"{model}.compile" not in current.source.text
    )


def renew_step(use: KerasUse) -> str:
    """Code that drops the step that Keras has cached with the old settings."""
    return f"{model_of(use)}.make_{_STEP_MAKERS[use.method.partition('_')[0]]}_function(force=True)"


def with_option(cells: Cells, use: KerasUse, option: str, value: str | None) -> Iterator[Draft]:
    """`value` is None where leaving the option out turns it off."""
    model = model_of(use)
    calls = (call for cell in cells.mentioning("compile") for call in reversed(cell.find(cst.Call)))
    compiles = (call for call in calls if syntax.last_name(call.func) == "compile" and _is_keras(cells, call))
    call = next(
        (
            each
            for each in compiles
            if syntax.dotted(each.func) == f"{model}.compile" or option in syntax.keywords(each)
        ),
        None,
    )
    if call and (cells.is_current(call) or _runs_again(cells, call)):
        draft = Draft(cells)
        draft.set_keyword(call, option, value)
        yield draft
    elif call and not cells.outermost_definition(call) and syntax.dotted(call.func) == f"{model}.compile":
        draft = Draft(cells)
        again = syntax.with_keyword(_with_its_optimizer(call, model), option, value)
        draft.prepend(_KEPT + syntax.code(again))
        yield draft
    settings = f"{model}.{option} = {value or False}\n{renew_step(use)}"
    for call in cells.at(use.site, cst.Call)[:1]:
        draft = Draft(cells)
        holders = [each for each in cells.holders(call) if isinstance(each, cst.BaseStatement)]
        draft.insert_before(_outside_loops(holders, model), syntax.statements(settings))
        yield draft


def draft_for(cells: Cells, node: cst.CSTNode) -> Draft:
    """For an edit to a node, which may stand in a model's loss."""
    draft = Draft(cells)
    if holder := cells.outermost_definition(node):
        _compile_again(draft, holder.name.value)
    return draft


def _compile_again(draft: Draft, function: str) -> None:
    """For a model that an earlier cell compiled with a function which the draft defines anew."""
    cells = draft.cells
    calls = (call for cell in cells.mentioning("compile") for call in reversed(cell.find(cst.Call)))
    for call in (each for each in calls if syntax.method(each) == "compile"):
        if builder := cells.outermost_definition(call):
            again = (
                _outside_its_builder(cells, call, builder, function)
                if isinstance(builder, cst.FunctionDef)
                else None
            )
        elif function not in syntax.reads(call):
            continue
        elif cells.is_current(call):
            return
        else:
            again = call
        if again:
            draft.prepend(
                _KEPT + syntax.code(_with_its_optimizer(again, syntax.dotted(syntax.receiver(again))))
            )
            return


def _outside_its_builder(
    cells: Cells, call: cst.Call, builder: cst.FunctionDef, function: str
) -> cst.Call | None:
    """The call for a model that this cell uses, and that is still as `builder` made it earlier."""
    returned = {syntax.dotted(each.value) for each in syntax.find(builder, cst.Return)}
    for model in (
        syntax.reads(cells.current.module) if returned == {syntax.dotted(syntax.receiver(call))} else ()
    ):
        made = cells.bindings(model)[-1:]
        value = syntax.assigned_value(made[0]) if made and not cells.is_current(made[0]) else None
        if not isinstance(value, cst.Call) or cells.function_named(value.func) is not builder:
            continue
        compiles = (each for cell in cells.mentioning(f"{model}.compile") for each in cell.find(cst.Call))
        if any(
            syntax.dotted(each.func) == f"{model}.compile" and not cells.function_around(each)
            for each in compiles
        ):
            continue
        given = {each.name.value: each.default for each in builder.params.params if each.default}
        given |= dict(
            zip(syntax.parameters(builder), syntax.positional(value), strict=False)
        ) | syntax.keywords(value)
        again = syntax.substituted(call, {name: syntax.operand(each) for name, each in given.items()})
        again = _with_its_optimizer(again.with_changes(func=syntax.expression(f"{model}.compile")), model)
        needed = set(syntax.reads(again)) - {model}
        if function in needed and needed.isdisjoint(syntax.names(builder).local - given.keys()):
            return again
    return None


def _is_keras(cells: Cells, call: cst.Call) -> bool:
    return syntax.receiver(call) is not None and cells.qualified(call.func) != "re.compile"


def _runs_again(cells: Cells, call: cst.Call) -> bool:
    """Whether it stands in a function from an earlier cell that the current cell calls."""
    holder = cells.outermost_definition(call)
    called = {syntax.last_name(each.func) for each in cells.current.find(cst.Call)}
    return holder is not None and holder.name.value in called


def _with_its_optimizer(call: cst.Call, model: str) -> cst.Call:
    if syntax.positional(call):
        first = call.args[0].with_changes(value=syntax.expression(f"{model}.optimizer"))
        return call.with_changes(args=[first, *call.args[1:]])
    return syntax.with_keyword(call, "optimizer", f"{model}.optimizer")


def _outside_loops(holders: list[cst.BaseStatement], model: str) -> cst.BaseStatement:
    """The outermost of these statements, innermost first, before which the model already exists."""
    chosen = holders[0]
    for holder in holders[1:]:
        if isinstance(holder, cst.FunctionDef) or model.partition(".")[0] in syntax.binds(holder):
            break
        chosen = holder
    return chosen
