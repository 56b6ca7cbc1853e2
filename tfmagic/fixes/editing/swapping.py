"""Turns a rewrite of a user's module into lines that swap its changed functions into the loaded one."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import libcst as cst

from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.redefining import ExplicitSuper
from tfmagic.model.evidence import Source


class LoadedModule(NamedTuple):
    name: str
    source: Source
    aliases: Mapping[str, Sequence[str]]
    """For each of its global names, the notebook's names for the same object."""


def swapped_in(module: LoadedModule, rewritten: str, sources: Sequence[Source]) -> str | None:
    """The last of `sources` below those lines. None where more than functions and imports have changed."""
    cells = Cells(sources)
    before, after = (cst.parse_module(text).body for text in (module.source.text, rewritten))
    old, new = dict(_functions(before)), dict(_functions(after))
    others = [
        [_meaning(each) for each in body if not isinstance(each, cst.FunctionDef | cst.ClassDef)]
        for body in (before, after)
    ]
    added = [
        each
        for each in after
        if not isinstance(each, cst.FunctionDef | cst.ClassDef) and _meaning(each) not in others[0]
    ]
    changed = {
        path: node for path, node in new.items() if path not in old or _meaning(node) != _meaning(old[path])
    }
    if (
        not changed
        or set(others[0]) - set(others[1])
        or any(syntax.find(each, cst.Global) for each in changed.values())
    ):
        return None
    known = [name for name, target in cells.imports.items() if target == module.name]
    handle = known[0] if known else cells.fresh_name(f"{module.name.rpartition('.')[2]}_module")
    lines = [] if known else [f"import {module.name} as {handle}"]
    qualified = {name: f"{handle}.{name}" for name, same in module.aliases.items() if name not in same}
    for statement in added:
        is_import = bool(syntax.find(statement, cst.Import))
        if not is_import and any(map(cells.is_taken, syntax.binds(statement))):
            return None
        lines.append(_in_the_notebook(statement, qualified))
    lines.append(f"# Replaces the version in {module.source.place}.")
    for path, function in changed.items():
        owner, _, name = path.rpartition(".")
        same = [] if owner else module.aliases.get(name, [])
        is_free = name in same or not (
            cells.is_taken(name) or name.startswith("_") or name in syntax.reads(function)
        )
        free = name if is_free else cells.fresh_name(f"new_{name.strip('_')}")
        explicit = f"super({owner}, {next(iter(syntax.parameters(function)), 'self')})"
        function = cst.ensure_type(function.visit(ExplicitSuper(explicit)), cst.FunctionDef)
        lines.append(_in_the_notebook(function.with_changes(name=cst.Name(free)), qualified) + "\n")
        lines += [f"{target} = {free}" for target in (f"{handle}.{path}", *same) if target != free]
    return "\n".join([*lines, "", sources[-1].text.strip("\n"), ""])


def _functions(body: Sequence[cst.CSTNode], owner: str = "") -> Iterator[tuple[str, cst.FunctionDef]]:
    for statement in body:
        if isinstance(statement, cst.FunctionDef):
            yield owner + statement.name.value, statement
        elif isinstance(statement, cst.ClassDef):
            yield from _functions(statement.body.body, f"{owner}{statement.name.value}.")


def _meaning(node: cst.CSTNode) -> str:
    return ast.dump(ast.parse(syntax.code(node)))


def _in_the_notebook(statement: cst.BaseStatement, qualified: Mapping[str, str]) -> str:
    own = getattr(statement, "name", None)
    read = {name: qualified[name] for name in syntax.reads(statement) if name in qualified}
    moved = syntax.substituted(
        statement.with_changes(leading_lines=[], **({"name": cst.Name("_")} if own else {})), read
    )
    return syntax.code(moved.with_changes(name=own) if own else moved).strip("\n")
