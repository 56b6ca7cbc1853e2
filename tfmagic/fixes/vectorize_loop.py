"""Replaces a Python loop over the rows of a batch with ops on the whole batch."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import libcst as cst
import libcst.matchers as m

from tfmagic.fixes.common import syntax
from tfmagic.fixes.common.batches import AlongRows, indexes
from tfmagic.fixes.common.candidate import Candidate
from tfmagic.fixes.common.cells import Cells, costly_sites
from tfmagic.fixes.common.claim import Claim
from tfmagic.fixes.common.compiled_models import draft_for
from tfmagic.fixes.common.draft import Draft
from tfmagic.fixes.common.effects import may_train, may_vary
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = Claim(lasts=True)
_TAKING_ALL = ("stack", "convert_to_tensor", "reduce_sum", "reduce_mean", "reduce_max", "reduce_min")
_WHOLE, _MAPPED = "Work on the whole batch", "Use `tf.vectorized_map`"
_LENGTHS = ("len({})", "{}.shape[0]", "tf.shape({})[0]")
_LISTED = "{name} = {all}"


class _Rows(NamedTuple):
    """A loop's work on one row."""

    batches: dict[str, str]
    """The code of each batch, by the name that its row now has."""
    lines: list[cst.CSTNode]
    result: cst.BaseExpression


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    sites = costly_sites(finding, recording)
    loops: list[cst.For | cst.ListComp] = [each for site in sites for each in cells.at(site, cst.ListComp)]
    loops += (each for site in sites for each in reversed(cells.at(site, cst.For)))
    for loop in dict.fromkeys(loops):
        if may_vary(cells, loop) or may_train(cells, loop):
            continue
        drafts = _of_a_loop(cells, loop) if isinstance(loop, cst.For) else _of_a_comprehension(cells, loop)
        for how, draft in drafts:
            function = cells.function_around(loop)
            where = f" in `{function.name.value}`" if function else ""
            yield draft.candidate(f"{how} in place of the loop over rows{where}", needs_proof=True)


def _of_a_comprehension(cells: Cells, loop: cst.ListComp) -> Iterator[tuple[str, Draft]]:
    head, taker = loop.for_in, cells.parent(cells.parent(loop) or loop)
    is_taken = isinstance(taker, cst.Call) and syntax.method(taker) in _TAKING_ALL
    if not is_taken or head.ifs or head.inner_for_in or not (rows := _rows(cells, head, [], loop.elt)):
        return
    if whole := _whole(rows):
        draft = draft_for(cells, loop)
        draft.replace(loop, syntax.code(whole[-1]))
        yield _WHOLE, draft
    draft = draft_for(cells, loop)
    function = f"lambda {', '.join(rows.batches)}: {syntax.code(rows.result)}"
    draft.replace(loop, _mapped(draft, f"({function})" if len(rows.batches) > 1 else function, rows))
    yield _MAPPED, draft


def _of_a_loop(cells: Cells, loop: cst.For) -> Iterator[tuple[str, Draft]]:
    """Only inside a function, where no later cell misses the loop's names."""
    *lines, last = loop.body.body
    if not cells.function_around(loop) or loop.orelse or not all(map(_is_a_rows_own, lines)):
        return
    name, result, ending = _collecting(last, syntax.code(loop.target)) or ("", None, "")
    if result is None or name in syntax.reads(*lines, result) or _carries_over(lines):
        return
    if "\n" in syntax.code(result):
        result = result.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    empty_list = _empty_list(cells, loop, name) if ending == _LISTED else None
    if (ending == _LISTED and not empty_list) or not (rows := _rows(cells, loop, lines, result)):
        return

    def replaced(draft: Draft, start: Sequence[cst.CSTNode], results: str) -> Draft:
        end = syntax.statements(ending.format(name=name, all=results, tf=draft.tf))
        draft.exchange(loop, [*start, *end])
        if empty_list:
            draft.remove(empty_list)
        return draft

    if whole := _whole(rows):
        yield _WHOLE, replaced(draft_for(cells, loop), whole[:-1], syntax.code(whole[-1]))
    draft, helper = draft_for(cells, loop), cells.fresh_name("one_row")
    (function,) = syntax.statements(f"def {helper}({', '.join(rows.batches)}): pass")
    body = cst.IndentedBlock([*rows.lines, cst.SimpleStatementLine([cst.Return(rows.result)])])  # type: ignore[list-item]
    yield _MAPPED, replaced(draft, [function.with_changes(body=body)], _mapped(draft, helper, rows))


def _is_a_rows_own(line: cst.CSTNode) -> bool:
    """An assignment to names, which leaves nothing behind for the caller."""
    targets = syntax.find(line, cst.AssignTarget)
    is_in_place = any(m.findall(each, m.Subscript() | m.Attribute()) for each in targets)
    return syntax.assigned_value(line) is not None and not is_in_place


def _empty_list(cells: Cells, loop: cst.For, name: str) -> cst.BaseStatement | None:
    """The line above the loop that starts its list, if nothing uses that in between."""
    block = cells.siblings(loop)
    above = (each for each in reversed(block[: block.index(loop)]) if m.findall(each, m.Name(name)))
    line = next(above, None)
    is_empty = isinstance(line, cst.SimpleStatementLine) and syntax.code(line.body[0]) == f"{name} = []"
    return line if is_empty else None  # type: ignore[return-value]


