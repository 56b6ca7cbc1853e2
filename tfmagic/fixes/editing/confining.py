"""Ends a fixed cell with lines that put back, for later cells, what it has redefined."""

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import libcst as cst

from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.functions import is_tf_function
from tfmagic.fixes.editing.redefining import new_methods
from tfmagic.model.evidence import Source

_HEADING = "# Later cells get {} as before, since the change above was checked for this cell only."
_SWITCH = "run_functions_eagerly"


class Confined(NamedTuple):
    cell: str
    ending: str
    """The lines that put things back."""
    names: list[str]


class Leftovers(NamedTuple):
    """What the original leaves for later cells."""

    definitions: Collection[str]
    """The names of its functions, classes, datasets and loaders."""
    settings: Mapping[str, Any]
    """Those that the fix leaves otherwise, by path."""
    shows_a_value: bool


def confined(sources: Sequence[Source], fixed: str, leftovers: Leftovers) -> Confined | None:
    """`sources` end with the original cell. None if the fix leaves nothing changed."""
    old, new = Cells(sources), Cells([*sources[:-1], Source(fixed, "", "")])
    before, after = (list(_top_level(each.current.find(cst.Module)[0].body)) for each in (old, new))
    body: list[Any] = list(new.current.module.body)
    ending, names = list[str](), list[str]()
    changed = _changed(before, after, leftovers.definitions)
    for path in changed:
        own = [each for each in before if path in _targets(each)]
        # `data = data.map(...)` starts from the earlier cell's dataset.
        if not own or (not isinstance(own[0], cst.BaseCompoundStatement) and path in syntax.reads(own[0])):
            saved = new.fresh_name(f"usual_{path.rpartition('.')[2].strip('_')}")
            at = next(
                index
                for index, each in enumerate(body)
                if any(path in _targets(inner) for inner in _top_level([each]))
            )
            (line,) = syntax.statements(f"{saved} = {path}")
            body[at : at + 1] = [
                line.with_changes(leading_lines=body[at].leading_lines),
                body[at].with_changes(leading_lines=[]),
            ]
            ending.append(f"{path} = {saved}")
    for statement in (each for each in before if _targets(each) & set(changed)):
        twin = next((each for each in reversed(after) if _targets(each) == _targets(statement)), None)
        ending += _defined_again(old, statement, twin)
    names += changed
    for path, value in leftovers.settings.items():
        model, _, setting = path.rpartition(".")
        names.append(path)
        if setting == _SWITCH:
            tf = next((name for name, target in new.imports.items() if target == "tensorflow"), "tf")
            ending.append(f"{tf}.config.{_SWITCH}({value})")
        else:
            ending += [
                f"{path} = {value}",
                f"{model}.train_function = {model}.test_function = {model}.predict_function = None",
            ]
    if not ending:
        return None
    listed = " and ".join(", ".join(f"`{name}`" for name in names).rsplit(", ", 1))
    lines = "\n".join(dict.fromkeys(ending))
    last, shown = body[-1], ""
    if (
        leftovers.shows_a_value
        and isinstance(last, cst.SimpleStatementLine)
        and isinstance(last.body[-1], cst.Expr)
    ):
        shown = new.fresh_name("shown")
        assignment = cst.Assign([cst.AssignTarget(cst.Name(shown))], last.body[-1].value)
        body[-1] = last.with_changes(body=[*last.body[:-1], assignment])
    assert new.current.masked is not None
    text = new.current.masked.unmask(new.current.module.with_changes(body=body).code).rstrip("\n")
    return Confined(
        f"{text}\n\n{_HEADING.format(listed)}\n{lines}\n{shown}".rstrip("\n") + "\n", lines, names
    )


def _top_level(block: Sequence[cst.CSTNode]) -> Iterator[cst.CSTNode]:
    """The statements of the cell's own scope, also inside its loops."""
    for statement in block:
        if isinstance(statement, cst.For | cst.While | cst.With | cst.If | cst.Try):
            yield from _top_level(statement.body.body)
        else:
            yield statement


def _targets(statement: cst.CSTNode) -> set[str]:
    if isinstance(statement, cst.FunctionDef | cst.ClassDef):
        return {statement.name.value}
    if syntax.assigned_value(statement) is None:
        return set()
    return syntax.binds(statement) | {
        syntax.dotted(each.target) for each in syntax.find(statement, cst.AssignTarget)
    } - {""}


def _meaning(node: cst.CSTNode) -> str:
    return ast.dump(ast.parse(syntax.code(node)))


def _changed(before: list[cst.CSTNode], after: list[cst.CSTNode], definitions: Collection[str]) -> list[str]:
    """The definitions that the fix makes in another way, or from one that it does."""
    kept, functions = (
        set(map(_meaning, filter(_targets, before))),
        {each.name.value for each in after if isinstance(each, cst.FunctionDef)},
    )
    changed: dict[str, None] = {}
    for statement in filter(_targets, after):
        is_assignment = not isinstance(statement, cst.BaseCompoundStatement)
        is_built_on = is_assignment and not changed.keys().isdisjoint(syntax.reads(statement))
        if is_built_on or _meaning(statement) not in kept:
            # As in `Trainer.step = step`.
            is_method = syntax.dotted(syntax.assigned_value(statement)) in functions
            changed |= {
                path: None
                for path in sorted(_targets(statement))
                if path in definitions or ("." in path and is_method)
            }
    return list(changed)


def _defined_again(
    cells: Cells, original: cst.CSTNode, fixed: cst.CSTNode | None, owner: str = ""
) -> Iterator[str]:
    if isinstance(original, cst.ClassDef) and isinstance(fixed, cst.ClassDef):
        methods = {each.name.value: each for each in fixed.body.body if isinstance(each, cst.FunctionDef)}
        rewritten = []
        for method in (each for each in original.body.body if isinstance(each, cst.FunctionDef)):
            twin = methods.get(method.name.value)
            if twin and _meaning(twin) != _meaning(method):
                unwrapped = _unwrapped(cells, method, twin, f"{original.name.value}.")
                yield from unwrapped
                rewritten += [] if unwrapped else [method]
        again = original.with_changes(body=original.body.with_changes(body=rewritten))
        yield "".join(syntax.code(each) for each in new_methods(cells, fixed, again)).strip("\n")
    else:
        yield from _unwrapped(cells, original, fixed) or [
            syntax.code(original.with_changes(leading_lines=[])).strip("\n")
        ]


def _unwrapped(cells: Cells, original: cst.CSTNode, fixed: cst.CSTNode | None, owner: str = "") -> list[str]:
    """One line does it where only a `tf.function` decorator differs."""
    if not isinstance(original, cst.FunctionDef) or not isinstance(fixed, cst.FunctionDef):
        return []
    is_decorated = [is_tf_function(cells, each.decorator) for each in fixed.decorators] == [True]
    if not is_decorated or len(original.decorators) > 1:
        return []
    if _meaning(original.with_changes(decorators=[])) != _meaning(fixed.with_changes(decorators=[])):
        return []
    path = owner + original.name.value
    plain = f"{path}.python_function"
    return [
        f"{path} = "
        + "".join([f"{syntax.code(each.decorator)}({plain})" for each in original.decorators] or plain)
    ]
