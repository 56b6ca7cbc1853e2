"""Remembers, for each item, what is worked out from it again and again, as from a file for each figure."""

import itertools

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.editing import Candidates, Cells, Lead, syntax
from tfmagic.fixes.editing.hoisting import destinations
from tfmagic.fixes.values import Seen

_A_WHOLE_PASS = 5000
_NAMES, _NUMBERS = ("str", "bytes", "PurePath"), ("int", "float", "generic", "tuple")
_CAVEAT = "`{0}` goes on giving what it has remembered, until you call `{0}.cache_clear()`."


def candidates(lead: Lead) -> Candidates:
    cells = lead.cells
    costly = [node for site in lead.sites for node in cells.values_at(site) if len(_keys(cells, node)) == 1]
    others = (call for call in cells.current.find(cst.Call) if costly and len(_keys(cells, call)) == 1)
    forms = {node: _form(cells, node) for node in sorted(dict.fromkeys([*costly, *others]), key=cells.order)}
    alike = {forms[node]: [use for use in forms if forms[use] == forms[node]] for node in costly}.values()
    groups = [uses for uses in alike if len(uses) == max(map(len, alike))]
    items = {uses[0]: cells.uses_of(uses[0], _keys(cells, uses[0])[0])[0] for uses in groups}
    values = lead.watch(node for use in items for node in (use, items[use], _figure(cells, use)))
    for first, *twins in groups:
        item, figure = values[items[first]], values[_figure(cells, first)]
        if values[first].is_costly and item.is_a(*_NAMES, *_NUMBERS) and figure.sizes:
            # A file's name may come round again only after all the others.
            if not (twins or item.recurs) and item.is_a(*_NAMES):
                item = lead.watch([items[first]], _A_WHOLE_PASS)[items[first]]
            if twins or item.recurs:
                yield _remembered(lead, [first, *twins], figure)


def _remembered(lead: Lead, uses: list[cst.BaseExpression], seen: Seen) -> Candidate:
    """All the figures are taken at once, so that only they are kept, and not what they are taken from."""
    cells, draft, taken = lead.cells, lead.draft(), {}
    name, whole, item = draft.fresh_name("remembered"), draft.fresh_name("whole"), _keys(cells, uses[0])[0]
    for use in uses:
        figure = _figure(cells, use)
        shorter = figure.deep_replace(use, cst.Name(whole))
        taken[figure] = syntax.code(syntax.substituted(shorter, {_keys(cells, use)[0]: item}))
    results = list(dict.fromkeys(taken.values()))
    for figure, result in taken.items():
        pick = f"[{results.index(result)}]" if results[1:] else ""
        draft.replace(figure, f"{name}({_keys(cells, figure)[0]}){pick}")
    body = f"    {whole} = {syntax.operand(uses[0])}\n    return {', '.join(results)}"
    definition = f"@{draft.imported('functools')}.cache\ndef {name}({item}):\n{body}"
    draft.insert_before(cells.statements_around(uses[0])[-1], definition)
    most_values = lead.recording.run.seconds * seen.times / seen.seconds
    return draft.candidate(
        f"Work `{syntax.brief(uses[0])}` out only once for each `{item}`",
        needs_proof=True,
        caveat=_CAVEAT.format(name),
        kept_bytes=most_values * seen.sizes[0],
    )


def _keys(cells: Cells, node: cst.BaseExpression) -> list[str]:
    """The names in it that a loop or a call around it gives their values."""
    changing = [place.changing for place in destinations(cells, node)[:1]]
    return [name for name in syntax.reads(node) if changing and name in changing[0]]


def _form(cells: Cells, node: cst.BaseExpression) -> str:
    """The same whatever its item is called."""
    return syntax.meaning(syntax.substituted(node, {_keys(cells, node)[0]: "_"}))


def _figure(cells: Cells, use: cst.BaseExpression) -> cst.BaseExpression:
    """The largest value around it that is made from the same item, and from nothing else that changes."""
    parts = (cst.Call, cst.Arg, cst.Attribute, cst.Subscript, cst.BinaryOperation)
    around = itertools.takewhile(lambda holder: isinstance(holder, parts), cells.holders(use))
    values = (node for node in around if isinstance(node, cst.BaseExpression) and cells.is_a_value(node))
    alike = (node for node in values if _keys(cells, node) == _keys(cells, use))
    return [use, *(node for node in alike if not isinstance(cells.parent(node), cst.Expr))][-1]
