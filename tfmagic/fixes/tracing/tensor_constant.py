"""Makes a large array a tensor once, so that the graph refers to it and does not hold a copy."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import FEWER_TRACES
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.functions import Definition, definition_at, uses_of
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = FEWER_TRACES


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    site = site_of(finding)
    facts = next(
        (
            each
            for each in recording.functions
            if any(c.site and c.site.line == finding.line for c in each.constants)
        ),
        None,
    )
    if facts is None or site is None:
        return
    # TensorFlow gives an array the dtype of the tensors that it meets, but never converts a tensor.
    for dtype in ("", "float32"):
        draft, arrays = Draft(cells), []
        for constant in facts.constants:
            function = definition_at(cells, constant.site)
            if (
                function
                and constant.name
                and constant.name not in arrays
                and _refer(draft, function, constant.name, dtype)
            ):
                arrays.append(constant.name)
        if arrays:
            listed = " and ".join(f"`{each}`" for each in arrays)
            yield draft.candidate(
                f"Make {listed} a {dtype + ' ' * bool(dtype)}tensor once, outside the function"
            )


def _refer(draft: Draft, function: Definition, array: str, dtype: str) -> bool:
    """The array keeps its name and type, because other code may need it to be NumPy's."""
    cells = draft.cells
    outermost = cells.outermost_definition(function)
    if outermost is None or not cells.is_taken(array) or array in syntax.names(function).local:
        return False
    tensor = cells.fresh_name(f"{array}_tensor")
    for use in uses_of(cells, function.body, array):
        parent = cells.parent(use)
        if isinstance(parent, cst.Attribute) and parent.attr.value == "T":
            draft.replace(parent, f"{draft.tf}.transpose({tensor})")
        elif (
            isinstance(parent, cst.Arg)
            and isinstance(call := cells.parent(parent), cst.Call)
            and _converts(cells, call)
        ):
            draft.replace(
                call,
                tensor
                if len(call.args) == 1
                else f"{draft.tf}.cast({tensor}, {syntax.code(call.args[1].value)})",
            )
        elif not isinstance(parent, cst.Attribute):
            draft.replace(use, tensor)
    made = f"{tensor} = {draft.tf}.constant({array}{f', {draft.tf}.{dtype}' * bool(dtype)})"
    # Where the cell itself makes the array, the tensor can only be made after that.
    made_here = [
        each for each in cells.bindings(array) if cells.is_current(each) and each in cells.current.module.body
    ]
    following = (
        cells.current.module.body[cells.current.module.body.index(made_here[-1]) + 1 :] if made_here else []
    )
    draft.insert_before(following[0] if following else outermost, syntax.statements(made))
    return True


def _converts(cells: Cells, call: cst.Call) -> bool:
    return cells.qualified(call.func) in ("tensorflow.constant", "tensorflow.convert_to_tensor")
