"""Moves a training step that is written directly in its loop into a `tf.function`."""

from collections.abc import Iterator, Sequence

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import NEW_GRAPH
from tfmagic.fixes.compute.extracting import inputs, jumps, read_outside, tape_names, updates, without_logging
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = NEW_GRAPH


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    if found := extracted(recording, cells, keep_names=True):
        yield found


def extracted(recording: Recording, cells: Cells, *, keep_names: bool = False) -> Candidate | None:
    tape = next(reversed(cells.at(recording.inline_step, cst.With)), None)
    block = tape and cells.parent(tape)
    if tape is None or not isinstance(block, cst.IndentedBlock):
        return None
    step = without_logging(cells, _up_to_the_last_update(block.body[block.body.index(tape) :]))
    scope, loops = cells.function_around(tape), cells.loops_around(tape)
    # A tape cannot leave a graph. Where its name comes up outside this loop, that is another loop's own.
    tapes = tape_names(step)
    needed, bound = inputs(step), syntax.binds(*step)
    if (
        not loops
        or any(map(jumps, step))
        or not tapes.isdisjoint(read_outside(loops[0], step))
        or not _changed_in_place(loops[-1]).isdisjoint(needed)
    ):
        return None

    parameters = [name for name in needed if name in syntax.binds(loops[0])]
    # What only an outer loop changes, such as the model of each fold, gets a function of its own each time.
    fixed = {*needed} - {*parameters}
    outermost = [loop for loop in loops if fixed.isdisjoint(syntax.binds(loop))][-1]
    used_elsewhere = read_outside(scope or cells.cell_of(tape).module, step)
    kept = _computed(step) if keep_names and not scope else set()
    results = sorted((bound - tapes) & {*parameters, *used_elsewhere, *kept})
    # A tape gives its gradients only once, unless it is persistent.
    spent = set() if scope or "persistent" in "".join(map(syntax.code, step)) else tapes

    draft, name = Draft(cells), cells.fresh_name("train_step")
    call = f"{name}({', '.join(parameters)})"
    (function,) = syntax.statements(f"@{draft.tf}.function\ndef {call}:\n    pass")
    ending = syntax.statements(f"return {', '.join(results)}") if results else []
    body = [syntax.spaced(step[0], blank=False), *step[1:], *ending]
    draft.insert_before(outermost, [function.with_changes(body=cst.IndentedBlock(body))])
    draft.insert_before(step[0], syntax.statements(f"{', '.join(results)} = {call}" if results else call))
    for line in step:
        draft.remove(line)
    return draft.candidate(
        f"Move the training step into a `tf.function`, `{name}`",
        hidden_names=frozenset() if scope else frozenset(bound - {*results} - spent),
        spent_names=frozenset(spent),
    )


def _up_to_the_last_update(lines: Sequence[cst.BaseStatement]) -> list[cst.BaseStatement]:
    updating = [index for index, line in enumerate(lines) if updates(line)]
    return list(lines[: max(updating, default=0) + 1])


def _computed(lines: Sequence[cst.BaseStatement]) -> set[str]:
    """The names that hold tensors. One that only stands for variables would come back as their values."""
    assignments = (each for line in lines for each in syntax.find(line, cst.SimpleStatementLine))
    values = {line: value for line in assignments if (value := syntax.assigned_value(line))}
    aliases = [line for line, value in values.items() if not _computes(value)]
    return syntax.binds(*values) - syntax.binds(*aliases)


def _computes(value: cst.BaseExpression) -> bool:
    names = {each.attr.value for each in syntax.find(value, cst.Attribute)}
    is_variables = any(name.endswith(("variables", "weights")) for name in names) and "gradient" not in names
    return not is_variables and isinstance(
        value, cst.Call | cst.BinaryOperation | cst.UnaryOperation | cst.ListComp
    )


def _changed_in_place(loop: cst.CSTNode) -> set[str]:
    """The names whose items or attributes a loop assigns to, which a graph would not notice."""
    assignments = (each for each in syntax.walk(loop) if isinstance(each, cst.AssignTarget | cst.AugAssign))
    targets = (each.target for each in assignments if isinstance(each.target, cst.Attribute | cst.Subscript))
    return {name for target in targets for name in syntax.reads(target.value)[:1]}