def _carries_over(lines: Sequence[cst.CSTNode]) -> bool:
    """Whether a pass reads what the one before it left, as over the steps of a sequence."""
    return any(
        syntax.binds(*lines[index:]).intersection(syntax.reads(line)) - syntax.binds(*lines[:index])
        for index, line in enumerate(lines)
    )


def _collecting(line: cst.CSTNode, counter: str) -> tuple[str, cst.BaseExpression, str] | None:
    """The name that gathers the results, one row's result, and the line that gathers them all at once."""
    summed = "{name} = {name} + {tf}.reduce_sum({all}, axis=0)"
    match line:
        case cst.SimpleStatementLine(body=[cst.Expr(value=cst.Call(args=[given]) as call)]):
            if syntax.method(call) == "append" and isinstance(owner := syntax.receiver(call), cst.Name):
                return owner.value, given.value, _LISTED
        case cst.SimpleStatementLine(
            body=[cst.AugAssign(target=cst.Name(), operator=cst.AddAssign()) as adding]
        ):
            return syntax.code(adding.target), adding.value, summed
    match syntax.assigned_value(line):
        case cst.BinaryOperation(left=cst.Name(value=name), operator=cst.Add(), right=result):
            return (name, result, summed) if syntax.binds(line) == {name} else None
        case cst.Call(args=[at, given]) as call if (syntax.method(call), syntax.code(at.value)) == (
            "write",
            counter,
        ):
            name = syntax.dotted(syntax.receiver(call))
            return (
                (name, given.value, "{name} = {name}.unstack({all})")
                if syntax.binds(line) == {name}
                else None
            )
    return None


def _rows(
    cells: Cells, head: cst.For | cst.CompFor, lines: Sequence[cst.CSTNode], result: cst.BaseExpression
) -> _Rows | None:
    over, targets = head.iter, syntax.reads(head.target)
    if isinstance(over, cst.Call) and syntax.method(over) == "range":
        return _up_to(over, _indexed(cells, targets[0], lines, result)) if len(over.args) == 1 else None
    is_zipped = isinstance(over, cst.Call) and syntax.method(over) == "zip"
    batches = [_unstacked(each) for each in (syntax.positional(over) if is_zipped else [over])]  # type: ignore[arg-type]
    if len(batches) != len(targets) or not all(batches):
        return None
    return _Rows(dict(zip(targets, batches, strict=True)), list(lines), result)


def _up_to(counting: cst.Call, rows: _Rows | None) -> _Rows | None:
    """A loop may stop before the batch ends."""
    if rows is None:
        return None
    end = syntax.code(counting.args[0].value)
    lengths = (way.format(each) for each in rows.batches.values() for way in _LENGTHS)
    if end in lengths:
        return rows
    return rows._replace(batches={row: f"{batch}[:{end}]" for row, batch in rows.batches.items()})


def _unstacked(batch: cst.BaseExpression) -> str:
    if isinstance(batch, cst.Call) and syntax.method(batch) == "unstack" and len(batch.args) == 1:
        return syntax.operand(batch.args[0].value)
    return batch.value if isinstance(batch, cst.Name) else ""


def _indexed(
    cells: Cells, index: str, lines: Sequence[cst.CSTNode], result: cst.BaseExpression
) -> _Rows | None:
    """For a loop that uses its counter only to pick rows."""
    batches: dict[str, str] = {}

    def as_a_row(picking: cst.CSTNode, _: Mapping[str, object]) -> cst.CSTNode:
        assert isinstance(picking, cst.Subscript)
        row = cst.Name(cells.fresh_name(f"{syntax.code(picking.value)}_row"))
        batches[row.value] = syntax.code(picking.value)
        within = picking.slice[1:]
        is_all = all(syntax.code(each.slice) in (":", "...") for each in within)
        return row if is_all else picking.with_changes(value=row, slice=within)

    first = m.SubscriptElement(m.Index(m.Name(index)))
    picks = m.Subscript(m.Name(), [first, m.ZeroOrMore()])
    *new, last = (cst.ensure_type(m.replace(each, picks, as_a_row), cst.CSTNode) for each in (*lines, result))  # type: ignore[type-abstract]
    assert isinstance(last, cst.BaseExpression)
    return _Rows(batches, new, last) if batches and index not in syntax.reads(*new, last) else None


def _whole(rows: _Rows) -> list[cst.CSTNode]:
    """Its lines and its result, for all rows at once; none if they would mean something else."""
    parts = [*rows.lines, rows.result]
    if any(indexes(each) or syntax.find(each, cst.Subscript) for each in parts):
        return []
    return [syntax.substituted(each, rows.batches).visit(AlongRows()) for each in parts]  # type: ignore[misc]


def _mapped(draft: Draft, function: str, rows: _Rows) -> str:
    first, *others = rows.batches.values()
    if not others:
        return f"{draft.tf}.vectorized_map({function}, {first})"
    row = draft.cells.fresh_name("row")
    return f"{draft.tf}.vectorized_map(lambda {row}: {function}(*{row}), ({', '.join([first, *others])}))"
