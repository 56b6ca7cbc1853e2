"""Once a dimension is left open, `x.shape[0]` is None while tracing, and `tf.shape(x)[0]` has its size."""

import libcst as cst

from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.functions import Definition


def read_shapes_at_run_time(draft: Draft, definition: Definition | None) -> None:
    for node in syntax.find(definition.body, cst.Attribute) if definition else ():
        parent = draft.cells.parent(node)
        if node.attr.value != "shape" or draft.cells.qualified(node) in ("tensorflow.shape", "numpy.shape"):
            continue
        # `x.shape.rank` and `len(x.shape)` are still known.
        if isinstance(parent, cst.Attribute) or _is_length(draft, parent):
            continue
        size = f"{draft.tf}.shape({syntax.code(node.value)})"
        if isinstance(parent, cst.Assign) and isinstance(parent.targets[0].target, cst.Tuple):
            size = f"{draft.tf}.unstack({size})"
        draft.replace(node, size)
        if isinstance(parent, cst.Subscript) and _is_divisor(draft, parent):
            draft.wrap(parent, f"{draft.tf}.cast(", f", {draft.tf}.float32)")


def _is_length(draft: Draft, parent: cst.CSTNode | None) -> bool:
    call = parent and draft.cells.parent(parent)
    return isinstance(call, cst.Call) and syntax.dotted(call.func) == "len"


def _is_divisor(draft: Draft, size: cst.Subscript) -> bool:
    parent = draft.cells.parent(size)
    return (
        isinstance(parent, cst.BinaryOperation)
        and isinstance(parent.operator, cst.Divide)
        and parent.right is size
    )
